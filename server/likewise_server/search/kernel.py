"""Exact best-first search of one block tree.

A node's bound and a case's distance go through the same float64 steps, each of them monotone, so
a bound is never above a distance, even in the last bit. Blocks are float32 and only rule cases
out, with a margin for their rounding; the cases that are left are scored on the stored values.
"""

import heapq
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from likewise_server.arrays import Bools, Bytes, Floats, Ints, Singles, compiled, compiled_step
from likewise_server.cases.cells import FIRST_POOLED, FIRST_PRESENT, FIRST_TIME, FLOAT
from likewise_server.measures.terms import CONSTANT, EQUAL, FARTHEST, LINEAR
from likewise_server.search.tree import BLOCK, CLIP, GROUP, Tree

# A measure's Term, then its weight in this query and its distance for a missing value.
TERM = np.dtype(
    {
        "names": ["kind", "slot", "query", "scale", "weight", "missing"],
        "formats": ["i8", "i8", "f8", "f8", "f8", "f8"],
    }
)
Terms = NDArray[np.void]

_SINGLE_ERROR = 2.0**-22  # four times the relative error of one float32 step


class Rows(NamedTuple):
    """What the kernel reads of a segment, besides its tree."""

    cells: Ints
    tags: Bytes
    created: Ints
    deleted_at: Ints


@compiled
def nearest(
    tree: Tree,
    rows: Rows,
    revision: int,
    allowed: Bools,
    left_out: int,
    terms: Terms,
    k: int,
    radius: float,
) -> tuple[Floats, Ints]:
    """The distances and rows of the k nearest live cases within the radius, nearest first.

    An empty `allowed` allows every row. `left_out` is a row, or -1.
    """
    block_count, floats, margin = (
        len(tree.blocks),
        rows.cells.view(np.float64),
        _margin(tree, terms),
    )
    groups, leaves = np.empty(len(tree.earliest) - block_count), np.empty(GROUP)
    sums = np.empty(BLOCK, np.float32)
    # A case is a hit if (distance, created) is at most `worst`. The top of `hits` is the worst.
    worst = (radius, np.iinfo(np.int64).max)
    hits = [(0.0, 0, 0) for _ in range(0)]
    _bound(tree, block_count, terms, groups)
    for _ in range(len(groups)):
        group = _take_best(groups, tree.earliest[block_count:], worst)
        if group < 0:
            break
        first = group * GROUP
        bounds = leaves[: min(GROUP, block_count - first)]
        _bound(tree, first, terms, bounds)
        for _ in range(len(bounds)):
            leaf = _take_best(bounds, tree.earliest[first:], worst)
            if leaf < 0:
                break
            start = (first + leaf) * BLOCK
            if not _open(sums, len(rows.created) - start, allowed[start : start + BLOCK]):
                continue
            _add_roughly(tree, first + leaf, terms, sums)
            for _ in range(BLOCK):
                place = _take_least(sums, _loosened(worst[0], margin, len(terms)))
                if place < 0:
                    break
                row = start + place
                if rows.deleted_at[row] <= revision or row == left_out:
                    continue
                distance = _distance(rows.cells, floats, rows.tags, row, terms)
                if (distance, rows.created[row]) <= worst:
                    heapq.heappush(hits, (-distance, -rows.created[row], row))
                    if len(hits) > k:
                        heapq.heappop(hits)
                    if len(hits) == k:
                        worst = (-hits[0][0], -hits[0][1])
    distances, found = np.empty(len(hits)), np.empty(len(hits), np.int64)
    for place in range(len(hits) - 1, -1, -1):
        negated, _, found[place] = heapq.heappop(hits)
        distances[place] = -negated
    return distances, found


@compiled_step
def _take_best(bounds: Floats, earliest: Ints, worst: tuple[float, int]) -> int:
    """Strikes out and gives the node with the least bound that may hold a hit; -1 if none may."""
    best, least = -1, np.inf
    for node in range(len(bounds)):
        if bounds[node] < least and (bounds[node], earliest[node]) <= worst:
            best, least = node, bounds[node]
    if best >= 0:
        bounds[best] = np.inf
    return best


@compiled_step
def _take_least(sums: Singles, limit: Any) -> int:
    """Strikes out and gives the row with the least rough sum within the limit; -1 if none is."""
    within = False
    for place in range(BLOCK):
        within |= sums[place] <= limit
    if not within:
        return -1
    best, least = -1, limit
    for place in range(BLOCK):
        if sums[place] <= least:
            best, least = place, sums[place]
    sums[best] = np.nan
    return best


