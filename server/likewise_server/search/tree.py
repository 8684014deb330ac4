"""The block tree: cases in small column blocks, ordered by a k-d split, with bounds on each node.

Nothing here knows a weight or a scale, so a new model needs no rebuild.
"""

from collections.abc import Collection
from typing import Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from likewise_server.arrays import Bools, Floats, Ints, Singles, compiled
from likewise_server.cases.table import Table
from likewise_server.measures.terms import SET_SIZE

BLOCK: Final = 256
# Blocks hold float32 values, shifted by their column's centre and clipped to this size.
CLIP: Final = 1e30
_SAMPLED_PAIRS: Final = 128


class Tree(NamedTuple):
    """Nodes are in preorder: a left child follows its parent."""

    blocks: Singles  # [block, slot, row in block]; NaN if missing
    centres: Floats  # [slot]
    spans: Ints  # [node]: its first block, the block after its last, its right child
    bounds: Floats  # [node, slot]: the least and greatest value; (inf, -inf) if it has none
    gaps: Bools  # [node, slot]: a value is missing
    has_sets: Bools  # [slot]: it has a pool, and that is small enough
    sets: NDArray[np.uint64]  # [node, slot]: a bit for each pool position in use
    earliest: Ints  # [node]: its first-created case, which wins a tie


