"""Exact best-first search of one block tree.

A node's bound and a case's distance go through the same float64 steps, each of them monotone, so
a bound is never above a distance, even in the last bit; terms that are bounded together have a
margin instead. Rough float32 sums only rule cases out, with a margin for their rounding; the cases
that are left are scored on the stored values.
"""

import heapq
from typing import Any

import numpy as np

from likewise_server.kernels.arrays import (
    Bools,
    Floats,
    Ints,
    Singles,
    at_most,
    compiled,
    compiled_inline,
    compiled_meanwhile,
    compiled_step,
    lowest_bit,
)
from likewise_server.models.forms import SUM, Form, combine
from likewise_server.search.index.blocks import (
    add_other_terms,
    add_rough_terms,
    bound_roughly,
    loosened,
    prefetch_block,
    roughened,
    tightened,
)
from likewise_server.search.index.terms import (
    JOINT_MARGIN,
    SegmentArrays,
    Terms,
    local_distance,
    local_lower_bounds,
    prefetch_row,
)
from likewise_server.search.index.tree import BLOCK, CLIP, GROUP, Tree

# This is a constant because `iinfo` inside a kernel would import SciPy at every start.
_GREATEST = np.iinfo(np.int64).max


@compiled_meanwhile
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

    An empty `allowed` allows every row. A case is a hit only if the pair of its distance and its
    place in the order of creation is greater than `after`. The number of rows that are read is
    added to `scanned[0]`.
    """
    block_count, group_count = len(tree.blocks), len(tree.earliest) - len(tree.blocks)
    rough, rest = roughened(tree, terms, parameters)
    # These hold the nodes' bounds, padded to whole tiers. NaN marks the padding, and the nodes that
    # have been searched or ruled out.
    groups, leaves = np.zeros(-(-group_count // GROUP) * GROUP), np.empty(GROUP)
    groups[group_count:] = np.nan
    local, scores = np.empty((len(terms) + 1, BLOCK)), np.empty(BLOCK)
    sums = np.empty(BLOCK, np.float32)
    # The terms that bound nodes roughly, and those that do so exactly.
    bounding = (rough, rest) if form.kind == SUM else (rough[:0], terms)
    # A case is a hit if (distance, created) is at most `worst`. The top of `hits` is the worst.
    worst, has_ties = (radius, _GREATEST), False
    hits = [(0.0, 0, 0) for _ in range(0)]
    for first in range(0, group_count, GROUP):
        tier, bounds = group_count + first // GROUP, groups[first : min(first + GROUP, group_count)]
        _bound(tree, tier, block_count + first, form, bounding, parameters, local, sums, bounds)
    for turn in range(group_count):
        group = _take_node(groups, tree.earliest[block_count:], worst, True)
        if group < 0:
            break
        first = group * GROUP
        bounds, earliest = leaves[: min(GROUP, block_count - first)], tree.earliest[first:]
        bounds[:], leaves[len(bounds) :] = 0, np.nan
        _bound(tree, group, first, form, bounding, parameters, local, sums, bounds)
        # The first group's blocks are read nearest first, since their hits set the limit. The
        # blocks of later groups are read in the order in which they lie in memory.
        following = _take_node(leaves, earliest, worst, turn == 0)
        while following >= 0:
            leaf, following = following, _take_node(leaves, earliest, worst, turn == 0)
            if following >= 0:
                prefetch_block(tree, first + following, rough)
            start = (first + leaf) * BLOCK
            count = min(BLOCK, len(rows.created) - start)
            if not _open(sums, count, allowed[start : start + count]):
                continue
            scanned[0] += count
            limit = loosened(worst[0], len(terms))
            if form.kind == SUM:
                if not add_rough_terms(tree, first + leaf, rough, limit, sums):
                    continue
                if len(rest):
                    add_other_terms(rows, start, terms, rough, parameters, limit, sums)
            else:
                _score(rows, start, form, terms, parameters, local, scores[:count])
                for place in range(count):
                    sums[place] += min(scores[place], CLIP)
            for _ in range(count):
                row = start + _take_least(sums, limit)
                if row < start:
                    break
                prefetch_row(rows, row, terms)
                if rows.deleted_at[row] <= revision:
                    continue
                _score(rows, row, form, terms, parameters, local, scores[:1])
                has_ties |= scores[0] == worst[0]
                if after < (scores[0], rows.created[row]) <= worst:
                    heapq.heappush(hits, (-scores[0], -rows.created[row], row))
                    if len(hits) > k:
                        heapq.heappop(hits)
                    if len(hits) == k:
                        worst = (-hits[0][0], -hits[0][1])
                        limit = loosened(worst[0], len(terms))
            # Only an exact bound can rule out a node whose cases would lose a tie.
            if has_ties and len(bounding[0]):
                bounding = rough[:0], terms
                _bound(tree, group, first, form, bounding, parameters, local, sums, bounds)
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
    tier: int,
    first: int,
    form: Form,
    bounding: tuple[Terms, Terms],
    parameters: Floats,
    local: Floats,
    sums: Singles,
    bounds: Floats,
) -> None:
    """Raises the bounds of a tier's nodes, of which `first` is the first."""
    (rough, exact), found = bounding, local[-1, : len(bounds)]
    found[:] = 0
    if len(exact):
        _bound_exactly(tree, first, form, exact, parameters, local, found)
    if len(rough):
        bound_roughly(tree, tier, first, rough, sums)
        for i in range(len(bounds)):
            found[i] = tightened(found[i] + sums[i], len(local))
    for i in range(len(bounds)):
        bounds[i] = found[i] if found[i] > bounds[i] else bounds[i]


@compiled_step
def _bound_exactly(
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
        # A case has only one value, so at best it equals the example with the greatest weight.
        for rival in range(t - term.heavier, t):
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
def _take_node(bounds: Floats, earliest: Ints, worst: tuple[float, int], nearest: bool) -> int:
    """Marks as done and returns the nearest, or else the first, node that may hold a hit.

    Returns -1 if no node may hold one.
    """
    best, least = -1, np.inf
    for first in range(0, len(bounds), GROUP):
        within = at_most(bounds, first, min(worst[0], least))
        while within and (nearest or best < 0):
            node, within = first + lowest_bit(within), within & (within - 1)
            if bounds[node] < least and (bounds[node], earliest[node]) <= worst:
                best, least = node, bounds[node]
    if best >= 0:
        bounds[best] = np.nan
    return best


@compiled_inline
def _open(sums: Singles, count: int, allowed: Bools) -> bool:
    """Starts a block's sums at 0 for each row to search, and at NaN for every other row.

    Returns False if there is no row to search.
    """
    sums[:] = 0
    sums[count:] = np.nan
    anything = len(allowed) == 0
    for place in range(len(allowed)):
        sums[place] = np.float32(0) if allowed[place] else np.float32(np.nan)
        anything |= allowed[place]
    return anything


@compiled_inline
def _take_least(sums: Singles, limit: Any) -> int:
    """Marks as done and returns the row with the least sum within the limit, or else -1."""
    best, least, within = -1, limit, at_most(sums, 0, limit)
    while within:
        place, within = lowest_bit(within), within & (within - 1)
        if sums[place] <= least:
            best, least = place, sums[place]
    if best >= 0:
        sums[best] = np.nan
    return best
