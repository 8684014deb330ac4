"""A help desk's search on held-out queries, through a running server, beside its peers:

    python -m benchmarks.tickets duplicates BUGS.csv DUPLICATES.csv
    python -m benchmarks.tickets intents TRAIN.csv TEST.csv

The first two files are a tracker's of GitBugs. Each bug with an earlier duplicate is a query among
the earlier bugs. The last two have the columns text and category, as Banking77's do.
"""

import argparse
from collections.abc import Callable, Sequence

import bm25s
import numpy as np
import pandas as pd

import likewise

_MODEL = "Xenova/all-MiniLM-L6-v2"
_KNOWN_LATER = ["Status", "Resolution", "Resolved"]
_PICKS, _REPETITIONS = 25, 20
_CASES, _QUERIES, _SPLITS = 2000, 600, 3

Search = Callable[[int], list[int]]  # from a bug's row to the rows of ten earlier ones


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=["duplicates", "intents"])
    parser.add_argument("files", nargs=2)
    given = parser.parse_args()
    with likewise.testing.server() as client:
        task = _duplicates if given.task == "duplicates" else _intents
        task(client, *map(pd.read_csv, given.files))


def _embedding(column: str) -> dict:
    """The measures that `--embed` adds."""
    meaning = {"attribute": column, "kind": "embedding", "model": _MODEL}
    return {column: {}, f"{column}_meaning": meaning}


def _duplicates(client: likewise.Client, bugs: pd.DataFrame, links: pd.DataFrame) -> None:
    bugs = bugs.assign(Created=pd.to_datetime(bugs.Created, format="mixed"))
    bugs = bugs.sort_values("Created", ignore_index=True).drop(columns=_KNOWN_LATER)
    answers = _earlier_duplicates(bugs.pop("Issue id"), links)
    texts = (bugs.Summary + " " + bugs.Description.fillna("")).tolist()
    bugs["id"] = bugs.index

    def search_in(cases: likewise.CaseBase) -> Search:
        def search(row: int) -> list[int]:
            hits = cases.retrieve(like=row, where={"id": {"$lt": row}}, fields=[])
            return [int(hit.id) for hit in hits]

        return search

    def recalls(search: Search, rows: Sequence[int]) -> np.ndarray:
        found = [[hit in answers[row] for hit in search(row)] for row in rows]
        return np.mean([(any(each[:1]), any(each)) for each in found], axis=0)

    meanings = client.create(
        "meanings",
        {"id": bugs.id, "text": texts},
        {"measures": {"text": {"kind": "embedding", "model": _MODEL}}},
    )
    both = client.create(
        "both", bugs, {"measures": _embedding("Summary") | _embedding("Description")}
    )
    meanings.wait_for_embeddings(), both.wait_for_embeddings()
    searches = {
        "bm25s": _bm25s(texts),
        "the embedding alone": search_in(meanings),
        "no options": search_in(client.create("plain", bugs)),
        "`--embed`": search_in(both),
    }
    print(f"| {len(answers)} queries | recall@1 | recall@10 |\n|---|---|---|")
    for name, search in searches.items():
        print("| {} | {:.2f} | {:.2f} |".format(name, *recalls(search, [*answers])), flush=True)
    taught = []
    for seed in range(_REPETITIONS):
        rows = np.random.default_rng(seed).permutation([*answers]).tolist()
        profile = both.profile(f"desk-{seed}")
        for row in rows[:_PICKS]:
            shown = search_in(profile)(row)
            chosen = [hit for hit in shown if hit in answers[row]]
            profile.feedback([likewise.Pick(row, shown=shown, chosen=chosen)])
        profile.train()
        taught.append(recalls(search_in(profile), rows[_PICKS:]))
    print("| `--embed` and {} picks | {:.2f} | {:.2f} |".format(_PICKS, *np.mean(taught, axis=0)))


def _earlier_duplicates(ids: pd.Series, links: pd.DataFrame) -> dict[int, set[int]]:
    """By row."""
    rows, answers = {str(id): row for row, id in ids.items()}, {}
    for one, others in links.astype(str).itertuples(index=False):
        for other in map(str.strip, others.split(",")):
            if one in rows and other in rows and one != other:
                earlier, later = sorted((rows[one], rows[other]))
                answers.setdefault(later, set()).add(earlier)
    return answers


def _bm25s(texts: list[str]) -> Search:
    words = bm25s.tokenize(texts, return_ids=False, show_progress=False)
    index = bm25s.BM25()
    index.index(words, show_progress=False)
    return lambda row: np.argsort(-index.get_scores(words[row])[:row])[:10].tolist()


def _intents(client: likewise.Client, train: pd.DataFrame, test: pd.DataFrame) -> None:
    alone = {"text": {"kind": "embedding", "model": _MODEL}}
    schemas = {"no options": {}, "the embedding alone": alone, "`--embed`": _embedding("text")}
    print("| top-1 / precision@5 | untaught | `solutions` | `bed` |\n|---|---|---|---|")
    for name, measures in schemas.items():
        scores = []
        for seed in range(_SPLITS):
            schema = {"solution": "category", "measures": measures}
            cases = client.create("intents", train.sample(_CASES, random_state=seed), schema)
            cases.wait_for_embeddings()
            queries = test.sample(_QUERIES, random_state=seed)
            scores.append([_precisions(cases, queries)])
            for learner in ("solutions", "bed"):
                cases.train(learner)
                scores[-1].append(_precisions(cases, queries))
            client.drop("intents")
        cells = ["{:.3f} / {:.3f}".format(*each) for each in np.mean(scores, axis=0)]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def _precisions(cases: likewise.CaseBase, queries: pd.DataFrame) -> tuple[float, float]:
    found = cases.retrieve_many(queries[["text"]], k=5, timeout=600)
    labels = np.array([[hit.case["category"] for hit in hits] for hits in found])
    right = labels == queries.category.to_numpy()[:, None]
    return right[:, 0].mean(), right.mean()


if __name__ == "__main__":
    main()
