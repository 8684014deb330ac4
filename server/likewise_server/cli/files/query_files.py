"""Reads a file that has one query in each row, and sends the queries to the server."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from likewise_server.cli.files import case_files
from likewise_server.errors import InvalidArgument, show, suggest
from likewise_server.files import names
from likewise_server.files.opening import label
from likewise_server.files.settings import Settings

if TYPE_CHECKING:
    import likewise
    from likewise_server.files.table import FileTable, Source

Query = dict[str, Any]
_Answer = TypeVar("_Answer", "likewise.Result", "likewise.Prediction")

_QUERIES_A_CALL = 500


def read(info: "likewise.CaseBaseInfo", path: Path, settings: Settings) -> "FileTable":
    """Reads a file of queries with the column names and types of the case base."""
    table = case_files.read_for(info, path, settings)
    _refuse_other_columns(info, table)
    return table


def solved_cases(info: "likewise.CaseBaseInfo", path: Path, settings: Settings) -> list[Query]:
    """Reads a file of cases to score. One without an id is named by its place in the file."""
    table, solution = read(info, path, settings), info.schema.get("solution")
    if solution and solution not in table.columns:
        raise InvalidArgument(f"{label(path)} has no column {show(solution)} to score against.")
    if not len(table):
        raise InvalidArgument(f"{label(path)} has no cases.")
    return [{info.id_column: f"{table.source.unit} {line}"} | row for line, row in table.rows()]


def answers(
    table: "FileTable", ask: Callable[..., list[_Answer]], how: dict[str, Any]
) -> Iterator[tuple[int, Query, _Answer]]:
    """Yields each row's line number, query and answer, in the file's order.

    Later batches use the model that answered the first batch, even if a new model goes live
    meanwhile.
    """
    rows = table.rows()
    while batch := list(islice(rows, _QUERIES_A_CALL)):
        lines, queries = zip(*batch, strict=True)
        with _naming_lines(table.source, lines):
            found = ask(list(queries), **how)
        if not how.get("weights"):
            how = how | {"model": found[0].model_version}
        yield from zip(lines, queries, found, strict=True)


def evaluate(
    cases: "likewise.CaseBase", path: Path, column: str, k: int, settings: Settings
) -> "likewise.Report":
    """Scores the results of a file's queries. `column` lists the ids that each should find."""
    info = cases.info()
    types = case_files.types_of(info)
    if names.match(column, types) in types:
        raise InvalidArgument(
            f"{show(column)} is a column of {show(info.name)} itself. Give the ids of the relevant "
            "cases in a column with another name."
        )
    schema = {"id": info.id_column, "attributes": types | {column: "set"}}
    table = case_files.read(path, schema, settings)
    if column not in table.columns:
        hint = suggest(column, table.columns)
        raise InvalidArgument(f"{label(path)} has no column {show(column)}.{hint}")
    _refuse_other_columns(info, table, but=column)
    if not len(table):
        raise InvalidArgument(f"{label(path)} has no queries.")
    lines, queries = zip(*table.rows(), strict=True)
    relevant = [query.pop(column, []) for query in queries]
    with _naming_lines(table.source, lines):
        return cases.evaluate(list(queries), relevant, k)


@contextmanager
def _naming_lines(source: "Source", lines: Sequence[int]) -> Iterator[None]:
    """The server names a query by its place in the call, but a person knows it by its line."""
    import likewise

    try:
        yield
    except likewise.InvalidArgument as error:
        if number := error._item:
            reason = str(error).removeprefix(f"Query number {number}: ")
            raise source.fault(lines[number - 1], reason) from None
        raise


def _refuse_other_columns(
    info: "likewise.CaseBaseInfo", table: "FileTable", but: str | None = None
) -> None:
    types = case_files.types_of(info)
    for column in table.columns:
        if column not in types and column != but:
            raise InvalidArgument(
                f"{label(table.source.path)} has the column {show(column)}, but {show(info.name)} "
                f"has no such attribute.{suggest(column, types) or ' Remove the column.'}"
            )
