"""What the commands that read files share: a file's table, its schema and its name."""

import re
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from likewise_server.cases.import_rules import ImportRules
from likewise_server.cli.terminal.output import note_once, progress
from likewise_server.errors import InvalidArgument
from likewise_server.files.opening import STDIN, label
from likewise_server.files.settings import AUTOMATIC, Settings

if TYPE_CHECKING:
    import likewise
    from likewise_server.cli.databases.tables import Database
    from likewise_server.files.table import FileTable

_DATABASE = re.compile(r"^[\w+:]{2,}:/|\bpassword\s*=")


def check_exists(path: Path) -> None:
    """Checks the path early, so that a misspelt name fails before anything slow starts."""
    if _DATABASE.search(str(path)):  # It may hold a password, so it is not shown.
        raise InvalidArgument(
            "A database is read by `likewise import` or `inspect`, from a postgresql:// URL or an "
            "SQLite file, with --table or --query."
        )
    if path != STDIN:
        path.stat()


def source_of(given: str, table: str | None, query: str | None) -> "Path | Database":
    if table and query:
        raise InvalidArgument("Give either --table or --query, not both.")
    if not (table or query):
        check_exists(Path(given))
        return Path(given)
    from likewise_server.cli.databases.connections import is_url
    from likewise_server.cli.databases.tables import Database

    if not is_url(given):
        check_exists(Path(given))
    return Database(given, table, query)


def given_schema(path: Path | None, **roles: str | None) -> dict[str, Any]:
    """The schema that the user gave: the --schema file, overridden by --id, --time and the like."""
    from likewise_server.files.formats.taxonomy import with_trees
    from likewise_server.files.schemas import read_schema

    return (with_trees(read_schema(path), path.parent) if path else {}) | {
        key: value for key, value in roles.items() if value is not None
    }


def types_of(info: "likewise.CaseBaseInfo") -> dict[str, str]:
    """Maps each column of a case base to its type, starting with the id column."""
    return {info.id_column: "category", **info.schema.get("attributes", {})}


def read_for_import(
    source: "Path | Database",
    info: "likewise.CaseBaseInfo | None",
    given: Mapping[str, Any],
    settings: Settings,
    rules: ImportRules,
    since: Any = None,
) -> "FileTable":
    """Reads a table to import into the case base that `info` describes, or else into a new one.

    `since` is the least value of the column `rules.changed` that a database's rows must have.
    """
    from likewise_server.files import importing

    target = None
    if info:
        target = importing.Target(info.name, info.schema, info.id_column, info.case_count)
    if isinstance(source, Path):
        read = partial(importing.read_for_import, source, target, given, settings, rules)
        return _shown(source, read)
    is_closed = info and info.schema.get("attributes") and not info.schema.get("extensible")
    known = types_of(info) if info and is_closed else {}
    rows = partial(source.read, settings=settings, known=known, changed=rules.changed, since=since)
    return _with_notes(importing.checked_for_import(rows, target, given, settings, rules))


def read(
    source: "Path | Database", schema: Mapping[str, Any], settings: Settings = AUTOMATIC
) -> "FileTable":
    from likewise_server.files.reading import read_table

    if isinstance(source, Path):
        return _shown(source, partial(read_table, source, schema, settings=settings))
    return _with_notes(source.read(schema, settings))


def _shown(path: Path, read: Callable[..., "FileTable"]) -> "FileTable":
    """Runs `read` under a progress bar, and then prints the reader's notes about the file."""
    with progress(f"Reading {label(path)}", 100) as report:
        table = read(progress=report)
    return _with_notes(table)


def _with_notes(table: "FileTable") -> "FileTable":
    for remark in table.source.notes:
        note_once(f"Note: {remark}")
    return table


def read_for(info: "likewise.CaseBaseInfo", path: Path, settings: Settings) -> "FileTable":
    """Reads a file with the column names and types of an existing case base."""
    from likewise_server.files.reading import for_more_cases

    return read(path, for_more_cases(info.schema, info.id_column), settings)
