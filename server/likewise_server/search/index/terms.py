"""What each kind of term does in the kernel: its value for a case, and its bound for a node."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from likewise_server.arrays import Bytes, Floats, Ints, compiled_inline
from likewise_server.cases.cells import FIRST_POOLED, FIRST_PRESENT, FIRST_TIME, FLOAT
from likewise_server.measures.curves import curve, curve_lower_bound, position
from likewise_server.measures.sphere import arc, arc_lower_bound
from likewise_server.measures.terms import (
    ARC,
    CONSTANT,
    CURVE,
    EQUAL,
    FARTHEST,
    FLAT,
    LINEAR,
    LOOKUP,
    PIECEWISE,
    Term,
)
from likewise_server.models.distance import Part
from likewise_server.search.index.tree import Tree

_TERM = np.dtype(
    {
        "names": ["kind", "slot", "query", "scale", "weight", "missing", "start", "size"],
        "formats": ["i8", "i8", "f8", "f8", "f8", "f8", "i8", "i8"],
    }
)
Terms = NDArray[np.void]
_NO_PARAMETERS = np.zeros(0)


class SegmentArrays(NamedTuple):
    """What the kernel reads of a segment, besides its tree."""

    cells: Ints
    floats: Floats  # the same cells
    tags: Bytes
    created: Ints
    deleted_at: Ints


def packed(parts: Sequence[Part], terms: Sequence[Term]) -> tuple[Terms, Floats]:
    """The terms as records, and their parameters end to end."""
    records, arrays, start = [], [], 0
    for part, (kind, slot, query, scale, parameters) in zip(parts, terms, strict=True):
        size = 0 if parameters is None else len(parameters)
        records.append((kind, slot, query, scale, part.weight, part.measure.missing, start, size))
        if parameters is not None:
            arrays.append(parameters)
            start += size
    return np.array(records, _TERM), np.concatenate(arrays) if arrays else _NO_PARAMETERS


@compiled_inline
def local_distance(rows: SegmentArrays, row: int, term: Any, parameters: Floats) -> float:
    if term.kind == CONSTANT or rows.tags[term.slot, row] < FIRST_PRESENT:
        return float(term.missing)
    value = number_at(rows, term.slot, row)
    if term.kind == LINEAR:
        local = abs(value - term.query) / term.scale
    elif term.kind == EQUAL:
        local = 0.0 if value == term.query else 1.0
    elif term.kind == FLAT:
        local = term.query
    elif term.kind == LOOKUP:
        local = parameters[term.start + int(value)]
    elif term.kind == PIECEWISE:
        local = abs(position(parameters[term.start : term.start + term.size], value) - term.scale)
    elif term.kind == CURVE:
        local = curve(parameters[term.start :], value - term.query, term.scale)
    else:
        lon_slot, lon = int(parameters[term.start]), parameters[term.start + 1]
        if rows.tags[lon_slot, row] < FIRST_PRESENT:
            return float(term.missing)
        local = arc(term.query, lon, value, number_at(rows, lon_slot, row)) / term.scale
    return float(min(local, FARTHEST))


@compiled_inline
def number_at(rows: SegmentArrays, slot: int, row: int) -> float:
    tag = rows.tags[slot, row]
    if tag == FLOAT:
        return float(rows.floats[slot, row])
    return float(rows.cells[slot, row] / (1e6 if FIRST_TIME <= tag < FIRST_POOLED else 1.0))


@compiled_inline
def local_lower_bounds(
    tree: Tree, first: int, term: Any, parameters: Floats, lower_bounds: Floats
) -> None:
    """The term's least value for a case under each of the nodes from `first` on."""
    count, query, scale, missing = len(lower_bounds), term.query, term.scale, term.missing
    if term.kind == CONSTANT:
        lower_bounds[:] = missing
        return
    lows, highs = tree.lows[term.slot, first:], tree.highs[term.slot, first:]
    gaps, set_start = tree.gaps[term.slot, first:], tree.set_starts[term.slot]
    own = parameters[term.start : term.start + term.size]
    if term.kind == LINEAR:
        for i in range(count):
            lower_bounds[i] = max(lows[i] - query, query - highs[i], 0.0) / scale
    elif term.kind == EQUAL and set_start >= 0 and query >= 0:
        holds = tree.holds[set_start + int(query), first:]
        for i in range(count):
            lower_bounds[i] = 0.0 if holds[i] else 1.0
    elif term.kind == EQUAL:
        for i in range(count):
            lower_bounds[i] = 0.0 if (lows[i] <= query) & (query <= highs[i]) else 1.0
    elif term.kind == LOOKUP and set_start >= 0:
        lower_bounds[:] = np.inf
        for code, local in enumerate(own):
            holds = tree.holds[set_start + code, first:]
            for i in range(count):
                lower_bounds[i] = min(lower_bounds[i], local if holds[i] else np.inf)
    elif term.kind == CURVE:
        for i in range(count):
            has_values = lows[i] <= highs[i]
            lower_bounds[i] = (
                curve_lower_bound(own, lows[i] - query, highs[i] - query, scale)
                if has_values
                else np.inf
            )
    elif term.kind == PIECEWISE:
        for i in range(count):
            lower_bounds[i] = max(
                position(own, lows[i]) - scale, scale - position(own, highs[i]), 0.0
            )
    elif term.kind == ARC:
        wests, easts = tree.lows[int(own[0]), first:], tree.highs[int(own[0]), first:]
        lon_gaps = tree.gaps[int(own[0]), first:]
        for i in range(count):
            lower_bounds[i] = missing if lon_gaps[i] else np.inf
            if lows[i] <= highs[i] and wests[i] <= easts[i]:
                least = (
                    arc_lower_bound(query, own[1], lows[i], highs[i], wests[i], easts[i]) / scale
                )
                lower_bounds[i] = min(lower_bounds[i], least)
    else:
        lower_bounds[:] = query
    for i in range(count):
        lower_bounds[i] = min(lower_bounds[i], missing if gaps[i] else FARTHEST)
