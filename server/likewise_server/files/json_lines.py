"""From the lines of a JSON Lines file to columns of values."""

import json
import math
from array import array
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from likewise_server.errors import show
from likewise_server.files import cells
from likewise_server.files.columns import guess_form
from likewise_server.files.decoding import fault
from likewise_server.files.table import BATCH_ROWS, Source, Values, as_list, misfit

_FORMS = {int: "number", float: "number", bool: "boolean", str: "text"}


def split(path: Path, lines: Iterator[str]) -> tuple[Source, dict[str, list[Values]]]:
    """Each key's values, batch by batch. A key that a line leaves out is missing there."""
    source = Source(path, [])
    columns: dict[str, list[Values]] = {}
    numbered = ((number, line) for number, line in enumerate(lines, 1) if line.strip())
    while batch := list(islice(numbered, BATCH_ROWS)):
        records = [_record(path, number, line) for number, line in batch]
        for name in dict.fromkeys(name for record in records for name in record):
            if name not in columns:
                columns[name] = [[None] * len(earlier) for earlier in source.lines]
        for name, batches in columns.items():
            batches.append(_compact([record.get(name) for record in records]))
        source.lines.append(array("q", (number for number, _ in batch)))
    if not columns:
        raise fault(path, 1, 'the file is empty. It needs one case a line, such as {"price": 9}.')
    return source, columns


def type_column(source: Source, name: str, batches: list[Values], form: str | None) -> list[Values]:
    """The column's values, once they are seen to agree. JSON has typed them, but for dates."""
    chosen = form or _commonest_form(batches)
    if form == "text" or chosen == "json":  # these take numbers and text alike
        return batches
    typed: list[Values] = []
    for number, batch in enumerate(batches):
        if chosen == "number" and isinstance(batch, np.ndarray):
            typed.append(batch)
            continue
        values = as_list(batch)
        for row, value in enumerate(values):
            try:
                values[row] = _convert(value, chosen, declared=form is not None)
            except ValueError:
                message = misfit(name, value, chosen, declared=form is not None)
                raise source.fault(number, row, message) from None
        typed.append(values)
    return typed


def _convert(value: object, form: str, *, declared: bool) -> object:
    if value is None or _form(value) == form:
        return value
    if isinstance(value, str) and (declared or form == "datetime" or value in cells.MISSING):
        return cells.parse(value, form)
    raise ValueError(value)


def _form(value: object) -> str:
    return _FORMS.get(type(value), "json")


def _commonest_form(batches: list[Values]) -> str:
    forms: Counter[str] = Counter()
    texts: Counter[str] = Counter()
    for batch in batches:
        if isinstance(batch, np.ndarray):
            forms["number"] += len(batch)
        else:
            texts.update(value for value in batch if isinstance(value, str))
            forms.update(_form(value) for value in batch if not isinstance(value, str | None))
    forms["text"] = sum(count for text, count in texts.items() if text not in cells.MISSING)
    if forms["json"]:
        return "json"
    [(form, count)] = forms.most_common(1)
    if count and form != "text":
        return form
    return "datetime" if guess_form(texts) == "datetime" else "text"


def _compact(values: list[Any]) -> Values:
    kinds = set(map(type, values))
    if kinds == {int}:
        return np.array(values, dtype=np.int64)
    if float in kinds and kinds <= {float, type(None)}:
        return np.array(values, dtype=np.float64)
    shared: dict[str, str] = {}
    return [shared.setdefault(value, value) if type(value) is str else value for value in values]


def _record(path: Path, number: int, line: str) -> dict[str, Any]:
    remedy = "Each line must hold one JSON object."
    try:
        record = _DECODER.decode(line)
    except json.JSONDecodeError as error:
        problem = f"the JSON breaks at column {error.pos + 1} ({error.msg})."
        if line.lstrip().startswith("["):
            problem = "this is a JSON list."
        raise fault(path, number, f"{problem} {remedy}") from None
    except RecursionError:
        raise fault(path, number, "the JSON is nested too deeply.") from None
    except ValueError as error:
        raise fault(path, number, str(error)) from None
    if not isinstance(record, dict):
        raise fault(path, number, f"{show(record)} is not an object. {remedy}")
    return record


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        [(name, _)] = Counter(name for name, _ in pairs).most_common(1)
        raise ValueError(f"the key {show(name)} occurs twice. Rename or remove one.")
    for name, value in pairs:
        if type(value) is float and not math.isfinite(value):
            if math.isinf(value):
                raise ValueError(f"{name} is infinite. Write a finite number, or null.")
            record[name] = None
        elif type(value) is int and value not in cells.INT64:
            raise ValueError(f"{name} has too many digits for a number. Put quotes around it.")
    return record


_DECODER = json.JSONDecoder(object_pairs_hook=_object)
