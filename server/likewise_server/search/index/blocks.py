"""Rough float32 weighted sums, for all the cases of a block or all the nodes of a tier at once.

The sums rule out most cases cheaply. A sum is a lower bound on the distance once `tightened` has
allowed for its rounding.
"""

from typing import Any

import numpy as np

from likewise_server.cases.cells import FIRST_PRESENT
from likewise_server.kernels.arrays import (
    Floats,
    Singles,
    at_most,
    compiled,
    compiled_inline,
    compiled_rough,
    compiled_step,
    prefetch,
)
from likewise_server.measures.curves import position
from likewise_server.measures.terms import EQUAL, FLAT, LINEAR, PIECEWISE
from likewise_server.search.index.terms import SegmentArrays, Terms, local_distance, number_at
from likewise_server.search.index.tree import (
    BLOCK,
    CLIP,
    GROUP,
    LAST_CODE,
    NO_CODE,
    TINIEST,
    Tree,
    shifted,
)

_SINGLE_ERROR = 2.0**-22  # four times the relative error of one float32 step
_ROUNDING = 1e-11  # distances are rounded to a tenth of this
_HALF_STEP = 0.501  # how far a value may be from its point on a grid, in steps
_LOOK_EVERY = 4  # The sums are compared with the limit after so many terms.

# A term in the form that vector instructions can compute. A value at `gap` from the query adds
# least + gap x slope to the sum, but no more than `most`.
_ROUGH = np.dtype(
    [
        *[(name, "i4") for name in ("term", "slot", "holds", "bounds_nodes")],
        *[(name, "f4") for name in ("query", "error", "least", "slope", "most", "missing")],
        ("weight", "f8"),
    ]
)


@compiled
def roughened(tree: Tree, terms: Terms, parameters: Floats) -> tuple[Terms, Terms]:
    """Returns the rough form of each term that has one, and the terms to bound exactly.

    The rough terms come heaviest first, so that a block is ruled out soonest. A term is bounded
    exactly if it has no rough bound for a node, or only a much weaker one.
    """
    rough, count = np.empty(len(terms), _ROUGH), 0
    rest, rest_count = np.empty_like(terms), 0
    for number, term in enumerate(terms):
        is_joint = term.median == term.median or term.heavier > 0
        is_joint |= terms[min(number + 1, len(terms) - 1)].heavier > 0
        bounds_nodes = is_rough(term) and term.kind != PIECEWISE and not is_joint
        if not bounds_nodes:
            rest[rest_count], rest_count = term, rest_count + 1
        if not is_rough(term):
            continue
        place, count = count, count + 1
        while place > 0 and rough[place - 1].weight < term.weight:
            rough[place] = rough[place - 1]
            place -= 1
        own, weight = rough[place], term.weight
        own.term, own.slot, own.weight, own.bounds_nodes = number, term.slot, weight, bounds_nodes
        own.query = shifted(term.query, tree.centres[term.slot])
        own.error = abs(own.query) * 2 * _SINGLE_ERROR + TINIEST
        own.holds, own.least, own.slope, own.most = -1, 0, 0, CLIP
        own.missing = min(weight * term.missing, CLIP)
        if term.kind == LINEAR:
            own.slope = min(weight / term.scale, CLIP)
        elif term.kind == FLAT:
            own.least = min(weight * term.query, CLIP)
        elif term.kind == EQUAL:
            own.slope, own.most = CLIP, weight
            if tree.set_starts[term.slot] >= 0 and term.query >= 0:
                own.holds = tree.set_starts[term.slot] + int(term.query)
        else:  # A piecewise curve counts as the straight line that it never falls below.
            points = parameters[term.start : term.start + term.size]
            own.slope = min(weight * _least_slope(tree, term, points), CLIP)
    return rough[:count], rest[:rest_count]


@compiled_inline
def is_rough(term: Any) -> bool:
    return (LINEAR <= term.kind <= FLAT or term.kind == PIECEWISE) and not term.choices


