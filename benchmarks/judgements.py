"""Held-out accuracy on people's own judgements, through a running server:

    python -m benchmarks.judgements CASES.csv TRAIN.csv TEST.csv

The last two have the columns ref, near and far (rows of the first, from 0), votes_near and
votes_far. The server learns from single votes drawn at random, and is tested on majorities.
"""

import argparse

import numpy as np
import pandas as pd

import likewise
from benchmarks.simulation import numeric_table

_REPETITIONS = 20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("cases", "train", "test"):
        parser.add_argument(name)
    parser.add_argument("--answers", type=int, default=100)
    given = parser.parse_args()
    table, train = numeric_table(given.cases), pd.read_csv(given.train)
    test = pd.read_csv(given.test).query("votes_near != votes_far")
    print("| scale | equal weights | perceptron | bayes |\n|---|---|---|---|")
    with likewise.testing.server() as client:
        for scale in ("range", "typical"):
            schema = {"measures": {name: {"scale": scale} for name in table}}
            cases = client.create(scale, table.assign(id=range(len(table))), schema)
            cells = [f"{_accuracy(cases.model(), table, test):.1%}"]
            for learner in ("perceptron", "bayes"):
                scores = []
                for seed in range(_REPETITIONS):
                    profile = cases.profile(f"{learner}-{seed}")
                    profile.feedback(_votes(train, given.answers, np.random.default_rng(seed)))
                    scores.append(_accuracy(profile.train(learner), table, test))
                cells.append(f"{np.mean(scores):.1%} ± {np.std(scores):.1%}")
            print(f"| {scale} | {' | '.join(cells)} |", flush=True)


def _votes(train: pd.DataFrame, count: int, random: np.random.Generator) -> list[likewise.Triplet]:
    return [
        likewise.Triplet(row.ref, row.near, row.far)
        if random.random() < row.votes_near / (row.votes_near + row.votes_far)
        else likewise.Triplet(row.ref, row.far, row.near)
        for row in train.sample(count, random_state=random).itertuples()
    ]


def _accuracy(model: likewise.Model, table: pd.DataFrame, test: pd.DataFrame) -> float:
    factors = [model.weights[name] / model.scales[name] for name in table]
    ref, near, far = (table.to_numpy()[test[column]] for column in ("ref", "near", "far"))
    says_near = (np.abs(ref - far) - np.abs(ref - near)) @ factors > 0
    return float((says_near == (test.votes_near > test.votes_far)).mean())


if __name__ == "__main__":
    main()
