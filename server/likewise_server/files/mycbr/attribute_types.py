"""The types of a myCBR project's attributes, and its cases' values."""

import math
import re
from collections.abc import Callable, Iterable
from datetime import datetime
from functools import partial
from typing import Any
from xml.etree.ElementTree import Element

from likewise_server.errors import show
from likewise_server.files.mycbr.archive import is_set, text_of
from likewise_server.files.mycbr.functions import NUMBERS
from likewise_server.files.table import Source

_JAVA_DEFAULT = re.compile(r"\w{3} (\w{3} \d\d \d\d:\d\d:\d\d) \S+ (\d{4})")
_JAVA_DATE_FIELDS = {
    "yyyy": "%Y",
    "yy": "%y",
    "MMMM": "%B",
    "MMM": "%b",
    "MM": "%m",
    "M": "%m",
    "dd": "%d",
    "d": "%d",
    "EEEE": "%A",
    "EEE": "%a",
    "HH": "%H",
    "H": "%H",
    "hh": "%I",
    "h": "%I",
    "a": "%p",
    "mm": "%M",
    "ss": "%S",
    "SSS": "%f",
    "Z": "%z",
    "XXX": "%z",
}


def type_of(attribute: Element, cells: Iterable[str]) -> str:
    """What has no type of its own here is kept as it is written, as a category."""
    kind = text_of(attribute, "type")
    if is_set(attribute, "mult"):
        return "set"
    if kind == "Date" and (_date_format(attribute) or any(map(_JAVA_DEFAULT.fullmatch, cells))):
        return "datetime"
    return "number" if kind in NUMBERS else "boolean" if kind == "Boolean" else "category"


def column(
    source: Source, attribute: Element, type_name: str, cells: list[tuple[int, str | None]]
) -> list[Any]:
    """The values of an attribute's cells, which come with their lines."""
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
    """myCBR writes Java's own form, whatever is declared. Its clock time is what was entered."""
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
    """Java's pattern as Python's, if each of its fields has a counterpart."""
    parts = []
    for found in re.finditer(r"'([^']*)'|([A-Za-z])\2*|.", attribute.get("format", "")):
        if found[2] and found[0] not in _JAVA_DATE_FIELDS:
            return None
        literal = (found[1] or found[0]).replace("%", "%%")
        parts.append(_JAVA_DATE_FIELDS[found[0]] if found[2] else literal)
    return "".join(parts) or None
