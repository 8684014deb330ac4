"""The rules for an import into an existing case base. By default, an import removes nothing."""

from dataclasses import dataclass
from typing import Any, Literal

from likewise_server.errors import InvalidArgument

DEFAULT_MAX_DELETED = 0.5
FREELY_DELETED = 20  # a sync may always delete this many cases, whatever `max_deleted` says

ImportMode = Literal["insert", "upsert", "update", "sync"]


@dataclass(frozen=True)
class ImportRules:
    """What an import may do.

    The mode `upsert` adds new cases and merges values into existing cases. `insert` only adds,
    `update` only merges, and `sync` makes the case base equal to the imported rows.
    """

    mode: ImportMode = "upsert"
    dry_run: bool = False
    append: bool = False  # rows without ids are added, even if the case base has cases
    clear_empty: bool = False  # an empty cell empties the stored value, as it does in a sync
    replace: bool = False  # cases are replaced whole, so what the rows lack is emptied
    changed: str = ""  # a row is left out if this attribute is less than in its stored case
    # The remaining fields apply only to a sync.
    where: Any = None  # only the cases that pass this filter may be deleted
    allow_empty: bool = False
    # The greatest share of the cases that pass `where` that the sync may delete.
    max_deleted: float | None = None
    erase: bool = False

    def check(self) -> None:
        of_sync = self.where is not None or self.max_deleted is not None
        if self.mode != "sync" and (of_sync or self.allow_empty or self.erase):
            raise InvalidArgument(
                "where, allow_empty, max_deleted and erase are for a sync alone.", "mode"
            )
        if self.max_deleted is not None and not 0 <= self.max_deleted <= 1:
            raise InvalidArgument(
                f"max_deleted is {self.max_deleted:g}, but it is a share from 0 to 1.",
                "max_deleted",
            )
