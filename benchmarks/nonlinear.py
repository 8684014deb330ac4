"""Held-out accuracy and recall@10 on Wine when a simulated user's distance is not linear:

python -m benchmarks.nonlinear
"""

import argparse
from collections.abc import Callable

import numpy as np

import likewise
from benchmarks.rankings import recall
from benchmarks.simulation import numeric_table, range_scaled

LEARNERS = ["bayes", "interaction", "shapes", "power", "auto", "kernel", "pairwise"]


def truths(count: int, random: np.random.Generator) -> dict[str, Callable]:
    """Each takes local distances [..., measure]."""
    weights = random.random(count)
    firsts, seconds = random.integers(count, size=(2, 4))
    return {
        "linear": lambda local: local @ weights,
        "interactions": lambda local: (
            local @ weights + 12 * (local[..., firsts] * local[..., seconds]).sum(-1)
        ),
        "maximum": lambda local: (local * weights).max(-1),
        "saturating": lambda local: (1 - np.exp(-8 * local)) @ weights,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--triplets", type=int, default=1000)
    parser.add_argument("--repetitions", type=int, default=5)
    given = parser.parse_args()
    table = numeric_table("wine")
    cases, schema = range_scaled(table), {"measures": {name: {"scale": "range"} for name in table}}
    print(f"| hidden distance | {' | '.join(LEARNERS)} |\n{'|---' * (len(LEARNERS) + 1)}|")
    with likewise.testing.server() as client:
        wines = client.create("wines", table.assign(id=range(len(table))), schema)
        for truth in truths(1, np.random.default_rng()):
            results = []
            for seed in range(given.repetitions):
                random = np.random.default_rng(seed)
                hidden = truths(cases.shape[1], random)[truth](np.abs(cases[:, None] - cases))
                taught, tested = (_triplets(hidden, n, random) for n in (given.triplets, 5000))
                user = wines.profile(f"{truth}-{seed}")
                user.feedback([likewise.Triplet(*triplet) for triplet in taught.tolist()])
                results.append([_judged(user, learner, hidden, tested) for learner in LEARNERS])
            cells = [
                f"{right:.1f} / {found:.0f}" for right, found in 100 * np.mean(results, axis=0)
            ]
            print(f"| {truth} | {' | '.join(cells)} |", flush=True)


def _triplets(hidden: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    anchor, left, right = np.array(
        [random.choice(len(hidden), 3, replace=False) for _ in range(count)]
    ).T
    swap = hidden[anchor, left] > hidden[anchor, right]
    return np.column_stack([anchor, np.where(swap, right, left), np.where(swap, left, right)])


def _judged(
    user: likewise.CaseBase, learner: str, hidden: np.ndarray, tested: np.ndarray
) -> tuple[float, float]:
    user.train(learner)
    places = np.full(hidden.shape, np.inf)
    for anchor, hits in enumerate(
        user.retrieve_many(like=range(len(hidden)), k=len(hidden), fields=[])
    ):
        places[anchor, [int(hit.id) for hit in hits]] = range(len(hits))
    anchors, closer, farther = tested.T
    others = hidden + np.diag(np.full(len(hidden), np.inf))
    right = (places[anchors, closer] < places[anchors, farther]).mean()
    return right, np.mean([recall(*rows) for rows in zip(others, places, strict=True)])


if __name__ == "__main__":
    main()
