"""A snapshot of a case base's cases: a few indexed segments, the last of them a small tail."""

from bisect import bisect_right
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate, chain
from typing import Any

import numpy as np

from likewise_server.cases import twins
from likewise_server.cases.cells import OMITTED
from likewise_server.cases.filters import Filter
from likewise_server.cases.retyping import retyped_table
from likewise_server.cases.schema import Schema
from likewise_server.cases.strings import Strings
from likewise_server.cases.summary import Summary, greatest_usual
from likewise_server.cases.table import Column, Table
from likewise_server.embeddings.recipes import Recipe
from likewise_server.embeddings.stored import Run
from likewise_server.errors import NotFound, show
from likewise_server.kernels.arrays import Bools, Floats, Ints
from likewise_server.search.index.segment import NEVER, Segment

# A write copies the tail while both together have at most this many rows.
TAIL_ROWS = 1024
_FEW_ROWS = 100


@dataclass(frozen=True, eq=False)
class Cases:
    """The cases at one revision.

    A position is a row's number when all the segments are laid end to end.
    """

    segments: tuple[Segment, ...] = ()
    revision: int = 0
    count: int = 0
    ever_created: int = 0
    # The stored embeddings of the cases' texts.
    embeddings: Mapping[Recipe, Sequence[Run]] = field(default_factory=dict)

    @cached_property
    def starts(self) -> list[int]:
        return list(accumulate(map(len, self.segments), initial=0))

    @cached_property
    def widest_case(self) -> int:
        """An upper bound on the bytes of text and lists in one case."""
        return max((segment.table.widest_row for segment in self.segments), default=0)

    @cached_property
    def embeddings_size(self) -> int:
        """The bytes of memory that the embeddings take."""
        return sum(run.vectors.nbytes for runs in self.embeddings.values() for run in runs)

    def summary(self, name: str) -> Summary:
        """The figures of the live cases' numbers, or seconds, for that attribute."""
        if name not in self._summaries:
            each = [s.table.column(name).numbers()[s.live(self.revision)] for s in self.segments]
            self._summaries[name] = Summary.of(np.concatenate([np.zeros(0), *each]))
        return self._summaries[name]

    def latest(self, time: str, solution: str) -> float | None:
        """The latest time of a solved case, leaving out a few that lie far beyond all the rest."""
        if (time, solution) not in self._latest:
            times = self.select(self.solved(solution)).column(time).numbers()
            self._latest[time, solution] = greatest_usual(times)
        return self._latest[time, solution]

    @cached_property
    def _latest(self) -> dict[tuple[str, str], float | None]:
        return {}

    @cached_property
    def _summaries(self) -> dict[str, Summary]:
        return {}

    def find(self, ids: Strings) -> Ints:
        """The position of each id, or -1."""
        positions = np.full(len(ids), -1)
        for segment, start in zip(self.segments, self.starts, strict=False):
            rows = segment.table.ids.find_all(ids)
            found = (rows >= 0) & (segment.deleted_at[rows] > self.revision)
            positions[found] = rows[found] + start
        return positions

    def positions_of(self, ids: Sequence[str], case_base: str, field: str) -> Ints:
        """The position of each id. Raises NotFound if a case does not exist."""
        positions = self.find(Strings.of([case_id.encode() for case_id in ids]))
        for place in np.flatnonzero(positions < 0)[:1]:
            raise NotFound(f"Case base {show(case_base)} has no case {show(ids[place])}.", field)
        return positions

    def matching(self, where: Filter | None = None) -> Ints:
        """The positions of the cases that pass the filter."""
        masks = [
            segment.live(self.revision) & (where(segment.table) if where else True)
            for segment in self.segments
        ]
        return np.flatnonzero(np.concatenate(masks)) if masks else np.zeros(0, np.int64)

    def passing(self, is_allowed: Bools) -> Filter:
        """Turns a flag for each position into a filter that passes the flagged cases."""
        tables = [segment.table for segment in self.segments]
        return dict(zip(tables, np.split(is_allowed, self.starts[1:-1]), strict=False)).__getitem__

    def marked(self, positions: Ints) -> Bools:
        """Turns some positions into a flag for each position."""
        return np.bincount(positions, minlength=self.starts[-1]) > 0

    def fingerprints(self, attributes: Collection[str]) -> twins.Fingerprints:
        """For each position, live or not, a hash of its values of those attributes."""
        each = [twins.fingerprints(segment.table, attributes) for segment in self.segments]
        return np.concatenate([np.zeros(0, np.uint64), *each])

    def has_all(self, attributes: Collection[str]) -> Bools:
        """For each position, live or not, whether its row has a value for each attribute."""
        found = np.ones(self.starts[-1], np.bool_)
        for segment, start in zip(self.segments, self.starts, strict=False):
            for name in attributes:
                found[start : start + len(segment)] &= segment.table.column(name).present
        return found

    def value_counts(self, attributes: Collection[str]) -> dict[str, int]:
        """For each attribute, how many cases have a value for it."""
        counts = dict.fromkeys(attributes, 0)
        for segment in self.segments:
            live = segment.live(self.revision)
            for name in attributes:
                counts[name] += int(np.count_nonzero(segment.table.column(name).present & live))
        return counts

    def solved(self, solution: str) -> Ints:
        """The positions of the cases that have a value for the attribute `solution`."""
        return self.matching(lambda table: table.column(solution).present)

    def select(self, positions: Ints) -> "Selection":
        return Selection(self._by_segment(positions), len(positions))

    def created_at(self, position: int) -> int:
        """The case's place in the order of creation."""
        owner = bisect_right(self.starts, position) - 1
        return self.segments[owner].created.item(position - self.starts[owner])

    def oldest_first(self, positions: Ints) -> Ints:
        """Sorts positions by when their cases were created, which is the same on every replica."""
        return positions[np.argsort(self.select(positions).created())]

    def completed(self, table: Table) -> Table:
        """Fills in the values that an update omits, from the stored cases.

        The row of a new case omits no values.
        """
        if not (table.tags == OMITTED).any():
            return table
        both = Table.concat([table, self.select(self.find(table.ids).clip(0)).table()])
        rows = np.arange(len(table))
        columns = {}
        for name in both.names:
            column = both.column(name)
            columns[name] = column.at(rows + len(table) * (column.tags[rows] == OMITTED))
        return Table.of(table.ids, columns)

    def columns_at(self, positions: Ints, name: str) -> Iterator[tuple[Ints, Column]]:
        """Yields for each segment the indices into `positions` that lie in it, and their values.

        A position of -1 is skipped.
        """
        known = np.flatnonzero(positions >= 0)
        for segment, rows, places in self._by_segment(positions[known]):
            yield known[places], segment.table.column(name).at(rows)

    def written(
        self, table: Table, revision: int, compared: Collection[str], order: Ints | None = None
    ) -> "Cases":
        """Returns a snapshot in which the table's cases are added, or replace those with their ids.

        A replaced case keeps its place in the order of creation. `order` is the table's
        `split_order`, if the caller has computed it already.
        """
        if not len(table):
            return self
        table = self.completed(table)
        positions = self.find(table.ids)
        is_new = positions < 0
        created = self.ever_created + np.cumsum(is_new) - 1
        created[~is_new] = self.select(positions[~is_new]).created()
        self._stamp(positions[~is_new], revision)
        segments = self.segments
        if order is not None:
            table, created = table.take(order), created[order]
        elif segments and len(segments[-1]) + len(table) <= TAIL_ROWS:
            segments, tail = segments[:-1], segments[-1]
            kept = np.flatnonzero(tail.live(revision))
            table = tail.table.take(kept).appended(table)
            created = np.concatenate([tail.created[kept], created])
        added = int(is_new.sum())
        segments = (*segments, Segment.of(table, created, compared, order is not None))
        return Cases(
            segments, revision, self.count + added, self.ever_created + added, self.embeddings
        )

    def deleted(self, ids: Strings, revision: int) -> "Cases":
        positions = self.find(ids)
        positions = positions[positions >= 0]
        self._stamp(positions, revision)
        return replace(self, revision=revision, count=self.count - len(positions))

    def retyped(self, old: Schema, new: Schema) -> "Cases":
        """Returns a snapshot whose cases are stored as `new` stores them. Usually that is this."""
        tables = [retyped_table(segment.table, old, new) for segment in self.segments]
        pairs = list(zip(self.segments, tables, strict=True))
        if all(segment.table is table for segment, table in pairs):
            return self
        return replace(self, segments=tuple(segment.with_table(table) for segment, table in pairs))

    def with_merged(self, sources: Sequence[Segment], merged: Segment | None, at: int) -> "Cases":
        """Returns a snapshot in which the segment `merged` replaces the segments `sources`.

        `merged` holds the cases that were live at the revision `at`. Any that have been deleted
        since then are marked as deleted in it.
        """
        if not all(source in self.segments for source in sources):
            return self
        for source in sources:
            since = np.flatnonzero((source.deleted_at > at) & (source.deleted_at < NEVER))
            if merged is not None and len(since):
                rows = merged.table.ids.find_all(source.table.ids.take(since))
                merged.deleted_at[rows] = source.deleted_at[since]
        first = self.segments.index(sources[0])
        later = tuple(segment for segment in self.segments[first:] if segment not in sources)
        middle = () if merged is None else (merged,)
        return replace(self, segments=self.segments[:first] + middle + later)

    def _stamp(self, positions: Ints, revision: int) -> None:
        for segment, rows, _ in self._by_segment(positions):
            segment.deleted_at[rows] = revision

    def _by_segment(self, positions: Ints) -> list[tuple[Segment, Ints, Bools | slice]]:
        """Groups positions by segment: the segment, its rows, and their indices in `positions`."""
        if len(self.segments) == 1 and len(positions):
            return [(self.segments[0], positions, slice(None))]
        owners = np.searchsorted(self.starts, positions, "right") - 1
        present, parts = np.bincount(owners).nonzero()[0].tolist(), []
        for owner in present:
            inside = owners == owner if present[1:] else slice(None)
            parts.append((self.segments[owner], positions[inside] - self.starts[owner], inside))
        return parts


