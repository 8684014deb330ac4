"""Rough float32 weighted sums, for all the cases of a block or all the nodes of a tier at once.

The sums rule out most cases cheaply. A sum is a lower bound on the distance once `tightened` has
allowed for its rounding.
"""

from typing import Any, NamedTuple

import numpy as np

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
from likewise_server.measures.sphere import least_degrees
from likewise_server.measures.terms import ARC, EQUAL, FLAT, LINEAR, LOOKUP, PIECEWISE
from likewise_server.search.index.terms import SegmentArrays, Terms, local_distance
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
_MOST_LABELS = 250  # Up to so many, each label of a pool has its own point on a block's grid.

# A term in the form that vector instructions can compute. A value at `gap` from the query adds
# least + gap x slope to the sum, but no more than `most`. A PIECEWISE term is the sum of its pieces
# from `start` to `end`.
_ROUGH = np.dtype(
    [
        *[(name, "i4") for name in ("kind", "slot", "holds", "bounds_nodes", "start", "end")],
        *[(name, "f4") for name in ("query", "error", "least", "slope", "most", "missing")],
        ("term", "i8"),
    ]
)
# A straight piece of a curve, on one side of the query: 1 above it, or -1 below. A value adds
# `slope` for each unit by which side x value exceeds `start`, but no more than `most`.
_PIECE = np.dtype([(name, "f4") for name in ("side", "start", "slope", "most")])


class Rough(NamedTuple):
    """One query's rough terms, the heaviest first, so that a block is ruled out soonest."""

    terms: Terms
    pieces: Terms
    middles: Singles  # These three are room to work in, with an entry for each row or node.
    reaches: Singles
    shares: Singles


@compiled
def roughened(tree: Tree, terms: Terms, parameters: Floats) -> tuple[Rough, Terms]:
    """Returns the rough form of each term that has one, and the terms to bound exactly.

    A term is bounded exactly if it has no rough bound for a node, or only a much weaker one.
    """
    rough, count, piece_count = np.empty(len(terms), _ROUGH), 0, 0
    rest, rest_count = np.empty_like(terms), 0
    for term in terms:
        piece_count += term.size // 2 if term.kind == PIECEWISE else 0
    pieces, end = np.empty(piece_count, _PIECE), 0
    for number, term in enumerate(terms):
        is_joint = term.median == term.median or term.heavier > 0
        is_joint |= terms[min(number + 1, len(terms) - 1)].heavier > 0
        bounds_nodes = is_rough(term) and term.kind != LOOKUP and term.kind != ARC and not is_joint
        if not bounds_nodes:
            rest[rest_count], rest_count = term, rest_count + 1
        if not is_rough(term):
            continue
        place, count, weight = count, count + 1, term.weight
        while place > 0 and terms[rough[place - 1].term].weight < weight:
            rough[place] = rough[place - 1]
            place -= 1
        own = rough[place]
        own.term, own.kind, own.slot, own.bounds_nodes = number, term.kind, term.slot, bounds_nodes
        own.query = shifted(term.query, tree.centres[term.slot])
        own.error = _error_at(own.query)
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
        elif term.kind == PIECEWISE:
            points = parameters[term.start : term.start + term.size]
            own.start, end = end, end + _cut(term, points, tree.centres[term.slot], pieces[end:])
            own.end = end
    room = np.empty((3, BLOCK), np.float32)
    return Rough(rough[:count], pieces[:end], room[0], room[1], room[2]), rest[:rest_count]


@compiled_inline
def is_rough(term: Any) -> bool:
    if term.kind == LOOKUP:
        return bool(term.size <= _MOST_LABELS and not term.choices)
    has_form = LINEAR <= term.kind <= FLAT or term.kind == PIECEWISE or term.kind == ARC
    return has_form and not term.choices


@compiled_inline
def _error_at(number: float) -> float:
    return abs(number) * 2 * _SINGLE_ERROR + TINIEST


