"""`likewise import`."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from likewise_server.cli import case_files, options
from likewise_server.cli.connection import connected
from likewise_server.cli.options import option
from likewise_server.cli.output import counted, progress, say, say_json
from likewise_server.errors import FailedPrecondition, show, suggest

if TYPE_CHECKING:
    import likewise


def import_file(
    file: options.TableFile,
    name: options.Name = None,
    schema: options.Schema = None,
    id_column: options.Id = None,
    solution: options.Solution = None,
    append: Annotated[
        bool, option("--append", help="Add rows without ids to a case base that has cases.")
    ] = False,
    server: options.Server = options.DEFAULT_SERVER,
    as_json: options.Json = False,
) -> None:
    """Create a case base from a file, or add and replace cases by id."""
    name = name or case_files.name_for(file)
    given = case_files.given_schema(schema, id_column, solution)
    file.stat()  # a misspelt path fails before the server is asked
    with connected(server) as client:
        created = name not in client
        if created:
            count = _create(client, name, file, given)
        else:
            count = _upsert(client[name], file, given, append=append)
        total = client[name].count()
    if as_json:
        say_json({"name": name, "created": created, "imported": count, "case_count": total})
    elif created:
        say(f"Created {show(name)} with {counted(count, 'case')}.")
    else:
        say(f"Imported {counted(count, 'case')} into {show(name)}, which now has {total:,}.")


def _create(client: "likewise.Client", name: str, file: Path, schema: dict[str, Any]) -> int:
    table = case_files.read(file, schema)
    with progress(f"Sending {file.name}", len(table)) as report:
        client.create(name, table.whole_columns(), schema or None, progress=report)
    return len(table)


def _upsert(cases: "likewise.CaseBase", file: Path, given: dict[str, Any], *, append: bool) -> int:
    info = cases.info()
    if not _agrees(given, info.schema):
        raise FailedPrecondition(
            f"Case base {show(info.name)} exists with another schema. Leave out --schema, --id "
            "and --solution to keep that one, or choose a new name with --name."
        )
    table = case_files.read(file, info.schema)
    if info.case_count and not append and info.id_column not in table.columns:
        raise FailedPrecondition(
            f"{file} has no column {show(info.id_column)}, so its rows cannot be matched to the "
            f"cases of {show(info.name)}.{suggest(info.id_column, table.columns)} Add them as "
            "new cases with --append, choose a new name with --name, or drop the case base first."
        )
    with progress(f"Sending {file.name}", len(table)) as report:
        cases.upsert(table.whole_columns(), progress=report)
    return len(table)


def _agrees(given: object, stored: object) -> bool:
    """Whether the stored schema says all that the given one does."""
    if isinstance(given, Mapping) and isinstance(stored, Mapping):
        return all(_agrees(value, stored.get(key)) for key, value in given.items())
    if isinstance(given, str) and isinstance(stored, Mapping):  # a measure given by its kind
        return given == stored.get("kind")
    return given == stored or given in (None, [], {}, "unknown")
