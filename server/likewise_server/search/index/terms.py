"""What each kind of term does in the kernel: its value for a case, and its bound for a node."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from likewise_server.cases.cells import FIRST_POOLED, FIRST_PRESENT, FIRST_TIME, FLOAT
from likewise_server.kernels.arrays import (
    Bools,
    Bytes,
    Floats,
    Ints,
    compiled,
    compiled_inline,
    compiled_step,
    prefetch,
)
from likewise_server.measures.curves import curve, curve_lower_bound, position
from likewise_server.measures.sphere import arc, arc_lower_bound
from likewise_server.measures.terms import (
    ARC,
    CONSTANT,
    CURVE,
    EARLIER,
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

TERM = np.dtype(
    [
        *[("kind", "i8"), ("slot", "i8"), ("query", "f8"), ("scale", "f8")],
        *[("weight", "f8"), ("missing", "f8"), ("start", "i8"), ("size", "i8")],
        *[("median", "f8"), ("heavier", "i8")],
        # The term of a soft constraint has `choices`. From `choices_start` on, the parameters hold
        # the two ends of its range, and then each choice's query, scale and start.
        *[("choices", "i8"), ("choices_start", "i8")],
    ]
)
Terms = NDArray[np.void]
_NO_PARAMETERS = np.zeros(0)
# The bounds of terms that are bounded together are multiplied by this, since rounding could
# otherwise lift their sum above a case's distance.
JOINT_MARGIN = 1 - 1e-13


class SegmentArrays(NamedTuple):
    """What the kernel reads of a segment, besides its tree."""

    cells: Ints
    floats: Floats  # a view of `cells` as floats
    tags: Bytes
    created: Ints
    deleted_at: Ints


class Rules(NamedTuple):
    """Terms that a hit must keep to: its local distance in each is at most the term's weight."""

    terms: Terms
    parameters: Floats


NO_TERMS: Terms = np.zeros(0, TERM)
NO_RULES = Rules(NO_TERMS, _NO_PARAMETERS)


def packed(parts: Sequence[Part], terms: Sequence[Term]) -> tuple[Terms, Floats]:
    """The terms as records, and their parameters end to end."""
    records, arrays, end = [], [], 0

    def placed(parameters: Floats | None) -> int:
        nonlocal end
        start = end
        if parameters is not None:
            arrays.append(parameters)
            end += len(parameters)
        return start

    for part, term in zip(parts, terms, strict=True):
        kind, slot, query, scale, parameters, choices, between, median, heavier = term
        start, choices_start = placed(parameters), 0
        own = kind, slot, query, scale, part.weight, part.measure.missing, start, end - start
        if choices:
            each = [(choice.query, choice.scale, placed(choice.parameters)) for choice in choices]
            choices_start = placed(np.append(between, each))
        records.append((*own, median, heavier, len(choices), choices_start))
    return np.array(records, TERM), np.concatenate(arrays) if arrays else _NO_PARAMETERS


@compiled_inline
def local_distance(rows: SegmentArrays, row: int, term: Any, parameters: Floats) -> float:
    if term.kind == CONSTANT or rows.tags[term.slot, row] < FIRST_PRESENT:
        return float(term.missing)
    if term.choices:
        return _from_nearest_choice(rows, row, term, parameters)
    return _from_query(term.kind, rows, row, term, parameters, term.query, term.scale, term.start)


@compiled_step
def local_distances(
    rows: SegmentArrays, chosen: Ints, term: Any, parameters: Floats, local: Floats
) -> None:
    """Sets `local` for the chosen rows. The compiler makes a tight loop for each common kind."""
    kind = CONSTANT if term.choices else term.kind
    if kind == LINEAR:
        _of_kind(LINEAR, rows, chosen, term, parameters, local)
    elif kind == EQUAL:
        _of_kind(EQUAL, rows, chosen, term, parameters, local)
    elif kind == LOOKUP:
        _of_kind(LOOKUP, rows, chosen, term, parameters, local)
    elif kind == PIECEWISE:
        _of_kind(PIECEWISE, rows, chosen, term, parameters, local)
    else:
        for i, row in enumerate(chosen):
            local[i] = local_distance(rows, row, term, parameters)


@compiled_inline
def _of_kind(
    kind: int, rows: SegmentArrays, chosen: Ints, term: Any, parameters: Floats, local: Floats
) -> None:
    tags, query, scale, start = rows.tags[term.slot], term.query, term.scale, term.start
    for i, row in enumerate(chosen):
        if tags[row] < FIRST_PRESENT:
            local[i] = term.missing
        else:
            local[i] = _from_query(kind, rows, row, term, parameters, query, scale, start)


@compiled_step
def keeps_to(rows: SegmentArrays, row: int, rules: Rules) -> bool:
    for term in rules.terms:
        if local_distance(rows, row, term, rules.parameters) > term.weight:
            return False
    return True


@compiled
def each_keeps_to(rows: SegmentArrays, chosen: Ints, rules: Rules) -> Bools:
    found = np.empty(len(chosen), np.bool_)
    for place, row in enumerate(chosen):
        found[place] = keeps_to(rows, row, rules)
    return found


