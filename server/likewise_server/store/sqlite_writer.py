"""The connection that writes to SQLite. It never leaves the disk too full for a deletion.

A commit goes to SQLite's write-ahead log (WAL), and is copied to the database file later. If the
file could not grow by then, the WAL could never be emptied, and even deletions would fail. So the
file is grown before each commit. Only a deletion may put off a small part of that growth.
"""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from likewise_server.runtime import deadlines
from likewise_server.store.disk_space import DiskFull, DiskSpace, size_of
from likewise_server.store.log import WriteKind
from likewise_server.store.sqlite_tables import SqliteTables
from likewise_server.store.store import LONGEST_WAIT_SECONDS

# How much growth of the file a deletion may put off. The reserve covers this amount easily, even if
# another program fills the disk in the meantime.
_MOST_DEFERRED_BYTES = 512 << 10
# The size of SQLite's page cache. At most this much of an open transaction is not yet in the WAL.
CACHE_BYTES = 2 << 20
_SPARE_BYTES = 64 << 10  # A margin for the file system's own bookkeeping.


class Writer:
    """Runs write transactions. Only one thread of one process may use the writer at a time.

    `descriptor` is the database file, opened for appending.
    """

    def __init__(
        self, db: sqlite3.Connection, path: Path, descriptor: int, disk: DiskSpace
    ) -> None:
        self._db, self._path, self._descriptor, self._disk = db, path, descriptor, disk
        # The file's size before the open transaction grew it, or None if it has not grown.
        self._grown_from: int | None = None
        # Whether deleted data may still be in the WAL, or in file pages that the WAL has yet to
        # replace.
        self.may_hold_removed = True
        # In WAL mode, only FULL keeps a commit through a power cut.
        db.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
            "PRAGMA journal_size_limit = 16000000; PRAGMA secure_delete = ON;"
            f"PRAGMA busy_timeout = {deadlines.POLL_SECONDS * 1000:.0f};"
        )

    @contextmanager
    def transaction(self) -> Iterator[SqliteTables]:
        db, disk = self._db, self._disk
        if is_tight := disk.is_tight:
            self.empty_wal()
        db.execute(f"PRAGMA wal_autocheckpoint = {0 if is_tight else 1000}")
        self._begin()
        try:
            changes, tables = db.total_changes, SqliteTables(db, 0 if is_tight else disk.free)
            yield tables
            if tables.write_kind is WriteKind.FREE:
                disk.release(WriteKind.FREE, CACHE_BYTES)
            elif db.total_changes > changes:
                self._allocate(tables.write_kind)
            db.execute("COMMIT")
            self._grown_from = None
            self.may_hold_removed |= tables.has_removed or tables.write_kind is WriteKind.FREE
        except sqlite3.DatabaseError as error:
            if is_full(error):
                disk.note_refusal()
            raise
        finally:
            if db.in_transaction:
                db.execute("ROLLBACK")
            self._undo_growth()
            if is_tight or disk.is_tight:
                self.empty_wal()

    def has_garbage(self) -> bool:
        return SqliteTables(self._db).has_garbage()

    def empty_wal(self) -> None:
        """Copies the WAL into the database file and truncates the WAL.

        The WAL stays if a reader such as a backup still needs it, or if the file has no space to
        grow.
        """
        disk = self._disk
        disk.refill()
        # Check first that the copy fits. A copy that failed halfway would use up the last free
        # space.
        with suppress(sqlite3.OperationalError):
            if (growth := self._growth_needed()) <= disk.usable_by(WriteKind.FREE):
                if growth:
                    disk.release(WriteKind.FREE, growth + _SPARE_BYTES)
                self.may_hold_removed &= not self._copy_wal()
        disk.refill()

    def _copy_wal(self) -> bool:
        try:
            return not self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
        except sqlite3.DatabaseError as error:
            # A failed copy loses nothing, because the commits are still in the WAL.
            if is_full(error):
                self._disk.note_refusal()
            return False

    def _begin(self) -> None:
        end = time.monotonic() + LONGEST_WAIT_SECONDS
        while not self._db.in_transaction:
            try:
                self._db.execute("BEGIN IMMEDIATE")
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > end:
                    raise
                deadlines.check()

    def _allocate(self, write_kind: WriteKind) -> None:
        disk, growth = self._disk, self._growth_needed()
        if write_kind is WriteKind.ADD and not disk.refill():
            raise DiskFull
        disk.release(write_kind, growth + CACHE_BYTES)
        if growth + min(growth, CACHE_BYTES) > disk.free:
            raise DiskFull
        if growth > (0 if write_kind is WriteKind.ADD else _MOST_DEFERRED_BYTES):
            self._grow(growth)
        disk.has_hidden_limit &= write_kind is not WriteKind.ADD

    def _grow(self, size: int) -> None:
        """Appends zeros, which SQLite ignores until it copies the WAL's pages over them."""
        self._grown_from = size_of(self._path)
        try:
            while size:
                size -= os.write(self._descriptor, bytes(min(size, CACHE_BYTES)))
        except OSError:
            self._disk.note_refusal()
            raise DiskFull from None

    def _undo_growth(self) -> None:
        """Shrinks the file again after a failed transaction, but never cuts off a
        committed page.
        """
        before, self._grown_from = self._grown_from, None
        if before is not None and (kept := max(before, self._size())) < size_of(self._path):
            os.ftruncate(self._descriptor, kept)

    def _growth_needed(self) -> int:
        """How many bytes the database file must grow by before the WAL can be copied into it."""
        return max(self._size() - size_of(self._path), 0)

    def _size(self) -> int:
        """The bytes of all the database's pages, whether in the file or in the WAL."""
        pages, size = (
            self._db.execute(f"PRAGMA page_{n}").fetchone()[0] for n in ("count", "size")
        )
        return int(pages * size)


def is_full(error: sqlite3.DatabaseError) -> bool:
    name = getattr(error, "sqlite_errorname", "")
    return name in ("SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_SHMSIZE")
