"""The block tree: cases in small column blocks, ordered by a k-d split, with bounds on each node.

Nothing here knows a weight or a scale, so a new model needs no rebuild. The tree is wide, with
blocks in groups and the groups under the root, so that siblings are bounded in one vector loop.
"""

import math
from collections.abc import Collection
from typing import Any, Final, NamedTuple

import numpy as np

from likewise_server.cases.table import Column, Table
from likewise_server.kernels.arrays import (
    Bools,
    Bytes,
    Floats,
    Ints,
    Singles,
    compiled,
    compiled_inline,
    compiled_step,
)
from likewise_server.measures.terms import SET_SIZE

# The kernel keeps one bit for each row or block in a 64-bit word, so these sizes are fixed.
BLOCK: Final = 64  # rows
GROUP: Final = 64  # blocks
# Grids are for values that are shifted by their column's centre and clipped to this size.
CLIP: Final = 1e30
LAST_CODE: Final = 254
NO_CODE: Final = 255  # the code that stands for a missing value
TINIEST: Final = 2.0**-120  # a smaller float32 would lose digits, and be slow
_CELLS: Final = 1 << 20  # So many cells are converted to numbers at a time.
_LINE_BYTES: Final = 64
_SAMPLE: Final = 256
_GOLDEN: Final = 0.6180339887498949


class Tree(NamedTuple):
    """The nodes are the blocks in order, and then the groups.

    A node's range in each slot is also a grid: a start, and `LAST_CODE` equal steps. The grids of
    siblings lie together in a tier: first that of each group's blocks, then those of the groups.
    """

    blocks: Bytes  # [block, slot, row in block]: the nearest point of the block's grid
    grids: Singles  # [tier, slot, start or step, sibling]
    centres: Floats  # [slot]
    lows: Floats  # [slot, node]: its least value; inf if it has none
    highs: Floats  # [slot, node]: its greatest value; -inf if it has none
    gaps: Bools  # [slot, node]: a value is missing
    holds: Bools  # [set_starts[slot] + pool position, node]: a case has that value
    set_starts: Ints  # [slot]: -1 if it has no pool, or too large a one
    earliest: Ints  # [node]: its first-created case, which wins a tie


def split_order(table: Table, attributes: Collection[str]) -> Ints | None:
    """An order of the rows in which each node's cases are alike in those attributes."""
    # A split on a category with too many values for a node's set prunes next to nothing.
    names = [n for n in table.names if n in attributes and len(table.column(n).pool) <= SET_SIZE]
    # So few rows are quicker to scan than to split.
    if len(table) <= GROUP * BLOCK // 4 or not names:
        return None
    order, keys = np.arange(len(table)), np.empty((len(names), len(table)), np.float32)
    for key, name in zip(keys, names, strict=True):
        _shift(*_centred(table.column(name)), key)
    _split(keys, np.array([len(table.column(name).pool) > 0 for name in names]), order)
    return order


