"""Many byte strings in two arrays, so that ids and text cost no Python object each."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from likewise_server.arrays import Bytes, Ints, compiled

# Up to this many strings, a dict and a list answer single look-ups faster than the arrays do.
_FEW = 4096


class Strings:
    """An immutable list of byte strings that can be searched by value.

    >>> colours = Strings.of([b"red", b"blue"])
    >>> colours.find(b"blue"), colours.find(b"pink"), colours.texts([1, 0])
    (1, -1, ['blue', 'red'])
    """

    def __init__(self, data: bytes, offsets: Ints) -> None:
        self.data = data
        self.offsets = offsets

    @classmethod
    def of(cls, items: Sequence[bytes]) -> Self:
        offsets = np.zeros(len(items) + 1, np.int64)
        np.cumsum(np.fromiter(map(len, items), np.int64, len(items)), out=offsets[1:])
        return cls(b"".join(items), offsets)

    @classmethod
    def concat(cls, parts: Sequence["Strings"]) -> Self:
        offsets, size = [np.zeros(1, np.int64)], 0
        for part in parts:
            offsets.append(part.offsets[1:] + size)
            size += len(part.data)
        return cls(b"".join(part.data for part in parts), np.concatenate(offsets))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def array(self) -> Bytes:
        return np.frombuffer(self.data, np.uint8)

    def items(self, positions: Iterable[int]) -> list[bytes]:
        data, offsets = self.data, self.offsets.data
        return [data[offsets[position] : offsets[position + 1]] for position in positions]

    def texts(self, positions: Iterable[int]) -> list[str]:
        data, offsets = self.data, self.offsets.data
        return [data[offsets[position] : offsets[position + 1]].decode() for position in positions]

    def take(self, positions: Ints) -> "Strings":
        data, offsets = _take(self.array, self.offsets, positions)
        return Strings(data.tobytes(), offsets)

    def find(self, item: bytes) -> int:
        """The first position of `item`, or -1."""
        if len(self.offsets) <= _FEW:
            return self._positions.get(item, -1)
        key = np.frombuffer(item, np.uint8)
        return int(self._slots[_slot(self.array, self.offsets, self._slots, key)])

    def find_all(self, items: "Strings") -> Ints:
        """The first position of each of `items`, or -1."""
        return _find_all(self.array, self.offsets, self._slots, items.array, items.offsets)

    def prepare_search(self) -> None:
        """Builds the hash table now, so that the first look-up does not pay for it."""
        _ = self._slots

    def greatest_number(self) -> int:
        """The greatest of the strings that are whole numbers of up to 18 digits, or 0."""
        return int(_greatest_number(self.array, self.offsets))

    @cached_property
    def _positions(self) -> dict[bytes, int]:
        backwards = range(len(self) - 1, -1, -1)
        return dict(zip(self.items(backwards), backwards, strict=True))

    @cached_property
    def _slots(self) -> NDArray[np.int32]:
        slots = np.full(1 << (3 * len(self) // 2).bit_length(), -1, np.int32)
        _fill(self.array, self.offsets, slots)
        return slots


@compiled
def _slot(data: Bytes, offsets: Ints, slots: NDArray[np.int32], key: Bytes) -> int:
    """The slot that holds `key`, or the free one where it would go: FNV-1a, linear probing."""
    digest = np.uint64(0xCBF29CE484222325)
    for byte in key:
        digest = (digest ^ np.uint64(byte)) * np.uint64(0x100000001B3)
    slot = int(np.int64(digest ^ (digest >> np.uint64(32)))) & (len(slots) - 1)
    while slots[slot] >= 0:
        start = offsets[slots[slot]]
        if offsets[slots[slot] + 1] - start == len(key):
            same = 0
            while same < len(key) and data[start + same] == key[same]:
                same += 1
            if same == len(key):
                break
        slot = (slot + 1) & (len(slots) - 1)
    return slot


@compiled
def _fill(data: Bytes, offsets: Ints, slots: NDArray[np.int32]) -> None:
    for position in range(len(offsets) - 1):
        slot = _slot(data, offsets, slots, data[offsets[position] : offsets[position + 1]])
        if slots[slot] < 0:
            slots[slot] = position


@compiled
def _find_all(
    data: Bytes, offsets: Ints, slots: NDArray[np.int32], keys: Bytes, key_offsets: Ints
) -> Ints:
    found = np.empty(len(key_offsets) - 1, np.int64)
    for i in range(len(found)):
        found[i] = slots[_slot(data, offsets, slots, keys[key_offsets[i] : key_offsets[i + 1]])]
    return found


@compiled
def _take(data: Bytes, offsets: Ints, positions: Ints) -> tuple[Bytes, Ints]:
    ends = np.zeros(len(positions) + 1, np.int64)
    for i, position in enumerate(positions):
        ends[i + 1] = ends[i] + offsets[position + 1] - offsets[position]
    taken = np.empty(ends[-1], np.uint8)
    for i, position in enumerate(positions):
        source, target = data[offsets[position] :], taken[ends[i] : ends[i + 1]]
        for j in range(len(target)):
            target[j] = source[j]
    return taken, ends


@compiled
def _greatest_number(data: Bytes, offsets: Ints) -> int:
    greatest = 0
    for position in range(len(offsets) - 1):
        if offsets[position + 1] - offsets[position] > 18:
            continue
        number = 0
        for byte in data[offsets[position] : offsets[position + 1]]:
            if not 48 <= byte <= 57:
                number = 0
                break
            number = 10 * number + byte - 48
        greatest = max(greatest, number)
    return greatest


NO_STRINGS = Strings.of([])
