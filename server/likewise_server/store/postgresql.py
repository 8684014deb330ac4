"""The log in a PostgreSQL database, which any number of servers share."""

import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psycopg

from likewise_server.errors import Error, FailedPrecondition, ResourceExhausted, Unavailable
from likewise_server.runtime import deadlines, log
from likewise_server.store.connections import FROZEN_SECONDS, Connection, Connections
from likewise_server.store.folder import FILE_NAME
from likewise_server.store.log import FORMAT_VERSION, Head
from likewise_server.store.postgresql_tables import TABLES, PostgresTables
from likewise_server.store.sqlite import SqliteStore, blocks_of
from likewise_server.store.store import LONGEST_WAIT_SECONDS, Store, occupied, unfinished_restore
from likewise_server.store.tables import Damage, Tables

_POLL_SECONDS = 0.5  # The head is polled too, because a notification can be lost.
_SILENT_SECONDS = 5  # If a poll takes longer than this, the database counts as lost.
_SWEEP_SECONDS = 3600
# If measuring the size takes longer than this, `size` returns its previous answer.
_SIZE_SECONDS = 1
_RESTORING = Head(0, "restoring")  # The head during a restore. The restore's commit replaces it.

# Waits only briefly for the head's row lock. A writer repeats this statement, and checks its
# caller's deadline between attempts.
_BEGIN_WRITING = f"""
BEGIN; SET LOCAL lock_timeout = '200ms'; SELECT FROM head FOR UPDATE;
SET LOCAL lock_timeout = '{LONGEST_WAIT_SECONDS}s'
"""
# Ends the sessions of frozen replicas that hold a write transaction. The database's idle timeouts
# miss a replica that froze while it was sending a statement or reading the result.
_END_FROZEN_WRITERS = """
SELECT pg_terminate_backend(pid) FROM pg_stat_activity
WHERE datname = current_database() AND usename = current_user
    AND application_name = current_setting('application_name') AND wait_event_type = 'Client'
    AND state_change < now() - interval '{frozen} s'
    AND backend_xid IS NOT NULL
"""


