"""Connections to PostgreSQL: made when they are needed, and all aborted when it is lost."""

import os
import socket
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any
from weakref import WeakSet

import psycopg
from psycopg.conninfo import conninfo_to_dict

from likewise_server.errors import InvalidArgument

_DEFAULTS = {
    "application_name": "likewise",
    "connect_timeout": "5",
    "target_session_attrs": "read-write",  # of several hosts, the primary
}
# The keepalives let the database notice a replica's machine that has vanished, and free its locks.
_SESSION = """
SET search_path = likewise;
SET default_transaction_isolation = 'read committed';
SET statement_timeout = 0;
SET lock_timeout = '60s';
SET idle_in_transaction_session_timeout = '5min';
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
        self.raw = psycopg.connect(**parameters, autocommit=True)

    def execute(self, statement: str, parameters: Sequence[Any] = ()) -> Any:
        if not parameters:
            return self.raw.execute(statement)
        return self.raw.execute(statement.replace("?", "%s"), parameters, binary=True)

    def abort(self) -> None:
        """Unlike closing, this also ends a wait for a database that has stopped answering."""
        with suppress(OSError, psycopg.Error), socket.socket(fileno=os.dup(self.raw.fileno())) as s:
            s.shutdown(socket.SHUT_RDWR)


class Connections:
    """One connection for each purpose, which its users take turns at."""

    def __init__(self, url: str) -> None:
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
        place = ":".join(str(given[key]) for key in ("host", "port") if key in given)
        self.name = f"postgresql://{place}/{given.get('dbname', '')}"
        self._idle: dict[str, Connection] = {}
        self._turns: dict[str, threading.Lock] = {}
        self._open: WeakSet[Connection] = WeakSet()
        self._bookkeeping = threading.Lock()

    @contextmanager
    def turn(self, purpose: str) -> Iterator[None]:
        with self._turns.setdefault(purpose, threading.Lock()):
            yield

    @contextmanager
    def taken(self, purpose: str) -> Iterator[Connection]:
        """The purpose's connection. Threads that share a purpose must hold its `turn`."""
        connection = self._idle.pop(purpose, None) or self._connect()
        try:
            yield connection
        finally:
            with self._bookkeeping:
                is_idle = (
                    connection.raw.info.transaction_status == psycopg.pq.TransactionStatus.IDLE
                )
                if is_idle and connection in self._open:
                    self._idle[purpose] = connection
                else:
                    self._open.discard(connection)
                    connection.raw.close()

    def abort(self) -> None:
        with self._bookkeeping:
            for purpose in list(self._idle):
                if idle := self._idle.pop(purpose, None):
                    idle.raw.close()
            for connection in self._open:
                connection.abort()
            self._open.clear()

    def _connect(self) -> Connection:
        connection = Connection(self._parameters)
        with self._bookkeeping:
            self._open.add(connection)
        connection.execute(_SESSION)
        return connection
