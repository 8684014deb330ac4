"""The log in a PostgreSQL database, which any number of servers share."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

import psycopg
import structlog

from likewise_server.errors import Error, FailedPrecondition, ResourceExhausted, Unavailable
from likewise_server.store.connections import Connection, Connections
from likewise_server.store.log import FORMAT_VERSION, Head
from likewise_server.store.migrations import migrate
from likewise_server.store.sqlite import FILE_NAME, SqliteStore, blocks_of
from likewise_server.store.store import Store, check_format
from likewise_server.store.tables import Damage, Tables

log = structlog.get_logger()

_POLL_SECONDS = 0.5  # since a notification can be lost
_SILENT_SECONDS = 5  # after which the database counts as lost
_SWEEP_SECONDS = 3600
_COMMITS_KEPT = 100_000  # revisions; a replica that is further behind loads everything again

_TABLES = f"""
CREATE TABLE head (revision bigint NOT NULL, stamp text NOT NULL, format integer NOT NULL);
INSERT INTO head VALUES (0, '', {FORMAT_VERSION});
CREATE TABLE commits (revision bigint PRIMARY KEY, stamp text NOT NULL);
CREATE TABLE log (
    revision bigint PRIMARY KEY, uid text NOT NULL, profile text NOT NULL, kind text NOT NULL,
    blob text, blob_size bigint NOT NULL, size bigint NOT NULL, crc bigint NOT NULL,
    body text NOT NULL
);
CREATE INDEX log_streams ON log (uid, profile, kind, size);
CREATE INDEX log_blobs ON log (blob);
CREATE TABLE chunks (
    blob text, number integer, crc bigint NOT NULL, data bytea NOT NULL,
    staged timestamptz NOT NULL DEFAULT now(), PRIMARY KEY (blob, number)
);
ALTER TABLE chunks ALTER data SET STORAGE EXTERNAL;
CREATE FUNCTION delete_chunks() RETURNS trigger LANGUAGE plpgsql
    AS 'BEGIN DELETE FROM likewise.chunks WHERE blob = old.blob; RETURN NULL; END';
CREATE TRIGGER chunks_go_with_their_record AFTER DELETE ON log
    FOR EACH ROW EXECUTE FUNCTION delete_chunks();
