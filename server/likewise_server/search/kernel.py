"""Exact best-first search of one block tree.

A node's bound and a case's distance go through the same float64 steps, each of them monotone, so
a bound is never above a distance, even in the last bit. Blocks are float32 and only rule cases
out, with a margin for their rounding; the cases that are left are scored on the stored values.
"""

import heapq
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from likewise_server.arrays import Bools, Bytes, Floats, Ints, Singles, compiled, compiled_loosely
from likewise_server.cases.cells import FIRST_POOLED, FIRST_PRESENT, FIRST_TIME, FLOAT
from likewise_server.measures.terms import CONSTANT, EQUAL, FARTHEST, LINEAR
from likewise_server.search.tree import BLOCK, CLIP, Tree

# A measure's Term, then its weight in this query and its distance for a missing value.
TERM = np.dtype(
    [
        ("kind", "i8"),
        ("slot", "i8"),
        ("query", "f8"),
        ("scale", "f8"),
        ("weight", "f8"),
        ("missing", "f8"),
    ]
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
    floats = rows.cells.view(np.float64)
    heaviest = _heaviest_first(terms)
    margin = _margin(tree, terms)
    sums, floors = np.empty(BLOCK, np.float32), np.empty(len(terms))
    # A case is a hit if (distance, created) is at most `worst`. The top of `hits` is the worst.
    worst = (radius, np.iinfo(np.int64).max)
    hits = [(0.0, 0, 0) for _ in range(0)]
    waiting = [(0.0, tree.earliest[0], 0)]
    while waiting:
        bound, earliest, node = heapq.heappop(waiting)
        if (bound, earliest) > worst:
            break
        block, right = tree.spans[node, 0], tree.spans[node, 2]
        if right:
            for child in (node + 1, right):
                bound = _bound(tree, child, terms, floors)
                if (bound, tree.earliest[child]) <= worst:
                    heapq.heappush(waiting, (bound, tree.earliest[child], child))
            continue
        start = block * BLOCK
        if len(allowed) and not _any(allowed[start : start + BLOCK]):
            continue
        limit = _loosened(worst[0], margin, len(terms))
        if not _scan(tree, node, terms, heaviest, floors, limit, sums):
            continue
        for row in range(start, min(start + BLOCK, len(rows.created))):
            if sums[row - start] > limit or (len(allowed) and not allowed[row]):
                continue
            if rows.deleted_at[row] <= revision or row == left_out:
                continue
            distance = _distance(rows.cells, floats, rows.tags, row, terms)
            if (distance, rows.created[row]) > worst:
                continue
            if len(hits) < k:
                heapq.heappush(hits, (-distance, -rows.created[row], row))
            else:
                heapq.heapreplace(hits, (-distance, -rows.created[row], row))
            if len(hits) == k:
                worst = (-hits[0][0], -hits[0][1])
                limit = _loosened(worst[0], margin, len(terms))
    distances, found = np.empty(len(hits)), np.empty(len(hits), np.int64)
    for place in range(len(hits) - 1, -1, -1):
        negated, _, found[place] = heapq.heappop(hits)
        distances[place] = -negated
    return distances, found


@compiled
def _local(term: Any, value: float) -> float:
    if term.kind == LINEAR:
        return float(min(abs(value - term.query) / term.scale, FARTHEST))
    return 0.0 if value == term.query else 1.0


@compiled
def _rounded(distance: float) -> float:
    return float(np.rint(distance * 1e12) / 1e12)


@compiled
def _distance(cells: Ints, floats: Floats, tags: Bytes, row: int, terms: Terms) -> float:
    total = 0.0
    for term in terms:
        tag = tags[term.slot, row] if term.kind != CONSTANT else 0
        if tag < FIRST_PRESENT:
            local = term.missing
        elif tag == FLOAT:
            local = _local(term, floats[term.slot, row])
        elif FIRST_TIME <= tag < FIRST_POOLED:
            local = _local(term, cells[term.slot, row] / 1e6)
        else:
            local = _local(term, float(cells[term.slot, row]))
        total += term.weight * local
    return _rounded(total)


@compiled
def _bound(tree: Tree, node: int, terms: Terms, floors: Floats) -> float:
    """The least distance of a case under the node. `floors` gets each term's part of it."""
    total = 0.0
    for t, term in enumerate(terms):
        least = term.missing
        if term.kind != CONSTANT:
            low, high = tree.bounds[node, term.slot, 0], tree.bounds[node, term.slot, 1]
            if low <= high:
                least = _local(term, min(max(term.query, low), high))
                if term.kind == EQUAL and least == 0 and _absent(tree, node, term):
                    least = 1.0
                if tree.gaps[node, term.slot]:
                    least = min(least, term.missing)
        floors[t] = term.weight * least
        total += floors[t]
    return _rounded(total)


@compiled
def _absent(tree: Tree, node: int, term: Any) -> bool:
    """Whether the node has a set for the term's slot that lacks the query's value."""
    if not tree.has_sets[term.slot]:
        return False
    code = int(term.query)
    return bool((tree.sets[node, term.slot, code >> 6] >> np.uint64(code & 63)) & np.uint64(1) == 0)


@compiled
def _scan(
    tree: Tree, node: int, terms: Terms, order: Ints, floors: Floats, limit: float, sums: Singles
) -> bool:
    """Sums a leaf's distances roughly, a term at a time. False once no case can be in the limit."""
    _bound(tree, node, terms, floors)
    block = tree.spans[node, 0]
    to_come = floors.sum()  # the least that the terms not yet added will add
    sums[:] = 0
    for t in order:
        term = terms[t]
        to_come -= floors[t]
        room = np.float32(limit - to_come)
        missing = np.float32(min(term.weight * term.missing, CLIP))
        if term.kind == CONSTANT:
            sums += missing
            continue
        values, query = tree.blocks[block, term.slot], np.float32(_shifted(tree, term))
        if term.kind == LINEAR:
            slope = np.float32(min(term.weight / term.scale, CLIP))
            alive = _add_gaps(sums, values, query, slope, missing, room)
        else:
            alive = _add_mismatches(sums, values, query, np.float32(term.weight), missing, room)
        if not alive:
            return False
    return True


@compiled_loosely
def _add_gaps(
    sums: Singles, values: Singles, query: Any, slope: Any, missing: Any, room: Any
) -> bool:
    alive = False
    for i in range(BLOCK):
        sums[i] += abs(values[i] - query) * slope if values[i] == values[i] else missing
        alive |= sums[i] <= room
    return alive


@compiled_loosely
def _add_mismatches(
    sums: Singles, values: Singles, query: Any, weight: Any, missing: Any, room: Any
) -> bool:
    alive = False
    for i in range(BLOCK):
        mismatch = np.float32(0) if values[i] == query else weight
        sums[i] += mismatch if values[i] == values[i] else missing
        alive |= sums[i] <= room
    return alive


@compiled
def _shifted(tree: Tree, term: Any) -> float:
    return float(min(max(term.query - tree.centres[term.slot], -CLIP), CLIP))


@compiled
def _margin(tree: Tree, terms: Terms) -> float:
    """How far a rough sum can be above the distance because shifted values were rounded."""
    margin = 1e-11
    for term in terms:
        if term.kind == LINEAR:
            margin += (
                abs(_shifted(tree, term)) * min(term.weight / term.scale, CLIP) * _SINGLE_ERROR
            )
    return margin


@compiled
def _loosened(distance: float, margin: float, term_count: int) -> float:
    """The greatest rough sum of a case that may be within the distance."""
    return (distance + margin) * (1 + (term_count + 4) * _SINGLE_ERROR)


@compiled
def _heaviest_first(terms: Terms) -> Ints:
    order = np.arange(len(terms))
    for i in range(1, len(terms)):
        while i > 0 and terms[order[i]].weight > terms[order[i - 1]].weight:
            order[i], order[i - 1] = order[i - 1], order[i]
            i -= 1
    return order


@compiled
def _any(flags: Bools) -> bool:
    found = False
    for i in range(len(flags)):
        found |= flags[i]
    return found