@compiled_step
def _cut(term: Any, points: Floats, centre: float, pieces: Terms) -> int:
    """Cuts a curve into pieces that lead away from the query, and returns their number."""
    size, count = len(points) // 2, 0
    for left in range(size - 1):
        slope = (points[size + left + 1] - points[size + left]) / (points[left + 1] - points[left])
        low = points[left] if left else -np.inf
        high = points[left + 1] if left < size - 2 else np.inf
        for side, near, far in ((1, max(low, term.query), high), (-1, min(high, term.query), low)):
            if side * near < side * far:
                piece, count, start = pieces[count], count + 1, shifted(near, centre)
                piece.side, piece.start = side, side * start + _error_at(start)
                piece.slope = min(term.weight * slope, CLIP)
                piece.most = min(term.weight * slope * abs(far - near), CLIP) if piece.slope else 0
    return count


@compiled_inline
def loosened(distance: float, steps: int) -> np.float32:
    """The greatest rough sum, in so many steps, of a case that may be within the distance."""
    return np.float32((distance + _ROUNDING) * (1 + (steps + 8) * _SINGLE_ERROR))


@compiled_inline
def tightened(rough_sum: float, steps: int) -> float:
    """The least distance of a case with that rough sum."""
    return max(rough_sum * (1 - (steps + 8) * _SINGLE_ERROR) - _ROUNDING, 0.0)


@compiled_rough
def _share(gap: Any, least: Any, slope: Any, most: Any) -> Any:
    share = least + (gap if gap > 0 else np.float32(0)) * slope
    return share if share < most else most


@compiled_rough
def _sum_pieces(rough: Rough, term: Any, low: Any, high: Any) -> None:
    """Sets `rough.shares` for values within `rough.reaches` of `rough.middles`.

    All of them lie from `low` to `high`, so the pieces beyond that are skipped.
    """
    middles, reaches, shares, zero = rough.middles, rough.reaches, rough.shares, np.float32(0)
    for i in range(BLOCK):
        shares[i] = 0
    for piece in rough.pieces[term.start : term.end]:
        side, start, slope, most = piece.side, piece.start, piece.slope, piece.most
        if (high if side > 0 else -low) > start:
            for i in range(BLOCK):
                shares[i] += _share(side * middles[i] - start - reaches[i], zero, slope, most)


@compiled_rough
def bound_roughly(tree: Tree, tier: int, first: int, rough: Rough, sums: Singles) -> None:
    """Puts into `sums` a rough bound for each node of the tier that starts with node `first`."""
    sums[:] = 0
    for term in rough.terms:
        query, error, missing, shares = term.query, term.error, term.missing, rough.shares
        least, slope, most = term.least, term.slope, term.most
        grids, gaps = tree.grids[tier, term.slot], tree.gaps[term.slot, first:]
        if not term.bounds_nodes:
            continue
        if term.holds >= 0:
            holds = tree.holds[term.holds, first:]
            for i in range(GROUP):
                shares[i] = least if holds[i] else most
        elif term.kind == PIECEWISE:
            for i in range(GROUP):
                half = grids[1, i] * np.float32(LAST_CODE / 2)
                rough.middles[i], rough.reaches[i] = grids[0, i] + half, half * np.float32(1.00001)
            _sum_pieces(rough, term, -np.inf, np.inf)
        else:
            for i in range(GROUP):
                half = grids[1, i] * np.float32(LAST_CODE / 2)
                gap = abs(grids[0, i] - query + half) - (half * np.float32(1.00001) + error)
                shares[i] = _share(gap, least, slope, most)
        for i in range(GROUP):
            sums[i] += missing if gaps[i] & (missing < shares[i]) else shares[i]


@compiled_inline
def prefetch_block(tree: Tree, block: int, rough: Rough) -> None:
    for term in rough.terms:
        prefetch(tree.blocks[block, term.slot], 0)


