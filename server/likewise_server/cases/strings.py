"""A list of byte strings held in two arrays, so that ids and texts need no Python object each."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from likewise_server.cases.derived import Derived
from likewise_server.cases.scalars import composed
from likewise_server.kernels.arrays import Bools, Bytes, Ints, compiled

# Small lists do keep Python objects, which answer single look-ups faster than the arrays do. `find`
# uses a dict up to the first size, and `texts` a list of decoded strings up to the second.
_DICT_UP_TO = 4096
_LIST_UP_TO = 257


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

    @cached_property
    def longest(self) -> int:
        """The length in bytes of the longest string."""
        return int(np.diff(self.offsets).max(initial=0))

    @cached_property
    def derived(self) -> Derived:
        return Derived()

    def made_from(self, *pools: "Strings") -> Self:
        """Lets this pool reuse the cached data of the pools that its values came from.

        Returns self.
        """
        for pool in pools:
            if pool is not self and "derived" in vars(pool):
                self.derived.inherit(pool, pool.derived)
        return self

    def forget_sources(self) -> None:
        if "derived" in vars(self):
            self.derived.disinherit()

    @property
    def derived_size(self) -> int:
        return self.derived.size if "derived" in vars(self) else 0

    @cached_property
    def recomposed(self) -> "Strings | None":
        """A copy with every text in its `composed` form, or None if all the texts are in
        that form.
        """
        if self.data.isascii() or composed(whole := self.data.decode()) == whole:
            return None
        items = [composed(item.decode()).encode() for item in self.items()]
        return Strings.of(items)

    @property
    def nbytes(self) -> int:
        return len(self.data) + self.offsets.nbytes

    def sizes(self, positions: Ints) -> Ints:
        return self.offsets[positions + 1] - self.offsets[positions]

    def items(self, positions: Iterable[int] | None = None) -> list[bytes]:
        data, offsets = self.data, self.offsets.data
        positions = range(len(self)) if positions is None else positions
        return [data[offsets[position] : offsets[position + 1]] for position in positions]

    def texts(self, positions: Iterable[int]) -> list[str]:
        if len(self.offsets) <= _LIST_UP_TO:
            return list(map(self._texts.__getitem__, positions))
        data, offsets = self.data, self.offsets.data
        return [data[offsets[position] : offsets[position + 1]].decode() for position in positions]

    def take(self, positions: Ints) -> "Strings":
        data, offsets = _take(self.array, self.offsets, positions)
        return Strings(data.tobytes(), offsets)

    def find(self, item: bytes) -> int:
        """The first position at which the list has `item`, or -1 if the list lacks it."""
        if len(self.offsets) <= _DICT_UP_TO:
            return self._positions.get(item, -1)
        key = np.frombuffer(item, np.uint8)
        return int(self._slots[_slot(self.array, self.offsets, self._slots, key)])

    def find_all(self, items: "Strings") -> Ints:
        """For each of `items`, its first position in this list, or -1 if the list lacks it."""
        return _find_all(self.array, self.offsets, self._slots, items.array, items.offsets)

    def prepare_search(self) -> None:
        """Builds the hash table now, so that the first look-up does not pay for it."""
        _ = self._slots

    def whole_numbers(self) -> Ints:
        """Parses each string of 1 to 18 digits as a number. Any other string gives -1."""
        return _whole_numbers(self.array, self.offsets)

    def compared_with(self, item: bytes) -> Ints:
        """For each string, a number that is negative if it sorts before `item`, 0 if equal, or
        positive.
        """
        return _compared(self.array, self.offsets, np.frombuffer(item, np.uint8))

    def starting_with(self, prefix: bytes) -> Bools:
        # UTF-8 never has the byte 255, so every text with the prefix sorts before the prefix plus
        # 255.
        return (self.compared_with(prefix) >= 0) & (self.compared_with(prefix + b"\xff") < 0)

    def containing(self, part: bytes) -> Bools:
        return _containing(self.array, self.offsets, np.frombuffer(part, np.uint8))

    @cached_property
    def _texts(self) -> list[str]:
        return [item.decode() for item in self.items()]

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
    """The hash table's slot that holds `key`, or the free slot where it would go.

    The hash is FNV-1a, and collisions are resolved by linear probing.
    """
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
def _whole_numbers(data: Bytes, offsets: Ints) -> Ints:
    numbers = np.zeros(len(offsets) - 1, np.int64)
    for position in range(len(numbers)):
        start, end = offsets[position], offsets[position + 1]
        digits = 0
        while digits < min(end - start, 18) and 48 <= data[start + digits] <= 57:
            numbers[position] = 10 * numbers[position] + data[start + digits] - 48
            digits += 1
        if digits == 0 or start + digits < end:
            numbers[position] = -1
    return numbers


@compiled
def _compared(data: Bytes, offsets: Ints, key: Bytes) -> Ints:
    signs = np.empty(len(offsets) - 1, np.int64)
    for position in range(len(signs)):
        start, size = offsets[position], offsets[position + 1] - offsets[position]
        signs[position] = size - len(key)
        for i in range(min(size, len(key))):
            if data[start + i] != key[i]:
                signs[position] = 1 if data[start + i] > key[i] else -1
                break
    return signs


@compiled
def _containing(data: Bytes, offsets: Ints, part: Bytes) -> Bools:
    found = np.zeros(len(offsets) - 1, np.bool_)
    for position in range(len(found)):
        for start in range(offsets[position], offsets[position + 1] - len(part) + 1):
            same = 0
            while same < len(part) and data[start + same] == part[same]:
                same += 1
            if same == len(part):
                found[position] = True
                break
    return found


NO_STRINGS = Strings.of([])
