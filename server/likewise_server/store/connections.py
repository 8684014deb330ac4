"""Connections to PostgreSQL. They are opened on demand, and all aborted if the database is lost.

The database is told to end a session that stays silent, which frees the locks of a frozen replica.
A healthy process sends heartbeats, so it keeps its sessions however slow its work is.
"""

import os
import socket
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any
from weakref import WeakSet

import psycopg
from psycopg.conninfo import conninfo_to_dict

from likewise_server.errors import InvalidArgument
from likewise_server.runtime.turns import Turns
from likewise_server.store.store import LONGEST_WAIT_SECONDS

FROZEN_SECONDS = 20

_HEARTBEATS = 10  # A healthy session is used this often in the time that marks a frozen one.
_POOLER_PROBES = 5
_DEFAULTS = {
    "application_name": "likewise",
    "connect_timeout": "5",
    "target_session_attrs": "read-write",  # If the URL lists several hosts, use the primary.
    # In milliseconds. It detects a connection that a proxy has dropped silently.
    "tcp_user_timeout": "15000",
}
# Settings for every session. The TCP keepalives let the database notice that a replica's machine
# has vanished, and free that replica's locks.
_SESSION = """
SET search_path = likewise;
SET default_transaction_isolation = 'read committed';
SET statement_timeout = 0;
SET lock_timeout = '{longest_wait}s';
SET idle_in_transaction_session_timeout = '{frozen}s';
SELECT set_config(name, '{frozen}s', false) FROM pg_settings
    WHERE name = 'idle_session_timeout';
SET tcp_keepalives_idle = 5;
SET tcp_keepalives_interval = 2;
SET tcp_keepalives_count = 3;
SET tcp_user_timeout = '15s';
SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off';
"""


class Connection:
    """A PostgreSQL connection whose statements mark parameters with ?, as SQLite's do."""

    def __init__(self, parameters: dict[str, Any], session: str) -> None:
        """`session` has the statements that set the session up again after a reconnection."""
        self._parameters, self._session, self._busy = parameters, session, threading.Lock()
        self._is_aborted = False
        # True after the connection has been idle, when the database or a proxy may have closed it.
        self.may_be_stale = False
        self._connect()

    def execute(self, statement: str, parameters: Sequence[Any] = ()) -> Any:
        """Runs a statement, and reconnects if the connection was closed while it was idle.

        The statement is then sent again, so the first statement after an idle time must be safe to
        run twice.
        """
        with self._busy:
            may_be_stale, self.may_be_stale = self.may_be_stale, False
            try:
                return self._execute(statement, parameters)
            except psycopg.Error:
                if not (may_be_stale and self.raw.closed) or self._is_aborted:
                    raise
            self.raw.close()
            self._connect()
            self._execute(self._session, ())
            return self._execute(statement, parameters)

    def notices(self, timeout: float) -> list[psycopg.Notify]:
        """Waits for a NOTIFY message.

        A closed connection returns an empty list, and the next statement reports or repairs the
        closure.
        """
        with self._busy, suppress(psycopg.OperationalError):
            return [*self.raw.notifies(timeout=timeout, stop_after=1)]
        return []

    def beat(self, interval: float) -> None:
        if time.monotonic() > self._used + interval and self._busy.acquire(False):
            try:
                self._execute("", ())
            except psycopg.Error:
                # A failed heartbeat may have aborted an open transaction. Closing the connection
                # makes the transaction's next statement fail, so that it cannot seem to commit.
                self.raw.close()
            finally:
                self._busy.release()

    def is_idle(self) -> bool:
        with self._busy:
            return self.raw.info.transaction_status == psycopg.pq.TransactionStatus.IDLE

    def abort(self) -> None:
        """Shuts the socket down. Unlike `close`, this interrupts a wait for a silent database."""
        self._is_aborted = True
        with suppress(OSError, psycopg.Error), socket.socket(fileno=os.dup(self.raw.fileno())) as s:
            s.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        if self._busy.locked():
            self.abort()
        with self._busy:
            self.raw.close()

    def _connect(self) -> None:
        self.raw = psycopg.connect(**self._parameters, autocommit=True)
        try:
            _check_own_session(self.raw, self._parameters)
        except psycopg.Error:
            self.raw.close()
            raise
        self._used = time.monotonic()

    def _execute(self, statement: str, parameters: Sequence[Any]) -> Any:
        self._used = time.monotonic()
        if not parameters:
            return self.raw.execute(statement)
        return self.raw.execute(statement.replace("?", "%s"), parameters, binary=True)


