"""Pairs of cases that their solutions make similar or dissimilar: a sample, never all pairs."""

import numpy as np
from numpy.random import Generator

from likewise_server.arrays import Floats, Ints
from likewise_server.engine.state import CaseBase
from likewise_server.learning.training_set import GROUPS, Pairs
from likewise_server.search.gaps import gaps_between

_MOST_CASES = 5000
_PAIRS = 20_000  # of each kind
_PAIRS_IF_SLOW = 500
_NEAR_RANKS = 0.05  # two numbers are similar within this share of the cases, in their order


def solved_pairs(base: CaseBase) -> Pairs | None:
    """None unless there are cases with different solutions."""
    solution, measures, random = base.schema.solution, base.fit.measures, np.random.default_rng(0)
    if solution is None:
        return None
    positions = base.cases.matching(lambda table: table.column(solution).present)
    positions = positions[np.argsort(base.cases.select(positions).created())]
    cases = base.cases.select(random.permutation(positions)[:_MOST_CASES])
    values = cases.column(solution).numbers()
    if len(np.unique(values)) < 2:
        return None
    quick = all(measure.tabulated_up_to for measure in measures.values())
    count = _PAIRS if quick else _PAIRS_IF_SLOW
    ordered = base.schema.attributes[solution] in ("number", "datetime")
    similar = _similar(values, count, random, ordered)
    dissimilar = random.integers(len(values), size=(2, count))
    apart = np.abs(np.subtract(*values[dissimilar]))
    if ordered:
        apart[apart < np.median(apart)] = 0
    firsts, seconds = np.hstack([similar, dissimilar[:, apart > 0]])
    gaps = gaps_between(base.schema, measures, cases, firsts, seconds)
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