def build(table: Table, created: Ints) -> Tree:
    """The tree over a table whose rows are already in their order."""
    block_count, slot_count = -(-len(table) // BLOCK), len(table.names)
    group_count = -(-block_count // GROUP)
    shape = (slot_count, block_count + group_count)
    padded = shape[1] + GROUP  # so that the last tier can be read whole
    set_sizes = np.array([len(p) if len(p) <= SET_SIZE else 0 for p in table.pools], np.int64)
    earliest = np.minimum.reduceat(created, np.arange(0, len(table), BLOCK))
    tree = Tree(
        blocks=_aligned((block_count, slot_count, BLOCK), np.uint8),
        grids=_aligned((group_count + -(-group_count // GROUP), slot_count, 2, GROUP), np.float32),
        centres=np.zeros(slot_count),
        lows=np.full(shape, np.inf),
        highs=np.full(shape, -np.inf),
        gaps=np.zeros((slot_count, padded), np.bool_),
        holds=np.zeros((set_sizes.sum(), padded), np.bool_),
        set_starts=np.where(set_sizes > 0, np.cumsum(set_sizes) - set_sizes, -1),
        earliest=np.append(earliest, np.minimum.reduceat(earliest, range(0, block_count, GROUP))),
    )
    pooled, step = (
        np.array([len(pool) > 0 for pool in table.pools], np.bool_),
        _CELLS // len(table) + 1,
    )
    for first in range(0, slot_count, step):
        slots = slice(first, first + step)
        _fill_slots(tree, first, Column(table.cells[slots], table.tags[slots]).numbers(), pooled)
    return tree


def _aligned(shape: tuple[int, ...], kind: type) -> Any:
    """Zeros that start with a cache line, so that a block's slot is one line and not two halves."""
    size = math.prod(shape) * np.dtype(kind).itemsize
    spare = np.zeros(size + _LINE_BYTES, np.uint8)
    start = -spare.ctypes.data % _LINE_BYTES
    return spare[start : start + size].view(kind).reshape(shape)


@compiled
def _fill_slots(tree: Tree, first: int, numbers: Floats, pooled: Bools) -> None:
    for slot in range(first, first + len(numbers)):
        tree.centres[slot] = 0.0 if pooled[slot] else _centre(numbers[slot - first])
        _fill(tree, slot, numbers[slot - first])


def _centred(column: Column) -> tuple[Floats, float]:
    """The column's numbers and their centre. Pool positions stay as they are."""
    numbers = column.numbers()
    return numbers, 0.0 if len(column.pool) else _centre(numbers)


@compiled
def _fill(tree: Tree, slot: int, numbers: Floats) -> None:
    lows, highs, gaps = tree.lows[slot], tree.highs[slot], tree.gaps[slot]
    holds, set_start = tree.holds, tree.set_starts[slot]
    for block in range(len(tree.blocks)):
        values = numbers[block * BLOCK : (block + 1) * BLOCK]
        group = len(tree.blocks) + block // GROUP
        low, high = np.inf, -np.inf
        for value in values:
            if value != value:
                gaps[block] = gaps[group] = True
                continue
            low, high = min(low, value), max(high, value)
            if set_start >= 0:
                holds[set_start + int(value), block] = holds[set_start + int(value), group] = True
        lows[block], lows[group] = low, min(low, lows[group])
        highs[block], highs[group] = high, max(high, highs[group])
        start, step = _lay_grid(tree, slot, block, block)
        for place, value in enumerate(values):
            code = (shifted(value, tree.centres[slot]) - start) / max(step, TINIEST) + 0.5
            tree.blocks[block, slot, place] = int(code) if value == value else NO_CODE
    group_count = len(lows) - len(tree.blocks)
    for group in range(group_count):
        _lay_grid(tree, slot, len(tree.blocks) + group, group_count * GROUP + group)


@compiled_inline
def _lay_grid(tree: Tree, slot: int, node: int, sibling: int) -> tuple[float, float]:
    """Sets a node's grid in one slot. It is rounded outwards, to cover the node's whole range."""
    low = shifted(tree.lows[slot, node], tree.centres[slot])
    high = shifted(tree.highs[slot, node], tree.centres[slot])
    start = np.float32(low - abs(low) * 2.0**-23 - TINIEST if low else 0.0)
    step = np.float32((high - start) / LAST_CODE * (1 + 2.0**-20) + TINIEST if high > start else 0)
    tree.grids[sibling // GROUP, slot, 0, sibling % GROUP] = start
    tree.grids[sibling // GROUP, slot, 1, sibling % GROUP] = step
    return float(start), float(step)


@compiled
def _centre(numbers: Floats) -> float:
    """A typical value of the column: the median of an evenly spaced sample."""
    sample = numbers[:: len(numbers) // 63 + 1].copy()
    present = 0
    for number in sample:
        if number == number:
            place = present
            while place > 0 and sample[place - 1] > number:
                sample[place] = sample[place - 1]
                place -= 1
            sample[place] = number
            present += 1
    return float(sample[present // 2]) if present else 0.0


@compiled
def _shift(numbers: Floats, centre: float, keys: Singles) -> None:
    for row in range(len(numbers)):
        keys[row] = shifted(numbers[row], centre)


@compiled_inline
def shifted(number: float, centre: float) -> float:
    value = number - centre
    return CLIP if value > CLIP else (-CLIP if value < -CLIP else value)


@compiled
def _split(keys: Singles, pooled: Bools, order: Ints) -> None:
    """Halves each run of rows at the median of the key that separates the halves best."""
    scales = _typical_gaps(_sample(keys, order, 8 * _SAMPLE))
    scratch = np.empty(len(order), np.float32)
    runs = [(0, len(order))]
    while runs:
        start, end = runs.pop()
        if end - start <= BLOCK:
            continue
        rows = order[start:end]
        best = _best_key(_sample(keys, rows, min(_SAMPLE, len(rows) // 4)), pooled, scales)
        for place in range(len(rows)):
            key = keys[best, rows[place]]
            scratch[place] = key if key == key else np.inf
        unit = GROUP * BLOCK if len(rows) > GROUP * BLOCK else BLOCK
        middle = (len(rows) + unit - 1) // unit // 2 * unit
        _partition(scratch, rows, middle)
        runs.append((start, start + middle))
        runs.append((start + middle, end))


@compiled
def _sample(keys: Singles, rows: Ints, size: int) -> Singles:
    """Samples rows with a stride of the golden ratio, which is even and follows no pattern."""
    sample = np.empty((len(keys), size), np.float32)
    for place in range(size):
        row = rows[int(place * _GOLDEN % 1.0 * len(rows))]
        for slot in range(len(keys)):
            sample[slot, place] = keys[slot, row]
    return sample


@compiled
def _typical_gaps(sample: Singles) -> Floats:
    gaps = np.ones(len(sample))
    for slot, values in enumerate(sample):
        total, differing = 0.0, 0
        for place in range(len(values)):
            gap = abs(np.float64(values[place]) - values[place * place % 251 % len(values)])
            if gap > 0:
                total, differing = total + gap, differing + 1
        if differing:
            gaps[slot] = total / differing
    return gaps


@compiled
def _best_key(sample: Singles, pooled: Bools, scales: Floats) -> int:
    """The key whose halves lie farthest from each other's bounds, summed over all keys.

    So a key scores for the others that go with it, as an arrival time does for a departure time.
    """
    size = sample.shape[1]
    values, places = np.empty(size, np.float32), np.empty(size, np.int64)
    seen = np.empty((2, SET_SIZE), np.bool_)
    best, best_score = 0, -1.0
    for slot in range(len(sample)):
        for place in range(size):
            key = sample[slot, place]
            values[place], places[place] = key if key == key else np.inf, place
        _partition(values, places, size // 2)
        score = 0.0
        for other in range(len(sample)):
            if pooled[other]:
                score += _unshared_codes(sample[other], places, seen)
            else:
                score += _overhang(sample[other], places) / scales[other]
        if score > best_score:
            best, best_score = slot, score
    return best


@compiled_step
def _unshared_codes(codes: Singles, places: Ints, seen: Bools) -> int:
    """How many of the codes in each half of `places` the other half lacks."""
    seen[:] = False
    half, count = len(places) // 2, 0
    for i, place in enumerate(places):
        if codes[place] >= 0:
            seen[int(i >= half), int(codes[place])] = True
    for i, place in enumerate(places):
        count += codes[place] >= 0 and not seen[int(i < half), int(codes[place])]
    return count


@compiled_step
def _overhang(values: Singles, places: Ints) -> float:
    """The sum of how far the values in each half of `places` lie outside the other's range."""
    half, total = len(places) // 2, 0.0
    for ours, theirs in ((places[:half], places[half:]), (places[half:], places[:half])):
        low, high = np.float32(np.inf), np.float32(-np.inf)
        for place in theirs:
            low = values[place] if values[place] < low else low
            high = values[place] if values[place] > high else high
        for place in ours if low <= high else ours[:0]:
            gap = max(low - values[place], values[place] - high)
            total += gap if gap > 0 else 0.0
    return total


@compiled
def _partition(keys: Singles, rows: Ints, middle: int) -> None:
    """Moves the rows with the `middle` least keys to the front: Hoare's selection."""
    low, high, step = 0, len(rows) - 1, 0
    while low < high:
        step += 1
        pivot = keys[low + int(step * _GOLDEN % 1.0 * (high - low))]
        i, j = low, high
        while i <= j:
            while keys[i] < pivot:
                i += 1
            while keys[j] > pivot:
                j -= 1
            if i <= j:
                keys[i], keys[j] = keys[j], keys[i]
                rows[i], rows[j] = rows[j], rows[i]
                i, j = i + 1, j - 1
        if j < middle:
            low = i
        if middle < i:
            high = j