def parameters_in(url: str, what: str) -> dict[str, Any]:
    try:
        given = conninfo_to_dict(url)
    except (psycopg.Error, UnicodeError):
        # The error is not shown, because its text may quote the password.
        given = None
    if given is None or "@" in f"{given.get('host')}{given.get('port')}{given.get('dbname')}":
        raise InvalidArgument(
            f"{what} is not a valid URL, such as postgresql://user:password@host/database. "
            "In a password, write @ as %40, / as %2F and % as %25."
        )
    return given


class Connections:
    """Keeps one connection for each purpose, such as "read" or "write". Threads take
    turns at it.
    """

    def __init__(self, url: str, suffix: str, frozen_seconds: int) -> None:
        """`suffix` is added to the application name, to tell these connections from a server's."""
        given = parameters_in(url, "--store")
        # Without client_encoding, a database that was created under the C locale returns text as
        # bytes.
        self._parameters = _DEFAULTS | given | {"client_encoding": "utf8"}
        self.servers_name = self._parameters["application_name"]
        self._parameters["application_name"] = f"{self.servers_name}{suffix}"
        place = ":".join(str(given[key]) for key in ("host", "port") if key in given)
        self.name = f"postgresql://{place}/{given.get('dbname', '')}"
        self._session = _SESSION.format(longest_wait=LONGEST_WAIT_SECONDS, frozen=frozen_seconds)
        self._beat_seconds = frozen_seconds / _HEARTBEATS
        self._idle: dict[str, Connection] = {}
        self._turns: dict[str, Turns] = {}
        self._open: WeakSet[Connection] = WeakSet()
        self._bookkeeping, self._closed = threading.Lock(), threading.Event()
        threading.Thread(target=self._beat, name="heartbeat", daemon=True).start()

    def turn(self, purpose: str) -> AbstractContextManager[None]:
        return self._turns.setdefault(purpose, Turns()).taken()

    @contextmanager
    def taken(self, purpose: str) -> Iterator[Connection]:
        """Lends out the connection for a purpose. If threads share the purpose, hold
        `turn` first.
        """
        connection = self._idle.pop(purpose, None) or self._connect()
        try:
            yield connection
        finally:
            is_idle = connection.is_idle()
            with self._bookkeeping:
                if is_idle and connection in self._open:
                    connection.may_be_stale = True
                    self._idle[purpose] = connection
                else:
                    self._open.discard(connection)
                    connection.close()

    def abort(self) -> None:
        with self._bookkeeping:
            for purpose in list(self._idle):
                if idle := self._idle.pop(purpose, None):
                    idle.close()
            for connection in self._open:
                connection.abort()
            self._open.clear()

    def close(self) -> None:
        self._closed.set()
        self.abort()

    def _connect(self) -> Connection:
        connection = Connection(self._parameters, self._session)
        with self._bookkeeping:
            self._open.add(connection)
        connection.execute(self._session)
        return connection

    def _beat(self) -> None:
        while not self._closed.wait(self._beat_seconds):
            with self._bookkeeping:
                connections = list(self._open)
            for connection in connections:
                connection.beat(self._beat_seconds)


def _check_own_session(raw: psycopg.Connection[Any], parameters: dict[str, Any]) -> None:
    """Refuses a connection pooler that would pass our settings and locks on to its other clients.

    A pooler is recognised by announcing a process id that is not the real one. If it is in
    transaction mode, it also moves a client between the database's processes, or gives two clients
    the same process. The probes look for either sign.
    """
    if _process_of(raw) == raw.info.backend_pid:
        return
    with psycopg.connect(**parameters, autocommit=True) as other:
        seen = {(db, _process_of(db)) for db in (raw, raw, other) * _POOLER_PROBES}
    if len(seen) != 2 or len({process for _, process in seen}) != 2:
        raise psycopg.OperationalError(
            "it is behind a pooler in transaction mode, which shares sessions between clients. "
            "Connect to PostgreSQL directly, or give this database pool_mode=session in PgBouncer."
        )


def _process_of(raw: psycopg.Connection[Any]) -> int:
    """The id of the database process that serves the connection.

    The statement is not prepared, because a prepared one would stay behind in a pooler's shared
    session.
    """
    return int(raw.execute("SELECT pg_backend_pid()", prepare=False).fetchall()[0][0])
