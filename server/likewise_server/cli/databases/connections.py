"""Read-only connections to SQLite and PostgreSQL, which look alike to the reader."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any, Protocol

from likewise_server.errors import FailedPrecondition, InvalidArgument, Unavailable

_DEFAULTS = {
    "application_name": "likewise import",
    "connect_timeout": "10",
    # Without these, a connection that was cut silently would hang for hours.
    "keepalives_idle": "30",
    "tcp_user_timeout": "60000",
}
_TRIMMED = "bpchar", "date", "timestamp", "timestamptz"


class Connection(Protocol):
    """All its reads are of one moment."""

    def rows(self, statement: str) -> Any:
        """A cursor that fetches the rows as they are asked for."""

    def key_of(self, table: str) -> list[str]:
        """The columns of a table's primary key."""

    def name_of(self, table: str) -> str:
        """The table's name, as SQL."""

    def at_least(self, column: str, value: Any) -> str:
        """The SQL test that a column is at least a number or a datetime."""


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def is_url(location: str) -> bool:
    return location.startswith(("postgresql://", "postgres://"))


def connected_to(location: str) -> AbstractContextManager[Connection]:
    return _postgresql(location) if is_url(location) else _sqlite(Path(location))


class _Sqlite:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def rows(self, statement: str) -> Any:
        return self._db.execute(statement)

    def key_of(self, table: str) -> list[str]:
        listed = "SELECT name FROM pragma_table_info(?) WHERE pk ORDER BY pk"
        return [name for (name,) in self._db.execute(listed, [table])]

    def name_of(self, table: str) -> str:
        return quoted(table)

    def at_least(self, column: str, value: Any) -> str:
        if isinstance(value, datetime):  # Times are text there, which is spelt in several ways.
            return f"julianday({column}) >= julianday('{value.isoformat()}')"
        return f"{column} >= {value!r}"


@contextmanager
def _sqlite(path: Path) -> Iterator[Connection]:
    path.stat()
    # SQLite stores these as numbers and text, so only the declared type tells them apart.
    for name in ("BOOL", "BOOLEAN"):
        sqlite3.register_converter(name, lambda v: {b"0": False, b"1": True}.get(v, v.decode()))
    for name in ("DATE", "TIMESTAMP"):  # The module's own converters lose a time zone.
        sqlite3.register_converter(name, _number_or_text)
    sqlite3.register_converter("JSON", json.loads)
    try:
        address = f"{path.absolute().as_uri()}?mode=ro"
        with closing(
            sqlite3.connect(address, detect_types=sqlite3.PARSE_DECLTYPES, uri=True)
        ) as db:
            db.execute("BEGIN")
            yield _Sqlite(db)
    except (sqlite3.Error, json.JSONDecodeError) as error:
        is_busy = getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_BUSY
        raise (Unavailable if is_busy else InvalidArgument)(f"{path}: {error}.") from None


def _number_or_text(stored: bytes) -> float | str:
    return float(stored) if stored.replace(b".", b"", 1).isdigit() else stored.decode()


class _Postgresql:
    def __init__(self, db: Any) -> None:
        self._db, self._cursors = db, list[Any]()

    def rows(self, statement: str) -> Any:
        self._cursors.append(self._db.cursor(f"rows {len(self._cursors)}"))
        return self._cursors[-1].execute(statement)

    def key_of(self, table: str) -> list[str]:
        listed = """
            SELECT attname FROM pg_constraint JOIN pg_attribute
                ON attrelid = conrelid AND attnum = ANY(conkey)
            WHERE conrelid = %s::regclass AND contype = 'p' ORDER BY array_position(conkey, attnum)
        """
        return [name for (name,) in self._db.execute(listed, [self.name_of(table)])]

    def name_of(self, table: str) -> str:
        return ".".join(map(quoted, table.split(".", 1)))

    def at_least(self, column: str, value: Any) -> str:
        bound = f"'{value.isoformat()}'" if isinstance(value, datetime) else repr(value)
        return f"{column} >= {bound}"

    def close(self) -> None:
        self._db.close()
        for cursor in self._cursors:
            cursor.close()


@contextmanager
def _postgresql(url: str) -> Iterator[Connection]:
    try:
        import psycopg

        from likewise_server.store.connections import parameters_in
    except ImportError:
        raise FailedPrecondition(
            "Reading PostgreSQL needs an extra: pip install '/path/to/the/clone[postgresql]'"
        ) from None
    parameters: Any = _DEFAULTS | parameters_in(url, "That") | {"client_encoding": "utf8"}
    try:
        db = psycopg.connect(**parameters, prepare_threshold=None)
        with closing(_Postgresql(db)) as connection:
            db.read_only, db.isolation_level = True, psycopg.IsolationLevel.REPEATABLE_READ
            db.execute("SET LOCAL TIME ZONE 'UTC'")
            _add_loaders(db)
            yield connection
    except psycopg.Error as error:
        kind = Unavailable if isinstance(error, psycopg.OperationalError) else InvalidArgument
        reason = error.diag.message_primary or str(error).partition("\n")[0]
        raise kind(f"The database says: {reason.rstrip('.')}.") from None


def _add_loaders(db: Any) -> None:
    """Reads arrays of enums as lists, an infinite time as missing, and char(n) without padding."""
    from psycopg.adapt import Loader
    from psycopg.pq import Format

    def loader_of(name: str, *, as_array: bool = False) -> Any:
        kind = db.adapters.types[name]
        return db.adapters.get_loader(kind.array_oid if as_array else kind.oid, Format.TEXT)

    usual = {db.adapters.types[name].oid: loader_of(name) for name in _TRIMMED}

    class Trimmed(Loader):
        def __init__(self, oid: int, context: Any = None) -> None:
            super().__init__(oid, context)
            self._usual, self._is_text = (
                usual[oid](oid, context),
                oid == db.adapters.types["bpchar"].oid,
            )

        def load(self, data: Any) -> Any:
            is_infinite = not self._is_text and bytes(data).endswith(b"infinity")
            return None if is_infinite else self._usual.load(bytes(data).rstrip(b" "))

    for oid in usual:
        db.adapters.register_loader(oid, Trimmed)
    for (oid,) in db.execute("SELECT typarray FROM pg_type WHERE typtype = 'e'"):
        db.adapters.register_loader(oid, loader_of("text", as_array=True))
