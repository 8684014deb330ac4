"""The log in one SQLite file."""

import json
import sqlite3
import threading
import time
import uuid
import zlib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from likewise_server.errors import Error, FailedPrecondition, ResourceExhausted, Unavailable
from likewise_server.store.folder import claim, create_if_new
from likewise_server.store.log import FORMAT_VERSION, Arrays, Backlog, Record, Staged, Stream
from likewise_server.store.packing import pack, unpack

FILE_NAME = "likewise.db"

_REPLIES_KEPT_SECONDS = 24 * 3600
_MOST_REPLIES = 100_000


class SqliteStore:
    def __init__(self, folder: Path) -> None:
        self._path = folder / FILE_NAME
        self.failures, self._removed = 0, False
        self._lock = threading.Lock()
        with ExitStack() as opened, self._explained():
            opened.enter_context(closing(claim(folder)))
            create_if_new(self._path)
            self._db = opened.enter_context(closing(self._connect()))
            self._prepare()
            self._opened = opened.pop_all()

    def close(self) -> None:
        with self._lock:
            self._opened.close()

    def records(self, after: int) -> Iterator[Record]:
        with self._explained(), closing(self._connect()) as db:
            db.execute("BEGIN")
            for revision, uid, profile, kind, blob, blob_size, crc, body in db.execute(
                "SELECT revision, uid, profile, kind, blob, blob_size, crc, body FROM log "
                "WHERE revision > ? ORDER BY revision",
                (after,),
            ):
                chunks = db.execute(
                    "SELECT data, crc FROM chunks WHERE blob = ? ORDER BY number", (blob,)
                )
                try:
                    arrays = unpack((_checked(*c) for c in chunks), blob_size) if blob else {}
                    content = json.loads(
                        _checked(body.encode(), crc, _seal(revision, uid, profile, kind))
                    )
                except (ValueError, TypeError, AttributeError) as error:
                    raise self._damaged(f"revision {revision}: {error}") from None
                yield Record(Stream(uid, profile), kind, content, arrays, revision)

    @contextmanager
    def transaction(self) -> Iterator["_Transaction"]:
        with self._lock, self._explained():
            self._db.execute("BEGIN IMMEDIATE")
            try:
                yield _Transaction(self._db)
                self._db.execute("COMMIT")
            finally:
                if self._db.in_transaction:
                    self._db.execute("ROLLBACK")

    @contextmanager
    def staged(self, arrays: Arrays) -> Iterator[Staged]:
        blob, chunks = uuid.uuid4().hex, pack(arrays)
        count, last = 1, next(chunks)
        size = len(last)
        try:
            for chunk in chunks:
                with self.transaction() as transaction:
                    transaction.put_chunk(blob, count, last)
                count, last, size = count + 1, chunk, size + len(chunk)
            yield Staged(blob, count, last, size)
        finally:
            if count > 1:
                with suppress(Error), self.transaction():  # failing that, the next start does it
                    self._db.execute(
                        "DELETE FROM chunks WHERE blob = :blob "
                        "AND NOT EXISTS (SELECT 1 FROM log WHERE blob = :blob)",
                        {"blob": blob},
                    )

    def checkpoint(self, record: Record) -> None:
        replaced = "FROM log WHERE uid = ? AND profile = ? AND revision <= ?"
        scope = (*record.stream, record.revision)
        with self.staged(record.arrays) as staged, self.transaction() as transaction:
            (last,) = self._db.execute(f"SELECT max(revision) {replaced}", scope).fetchone()
            if last is not None:  # else the stream was erased meanwhile
                self._db.execute(f"DELETE {replaced}", scope)
                transaction.insert(replace(record, revision=last), staged)
                self._removed = True

    def shrink(self) -> bool:
        with self._lock, self._explained():
            if self._removed or self._db.execute("PRAGMA freelist_count").fetchone()[0]:
                self._db.executescript("PRAGMA incremental_vacuum; PRAGMA busy_timeout = 0")
                self._removed = self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
                self._db.execute("PRAGMA busy_timeout = 5000")
        return not self._removed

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
            with copy.open("rb") as file:
                yield from iter(lambda: file.read(1 << 20), b"")
        finally:
            copy.unlink(missing_ok=True)

    def backlogs(self) -> dict[Stream, Backlog]:
        with self._lock, self._explained():
            rows = self._db.execute(
                "SELECT uid, profile, kind, count(*), sum(size) FROM log GROUP BY 1, 2, 3"
            ).fetchall()
        backlogs: dict[Stream, Backlog] = {}
        for uid, profile, kind, count, size in rows:
            records, sizes = backlogs.get(Stream(uid, profile), (0, {}))
            backlogs[Stream(uid, profile)] = Backlog(records + count, {**sizes, kind: size})
        return backlogs

    def _connect(self) -> sqlite3.Connection:
        return sqlite3.connect(self._path, isolation_level=None, check_same_thread=False)

    def _prepare(self) -> None:
        (version,) = self._db.execute("PRAGMA user_version").fetchone()
        if version > FORMAT_VERSION:
            raise FailedPrecondition(
                f"{self._path} has format version {version}, from a newer Likewise. This one "
                f"reads up to version {FORMAT_VERSION}. Upgrade Likewise."
            )
        if version < 1:
            raise self._damaged("it is empty, or not a Likewise store")
        (verdict,) = self._db.execute("PRAGMA quick_check(1)").fetchone()
        if verdict != "ok":
            raise self._damaged(verdict.splitlines()[-1])
        last = "SELECT revision = (SELECT coalesce(max(revision), 0) FROM log) FROM head"
        if self._db.execute(last).fetchall() != [(1,)]:
            raise self._damaged("its last record is missing")
        for leftover in self._path.parent.glob("backup-*.tmp*"):
            leftover.unlink()
        # In WAL mode, only FULL keeps a commit through a power cut.
        self._db.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
            "PRAGMA journal_size_limit = 16000000; PRAGMA secure_delete = ON;"
            "DELETE FROM chunks WHERE NOT EXISTS (SELECT 1 FROM log WHERE blob = chunks.blob);"
        )

    def _damaged(self, reason: object) -> Error:
        return FailedPrecondition(
            f"{self._path} is damaged ({reason}). Restore a backup into a new folder."
        )

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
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


