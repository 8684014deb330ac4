"""Recall@10 of the live model while a simulated user answers a running server's questions, with
the guard on:  python -m benchmarks.learning [TABLE...]"""

import argparse
import itertools
import time

import numpy as np
import pandas as pd

import likewise
from benchmarks.simulation import Simulation, add_table_arguments, numeric_table
from likewise_server.learning.learners.perceptron import Perceptrons
from likewise_server.learning.questions import Question

COUNTS = [0, 1, 2, 3, 5, 7, 10, 15, 20, 25, 30, 35, 40, 45, 50, 55, 60, 70, 85, 100]
_SHOWN = [0, 10, 25, 50, 100]
_QUERIES = 100


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_table_arguments(parser)
    parser.add_argument("--repetitions", type=int, default=8)
    parser.add_argument("--scale", choices=["range", "typical"], default="typical")
    given = parser.parse_args()
    heads = ["setting", *map(str, _SHOWN), "most under 0", "paper at 100", "answers to match it"]
    print(f"| {' | '.join(heads)} |\n{'|---' * len(heads)}|")
    with likewise.testing.server() as client:
        for name, sparse, noise in itertools.product(given.tables or ["wine"], (0, 1), (0, 0.1)):
            table = numeric_table(name, given.drop)
            runs = [
                _repetition(client, table, given.scale, sparse, noise, seed)
                for seed in range(given.repetitions)
            ]
            *curve, paper = np.mean(runs, axis=0)
            reached = np.maximum.accumulate(curve)
            matched = f"{np.interp(paper, reached, COUNTS):.0f}" if reached[-1] >= paper else "more"
            stem = name.rpartition("/")[2].removesuffix(".csv")
            setting = f"{stem}, {'sparse' if sparse else 'dense'}{', noisy' if noise else ''}"
            shown = [curve[COUNTS.index(count)] for count in _SHOWN]
            cells = [f"{value:.2f}" for value in shown]
            cells += [f"{curve[0] - min(curve):.3f}", f"{paper:.2f}", matched]
            print(f"| {setting} | {' | '.join(cells)} |", flush=True)


def _repetition(
    client: likewise.Client, table: pd.DataFrame, scale: str, sparse: int, noise: float, seed: int
) -> list[float]:
    """The recall at each count, and last that of the paper's active learner after 100 answers."""
    random = np.random.default_rng([seed, sparse])
    schema = {"measures": {name: {"scale": scale} for name in table}}
    cases = client.create("taught", table.assign(id=range(len(table))), schema)
    scaled = (table / pd.Series(cases.model().scales))[table.columns].to_numpy()
    hidden, queries = random.random(table.shape[1]), random.choice(len(table), _QUERIES)
    if sparse:
        hidden[random.permutation(len(hidden))[3:]] = 0
    user, rival = (Simulation(scaled, hidden, noise, random) for _ in "ab")
    recalls = []
    for count in COUNTS:
        while len(user.answers) < count:
            question = cases.ask()
            user.answer(Question(*map(int, (question.anchor, question.left, question.right))))
            cases.feedback([likewise.Triplet(*user.answers[-1])])
            rival.ask_the_committee()
        while cases.models()[-1].feedback_count < count:
            time.sleep(0.02)
        live = cases.model().weights
        recalls.append(user.quality(np.array([live[name] for name in table]), queries))
    client.drop("taught")
    return [
        *recalls,
        user.quality(Perceptrons().members(rival.training_set()).mean(axis=0), queries),
    ]


if __name__ == "__main__":
    main()
