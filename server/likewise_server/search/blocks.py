"""A rough float32 weighted sum over one block, which rules most of its cases out at once."""

from typing import Any

import numpy as np

from likewise_server.arrays import Floats, Singles, compiled_inline, compiled_step
from likewise_server.measures.terms import EQUAL, FLAT, LINEAR
from likewise_server.search.terms import Rows, Terms, local_distance
from likewise_server.search.tree import BLOCK, CLIP, Tree, narrowed, widened

_SINGLE_ERROR = 2.0**-22  # four times the relative error of one float32 step
_NARROW_ERROR = 2.0**-8 + 4 * _SINGLE_ERROR  # the relative error of a value in a block


@compiled_step
def prepare_roughly(tree: Tree, terms: Terms, rough: Singles) -> float:
    """Gives each term its shifted query, its factor, and what a missing value adds.

    Returns how far a rough sum can be above the distance because shifted values were rounded.
    """
    margin = 1e-11
    for t, term in enumerate(terms):
        query = min(max(term.query - tree.centres[term.slot], -CLIP), CLIP) if term.kind else 0.0
        factor = term.weight * (term.query if term.kind == FLAT else 1 / term.scale)
        rough[t, 0] = widened(narrowed(query)) if term.kind == EQUAL else query
        rough[t, 1], rough[t, 2] = min(factor, CLIP), min(term.weight * term.missing, CLIP)
        if term.kind == LINEAR:
            margin += abs(query) * rough[t, 1] * _NARROW_ERROR
    return margin


@compiled_inline
def loosened(distance: float, margin: float, term_count: int) -> np.float32:
    """The greatest rough sum of a case that may be within the distance."""
    relative = 2 * _NARROW_ERROR + (term_count + 4) * _SINGLE_ERROR
    return np.float32((distance + margin) * (1 + relative))


@compiled_step
def add_quick_terms(block: Any, terms: Terms, rough: Singles, sums: Singles) -> bool:
    """Adds the terms that vectorise. True if there are others."""
    others = False
    for t, term in enumerate(terms):
        if not LINEAR <= term.kind <= FLAT:
            others = True
            continue
        values, query, factor, missing = block[term.slot], rough[t, 0], rough[t, 1], rough[t, 2]
        if term.kind == LINEAR:
            for i in range(len(values)):
                value = widened(values[i])
                sums[i] += abs(value - query) * factor if value == value else missing
        else:
            match = np.float32(0) if term.kind == EQUAL else factor
            for i in range(len(values)):
                value = widened(values[i])
                sums[i] += (match if value == query else factor) if value == value else missing
    return others


@compiled_step
def add_other_terms(
    rows: Rows, start: int, terms: Terms, parameters: Floats, limit: Any, sums: Singles
) -> None:
    """Row by row, and only for those that are still within the limit."""
    for term in terms:
        for i in range(0 if LINEAR <= term.kind <= FLAT else BLOCK):
            if sums[i] <= limit:
                sums[i] += min(
                    term.weight * local_distance(rows, start + i, term, parameters), CLIP
                )
