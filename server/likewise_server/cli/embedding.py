"""`--embed`: the measures that it adds, and the wait for their embeddings."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from likewise_server.cli.terminal.output import counted, progress
from likewise_server.files import names

if TYPE_CHECKING:
    import likewise


def with_measures(schema: dict[str, Any], columns: Sequence[str], model: str) -> dict[str, Any]:
    """Each column keeps its measure on words, and gets one on meaning beside it."""
    given = schema.get("measures") or {}
    if not columns or not isinstance(given, dict):
        return schema
    measures = dict(given)
    for column in columns:
        measures.setdefault(names.match(column, measures), {})
        measures[f"{column}_meaning"] = {"attribute": column, "kind": "embedding", "model": model}
    return schema | {"measures": measures}


def add_to(cases: "likewise.CaseBase", columns: Sequence[str], model: str) -> list[str]:
    """To a case base that exists. Gives the columns that it did not embed yet."""
    schema = cases.schema()
    embedded = {
        measure.get("attribute", name)
        for name, measure in schema.get("measures", {}).items()
        if (measure["kind"], measure.get("model")) == ("embedding", model)
    }
    wanted = (names.match(column, schema.get("attributes", {})) for column in columns)
    if new := [column for column in wanted if column not in embedded]:
        cases.update_schema(with_measures({}, new, model))
    return new


def wait(
    name: str, done: int, total: int, finish: Callable[..., object], tell: Callable[[str], None]
) -> None:
    """`finish(progress=...)` returns once all are done."""
    if done < total:
        tell(f"Embedding {counted(total - done, 'text')}, which the server does only once...")
        with progress(f"Embedding {name}", total) as advance:
            finish(progress=advance)
        tell("The embeddings are stored.")
