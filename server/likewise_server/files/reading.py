"""Reads a table: decode, split into cells, type whole columns."""

from collections.abc import Container, Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from likewise_server.errors import InvalidArgument, show
from likewise_server.files import cells, columns, delimited, json_lines
from likewise_server.files.decoding import Progress, decode, fault
from likewise_server.files.table import Source, Table, Values, as_list


def read_table(
    path: Path, schema: Mapping[str, Any] | None = None, progress: Progress | None = None
) -> Table:
    """Reads a CSV or JSON Lines file. The schema's id and types win over guesses."""
    schema = schema or {}
    types = schema.get("attributes") or {}
    forms = {name: cells.form_of(kind) for name, kind in types.items() if kind != "unknown"}
    lines = decode(path, progress)
    first = next(lines, "")
    read = _read_json_lines if _is_json(path, first) else _read_csv
    table = read(path, chain([first], lines), forms, schema.get("id"))
    if id_column := _id_column(table.columns, schema.get("id")):
        _refuse_repeated_ids(table.source, id_column, table.columns[id_column])
    return table


def first_names(path: Path) -> list[str]:
    """The column names on the file's first line; none if that cannot be read."""
    try:
        first = next((line for line in decode(path) if line.strip()), "")
        split = json_lines.split if _is_json(path, first) else delimited.split
        return list(split(path, iter([first]))[1])
    except InvalidArgument:
        return []


def _is_json(path: Path, first_line: str) -> bool:
    return path.suffix.lower() in (".jsonl", ".ndjson", ".json") or first_line.startswith('{"')


def _read_csv(path: Path, lines: Iterator[str], forms: dict[str, str], id_: str | None) -> Table:
    source, texts = delimited.split(path, lines)
    id_column = _id_column(texts, id_)
    _refuse_cases_as_names(path, [name for name in texts if name not in forms], texts)
    typed = {
        name: columns.type_ids(texts.pop(name))
        if name == id_column
        else columns.type_column(source, name, texts.pop(name), forms.get(name))
        for name in list(texts)
    }
    return Table(source, typed)


def _read_json_lines(
    path: Path, lines: Iterator[str], forms: dict[str, str], id_: str | None
) -> Table:
    source, values = json_lines.split(path, lines)
    id_column = _id_column(values, id_)
    for name, batches in values.items():
        if name != id_column:
            values[name] = json_lines.type_column(source, name, batches, forms.get(name))
    return Table(source, values)


def _id_column(names: Container[str], given: str | None) -> str | None:
    candidates = [given] if given else ["id", "ID", "Id", "iD"]
    return next((name for name in candidates if name in names), None)


def _refuse_cases_as_names(path: Path, undeclared: list[str], texts: dict[str, list[str]]) -> None:
    """With no header, the "names" are numbers or dates wherever the next row's cells are."""
    first_row = {name: "".join(texts[name][:1]).partition(delimited.SEPARATOR)[0] for name in texts}
    measured = [
        name for name in undeclared if cells.looks_like(first_row[name]) in ("number", "datetime")
    ]
    if measured and all(cells.looks_like(name) != "text" for name in measured):
        raise fault(
            path,
            1,
            f"{show(measured[0])} looks like a value, not a column's name. Add a first row of "
            "names; if these are the names, list them under attributes in a --schema file.",
        )


def _refuse_repeated_ids(source: Source, name: str, batches: list[Values]) -> None:
    if batches and all(isinstance(batch, np.ndarray) for batch in batches):
        ordered = np.sort(np.concatenate(batches))
        if not (ordered[1:] == ordered[:-1]).any():
            return
    first_lines: dict[str, int] = {}
    for lines, batch in zip(source.lines, batches, strict=True):
        for line, value in zip(lines, as_list(batch), strict=True):
            if value is not None and first_lines.setdefault(str(value), line) != line:
                raise _repeated_id(source.path, line, name, value, first_lines[str(value)])


def _repeated_id(path: Path, line: int, name: str, value: object, first: int) -> InvalidArgument:
    return fault(
        path,
        line,
        f"{name} is {show(value)}, as on line {first}, but every case needs an id of its own. "
        "Change one of them, or choose another column with --id.",
    )
