"""`likewise match`."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

from likewise_server.cli import options, terms
from likewise_server.cli.connection import sdk_errors
from likewise_server.cli.files import case_files
from likewise_server.cli.options import argument, option
from likewise_server.cli.terminal.output import note, progress, say, say_json
from likewise_server.errors import FailedPrecondition, InvalidArgument, Unavailable, listing
from likewise_server.files import writing
from likewise_server.files.names import match as match_name
from likewise_server.reports.formatting import counted


def match(
    cases: Annotated[Path, argument("CASES", "A Parquet folder or file.")],
    queries: Annotated[Path, argument("QUERIES", "The same, of the queries.")],
    model: Annotated[Path, option("--model FILE", "From `models --export`.")],
    output: Annotated[
        Path, option("--output FOLDER", "A new folder for the hits, as Parquet.")
    ] = Path("matches"),
    k: Annotated[int | None, option("--k -k N", "The most hits; 10 by default.")] = None,
    radius: Annotated[
        float | None, option("--radius DISTANCE", "The greatest distance of a hit.")
    ] = None,
    where: options.Where = None,
    exclude_self: Annotated[
        bool, option("--exclude-self", "Let no query find the case with its own id.")
    ] = False,
    scheduler: Annotated[
        str | None, option("--scheduler ADDRESS", "A Dask cluster; by default, a local one.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Find each query's nearest cases on a Dask cluster. Needs no server."""
    for path in (cases, queries):
        case_files.check_exists(path)
    if output.exists():
        raise InvalidArgument(f"{output} exists. Remove it, or name another folder with --output.")
    writing.check_folder(output)
    exported = case_files.given_schema(model)
    id_column, attributes = exported.get("id") or "id", exported.get("attributes", {})
    passing = terms.parse_filter(where, {id_column: "category", **attributes})
    try:
        import likewise.dask
    except ImportError as error:
        raise FailedPrecondition(str(error)) from None
    with sdk_errors(), _cluster(scheduler):
        known, asked = _read(cases), _read(queries)
        id_column = match_name(id_column, [n for n in asked.columns if n not in attributes])
        if foreign := [name for name in asked.columns if name not in [*known.columns, id_column]]:
            if len(foreign) + (id_column in asked.columns) == len(asked.columns):
                raise InvalidArgument(f"{queries} has none of the attributes of {cases}.")
            note(f"Note: {cases} lacks the queries' {listing(foreign)}, which is not compared.")
            asked = asked.drop(columns=foreign)
        with progress(f"Indexing {cases}", known.npartitions) as advance:
            index = likewise.dask.index(known, exported, progress=advance)
        if id_column in asked.columns:
            asked = asked.map_partitions(_by_id, id_column, clear_divisions=True)
        hits = index.retrieve_many(
            asked, k, radius=radius, where=passing, exclude_self=exclude_self
        )
        _write(hits, output, f"Matching {queries}")
        count = len(_read(output))
    if as_json:
        say_json({"folder": str(output), "case_count": len(index), "hit_count": count})
    else:
        say(f"Wrote {counted(count, 'hit')} among {counted(len(index), 'case')} to {output}.")


def _by_id(rows: Any, id_column: str) -> Any:
    """Indexes the queries by their ids, spelt as text like the hits' ids so that the two
    compare.
    """
    from likewise._values import id_text

    ids = rows[id_column].astype(object).map(id_text, na_action="ignore").astype("string")
    return rows.drop(columns=id_column).set_index(ids)


@contextmanager
def _cluster(scheduler: str | None) -> Iterator[None]:
    """Connects to the Dask scheduler, or else starts a local cluster.

    The local cluster listens only on loopback, and has no dashboard.
    """
    from distributed import Client

    local = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False},
        "threads_per_worker": 1,
        "silence_logs": logging.CRITICAL,
    }
    try:
        client = Client(scheduler) if scheduler else Client(**local)
    except (OSError, ValueError) as error:
        raise Unavailable(f"Cannot reach a Dask scheduler at {scheduler}: {error}") from None
    with client:
        yield


def _read(path: Path) -> Any:
    import dask.dataframe as dd

    try:
        frame = dd.read_parquet(str(path.resolve()))
    except (ValueError, OSError) as error:
        raise InvalidArgument(f"{path} cannot be read as Parquet: {error}") from None
    if not len(frame.columns):
        raise InvalidArgument(f"{path} has no Parquet files.")
    return frame


def _write(hits: Any, output: Path, description: str) -> None:
    """Writes the hits as Parquet files, in a folder that gets its name only once it is complete.

    The workers write the files themselves, so every worker must see the folder at the same path.
    """
    import dask
    from distributed import as_completed, get_client

    def save(part: Any, file: Path) -> None:
        part.to_parquet(file, index=False)

    parts, client = hits.to_delayed(), get_client()
    with TemporaryDirectory(
        ignore_cleanup_errors=True, prefix=f".{output.name}.", dir=output.resolve().parent
    ) as scratch:
        (draft := Path(scratch, "hits")).mkdir()
        files = [draft / f"part.{number:06}.parquet" for number in range(len(parts))]
        saving = client.compute([*map(dask.delayed(save), parts, files)])
        with progress(description, len(saving)) as advance:
            for done, _ in enumerate(as_completed(saving, with_results=True), 1):
                advance(done)
        draft.rename(output)
