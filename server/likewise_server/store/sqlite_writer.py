"""The connection that writes to SQLite, and never leaves the disk too full to free space.

A commit goes to SQLite's write-ahead log (WAL), and is copied to the file later. If the file
cannot grow by then, the WAL cannot be emptied, and there is no room even to delete.
"""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from likewise_server import deadlines
from likewise_server.store.log import Aim
from likewise_server.store.room import NoRoom, Room, size_of
from likewise_server.store.sqlite_tables import SqliteTables
from likewise_server.store.store import LONGEST_WAIT_SECONDS

_MOST_OWED_BYTES = 512 << 10  # well within the reserve, should another program fill the disk
_CACHE_BYTES = 2 << 20  # of a transaction, at most this much has yet to reach the WAL


class Writer:
    """For one thread of one process at a time."""

    def __init__(self, db: sqlite3.Connection, path: Path, room: Room) -> None:
        self._db, self._path, self._room = db, path, room
        self.may_hold_removed = True  # the WAL, or the pages of the file that it replaces
        # In WAL mode, only FULL keeps a commit through a power cut.
        db.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
            "PRAGMA journal_size_limit = 16000000; PRAGMA secure_delete = ON;"
            f"PRAGMA busy_timeout = {deadlines.POLL_SECONDS * 1000:.0f};"
        )

    @contextmanager
    def transaction(self) -> Iterator[SqliteTables]:
        db, room, owed = self._db, self._room, 0
        if is_tight := room.is_tight:
            self.empty_wal()
        db.execute(f"PRAGMA wal_autocheckpoint = {0 if is_tight else 1000}")
        self._begin()
        try:
            is_stuck = room.was_refused and self._owed() > _MOST_OWED_BYTES
            changes, tables = db.total_changes, SqliteTables(db, 0 if is_tight else room.free)
            yield tables
            if tables.aim is Aim.FREE:
                if room.is_tight:
                    room.release(Aim.FREE)
            elif db.total_changes > changes:
                owed = self._owed()
                self._make_room(tables.aim, owed, is_stuck)
            db.execute("COMMIT")
            self.may_hold_removed |= tables.has_removed or tables.aim is Aim.FREE
        except sqlite3.DatabaseError as error:
            room.was_refused |= is_full(error)
            raise
        finally:
            if db.in_transaction:
                db.execute("ROLLBACK")
            if is_tight or room.is_tight:
                self.empty_wal()
            elif owed > _MOST_OWED_BYTES:
                self._copy_wal("PASSIVE")

    def has_garbage(self) -> bool:
        return SqliteTables(self._db).has_garbage()

    def empty_wal(self) -> None:
        """Unless a reader such as a backup needs it, or the file has no room to take it."""
        room = self._room
        room.refill()
        # An attempt that fails would keep whatever room there was.
        with suppress(sqlite3.OperationalError):
            if (owed := self._owed()) <= room.open_to(Aim.FREE):
                if owed > room.free:
                    room.release(Aim.FREE)
                self.may_hold_removed &= not self._copy_wal("TRUNCATE")
        room.refill()

    def _copy_wal(self, mode: str) -> bool:
        try:
            return not self._db.execute(f"PRAGMA wal_checkpoint({mode})").fetchone()[0]
        except sqlite3.DatabaseError as error:  # what was committed is safe in the WAL
            self._room.was_refused |= is_full(error)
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

    def _make_room(self, aim: Aim, owed: int, is_stuck: bool) -> None:
        """`is_stuck` if the file has failed to take earlier commits, whatever room shows."""
        room = self._room
        if aim is Aim.ADD and (is_stuck or not room.refill()):
            raise NoRoom
        if room.is_tight:
            room.release(aim)
        if owed + min(owed, _CACHE_BYTES) > room.free:
            raise NoRoom
        room.was_refused &= aim is not Aim.ADD

    def _owed(self) -> int:
        """By how many bytes the file has to grow to take the WAL."""
        pages, size = (
            self._db.execute(f"PRAGMA page_{n}").fetchone()[0] for n in ("count", "size")
        )
        return max(int(pages * size) - size_of(self._path), 0)


def is_full(error: sqlite3.DatabaseError) -> bool:
    name = getattr(error, "sqlite_errorname", "")
    return name in ("SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_SHMSIZE")
