"""Reads a table in any format: open, split into columns, name them, type them."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from datetime import date
from itertools import accumulate, chain, count, pairwise
from pathlib import Path
from typing import IO, Any, TypeVar

import numpy as np

from likewise._orders import with_orders
from likewise_server.cases.grammar import numbers, units
from likewise_server.cases.meanings import unused_id_name
from likewise_server.cases.value_types import is_history
from likewise_server.errors import InvalidArgument, Remedy, listing, show
from likewise_server.files import decoding, names
from likewise_server.files.decoding import Progress
from likewise_server.files.formats import (
    arff,
    delimited,
    grid,
    grid_columns,
    json_files,
    records,
    yaml_files,
)
from likewise_server.files.mycbr import archive, project
from likewise_server.files.opening import label, opened, plain_name, start_of
from likewise_server.files.schemas import with_labels_of
from likewise_server.files.settings import AUTOMATIC, Settings
from likewise_server.files.table import FileTable, Source, Values, python_values
from likewise_server.files.values import cells, doubts
from likewise_server.files.values.missing import missing_by_column, note_unknown_columns
from likewise_server.files.values.odd_cells import type_each
from likewise_server.files.values.typed import Declared

Schema = Mapping[str, Any]
_Batches = TypeVar("_Batches")

_SUFFIXES = {
    ".json": "json",
    ".jsonl": "lines",
    ".ndjson": "lines",
    ".yaml": "yaml",
    ".yml": "yaml",
    ".arff": "arff",
}
_STARTS = {
    "lines": re.compile(r'\s*\{\s*"'),
    "json": re.compile(r"\s*\[\s*[{\]]"),
    "yaml": re.compile(r"---\s|%YAML|- [^\n,;\t]+:\s"),
    "arff": arff.START,
    "markup": re.compile(r"\s*<(\?xml|!doctype|html|table)|%PDF", re.IGNORECASE),
}


def read_table(
    path: Path,
    schema: Schema | None = None,
    progress: Progress | None = None,
    settings: Settings = AUTOMATIC,
    content: IO[bytes] | None = None,
) -> FileTable:
    """Reads a file, or stdin for "-", into typed columns.

    If `content` is given, it is read and `path` only names it. Types in the schema take precedence
    over guessed types. `progress` is given a percentage.
    """
    with opened(path, content) as file:
        table = _from_file(Source(path), file, schema or {}, settings, progress)
    if isinstance(schema, _StoredSchema):
        _refuse_percentages_for_bare_numbers(table.source, schema)
    return table


class _StoredSchema(dict[str, Any]):
    """Marks a schema as that of an existing case base, to which a file cannot add units."""


def for_more_cases(stored: Schema, id_column: str) -> dict[str, Any]:
    """The schema to read a file with when its cases go into an existing case base."""
    # The case base has no cases yet, so the file may still decide its attributes.
    if not stored.get("attributes"):
        return dict(stored)
    types = {id_column: "category", **stored["attributes"]}
    spellings = {key: stored.get(key) for key in ("units", "notations")}
    return _StoredSchema(id=id_column, attributes=types, **spellings)


def _from_file(
    source: Source, file: IO[bytes], schema: Schema, settings: Settings, progress: Progress | None
) -> FileTable:
    if archive.is_project(source.path, file):
        columns, schema = project.read(source, file, schema, settings.sheet)
        return _table(source, columns, schema, schema["id"] if schema["id"] in columns else None)
    start = start_of(file, 5)
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from likewise_server.files.formats import workbooks

        return _from_grid(workbooks.split(source, file, settings), schema, settings)
    if start_of(file, 16) == b"SQLite format 3\0":
        raise InvalidArgument(
            f"{label(source.path)} is an SQLite database. Read it with `likewise import` and "
            "--table or --query."
        )
    if start == b"PAR1\x15":
        return _from_parquet(source, file, schema, settings, progress)
    return _from_text(source, file, schema, settings, progress)


def _from_parquet(
    source: Source, file: IO[bytes], schema: Schema, settings: Settings, progress: Progress | None
) -> FileTable:
    from likewise_server.files.formats import parquet

    reader = parquet.Reader(source, file)
    whole = [*_forms(schema), *reader.json_columns]
    found = records.collect(source, reader.records(progress), whole)
    table = from_records(source, found, schema, settings, guess=reader.spelled)
    orders = {names.match(name, table.columns): order for name, order in reader.orders.items()}
    return replace(table, schema=with_orders(table.schema, orders))


def _from_text(
    source: Source, file: IO[bytes], schema: Schema, settings: Settings, progress: Progress | None
) -> FileTable:
    encoding = settings.encoding or decoding.encoding_of(file)
    blocks: Iterator[str] = decoding.decode(source.path, file, encoding, progress)
    if not settings.encoding and not encoding.lower().startswith(("utf", "ascii")):
        blocks = _with_note_on_letters(source, blocks, encoding)
    start = next(blocks, "")
    blocks = chain([start], blocks)
    suffix = plain_name(source.path).suffix.lower()
    kind = _SUFFIXES.get(suffix) or next((k for k, s in _STARTS.items() if s.match(start)), None)
    if kind is None:
        return _from_grid(delimited.split(source, blocks, settings), schema, settings)
    if kind == "markup":
        raise InvalidArgument(f"{label(source.path)} is HTML, XML or PDF. Save the table as CSV.")
    if kind == "arff":
        return _from_arff(source, arff.Reader(source, blocks), schema, settings)
    if kind == "yaml":
        cases = yaml_files.read(source, blocks)
    else:
        cases = json_files.read(source, blocks, by_line=kind == "lines")
    found = records.collect(source, cases, _forms(schema))
    return from_records(source, found, schema, settings)


def _with_note_on_letters(source: Source, blocks: Iterator[str], encoding: str) -> Iterator[str]:
    for block in blocks:
        if letter := re.search(r"[^\0-\x7f]", block):
            around = block[max(letter.start() - 20, 0) : letter.start() + 20]
            word = next(word for word in re.split(r'[\0- ,;"|]', around) if not word.isascii())
            source.note(
                f"it is not Unicode, and is read as {encoding}, which gives {show(word)}.",
                Remedy("If that is wrong, name the encoding, as in {encoding} cp1251."),
            )
            yield block
            break
        yield block
    yield from blocks


def _from_arff(
    source: Source, reader: arff.Reader, schema: Schema, settings: Settings
) -> FileTable:
    given = schema.get("attributes") or {}
    taken = {*map(names.fold, [*given, str(schema.get("id") or "id")])}
    types = {n: kind for n, kind in reader.types.items() if kind and names.fold(n) not in taken}
    found = records.collect(source, reader.records(), ())
    schema = {**schema, "attributes": types | given}
    return from_records(source, found, schema, replace(settings, decimal="."), guess=())


def _from_grid(cut: grid.Grid, schema: Schema, settings: Settings) -> FileTable:
    source, forms = cut.source, _forms(schema)
    texts, schema, id_column = _named(source, cut.named_columns(forms, settings), schema, settings)
    if cut.hides_percentages:
        _refuse_hidden_percentages(source, texts, schema)
    note_unknown_columns(source, texts, settings.missing)
    for name, missing in missing_by_column(settings.missing, texts, id_column).items():
        if missing:
            texts[name][:] = map(missing.blanked_cells, texts[name])
    sampled = [texts[name] for name in texts if name != id_column and forms.get(name) != "text"]
    cell_format = cut.cell_format(settings, sampled)
    source.units = {names.match(name, texts): unit for name, unit in source.units.items()}

    def typed(name: str) -> list[Values]:
        # Free each column's text as soon as it is typed, to keep the peak of memory low.
        batches = texts[name][:]
        texts[name].clear()
        if name == id_column:
            return grid_columns.type_ids(source, batches)
        own = cell_format.under((schema.get("notations") or {}).get(name))
        return grid_columns.type_column(source, name, batches, _declared(source, schema, name), own)

    return _table(source, type_each(texts, typed), schema, id_column, settings)


def from_records(
    source: Source,
    found: dict[str, list[Values]],
    schema: Schema,
    settings: Settings,
    guess: Collection[str] | None = None,
) -> FileTable:
    """Types the columns of a format that has records, such as JSON.

    `guess` names the undeclared columns whose strings may be read as numbers, dates and so on. By
    default, all may.
    """
    forms = _forms(schema)
    trimmed = {name.strip() if name.strip() not in found else name: found[name] for name in found}
    named = trimmed if len(trimmed) == len(found) else found
    typed, schema, id_column = _named(source, named, schema, settings)
    note_unknown_columns(source, typed, settings.missing)
    for name, missing in missing_by_column(settings.missing, typed, id_column).items():
        if missing:
            typed[name] = [*map(missing.blanked, typed[name])]
    untyped = [n for n in typed if n != id_column and (n in forms or guess is None or n in guess)]
    sampled = [typed[name] for name in untyped if forms.get(name) not in ("text", "json")]
    cell_format = records.cell_format(settings, sampled)

    def converted(name: str) -> list[Values]:
        own = cell_format.under((schema.get("notations") or {}).get(name))
        return records.type_column(source, name, typed[name], _declared(source, schema, name), own)

    return _table(source, typed | type_each(untyped, converted), schema, id_column, settings)


def _refuse_hidden_percentages(source: Source, columns: Collection[str], schema: Schema) -> None:
    for name, unit in (schema.get("units") or {}).items():
        if unit == "%" and name in columns:
            raise InvalidArgument(
                f"{label(source.path)}: {name} is in %, but in this kind of workbook a cell that "
                "shows 27% cannot be told from 0.27. Save it as .xlsx, .ods or CSV."
            )


def _refuse_percentages_for_bare_numbers(source: Source, schema: Schema) -> None:
    """Refuses a column of percentages for a stored attribute that has no unit.

    The stored numbers may be shares or percentages, and a wrong guess would be off by a factor of
    100.
    """
    for name, unit in source.units.items():
        is_bare = schema["attributes"].get(name) == "number" and name not in (schema["units"] or {})
        if unit == "%" and is_bare:
            raise InvalidArgument(
                f"{label(source.path)}: {name} is in % here, but has no unit in the case base, so "
                "27% could be 27 or 0.27. If the stored numbers are percentages, give the "
                'attribute the unit "%" in the schema. Otherwise write the column without %.'
            )


def _forms(schema: Schema) -> dict[str, str]:
    types = schema.get("attributes") or {}
    return {name: cells.form_of(kind) for name, kind in types.items() if kind != "unknown"}


def _declared(source: Source, schema: Schema, name: str) -> Declared:
    kind = (schema.get("attributes") or {}).get(name, "unknown")
    unit = (schema.get("units") or {}).get(name)
    if unit and units.converted(1, source.units.get(name, unit), unit) != 1:
        problem = f"{name} is in {show(source.units[name])} here, but the schema has {show(unit)}."
        raise source.fault(2, f"{problem} Convert the column.")
    form = "number" if unit else None if kind == "unknown" else cells.form_of(kind)
    return Declared(form, unit, name in names.measured(schema))


def _named(
    source: Source, columns: dict[str, _Batches], schema: Schema, settings: Settings
) -> tuple[dict[str, _Batches], dict[str, Any], str | None]:
    """Respells the columns and the schema to agree. Returns both, and the id column's
    name or None.
    """
    bare = {name: name[1:] for name in columns if name[:1] == "$" and name[1:2].isalpha()}
    if bare := {name: rest for name, rest in bare.items() if rest not in columns}:
        source.note(f"the $ is dropped from {listing(bare)}, since only operators start so.")
        columns = {bare.get(name, name): column for name, column in columns.items()}
    spelled = names.respell(columns, schema)
    columns = {spelled[name]: column for name, column in columns.items()}
    fitted = names.fit(schema, columns)
    candidates = [str(fitted["id"])] if fitted.get("id") else ["id", "ID", "Id", "iD"]
    id_column = next((name for name in candidates if name in columns), None)
    return columns, fitted, None if settings.number_rows else id_column


def _table(
    source: Source,
    columns: dict[str, list[Values]],
    schema: Schema,
    id_column: str | None,
    settings: Settings = AUTOMATIC,
) -> FileTable:
    repeat = _repeated_id(source, id_column, columns[id_column]) if id_column else None
    if id_column and repeat:
        if schema.get("id") or not _is_history(columns, id_column):
            raise repeat
        source.note(
            f"{id_column} repeats, but never at one time, so it stays an attribute and the cases "
            f"are numbered from 1 under {show(unused_id_name(columns))}."
        )
        columns[id_column] = _as_whole_numbers(columns[id_column])
    types, schema = schema.get("attributes") or {}, with_labels_of(columns, schema)
    numeric = [name for name in columns if name != id_column and _holds_numbers(columns[name])]
    for name in numeric:
        if name not in types and (doubt := doubts.about_values(name, columns[name])):
            source.note(*doubt)
    if found := {name: unit for name, unit in source.units.items() if name in numeric}:
        schema["units"] = found | (schema.get("units") or {})
    if source.notations:
        schema["notations"] = source.notations | (schema.get("notations") or {})
    if settings.number_rows:
        columns, schema = _with_row_numbers(source, columns, schema)
    return FileTable(source, columns, schema, is_history=bool(repeat))


def _is_history(columns: dict[str, list[Values]], id_column: str) -> bool:
    """Whether the server will take the repeating ids for what the cases are about."""
    batches = [
        dict(zip(columns, batch, strict=True)) for batch in zip(*columns.values(), strict=True)
    ]
    times = (name for name in columns if isinstance(_first_value(columns[name]), date))
    return any(is_history(batches, id_column, time) for time in times)


def _as_whole_numbers(batches: list[Values]) -> list[Values]:
    """Reads ids as numbers, as any other column of digits is read, unless that would change one."""
    ids = [python_values(batch) for batch in batches]
    texts = {value for batch in ids for value in batch if type(value) is str}
    if not all(text.isdecimal() and not numbers.is_code(text) for text in texts):
        return batches
    return [[int(value) if type(value) is str else value for value in batch] for batch in ids]


def _first_value(batches: list[Values]) -> Any:
    return next((value for batch in batches for value in batch if value is not None), None)


def _holds_numbers(batches: list[Values]) -> bool:
    return isinstance(_first_value(batches), np.number | int | float) and all(
        isinstance(batch, np.ndarray) or set(map(type, batch)) <= {int, float, type(None)}
        for batch in batches
    )


def _with_row_numbers(
    source: Source, columns: dict[str, list[Values]], schema: dict[str, Any]
) -> tuple[dict[str, list[Values]], dict[str, Any]]:
    """Adds a column of row numbers as the ids, under the schema's id name or else an
    unused name.
    """
    spare = (f"row_{number}" for number in count(2))
    wanted = chain([schema.get("id") or "row", "row"], spare)
    name = next(name for name in wanted if names.match(name, columns) not in columns)
    ends = accumulate(map(len, source.lines), initial=1)
    rows: list[Values] = [np.arange(start, end) for start, end in pairwise(ends)]
    return {name: rows, **columns}, schema | {"id": name}


def _repeated_id(source: Source, name: str, batches: list[Values]) -> InvalidArgument | None:
    """The error for the first id that repeats, or None."""
    if batches and all(isinstance(batch, np.ndarray) for batch in batches):
        ordered = np.sort(np.concatenate(batches))
        if not (ordered[1:] == ordered[:-1]).any():
            return None
    first_lines: dict[str, int] = {}
    for line, value in source.with_lines(batches):
        if value is None:
            continue
        if (text := str(value)) in first_lines:
            return source.fault(
                line,
                f"{name} is {show(text)}, as on {source.unit} {first_lines[text]}, but every "
                "case needs an id of its own.",
                Remedy(
                    "Change one of them, choose another column {id}, or give {number_rows}.",
                    name=name,
                ),
            )
        first_lines[text] = line
    return None
