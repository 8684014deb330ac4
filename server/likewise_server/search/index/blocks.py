"""A rough float32 weighted sum over one block, which rules most of its cases out at once."""

from typing import Any

import numpy as np

from likewise_server.arrays import Floats, Singles, compiled, compiled_inline, compiled_step
from likewise_server.measures.terms import EQUAL, FLAT, LINEAR
from likewise_server.search.index.terms import SegmentArrays, Terms, local_distance
from likewise_server.search.index.tree import BLOCK, CLIP, Tree, narrowed, widened

_SINGLE_ERROR = 2.0**-22  # four times the relative error of one float32 step
_NARROW_ERROR = 2.0**-8 + 4 * _SINGLE_ERROR  # the relative error of a value in a block
_TINIEST = 2.0**-132  # and its absolute error, which counts where it is subnormal
_LOOK_EVERY = 3  # terms

# A term that vectorises, in the block's own units. A case at `query` adds `match`.
ROUGH = np.dtype(
    {
        "names": ["slot", "linear", "query", "factor", "match", "missing", "weight"],
        "formats": ["i4", "i4", "f4", "f4", "f4", "f4", "f4"],
    }
)


@compiled
def roughened(tree: Tree, terms: Terms) -> tuple[Terms, float]:
    """The terms that vectorise, the heaviest first so that a block is ruled out soonest, and how
    far their sum can be above the distance because shifted values were rounded."""
    rough, count, margin = np.empty(len(terms), ROUGH), 0, 1e-11
    for term in terms:
        if not LINEAR <= term.kind <= FLAT:
            continue
        place, count = count, count + 1
        while place > 0 and rough[place - 1].weight < term.weight:
            rough[place] = rough[place - 1]
            place -= 1
        own = rough[place]
        query = min(max(term.query - tree.centres[term.slot], -CLIP), CLIP)
        own.slot, own.linear, own.weight = term.slot, term.kind == LINEAR, term.weight
        own.query = widened(narrowed(query)) if term.kind == EQUAL else query
        own.factor = min(term.weight * (term.query if term.kind == FLAT else 1 / term.scale), CLIP)
        own.match = own.factor if term.kind == FLAT else 0
        own.missing = min(term.weight * term.missing, CLIP)
        margin += (abs(query) * _NARROW_ERROR + _TINIEST) * own.factor * own.linear
    return rough[:count], margin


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
    rows: SegmentArrays, start: int, terms: Terms, parameters: Floats, limit: Any, sums: Singles
) -> None:
    """Row by row, and only for those that are still within the limit."""
    for term in terms:
        for i in range(0 if LINEAR <= term.kind <= FLAT else BLOCK):
            if sums[i] <= limit:
                sums[i] += min(
                    term.weight * local_distance(rows, start + i, term, parameters), CLIP
                )