@compiled_step
def _from_nearest_choice(rows: SegmentArrays, row: int, term: Any, parameters: Floats) -> float:
    low, high = parameters[term.choices_start], parameters[term.choices_start + 1]
    first, end, least = 0, term.choices, np.inf
    if low <= high:  # For a range, the distance is that to the nearer end.
        value = number_at(rows, term.slot, row)
        if low <= value <= high:
            return 0.0
        first, end = (0, 1) if value < low else (end - 1, end)
    for choice in range(first, end):
        query, scale, start = _choice(term, parameters, choice)
        least = min(least, _from_query(term.kind, rows, row, term, parameters, query, scale, start))
    return least


@compiled_inline
def _choice(term: Any, parameters: Floats, number: int) -> tuple[float, float, int]:
    at = term.choices_start + 2 + 3 * number
    return parameters[at], parameters[at + 1], int(parameters[at + 2])


@compiled_inline
def _from_query(
    kind: int,
    rows: SegmentArrays,
    row: int,
    term: Any,
    parameters: Floats,
    query: float,
    scale: float,
    start: int,
) -> float:
    value = number_at(rows, term.slot, row)
    if kind == LINEAR:
        local = abs(value - query) / scale
    elif kind == EQUAL:
        local = 0.0 if value == query else 1.0
    elif kind == FLAT:
        local = query
    elif kind == LOOKUP:
        local = parameters[start + int(value)]
    elif kind == PIECEWISE:
        local = abs(position(parameters[start : start + term.size], value) - scale)
    elif kind == CURVE:
        local = curve(parameters[start:], value - query, scale)
    elif kind == EARLIER:
        local = 0.0 if value < query else 1.0
    else:
        lon_slot, lon = int(parameters[start]), parameters[start + 1]
        if rows.tags[lon_slot, row] < FIRST_PRESENT:
            return float(term.missing)
        local = arc(query, lon, value, number_at(rows, lon_slot, row)) / scale
    return float(min(local, FARTHEST))


@compiled_inline
def number_at(rows: SegmentArrays, slot: int, row: int) -> float:
    tag = rows.tags[slot, row]
    if tag == FLOAT:
        return float(rows.floats[slot, row])
    if FIRST_TIME <= tag < FIRST_POOLED:
        return float(rows.cells[slot, row] / 1e6)
    return float(rows.cells[slot, row])


@compiled_inline
def prefetch_rows(rows: SegmentArrays, chosen: Ints, terms: Terms) -> None:
    """Prefetches some cases' values, which lie far apart, to wait for memory only once."""
    for row in chosen:
        prefetch(rows.created, row)
    for term in terms:
        cells = rows.cells[term.slot]
        prefetch(rows.tags[term.slot], chosen[0])
        for row in chosen:
            prefetch(cells, row)


@compiled_step
def local_lower_bounds(
    tree: Tree, first: int, term: Any, parameters: Floats, lower_bounds: Floats, spare: Floats
) -> None:
    """The term's least value for a case under each of the nodes from `first` on."""
    if term.kind == CONSTANT:
        lower_bounds[:] = term.missing
        return
    for number in range(max(term.choices, 1)):
        query, scale, start = term.query, term.scale, term.start
        if number:
            query, scale, start = _choice(term, parameters, number)
        own, found = parameters[start : start + term.size], spare if number else lower_bounds
        _bounds_from_query(tree, first, term, query, scale, own, found[: len(lower_bounds)])
        for i in range(len(lower_bounds) if number else 0):
            lower_bounds[i] = min(lower_bounds[i], spare[i])
    lows, highs = tree.lows[term.slot, first:], tree.highs[term.slot, first:]
    for i in range(len(lower_bounds) if term.choices else 0):
        if max(lows[i], parameters[term.choices_start]) <= min(
            highs[i], parameters[term.choices_start + 1]
        ):
            lower_bounds[i] = 0
    gaps = tree.gaps[term.slot, first:]
    for i in range(len(lower_bounds)):
        lower_bounds[i] = min(lower_bounds[i], term.missing if gaps[i] else FARTHEST)


@compiled_inline
def _bounds_from_query(
    tree: Tree, first: int, term: Any, query: float, scale: float, own: Floats, lower_bounds: Floats
) -> None:
    """Bounds the term under each node, for the cases that have a value."""
    count, missing, set_start = len(lower_bounds), term.missing, tree.set_starts[term.slot]
    lows, highs = tree.lows[term.slot, first:], tree.highs[term.slot, first:]
    if term.kind == LINEAR and not np.isnan(term.median):
        for i in range(count):
            nearest = min(max(term.median, lows[i]), highs[i])
            lower_bounds[i] = abs(nearest - query) / scale * JOINT_MARGIN
    elif term.kind == LINEAR:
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
    elif term.kind == EARLIER:
        for i in range(count):
            lower_bounds[i] = 0.0 if lows[i] < query else 1.0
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
