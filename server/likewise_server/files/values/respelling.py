"""Writes a typed column as text again, so that a write can tell the server its unit and notation.

A write into an existing case base carries no schema. The server types an attribute that gets its
first values from the values alone, so for such an attribute the values must say it all.
"""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime
from functools import partial
from typing import Any

from likewise_server.cases.grammar import amounts, units
from likewise_server.cases.scalars import UnfitValue
from likewise_server.cases.spellings import spelling_of
from likewise_server.cases.types import TYPES
from likewise_server.errors import show
from likewise_server.files.table import FileTable, python_values

_DATE_FORMATS = {"dmy": "%d/%m/%Y", "mdy": "%m/%d/%Y"}


def respell(table: FileTable, name: str) -> None:
    """Replaces the column's values with texts, if the server reads those as the same values."""
    unit, notation = ((table.schema.get(key) or {}).get(name) for key in ("units", "notations"))
    if not unit and notation in (None, "ymd"):
        return
    batches = [python_values(batch) for batch in table.columns[name]]
    values = {value for batch in batches for value in batch} - {None}
    ways: list[Callable[[Any], str]] = [partial(_date, notation=str(notation))]
    if notation not in _DATE_FORMATS:
        ways = [partial(_amount, unit=unit, notation=own) for own in (notation, None)]
    for spell in ways:
        texts = {value: spell(value) for value in values}
        if _are_read_back(name, texts, unit):
            table.columns[name] = [list(map(texts.get, batch)) for batch in batches]
            return
    if unit and values:
        table.source.note(
            f"{name} is in {show(unit)}, which is no known unit and is not kept. To keep it, first "
            "set it under units in the case base's schema."
        )


def _are_read_back(name: str, texts: dict[Any, str], unit: str | None) -> bool:
    found = spelling_of(name, Counter(texts.values()))
    if found and found.unit == unit:
        encode = TYPES[found.type_name].spelled(name, unit, found.notation).encode
        with suppress(UnfitValue):
            return all(encode(text)[1] == encode(value)[1] for value, text in texts.items())
    return False


def _date(value: date, notation: str) -> str:
    day = f"{value:{_DATE_FORMATS[notation]}}"
    return f"{day} {value:%H:%M:%S.%f%z}" if isinstance(value, datetime) else day


def _amount(value: int | float, unit: str | None, notation: str | None) -> str:
    figure = f"{value:,}" if notation else f"{value}"
    if notation == "comma":
        figure = figure.translate(str.maketrans(".,", ",."))
    if type(value) is float and amounts.marks_of(figure) == ".,":
        figure += "0"  # With four decimals, the mark cannot be taken for one between thousands.
    is_leading = notation == "point" and units.is_currency(unit or "")
    return f"{unit} {figure}" if is_leading else f"{figure} {unit or ''}".strip()
