"""Writes a file's rows to a case base that exists."""

from collections.abc import Mapping
from datetime import UTC, date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from likewise_server.cli.files import case_files
from likewise_server.cli.terminal.output import counted, note, progress
from likewise_server.errors import FailedPrecondition, InvalidArgument, listing, show, suggest
from likewise_server.files import names
from likewise_server.files.opening import label
from likewise_server.files.settings import Settings

if TYPE_CHECKING:
    import likewise
    from likewise_server.files.table import FileTable


def read(
    info: "likewise.CaseBaseInfo", file: Path, given: dict[str, Any], settings: Settings
) -> "FileTable":
    """With the stored types, which the schema that is `given` must agree with."""
    types = case_files.types_of(info)
    listed = {
        names.match(name, types): kind for name, kind in (given.get("attributes") or {}).items()
    }
    listed.pop(info.id_column, None)
    if not _agrees(names.fit(given | {"attributes": listed, "model": None}, types), info.schema):
        raise FailedPrecondition(
            f"Case base {show(info.name)} exists with another schema. Leave out --schema, --id "
            "and --solution to keep that one, or choose a new name with --name."
        )
    if settings.number_rows and info.case_count:
        raise FailedPrecondition(
            f"Case base {show(info.name)} has cases, whose ids the numbers of these rows would "
            "take. Choose a new name with --name, or add the rows with --append alone."
        )
    table = case_files.read_for(info, file, settings)
    if not _agrees(table.schema.get("measures"), info.schema.get("measures")):
        note("Note: the case base keeps its own measures. For the file's, give a new --name.")
    return table


def write(cases: "likewise.CaseBase", table: "FileTable", *, append: bool, insert: bool) -> int:
    """Gives the number of cases that were written."""
    info = cases.info()
    if info.case_count and not append:
        if info.id_column not in table.columns:
            _refuse_unless_unchanged(cases, info, table)
            return 0
        _refuse_empty_ids(table, info.id_column, ", or add --append if it is new")
    with progress(f"Sending {label(table.source.path)}", len(table)) as advance:
        (cases.insert if insert else cases.upsert)(table.whole_columns(), progress=advance)
    _note_absent_columns(info, table)
    return len(table)


def sync(
    cases: "likewise.CaseBase", table: "FileTable", where: Any, *, dry_run: bool, allow_empty: bool
) -> "likewise.Synced":
    info, file = cases.info(), label(table.source.path)
    id_column = info.id_column if info.schema.get("attributes") else table.id_column
    check_can_sync(table, id_column, allow_empty=allow_empty)
    with progress(f"Sending {file}", len(table)) as advance:
        done = cases.sync(
            table.whole_columns(),
            where=where,
            dry_run=dry_run,
            allow_empty=allow_empty,
            progress=advance,
        )
    _note_absent_columns(info, table)
    return done


def check_can_sync(table: "FileTable", id_column: str, *, allow_empty: bool) -> None:
    file = label(table.source.path)
    if not len(table):
        if allow_empty:
            return
        raise InvalidArgument(
            f"{file} has no rows, so --sync would delete every case that it may. If that is meant, "
            "add --allow-empty."
        )
    if id_column not in table.columns:
        raise InvalidArgument(
            f"{file} has no column {show(id_column)}, but --sync matches its rows to the cases by "
            f"their ids. Name their column with --id.{suggest(id_column, table.columns)}"
        )
    _refuse_empty_ids(table, id_column)


def _note_absent_columns(info: "likewise.CaseBaseInfo", table: "FileTable") -> None:
    types = case_files.types_of(info)
    if absent := [name for name in types if name not in (info.id_column, *table.columns)]:
        note(f"Note: the file has no {listing(absent)}, so its cases have no value there.")


def _refuse_unless_unchanged(
    cases: "likewise.CaseBase", info: "likewise.CaseBaseInfo", table: "FileTable"
) -> None:
    """Without ids, a changed file's rows cannot be matched to the cases and their feedback."""
    if len(table) == info.case_count and all(
        _comparable(row) == _comparable(case | {info.id_column: None})
        for (_, row), case in zip(table.rows(), cases.scan(), strict=False)
    ):
        return
    raise FailedPrecondition(
        f"{label(table.source.path)} differs from {show(info.name)} and has no column "
        f"{show(info.id_column)}, so its rows cannot be matched to the cases or their feedback."
        f"{suggest(info.id_column, table.columns)} Nothing was imported. --append would add "
        f"{counted(len(table), 'new case')} to the {info.case_count:,}; a new --name would start "
        "without feedback. To change cases and keep it, export them, edit that file and import it."
    )


def _comparable(case: Mapping[str, Any]) -> dict[str, Any]:
    return {name: _as_stored(value) for name, value in case.items() if value is not None}


def _as_stored(value: Any) -> Any:
    """Times are stored in UTC, and may have been written as text."""
    if isinstance(value, datetime) and value.tzinfo:
        return value.astimezone(UTC).isoformat().replace("+00:00", "Z")
    return value.isoformat() if isinstance(value, date) else value


def _refuse_empty_ids(table: "FileTable", id_column: str, other_remedy: str = "") -> None:
    from likewise_server.files.table import python_values

    for lines, batch in zip(table.source.lines, table.columns[id_column], strict=True):
        if None in (ids := python_values(batch)):
            raise table.source.fault(
                lines[ids.index(None)],
                f"{id_column} is empty, so this row would be added anew by every import. "
                f"Give it an id{other_remedy}.",
            )


def _agrees(given: object, stored: object) -> bool:
    """Whether the stored schema says all that the given one does."""
    if isinstance(given, Mapping) and isinstance(stored, Mapping):
        return all(_agrees(value, stored.get(key)) for key, value in given.items())
    if isinstance(given, str) and isinstance(stored, Mapping):  # a measure given by its kind
        return given == stored.get("kind")
    return given == stored or given in (None, [], {}, "unknown")
