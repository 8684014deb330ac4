"""Reading and writing the log's tables, in SQL that SQLite and PostgreSQL both take."""

import hashlib
import json
import time
import uuid
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import cached_property
from itertools import count
from typing import Any, Protocol

from likewise_server.errors import Unavailable
from likewise_server.runtime import deadlines
from likewise_server.store.log import Backlog, Head, Record, Staged, Stream, WriteKind
from likewise_server.store.packing import body_text, pack, unpack

_REPLIES_KEPT_SECONDS = 24 * 3600
_MOST_REPLIES = 100_000
_PRUNED_EVERY = 100  # revisions
_MOST_PRUNED = 200  # replies at once, which outruns the writes and needs little room
# The kinds of record that may use a full disk's reserve. A "former" record only ever drops values.
_DELETIONS = {"delete", "erase", "forget", "former"}

# A large blob outlives its record, until `sweep` has removed it a chunk at a time. Meanwhile a
# chunk of this blob names it. To an older release, both are chunks that no record took.
_GARBAGE = "garbage"
_LARGE_BYTES = 64 << 10

# A reply to this request, which no client can send, voids the case base's earlier ones.
FORGOTTEN = "\t"
_IS_KEPT = (
    "rowid > coalesce((SELECT rowid FROM replies AS mark "
    f"WHERE mark.case_base = replies.case_base AND mark.request = '{FORGOTTEN}'), 0)"
)

_LOG_COLUMNS = "revision, uid, profile, kind, blob, blob_size, size, crc, body"
_INSERT_RECORD = f"INSERT INTO log ({_LOG_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"
_INSERT_REPLY = "INSERT INTO replies (case_base, request, time, reply) VALUES (?, ?, ?, ?)"


class Database(Protocol):
    def execute(self, statement: str, parameters: Sequence[Any] = ..., /) -> Any: ...


class Damage(Exception):
    """The tables do not hold what was written. The store adds its name to the message."""