def split_order(table: Table, attributes: Collection[str]) -> Ints:
    """An order of the rows in which each node's cases are alike in those attributes."""
    order = np.arange(len(table))
    # A split on a category with too many values for a node's set prunes next to nothing.
    names = [n for n in table.names if n in attributes and len(table.column(n).pool) <= SET_SIZE]
    if len(table) > BLOCK and names:
        keys = np.empty((len(names), len(table)), np.float32)
        for key, name in zip(keys, names, strict=True):
            numbers = table.column(name).numbers()
            _shift(numbers, _centre(numbers), key)
        pooled = np.array([len(table.column(name).pool) > 0 for name in names])
        _split(keys, pooled, _spans(-(-len(table) // BLOCK)), order)
    return order


def build(table: Table, created: Ints) -> Tree:
    """The tree over a table whose rows are already in their order."""
    block_count, slot_count = -(-len(table) // BLOCK), len(table.names)
    spans = _spans(block_count)
    tree = Tree(
        blocks=np.zeros((block_count, slot_count, BLOCK), np.float32),
        centres=np.zeros(slot_count),
        spans=spans,
        bounds=np.empty((len(spans), slot_count, 2)),
        gaps=np.zeros((len(spans), slot_count), np.bool_),
        has_sets=np.array([0 < len(pool) <= SET_SIZE for pool in table.pools], np.bool_),
        sets=np.zeros((len(spans), slot_count, SET_SIZE // 64), np.uint64),
        earliest=_earliest(spans, created),
    )
    for slot, name in enumerate(table.names):
        numbers = table.column(name).numbers()
        tree.centres[slot] = 0.0 if len(table.pools[slot]) else _centre(numbers)
        _fill(tree, slot, numbers)
    return tree


@compiled
def _spans(block_count: int) -> Ints:
    spans = np.zeros((2 * block_count - 1, 3), np.int64)
    spans[0, 1] = block_count
    for node in range(len(spans)):
        first, end = spans[node, 0], spans[node, 1]
        if end - first > 1:
            middle = (first + end) // 2
            right = spans[node, 2] = node + 2 * (middle - first)
            spans[node + 1, 0], spans[node + 1, 1] = first, middle
            spans[right, 0], spans[right, 1] = middle, end
    return spans


@compiled
def _centre(numbers: Floats) -> float:
    """A value in the thick of the column: the median of an evenly spaced sample."""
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
def _shift(numbers: Floats, centre: float, shifted: Singles) -> None:
    for row in range(len(numbers)):
        value = numbers[row] - centre
        shifted[row] = CLIP if value > CLIP else (-CLIP if value < -CLIP else value)


@compiled
def _split(keys: Singles, pooled: Bools, spans: Ints, order: Ints) -> None:
    """Splits each node at the median of the key with the largest mean local distance in it."""
    scales = np.ones(len(keys))
    for slot in range(len(keys)):
        gap, differing, _ = _sampled_gaps(keys[slot], order, 16 * _SAMPLED_PAIRS)
        if differing:
            scales[slot] = gap / differing
    scratch = np.empty(len(order), np.float32)
    for node in range(len(spans)):
        if spans[node, 2] == 0:
            continue
        rows = order[spans[node, 0] * BLOCK : spans[node, 1] * BLOCK]
        best, best_score = 0, -1.0
        for slot in range(len(keys)):
            gap, differing, one_missing = _sampled_gaps(keys[slot], rows, _SAMPLED_PAIRS)
            score = (differing if pooled[slot] else gap / scales[slot]) + one_missing
            if score > best_score:
                best, best_score = slot, score
        for place in range(len(rows)):
            key = keys[best, rows[place]]
            scratch[place] = key if key == key else np.inf
        _partition(scratch, rows, (spans[node + 1, 1] - spans[node, 0]) * BLOCK)


@compiled
def _sampled_gaps(keys: Singles, rows: Ints, pairs: int) -> tuple[float, int, int]:
    """Over sampled pairs: the sum of gaps, how many differ, and how many lack one value."""
    gap, differing, one_missing = 0.0, 0, 0
    previous = keys[rows[0]]
    for step in range(1, pairs + 1):
        # Squares of a stride by the golden ratio spread evenly, with no fixed step between them.
        key = keys[rows[int(step * step * 0.6180339887498949 % 1.0 * len(rows))]]
        difference = abs(np.float64(key) - previous)
        if difference > 0:
            gap += difference
            differing += 1
        one_missing += (key == key) != (previous == previous)
        previous = key
    return gap, differing, one_missing


@compiled
def _partition(keys: Singles, rows: Ints, middle: int) -> None:
    """Moves the rows with the `middle` least keys to the front: Hoare's selection."""
    low, high, step = 0, len(rows) - 1, 0
    while low < high:
        step += 1
        pivot = keys[low + int(step * 0.6180339887498949 % 1.0 * (high - low))]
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


@compiled
def _fill(tree: Tree, slot: int, numbers: Floats) -> None:
    """Fills one slot's blocks and bounds, children before their parent."""
    bounds, gaps, sets = tree.bounds[:, slot], tree.gaps[:, slot], tree.sets[:, slot]
    with_sets = tree.has_sets[slot]
    for node in range(len(tree.spans) - 1, -1, -1):
        block, right = tree.spans[node, 0], tree.spans[node, 2]
        if right:
            bounds[node, 0] = min(bounds[node + 1, 0], bounds[right, 0])
            bounds[node, 1] = max(bounds[node + 1, 1], bounds[right, 1])
            gaps[node] = gaps[node + 1] or gaps[right]
            for word in range(sets.shape[1] if with_sets else 0):
                sets[node, word] = sets[node + 1, word] | sets[right, word]
            continue
        values = numbers[block * BLOCK : (block + 1) * BLOCK]
        _shift(values, tree.centres[slot], tree.blocks[block, slot])
        low, high = np.inf, -np.inf
        for value in values:
            if value != value:
                gaps[node] = True
                continue
            low, high = min(low, value), max(high, value)
            if with_sets:
                sets[node, int(value) >> 6] |= np.uint64(1) << np.uint64(int(value) & 63)
        bounds[node, 0], bounds[node, 1] = low, high


@compiled
def _earliest(spans: Ints, created: Ints) -> Ints:
    earliest = np.empty(len(spans), np.int64)
    for node in range(len(spans) - 1, -1, -1):
        block, right = spans[node, 0], spans[node, 2]
        if right:
            earliest[node] = min(earliest[node + 1], earliest[right])
        else:
            earliest[node] = created[block * BLOCK : (block + 1) * BLOCK].min()
    return earliest
