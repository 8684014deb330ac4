"""What the commands that read files share: a file's table, its schema and its name."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from likewise_server.cases.import_rules import ImportRules
from likewise_server.cli.terminal.output import note, progress
from likewise_server.files.opening import STDIN, label
from likewise_server.files.settings import AUTOMATIC, Settings

if TYPE_CHECKING:
    import likewise
    from likewise_server.files.table import FileTable


def check_exists(path: Path) -> None:
    """Checks the path early, so that a misspelt name fails before anything slow starts."""
    if path != STDIN:
        path.stat()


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
    path: Path,
    info: "likewise.CaseBaseInfo | None",
    given: Mapping[str, Any],
    settings: Settings,
    rules: ImportRules,
) -> "FileTable":
    """Reads a file to import into the case base that `info` describes, or a new one if it
    is None.
    """
    from likewise_server.files import importing

    target = None
    if info:
        target = importing.Target(info.name, info.schema, info.id_column, info.case_count)
    return _shown(path, partial(importing.read_for_import, path, target, given, settings, rules))


def read(path: Path, schema: Mapping[str, Any], settings: Settings = AUTOMATIC) -> "FileTable":
    from likewise_server.files.reading import read_table

    return _shown(path, partial(read_table, path, schema, settings=settings))


def _shown(path: Path, read: Callable[..., "FileTable"]) -> "FileTable":
    """Runs `read` under a progress bar, and then prints the reader's notes about the file."""
    with progress(f"Reading {label(path)}", 100) as report:
        table = read(progress=report)
    for remark in table.source.notes:
        note(f"Note: {remark}")
    return table


def read_for(info: "likewise.CaseBaseInfo", path: Path, settings: Settings) -> "FileTable":
    """Reads a file with the column names and types of an existing case base."""
    from likewise_server.files.reading import for_more_cases

    return read(path, for_more_cases(info.schema, info.id_column), settings)
