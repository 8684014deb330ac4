"""Finds the texts of a segment's pool that match a query best, from the inverted index."""

import heapq
from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from likewise_server.kernels.arrays import Bools, Floats, Ints, compiled, compiled_inline
from likewise_server.measures.postings import Index, Lists, advance, scores_at, sweep_of
from likewise_server.measures.text import OnWords
from likewise_server.search.index.segment import Segment
from likewise_server.search.index.terms import (
    NO_RULES,
    NO_TERMS,
    Rules,
    SegmentArrays,
    Terms,
    keeps_to,
    local_distance,
)

_ROUNDING = 1e-12  # Adding a score's terms in another order changes it by at most this share.


class Holders(NamedTuple):
    """The rows that have each text of a pool, and what decides which of them may be hits."""

    by_text: Ints
    starts: Ints
    rows: SegmentArrays
    revision: int
    allowed: Bools

    @classmethod
    def of(cls, segment: Segment, attribute: str, revision: int, allowed: Bools) -> "Holders":
        return cls(*segment.table.by_code(attribute), segment.rows, revision, allowed)


def best_matches(
    measure: OnWords,
    query: Any,
    index: Index,
    holders: Holders,
    count: int,
    rules: Rules = NO_RULES,
    costs: tuple[Terms, Floats] = (NO_TERMS, NO_RULES.parameters),
) -> tuple[Ints, Floats, float]:
    """The rows with the `count` best texts, their scores, and a bound for every other row.

    A row's merit is its score less the weighted sum of the terms `costs`. A text counts by its best
    row, and no row that may be a hit but is left out has more merit than the bound.
    """
    if not (counts := Counter(measure.tokens(query))):
        return np.zeros(0, np.int64), np.zeros(0), np.inf
    return _best(index.lists, *index.known(measure.factors(counts)), holders, rules, *costs, count)


@compiled
def _best(
    lists: Lists,
    tokens: Ints,
    factors: Floats,
    holders: Holders,
    rules: Rules,
    costs: Terms,
    parameters: Floats,
    count: int,
) -> tuple[Ints, Floats, float]:
    sweep, best, least = sweep_of(lists, tokens, factors), [(0.0, 0) for _ in range(0)], 0.0
    by_text, starts, rows = holders.by_text, holders.starts, holders.rows
    found = 0
    while found >= 0:
        found = advance(lists, sweep, least)
        for i in range(found):
            text, score, merit = sweep.places[i], sweep.scores[i], 0.0
            if score <= least:
                continue
            for at in range(starts[text], starts[text + 1]):
                if _may_be_hit(holders, by_text[at], rules):
                    own = score
                    for term in costs:
                        own -= term.weight * local_distance(rows, by_text[at], term, parameters)
                    merit = max(merit, own)
            if merit > least:
                heapq.heappush(best, (merit, text))
                if len(best) > count:
                    least = heapq.heappop(best)[0]
    texts, size = np.empty(len(best), np.int64), 0
    for i, (_, text) in enumerate(best):
        texts[i], size = text, size + starts[text + 1] - starts[text]
    chosen, scores, size = np.empty(size, np.int64), np.empty(size), 0
    for i, score in enumerate(scores_at(lists, tokens, factors, texts)):
        for row in by_text[starts[texts[i]] : starts[texts[i] + 1]]:
            if _may_be_hit(holders, row, rules):
                chosen[size], scores[size], size = row, score, size + 1
    return chosen[:size], scores[:size], least + _ROUNDING * (least + (len(costs) > 0))


@compiled_inline
def _may_be_hit(holders: Holders, row: int, rules: Rules) -> bool:
    if len(holders.allowed) and not holders.allowed[row]:
        return False
    is_live = holders.rows.deleted_at[row] > holders.revision
    return bool(is_live and (not len(rules.terms) or keeps_to(holders.rows, row, rules)))
