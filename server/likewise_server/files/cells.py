"""What the text of one cell looks like, and the value that it stands for."""

import json
import math
import re
from collections.abc import Callable
from datetime import date, datetime
from typing import Any, NamedTuple

MISSING = frozenset(
    spelling
    for marker in ["", "NA", "N/A", "#N/A", "NaN", "null", "None", "-", "?"]
    for spelling in (marker, marker.lower(), marker.upper(), marker.title())
)
"""Cells that are missing values in any column but one of text."""

INT64 = range(-(2**63), 2**63)

_INTEGER = re.compile(r"[-+]?[0-9]{1,19}")
_NUMBER = re.compile(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
_ISO_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
# A spreadsheet runs a cell that starts with one of these signs, also after white space. An
# apostrophe in front keeps it text; it also tells empty text from a missing value.
_NEEDS_APOSTROPHE = re.compile(r"'*([=+\-@\s]|\Z)")

# These forms are wider than what can be parsed, so that a column of "$1,200" or "03/04/2020" is
# refused and not taken for categories.
_CURRENCY = r"(?:[$€£¥₹]|EUR|USD|GBP|CHF)"
_DIGITS = r"(?:\d{1,3}(?:[.,'\u2019\s]\d{2,3})*[.,'\u2019\s]\d{3}|\d+)(?:[.,]\d*)?|[.,]\d+"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_LOOKS = re.compile(
    rf"""
      (?P<code>[-+]?0\d+(?:\.\d+)?|\d{{20,}})
    | (?P<number>[-+\u2212(]?(?:{_CURRENCY}\s?-?)?(?:{_DIGITS}|inf|infinity)(?:e[-+]?\d+)?
                 (?:\s?(?:%|{_CURRENCY}))?[-)]?)
    | (?P<boolean>true|false)
    | (?P<datetime>(?:\d{{4}}[-/.]\d\d?[-/.]\d\d? | \d\d?[-/.]\d\d?[-/.]\d{{4}}
                    | \d\d?/\d\d?/\d\d | \d\d?\.?[- ]{_MONTH}[- ]\d{{2,4}}
                    | {_MONTH}\ \d\d?,?\ \d{{4}})(?:(?:T|,?\ )\d.*)?)
    | (?P<json>\[.*\]|\{{.*\}})
    """,
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)


class Form(NamedTuple):
    """One way to read cells."""

    parse: Callable[[str], Any]
    plural: str  # ends the sentence "the column holds ..."


def looks_like(cell: str) -> str:
    """The name of a form in FORMS, or "missing", or "code" for digits that are no quantity."""
    cell = cell.strip()
    if cell in MISSING:
        return "missing"
    if _INTEGER.fullmatch(cell) and int(cell) not in INT64:
        return "code"
    match = _LOOKS.fullmatch(cell)
    look = match.lastgroup if match else None
    if look == "json":
        try:
            _json(cell)
        except ValueError:
            return "text"
    return look or "text"


def form_of(attribute_type: str) -> str:
    """The form in which values of a schema's type are written."""
    return attribute_type if attribute_type in FORMS else "text"


def parse(cell: str, form: str) -> Any:
    """The cell's value, or None if it is missing. Raises ValueError if it has another form."""
    if form == "text":
        return unguard(cell) if cell else None
    cell = cell.strip()
    return None if cell in MISSING else FORMS[form].parse(cell)


def spell(value: object, form: str = "text") -> str:
    """The cell that `parse` reads back as this value."""
    if value is None:
        return ""
    if isinstance(value, str) and form != "json":
        return "'" + value if _NEEDS_APOSTROPHE.match(value) else value
    return value.isoformat() if isinstance(value, date) else to_json(value)


def unguard(cell: str) -> str:
    """Text without the apostrophe that `spell` put in front of it."""
    return cell[1:] if cell.startswith("'") and _NEEDS_APOSTROPHE.match(cell, 1) else cell


def to_json(value: object) -> str:
    """JSON on one line, with dates and times as ISO 8601 text."""
    return json.dumps(value, ensure_ascii=False, default=lambda moment: moment.isoformat())


def _number(cell: str) -> int | float:
    if _INTEGER.fullmatch(cell) and int(cell) in INT64:
        return int(cell)
    if _NUMBER.fullmatch(cell) and math.isfinite(float(cell)):
        return float(cell)
    raise ValueError(cell)


def _boolean(cell: str) -> bool:
    if cell.lower() not in ("true", "false", "1", "0"):
        raise ValueError(cell)
    return cell.lower() in ("true", "1")


def _moment(cell: str) -> date:
    if not _ISO_DATE.match(cell):
        raise ValueError(cell)
    return date.fromisoformat(cell) if _ISO_DATE.fullmatch(cell) else datetime.fromisoformat(cell)


def _json(cell: str) -> object:
    try:
        return json.loads(cell)
    except RecursionError:
        raise ValueError(cell) from None


FORMS = {
    "number": Form(_number, "numbers (such as 1234.5)"),
    "boolean": Form(_boolean, "true and false"),
    "datetime": Form(_moment, "dates (such as 2020-12-31 or 2020-12-31T18:30)"),
    "json": Form(_json, "JSON (such as [1, 2])"),
    "text": Form(unguard, "text"),
}
