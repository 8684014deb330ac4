"""Runs of cases to and from columns, the form in which bulk data travels."""

from collections.abc import Iterable
from itertools import repeat
from math import isnan
from typing import Any

from likewise import _values
from likewise.v1.cases_pb2 import Column

# Marks an attribute that a row does not mention. An update keeps the stored value of such an
# attribute, while None clears it.
OMITTED: Any = object()

_PACKED: dict[type, str] = {float: "numbers", int: "integers", str: "texts"}


def encode(name: str, entries: list[Any], first_row: int) -> Column:
    """One attribute's entries as a column. `first_row` is for errors, and counts from 0."""
    column = Column(name=_values.attribute_name(name, "The rows"))
    if _pack(entries, column):
        return column
    values, position = [], 0
    try:
        for position, entry in enumerate(entries):
            value = None if entry is OMITTED else _values.plain(entry)
            if value is None:
                (column.omitted if entry is OMITTED else column.missing).append(position)
            values.append(value)
        kinds = set(map(type, values)) - {type(None)} or {float}
        if len(kinds) == 1 and (kind := kinds.pop()) in _PACKED:
            placeholder = kind()
            if _pack([placeholder if value is None else value for value in values], column):
                return column
        for position in range(len(values)):
            _values.encode(values[position], column.values.add())
    except ValueError as reason:
        place = f"Row {first_row + position + 1}"
        raise _values.refusal(place, name, entries[position], reason) from None
    return column


def _pack(entries: list[Any], column: Column) -> bool:
    """Fills the column in one step, if the entries are of one simple type and none is missing."""
    kinds = set(map(type, entries))
    if len(kinds) != 1 or (field := _PACKED.get(kinds.pop())) is None:
        return False
    if field == "numbers" and isnan(sum(entries)):
        return False
    try:
        getattr(column, field).extend(entries)
    except ValueError:  # The slower way finds the entry at fault.
        column.ClearField(field)  # type: ignore[arg-type]
        return False
    return True


def decode(column: Column) -> list[Any]:
    entries: list[Any] = (
        column.numbers[:]
        or column.texts[:]
        or column.integers[:]
        or [_values.decode(value) for value in column.values]
    )
    for position in column.missing[:] + column.omitted[:]:
        entries[position] = None
    return entries


def decode_cases(columns: Iterable[Column]) -> list[dict[str, Any]]:
    return as_cases({column.name: decode(column) for column in columns})


def as_cases(columns: dict[str, list[Any]]) -> list[dict[str, Any]]:
    return list(map(dict, map(zip, repeat(list(columns)), zip(*columns.values(), strict=True))))
