"""Questions, the pool of cases that they are drawn from, and code that question choosers share."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np
from numpy.random import Generator

from likewise_server.kernels.arrays import Floats, Ints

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
        """Yields different cases at random. It may stop early if searches are slow."""

    def sample(self, count: int, random: Generator) -> Ints:
        """Returns up to `count` different cases at random."""

    def nearest(self, anchor: int, weights: Floats, count: int) -> Ints:
        """The anchor's nearest other cases under a weighted mean, nearest first."""

    def local(self, anchor: int, cases: Ints) -> Floats:
        """Local distances [case, measure]; NaN where the anchor has no value."""

    def panel(self) -> list[Floats]:
        """Local distances from a few anchors to a sample of cases: the same ones every time."""

    def is_new(self, question: Question) -> bool: ...


def random_question(pool: Pool, random: Generator) -> Question | None:
    """Returns a new question about two cases that differ, from a sample of up to 40 cases."""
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


def agreement(pool: Pool, plausible: Floats, weights: Floats) -> float:
    """Measures how settled the weights are, from 0 to 1.

    This is the mean share of the ten nearest cases under `weights` that are also among the ten
    nearest under each row of `plausible`.
    """
    shares = []
    for local in map(np.nan_to_num, pool.panel()):
        if (top := min(_TOP, len(local) // 2)) and local.any():
            distances = plausible @ local.T
            edges = np.partition(distances, top - 1)[:, [top - 1]]
            ours = np.argsort(local @ weights, kind="stable")[:top]
            shares.append((distances[:, ours] <= edges).mean())
    return float(np.mean(shares)) if shares else 0.0
