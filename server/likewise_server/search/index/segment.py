"""A run of cases with its own tree."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from likewise_server.cases.derived import Derived
from likewise_server.cases.table import Table
from likewise_server.kernels.arrays import Bools, Ints
from likewise_server.search.index import tree
from likewise_server.search.index.terms import SegmentArrays
from likewise_server.search.index.tree import Tree

NEVER = np.iinfo(np.int64).max


@dataclass(frozen=True, eq=False)
class Segment:
    """Some cases and their index. Only `deleted_at` ever changes.

    `deleted_at` has the revision at which each row was replaced or deleted. A new entry is always
    later than every published snapshot, so no reader sees a change.
    """

    table: Table
    created: Ints  # each case's place in the order of creation, which settles ties
    deleted_at: Ints
    tree: Tree
    rows: SegmentArrays
    split_on: frozenset[str]
    templates: dict[Any, Any] = field(default_factory=dict)
    by_model: Derived = field(default_factory=Derived)  # what predictions work out once, and keep

    @classmethod
    def of(
        cls, table: Table, created: Ints, compared: Collection[str], ordered: bool = False
    ) -> Self:
        """Indexes one or more cases, ordered so that the compared attributes prune well."""
        if not ordered and (order := tree.split_order(table, compared)) is not None:
            table, created = table.take(order), created[order]
        table.ids.prepare_search()
        return cls.under(tree.build(table.composed, created), table, created, compared)

    @classmethod
    def under(cls, built: Tree, table: Table, created: Ints, compared: Collection[str]) -> Self:
        """Makes a segment from a tree that was already built for these cases, in this order."""
        cells, deleted_at = table.composed.cells, np.full(len(table), NEVER)
        rows = SegmentArrays(cells, cells.view(np.float64), table.tags, created, deleted_at)
        return cls(table, created, deleted_at, built, rows, frozenset(compared))

    def with_table(self, table: Table) -> Self:
        """The same cases in the same order, with their values stored as in `table`."""
        if table is self.table:
            return self
        segment = self.of(table, self.created, self.split_on, ordered=True)
        segment.deleted_at[:] = self.deleted_at
        return segment

    def __len__(self) -> int:
        return len(self.created)

    @cached_property
    def size(self) -> int:
        """The bytes of memory that the cases and their index take."""
        return self.table.size + sum(a.nbytes for a in (self.created, self.deleted_at, *self.tree))

    @property
    def derived_size(self) -> int:
        """The bytes of memory that measures and models have cached for this segment's values."""
        return self.by_model.size + sum(pool.derived_size for pool in self.table.pools)

    def live(self, revision: int) -> Bools:
        return self.deleted_at > revision
