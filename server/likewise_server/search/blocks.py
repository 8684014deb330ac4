"""A rough float32 weighted sum over one block, which rules most of its cases out at once."""

from typing import Any

import numpy as np

from likewise_server.arrays import Floats, Singles, compiled_inline, compiled_step
from likewise_server.measures.terms import EQUAL, FLAT, LINEAR, LOOKUP
from likewise_server.search.terms import Rows, Terms, local_distance
from likewise_server.search.tree import BLOCK, CLIP, Tree

_SINGLE_ERROR = 2.0**-22  # four times the relative error of one float32 step
_EXACT_SINGLES = 2**24


@compiled_inline
def add_roughly(
    tree: Tree, rows: Rows, block: int, terms: Terms, parameters: Floats, limit: Any, sums: Singles
) -> None:
    """The terms that vectorise come first, and the others only for rows still within the limit."""
    others = False
    for term in terms:
        if not _vectorises(term):
            others = True
            continue
        values, weight = tree.blocks[block, term.slot], np.float32(term.weight)
        missing = np.float32(min(term.weight * term.missing, CLIP))
        if term.kind == LINEAR:
            query, slope = np.float32(_shifted(tree, term)), np.float32(_slope(term))
            for i in range(len(values)):
                sums[i] += abs(values[i] - query) * slope if values[i] == values[i] else missing
        elif term.kind == EQUAL:
            query = np.float32(_shifted(tree, term))
            for i in range(len(values)):
                mismatch = np.float32(0) if values[i] == query else weight
                sums[i] += mismatch if values[i] == values[i] else missing
        elif term.kind == FLAT:
            flat = np.float32(min(term.weight * term.query, CLIP))
            for i in range(len(values)):
                sums[i] += flat if values[i] == values[i] else missing
        else:
            table = parameters[term.start :]
            for i in range(len(values)):
                present = values[i] == values[i]
                sums[i] += min(term.weight * table[int(values[i])], CLIP) if present else missing
    for term in terms if others else terms[:0]:
        for i in range(0 if _vectorises(term) else BLOCK):
            if sums[i] <= limit:
                local = local_distance(rows, block * BLOCK + i, term, parameters)
                sums[i] += min(term.weight * local, CLIP)


@compiled_step
def margin_for(tree: Tree, terms: Terms) -> float:
    """How far a rough sum can be above the distance because shifted values were rounded."""
    margin = 1e-11
    for term in terms:
        if term.kind == LINEAR:
            margin += abs(_shifted(tree, term)) * _slope(term) * _SINGLE_ERROR
    return margin


@compiled_inline
def loosened(distance: float, margin: float, term_count: int) -> np.float32:
    """The greatest rough sum of a case that may be within the distance."""
    return np.float32((distance + margin) * (1 + (term_count + 4) * _SINGLE_ERROR))


@compiled_inline
def _vectorises(term: Any) -> bool:
    return bool(
        LINEAR <= term.kind <= FLAT or (term.kind == LOOKUP and 0 < term.size <= _EXACT_SINGLES)
    )


@compiled_inline
def _shifted(tree: Tree, term: Any) -> float:
    return float(min(max(term.query - tree.centres[term.slot], -CLIP), CLIP))


@compiled_inline
def _slope(term: Any) -> float:
    return float(min(term.weight / term.scale, CLIP))
