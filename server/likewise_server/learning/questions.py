"""Questions, the cases that they are drawn from, and what all ways of choosing one share."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np
from numpy.random import Generator

from likewise_server.arrays import Floats, Ints

_TOP = 10


class Question(NamedTuple):
    """Is the anchor more like the left case or the right one?"""

    anchor: int
    left: int
    right: int


class Pool(Protocol):
    """The cases that a question may be about, each known by a number."""

    def __len__(self) -> int: ...

    def anchors(self, random: Generator) -> Iterator[int]:
        """Different cases at random. It may end early when they are slow to search."""

    def sample(self, count: int, random: Generator) -> Ints:
        """Up to so many different cases at random."""

    def nearest(self, anchor: int, weights: Floats, count: int) -> Ints:
        """The anchor's nearest other cases under a weighted mean, nearest first."""

    def local(self, anchor: int, cases: Ints) -> Floats:
        """Local distances [case, measure]; NaN where the anchor has no value."""

    def is_new(self, question: Question) -> bool: ...


def random_question(pool: Pool, random: Generator) -> Question | None:
    """Any new question about two cases that differ. Among few cases, it tries them all."""
    cases = pool.sample(40, random)
    for anchor in cases.tolist():
        others = random.permutation(cases[cases != anchor])
        local = np.nan_to_num(pool.local(anchor, others))
        for right in range(len(others)):
            for left in range(right):
                question = Question(anchor, int(others[left]), int(others[right]))
                if (local[left] != local[right]).any() and pool.is_new(question):
                    return question
    return None


def agreement(local: Floats, plausible: Floats, weights: Floats) -> float:
    """The mean share of the ten nearest under `weights` that plausible weights put there too."""
    top = min(_TOP, len(local) // 2)
    if not top:
        return 0.0
    local = np.nan_to_num(local)
    distances = local @ plausible.T
    edges = np.partition(distances, top - 1, axis=0)[top - 1]
    ours = np.argsort(local @ weights, kind="stable")[:top]
    return float((distances[ours] <= edges).mean())