@compiled_step
def _least_slope(tree: Tree, term: Any, points: Floats) -> float:
    """The least slope of a line from the query's point on the curve to any value's point."""
    low, high, least = np.inf, -np.inf, np.inf
    for group in range(len(tree.blocks), tree.lows.shape[1]):
        low, high = min(low, tree.lows[term.slot, group]), max(high, tree.highs[term.slot, group])
    for point in range(-2, len(points) // 2):
        x = low if point == -2 else high if point == -1 else points[point]
        if low <= x <= high and x != term.query:
            least = min(least, (position(points, x) - term.scale) / (x - term.query))
    return least * (1 - 1e-6) if 0 < least < np.inf else 0.0


@compiled_inline
def loosened(distance: float, term_count: int) -> np.float32:
    """The greatest rough sum of a case that may be within the distance."""
    return np.float32((distance + _ROUNDING) * (1 + (term_count + 8) * _SINGLE_ERROR))


@compiled_inline
def tightened(rough_sum: float, term_count: int) -> float:
    """The least distance of a case with that rough sum."""
    return max(rough_sum * (1 - (term_count + 8) * _SINGLE_ERROR) - _ROUNDING, 0.0)


@compiled_rough
def _share(gap: Any, least: Any, slope: Any, most: Any) -> Any:
    share = least + (gap if gap > 0 else np.float32(0)) * slope
    return share if share < most else most


@compiled_rough
def bound_roughly(tree: Tree, tier: int, first: int, rough: Terms, sums: Singles) -> None:
    """Puts into `sums` a rough bound for each node of the tier that starts with node `first`."""
    sums[:] = 0
    for term in rough:
        query, error, missing = term.query, term.error, term.missing
        least, slope, most = term.least, term.slope, term.most
        grids, gaps = tree.grids[tier, term.slot], tree.gaps[term.slot, first:]
        if term.bounds_nodes and term.holds >= 0:
            holds = tree.holds[term.holds, first:]
            for i in range(GROUP):
                share = least if holds[i] else most
                sums[i] += missing if gaps[i] & (missing < share) else share
        elif term.bounds_nodes:
            for i in range(GROUP):
                half = grids[1, i] * np.float32(LAST_CODE / 2)
                gap = abs(grids[0, i] - query + half) - (half * np.float32(1.00001) + error)
                share = _share(gap, least, slope, most)
                sums[i] += missing if gaps[i] & (missing < share) else share


@compiled_inline
def prefetch_block(tree: Tree, block: int, rough: Terms) -> None:
    for term in rough:
        prefetch(tree.blocks[block, term.slot], 0)


@compiled_rough
def add_rough_terms(tree: Tree, block: int, rough: Terms, limit: Any, sums: Singles) -> bool:
    """Adds the rough terms to each row's sum. Returns False once no row is within the limit."""
    grids, sibling = tree.grids[block // GROUP], block % GROUP
    for t, term in enumerate(rough):
        codes, step = tree.blocks[block, term.slot], grids[term.slot, 1, sibling]
        start = grids[term.slot, 0, sibling] - term.query
        error = step * np.float32(_HALF_STEP) + term.error
        least, slope, most, missing = term.least, term.slope, term.most, term.missing
        for i in range(BLOCK):
            share = _share(abs(np.float32(codes[i]) * step + start) - error, least, slope, most)
            sums[i] += missing if codes[i] == NO_CODE else share
        if t % _LOOK_EVERY == _LOOK_EVERY - 1 and not at_most(sums, 0, limit):
            return False
    return True


@compiled_step
def add_other_terms(
    rows: SegmentArrays,
    start: int,
    terms: Terms,
    rough: Terms,
    parameters: Floats,
    limit: Any,
    sums: Singles,
) -> None:
    """Adds what the rough terms left out, one row at a time, to the sums within the limit."""
    for own in rough:
        term = terms[own.term]
        for i in range(BLOCK if term.kind == PIECEWISE else 0):
            if sums[i] <= limit and rows.tags[term.slot, start + i] >= FIRST_PRESENT:
                straight = own.slope * abs(number_at(rows, term.slot, start + i) - term.query)
                rest = term.weight * local_distance(rows, start + i, term, parameters) - straight
                sums[i] += min(rest, CLIP) if rest > 0 else 0.0
    for term in terms:
        for i in range(0 if is_rough(term) else BLOCK):
            if sums[i] <= limit:
                sums[i] += min(
                    term.weight * local_distance(rows, start + i, term, parameters), CLIP
                )
