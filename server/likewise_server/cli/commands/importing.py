"""`likewise import`."""

from collections.abc import Callable, Mapping
from dataclasses import asdict
from datetime import UTC, date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from likewise_server.cli import embedding, learning, options
from likewise_server.cli.connection import connected
from likewise_server.cli.files import case_files
from likewise_server.cli.options import option
from likewise_server.cli.terminal import report
from likewise_server.cli.terminal.output import counted, note, progress, say, say_json
from likewise_server.errors import FailedPrecondition, listing, show, suggest
from likewise_server.files import names
from likewise_server.files.opening import label, name_for
from likewise_server.files.settings import AUTOMATIC, Settings

if TYPE_CHECKING:
    import likewise
    from likewise_server.files.table import FileTable


@options.reads_files
def import_file(
    file: options.TableFile,
    name: options.Name = None,
    schema: options.Schema = None,
    id_column: options.Id = None,
    solution: options.Solution = None,
    embed: options.Embed = None,
    embed_model: options.EmbedModel = options.DEFAULT_EMBED_MODEL,
    learn: options.Learn = False,
    append: Annotated[
        bool, option("--append", help="Add rows without ids to a case base that has cases.")
    ] = False,
    settings: Settings = AUTOMATIC,
    server: options.Server = options.DEFAULT_SERVER,
    as_json: options.Json = False,
) -> None:
    """Create a case base from a file, or add and replace cases by id."""
    name = name or name_for(file)
    given = case_files.given_schema(schema, id_column, solution)
    case_files.check_exists(file)
    with connected(server) as client:
        created = name not in client
        before = 0 if created else client[name].count()
        if created:
            given = embedding.with_measures(given, embed or (), embed_model)
            table = case_files.read(file, given, settings)
            if learn:
                learning.solution_of_new(table.schema)
            count = _create(client, name, table)
        else:
            if learn:
                learning.solution_of_stored(name, client[name].schema().get("solution"))
            count = _upsert(client[name], file, given, settings, append=append)
            if added := embedding.add_to(client[name], embed or (), embed_model):
                note(f"Note: the case base now compares {listing(added)} by meaning too.")
        cases = client[name]
        total, whole = cases.count(), cases.schema()
        if as_json:
            for line in report.guesses(whole, table.schema) if created else ():
                note(line)
        elif created:
            say(f"Created {show(name)} with {counted(count, 'case')}.")
            for line in report.after_import(table, whole):
                say(line)
        else:
            _say_changes(name, file, before, count, total)
        summary = {"name": name, "created": created, "imported": count, "case_count": total}
        tell = note if as_json else say
        _wait_for_embeddings(cases, tell)
        if learn:
            found = learning.learn(cases, whole["solution"], server, tell, anew=count > 0)
            summary["report"] = found and asdict(found)
        elif "solution" in whole and not as_json and not _learns_from_solutions(cases):
            say(learning.hint(name, whole["solution"], server))
    if as_json:
        say_json(summary)


def _wait_for_embeddings(cases: "likewise.CaseBase", tell: Callable[[str], None]) -> None:
    each = cases.info().embeddings.values()
    done, total = sum(one.done for one in each), sum(one.total for one in each)
    embedding.wait(cases.name, done, total, cases.wait_for_embeddings, tell)


def _say_changes(name: str, file: Path, before: int, count: int, total: int) -> None:
    if not count:
        say(f"Nothing to import: {show(name)} has all of {label(file)} already.")
        return
    say(f"Imported {counted(count, 'case')} into {show(name)}, which now has {total:,}.")
    new, kept = total - before, total - count
    say(f"New: {new:,}. Replaced: {count - new:,}. Not in the file, and kept: {kept:,}.")


def _learns_from_solutions(cases: "likewise.CaseBase") -> bool:
    return any((one.name, one.learner) == ("default", learning.LEARNER) for one in cases.profiles())


def _create(client: "likewise.Client", name: str, table: "FileTable") -> int:
    with progress(f"Sending {label(table.source.path)}", len(table)) as advance:
        client.create(name, table.whole_columns(), table.schema or None, progress=advance)
    return len(table)


def _upsert(
    cases: "likewise.CaseBase",
    file: Path,
    given: dict[str, Any],
    settings: Settings,
    *,
    append: bool,
) -> int:
    info = cases.info()
    types = case_files.types_of(info)
    listed = {
        names.match(name, types): kind for name, kind in (given.get("attributes") or {}).items()
    }
    listed.pop(info.id_column, None)
    if not _agrees(names.fit(given | {"attributes": listed}, types), info.schema):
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
    if info.case_count and not append:
        if info.id_column not in table.columns:
            _refuse_unless_unchanged(cases, info, table)
            return 0
        _refuse_empty_ids(table, info.id_column)
    with progress(f"Sending {label(file)}", len(table)) as advance:
        cases.upsert(table.whole_columns(), progress=advance)
    if absent := [name for name in types if name not in (info.id_column, *table.columns)]:
        note(f"Note: the file has no {listing(absent)}, so its cases now have no value there.")
    return len(table)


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


def _refuse_empty_ids(table: "FileTable", id_column: str) -> None:
    from likewise_server.files.table import python_values

    for lines, batch in zip(table.source.lines, table.columns[id_column], strict=True):
        if None in (ids := python_values(batch)):
            raise table.source.fault(
                lines[ids.index(None)],
                f"{id_column} is empty, so this row would be added anew by every import. "
                "Give it an id, or add --append if it is new.",
            )


def _agrees(given: object, stored: object) -> bool:
    """Whether the stored schema says all that the given one does."""
    if isinstance(given, Mapping) and isinstance(stored, Mapping):
        return all(_agrees(value, stored.get(key)) for key, value in given.items())
    if isinstance(given, str) and isinstance(stored, Mapping):  # a measure given by its kind
        return given == stored.get("kind")
    return given == stored or given in (None, [], {}, "unknown")
