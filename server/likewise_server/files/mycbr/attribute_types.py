"""The types of a myCBR project's attributes, and its cases' values."""

import math
import re
from collections.abc import Callable, Iterable
from datetime import datetime
from functools import partial
from typing import Any
from xml.etree.ElementTree import Element

from likewise_server.cases.grammar.dates import JAVA_FIELD, strptime_format
from likewise_server.errors import show
from likewise_server.files.mycbr.archive import is_set, text_of
from likewise_server.files.mycbr.functions import NUMBERS
from likewise_server.files.table import Source

_JAVA_DEFAULT = re.compile(r"\w{3} (\w{3} \d\d \d\d:\d\d:\d\d) \S+ (\d{4})")
# The fields of a Java date pattern that strptime reads just as Java does.
_EXACT_FIELD = re.compile("yyyy|yy|M{1,4}|dd?|EEEE?|HH?|hh?|a|mm|ss|SSS|Z|XXX")


def type_of(attribute: Element, cells: Iterable[str]) -> str:
    """The Likewise type for a myCBR attribute. A type with no counterpart becomes a category."""
    kind = text_of(attribute, "type")
    if is_set(attribute, "mult"):
        return "set"
    if kind == "Date" and (_date_format(attribute) or any(map(_JAVA_DEFAULT.fullmatch, cells))):
        return "datetime"
    return "number" if kind in NUMBERS else "boolean" if kind == "Boolean" else "category"


def column(
    source: Source, attribute: Element, type_name: str, cells: list[tuple[int, str | None]]
) -> list[Any]:
    """Parses an attribute's cells, each given as its line number and its text."""
    read, values = _reader(attribute, type_name), []
    for line, text in cells:
        try:
            values.append(None if text is None else read(text))
        except (ValueError, KeyError, re.error):
            problem = f"{attribute.get('name')} is {show(text)}, which is no {type_name}."
            raise source.fault(line, f"{problem} Mend the case in myCBR.") from None
    return values


def _reader(attribute: Element, type_name: str) -> Callable[[str], Any]:
    if type_name == "set":
        item = _number if attribute.get("type") in NUMBERS else str
        return lambda text: [item(part.strip()) for part in text.split(";") if part.strip()]
    if type_name == "datetime":
        return partial(_date, form=_date_format(attribute) or "")
    if type_name == "boolean":
        return lambda text: {"true": True, "false": False}[text.lower()]
    return _number if type_name == "number" else str


def _date(text: str, form: str) -> datetime:
    """Parses a myCBR date.

    myCBR writes Java's default date format even if the attribute declares another. The time zone is
    dropped, because the clock time is what the user entered.
    """
    if parts := _JAVA_DEFAULT.fullmatch(text.strip()):
        return datetime.strptime(" ".join(parts.groups()), "%b %d %H:%M:%S %Y")
    return datetime.strptime(text, form)


def _number(text: str) -> float:
    if re.fullmatch(r"-?\d{1,18}", text):
        return int(text)
    if not math.isfinite(number := float(text)):
        raise ValueError(text)
    return number


def _date_format(attribute: Element) -> str | None:
    """The attribute's Java date pattern as a strptime format, or None if it cannot be converted."""
    pattern = attribute.get("format", "")
    fields = (part[0] for part in JAVA_FIELD.finditer(pattern) if part[2])
    return (
        strptime_format(pattern) if pattern and all(map(_EXACT_FIELD.fullmatch, fields)) else None
    )
