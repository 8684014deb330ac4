"""`likewise export`."""

import io
import sys
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, TextIO

from likewise_server.cli import options, terms
from likewise_server.cli.connection import opened
from likewise_server.cli.files import case_files
from likewise_server.cli.options import argument, option
from likewise_server.cli.terminal.output import confirm_replacing, progress, say, say_json
from likewise_server.errors import InvalidArgument
from likewise_server.files import writing
from likewise_server.files.decoding import Progress
from likewise_server.files.opening import plain_name
from likewise_server.reports.formatting import counted


class Format(StrEnum):
    """The kinds of file that can be written."""

    CSV = "csv"
    JSONL = "jsonl"
    PARQUET = "parquet"


WRITERS = {Format.CSV: writing.write_csv, Format.JSONL: writing.write_json_lines}
EXTENSIONS = {f".{kind}": kind for kind in Format} | {".ndjson": Format.JSONL}


def export(
    name: options.CaseBaseName,
    file: Annotated[
        Path | None, argument("FILE", "A .csv, .jsonl or .parquet file; stdout if left out.")
    ] = None,
    chosen_format: Annotated[
        Format | None, option("--format", "The format, if not the extension's.")
    ] = None,
    where: options.Where = None,
    save_schema: Annotated[
        Path | None, option("--save-schema FILE", "Write the schema too, for `import --schema`.")
    ] = None,
    yes: options.Yes = False,
    server: options.Server = options.DEFAULT_SERVER,
    as_json: options.Json = False,
) -> None:
    """Write the cases to a file that `import` reads back."""
    file = None if file == Path("-") else file
    kind = chosen_format or _format_for(file, as_json)
    if kind == Format.PARQUET and not file:
        raise InvalidArgument("Parquet is not text. Give a FILE to write it to.")
    with opened(server, name) as cases:
        info = cases.info()
        types = case_files.types_of(info)
        passing = terms.parse_filter(where, types)
        if not yes:
            confirm_replacing(file, save_schema)
        # There is no progress bar when the cases go to stdout, since the two would share the
        # terminal.
        bar = progress(f"Writing {file}", cases.count(where=passing)) if file else nullcontext(None)
        with bar as report:
            rows = _reporting(cases.scan(where=passing), report)
            if file and kind == Format.PARQUET:
                from likewise_server.files.formats import parquet

                with writing.replacing_bytes(file) as binary:
                    count = parquet.write(binary, types, rows)
            else:
                with writing.replacing(file) if file else _stdout() as stream:
                    count = WRITERS[kind](stream, types, rows)
    if save_schema:
        from likewise_server.files.schemas import write_schema

        write_schema(save_schema, info.schema)
    if file and as_json:
        say_json({"file": str(file), "case_count": count})
    elif file:
        say(f"Wrote {counted(count, 'case')} to {file}.")


def _format_for(file: Path | None, as_json: bool) -> Format:
    if file is None:
        return Format.JSONL if as_json else Format.CSV
    suffix = plain_name(file).suffix.lower()
    if suffix not in EXTENSIONS or file.name.lower().endswith(".parquet.gz"):
        raise InvalidArgument(f"End {file} in .csv, .jsonl or .parquet, or give --format.")
    return EXTENSIONS[suffix]


def _stdout() -> AbstractContextManager[TextIO]:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="")
    return nullcontext(sys.stdout)


def _reporting(cases: Iterable[Any], report: Progress | None) -> Iterator[Any]:
    for count, case in enumerate(cases):
        if report and count % 1000 == 0:
            report(count)
        yield case