@dataclass  # It is not frozen, since that would double the cost of making one.
class Selection:
    """Some cases of a snapshot, in a chosen order."""

    parts: list[tuple[Segment, Ints, Bools | slice]]
    count: int

    def ids(self) -> list[str]:
        return self._arranged([s.table.ids.texts(rows.tolist()) for s, rows, _ in self.parts])

    def id_strings(self) -> Strings:
        """The same as `ids`, but without making a Python object for each id."""
        parts = Strings.concat([segment.table.ids.take(rows) for segment, rows, _ in self.parts])
        return parts.take(self._order) if len(self.parts) > 1 else parts

    def id_digests(self) -> twins.Fingerprints:
        digests = np.empty(self.count, np.uint64)
        for segment, rows, places in self.parts:
            digests[places] = twins.digests(segment.table.ids)[rows]
        return digests

    def values(self, name: str) -> list[Any]:
        return self._arranged([s.table.column(name).at(rows).values() for s, rows, _ in self.parts])

    def all_values(self, names: Sequence[str]) -> dict[str, list[Any]]:
        if self.count > _FEW_ROWS or len(names) < 3:
            return {name: self.values(name) for name in names}
        parts = [segment.table.few_values(rows, names) for segment, rows, _ in self.parts]
        if len(parts) == 1:
            return parts[0]
        return {name: self._arranged([part[name] for part in parts]) for name in names}

    def created(self) -> Ints:
        created = np.empty(self.count, np.int64)
        for segment, rows, places in self.parts:
            created[places] = segment.created[rows]
        return created

    def numbers(self, name: str) -> Floats:
        """As `Column.numbers`, for an attribute without a pool."""
        numbers = np.empty(self.count)
        for segment, rows, places in self.parts:
            numbers[places] = segment.table.numbers(name, rows)
        return numbers

    def present(self, name: str) -> Bools:
        present = np.empty(self.count, np.bool_)
        for segment, rows, places in self.parts:
            present[places] = segment.table.column(name).at(rows).present
        return present

    def column(self, name: str) -> Column:
        parts = [segment.table.column(name).at(rows) for segment, rows, _ in self.parts]
        if len(parts) > 1:
            return Column.concat(parts).at(self._order)
        return parts[0] if parts else Column.blank(0)

    def table(self) -> Table:
        whole = Table.concat([segment.table.take(rows) for segment, rows, _ in self.parts])
        return whole.take(self._order) if len(self.parts) > 1 else whole

    @cached_property
    def _order(self) -> Ints:
        """Where each case is among the parts, when they are laid end to end."""
        order, start = np.empty(self.count, np.int64), 0
        for _, rows, places in self.parts:
            order[places] = np.arange(start, start + len(rows))
            start += len(rows)
        return order

    def _arranged(self, parts: list[list[Any]]) -> list[Any]:
        if len(parts) == 1:
            return parts[0]
        return list(map([*chain(*parts)].__getitem__, self._order.data))
