"""Exact best-first search of one block tree.

A node's bound and a case's distance go through the same float64 steps, each of them monotone, so
a bound is never above a distance, even in the last bit; terms that are bounded together have a
margin instead. Rough float32 sums only rule cases out, with a margin for their rounding; the cases
that are left are scored on the stored values.
"""

import heapq
from typing import Any

import numpy as np

from likewise_server.arrays import (
    Bools,
    Floats,
    Ints,
    Singles,
    compiled,
    compiled_inline,
    compiled_step,
)
from likewise_server.measures.terms import FLAT, LINEAR
from likewise_server.models.forms import SUM, Form, combine
from likewise_server.search.index.blocks import (
    add_other_terms,
    add_rough_terms,
    any_within,
    loosened,
    roughened,
)
from likewise_server.search.index.terms import (
    JOINT_MARGIN,
    SegmentArrays,
    Terms,
    local_distance,
    local_lower_bounds,
)
from likewise_server.search.index.tree import BLOCK, CLIP, GROUP, Tree

_GREATEST = np.iinfo(np.int64).max  # within a kernel, iinfo would import SciPy at every start


@compiled
def nearest(
    tree: Tree,
    rows: SegmentArrays,
    revision: int,
    allowed: Bools,
    after: tuple[float, int],
    form: Form,
    terms: Terms,
    parameters: Floats,
    k: int,
    radius: float,
    scanned: Ints,
) -> tuple[Floats, Ints]:
    """The distances and rows of the k nearest live cases within the radius, nearest first.

    An empty `allowed` allows every row. A hit's distance and place in the order of creation come
    `after` those. `scanned[0]` counts the rows that are read.
    """
    block_count, (rough, margin) = len(tree.blocks), roughened(tree, terms, parameters)
    groups, leaves = np.empty(len(tree.earliest) - block_count), np.empty(GROUP)
    local, scores = np.empty((len(terms) + 1, max(BLOCK, GROUP))), np.empty(BLOCK)
    sums, has_others = np.empty(BLOCK, np.float32), False
    for term in terms:
        has_others |= not LINEAR <= term.kind <= FLAT or term.choices > 0
    # A case is a hit if (distance, created) is at most `worst`. The top of `hits` is the worst.
    worst = (radius, _GREATEST)
    hits = [(0.0, 0, 0) for _ in range(0)]
    for first in range(0, len(groups), GROUP):
        _bound(
            tree, block_count + first, form, terms, parameters, local, groups[first : first + GROUP]
        )
    for turn in range(len(groups)):
        first = _take_best(groups, tree.earliest[block_count:], worst) * GROUP
        if first < 0:
            break
        bounds = leaves[: min(GROUP, block_count - first)]
        _bound(tree, first, form, terms, parameters, local, bounds)
        for leaf in range(len(bounds)):
            # The first group sets the limit, so its order matters. Others are read as they lie.
            if turn == 0:
                leaf = _take_best(bounds, tree.earliest[first:], worst)
                if leaf < 0:
                    break
            elif (bounds[leaf], tree.earliest[first + leaf]) > worst:
                continue
            start = (first + leaf) * BLOCK
            count = min(BLOCK, len(rows.created) - start)
            if not _open(sums, count, allowed[start : start + count]):
                continue
            scanned[0] += count
            limit = loosened(worst[0], margin, len(terms))
            if form.kind == SUM:
                if not add_rough_terms(tree.blocks[first + leaf], rough, limit, sums):
                    continue
                if has_others:
                    add_other_terms(rows, start, terms, rough, parameters, limit, sums)
            else:
                _score(rows, start, form, terms, parameters, local, scores[:count])
                for place in range(count):
                    sums[place] += min(scores[place], CLIP)
            for _ in range(count):
                row = start + _take_least(sums, limit)
                if row < start:
                    break
                if rows.deleted_at[row] <= revision:
                    continue
                _score(rows, row, form, terms, parameters, local, scores[:1])
                if after < (scores[0], rows.created[row]) <= worst:
                    heapq.heappush(hits, (-scores[0], -rows.created[row], row))
                    if len(hits) > k:
                        heapq.heappop(hits)
                    if len(hits) == k:
                        worst = (-hits[0][0], -hits[0][1])
                        limit = loosened(worst[0], margin, len(terms))
    distances, found = np.empty(len(hits)), np.empty(len(hits), np.int64)
    for place in range(len(hits) - 1, -1, -1):
        negated, _, found[place] = heapq.heappop(hits)
        distances[place] = -negated
    return distances, found


@compiled
def local_matrix(rows: SegmentArrays, chosen: Ints, terms: Terms, parameters: Floats) -> Floats:
    """Local distances [term, chosen row]."""
    local = np.empty((len(terms), len(chosen)))
    for t, term in enumerate(terms):
        for i, row in enumerate(chosen):
            local[t, i] = local_distance(rows, row, term, parameters)
    return local


@compiled_step
def _bound(
    tree: Tree,
    first: int,
    form: Form,
    terms: Terms,
    parameters: Floats,
    local: Floats,
    bounds: Floats,
) -> None:
    for t, term in enumerate(terms):
        local_lower_bounds(tree, first, term, parameters, local[t, : len(bounds)], local[-1])
        for rival in range(t - term.heavier, t):  # a case has one value, at best the heaviest
            for i in range(len(bounds)):
                if local[rival, i] == 0:
                    missing = term.missing if tree.gaps[term.slot, first + i] else 1.0
                    local[t, i] = min(missing, 1.0) * JOINT_MARGIN
    combine(form, terms, local, bounds)


@compiled_step
def _score(
    rows: SegmentArrays,
    start: int,
    form: Form,
    terms: Terms,
    parameters: Floats,
    local: Floats,
    scores: Floats,
) -> None:
    for t, term in enumerate(terms):
        for i in range(len(scores)):
            local[t, i] = local_distance(rows, start + i, term, parameters)
    combine(form, terms, local, scores)


@compiled_inline
def _take_best(bounds: Floats, earliest: Ints, worst: tuple[float, int]) -> int:
    """Strikes out and gives the node with the least bound that may hold a hit; -1 if none may."""
    best, least = -1, np.inf
    for node in range(len(bounds)):
        if bounds[node] < least and (bounds[node], earliest[node]) <= worst:
            best, least = node, bounds[node]
    if best >= 0:
        bounds[best] = np.inf
    return best


@compiled_inline
def _open(sums: Singles, count: int, allowed: Bools) -> bool:
    """Starts a block's sums: 0 for a row to look at, else NaN. False if there is none."""
    sums[:] = 0
    sums[count:] = np.nan
    anything = len(allowed) == 0
    for place in range(len(allowed)):
        sums[place] = np.float32(0) if allowed[place] else np.float32(np.nan)
        anything |= allowed[place]
    return anything


@compiled_inline
def _take_least(sums: Singles, limit: Any) -> int:
    """Strikes out and gives the row with the least rough sum within the limit; -1 if none is."""
    if not any_within(sums, limit):
        return -1
    best, least = -1, limit
    for place in range(BLOCK):
        if sums[place] <= least:
            best, least = place, sums[place]
    sums[best] = np.nan
    return best
