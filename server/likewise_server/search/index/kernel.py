"""Exact best-first search of one block tree.

A node's bound and a case's distance go through the same float64 steps, each of them monotone, so
a bound is never above a distance, even in the last bit; terms that are bounded together have a
margin instead. Rough float32 sums only rule cases out, with a margin for their rounding; the cases
that are left are scored on the stored values.
"""

import heapq
from typing import NamedTuple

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
    Rough,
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
    NO_TERMS,
    Rules,
    SegmentArrays,
    Terms,
    keeps_to,
    local_distances,
    local_lower_bounds,
    prefetch_rows,
)
from likewise_server.search.index.tree import BLOCK, GROUP, Tree

# This is a constant because `iinfo` inside a kernel would import SciPy at every start.
_GREATEST = np.iinfo(np.int64).max


class Rivals(NamedTuple):
    """The terms of a query's `unlike` cases, end to end. A hit is no nearer to any of them."""

    terms: Terms
    ends: Ints  # where the first one's terms start, and then where each one's end


NO_RIVALS = Rivals(NO_TERMS, np.zeros(0, np.int64))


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
    rules: Rules,
    rivals: Rivals,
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
    local, scores = np.empty((max(len(terms), len(rivals.terms)) + 2, BLOCK)), np.empty(BLOCK)
    sums, chosen = np.empty(BLOCK, np.float32), np.empty(BLOCK, np.int64)
    steps = len(terms) + len(rough.pieces)
    # Whether the rough terms bound nodes, and the terms that do so exactly.
    bounding = (True, rough, rest, steps) if form.kind == SUM else (False, rough, terms, steps)
    # A case is a hit if (distance, created) is at most `worst`. The top of `hits` is the worst.
    worst, has_ties = (radius, _GREATEST), False
    hits = [(0.0, 0, 0) for _ in range(0)]
    for first in range(0, group_count, GROUP):
        tier, bounds = group_count + first // GROUP, groups[first : min(first + GROUP, group_count)]
        _bound(tree, tier, block_count + first, form, bounding, parameters, local, sums, bounds)
        _rule_out(tree, block_count + first, rules, local, bounds)
    for turn in range(group_count):
        group = _take_node(groups, tree.earliest[block_count:], worst, True)
        if group < 0:
            break
        first = group * GROUP
        bounds, earliest = leaves[: min(GROUP, block_count - first)], tree.earliest[first:]
        bounds[:], leaves[len(bounds) :] = 0, np.nan
        _bound(tree, group, first, form, bounding, parameters, local, sums, bounds)
        _rule_out(tree, first, rules, local, bounds)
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
            limit = loosened(worst[0], steps)
            if form.kind == SUM:
                if not add_rough_terms(tree, first + leaf, rough, terms, parameters, limit, sums):
                    continue
                if len(rough.terms) < len(terms):
                    add_other_terms(rows, start, terms, parameters, limit, sums)
            count = _choose(rows, start, at_most(sums, 0, limit), revision, rules, chosen)
            if not count:
                continue
            prefetch_rows(rows, chosen[:count], terms)
            _score(rows, chosen[:count], form, terms, parameters, local, scores[:count])
            if len(rivals.ends) > 1:
                _drop_lost(rows, chosen[:count], form, rivals, parameters, local, scores)
            for place in range(count):
                score, row = scores[place], chosen[place]
                has_ties |= score == worst[0]
                if score <= worst[0] and after < (score, rows.created[row]) <= worst:
                    if len(hits) < k:
                        heapq.heappush(hits, (-score, -rows.created[row], row))
                    else:
                        heapq.heapreplace(hits, (-score, -rows.created[row], row))
                    if len(hits) == k:
                        worst = (-hits[0][0], -hits[0][1])
            # Only an exact bound can rule out a node whose cases would lose a tie.
            if has_ties and bounding[0]:
                bounding = False, rough, terms, steps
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
        local_distances(rows, chosen, term, parameters, local[t])
    return local


@compiled_step
def _bound(
    tree: Tree,
    tier: int,
    first: int,
    form: Form,
    bounding: tuple[bool, Rough, Terms, int],
    parameters: Floats,
    local: Floats,
    sums: Singles,
    bounds: Floats,
) -> None:
    """Raises the bounds of a tier's nodes, of which `first` is the first."""
    (is_rough, rough, exact, steps), found = bounding, local[-1, : len(bounds)]
    found[:] = 0
    if len(exact):
        _bound_exactly(tree, first, form, exact, parameters, local, found)
    if is_rough:
        bound_roughly(tree, tier, first, rough, sums)
        for i in range(len(bounds)):
            found[i] = tightened(found[i] + sums[i], steps)
    for i in range(len(bounds)):
        bounds[i] = found[i] if found[i] > bounds[i] else bounds[i]


@compiled_step
def _rule_out(tree: Tree, first: int, rules: Rules, local: Floats, bounds: Floats) -> None:
    """Marks as done the nodes under which no case can keep to the rules."""
    for term in rules.terms:
        local_lower_bounds(tree, first, term, rules.parameters, local[0, : len(bounds)], local[1])
        for i in range(len(bounds)):
            bounds[i] = np.nan if local[0, i] > term.weight else bounds[i]


@compiled_inline
def _choose(
    rows: SegmentArrays, start: int, within: int, revision: int, rules: Rules, chosen: Ints
) -> int:
    """Lists the live rows that have a bit in `within` and keep to the rules. Returns how many."""
    count = 0
    while within:
        row, within = start + lowest_bit(within), within & (within - 1)
        if rows.deleted_at[row] > revision and (not len(rules.terms) or keeps_to(rows, row, rules)):
            chosen[count], count = row, count + 1
    return count


@compiled_step
def _drop_lost(
    rows: SegmentArrays,
    chosen: Ints,
    form: Form,
    rivals: Rivals,
    parameters: Floats,
    local: Floats,
    scores: Floats,
) -> None:
    """Puts NaN for the score of each chosen row that is nearer to a rival than to the query."""
    terms, ends, theirs = rivals.terms, rivals.ends, local[-1, : len(chosen)]
    for rival in range(1, len(ends)):
        _score(rows, chosen, form, terms[ends[rival - 1] : ends[rival]], parameters, local, theirs)
        for place in range(len(chosen)):
            scores[place] = np.nan if theirs[place] < scores[place] else scores[place]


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
    chosen: Ints,
    form: Form,
    terms: Terms,
    parameters: Floats,
    local: Floats,
    scores: Floats,
) -> None:
    for t, term in enumerate(terms):
        local_distances(rows, chosen, term, parameters, local[t])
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
