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
_PRUNED_EVERY = 100  # Old replies are pruned once in this many revisions.
# The most replies that one pruning deletes. It is more than the writes between two prunings add,
# and few enough to need little disk space.
_MOST_PRUNED = 200
# The kinds of record that may use a full disk's reserve. A "former" record is among them because it
# only ever drops the former values of cases.
_DELETIONS = {"delete", "erase", "forget", "former"}

# A blob holds a record's arrays, in chunks. When a record is removed, `sweep` deletes its large
# blob later, a chunk at a time. Until then, the blob's id is listed in a chunk of the blob named
# "garbage". An older release sees both blobs as unused chunks, and may simply delete them.
_GARBAGE = "garbage"
_LARGE_BYTES = 64 << 10

# A request id that no client can send. A row of `replies` with this id is a mark, which says that
# all earlier replies of the case base are forgotten even though their rows are not yet deleted.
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
    """The tables are corrupt. The store catches this, and reports it with the store's name."""


class Tables:
    """The log's tables, as seen by one transaction.

    This class stores the head and the format version in SQLite's way. `PostgresTables` overrides
    those methods.
    """

    def __init__(self, db: Database) -> None:
        self.db, self.write_kind = db, WriteKind.ADD
        self.has_removed = False  # Whether this transaction has removed any record.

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
        """Whether `head` is in this log's history, so that a reader at `head` can
        continue from it.
        """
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
        """Adds the records to the log, and returns them with their new revisions.

        `staged` holds the arrays of the last record that has any.
        """
        before, kinds = self.head.revision, {record.kind for record in records}
        if self.write_kind is WriteKind.ADD and (kinds & _DELETIONS or not kinds):
            self.write_kind = WriteKind.DELETE
        numbered = [replace(r, revision=n) for n, r in enumerate(records, before + 1)]
        last = next((record for record in reversed(numbered) if record.arrays), None)
        for record in numbered:
            self._insert(record, staged if record is last else None)
        if numbered:
            self.move_head(numbered[-1].revision)
        if (
            self.write_kind is not WriteKind.FREE
            and before // _PRUNED_EVERY != self.head.revision // _PRUNED_EVERY
        ):
            self.prune()
        return numbered

    def replace_with(self, checkpoint: Record, revision: int, staged: Staged) -> None:
        """Replaces the stream's records up to `revision` with the checkpoint, if there are any.

        The checkpoint takes the revision of the last record that it replaces. So a reader that has
        already applied all those records does not read the checkpoint.
        """
        self.write_kind, replaced = WriteKind.DELETE, "uid = ? AND profile = ? AND revision <= ?"
        query = f"SELECT max(revision) FROM log WHERE {replaced}"
        (last,) = self.db.execute(query, (*checkpoint.stream, revision)).fetchone()
        if last is not None:
            # The earlier records are removed after the insert. Otherwise the checkpoint could reuse
            # a freed page that still holds their deleted values.
            self._remove("revision = ?", (last,))
            self._insert(replace(checkpoint, revision=last), staged)
            self._remove(replaced, (*checkpoint.stream, last - 1))

    def erase(self, stream: Stream) -> None:
        """Removes a profile's records. A stream with no profile removes the whole case base's."""
        self.write_kind = WriteKind.FREE
        self._remove("uid = ? AND ? IN (profile, '')", stream)

    def backlogs(self, uid: str) -> dict[Stream, Backlog]:
        """The number and size of the records in each stream of one case base."""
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

    def unused_blobs(self, where: str = "true") -> list[str]:
        """The ids of the blobs that no record uses. `where` is an SQL condition on their chunks."""
        query = f"SELECT blob FROM chunks WHERE blob != ? AND {where} EXCEPT SELECT blob FROM log"
        return [blob for (blob,) in self.db.execute(query, (_GARBAGE,))]

    def discard(self, blob: str) -> bool:
        """Lists a blob as garbage for `sweep`, unless a record uses it.

        Returns True if it is listed.
        """
        if is_left := not self.db.execute("SELECT 1 FROM log WHERE blob = ?", (blob,)).fetchone():
            self.write_kind = WriteKind.FREE
            self._list_as_garbage(blob)
        return is_left

    def has_garbage(self) -> bool:
        return bool(self._last_chunk(_GARBAGE))

    def sweep(self) -> None:
        """Deletes one chunk of garbage, which is quick enough not to hold up other writers."""
        self.write_kind, delete = WriteKind.FREE, "DELETE FROM chunks WHERE blob = ? AND number = ?"
        if note := self._last_chunk(_GARBAGE):
            query = "SELECT data FROM chunks WHERE blob = ? AND number = ?"
            blob = self.db.execute(query, (_GARBAGE, note[0])).fetchone()[0].decode()
            number, size = self._last_chunk(blob) or (0, 0)
            with self.deleting(size):
                self.db.execute(delete, (blob, number))
            if number <= 1:
                self.db.execute(delete, (_GARBAGE, note[0]))

    def deleting(self, size: int) -> AbstractContextManager[None]:
        """A context around a deletion of `size` bytes.

        SQLite uses it to decide on zeroing the data.
        """
        return nullcontext()

    def reply(self, case_base: str, request: str) -> dict[str, Any] | None:
        """The stored reply to a request id, or None. It lets a retried write be answered again."""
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
        """Copies all records, chunks and replies of `source` into these tables, which must be
        empty.
        """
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
        """Deletes the records that match `where`.

        Large blobs are detached and left to `sweep`. A trigger deletes the chunks of the small
        blobs.
        """
        query = f"SELECT blob, blob_size, size FROM log WHERE {where}"
        self.has_removed, size = True, 0
        for blob, blob_size, whole_size in self.db.execute(query, values).fetchall():
            size += whole_size
            if blob_size > _LARGE_BYTES:
                self._list_as_garbage(blob)
                size -= blob_size
        with self.deleting(size):
            large = f"{where} AND blob_size > {_LARGE_BYTES}"
            self.db.execute(f"UPDATE log SET blob = NULL, body = '' WHERE {large}", values)
            self.db.execute(f"DELETE FROM log WHERE {where}", values)

    def _list_as_garbage(self, blob: str) -> None:
        number, _ = self._last_chunk(_GARBAGE) or (0, 0)
        self.put_chunk(_GARBAGE, number + 1, blob.encode())

    def _last_chunk(self, blob: str) -> tuple[int, int] | None:
        """The number and the size in bytes of a blob's last chunk, or None if it has no chunks."""
        query = (
            "SELECT number, length(data) FROM chunks WHERE blob = ? ORDER BY number DESC LIMIT 1"
        )
        last: tuple[int, int] | None = self.db.execute(query, (blob,)).fetchone()
        return last

    def _rows(self, after: int) -> Any:
        query = f"SELECT {_LOG_COLUMNS} FROM log WHERE revision > ? ORDER BY revision"
        return self.db.execute(query, (after,))

    def _chunks(self, blob: str, size: int) -> Iterator[bytes]:
        """Reads a blob with one query for each chunk, so that it is never in memory twice."""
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
        # A failover may have lost some of the chunks that were staged earlier.
        if staged.chunk_count > 1:
            query = "SELECT count(*) FROM chunks WHERE blob = ?"
            if self.db.execute(query, (staged.blob,)).fetchone()[0] != staged.chunk_count:
                raise Unavailable("The store lost a part of the write. Nothing was stored.")


def key_of(text: str) -> str:
    """The text as a key of the table `replies`.

    A long or unusual text is hashed, because PostgreSQL can index neither a NUL nor a long text.
    """
    is_plain = len(text) <= 200 and text.isascii() and text.isprintable()
    return text if is_plain else hashlib.sha256(text.encode()).hexdigest()


def _heading_crc(*heading: object) -> int:
    """The checksum of a record's revision, stream and kind.

    The body's checksum starts from this value, so it also detects damage to those columns.
    """
    return zlib.crc32(" ".join(map(str, heading)).encode())


def _checked(data: bytes, crc: int, start: int = 0) -> bytes:
    if zlib.crc32(data, start) != crc:
        raise Damage("a checksum does not match")
    return data
