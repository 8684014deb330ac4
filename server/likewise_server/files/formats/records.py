"""From records, as JSON, YAML and Parquet have them, to typed columns."""

import math
from array import array
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import islice
from typing import Any
from uuid import UUID

import numpy as np

from likewise_server.cases.grammar import durations, numbers
from likewise_server.cases.structures import is_graph, is_location
from likewise_server.errors import InvalidArgument, show
from likewise_server.files import names
from likewise_server.files.opening import label
from likewise_server.files.settings import Settings
from likewise_server.files.table import BATCH_ROWS, Source, Values, python_values
from likewise_server.files.values import cells, columns
from likewise_server.files.values.columns import SAMPLED_CELLS, CellFormat
from likewise_server.files.values.odd_cells import OddCells, wrong_form
from likewise_server.files.values.typed import Declared, typed

MOST_DEPTH = 64
Record = tuple[int, Any]
"""A line number, and the value parsed there. The value is later checked to be a mapping."""

_FORMS = {int: "number", float: "number", bool: "boolean", date: "datetime", datetime: "datetime"}


def records_in(source: Source, document: Any, lines: dict[int, int]) -> Iterator[Record]:
    """Finds the cases in a parsed JSON or YAML document.

    `lines` maps the `id()` of each parsed object to its line number, where that is known.
    """
    if isinstance(document, dict):
        if document.keys() - {"index"} == {"columns", "data"}:
            raise source.fault(1, 'this keeps names and rows apart. Use orient="records".')
        lists = [key for key, value in document.items() if _is_list_of_records(value)]
        values = list(document.values())
        if len(lists) == 1:
            if others := [key for key in document if key != lists[0]]:
                source.note(f"the cases are under {show(lists[0])}; {show(others)} is left out.")
            document = document[lists[0]]
        elif lists:
            raise source.fault(1, f"there are cases under each of {show(lists)}. Keep one list.")
        elif len(values) == 1 and isinstance(values[0], dict) and _is_by_id(values[0]):
            yield from records_in(source, values[0], lines)
            return
        elif _is_by_id(document):
            if all(_is_column(value, values[0]) for value in values):
                raise source.fault(1, 'this has one object for each column. Use orient="records".')
            for key, case in document.items():
                if "id" not in map(str.lower, case):
                    case["id"] = key
            document = values
        elif values and all(isinstance(v, list) and len(v) == len(values[0]) for v in values):
            document = [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
    cases = document if isinstance(document, list) else [document]
    if not all(id(case) in lines for case in cases):
        source.unit, lines = "record", {}
    for number, case in enumerate(cases, 1):
        yield lines.get(id(case), number), case


def _is_list_of_records(value: object) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(v, dict) for v in value)


def _is_by_id(mapping: dict[str, Any]) -> bool:
    return bool(mapping) and all(isinstance(value, dict) for value in mapping.values())


def _is_column(value: dict[str, Any], first: dict[str, Any]) -> bool:
    return value.keys() == first.keys() and all(map(str.isdigit, value))


def plain(source: Source, name: str, value: Any, spells_durations: bool) -> Any:
    """Converts a value from a format that has types of its own, such as Parquet."""
    if value is None or isinstance(value, str | int | float | date):
        return value
    if isinstance(value, list):
        return [plain(source, name, item, False) for item in value]
    if isinstance(value, dict):
        return {str(key): plain(source, name, item, False) for key, item in value.items()}
    if isinstance(value, Decimal):
        return int(value) if value.as_tuple().exponent == 0 else float(value)
    if isinstance(value, timedelta):
        return durations.spell(value) if spells_durations else value.total_seconds()
    if isinstance(value, time | UUID):
        return str(value)
    raise InvalidArgument(
        f"{label(source.path)}: {name} holds {type(value).__name__}, which a case cannot. Remove "
        "the column, or turn it into text."
    )


def collect(
    source: Source, records: Iterable[Record], whole: Collection[str]
) -> dict[str, list[Values]]:
    """Turns records into columns, each a list of batches.

    A nested record is flattened into dotted names such as engine.power, unless its key is in
    `whole`.
    """
    found: dict[str, list[Values]] = {}
    records, kept = iter(records), set(map(names.fold, whole))
    while batch := list(islice(records, BATCH_ROWS)):
        rows = [_row(source, line, record, kept) for line, record in batch]
        for name in dict.fromkeys(name for row in rows for name in row):
            if name not in found:
                found[name] = [[None] * len(earlier) for earlier in source.lines]
        for name, batches in found.items():
            batches.append(_compact([row.get(name) for row in rows]))
        source.lines.append(array("q", (line for line, _ in batch)))
    if not found:
        raise source.fault(1, 'the file is empty. It needs cases, such as {"price": 9}.')
    # If "engine" is null in some records and nested in the others, drop the empty column "engine".
    for name in list(found):
        if any(other.startswith(name + ".") for other in found) and _is_empty(found[name]):
            del found[name]
    return _merged(found)


