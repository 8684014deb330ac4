"""Train scikit-learn on neighbours under a learned distance, given as a precomputed graph.

The table is the UCI Wine data that scikit-learn ships, with 20 columns of noise added.
Install with `pip install . pandas scikit-learn`, and run with `python examples/neighbour_graph.py`.
"""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from sklearn.datasets import load_wine
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier

import likewise

NEIGHBOURS = 5


def graph(wines: likewise.CaseBase, queries: pd.DataFrame, model: int) -> csr_array:
    """A row for each query, with the distances to its nearest cases. A case's id is its column."""
    results = wines.retrieve_many(queries, k=NEIGHBOURS + 1, fields=[], model=model)
    distances = [hit.distance for hits in results for hit in hits]
    columns = [int(hit.id) for hits in results for hit in hits]
    starts = np.cumsum([0, *map(len, results)])
    return csr_array((distances, columns, starts), shape=(len(queries), wines.count()))


def main(client: likewise.Client) -> None:
    table, kinds = load_wine(return_X_y=True, as_frame=True)
    noise = np.random.default_rng(0).normal(size=(len(table), 20))
    table = table.join(pd.DataFrame(noise).add_prefix("noise"))
    known, new, known_kinds, new_kinds = train_test_split(
        table, kinds, test_size=0.5, random_state=0
    )
    rows = known.assign(id=range(len(known)), kind=known_kinds.astype(str))
    wines = client.create("neighbour_graph", rows, {"solution": "kind"})
    for label, model in (("equal weights", wines.model()), ("learned by bed", wines.train("bed"))):
        classifier = KNeighborsClassifier(NEIGHBOURS, metric="precomputed")
        classifier.fit(graph(wines, known, model.version), known_kinds)
        accuracy = classifier.score(graph(wines, new, model.version), new_kinds)
        print(f"{label}: {accuracy:.0%} of {len(new)} new wines classified correctly")


if __name__ == "__main__":
    with likewise.testing.server() as client:
        main(client)
