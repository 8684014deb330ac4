"""Connections to PostgreSQL: made when they are needed, and all aborted when it is lost.

The database ends one that stays silent, and so frees the locks of a replica that is frozen. A
process that runs keeps its connections with a heartbeat, however slow its work is.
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

_HEARTBEAT_SECONDS = 2
_POOLER_PROBES = 5
_DEFAULTS = {
    "application_name": "likewise",
    "connect_timeout": "5",
    "target_session_attrs": "read-write",  # of several hosts, the primary
    "tcp_user_timeout": "15000",  # for a connection that a proxy has dropped without a word
}
# The keepalives let the database notice a replica's machine that has vanished, and free its locks.
_SESSION = f"""
SET search_path = likewise;
SET default_transaction_isolation = 'read committed';
SET statement_timeout = 0;
SET lock_timeout = '{LONGEST_WAIT_SECONDS}s';
SET idle_in_transaction_session_timeout = '{FROZEN_SECONDS}s';
SELECT set_config(name, '{FROZEN_SECONDS}s', false) FROM pg_settings
    WHERE name = 'idle_session_timeout';
SET tcp_keepalives_idle = 5;
SET tcp_keepalives_interval = 2;
SET tcp_keepalives_count = 3;
SET tcp_user_timeout = '15s';
SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off';
"""


class Connection:
    """Takes statements with ? for a parameter, as SQLite does."""

    def __init__(self, parameters: dict[str, Any]) -> None:
        self._parameters, self._busy = parameters, threading.Lock()
        self._is_aborted = False
        self.may_be_stale = False  # it has lain idle, so something else may have closed it
        self._connect()

    def execute(self, statement: str, parameters: Sequence[Any] = ()) -> Any:
        """The first statement after lying idle must be one that is safe to send twice."""
        with self._busy:
            may_be_stale, self.may_be_stale = self.may_be_stale, False
            try:
                return self._execute(statement, parameters)
            except psycopg.Error:
                if not (may_be_stale and self.raw.closed) or self._is_aborted:
                    raise
            self.raw.close()
            self._connect()
            self._execute(_SESSION, ())
            return self._execute(statement, parameters)

    def notices(self, timeout: float) -> list[psycopg.Notify]:
        """There are none if it was closed, which the next statement finds out."""
        with self._busy, suppress(psycopg.OperationalError):
            return [*self.raw.notifies(timeout=timeout, stop_after=1)]
        return []

    def beat(self) -> None:
        if time.monotonic() > self._used + _HEARTBEAT_SECONDS and self._busy.acquire(False):
            try:
                self._execute("", ())
            except psycopg.Error:
                self.raw.close()  # so that its user cannot take a failed transaction for whole
            finally:
                self._busy.release()

    def is_idle(self) -> bool:
        with self._busy:
            return self.raw.info.transaction_status == psycopg.pq.TransactionStatus.IDLE

    def abort(self) -> None:
        """Unlike closing, this also ends a wait for a database that has stopped answering."""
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


class Connections:
    """One connection for each purpose, which its users take turns at."""

    def __init__(self, url: str, suffix: str = "") -> None:
        """`suffix` sets them apart from a server's, in the name that the database knows."""
        try:
            given = conninfo_to_dict(url)
        except (psycopg.Error, UnicodeError):  # not passed on: it may quote the password
            given = None
        if given is None or "@" in f"{given.get('host')}{given.get('port')}{given.get('dbname')}":
            raise InvalidArgument(
                "--store is not a valid URL, such as postgresql://user:password@host/database. "
                "In a password, write @ as %40, / as %2F and % as %25."
            )
        # Without this, text from a database made under the C locale would come as bytes.
        self._parameters = _DEFAULTS | given | {"client_encoding": "utf8"}
        self.servers_name = self._parameters["application_name"]
        self._parameters["application_name"] = f"{self.servers_name}{suffix}"
        place = ":".join(str(given[key]) for key in ("host", "port") if key in given)
        self.name = f"postgresql://{place}/{given.get('dbname', '')}"
        self._idle: dict[str, Connection] = {}
        self._turns: dict[str, Turns] = {}
        self._open: WeakSet[Connection] = WeakSet()
        self._bookkeeping, self._closed = threading.Lock(), threading.Event()
        threading.Thread(target=self._beat, name="heartbeat", daemon=True).start()

    def turn(self, purpose: str) -> AbstractContextManager[None]:
        return self._turns.setdefault(purpose, Turns()).taken()

    @contextmanager
    def taken(self, purpose: str) -> Iterator[Connection]:
        """The purpose's connection. Threads that share a purpose must hold its `turn`."""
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
        connection = Connection(self._parameters)
        with self._bookkeeping:
            self._open.add(connection)
        connection.execute(_SESSION)
        return connection

    def _beat(self) -> None:
        while not self._closed.wait(_HEARTBEAT_SECONDS):
            with self._bookkeeping:
                connections = list(self._open)
            for connection in connections:
                connection.beat()


def _check_own_session(raw: psycopg.Connection[Any], parameters: dict[str, Any]) -> None:
    """Refuses a pooler that would hand our settings and locks on to its other clients.

    A pooler makes up the process id that it announces. In transaction mode, it also moves a client
    between the database's processes, or gives two clients the same one.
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
    """A prepared statement would stay behind in the session."""
    return int(raw.execute("SELECT pg_backend_pid()", prepare=False).fetchall()[0][0])
