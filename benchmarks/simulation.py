"""A simulated user with hidden weights, on a table of numbers held in an array."""

import argparse
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pandas as pd
from numpy.random import Generator
from sklearn import datasets

from benchmarks.rankings import recall
from likewise_server.learning.learners.perceptron import (
    RANDOM_QUESTIONS,
    Perceptrons,
    committee_question,
)
from likewise_server.learning.questions import Question
from likewise_server.learning.training_set import TrainingSet

Judge = Callable[[np.ndarray, np.ndarray], float]

_PACKAGED = {"iris": datasets.load_iris, "wine": datasets.load_wine}


class Simulation:
    """Both the pool that a learner asks from, and the user who answers. `cases` are scaled."""

    def __init__(
        self, cases: np.ndarray, hidden: np.ndarray, noise: float, random: Generator
    ) -> None:
        self.cases, self.hidden, self._noise, self._random = cases, hidden, noise, random
        self.answers: list[tuple[int, int, int]] = []

    def answer(self, question: Question) -> None:
        """Says which is closer under the hidden weights, but the opposite in `noise` of answers."""
        anchor, left, right = question
        to_left, to_right = self.local(anchor, np.array([left, right])) @ self.hidden
        says_left = (to_left <= to_right) != (self._random.random() < self._noise)
        self.answers.append((anchor, left, right) if says_left else (anchor, right, left))

    def training_set(self) -> TrainingSet:
        anchors, closer, farther = self.cases[np.array(self.answers, int).reshape(-1, 3).T]
        return TrainingSet.of_triplets(np.abs(anchors - closer), np.abs(anchors - farther))

    def __len__(self) -> int:
        return len(self.cases)

    def anchors(self, random: Generator) -> Iterator[int]:
        return iter(self.sample(40, random).tolist())

    def sample(self, count: int, random: Generator) -> np.ndarray:
        return random.choice(len(self), min(count, len(self)), replace=False)

    def nearest(self, anchor: int, weights: np.ndarray, count: int) -> np.ndarray:
        distances = np.abs(self.cases - self.cases[anchor]) @ weights
        distances[anchor] = np.inf
        count = min(count, len(self) - 1)
        near = np.flatnonzero(distances <= np.partition(distances, count - 1)[count - 1])
        return near[np.argsort(distances[near], kind="stable")][:count]

    def local(self, anchor: int, cases: np.ndarray) -> np.ndarray:
        return np.abs(self.cases[cases] - self.cases[anchor])

    def is_new(self, question: Question) -> bool:
        anchor, left, right = question
        return not {(anchor, left, right), (anchor, right, left)}.intersection(self.answers)

    def quality(self, weights: np.ndarray, queries: np.ndarray, judge: Judge = recall) -> float:
        """The judge's mean verdict on the rankings of all other cases from each query."""
        verdicts = []
        for query in queries:
            local = np.delete(np.abs(self.cases - self.cases[query]), query, axis=0)
            verdicts.append(judge((local @ self.hidden).round(12), (local @ weights).round(12)))
        return float(np.mean(verdicts))

    def ask_at_random(self) -> None:
        self.answer(Question(*self.sample(3, self._random).tolist()))

    def ask_the_committee(self) -> None:
        """The paper's active learning."""
        if len(self.answers) < RANDOM_QUESTIONS:
            return self.ask_at_random()
        return self.answer(
            committee_question(Perceptrons().members(self.training_set()), self, self._random)
        )


def add_table_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "tables",
        nargs="*",
        metavar="TABLE",
        help=f"a CSV file, whose numeric columns are used, or one of: {', '.join(_PACKAGED)}",
    )
    parser.add_argument("--drop", nargs="+", default=[], metavar="COLUMN", help="columns to skip")


def numeric_table(name: str, drop: Sequence[str] = ()) -> pd.DataFrame:
    """The columns that hold numbers and vary, and the rows that have them all."""
    if name in _PACKAGED:
        return _PACKAGED[name](as_frame=True).data
    text = pd.read_csv(name, dtype=str).drop(columns=drop, errors="ignore")
    numbers = text.apply(lambda c: pd.to_numeric(c.str.replace("[,%]", "", regex=True), "coerce"))
    numbers = numbers.loc[:, numbers.notna().mean() > 0.5].dropna().astype(float)
    return numbers.loc[:, numbers.nunique() > 1].reset_index(drop=True)


def range_scaled(table: pd.DataFrame) -> np.ndarray:
    return ((table - table.min()) / (table.max() - table.min())).to_numpy()