@compiled_step
def _rounded(distance: float) -> float:
    return float(np.rint(distance * 1e12) / 1e12)


@compiled_step
def _distance(cells: Ints, floats: Floats, tags: Bytes, row: int, terms: Terms) -> float:
    total = 0.0
    for term in terms:
        tag = tags[term.slot, row] if term.kind != CONSTANT else 0
        local = term.missing
        if tag >= FIRST_PRESENT:
            value = floats[term.slot, row] if tag == FLOAT else float(cells[term.slot, row])
            if FIRST_TIME <= tag < FIRST_POOLED:
                value /= 1e6
            if term.kind == LINEAR:
                local = min(abs(value - term.query) / term.scale, FARTHEST)
            else:
                local = 0.0 if value == term.query else 1.0
        total += term.weight * local
    return _rounded(total)


@compiled_step
def _bound(tree: Tree, first: int, terms: Terms, bounds: Floats) -> None:
    """The least distance of a case under each of the nodes from `first` on."""
    bounds[:] = 0
    for term in terms:
        query, scale, weight, missing = term.query, term.scale, term.weight, term.missing
        if term.kind == CONSTANT:
            for i in range(len(bounds)):
                bounds[i] += weight * missing
            continue
        lows, highs = tree.lows[term.slot, first:], tree.highs[term.slot, first:]
        gaps = tree.gaps[term.slot, first:]
        if term.kind == LINEAR:
            for i in range(len(bounds)):
                least = min(max(lows[i] - query, query - highs[i], 0.0) / scale, FARTHEST)
                bounds[i] += weight * min(least, missing if gaps[i] else np.inf)
        elif term.kind == EQUAL and tree.set_starts[term.slot] >= 0 and query >= 0:
            holds = tree.holds[tree.set_starts[term.slot] + int(query), first:]
            for i in range(len(bounds)):
                bounds[i] += weight * min(0.0 if holds[i] else 1.0, missing if gaps[i] else 1.0)
        else:
            for i in range(len(bounds)):
                least = 0.0 if (lows[i] <= query) & (query <= highs[i]) else 1.0
                bounds[i] += weight * min(least, missing if gaps[i] else 1.0)
    for i in range(len(bounds)):
        bounds[i] = _rounded(bounds[i])


@compiled_step
def _open(sums: Singles, count: int, allowed: Bools) -> bool:
    """Starts a block's sums: 0 for a row to look at, else NaN. False if there is none."""
    sums[:] = 0
    sums[count:] = np.nan
    anything = len(allowed) == 0
    for place in range(len(allowed)):
        sums[place] = np.float32(0) if allowed[place] else np.float32(np.nan)
        anything |= allowed[place]
    return anything


@compiled_step
def _add_roughly(tree: Tree, block: int, terms: Terms, sums: Singles) -> None:
    for term in terms:
        missing = np.float32(min(term.weight * term.missing, CLIP))
        if term.kind == CONSTANT:
            for i in range(BLOCK):
                sums[i] += missing
            continue
        values, query = tree.blocks[block, term.slot], np.float32(_shifted(tree, term))
        if term.kind == LINEAR:
            slope = np.float32(min(term.weight / term.scale, CLIP))
            for i in range(len(values)):
                sums[i] += abs(values[i] - query) * slope if values[i] == values[i] else missing
        else:
            weight = np.float32(term.weight)
            for i in range(len(values)):
                mismatch = np.float32(0) if values[i] == query else weight
                sums[i] += mismatch if values[i] == values[i] else missing


@compiled_step
def _shifted(tree: Tree, term: Any) -> float:
    return float(min(max(term.query - tree.centres[term.slot], -CLIP), CLIP))


@compiled_step
def _margin(tree: Tree, terms: Terms) -> float:
    """How far a rough sum can be above the distance because shifted values were rounded."""
    margin = 1e-11
    for term in terms:
        if term.kind == LINEAR:
            slope = min(term.weight / term.scale, CLIP)
            margin += abs(_shifted(tree, term)) * slope * _SINGLE_ERROR
    return margin


@compiled_step
def _loosened(distance: float, margin: float, term_count: int) -> np.float32:
    """The greatest rough sum of a case that may be within the distance."""
    return np.float32((distance + margin) * (1 + (term_count + 4) * _SINGLE_ERROR))
