"""The log in one SQLite file."""

import os
import sqlite3
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext, suppress
from pathlib import Path

from likewise_server.errors import Error, FailedPrecondition, ResourceExhausted, Unavailable
from likewise_server.runtime import deadlines
from likewise_server.runtime.deadlines import regardless
from likewise_server.runtime.turns import Turns
from likewise_server.store.disk_space import DiskFull, DiskSpace, size_of
from likewise_server.store.folder import (
    FILE_NAME,
    PRIVATE,
    check_restored,
    create_if_new,
    make_private,
)
from likewise_server.store.folder_lock import locked
from likewise_server.store.log import Head, WriteKind
from likewise_server.store.migrations import migrate
from likewise_server.store.sqlite_tables import SqliteTables
from likewise_server.store.sqlite_writer import CACHE_BYTES, Writer, is_full
from likewise_server.store.store import LONGEST_WAIT_SECONDS, Store, check_format
from likewise_server.store.tables import Damage, Tables
from likewise_server.store.worker_locks import WorkerLocks

_POLL_SECONDS = 0.02
_BACKUP_PAGES = 4096  # How many pages a backup copies between checks of the caller's deadline.
_LEAST_BYTES = 256 << 10  # The least free space that fits the WAL's index file and a first commit.


class SqliteStore(Store):
    """A store in a data folder.

    The first process to open the folder locks and migrates it. That process's workers then open the
    folder with `is_shared`. If the store is a temporary copy of a backup, `copy_of` names the
    original file, which error messages then refer to.
    """

    def __init__(
        self, folder: Path, *, is_shared: bool = False, copy_of: Path | None = None
    ) -> None:
        self._path, self._wal = folder / FILE_NAME, folder / f"{FILE_NAME}-wal"
        self._disk = DiskSpace(folder)
        super().__init__(str(copy_of or self._path), is_shared=is_shared)
        self._writers, self._readers = Turns(), Turns()
        with ExitStack() as opened, self._translating_errors():
            if is_shared:
                self._locks = opened.enter_context(closing(WorkerLocks(folder)))
            else:
                opened.enter_context(locked(folder))
                self._prepare()
            # Closing this descriptor drops all of this process's SQLite locks on the file. So it is
            # closed only after the connections. A shared store never closes it, because the
            # supervisor's process may have other connections to the file.
            descriptor = self._usable_by_append()
            if not is_shared:
                opened.callback(os.close, descriptor)
            db, self._reader, self._watcher = (
                opened.enter_context(closing(self._connect())) for _ in range(3)
            )
            if not is_shared:
                self._check(db)
            self._writer = Writer(db, self._path, descriptor, self._disk)
            if not is_shared:
                with self._writing() as tables:
                    tables.write_kind = WriteKind.FREE
                    migrate(tables)
                self._remove_leftovers()
            self._opened = opened.pop_all()

    def close(self) -> None:
        super().close()
        with regardless(), self._writers.taken(), self._readers.taken():
            self._opened.close()

    @contextmanager
    def reading(self) -> Iterator[Tables]:
        with self._readers.taken(), self._translating_errors():
            self._reader.execute("BEGIN")
            try:
                yield Tables(self._reader)
            finally:
                self._reader.rollback()

    @contextmanager
    def writing(self) -> Iterator[Tables]:
        if self._disk.is_tight:
            self._reclaim()
        with self._writing() as tables:
            yield tables

    def watch(self) -> Head:
        time.sleep(_POLL_SECONDS)
        with self._translating_errors():
            return Tables(self._watcher).head

    def shrink(self) -> bool:
        """Frees the space of removed records, and empties the WAL so that no copy of them remains.

        Returns False if the WAL could not be emptied, as when a backup is still reading it.
        """
        while self._has_garbage():
            deadlines.check()
            with self._writing() as tables:
                tables.sweep()
        if self._writer.may_hold_removed:
            with self._turn_to_write():
                self._writer.empty_wal()
        return not self._writer.may_hold_removed

    def size(self) -> int:
        return size_of(self._path) + size_of(self._wal)

    def backup(self) -> Iterator[bytes]:
        copy = self._path.with_name(f"backup-{uuid.uuid4().hex}.tmp")
        try:
            # If this fails, SQLite fails below too, and that error gets a helpful message.
            with suppress(OSError):
                copy.touch(PRIVATE)
            with (
                self._translating_errors(),
                closing(self._connect()) as db,
                closing(sqlite3.connect(copy)) as target,
            ):
                target.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
                # Copy within one read transaction. Otherwise every write would restart the backup.
                db.executescript("BEGIN; SELECT * FROM head")
                db.backup(target, pages=_BACKUP_PAGES, progress=lambda *_: deadlines.check())
            yield from blocks_of(copy)
        finally:
            copy.unlink(missing_ok=True)

    def _try_lock(self, key: int) -> bool:
        return self._locks.try_lock(key)

    def _unlock(self, key: int) -> None:
        self._locks.unlock(key)

    def _refuse_if_too_large(self, size: int, write_kind: WriteKind) -> None:
        if size > self._disk.usable_by(write_kind):
            self._reclaim()
            if size > self._disk.usable_by(write_kind):
                self.failures += 1
                raise _full()

    def _reclaim(self) -> None:
        with suppress(ResourceExhausted):
            self.shrink()

    def _has_garbage(self) -> bool:
        with self._writers.taken(), self._translating_errors():
            return self._writer.has_garbage()

    @contextmanager
    def _writing(self) -> Iterator[SqliteTables]:
        with self._turn_to_write(), self._writer.transaction() as tables:
            yield tables

    @contextmanager
    def _turn_to_write(self) -> Iterator[None]:
        among_workers = self._locks.turn_to_write() if self.is_shared else nullcontext()
        with self._writers.taken(), among_workers, self._translating_errors():
            yield

    def _connect(self) -> sqlite3.Connection:
        # The VFS unix-excl keeps the WAL's index in memory, so it works on a full disk. In return,
        # no other process can open the database.
        alone = f"{self._path.absolute().as_uri()}?vfs=unix-excl"
        return sqlite3.connect(
            self._path if self.admits_workers else alone,
            LONGEST_WAIT_SECONDS,
            isolation_level=None,
            check_same_thread=False,
            uri=not self.admits_workers,
        )

    def _usable_by_append(self) -> int:
        try:
            return os.open(self._path, os.O_WRONLY | os.O_APPEND)
        except OSError as error:
            raise Unavailable(f"The store {self._path} failed: {error.strerror}.") from None

    def _prepare(self) -> None:
        make_private(self._path)
        check_restored(self._path.parent)
        for leftover in self._path.parent.glob("backup-*.tmp*"):
            leftover.unlink()
        if self._disk.is_tight:
            self._disk.release(WriteKind.FREE, _LEAST_BYTES + size_of(self._wal) + CACHE_BYTES)
        create_if_new(self._path)
        # On a full disk, the WAL's index cannot be a file. See `_connect`.
        self.admits_workers = self._disk.free >= _LEAST_BYTES or os.name != "posix"

    def _check(self, db: sqlite3.Connection) -> None:
        version = Tables(db).format_version
        check_format(self.name, version)
        if version < 1:
            raise Damage("it is empty, or not a Likewise store")
        (verdict,) = db.execute("PRAGMA quick_check(1)").fetchone()
        if verdict != "ok":
            raise Damage(verdict.splitlines()[-1])
        Tables(db).check_whole()

    def _remove_leftovers(self) -> None:
        # On a full disk, skip the clean-up, so that the store can still be read.
        with suppress(ResourceExhausted), self._writing() as tables:
            for blob in tables.unused_blobs():
                tables.discard(blob)
        self._reclaim()

    def _damaged(self, reason: object) -> Error:
        return FailedPrecondition(
            f"{self.name} is damaged ({reason}). Restore a backup into a new folder."
        )

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except Damage as damage:
            raise self._damaged(damage) from None
        except DiskFull:
            self.failures += 1
            raise _full() from None
        except sqlite3.DatabaseError as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise self._damaged(error) from None
            if code == sqlite3.SQLITE_ERROR and "no such" in str(error):
                raise self._damaged(error) from None
            self.failures += 1
            if is_full(error):
                raise _full() from None
            if isinstance(error, sqlite3.OperationalError):
                raise Unavailable(f"The store {self._path} failed: {error}.") from None
            raise


def _full() -> Error:
    return ResourceExhausted("The server's disk is full, or failing. Nothing was stored.")


def blocks_of(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        yield from iter(lambda: file.read(1 << 20), b"")
