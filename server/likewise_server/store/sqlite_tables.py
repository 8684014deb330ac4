"""The log's tables in SQLite, where even a large deletion must need only a little disk space."""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from likewise_server.store.log import WriteKind
from likewise_server.store.tables import FORGOTTEN, Tables, key_of

_SMALL_BYTES = 256 << 10
# Replies are deleted in small groups, because each reply may touch pages of its own.
_REPLIES_AT_ONCE = 100
_PAGES_AT_ONCE = 64
# The time that a FORGOTTEN mark is stored with. It identifies the marks, and lies so far ahead that
# a mark never expires.
_NEVER = 1e18


class SqliteTables(Tables):
    """The tables of one SQLite transaction, which can count on `free_bytes` of disk space."""

    def __init__(self, db: sqlite3.Connection, free_bytes: int = 0) -> None:
        super().__init__(db)
        self._free_bytes = free_bytes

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
        self.write_kind = WriteKind.FREE
        if super().has_garbage():
            super().sweep()
        elif mark := self._forgotten():
            # The + keeps SQLite off the index, so rows go in rowid order and the mark is deleted
            # last.
            self.db.execute(
                "DELETE FROM replies WHERE rowid IN (SELECT rowid FROM replies WHERE "
                f"+case_base = ? AND rowid <= ? ORDER BY rowid LIMIT {_REPLIES_AT_ONCE})",
                mark,
            )
        else:
            self._vacuum(_PAGES_AT_ONCE * (4 if self._free_bytes else 1))

    def _vacuum(self, pages: int) -> None:
        """Moves up to `pages` pages from the file's end into free pages, and shortens the file."""
        for _ in range(min(pages, self._free_pages())):
            self.db.execute("PRAGMA incremental_vacuum(1)").close()

    @contextmanager
    def deleting(self, size: int) -> Iterator[None]:
        """Decides whether a deletion of `size` bytes overwrites the deleted data with zeros.

        Zeroing writes as many bytes to the WAL as the deletion frees. If the disk lacks that space,
        the freed pages are left for `_vacuum`, which later overwrites them or cuts them off.
        """
        if size > max(_SMALL_BYTES, self._free_bytes // 2):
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
