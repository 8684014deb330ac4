"""Values and columns between protobuf and Python."""

import json
from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

import numpy as np

from likewise.v1 import cases_pb2 as pb
from likewise_server.cases.batches import OMITTED, Batch, Values, as_list, batch_of, length
from likewise_server.cases.scalars import date_text, parse_time
from likewise_server.errors import InvalidArgument, show
from likewise_server.runtime.limits import current_limits
from likewise_server.runtime.pacing import paced

_PLAIN = {"number", "integer", "text", "boolean"}


def optional(message: Any, name: str, default: Any = None) -> Any:
    """The value of an optional field, or the default if the field is not set."""
    return getattr(message, name) if message.HasField(name) else default


def read_json(text: str, field: str) -> Any:
    """What the JSON text says; None if there is no text."""
    try:
        value = json.loads(text) if text else None
    except ValueError as error:
        raise InvalidArgument(f"{field} is not valid JSON: {error}.", field) from None
    except RecursionError:
        raise current_limits().refusal("depth", f"{field} is nested very deeply") from None
    if text.count("[") + text.count("{") > current_limits().depth:
        current_limits().check("depth", _depth(value), f"{field} is nested {{}} deep")
    if "\\ud" in text or "\\uD" in text:
        try:
            json.dumps(value, ensure_ascii=False).encode()
        except UnicodeEncodeError:
            raise InvalidArgument(f"{field} has half of a Unicode character.", field) from None
    return value


def _depth(value: Any) -> int:
    depth, level = 0, [value]
    while level := [item for item in level if isinstance(item, list | dict)]:
        level = [
            item for each in level for item in (each.values() if isinstance(each, dict) else each)
        ]
        depth += 1
    return depth


def read_value(value: pb.Value) -> Any:
    kind = value.WhichOneof("kind")
    if kind is None:
        return None
    if kind in _PLAIN:
        return getattr(value, kind)
    if kind == "numbers":
        return value.numbers.values[:]
    if kind == "json":
        return read_json(value.json, "A value")
    moment = parse_time(value.datetime)
    if moment is None:
        raise InvalidArgument(f"The datetime {show(value.datetime)} is not ISO 8601.")
    return moment


def read_values(values: Mapping[str, pb.Value]) -> dict[str, Any]:
    # The usual values first, since this is on every query's path.
    return {
        name: (value := values[name]).number or value.text or read_value(value) for name in values
    }


def write_value(message: pb.Value, value: Any) -> None:
    kind = type(value)
    if kind is float:
        message.number = value
    elif kind is str:
        message.text = value
    elif kind is bool:
        message.boolean = value
    elif kind is int and -(2**63) <= value < 2**63:
        message.integer = value
    elif isinstance(value, date):
        message.datetime = value.isoformat()
    elif kind is list and set(map(type, value)) == {float}:
        message.numbers.values.extend(value)
    elif value is not None:
        message.json = json.dumps(value, default=date_text)


def write_values(messages: Any, values: Mapping[str, Any]) -> None:
    """Fills a map of Values in place, which is much faster than through constructors."""
    for name, value in values.items():
        write_value(messages[name], value)


def read_batch(columns: Sequence[pb.Column], cases: Sequence[pb.Case] = ()) -> Batch:
    if cases:
        if columns:
            raise InvalidArgument("Give either cases or columns, not both.", "columns")
        # A map has no order, so sort the names to make the order of attributes repeatable.
        return batch_of([dict(sorted(read_values(case.values).items())) for case in paced(cases)])
    batch: dict[str, Values] = {}
    for column in columns:
        if column.name in batch:
            raise InvalidArgument(f"The column {show(column.name)} is repeated.", "columns")
        batch[column.name] = _read_column(column)
    length(batch)
    return batch


def _read_column(column: pb.Column) -> Values:
    if sum(map(bool, (column.numbers, column.integers, column.texts, column.values))) > 1:
        raise InvalidArgument(f"The column {show(column.name)} has several lists.", "columns")
    values: Values
    if column.numbers:
        values = np.array(column.numbers, np.float64)
    elif column.integers:
        values = np.array(column.integers, np.int64)
    else:
        values = column.texts[:] or [read_value(value) for value in paced(column.values)]
    missing, omitted = column.missing[:], column.omitted[:]
    if max(missing + omitted, default=-1) >= len(values):
        raise InvalidArgument(f"The column {show(column.name)} has a position past its end.")
    if isinstance(values, np.ndarray) and column.numbers and not omitted:
        values[missing] = np.nan
    elif missing or omitted:
        values = as_list(values)
        for places, blank in ((missing, None), (omitted, OMITTED)):
            for place in places:
                values[place] = blank
    return values


def write_columns(messages: Any, columns: Mapping[str, list[Any]]) -> None:
    for name, values in paced(columns.items()):
        write_column(messages.add(name=name), values)


def write_column(column: pb.Column, values: list[Any]) -> None:
    kinds = set(map(type, values))
    if len(kinds) == 2 and type(None) in kinds and kinds & {float, int, str}:
        kinds.remove(type(None))
        placeholder = next(iter(kinds))()
        column.missing.extend([place for place, value in enumerate(values) if value is None])
        values = [placeholder if value is None else value for value in values]
    kind = kinds.pop() if len(kinds) == 1 else None
    if kind is float:
        column.numbers.extend(values)
    elif kind is str:
        column.texts.extend(values)
    elif kind is int and min(values) >= -(2**63) and max(values) < 2**63:
        column.integers.extend(values)
    else:
        for value in paced(values):
            write_value(column.values.add(), value)
