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
    """Lets a misspelt path fail before anything slow starts."""
    if path != STDIN:
        path.stat()


def given_schema(path: Path | None, id_column: str | None, solution: str | None) -> dict[str, Any]:
    """The schema file's content, with --id and --solution laid over it."""
    from likewise_server.files.formats.taxonomy import with_trees
    from likewise_server.files.schemas import read_schema

    overrides = {"id": id_column, "solution": solution}
    return (with_trees(read_schema(path), path.parent) if path else {}) | {
        key: value for key, value in overrides.items() if value is not None
    }


def types_of(info: "likewise.CaseBaseInfo") -> dict[str, str]:
    """The type of each column of a case base, the id first."""
    return {info.id_column: "category", **info.schema.get("attributes", {})}


def read_for_import(
    path: Path,
    info: "likewise.CaseBaseInfo | None",
    given: Mapping[str, Any],
    settings: Settings,
    rules: ImportRules,
) -> "FileTable":
    """For the case base that `info` describes, or else for a new one."""
    from likewise_server.files import importing

    target = None
    if info:
        target = importing.Target(info.name, info.schema, info.id_column, info.case_count)
    return _shown(path, partial(importing.read_for_import, path, target, given, settings, rules))


def read(path: Path, schema: Mapping[str, Any], settings: Settings = AUTOMATIC) -> "FileTable":
    from likewise_server.files.reading import read_table

    return _shown(path, partial(read_table, path, schema, settings=settings))


def _shown(path: Path, read: Callable[..., "FileTable"]) -> "FileTable":
    """Reads under a progress bar, and says what the reader decided on its own."""
    with progress(f"Reading {label(path)}", 100) as report:
        table = read(progress=report)
    for remark in table.source.notes:
        note(f"Note: {remark}")
    return table


def read_for(info: "likewise.CaseBaseInfo", path: Path, settings: Settings) -> "FileTable":
    """The file's table, with the names and types of a case base that exists."""
    from likewise_server.files.reading import for_more_cases

    return read(path, for_more_cases(info.schema, info.id_column), settings)