class PostgresStore(Store):
    def __init__(
        self, url: str, *, for_restore: bool = False, frozen_seconds: int = FROZEN_SECONDS
    ) -> None:
        """A session that is silent for `frozen_seconds` is ended, and so loses its locks."""
        self._connections = Connections(url, " restore" if for_restore else "", frozen_seconds)
        self._frozen_seconds = frozen_seconds
        super().__init__(self._connections.name, is_shared=True)
        self._size, self._polled, self._swept = 0, float("-inf"), float("-inf")
        try:
            with self._connections.taken("write") as db, db.raw.transaction():
                self._prepare(db)
                tables = PostgresTables(db)
                # Opening for a restore does not migrate. The restore may be refused, and an older
                # release may still be serving this database.
                if not for_restore and tables.format_version < FORMAT_VERSION:
                    tables.begin_writing()
                is_unfinished = tables.head == _RESTORING
        except (psycopg.Error, Damage, Error) as error:
            self.close()
            reason = " ".join(str(error).split())
            raise FailedPrecondition(f"Cannot use the store {self.name}: {reason}") from None
        if is_unfinished and not for_restore:
            self.close()
            raise unfinished_restore(self.name, "drop its schema likewise")

    def close(self) -> None:
        super().close()
        self._connections.close()

    @contextmanager
    def reading(self, purpose: str = "read") -> Iterator[Tables]:
        with self._connection(purpose) as db:
            db.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
            with _committed(db):
                yield PostgresTables(db)

    @contextmanager
    def writing(self) -> Iterator[Tables]:
        with self._connection("write") as db:
            _lock_head(db, self._frozen_seconds)
            with _committed(db):
                tables = PostgresTables(db)
                tables.begin_writing()
                yield tables

    @contextmanager
    def restoring(self) -> Iterator[None]:
        """Marks the database as being restored, so that no server starts on it during the block.

        The mark is removed when the block fills the store or the restore is refused.
        """
        with self.reading() as tables:
            self.check_unwritten(tables)
        with self.lock("restore") as is_ours:
            if not is_ours or self._is_served():
                raise FailedPrecondition(
                    f"{self.name} is in use by a Likewise server or another restore. Stop that "
                    "one first."
                )
            self._stamp_if_unwritten(_RESTORING.stamp)
            try:
                yield
            except (FailedPrecondition, ResourceExhausted, OSError):
                self._stamp_if_unwritten("")
                raise

    def check_unwritten(self, tables: Tables) -> None:
        if tables.head.revision:
            raise occupied(self.name, "Restore into a new database.")

    def watch(self) -> Head:
        """Waits briefly for a commit and returns the head. It also detects a lost database.

        While the database is lost, only this method tries to reconnect. All other calls fail at
        once.
        """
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
        """Deletes garbage, and the chunks that a dead replica staged but never committed.

        PostgreSQL's autovacuum then reclaims the space.
        """
        if time.monotonic() > self._swept + _SWEEP_SECONDS:
            self._discard_stale()
            self._swept = time.monotonic()
        while self._has_garbage():
            deadlines.check()
            with self.writing() as tables:
                tables.sweep()
        return True

    def size(self) -> int:
        with (
            suppress(Error),
            deadlines.within(_SIZE_SECONDS, _lost()),
            self._connection("quick") as db,
        ):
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

    def _has_garbage(self) -> bool:
        with self._connection("quick") as db:
            return PostgresTables(db).has_garbage()

    def _discard_stale(self) -> None:
        with self._connection("quick") as db:
            stale = PostgresTables(db).unused_blobs("staged < now() - interval '1 day'")
        for blob in stale:
            with self.writing() as tables:
                tables.discard(blob)

    def _is_served(self) -> bool:
        query = (
            "SELECT 1 FROM pg_stat_activity "
            "WHERE datname = current_database() AND application_name = ?"
        )
        with self._connection("quick") as db:
            return bool(db.execute(query, (self._connections.servers_name,)).fetchone())

    def _stamp_if_unwritten(self, stamp: str) -> None:
        with self._connection("write") as db:
            db.execute("UPDATE head SET stamp = ? WHERE revision = 0", (stamp,))

    def _prepare(self, db: Connection) -> None:
        db.execute("SELECT pg_advisory_xact_lock(hashtext('likewise tables'))")
        has_schema, has_tables = db.execute(
            "SELECT to_regnamespace('likewise') IS NOT NULL, "
            "coalesce(to_regclass('likewise.head'), to_regclass('likewise.log')) IS NOT NULL"
        ).fetchone()
        # CREATE SCHEMA IF NOT EXISTS needs the right to create schemas, even if the schema exists.
        if not has_schema:
            db.execute("CREATE SCHEMA likewise")
        if not has_tables:
            db.execute(TABLES)
        PostgresTables(db).read_head("")
        PostgresTables(db).check_whole()

    def _notified(self, db: Connection) -> Head | None:
        if (wait := self._polled + _POLL_SECONDS - time.monotonic()) > 0:
            for notice in db.notices(wait)[-1:]:
                revision, _, stamp = notice.payload.partition(" ")
                return Head(int(revision), stamp) if revision.isdecimal() else None
        return None

    def _poll(self, db: Connection) -> Head:
        watchdog = threading.Timer(_SILENT_SECONDS, db.abort)
        watchdog.start()
        try:
            db.execute("LISTEN likewise")
            head = PostgresTables(db).head
        finally:
            watchdog.cancel()
        self._polled = time.monotonic()
        return head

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
            # Log only the primary message, because the error's details may quote a user's data.
            log.error("the database failed", reason=error.diag.message_primary or str(error))
            if isinstance(error, psycopg.errors.DiskFull):
                raise ResourceExhausted(
                    "The database's disk is full. Nothing was stored."
                ) from None
            raise Unavailable("The server's database failed. The server's log says why.") from None


def _lock_head(db: Connection, frozen_seconds: int) -> None:
    """Begins a transaction that locks the row of the table `head`, which is the write lock."""
    end = time.monotonic() + LONGEST_WAIT_SECONDS
    while True:
        try:
            db.execute(_BEGIN_WRITING)
            return
        except psycopg.errors.LockNotAvailable:
            db.execute("ROLLBACK")
            if time.monotonic() > end:
                raise
        with suppress(psycopg.errors.InsufficientPrivilege):
            db.execute(_END_FROZEN_WRITERS.format(frozen=frozen_seconds))
        deadlines.check()


@contextmanager
def _committed(db: Connection) -> Iterator[None]:
    try:
        yield
    except BaseException:
        with suppress(psycopg.Error):
            db.execute("ROLLBACK")
        raise
    db.execute("COMMIT")


def _lost() -> Error:
    return Unavailable("The server has lost its database. It catches up when that is back.")
