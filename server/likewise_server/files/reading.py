"""Reads a table in any format: open, split into columns, name them, type them."""

import re
from collections.abc import Collection, Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import IO, Any, TypeVar

import numpy as np

from likewise_server.errors import InvalidArgument, Remedy, show
from likewise_server.files import decoding, names
from likewise_server.files.decoding import Progress
from likewise_server.files.formats import delimited, grid, json_files, parquet, records, yaml_files
from likewise_server.files.mycbr import archive, project
from likewise_server.files.opening import label, opened, plain_name, start_of
from likewise_server.files.settings import AUTOMATIC, Settings
from likewise_server.files.table import FileTable, Source, Values, python_values
from likewise_server.files.values import cells

Schema = Mapping[str, Any]
_Batches = TypeVar("_Batches")

_SUFFIXES = {
    ".json": "json",
    ".jsonl": "lines",
    ".ndjson": "lines",
    ".yaml": "yaml",
    ".yml": "yaml",
}
_STARTS = {
    "lines": re.compile(r'\s*\{\s*"'),
    "json": re.compile(r"\s*\[\s*[{\]]"),
    "yaml": re.compile(r"---\s|%YAML|- [^\n,;\t]+:\s"),
    "markup": re.compile(r"\s*<(\?xml|!doctype|html|table)|%PDF", re.IGNORECASE),
}


def read_table(
    path: Path,
    schema: Schema | None = None,
    progress: Progress | None = None,
    settings: Settings = AUTOMATIC,
    content: IO[bytes] | None = None,
) -> FileTable:
    """Reads a file, stdin for "-", or `content` under the file's name.

    The schema wins over guesses. Progress is in percent.
    """
    source, schema = Source(path), schema or {}
    with opened(path, content) as file:
        if archive.is_project(path, file):
            columns, schema = project.read(source, file, schema, settings.sheet)
            return _table(
                source, columns, schema, schema["id"] if schema["id"] in columns else None
            )
        start = start_of(file, 5)
        if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            from likewise_server.files.formats import workbooks

            return _from_grid(workbooks.split(source, file, settings), schema, settings)
        if start == b"PAR1\x15":
            reader = parquet.Reader(source, file)
            whole = [*_forms(schema), *reader.json_columns]
            found = records.collect(source, reader.records(progress), whole)
            return _from_records(source, found, schema, settings, guess=reader.json_columns)
        return _from_text(source, file, schema, settings, progress)


def _from_text(
    source: Source, file: IO[bytes], schema: Schema, settings: Settings, progress: Progress | None
) -> FileTable:
    encoding = settings.encoding or decoding.encoding_of(file)
    if encoding == decoding.WESTERN and not settings.encoding:
        source.note("read as Windows-1252.", Remedy("If letters look wrong, give {encoding}."))
    blocks: Iterator[str] = decoding.decode(source.path, file, encoding, progress)
    start = next(blocks, "")
    blocks = chain([start], blocks)
    suffix = plain_name(source.path).suffix.lower()
    kind = _SUFFIXES.get(suffix) or next((k for k, s in _STARTS.items() if s.match(start)), None)
    if kind is None:
        return _from_grid(delimited.split(source, blocks, settings.delimiter), schema, settings)
    if kind == "markup":
        raise InvalidArgument(f"{label(source.path)} is HTML, XML or PDF. Save the table as CSV.")
    if kind == "yaml":
        cases = yaml_files.read(source, blocks)
    else:
        cases = json_files.read(source, blocks, by_line=kind == "lines")
    found = records.collect(source, cases, _forms(schema))
    return _from_records(source, found, schema, settings)


def _from_grid(cut: grid.Grid, schema: Schema, settings: Settings) -> FileTable:
    source, forms = cut.source, _forms(schema)
    texts, schema, id_column = _named(cut.named_columns(forms), schema)
    sampled = [texts[name] for name in texts if name != id_column and forms.get(name) != "text"]
    cell_format = cut.cell_format(settings, sampled)
    typed = {}
    for name, batches in texts.items():
        if name == id_column:
            typed[name] = grid.type_ids(source, batches)
        else:
            typed[name] = grid.type_column(source, name, batches, forms.get(name), cell_format)
        batches.clear()  # so that the text and the values are never both in memory
    return _table(source, typed, schema, id_column)


def _from_records(
    source: Source,
    found: dict[str, list[Values]],
    schema: Schema,
    settings: Settings,
    guess: Collection[str] | None = None,
) -> FileTable:
    """`guess` names the columns whose text may stand for something else; by default, all."""
    forms = _forms(schema)
    trimmed = {name.strip() if name.strip() not in found else name: found[name] for name in found}
    typed, schema, id_column = _named(trimmed if len(trimmed) == len(found) else found, schema)
    untyped = [n for n in typed if n != id_column and (n in forms or guess is None or n in guess)]
    sampled = [typed[name] for name in untyped if forms.get(name) not in ("text", "json")]
    cell_format = records.cell_format(settings, sampled)
    for name in untyped:
        typed[name] = records.type_column(source, name, typed[name], forms.get(name), cell_format)
    return _table(source, typed, schema, id_column)


def _forms(schema: Schema) -> dict[str, str]:
    types = schema.get("attributes") or {}
    return {name: cells.form_of(kind) for name, kind in types.items() if kind != "unknown"}


def _named(
    columns: dict[str, _Batches], schema: Schema
) -> tuple[dict[str, _Batches], dict[str, Any], str | None]:
    """The columns and the schema in one spelling, and the id column if there is one."""
    spelled = names.respell(columns, schema)
    columns = {spelled[name]: column for name, column in columns.items()}
    fitted = names.fit(schema, columns)
    candidates = [str(fitted["id"])] if fitted.get("id") else ["id", "ID", "Id", "iD"]
    return columns, fitted, next((name for name in candidates if name in columns), None)


def _table(
    source: Source, columns: dict[str, list[Values]], schema: Schema, id_column: str | None
) -> FileTable:
    if id_column:
        _refuse_repeated_ids(source, id_column, columns[id_column])
    return FileTable(source, columns, dict(schema))


def _refuse_repeated_ids(source: Source, name: str, batches: list[Values]) -> None:
    if batches and all(isinstance(batch, np.ndarray) for batch in batches):
        ordered = np.sort(np.concatenate(batches))
        if not (ordered[1:] == ordered[:-1]).any():
            return
    first_lines: dict[str, int] = {}
    for lines, batch in zip(source.lines, batches, strict=True):
        for line, value in zip(lines, python_values(batch), strict=True):
            if value is None:
                continue
            if (text := str(value)) in first_lines:
                raise source.fault(
                    line,
                    f"{name} is {show(text)}, as on {source.unit} {first_lines[text]}, but every "
                    "case needs an id of its own.",
                    Remedy("Change one of them, or choose another column {id}."),
                )
            first_lines[text] = line
