"""Reads a file to be imported, for the command line, `serve` and the upload alike."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

from likewise_server.cases.import_rules import ImportRules
from likewise_server.errors import FailedPrecondition, InvalidArgument, Remedy, show, suggest
from likewise_server.files import names
from likewise_server.files.decoding import Progress
from likewise_server.files.opening import label
from likewise_server.files.reading import for_more_cases, read_table
from likewise_server.files.settings import Settings
from likewise_server.files.table import FileTable, python_values
from likewise_server.files.values.respelling import respell


class Target(NamedTuple):
    """The case base that a file is imported into."""

    name: str
    schema: Mapping[str, Any]
    id_column: str
    case_count: int


def read_for_import(
    path: Path,
    target: Target | None,
    given: Mapping[str, Any],
    settings: Settings,
    rules: ImportRules,
    progress: Progress | None = None,
    content: IO[bytes] | None = None,
) -> FileTable:
    """Reads a file, and checks that it can be imported into `target` under the rules.

    If `target` is None, the file will create a case base with the `given` schema.
    """
    read = partial(read_table, path, progress=progress, settings=settings, content=content)
    return checked_for_import(read, target, given, settings, rules)


def checked_for_import(
    read: Callable[[Mapping[str, Any]], FileTable],
    target: Target | None,
    given: Mapping[str, Any],
    settings: Settings,
    rules: ImportRules,
) -> FileTable:
    """As `read_for_import`, for any table that `read` gives under a schema."""
    rules.check()
    if target:
        _check_suits(target, given, settings)
    schema = for_more_cases(target.schema, target.id_column) if target else given
    table = read(schema)
    id_column = target.id_column if target and target.schema.get("attributes") else table.id_column
    if rules.mode == "sync":
        _check_can_sync(table, id_column, rules)
    elif target and target.case_count and id_column in table.columns and not rules.append:
        _refuse_empty_ids(table, id_column, Remedy("Give it an id, or add {append} if it is new."))
    for name in table.columns if target else ():
        is_new = (schema.get("attributes") or {}).get(name, "unknown") == "unknown"
        if is_new and name not in (schema.get("units") or {}):
            respell(table, name)
    if target and not _agrees(table.schema.get("measures"), target.schema.get("measures")):
        table.source.note("the case base keeps its own measures. For the file's, make a new one.")
    return table


def _check_suits(target: Target, given: Mapping[str, Any], settings: Settings) -> None:
    types = {target.id_column: "category", **target.schema.get("attributes", {})}
    listed = {names.match(name, types): t for name, t in (given.get("attributes") or {}).items()}
    listed.pop(target.id_column, None)
    if not _agrees(names.fit({**given, "attributes": listed, "model": None}, types), target.schema):
        raise FailedPrecondition(
            f"Case base {show(target.name)} exists with another schema. To keep that one, leave "
            "out --schema, --id, --solution, --time and --group. Or choose a new name with --name, "
            "or drop the case base first."
        )
    if settings.number_rows and target.case_count:
        raise InvalidArgument(
            f"Case base {show(target.name)} has cases, whose ids the numbers of these rows would "
            "take.",
            "number_rows",
            remedy=Remedy("Make a new case base, or add the rows with {append} alone."),
        )


def _check_can_sync(table: FileTable, id_column: str, rules: ImportRules) -> None:
    file = label(table.source.path)
    if not len(table):
        if rules.allow_empty:
            return
        raise InvalidArgument(
            f"{file} has no rows, so a sync would delete every case that it may.",
            remedy=Remedy("If that is meant, add {allow_empty}."),
        )
    if id_column not in table.columns:
        raise InvalidArgument(
            f"{file} has no column {show(id_column)}, but a sync matches its rows to the cases by "
            f"their ids.{suggest(id_column, table.columns)}",
            remedy=Remedy("Name their column {id}."),
        )
    _refuse_empty_ids(table, id_column, Remedy("Give it an id."))


def _refuse_empty_ids(table: FileTable, id_column: str, remedy: Remedy) -> None:
    for lines, batch in zip(table.source.lines, table.columns[id_column], strict=True):
        if None in (ids := python_values(batch)):
            problem = f"{id_column} is empty, so this row would be added anew by every import."
            raise table.source.fault(lines[ids.index(None)], problem, remedy)


def _agrees(given: object, stored: object) -> bool:
    """Whether everything that the given schema specifies is the same in the stored schema."""
    if isinstance(given, Mapping) and isinstance(stored, Mapping):
        return all(_agrees(value, stored.get(key)) for key, value in given.items())
    # A measure may be given as just the name of its kind.
    if isinstance(given, str) and isinstance(stored, Mapping):
        return given == stored.get("kind")
    return given == stored or given in (None, [], {}, "unknown")