class _Transaction:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    @property
    def revision(self) -> int:
        return int(self._db.execute("SELECT revision FROM head").fetchone()[0])

    def append(self, record: Record, staged: Staged | None = None) -> Record:
        self._db.execute("UPDATE head SET revision = revision + 1")
        record = replace(record, revision=self.revision)
        self.insert(record, staged)
        return record

    def insert(self, record: Record, staged: Staged | None) -> None:
        if staged is None and record.arrays:
            packed = b"".join(pack(record.arrays))
            staged = Staged(uuid.uuid4().hex, 1, packed, len(packed))
        if staged:
            self.put_chunk(staged.blob, staged.chunk_count, staged.last_chunk)
        blob, blob_size = (staged.blob, staged.size) if staged else (None, 0)
        body = json.dumps(record.body, separators=(",", ":"), allow_nan=False)
        sizes = (
            blob_size,
            blob_size + len(body),
            zlib.crc32(body.encode(), _seal(record.revision, *record.stream, record.kind)),
        )
        self._db.execute(
            "INSERT INTO log VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (record.revision, *record.stream, record.kind, blob, *sizes, body),
        )

    def put_chunk(self, blob: str, number: int, data: bytes) -> None:
        row = (blob, number, zlib.crc32(data), data)
        self._db.execute("INSERT INTO chunks VALUES (?, ?, ?, ?)", row)

    def erase(self, stream: Stream) -> None:
        self._db.execute(
            "DELETE FROM log WHERE uid = :uid AND :profile IN (profile, '')", stream._asdict()
        )

    def reply(self, case_base: str, request: str) -> dict[str, Any] | None:
        row = self._db.execute(
            "SELECT reply FROM replies WHERE case_base = ? AND request = ?", (case_base, request)
        ).fetchone()
        return json.loads(row[0]) if row else None

    def remember(self, case_base: str, request: str, reply: Mapping[str, Any]) -> None:
        now = time.time()
        self._db.execute("DELETE FROM replies WHERE time < ?", (now - _REPLIES_KEPT_SECONDS,))
        row = (case_base, request, now, json.dumps(reply))
        newest = self._db.execute("INSERT INTO replies VALUES (?, ?, ?, ?)", row).lastrowid
        self._db.execute("DELETE FROM replies WHERE rowid <= ? - ?", (newest, _MOST_REPLIES))

    def forget_replies(self, case_base: str) -> None:
        self._db.execute("DELETE FROM replies WHERE case_base = ?", (case_base,))


def _seal(*heading: object) -> int:
    """A record's checksum starts from this, so that it covers where the record belongs too."""
    return zlib.crc32(" ".join(map(str, heading)).encode())


def _checked(data: bytes, crc: int, seal: int = 0) -> bytes:
    if zlib.crc32(data, seal) != crc:
        raise ValueError("a checksum does not match")
    return data
