"""The log in one SQLite file."""

import sqlite3
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from pathlib import Path

from likewise_server.errors import Error, FailedPrecondition, ResourceExhausted, Unavailable
from likewise_server.store.folder import claim, create_if_new
from likewise_server.store.log import Head, Record
from likewise_server.store.migrations import migrate
from likewise_server.store.store import Store, check_format
from likewise_server.store.tables import Damage, Tables

FILE_NAME = "likewise.db"

_POLL_SECONDS = 0.02
_BUSY_SECONDS = 60  # for another worker's write


class SqliteStore(Store):
    """The process that opens a folder claims and migrates it. Workers then open it `is_shared`.

    `copy_of` is the file that messages blame for damage, if this is a temporary copy of it.
    """

    def __init__(
        self, folder: Path, *, is_shared: bool = False, copy_of: Path | None = None
    ) -> None:
        self._path, self._may_hold_removed = folder / FILE_NAME, False
        super().__init__(str(copy_of or self._path), is_shared=is_shared)
        self._writer_lock, self._reader_lock = threading.Lock(), threading.Lock()
        with ExitStack() as opened, self._explained():
            if is_shared:
                self._lock_file = opened.enter_context((folder / "worker-locks").open("wb"))
            else:
                opened.enter_context(closing(claim(folder)))
                create_if_new(self._path)
            self._writer, self._reader, self._watcher = (
                opened.enter_context(closing(self._connect())) for _ in range(3)
            )
            if not is_shared:
                self._check()
            # In WAL mode, only FULL keeps a commit through a power cut.
            self._writer.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
                "PRAGMA journal_size_limit = 16000000; PRAGMA secure_delete = ON;"
            )
            if not is_shared:
                with self.writing() as tables:
                    migrate(tables)
                self._remove_leftovers()
            self._opened = opened.pop_all()

    def close(self) -> None:
        with self._writer_lock, self._reader_lock:
            self._opened.close()

    def reading(self) -> AbstractContextManager[Tables]:
        return self._transaction(self._reader, self._reader_lock, "BEGIN")

    def writing(self) -> AbstractContextManager[Tables]:
        return self._transaction(self._writer, self._writer_lock, "BEGIN IMMEDIATE")

    def watch(self) -> Head:
        time.sleep(_POLL_SECONDS)
        with self._explained():
            return Tables(self._watcher).head

    def checkpoint(self, record: Record, as_of: Head) -> None:
        super().checkpoint(record, as_of)
        self._may_hold_removed = True

    def shrink(self) -> bool:
        """It leaves no copy of what was removed, unless a reader such as a backup holds it."""
        db = self._writer
        with self._writer_lock, self._explained():
            if self._may_hold_removed or db.execute("PRAGMA freelist_count").fetchone()[0]:
                db.executescript("PRAGMA incremental_vacuum; PRAGMA busy_timeout = 0")
                try:
                    is_busy = db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
                finally:
                    db.execute(f"PRAGMA busy_timeout = {_BUSY_SECONDS * 1000}")
                self._may_hold_removed = bool(is_busy)
        return not self._may_hold_removed

    def size(self) -> int:
        files = (self._path, self._path.with_name(f"{FILE_NAME}-wal"))
        return sum(file.stat().st_size for file in files if file.exists())

    def backup(self) -> Iterator[bytes]:
        copy = self._path.with_name(f"backup-{uuid.uuid4().hex}.tmp")
        try:
            with (
                self._explained(),
                closing(self._connect()) as db,
                closing(sqlite3.connect(copy)) as target,
            ):
                target.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
                db.backup(target)
            yield from blocks_of(copy)
        finally:
            copy.unlink(missing_ok=True)

    def _try_lock(self, key: int) -> bool:
        import fcntl  # here, because Windows lacks it; only workers need it

        try:
            fcntl.lockf(self._lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, key)
        except (BlockingIOError, PermissionError):
            return False
        return True

    def _unlock(self, key: int) -> None:
        import fcntl

        fcntl.lockf(self._lock_file, fcntl.LOCK_UN, 1, key)

    @contextmanager
    def _transaction(
        self, db: sqlite3.Connection, lock: threading.Lock, begin: str
    ) -> Iterator[Tables]:
        with lock, self._explained():
            db.execute(begin)
            try:
                yield Tables(db)
                db.execute("COMMIT")
            finally:
                if db.in_transaction:
                    db.execute("ROLLBACK")

    def _connect(self) -> sqlite3.Connection:
        return sqlite3.connect(
            self._path, _BUSY_SECONDS, isolation_level=None, check_same_thread=False
        )

    def _check(self) -> None:
        version = Tables(self._writer).format_version
        check_format(self.name, version)
        if version < 1:
            raise Damage("it is empty, or not a Likewise store")
        (verdict,) = self._writer.execute("PRAGMA quick_check(1)").fetchone()
        if verdict != "ok":
            raise Damage(verdict.splitlines()[-1])
        Tables(self._writer).check_whole()

    def _remove_leftovers(self) -> None:
        for leftover in self._path.parent.glob("backup-*.tmp*"):
            leftover.unlink()
        self._writer.execute(
            "DELETE FROM chunks WHERE NOT EXISTS (SELECT 1 FROM log WHERE blob = chunks.blob)"
        )

    def _damaged(self, reason: object) -> Error:
        return FailedPrecondition(
            f"{self.name} is damaged ({reason}). Restore a backup into a new folder."
        )

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except Damage as damage:
            raise self._damaged(damage) from None
        except sqlite3.DatabaseError as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise self._damaged(error) from None
            if code == sqlite3.SQLITE_ERROR and "no such" in str(error):
                raise self._damaged(error) from None
            self.failures += 1
            if (
                code == sqlite3.SQLITE_FULL
                or getattr(error, "sqlite_errorname", "") == "SQLITE_IOERR_WRITE"
            ):
                raise ResourceExhausted(
                    "The server's disk is full, or failing. Nothing was stored."
                ) from None
            if isinstance(error, sqlite3.OperationalError):
                raise Unavailable(f"The store {self._path} failed: {error}.") from None
            raise


def blocks_of(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        yield from iter(lambda: file.read(1 << 20), b"")
