"""Pairs of cases that are similar or dissimilar. Pairs made from solutions are a random sample."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from likewise_server.kernels.arrays import Bools, Floats, Ints
from likewise_server.learning.solved_cases import SolvedCases
from likewise_server.measures.declared import Measures, are_quick
from likewise_server.measures.local import distances_between, signs_of
from likewise_server.models.model import Gaps, Model

GROUPS = 5

MOST_CASES = 5000
_PAIRS = 20_000  # this many similar pairs are drawn, and as many dissimilar pairs
_PAIRS_IF_SLOW = 500
# Two numeric solutions are similar if their ranks differ by at most this share of the cases.
_NEAR_RANKS = 0.05


class Pairs(NamedTuple):
    gaps: Gaps
    similar: Bools
    groups: Ints  # [pair, end]: cases fall into groups, which are held out in turn

    def folds(self) -> Iterator[tuple["Pairs", "Pairs"]]:
        for group in range(GROUPS):
            # A pair is held out if either of its cases is, just as a query is new to the model.
            held_out = (self.groups[:, 0] == group) | (self.groups[:, 1] == group)
            yield self._only(~held_out), self._only(held_out)

    def _only(self, chosen: Bools) -> "Pairs":
        gaps = Gaps(self.gaps.local[chosen], self.gaps.signs[chosen])
        return Pairs(gaps, self.similar[chosen], self.groups[chosen])


def ranked_right(model: Model, pairs: Pairs) -> list[float]:
    """Returns, in a list, how often a similar pair is nearer than a dissimilar pair.

    The list is empty if either kind of pair is missing.
    """
    zero = Gaps(0 * pairs.gaps.local, pairs.gaps.signs)
    distances = model.margins(zero, pairs.gaps, np.array(model.weights))
    near, far = distances[pairs.similar], np.sort(distances[~pairs.similar])
    beaten = (far.searchsorted(near, "left") + far.searchsorted(near, "right")) / 2
    return [1 - beaten.mean() / len(far)] if len(near) and len(far) else []


def solved_pairs(cases: SolvedCases, measures: Measures | None = None) -> Pairs:
    """Samples similar and dissimilar pairs. `measures` defaults to the cases' own measures."""
    measures, random = measures or cases.measures, np.random.default_rng(0)
    values = cases.table.column(cases.solution).numbers()[:MOST_CASES]
    count = _PAIRS if are_quick(measures) else _PAIRS_IF_SLOW
    ordered = cases.schema.attributes[cases.solution] in ("number", "datetime")
    similar = _similar(values, count, random, ordered)
    dissimilar = random.integers(len(values), size=(2, count))
    apart = np.abs(np.subtract(*values[dissimilar]))
    if ordered:
        apart[apart < np.median(apart)] = 0
    firsts, seconds = np.hstack([similar, dissimilar[:, apart > 0]])
    gaps = _gaps(cases, measures, firsts, seconds)
    is_similar = np.arange(len(firsts)) < similar.shape[1]
    return Pairs(gaps, is_similar, np.column_stack([firsts, seconds]) % GROUPS)


def _similar(values: Floats, count: int, random: Generator, ordered: bool) -> Ints:
    """[end, pair]: two cases with the same solution, or with nearly the same number."""
    order = np.argsort(values, kind="stable")
    ranked, places = values[order], random.integers(len(values), size=count)
    low, high = ranked.searchsorted(ranked[places]), ranked.searchsorted(ranked[places], "right")
    if ordered:
        reach = max(int(_NEAR_RANKS * len(values)), 1)
        few_equal = high - low < reach
        low = np.where(few_equal, np.maximum(places - reach, 0), low)
        high = np.where(few_equal, np.minimum(places + reach + 1, len(values)), high)
    partners = random.integers(low, high)
    return order[np.array([places, partners])[:, places != partners]]  # type: ignore[no-any-return]


def _gaps(cases: SolvedCases, measures: Measures, firsts: Ints, seconds: Ints) -> Gaps:
    gaps = Gaps(*np.zeros((2, len(measures), len(firsts))).transpose(0, 2, 1))
    for place, measure in enumerate(measures.values()):
        columns = [cases.table.column(attribute) for attribute in measure.attributes]
        gaps.local[:, place] = distances_between(measure, cases.schema, columns, firsts, seconds)
        if measure.signed:
            numbers = columns[0].numbers()
            gaps.signs[:, place] = signs_of(measure, numbers[firsts], numbers[seconds])
    return gaps
