"""The three experiments of Cheng and Hüllermeier's "Learning Similarity Functions from Qualitative
Feedback", section 4.3, with a simulated user:  python -m benchmarks.paper [TABLE...]"""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.rankings import kendall_tau, position_error, recall
from benchmarks.simulation import Simulation, add_table_arguments, numeric_table, range_scaled
from likewise_server.learning.learners.perceptron import Perceptrons

COUNTS = range(10, 101, 10)
JUDGES = {"Kendall's tau": kendall_tau, "recall@10": recall, "position error": position_error}
# Each experiment sets one variant against the monotone ensemble on random triplets.
BASE, STANDARD, SINGLE, ACTIVE = range(4)
EXPERIMENTS = [
    (("monotone", BASE), ("standard", STANDARD)),
    (("ensemble", BASE), ("single", SINGLE)),
    (("active", ACTIVE), ("random", BASE)),
]
_QUERIES = 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_table_arguments(parser)
    parser.add_argument("--repetitions", type=int, default=100)
    parser.add_argument("--plots", type=Path, default=Path("build/plots"), metavar="FOLDER")
    given = parser.parse_args()
    given.plots.mkdir(parents=True, exist_ok=True)
    print("| table | claim | " + " | ".join(JUDGES) + " |\n|---|---|---|---|---|")
    for name in given.tables or ["iris", "wine"]:
        cases, stem = range_scaled(numeric_table(name, given.drop)), Path(name).stem
        results = np.array([_repetition(cases, seed) for seed in range(given.repetitions)])
        for (better, first), (worse, second) in EXPERIMENTS:
            gains = (results[:, first] - results[:, second]).mean(axis=1)
            errors = gains.std(axis=0, ddof=1) / np.sqrt(len(gains))
            cells = [f"{g:+.3f} ± {e:.3f}" for g, e in zip(gains.mean(axis=0), errors, strict=True)]
            print(f"| {stem} | {better} beats {worse} | {' | '.join(cells)} |", flush=True)
        title = f"{stem}: {len(cases):,} cases, {cases.shape[1]} measures"
        _plot(results, title).savefig(given.plots / f"paper-{stem}.png", dpi=80)


def _repetition(cases: np.ndarray, seed: int) -> np.ndarray:
    """[variant, count, judge] for one draw of hidden weights."""
    random = np.random.default_rng(seed)
    hidden, queries = random.random(cases.shape[1]), random.choice(len(cases), _QUERIES)
    passive, active = (Simulation(cases, hidden, 0, np.random.default_rng([seed, 1])) for _ in "ab")
    variants = {
        BASE: (Perceptrons(), passive),
        STANDARD: (Perceptrons(monotone=False), passive),
        SINGLE: (Perceptrons(size=1), passive),
        ACTIVE: (Perceptrons(), active),
    }
    results = np.empty((len(variants), len(COUNTS), len(JUDGES)))
    for place, count in enumerate(COUNTS):
        while len(passive.answers) < count:
            passive.ask_at_random()
            active.ask_the_committee()
        for variant, (learner, user) in variants.items():
            weights = learner.members(user.training_set()).mean(axis=0)
            results[variant, place] = [user.quality(weights, queries, j) for j in JUDGES.values()]
    return results


def _plot(results: np.ndarray, title: str) -> Figure:
    figure = Figure(figsize=(11, 8), layout="constrained")
    figure.suptitle(f"{title}; mean and deviation of {len(results)} repetitions")
    grid = figure.subplots(len(EXPERIMENTS), len(JUDGES), sharex=True)
    for row, experiment in zip(grid, EXPERIMENTS, strict=True):
        for judge, (axes, label) in enumerate(zip(row, JUDGES, strict=True)):
            for name, variant in experiment:
                values = results[:, variant, :, judge]
                mean, deviation = values.mean(axis=0), values.std(axis=0)
                axes.plot(COUNTS, mean, marker=".", label=name)
                axes.fill_between(COUNTS, (mean - deviation).clip(0), mean + deviation, alpha=0.15)
            axes.set_ylabel(label)
        row[0].legend(loc="lower right")
    for axes in grid[-1]:
        axes.set_xlabel("triplets")
    return figure


if __name__ == "__main__":
    main()
