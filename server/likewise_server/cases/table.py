"""Tables that hold cases column by column, in arrays."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from likewise_server.cases import cells as tag
from likewise_server.cases.strings import NO_STRINGS, Strings
from likewise_server.kernels.arrays import Bools, Bytes, Floats, Ints


class Column(NamedTuple):
    """One attribute's cells and tags, and the distinct strings that pooled cells point to."""

    cells: Ints
    tags: Bytes
    pool: Strings = NO_STRINGS

    @classmethod
    def blank(cls, count: int, blank_tag: int = tag.MISSING) -> Self:
        return cls(np.zeros(count, np.int64), np.full(count, blank_tag, np.uint8))

    @property
    def present(self) -> Bools:
        return self.tags >= tag.FIRST_PRESENT

    def filled(self) -> "Column":
        """The rows that have a value."""
        return self.at(self.present)

    def at(self, rows: Ints | Bools | slice) -> "Column":
        return Column(self.cells[rows], self.tags[rows], self.pool)

    def composed(self) -> "Column":
        """The column as it is compared, where texts that differ only in how accents are encoded are
        equal.

        Usually no text needs changing, and the column itself is returned.
        """
        if not (self.tags == tag.TEXT).any() or (pool := self.pool.recomposed) is None:
            return self
        return Column(pool.find_all(pool)[self.cells * self.present], self.tags, pool)

    def numbers(self) -> Floats:
        """The cells as search sees them: numbers, seconds or pool positions; NaN if missing."""
        cells, tags, _ = self
        numbers = np.where(tags == tag.FLOAT, cells.view(np.float64), cells)
        numbers[(tags >= tag.FIRST_TIME) & (tags < tag.FIRST_POOLED)] /= 1e6
        numbers[tags < tag.FIRST_PRESENT] = np.nan
        return numbers

    def equals(self, other: "Column") -> Bools:
        """For each row, whether the other column has the same value.

        5 equals 5.0, a date equals its ISO text, and the category 4 equals "4".
        """
        cells = self.cells
        if len(self.pool):
            codes = other.pool.find_all(self.pool)[cells * self.present]
            cells = np.where(self.tags >= tag.FIRST_POOLED, codes, cells)
        same: Bools = tag.MEANINGS[self.tags] == tag.MEANINGS[other.tags]
        same &= (cells == other.cells) | ~self.present
        for whole, real in ((self, other), (other, self)):
            rows = np.flatnonzero((whole.tags == tag.INTEGER) & (real.tags == tag.FLOAT))
            numbers = real.cells[rows].view(np.float64)
            same[rows] = (numbers == whole.cells[rows]) & (np.abs(numbers) < 2**53)
        return same

    def counts(self) -> Ints:
        """How many rows have each distinct value, in no particular order."""
        if len(self.pool):
            counts = np.bincount(self.cells[self.present])
            return counts[counts > 0]
        return np.unique(self.numbers()[self.present], return_counts=True)[1]

    def sample(self, size: int) -> list[Any]:
        """About `size` of a pooled column's values, None among them, or all if it has fewer.

        They are spread evenly from the shortest to the longest, so the rows' order hardly matters.
        """
        rows = np.arange(len(self.cells))
        if len(rows) > size and len(self.pool):
            rows = np.argsort(self.sizes().clip(max=2**16 - 1).astype(np.uint16), kind="stable")
        return self.at(rows[:: len(rows) // size + 1]).values()

    def sizes(self) -> Ints:
        """The size in bytes of each row's value in the pool. The pool must not be empty."""
        return self.pool.sizes(self.cells * self.present) * self.present

    def values(self) -> list[Any]:
        """The values as they were written, with None for a missing one."""
        cells, tags, pool = self
        kinds = tags.tobytes()
        gaps = kinds.count(tag.MISSING)
        if gaps + kinds.count(tag.FLOAT) == len(kinds):
            values = cells.view(np.float64).tolist()
        elif gaps + kinds.count(tag.INTEGER) == len(kinds):
            values = cells.tolist()
        elif gaps + kinds.count(tag.TEXT) == len(kinds):
            values = pool.texts((cells * self.present if gaps else cells).tolist())
        else:
            return [
                tag.DECODERS[kind](pool.items([cell])[0] if kind >= tag.FIRST_POOLED else cell)
                for kind, cell in zip(kinds, cells.tolist(), strict=True)
            ]
        if gaps:
            return [value if kind else None for kind, value in zip(kinds, values, strict=True)]
        return values  # type: ignore[no-any-return]

    @staticmethod
    def concat(parts: Sequence["Column"]) -> "Column":
        """Joins the columns end to end. The new pool has only the strings in use, each once."""
        cells = np.concatenate([part.cells for part in parts])
        tags = np.concatenate([part.tags for part in parts])
        if not any(len(part.pool) for part in parts):
            return Column(cells, tags)
        used_pools, start, pool_size = [], 0, 0
        for part in parts:
            pooled = np.flatnonzero(part.tags >= tag.FIRST_POOLED)
            used, codes = _renumber(part.cells[pooled], len(part.pool))
            cells[start + pooled] = codes + pool_size
            used_pools.append(part.pool if len(used) == len(part.pool) else part.pool.take(used))
            start, pool_size = start + len(part.cells), pool_size + len(used)
        sources = [part.pool for part in parts]
        if len(parts) == 1:
            return Column(cells, tags, used_pools[0].made_from(*sources))
        pool = Strings.concat(used_pools)
        distinct, codes = _renumber(pool.find_all(pool), len(pool))
        is_pooled = tags >= tag.FIRST_POOLED
        cells[is_pooled] = codes[cells[is_pooled]]
        pool = pool if len(distinct) == len(pool) else pool.take(distinct)
        return Column(cells, tags, pool.made_from(*sources))


Columns = Callable[[str], Column]
"""Gives some cases' column for each name, so that no more than one need be in memory at a time."""


def _renumber(codes: Ints, limit: int) -> tuple[Ints, Ints]:
    """Returns the distinct codes in ascending order, and each given code's index among them."""
    if len(codes) < limit // 16:
        return np.unique(codes, return_inverse=True)
    used = np.zeros(limit, np.bool_)
    used[codes] = True
    return np.flatnonzero(used), (np.cumsum(used) - 1)[codes]


@dataclass(frozen=True, eq=False)
class Table:
    """An immutable table of cases.

    Each attribute has a slot: `cells[slot, row]`, `tags[slot, row]`.

    An attribute that the table lacks counts as missing in every row. So a schema can gain
    attributes without a rewrite of the tables.
    """

    ids: Strings
    names: tuple[str, ...]
    cells: Ints
    tags: Bytes
    pools: tuple[Strings, ...]

    @classmethod
    def of(cls, ids: Strings, columns: Mapping[str, Column]) -> Self:
        cells = np.empty((len(columns), len(ids)), np.int64)
        tags = np.empty((len(columns), len(ids)), np.uint8)
        for slot, column in enumerate(columns.values()):
            cells[slot], tags[slot] = column.cells, column.tags
        return cls(ids, tuple(columns), cells, tags, tuple(c.pool for c in columns.values()))

    @staticmethod
    def concat(parts: Sequence["Table"]) -> "Table":
        names = dict.fromkeys(name for part in parts for name in part.names)
        ids, pools = Strings.concat([part.ids for part in parts]), []
        cells = np.empty((len(names), len(ids)), np.int64)
        tags = np.empty(cells.shape, np.uint8)
        # Join one column at a time, so that there is never a second copy of all the columns.
        for slot, name in enumerate(names):
            cells[slot], tags[slot], pool = Column.concat([part.column(name) for part in parts])
            pools.append(pool)
        return Table(ids, tuple(names), cells, tags, tuple(pools))

    def appended(self, other: "Table") -> "Table":
        """Like `concat`, but quicker for a few new rows, because unused strings stay in
        the pools.
        """
        if self.names != other.names or any(len(pool) > 2 * len(self) + 64 for pool in self.pools):
            return Table.concat([self, other])
        cells, pools = np.hstack([self.cells, other.cells]), list(self.pools)
        for slot, pool in enumerate(other.pools):
            if len(pool):
                codes = pools[slot].find_all(pool)
                if len(new := (codes < 0).nonzero()[0]):
                    codes[new] = len(pools[slot]) + np.arange(len(new))
                    grown = Strings.concat([pools[slot], pool.take(new)])
                    pools[slot] = grown.made_from(pools[slot])
                cells[slot, len(self) :] = codes[other.cells[slot]]
        tags = np.hstack([self.tags, other.tags])
        return Table(Strings.concat([self.ids, other.ids]), self.names, cells, tags, tuple(pools))

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def slots(self) -> dict[str, int]:
        return {name: slot for slot, name in enumerate(self.names)}

    @cached_property
    def only_tags(self) -> list[int]:
        """For each slot, the tag that all its cells share, or -1 if their tags differ."""
        least, most = self.tags.min(axis=1, initial=255), self.tags.max(axis=1, initial=0)
        return np.where(least == most, least.astype(np.int64), -1).tolist()  # type: ignore[no-any-return]

    @cached_property
    def widest_row(self) -> int:
        """An upper bound on the bytes that one case has in its id and its pooled values."""
        return sum(strings.longest for strings in (self.ids, *self.pools))

    @cached_property
    def size(self) -> int:
        """The number of bytes that the table takes."""
        strings = sum(pool.nbytes for pool in (self.ids, *self.pools))
        return self.cells.nbytes + self.tags.nbytes + strings

    @property
    def composed(self) -> "Table":
        """The table with every column `composed`, as it is compared.

        Usually that is the table itself.
        """
        return self if self._recomposed is None else self._recomposed

    @cached_property
    def _recomposed(self) -> "Table | None":
        # ASCII has no accents, so only the other pools need a look.
        foreign = [n for n, p in zip(self.names, self.pools, strict=True) if not p.data.isascii()]
        changed = {name: self.column(name).composed() for name in foreign}
        if all(column.pool is self.column(name).pool for name, column in changed.items()):
            return None
        return Table.of(self.ids, {n: changed.get(n) or self.column(n) for n in self.names})

    def column(self, name: str) -> Column:
        slot = self.slots.get(name)
        if slot is None:
            return Column.blank(len(self))
        return Column(self.cells[slot], self.tags[slot], self.pools[slot])

    def numbers(self, name: str, rows: Ints) -> Floats:
        """As `Column.numbers` for some rows, but quicker if the column has one kind of number."""
        slot = self.slots.get(name)
        if slot is None or (only := self.only_tags[slot]) not in (tag.FLOAT, tag.INTEGER):
            return self.column(name).at(rows).numbers()
        cells = self.cells[slot][rows]
        return cells.view(np.float64) if only == tag.FLOAT else cells.astype(float)  # type: ignore[no-any-return]

    def few_values(self, rows: Ints, names: Sequence[str]) -> dict[str, list[Any]]:
        """The values of the named attributes in a few rows.

        For a few rows, gathering all columns at once is quicker than gathering them one by one.
        """
        values: dict[str, list[Any]] = {}
        cells = self.cells.take(rows, axis=1)
        floats, slots, only_tags = cells.view(np.float64), self.slots, self.only_tags
        for name in names:
            if (slot := slots.get(name)) is None:
                values[name] = [None] * len(rows)
            elif (only := only_tags[slot]) == tag.FLOAT:
                values[name] = floats[slot].tolist()
            elif only == tag.INTEGER:
                values[name] = cells[slot].tolist()
            elif only == tag.TEXT:
                values[name] = self.pools[slot].texts(cells[slot].tolist())
            else:
                values[name] = Column(cells[slot], self.tags[slot][rows], self.pools[slot]).values()
        return values

    def by_code(self, name: str) -> tuple[Ints, Ints]:
        """The rows that have a value, grouped by its place in the pool, and each group's start."""
        if name not in self._by_code:
            column = self.column(name)
            rows = np.flatnonzero(column.present)
            rows = rows[np.argsort(column.cells[rows], kind="stable")]
            starts = column.cells[rows].searchsorted(np.arange(len(column.pool) + 1))
            self._by_code[name] = rows, starts
        return self._by_code[name]

    def rows_with(self, name: str, codes: Ints) -> Ints:
        """The rows that have given values of an attribute. `codes` are positions in its pool."""
        rows, starts = self.by_code(name)
        counts = starts[codes + 1] - starts[codes]
        firsts = np.repeat(starts[codes] + counts - counts.cumsum(), counts)
        return rows[firsts + np.arange(len(firsts))]  # type: ignore[no-any-return]

    @cached_property
    def _by_code(self) -> dict[str, tuple[Ints, Ints]]:
        return {}

    def take(self, rows: Ints) -> "Table":
        """A table of the given rows, which shares this table's pools."""
        cells, tags = self.cells.take(rows, axis=1), self.tags.take(rows, axis=1)
        return Table(self.ids.take(rows), self.names, cells, tags, self.pools)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        arrays: dict[str, NDArray[Any]] = {"cells": self.cells, "tags": self.tags}
        names = Strings.of([name.encode() for name in self.names])
        pools = {f"pool{slot}": pool for slot, pool in enumerate(self.pools) if len(pool)}
        for key, strings in {"ids": self.ids, "names": names, **pools}.items():
            arrays[key], arrays[f"{key}.offsets"] = strings.array, strings.offsets
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        def strings(key: str) -> Strings:
            if key not in arrays:
                return NO_STRINGS
            return Strings(arrays[key].tobytes(), arrays[f"{key}.offsets"].copy())

        slots = range(len(arrays["cells"]))
        names = tuple(strings("names").texts(slots))
        pools = tuple(strings(f"pool{slot}") for slot in slots)
        return cls(strings("ids"), names, arrays["cells"], arrays["tags"], pools)