class Tables:
    """The tables as one transaction sees them. One that writes holds the store's write lock.

    The head and the format version are kept as SQLite keeps them. PostgreSQL overrides those.
    """

    def __init__(self, db: Database) -> None:
        self.db, self.aim = db, WriteKind.ADD
        self.has_removed = False  # any record

    @cached_property
    def head(self) -> Head:
        return Head(*self.db.execute("SELECT revision FROM head").fetchone())

    @cached_property
    def format_version(self) -> int:
        return int(self.db.execute("PRAGMA user_version").fetchone()[0])

    def set_format_version(self, version: int) -> None:
        self.db.execute(f"PRAGMA user_version = {version}")
        self.format_version = version

    def holds(self, head: Head) -> bool:
        """Whether that head is in this log's history, so that a reader can go on from it."""
        return head.revision <= self.head.revision

    def move_head(self, revision: int) -> None:
        self.db.execute("UPDATE head SET revision = ?", (revision,))
        self.head = Head(revision)

    def records(self, after: int) -> Iterator[Record]:
        for revision, uid, profile, kind, blob, blob_size, _, crc, body in self._rows(after):
            try:
                arrays = unpack(self._chunks(blob, blob_size), blob_size) if blob else {}
                start = _heading_crc(revision, uid, profile, kind)
                content = json.loads(_checked(body.encode(), crc, start))
            except (ValueError, TypeError, AttributeError) as error:
                raise Damage(f"revision {revision}: {error}") from None
            yield Record(Stream(uid, profile), kind, content, arrays, revision)

    def append(self, records: Sequence[Record], staged: Staged | None = None) -> list[Record]:
        """Gives the records the next revisions. `staged` is for the last that has arrays."""
        before, kinds = self.head.revision, {record.kind for record in records}
        if self.aim is WriteKind.ADD and (kinds & _DELETIONS or not kinds):
            self.aim = WriteKind.DELETE
        numbered = [replace(r, revision=n) for n, r in enumerate(records, before + 1)]
        last = next((record for record in reversed(numbered) if record.arrays), None)
        for record in numbered:
            self._insert(record, staged if record is last else None)
        if numbered:
            self.move_head(numbered[-1].revision)
        if (
            self.aim is not WriteKind.FREE
            and before // _PRUNED_EVERY != self.head.revision // _PRUNED_EVERY
        ):
            self.prune()
        return numbered

    def replace_with(self, checkpoint: Record, revision: int, staged: Staged) -> None:
        """Puts the record in place of its stream's records up to the revision, if there are any.

        It takes the revision of the last of them, so that only a reader that had not yet applied
        them all will read it.
        """
        self.aim, replaced = WriteKind.DELETE, "uid = ? AND profile = ? AND revision <= ?"
        query = f"SELECT max(revision) FROM log WHERE {replaced}"
        (last,) = self.db.execute(query, (*checkpoint.stream, revision)).fetchone()
        if last is not None:
            # The others go afterwards, so that it lands on no page that still has their values.
            self._remove("revision = ?", (last,))
            self._insert(replace(checkpoint, revision=last), staged)
            self._remove(replaced, (*checkpoint.stream, last - 1))

    def erase(self, stream: Stream) -> None:
        """Removes a profile's records, or with no profile, all those of the case base."""
        self.aim = WriteKind.FREE
        self._remove("uid = ? AND ? IN (profile, '')", stream)

    def backlogs(self, uid: str) -> dict[Stream, Backlog]:
        """Those of one case base."""
        backlogs: dict[Stream, Backlog] = {}
        for profile, kind, records, size in self.db.execute(
            "SELECT profile, kind, count(*), sum(size) FROM log WHERE uid = ? GROUP BY 1, 2", (uid,)
        ):
            earlier, sizes = backlogs.get(Stream(uid, profile), (0, {}))
            backlogs[Stream(uid, profile)] = Backlog(earlier + records, {**sizes, kind: int(size)})
        return backlogs

    def put_chunk(self, blob: str, number: int, data: bytes) -> None:
        row = (blob, number, zlib.crc32(data), data)
        self.db.execute("INSERT INTO chunks (blob, number, crc, data) VALUES (?, ?, ?, ?)", row)

    def untaken(self, where: str = "true") -> list[str]:
        """The blobs that no record took, of those with such a chunk."""
        query = f"SELECT blob FROM chunks WHERE blob != ? AND {where} EXCEPT SELECT blob FROM log"
        return [blob for (blob,) in self.db.execute(query, (_GARBAGE,))]

    def discard(self, blob: str) -> bool:
        """Leaves a blob to `sweep`, unless a record took it. True if it does."""
        if is_left := not self.db.execute("SELECT 1 FROM log WHERE blob = ?", (blob,)).fetchone():
            self.aim = WriteKind.FREE
            self._leave(blob)
        return is_left

    def has_garbage(self) -> bool:
        return bool(self._last_chunk(_GARBAGE))

    def sweep(self) -> None:
        """Removes some of the garbage: no more than another writer can be asked to wait for."""
        self.aim, delete = WriteKind.FREE, "DELETE FROM chunks WHERE blob = ? AND number = ?"
        if note := self._last_chunk(_GARBAGE):
            query = "SELECT data FROM chunks WHERE blob = ? AND number = ?"
            blob = self.db.execute(query, (_GARBAGE, note[0])).fetchone()[0].decode()
            number, size = self._last_chunk(blob) or (0, 0)
            with self.deleting(size):
                self.db.execute(delete, (blob, number))
            if number <= 1:
                self.db.execute(delete, (_GARBAGE, note[0]))

    def deleting(self, size: int) -> AbstractContextManager[None]:
        """Surrounds the deletion of so many bytes."""
        return nullcontext()

    def reply(self, case_base: str, request: str) -> dict[str, Any] | None:
        """What was answered to the request, if it was carried out before."""
        row = self.db.execute(
            f"SELECT reply FROM replies WHERE case_base = ? AND request = ? AND {_IS_KEPT}",
            (key_of(case_base), key_of(request)),
        ).fetchone()
        return json.loads(row[0]) if row else None

    def remember(self, case_base: str, request: str, reply: Mapping[str, Any]) -> None:
        row = (key_of(case_base), key_of(request), time.time(), json.dumps(reply))
        self.db.execute(_INSERT_REPLY, row)

    def forget_replies(self, case_base: str) -> None:
        self.db.execute("DELETE FROM replies WHERE case_base = ?", (key_of(case_base),))

    def prune(self) -> None:
        (newest,) = self.db.execute("SELECT coalesce(max(rowid), 0) FROM replies").fetchone()
        self.db.execute(
            "DELETE FROM replies WHERE rowid IN (SELECT rowid FROM (SELECT rowid, time "
            f"FROM replies ORDER BY rowid LIMIT {_MOST_PRUNED}) AS oldest "
            "WHERE time < ? OR rowid <= ?)",
            (time.time() - _REPLIES_KEPT_SECONDS, newest - _MOST_REPLIES),
        )

    def copy_from(self, source: "Tables") -> None:
        """Fills empty tables with all that the others hold."""
        for row in source._rows(0):
            self.db.execute(_INSERT_RECORD, row)
            _, _, _, _, blob, blob_size, *_ = row
            for number, chunk in enumerate(source._chunks(blob, blob_size), 1):
                deadlines.check()
                self.put_chunk(blob, number, chunk)
        replies = (
            f"SELECT case_base, request, time, reply FROM replies WHERE {_IS_KEPT} ORDER BY rowid"
        )
        for row in source.db.execute(replies):
            self.db.execute(_INSERT_REPLY, row)
        self.move_head(source.head.revision)

    def check_whole(self) -> None:
        last = "SELECT revision = (SELECT coalesce(max(revision), 0) FROM log) FROM head"
        if self.db.execute(last).fetchall() != [(True,)]:
            raise Damage("its last record is missing")

    def _remove(self, where: str, values: Sequence[Any]) -> None:
        """Deletes records. A trigger deletes the chunks that they still have by then."""
        query = f"SELECT blob, blob_size, size FROM log WHERE {where}"
        self.has_removed, size = True, 0
        for blob, blob_size, whole_size in self.db.execute(query, values).fetchall():
            size += whole_size
            if blob_size > _LARGE_BYTES:
                self._leave(blob)
                size -= blob_size
        with self.deleting(size):
            large = f"{where} AND blob_size > {_LARGE_BYTES}"
            self.db.execute(f"UPDATE log SET blob = NULL, body = '' WHERE {large}", values)
            self.db.execute(f"DELETE FROM log WHERE {where}", values)

    def _leave(self, blob: str) -> None:
        number, _ = self._last_chunk(_GARBAGE) or (0, 0)
        self.put_chunk(_GARBAGE, number + 1, blob.encode())

    def _last_chunk(self, blob: str) -> tuple[int, int] | None:
        """Its number and size."""
        query = (
            "SELECT number, length(data) FROM chunks WHERE blob = ? ORDER BY number DESC LIMIT 1"
        )
        last: tuple[int, int] | None = self.db.execute(query, (blob,)).fetchone()
        return last

    def _rows(self, after: int) -> Any:
        query = f"SELECT {_LOG_COLUMNS} FROM log WHERE revision > ? ORDER BY revision"
        return self.db.execute(query, (after,))

    def _chunks(self, blob: str, size: int) -> Iterator[bytes]:
        """One query for each, so that a large record is never in memory twice."""
        query, numbers = "SELECT data, crc FROM chunks WHERE blob = ? AND number = ?", count(1)
        while size > 0:
            if not (row := self.db.execute(query, (blob, next(numbers))).fetchone()):
                raise Damage("a part of a record is missing")
            size -= len(row[0])
            yield _checked(*row)

    def _insert(self, record: Record, staged: Staged | None) -> None:
        if staged is None and record.arrays:
            packed = b"".join(pack(record.arrays))
            staged = Staged(uuid.uuid4().hex, 1, packed, len(packed))
        if staged:
            self._complete(staged)
        blob, blob_size = (staged.blob, staged.size) if staged else (None, 0)
        body = record.text or body_text(record.body)
        heading = (record.revision, *record.stream, record.kind)
        crc = zlib.crc32(body.encode(), _heading_crc(*heading))
        self.db.execute(
            _INSERT_RECORD, (*heading, blob, blob_size, blob_size + len(body), crc, body)
        )

    def _complete(self, staged: Staged) -> None:
        self.put_chunk(staged.blob, staged.chunk_count, staged.last_chunk)
        if staged.chunk_count > 1:  # a database that failed over may have lost some
            query = "SELECT count(*) FROM chunks WHERE blob = ?"
            if self.db.execute(query, (staged.blob,)).fetchone()[0] != staged.chunk_count:
                raise Unavailable("The store lost a part of the write. Nothing was stored.")


def key_of(text: str) -> str:
    """PostgreSQL can index neither a NUL nor a long text."""
    is_plain = len(text) <= 200 and text.isascii() and text.isprintable()
    return text if is_plain else hashlib.sha256(text.encode()).hexdigest()


def _heading_crc(*heading: object) -> int:
    """A record's checksum starts from this, so that it covers where the record belongs too."""
    return zlib.crc32(" ".join(map(str, heading)).encode())


def _checked(data: bytes, crc: int, start: int = 0) -> bytes:
    if zlib.crc32(data, start) != crc:
        raise Damage("a checksum does not match")
    return data