CREATE TABLE replies (
    case_base text, request text, time double precision NOT NULL, reply text NOT NULL,
    rowid bigint GENERATED ALWAYS AS IDENTITY UNIQUE, PRIMARY KEY (case_base, request)
);
CREATE INDEX replies_by_time ON replies (time);
"""


class _Tables(Tables):
    """A database can go back in time, by a failover or a restore. So each commit has a stamp."""

    @cached_property
    def head(self) -> Head:
        return self.read_head("")

    def read_head(self, locking: str) -> Head:
        row = self.db.execute(f"SELECT revision, stamp, format FROM head {locking}").fetchone()
        if row is None:
            raise Damage("it has no head")
        check_format("The database", row[2])
        self.format_version = row[2]
        return Head(*row[:2])

    @cached_property
    def format_version(self) -> int:
        self.read_head("")
        return self.format_version

    def set_format_version(self, version: int) -> None:
        self.db.execute("UPDATE head SET format = ?", (version,))
        self.format_version = version

    def begin_writing(self) -> None:
        """Writers lock the head's row, so that revisions become visible in order.

        Each of them migrates, since a failover can take the database back to an older format.
        """
        self.head = self.read_head("FOR UPDATE")
        migrate(self)

    def holds(self, head: Head) -> bool:
        query = "SELECT 1 FROM commits WHERE revision = ? AND stamp = ?"
        return (
            not head.revision or head == self.head or bool(self.db.execute(query, head).fetchone())
        )

    def move_head(self, revision: int) -> None:
        self.head = Head(revision, os.urandom(8).hex())
        self.db.execute(
            "WITH moved AS (UPDATE head SET revision = ?, stamp = ?), "
            "noted AS (INSERT INTO commits VALUES (?, ?)) SELECT pg_notify('likewise', ?)",
            (*self.head, *self.head, f"{revision} {self.head.stamp}"),
        )

    def prune(self) -> None:
        super().prune()
        oldest = self.head.revision - _COMMITS_KEPT
        self.db.execute("DELETE FROM commits WHERE revision < ?", (oldest,))


class PostgresStore(Store):
    def __init__(self, url: str, *, migrates: bool = True) -> None:
        self._connections = Connections(url)
        super().__init__(self._connections.name, is_shared=True)
        self._size, self._polled, self._swept = 0, float("-inf"), float("-inf")
        try:
            with self._connections.taken("write") as db, db.raw.transaction():
                self._prepare(db)
                tables = _Tables(db)
                if migrates and tables.format_version < FORMAT_VERSION:
                    tables.begin_writing()
        except (psycopg.Error, Damage, Error) as error:
            self.close()
            reason = " ".join(str(error).split())
            raise FailedPrecondition(f"Cannot use the store {self.name}: {reason}") from None

    def close(self) -> None:
        self._connections.abort()

    @contextmanager
    def reading(self, purpose: str = "read") -> Iterator[Tables]:
        with self._transaction(
            purpose, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
        ) as tables:
            yield tables

    @contextmanager
    def writing(self) -> Iterator[Tables]:
        with self._transaction("write", "BEGIN") as tables:
            tables.begin_writing()
            yield tables

    def watch(self) -> Head:
        """While the database is lost, only this tries to reach it, so that calls fail at once."""
        try:
            with self._connections.taken("watch") as db:
                head = self._notified(db) or self._poll(db)
        except (psycopg.Error, Damage, Error) as error:
            if not self.is_lost:
                log.error("lost the database", reason=" ".join(str(error).split()))
            self.is_lost, self._polled = True, float("-inf")
            self._connections.abort()
            raise _lost() from None
        if self.is_lost:
            self.is_lost = False
            log.info("the database is back")
        return head

    def shrink(self) -> bool:
        """Autovacuum frees the space. This only removes chunks that a dead replica left staged."""
        if time.monotonic() > self._swept + _SWEEP_SECONDS:
            with self._connection("write") as db:
                db.execute(
                    "DELETE FROM chunks WHERE staged < now() - interval '1 day' "
                    "AND NOT EXISTS (SELECT 1 FROM log WHERE blob = chunks.blob)"
                )
            self._swept = time.monotonic()
        return True

    def size(self) -> int:
        with suppress(Error), self._connection("quick") as db:
            (self._size,) = db.execute(
                "SELECT sum(pg_total_relation_size(oid))::bigint FROM pg_class "
                "WHERE relnamespace = 'likewise'::regnamespace AND relkind = 'r'"
            ).fetchone()
        return self._size

    def backup(self) -> Iterator[bytes]:
        with TemporaryDirectory(prefix="likewise-backup-") as folder:
            with (
                closing(SqliteStore(Path(folder))) as copy,
                copy.writing() as target,
                self.reading("backup") as source,
            ):
                target.copy_from(source)
            yield from blocks_of(Path(folder, FILE_NAME))

    def _try_lock(self, key: int) -> bool:
        with self._connection("quick") as db:
            return bool(db.execute("SELECT pg_try_advisory_lock(?)", (key,)).fetchone()[0])

    def _unlock(self, key: int) -> None:
        with self._connection("quick") as db:
            db.execute("SELECT pg_advisory_unlock(?)", (key,))

    def _prepare(self, db: Connection) -> None:
        db.execute("SELECT pg_advisory_xact_lock(hashtext('likewise tables'))")
        has_schema, has_tables = db.execute(
            "SELECT to_regnamespace('likewise') IS NOT NULL, "
            "coalesce(to_regclass('likewise.head'), to_regclass('likewise.log')) IS NOT NULL"
        ).fetchone()
        if not has_schema:  # IF NOT EXISTS would need the right to create one all the same
            db.execute("CREATE SCHEMA likewise")
        if not has_tables:
            db.execute(_TABLES)
        _Tables(db).read_head("")
        _Tables(db).check_whole()

    def _notified(self, db: Connection) -> Head | None:
        if (wait := self._polled + _POLL_SECONDS - time.monotonic()) > 0:
            for notice in [*db.raw.notifies(timeout=wait, stop_after=1)][-1:]:
                revision, _, stamp = notice.payload.partition(" ")
                return Head(int(revision), stamp) if revision.isdecimal() else None
        return None

    def _poll(self, db: Connection) -> Head:
        watchdog = threading.Timer(_SILENT_SECONDS, db.abort)
        watchdog.start()
        try:
            db.execute("LISTEN likewise")
            head = _Tables(db).head
        finally:
            watchdog.cancel()
        self._polled = time.monotonic()
        return head

    @contextmanager
    def _transaction(self, purpose: str, begin: str) -> Iterator[_Tables]:
        with self._connection(purpose) as db:
            db.execute(begin)
            try:
                yield _Tables(db)
            except BaseException:
                with suppress(psycopg.Error):
                    db.execute("ROLLBACK")
                raise
            db.execute("COMMIT")

    @contextmanager
    def _connection(self, purpose: str) -> Iterator[Connection]:
        try:
            with self._connections.turn(purpose):
                if self.is_lost:
                    raise _lost()
                with self._connections.taken(purpose) as db:
                    yield db
        except Damage as damage:
            raise FailedPrecondition(
                f"{self.name} is damaged ({damage}). Restore a backup into a new database."
            ) from None
        except psycopg.Error as error:
            self.failures += purpose == "write"
            # Its details may quote a row.
            log.error("the database failed", reason=error.diag.message_primary or str(error))
            if isinstance(error, psycopg.errors.DiskFull):
                raise ResourceExhausted(
                    "The database's disk is full. Nothing was stored."
                ) from None
            raise Unavailable("The server's database failed. The server's log says why.") from None


def _lost() -> Error:
    return Unavailable("The server has lost its database. It catches up when that is back.")