@compiled_rough
def add_rough_terms(
    tree: Tree,
    block: int,
    rough: Rough,
    terms: Terms,
    parameters: Floats,
    limit: Any,
    sums: Singles,
) -> bool:
    """Adds the rough terms to each row's sum. Returns False once no row is within the limit."""
    grids, sibling, shares = tree.grids[block // GROUP], block % GROUP, rough.shares
    for t, term in enumerate(rough.terms):
        codes, missing = tree.blocks[block, term.slot], term.missing
        start, step = grids[term.slot, 0, sibling], grids[term.slot, 1, sibling]
        error = step * np.float32(_HALF_STEP)
        if term.kind <= FLAT:
            start, error = start - term.query, error + term.error
            least, slope, most = term.least, term.slope, term.most
            for i in range(BLOCK):
                share = _share(abs(np.float32(codes[i]) * step + start) - error, least, slope, most)
                sums[i] += missing if codes[i] == NO_CODE else share
        else:
            for i in range(BLOCK):
                rough.middles[i], rough.reaches[i] = np.float32(codes[i]) * step + start, error
            if term.kind == PIECEWISE:
                _sum_pieces(rough, term, start, start + step * LAST_CODE)
            elif term.kind == LOOKUP:
                _look_up(rough, terms[term.term], parameters)
            else:
                _measure_arcs(tree, block, rough, term, terms[term.term], parameters)
            for i in range(BLOCK):
                sums[i] += missing if codes[i] == NO_CODE else shares[i]
        if t % _LOOK_EVERY == _LOOK_EVERY - 1 and not at_most(sums, 0, limit):
            return False
    return True


@compiled_rough
def _look_up(rough: Rough, term: Any, parameters: Floats) -> None:
    """Sets `rough.shares` for the positions in a pool that `rough.middles` lie nearest to."""
    table, weight, last = parameters[term.start :], term.weight, np.float32(term.size - 1)
    for i in range(BLOCK):
        code = rough.middles[i] + np.float32(0.5)
        share = weight * table[np.uint32(code if code < last else last)]
        rough.shares[i] = share if share < CLIP else CLIP


@compiled_rough
def _measure_arcs(
    tree: Tree, block: int, rough: Rough, own: Any, term: Any, parameters: Floats
) -> None:
    """Sets `rough.shares` for the latitudes in `rough.middles`, as if the block were flat."""
    slot, lon, grids = int(parameters[term.start]), parameters[term.start + 1], tree.grids
    lengths = least_degrees(
        term.query, lon, tree.lows[term.slot, block], tree.highs[term.slot, block],
        tree.lows[slot, block], tree.highs[slot, block],
    )  # fmt: skip
    query, step = shifted(lon, tree.centres[slot]), grids[block // GROUP, slot, 1, block % GROUP]
    start = np.float32(grids[block // GROUP, slot, 0, block % GROUP] - query)
    error, zero = np.float32(step * _HALF_STEP + _error_at(query) + 1e-9), np.float32(0)
    codes, slope = tree.blocks[block, slot], np.float32(min(term.weight / term.scale, CLIP))
    lat, lat_error, missing, most = own.query, own.error, own.missing, own.most
    upward, across = np.float32(lengths[0]), np.float32(lengths[1])
    for i in range(BLOCK):
        north = _share(
            abs(rough.middles[i] - lat) - rough.reaches[i] - lat_error, zero, upward, most
        )
        east = _share(abs(np.float32(codes[i]) * step + start) - error, zero, across, most)
        share = _share(np.sqrt(north * north + east * east), zero, slope, most)
        rough.shares[i] = missing if codes[i] == NO_CODE else share


@compiled_step
def add_other_terms(
    rows: SegmentArrays, start: int, terms: Terms, parameters: Floats, limit: Any, sums: Singles
) -> None:
    """Adds the terms that have no rough form, one row at a time, to the sums within the limit."""
    for term in terms:
        for i in range(0 if is_rough(term) else BLOCK):
            if sums[i] <= limit:
                sums[i] += min(
                    term.weight * local_distance(rows, start + i, term, parameters), CLIP
                )
