"""Turns a database's table or query into typed columns, as the readers of files do."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import date, time, timedelta
from decimal import Decimal
from itertools import chain
from pathlib import Path
from typing import Any
from urllib.parse import quote
from uuid import UUID

from likewise_server.cli.databases.connections import Connection, connected_to, quoted
from likewise_server.errors import InvalidArgument, listing, show, suggest
from likewise_server.files import names
from likewise_server.files.formats import records
from likewise_server.files.reading import from_records
from likewise_server.files.settings import Settings
from likewise_server.files.table import BATCH_ROWS, FileTable, Source, python_values

_PLAIN = str, int, float, date, time, timedelta, Decimal, UUID, list, dict, type(None)
_NUMBER = re.compile(r"[-+]?[\d.,]+")


@dataclass(frozen=True)
class Database:
    location: str = field(repr=False)  # a URL, which may hold a password, or an SQLite file
    table: str | None
    query: str | None

    @property
    def label(self) -> Path:
        """What messages call it."""
        return Path(self.table or "The query")

    def read(
        self,
        schema: Mapping[str, Any],
        settings: Settings,
        known: Collection[str] = (),
        changed: str | None = None,
        since: Any = None,
    ) -> FileTable:
        """Reads the rows whose column `changed` is at least `since`, or without that all rows.

        If the attributes are `known`, other columns are left out.
        """
        with connected_to(self.location) as db:
            source, columns = Source(self.label, "row"), self._columns(db)
            _check_names(columns, changed)
            key = self._key(db, schema, columns)
            others = [name for name in columns if name not in key] if known else []
            if new := [name for name in others if names.match(name, known) not in known]:
                source.note(
                    f"the case base has no attribute {listing(new)}, so that is left out. To take "
                    "it in, state its type in the schema."
                )
                columns = [name for name in columns if name not in new]
            statement = self._select(db, columns)
            if changed and since is not None:
                test = db.at_least(quoted(changed), since)
                statement += f" WHERE {test} OR {quoted(changed)} IS NULL"
            return _table(source, db.rows(statement), columns, key, schema, settings)

    def read_ids(self, schema: Mapping[str, Any], settings: Settings) -> FileTable:
        with connected_to(self.location) as db:
            key = self._key(db, schema, self._columns(db))
            rows = db.rows(self._select(db, key))
            table = _table(Source(self.label, "row"), rows, key, key, schema, settings)
        return replace(table, columns={table.id_column: table.columns[table.id_column]})

    def _columns(self, db: Connection) -> list[str]:
        no_rows = db.rows(f"SELECT * FROM {self._relation(db)} LIMIT 0")
        return [each[0] for each in no_rows.description]

    def _select(self, db: Connection, columns: list[str]) -> str:
        return f"SELECT {', '.join(map(quoted, columns))} FROM {self._relation(db)}"

    def _relation(self, db: Connection) -> str:
        if self.table:
            return db.name_of(self.table)
        return f"({(self.query or '').strip().rstrip(';')}\n) AS given"

    def _key(self, db: Connection, schema: Mapping[str, Any], columns: list[str]) -> list[str]:
        """The columns that make the id: the one that the schema names, or else the primary key."""
        if (named := names.match(schema.get("id") or "", columns)) in columns:
            return [named]
        return db.key_of(self.table) if self.table else []


def _check_names(columns: list[str], changed: str | None) -> None:
    if twice := sorted({name for name in columns if columns.count(name) > 1}):
        raise InvalidArgument(f"The query has {listing(twice)} twice. Rename one with AS.")
    if changed and changed not in columns:
        raise InvalidArgument(f"There is no column {show(changed)}.{suggest(changed, columns)}")


def _table(
    source: Source,
    cursor: Any,
    columns: list[str],
    key: list[str],
    schema: Mapping[str, Any],
    settings: Settings,
) -> FileTable:
    durations, binary, id_column = set[str](), set[str](), "_".join(key)

    def value_of(name: str, value: Any) -> Any:
        if isinstance(value, bytes):
            binary.add(name)
            return value.hex() if name in key else None
        if isinstance(value, timedelta):
            durations.add(name)
        return records.plain(source, name, value if isinstance(value, _PLAIN) else str(value), True)

    def rows() -> Iterator[dict[str, Any]]:
        while batch := cursor.fetchmany(BATCH_ROWS):
            for values in batch:
                row = dict(zip(columns, map(value_of, columns, values), strict=True))
                if key[1:]:
                    row[id_column] = "/".join(quote(str(row[name]), " :") for name in key)
                yield row

    each = rows()
    schema = {"id": id_column, **schema} if key and not settings.number_rows else schema
    if (first := next(each, None)) is None:
        return FileTable(
            source, {name: [] for name in [*columns, *[id_column] * bool(key)]}, {**schema}
        )
    found = records.collect(source, enumerate(chain([first], each), 1), columns)
    for name in sorted(binary.difference(key)):
        source.note(f"{name} is binary, so it is left out.")
        del found[name]
    codes = {name: "category" for name in found if name not in durations and _is_code(found[name])}
    codes.pop(id_column, None)
    stated = {names.match(n, found): kind for n, kind in (schema.get("attributes") or {}).items()}
    schema = {**schema, "attributes": codes | stated} if codes.keys() - stated.keys() else schema
    return from_records(source, found, schema, settings, guess=durations)


def _is_code(batches: list[Any]) -> bool:
    """Whether a column of text holds only digits, which would otherwise be taken for numbers."""
    values = (value for batch in batches for value in python_values(batch) if value is not None)
    first = next(values, None)
    return all(type(v) is str and _NUMBER.fullmatch(v) for v in chain([first], values))