def _merged(found: dict[str, list[Values]]) -> dict[str, list[Values]]:
    """Merges columns whose names differ only in case or spacing, unless a record has both
    values.
    """
    merged: dict[str, list[Values]] = {}
    first: dict[str, str] = {}
    for name, batches in found.items():
        twin = first.setdefault(names.fold(name), name)
        if twin != name and not _is_empty(batches) and not _is_empty(merged[twin]):
            both = zip(merged[twin], batches, strict=True)
            pairs = [list(zip(python_values(a), python_values(b), strict=True)) for a, b in both]
            if all(a is None or b is None for batch in pairs for a, b in batch):
                merged[twin] = [[b if a is None else a for a, b in batch] for batch in pairs]
                continue
        merged[name] = batches
    return merged


def _is_empty(batches: list[Values]) -> bool:
    return all(value is None for batch in batches for value in python_values(batch))


def _row(source: Source, line: int, record: Any, kept: set[str]) -> dict[str, Any]:
    if not isinstance(record, dict):
        problem = f'{show(record)} is not an object. A case looks like {{"price": 9}}.'
        raise source.fault(line, problem)
    row: dict[str, Any] = {}
    try:
        _flatten(record, "", kept, row, 0)
    except ValueError as error:
        raise source.fault(line, str(error)) from None
    return row


def _flatten(
    record: dict[str, Any], prefix: str, kept: set[str], row: dict[str, Any], depth: int
) -> None:
    if depth > MOST_DEPTH:
        raise ValueError(f"the record is nested more than {MOST_DEPTH} deep.")
    for key, value in record.items():
        name, kind = prefix + key, type(value)
        if kind is dict and names.fold(name) not in kept:
            if not is_location(value) and not is_graph(value):
                _flatten(value, name + ".", kept, row, depth + 1)
                continue
            value = value if any(part is not None for part in value.values()) else None
        elif kind is float and not math.isfinite(value):
            if math.isinf(value):
                raise ValueError(f"{name} is infinite. Write a finite number, or null.")
            value = None
        elif kind is int and value not in numbers.INT64:
            value = str(value)
        if name in row:
            raise ValueError(f"the name {show(name)} occurs twice. Rename or remove one.")
        row[name] = value


def _compact(values: list[Any]) -> Values:
    kinds = set(map(type, values))
    if kinds == {int}:
        return np.array(values, dtype=np.int64)
    if float in kinds and kinds <= {float, type(None)}:
        return np.array(values, dtype=np.float64)
    shared: dict[str, str] = {}
    return [shared.setdefault(value, value) if type(value) is str else value for value in values]


def cell_format(settings: Settings, sampled: Iterable[list[Values]]) -> CellFormat:
    """Infers how numbers and dates are written in the records' strings, by the rules for a CSV
    file.
    """
    starts = (python_values(batches[0][:SAMPLED_CELLS]) for batches in sampled if batches)
    samples = ([value for value in start if type(value) is str] for start in starts)
    return columns.cell_format_of(settings, samples, ",")


def type_column(
    source: Source, name: str, batches: list[Values], declared: Declared, cell_format: CellFormat
) -> list[Values]:
    """Checks that a column's values have one form, and converts its strings as CSV cells
    would be.
    """
    if (form := declared.form) in ("text", "json"):  # These forms accept any value as it is.
        return batches
    if form == "datetime":  # A number in a date column is a spreadsheet's count of days.
        batches = [[_serial_as_text(value) for value in python_values(batch)] for batch in batches]
    texts: Counter[str] = Counter()
    others: Counter[str] = Counter()  # How many of the values that are not strings have each form.
    for batch in batches:
        if isinstance(batch, np.ndarray):
            others["number"] += len(batch)
        else:
            texts.update(value for value in batch if type(value) is str)
            others.update(_form(value) for value in batch if not isinstance(value, str | None))
    if not form and others["json"]:
        return batches
    chosen = form or columns.guess_form(texts, +others, name)
    # The column is text, so its numbers and other values become text too.
    if chosen == "text" and others:
        batches = [[_as_text(value) for value in python_values(batch)] for batch in batches]
        texts = Counter(value for batch in batches for value in batch if value is not None)
    try:
        chosen, values = typed(source, name, texts, chosen, declared, cell_format)
        if chosen == "text" or (not texts and set(+others) <= {chosen}):
            return batches
        given = [python_values(batch) for batch in batches]
        odd = {repr(v): v for batch in given for v in batch if not _suits(v, chosen, bool(form))}
        if odd:
            raise wrong_form(name, [*odd.values()], chosen, declared=bool(form))
        return [[_converted(value, chosen, values) for value in batch] for batch in given]
    except OddCells as error:
        raise error.located(source, name, batches) from None


def _form(value: object) -> str:
    return _FORMS.get(type(value), "json")


def _serial_as_text(value: object) -> object:
    return str(value) if type(value) in (int, float) else value


def _as_text(value: object) -> str | None:
    return value if isinstance(value, str | None) else cells.spell(value)


def _suits(value: Any, form: str, declared: bool) -> bool:
    if isinstance(value, str | None) or _form(value) == form:
        return True
    return (
        type(value) is list
        if form == "labels"
        else declared and form == "boolean" and value in (0, 1)
    )


def _converted(value: Any, form: str, values: Mapping[str, Any]) -> Any:
    if type(value) is str:
        return values[value]
    return bool(value) if form == "boolean" and value is not None else value
