"""A rough float32 weighted sum over one block, which rules most of its cases out at once."""

from typing import Any

import numpy as np

from likewise_server.arrays import Floats, Singles, compiled, compiled_inline, compiled_step
from likewise_server.cases.cells import FIRST_PRESENT
from likewise_server.measures.curves import position
from likewise_server.measures.terms import EQUAL, FLAT, LINEAR, PIECEWISE
from likewise_server.search.index.terms import SegmentArrays, Terms, local_distance, number_at
from likewise_server.search.index.tree import BLOCK, CLIP, Tree, narrowed, widened

_SINGLE_ERROR = 2.0**-22  # four times the relative error of one float32 step
_NARROW_ERROR = 2.0**-8 + 4 * _SINGLE_ERROR  # the relative error of a value in a block
_TINIEST = 2.0**-132  # and its absolute error, which counts where it is subnormal
_LOOK_EVERY = 3  # terms

# A term that vectorises, in the block's own units. A case at `query` adds `match`.
ROUGH = np.dtype(
    {
        "names": ["term", "slot", "linear", "query", "factor", "match", "missing", "weight"],
        "formats": ["i4", "i4", "i4", "f4", "f4", "f4", "f4", "f4"],
    }
)


@compiled
def roughened(tree: Tree, terms: Terms, parameters: Floats) -> tuple[Terms, float]:
    """The terms that vectorise, the heaviest first so that a block is ruled out soonest, and how
    far their sum can be above the distance because shifted values were rounded."""
    rough, count, margin = np.empty(len(terms), ROUGH), 0, 1e-11
    for number, term in enumerate(terms):
        if term.choices:
            continue
        if term.kind == PIECEWISE:  # as the straight line that it never falls below
            slope = _least_slope(tree, term, parameters[term.start : term.start + term.size])
        elif LINEAR <= term.kind <= FLAT:
            slope = term.query if term.kind == FLAT else 1 / term.scale
        else:
            continue
        place, count = count, count + 1
        while place > 0 and rough[place - 1].weight < term.weight:
            rough[place] = rough[place - 1]
            place -= 1
        own = rough[place]
        query = min(max(term.query - tree.centres[term.slot], -CLIP), CLIP)
        own.term, own.slot, own.weight = number, term.slot, term.weight
        own.linear = term.kind == LINEAR or term.kind == PIECEWISE
        own.query = widened(narrowed(query)) if term.kind == EQUAL else query
        own.factor = min(term.weight * slope, CLIP)
        own.match = own.factor if term.kind == FLAT else 0
        own.missing = min(term.weight * term.missing, CLIP)
        margin += (abs(query) * _NARROW_ERROR + _TINIEST) * own.factor * own.linear
    return rough[:count], margin


@compiled_step
def _least_slope(tree: Tree, term: Any, points: Floats) -> float:
    """Of the lines from the query's position to that of any value in the tree's range."""
    low, high, least = np.inf, -np.inf, np.inf
    for group in range(len(tree.blocks), tree.lows.shape[1]):
        low, high = min(low, tree.lows[term.slot, group]), max(high, tree.highs[term.slot, group])
    for point in range(-2, len(points) // 2):
        x = low if point == -2 else high if point == -1 else points[point]
        if low <= x <= high and x != term.query:
            least = min(least, (position(points, x) - term.scale) / (x - term.query))
    return least * (1 - 1e-6) if 0 < least < np.inf else 0.0


@compiled_inline
def loosened(distance: float, margin: float, term_count: int) -> np.float32:
    """The greatest rough sum of a case that may be within the distance."""
    relative = 2 * _NARROW_ERROR + (term_count + 4) * _SINGLE_ERROR
    return np.float32((distance + margin) * (1 + relative))


@compiled_inline
def add_rough_terms(block: Any, rough: Terms, limit: Any, sums: Singles) -> bool:
    """False once no row is within the limit."""
    for t, term in enumerate(rough):
        values, query, factor = block[term.slot], term.query, term.factor
        match, missing = term.match, term.missing
        if term.linear:
            for i in range(len(values)):
                value = widened(values[i])
                sums[i] += abs(value - query) * factor if value == value else missing
        else:
            for i in range(len(values)):
                value = widened(values[i])
                sums[i] += (match if value == query else factor) if value == value else missing
        if t % _LOOK_EVERY == _LOOK_EVERY - 1 and not any_within(sums, limit):
            return False
    return True


@compiled_inline
def any_within(sums: Singles, limit: Any) -> bool:
    count = np.int32(0)
    for i in range(BLOCK):
        count = np.int32(count + (sums[i] <= limit))
    return bool(count)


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
    """What the rough terms left out: row by row, and only for those still within the limit."""
    for own in rough:
        term = terms[own.term]
        for i in range(BLOCK if term.kind == PIECEWISE else 0):
            if sums[i] <= limit and rows.tags[term.slot, start + i] >= FIRST_PRESENT:
                straight = own.factor * abs(number_at(rows, term.slot, start + i) - term.query)
                rest = term.weight * local_distance(rows, start + i, term, parameters) - straight
                sums[i] += min(rest, CLIP) if rest > 0 else 0.0
    for term in terms:
        is_rough = (LINEAR <= term.kind <= FLAT or term.kind == PIECEWISE) and not term.choices
        for i in range(0 if is_rough else BLOCK):
            if sums[i] <= limit:
                sums[i] += min(
                    term.weight * local_distance(rows, start + i, term, parameters), CLIP
                )
