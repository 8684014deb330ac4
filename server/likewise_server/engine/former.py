"""The values that cases had before they were edited or deleted, while an erasure may need them."""

from dataclasses import dataclass
from typing import Self

from likewise_server.cases.table import Table


@dataclass(frozen=True)
class FormerCases:
    """An id may have several rows. `service/writes/former_cases.py` prunes them."""

    pruned: Table | None = None  # a query in feedback describes each of these
    unpruned: tuple[Table, ...] = ()

    def table(self) -> Table:
        return Table.concat([*filter(None, [self.pruned]), *self.unpruned])

    def with_more(self, table: Table) -> Self:
        return type(self)(self.pruned, (*self.unpruned, table)) if len(table) else self

    def since(self, earlier: Self) -> Table | None:
        """Those that were added since then, or None if some were also removed."""
        count = len(earlier.unpruned)
        is_extension = self.pruned is earlier.pruned and self.unpruned[:count] == earlier.unpruned
        return Table.concat(self.unpruned[count:]) if is_extension else None
