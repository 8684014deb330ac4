"""What SQLite does its own way, so that a deletion needs little room however much it frees."""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from likewise_server.store.log import WriteKind
from likewise_server.store.tables import FORGOTTEN, Tables, key_of

_SMALL_BYTES = 256 << 10
_REPLIES_AT_ONCE = 100  # each may lie on pages of its own
_PAGES_AT_ONCE = 64
_NEVER = 1e18  # the time of a FORGOTTEN mark, by which it is found and never pruned


class SqliteTables(Tables):
    """`room` is how many bytes the transaction can count on."""

    def __init__(self, db: sqlite3.Connection, room: int = 0) -> None:
        super().__init__(db)
        self._room = room

    def remember(self, case_base: str, request: str, reply: Mapping[str, Any]) -> None:
        forgotten = "DELETE FROM replies WHERE case_base = ? AND request = ?"
        self.db.execute(forgotten, (key_of(case_base), key_of(request)))
        super().remember(case_base, request, reply)

    def forget_replies(self, case_base: str) -> None:
        many = f"SELECT 1 FROM replies WHERE case_base = ? LIMIT 1 OFFSET {_REPLIES_AT_ONCE}"
        if self.db.execute(many, (key_of(case_base),)).fetchone():
            mark = (key_of(case_base), FORGOTTEN, _NEVER)
            self.db.execute("INSERT OR REPLACE INTO replies VALUES (?, ?, ?, '')", mark)
        else:
            super().forget_replies(case_base)

    def has_garbage(self) -> bool:
        return super().has_garbage() or bool(self._forgotten() or self._free_pages())

    def sweep(self) -> None:
        self.aim = WriteKind.FREE
        if super().has_garbage():
            super().sweep()
        elif mark := self._forgotten():
            self.db.execute(  # the plus keeps to the order of the rows, so the mark goes last
                "DELETE FROM replies WHERE rowid IN (SELECT rowid FROM replies WHERE "
                f"+case_base = ? AND rowid <= ? ORDER BY rowid LIMIT {_REPLIES_AT_ONCE})",
                mark,
            )
        else:
            self.vacuum(_PAGES_AT_ONCE * (4 if self._room else 1))

    def vacuum(self, pages: int) -> None:
        """Fills free pages from the file's end, and cuts that off."""
        for _ in range(min(pages, self._free_pages())):
            self.db.execute("PRAGMA incremental_vacuum(1)").close()

    @contextmanager
    def deleting(self, size: int) -> Iterator[None]:
        """Zeroing what is deleted takes as much room as it frees. Without that room, the pages
        are left to `vacuum`, which overwrites them or cuts them off.
        """
        if size > max(_SMALL_BYTES, self._room // 2):
            self.db.execute("PRAGMA secure_delete = FAST")
        try:
            yield
        finally:
            self.db.execute("PRAGMA secure_delete = ON")

    def _forgotten(self) -> tuple[str, int] | None:
        query = "SELECT case_base, rowid FROM replies WHERE time = ? LIMIT 1"
        mark: tuple[str, int] | None = self.db.execute(query, (_NEVER,)).fetchone()
        return mark

    def _free_pages(self) -> int:
        return int(self.db.execute("PRAGMA freelist_count").fetchone()[0])
