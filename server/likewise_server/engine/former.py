"""The values that cases had before they were edited or deleted, while an erasure may need them."""

from dataclasses import dataclass
from typing import Self

from likewise_server.cases.retyping import retyped_table
from likewise_server.cases.schema import Schema
from likewise_server.cases.table import Table


@dataclass(frozen=True)
class FormerCases:
    """Earlier values of cases, kept so that an erasure can find the queries that describe them.

    A case that was edited several times has several rows. `service/writes/former_cases.py` drops
    the rows that no query describes.
    """

    pruned: Table | None = None  # the rows that pruning kept, because a query describes them
    unpruned: tuple[Table, ...] = ()

    def table(self) -> Table:
        return Table.concat([*filter(None, [self.pruned]), *self.unpruned])

    def with_more(self, table: Table) -> Self:
        return type(self)(self.pruned, (*self.unpruned, table)) if len(table) else self

    def retyped(self, old: Schema, new: Schema) -> Self:
        pruned = self.pruned and retyped_table(self.pruned, old, new)
        return type(self)(pruned, tuple(retyped_table(each, old, new) for each in self.unpruned))

    def since(self, earlier: Self) -> Table | None:
        """Returns the rows added since `earlier`, or None if rows were also removed since then."""
        count = len(earlier.unpruned)
        is_extension = self.pruned is earlier.pruned and self.unpruned[:count] == earlier.unpruned
        return Table.concat(self.unpruned[count:]) if is_extension else None
