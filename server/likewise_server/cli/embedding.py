"""`--embed`: the measures that it adds, and the wait for their embeddings."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from likewise_server.cli.options import DEFAULT_EMBED_MODEL
from likewise_server.cli.terminal.output import progress
from likewise_server.errors import InvalidArgument
from likewise_server.files import names
from likewise_server.reports.formatting import counted

if TYPE_CHECKING:
    import likewise


def with_measures(schema: dict[str, Any], columns: Sequence[str], model: str) -> dict[str, Any]:
    """Adds an embedding measure for each of the columns to the schema of a new case base.

    Each column also keeps the measure that compares its words.
    """
    if model != DEFAULT_EMBED_MODEL and not columns:
        raise InvalidArgument("--embed-model is the model for --embed COLUMN. Give that too.")
    given = schema.get("measures") or {}
    if not columns or not isinstance(given, dict):
        return schema
    # Imported here, because it is slow to import.
    from likewise_server.measures.declared import attributes_read

    declared = (item for item in given.items() if isinstance(item[1], dict | str))
    read = [str(name) for item in declared for name in attributes_read(*item)]
    added: dict[str, Any] = {}
    for column in columns:
        if names.match(column, read) not in read:
            added[column] = {}
        added |= _meaning(column, model)
    return schema | {"measures": given | added}


def _meaning(column: str, model: str) -> dict[str, Any]:
    return {f"{column}_meaning": {"attribute": column, "kind": "embedding", "model": model}}


def add_to(cases: "likewise.CaseBase", columns: Sequence[str], model: str) -> list[str]:
    """Adds embedding measures to an existing case base. Returns the columns that got a new one."""
    schema = cases.schema()
    embedded = {
        measure.get("attribute", name)
        for name, measure in schema.get("measures", {}).items()
        if (measure["kind"], measure.get("model")) == ("embedding", model)
    }
    wanted = (names.match(column, schema.get("attributes", {})) for column in columns)
    if new := [column for column in wanted if column not in embedded]:
        measures: dict[str, Any] = {}
        for column in new:
            # An attribute loses its default measure once another measure reads it, unless the
            # default is named too.
            measures |= {column: {}} if column in schema["measures"] else {}
            measures |= _meaning(column, model)
        cases.update_schema({"measures": measures})
    return new


def wait(
    name: str, done: int, total: int, finish: Callable[..., object], tell: Callable[[str], None]
) -> None:
    """Shows a progress bar until a case base's texts are embedded.

    `finish(progress=...)` must block until they all are. `tell` prints a line.
    """
    if done < total:
        tell(f"Embedding {counted(total - done, 'text')}, which the server does only once...")
        with progress(f"Embedding {name}", total) as advance:
            finish(progress=advance)
        tell("The embeddings are stored.")
