"""The connection that writes to SQLite, and never leaves the disk too full to free space.

A commit goes to SQLite's write-ahead log (WAL), and is copied to the file later. If the file
could not grow by then, the WAL could not be emptied, and there would be no room even to delete. So
the file grows before the commit. Only a deletion may leave a little of that for later.
"""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from likewise_server.runtime import deadlines
from likewise_server.store.disk_space import DiskSpace, NoRoom, size_of
from likewise_server.store.log import WriteKind
from likewise_server.store.sqlite_tables import SqliteTables
from likewise_server.store.store import LONGEST_WAIT_SECONDS

_MOST_OWED_BYTES = 512 << 10  # well within the reserve, should another program fill the disk
CACHE_BYTES = 2 << 20  # of a transaction, at most this much has yet to reach the WAL
_SPARE_BYTES = 64 << 10  # for the file system's own records


class Writer:
    """For one thread of one process at a time. `descriptor` appends to the database's file."""

    def __init__(
        self, db: sqlite3.Connection, path: Path, descriptor: int, room: DiskSpace
    ) -> None:
        self._db, self._path, self._descriptor, self._room = db, path, descriptor, room
        self._grown_from: int | None = None  # the file's size before an open transaction grew it
        self.may_hold_removed = True  # the WAL, or the pages of the file that it replaces
        # In WAL mode, only FULL keeps a commit through a power cut.
        db.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
            "PRAGMA journal_size_limit = 16000000; PRAGMA secure_delete = ON;"
            f"PRAGMA busy_timeout = {deadlines.POLL_SECONDS * 1000:.0f};"
        )

    @contextmanager
    def transaction(self) -> Iterator[SqliteTables]:
        db, room = self._db, self._room
        if is_tight := room.is_tight:
            self.empty_wal()
        db.execute(f"PRAGMA wal_autocheckpoint = {0 if is_tight else 1000}")
        self._begin()
        try:
            changes, tables = db.total_changes, SqliteTables(db, 0 if is_tight else room.free)
            yield tables
            if tables.aim is WriteKind.FREE:
                room.release(WriteKind.FREE, CACHE_BYTES)
            elif db.total_changes > changes:
                self._make_room(tables.aim)
            db.execute("COMMIT")
            self._grown_from = None
            self.may_hold_removed |= tables.has_removed or tables.aim is WriteKind.FREE
        except sqlite3.DatabaseError as error:
            if is_full(error):
                room.note_refusal()
            raise
        finally:
            if db.in_transaction:
                db.execute("ROLLBACK")
            self._undo_growth()
            if is_tight or room.is_tight:
                self.empty_wal()

    def has_garbage(self) -> bool:
        return SqliteTables(self._db).has_garbage()

    def empty_wal(self) -> None:
        """Unless a reader such as a backup needs it, or the file has no room to take it."""
        room = self._room
        room.refill()
        # An attempt that fails would keep whatever room there was.
        with suppress(sqlite3.OperationalError):
            if (owed := self._owed()) <= room.open_to(WriteKind.FREE):
                if owed:
                    room.release(WriteKind.FREE, owed + _SPARE_BYTES)
                self.may_hold_removed &= not self._copy_wal()
        room.refill()

    def _copy_wal(self) -> bool:
        try:
            return not self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
        except sqlite3.DatabaseError as error:  # what was committed is safe in the WAL
            if is_full(error):
                self._room.note_refusal()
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

    def _make_room(self, aim: WriteKind) -> None:
        room, owed = self._room, self._owed()
        if aim is WriteKind.ADD and not room.refill():
            raise NoRoom
        room.release(aim, owed + CACHE_BYTES)
        if owed + min(owed, CACHE_BYTES) > room.free:
            raise NoRoom
        if owed > (0 if aim is WriteKind.ADD else _MOST_OWED_BYTES):
            self._grow(owed)
        room.has_hidden_limit &= aim is not WriteKind.ADD

    def _grow(self, size: int) -> None:
        """Appends zeros, which SQLite ignores until it copies the WAL's pages over them."""
        self._grown_from = size_of(self._path)
        try:
            while size:
                size -= os.write(self._descriptor, bytes(min(size, CACHE_BYTES)))
        except OSError:
            self._room.note_refusal()
            raise NoRoom from None

    def _undo_growth(self) -> None:
        """Gives back the room of a transaction that failed, but never that of a committed page."""
        before, self._grown_from = self._grown_from, None
        if before is not None and (kept := max(before, self._size())) < size_of(self._path):
            os.ftruncate(self._descriptor, kept)

    def _owed(self) -> int:
        """By how many bytes the file has to grow to take the WAL."""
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
