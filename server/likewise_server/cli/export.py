"""`likewise export`."""

import io
import sys
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, TextIO

import typer

from likewise_server.cli import options, terms
from likewise_server.cli.connection import opened
from likewise_server.cli.options import option
from likewise_server.cli.output import counted, progress, say, say_json
from likewise_server.errors import InvalidArgument
from likewise_server.files import writing
from likewise_server.files.decoding import Progress


class Format(StrEnum):
    """The kinds of file that can be written."""

    CSV = "csv"
    JSONL = "jsonl"


WRITERS = {Format.CSV: writing.write_csv, Format.JSONL: writing.write_json_lines}
EXTENSIONS = {".csv": Format.CSV, ".jsonl": Format.JSONL, ".ndjson": Format.JSONL}


def export(
    name: options.CaseBaseName,
    file: Annotated[
        Path | None,
        typer.Argument(metavar="FILE", help="A .csv or .jsonl file; stdout if left out."),
    ] = None,
    chosen_format: Annotated[
        Format | None, option("--format", help="The format, if not the extension's.")
    ] = None,
    where: options.Where = None,
    save_schema: Annotated[
        Path | None,
        option(
            "--save-schema", metavar="FILE", help="Write the schema too, for `import --schema`."
        ),
    ] = None,
    server: options.Server = options.DEFAULT_SERVER,
    as_json: options.Json = False,
) -> None:
    """Write the cases to a file that `import` reads back."""
    from likewise_server.files.schemas import write_schema

    file = None if file == Path("-") else file
    write = WRITERS[chosen_format or _format_for(file, as_json)]
    with opened(server, name) as cases:
        info = cases.info()
        types = {info.id_column: "category"} | info.schema.get("attributes", {})
        passing = terms.parse_filter(where, types)
        # Without a file, the cases may go to the same terminal as the bar would.
        bar = progress(f"Writing {file}", cases.count(where=passing)) if file else nullcontext(None)
        with writing.replacing(file) if file else _stdout() as stream, bar as report:
            count = write(stream, types, _reporting(cases.scan(where=passing), report))
    if save_schema:
        write_schema(save_schema, info.schema)
    if file and as_json:
        say_json({"file": str(file), "case_count": count})
    elif file:
        say(f"Wrote {counted(count, 'case')} to {file}.")


def _format_for(file: Path | None, as_json: bool) -> Format:
    if file is None:
        return Format.JSONL if as_json else Format.CSV
    if file.suffix.lower() not in EXTENSIONS:
        raise InvalidArgument(f"End {file} in .csv or .jsonl, or give --format csv or jsonl.")
    return EXTENSIONS[file.suffix.lower()]


def _stdout() -> AbstractContextManager[TextIO]:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="")
    return nullcontext(sys.stdout)


def _reporting(cases: Iterable[Any], report: Progress | None) -> Iterator[Any]:
    for count, case in enumerate(cases):
        if report and count % 1000 == 0:
            report(count)
        yield case
