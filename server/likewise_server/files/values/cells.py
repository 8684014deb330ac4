"""What the text of one cell looks like, and the value that it stands for."""

import json
import re
from collections.abc import Callable, Iterable
from datetime import date
from typing import Any
from unicodedata import is_normalized, normalize

from likewise_server.cases.grammar import dates, markers, numbers

BOOLEANS = {"true": True, "false": False, "yes": True, "no": False}
# A spreadsheet writes true and false in its user's language.
BOOLEANS |= dict.fromkeys(["wahr", "vrai", "verdadero", "vero", "waar"], True)
BOOLEANS |= dict.fromkeys(["falsch", "faux", "falso", "onwaar"], False)
_DECLARED_BOOLEANS = BOOLEANS | dict.fromkeys("1ty", True) | dict.fromkeys("0fn", False)

FORMS = {
    "number": "numbers (such as 1234{decimal}5)",
    "boolean": "true and false, or yes and no",
    "datetime": "dates (such as 2020-12-31 or 2020-12-31T18:30)",
    "labels": 'lists (such as ["a", "b"] or a;b)',
    "json": "JSON (such as [1, 2])",
    "text": "text",
}
"""The forms in which a cell can be read.

Each has the words that complete the message "the column holds ...".
"""

_FORM_OF_TYPE = dict.fromkeys(["series", "vector", "location", "graph"], "json")
_FORM_OF_TYPE |= dict.fromkeys(["set", "sequence"], "labels")

TOTAL = re.compile(
    r"((grand |sub-?)?totals?|sum|average|mean|summe|gesamt(summe|ergebnis)?|insgesamt"
    r"|total (général|general|geral)|totale( complessivo)?|(eind)?totaal|totalt|итого|合計|合计):?",
    re.IGNORECASE,
)
# Matches text that an export must prefix with an apostrophe. A spreadsheet would run a cell that
# starts with one of these signs as a formula, even after white space. The apostrophe also tells
# empty text from a missing value. The reader drops an apostrophe before a word such as Total, so
# text that really has one there needs a second.
# Text such as the version 2.10 gets an apostrophe too, since as a number it would change.
_SPELT_NUMBER = r"\d+(\.\d*0|,\d+)"
_NEEDS_APOSTROPHE = re.compile(
    rf"'*([=+\-@#\s\ufeff]|\\N\Z|\Z|{_SPELT_NUMBER}\Z)|'+{TOTAL.pattern}\Z", re.IGNORECASE
)
# A spreadsheet that splits at semicolons or tabs ignores the quotes of a comma-separated file, so
# it can start a cell in the middle of a text. An export therefore puts two apostrophes before a
# formula sign there. One would stop the formula, but the reader would then also strip it from
# quotations in other files, such as '-v' on a new line.
_FORMULA = r"""(?=(?:'')*[ "]*[=+\-@])"""
_INNER_FORMULA = re.compile(rf"(?<=[;\t\r\n]){_FORMULA}")
_INNER_APOSTROPHES = re.compile(rf"(?<=[;\t\r\n])''{_FORMULA}")
_FORMULA_IN_JSON = re.compile(f";{_FORMULA}")
# An array as PostgreSQL writes it, and a list or a set of texts as Python and so pandas do.
_ARRAY_ITEM = re.compile(r'"((?:[^"\\]|\\.)*+)"|([^\s",{}]++)')
_ARRAY = re.compile(rf"\{{((?:{_ARRAY_ITEM.pattern})(?:,(?!\}})|(?=\}})))*+\}}")
_PYTHON_LIST = re.compile(r"""[\[{](?:(?:'[^'\\\n]*+'|"[^"\\\n]*+")(?:, ?|(?=[\]}])))++[\]}]""")
_KEPT_DIGITS = re.compile(r'="[\w-]*"')  # This formula keeps a spreadsheet from dropping zeros.
_STRING = re.compile(r'"((?:[^"\\\r\n]++|\\.)*+)"')
_SPACE_BEFORE_END = re.compile(r' "(?:[,:}\]\r\n]|\Z)')
_NOT_FINITE = re.compile(r"[-+]?(inf|infinity|[\d.]+e\+?\d{3,})", re.IGNORECASE)


def looks_like(cell: str) -> str:
    """Guesses a cell's form: a key of FORMS, or "missing", or "code" for digits such as 007."""
    cell = cell.strip()
    if cell in markers.MISSING:
        return "missing"
    if cell.lower() in BOOLEANS:
        return "boolean"
    if cell[0] + cell[-1] in ("[]", "{}"):
        try:
            _json(cell)
        except ValueError:
            return "text" if _listed(cell) is None else "labels"
        return "json"
    if dates.ISO.fullmatch(cell) or dates.DATE.fullmatch(cell):
        is_code = len(cell) == len("12-34-56") and not any(
            dates.read(cell, o) for o in dates.ORDERS
        )
        return "text" if is_code else "datetime"
    if numbers.is_code(cell) or re.fullmatch(f"'{_SPELT_NUMBER}", cell):
        return "code"
    is_number = numbers.read(cell, ".") or numbers.read(cell, ",") or _NOT_FINITE.fullmatch(cell)
    return "number" if is_number else "text"


def described(form: str, decimal: str = ".") -> str:
    """The words for a form in an error message.

    >>> described("number", ",")
    'numbers (such as 1234,5)'
    """
    return FORMS[form].format(decimal=decimal)


def form_of(attribute_type: str) -> str:
    """The form, a key of FORMS, in which cells of this attribute type are written."""
    return _FORM_OF_TYPE.get(attribute_type, attribute_type if attribute_type in FORMS else "text")


def parse(
    cell: str,
    form: str,
    separator: str | None = None,
) -> Any:
    """The value of a cell that is no number or date, or None if it is missing.

    Raises ValueError if the cell has another form.
    """
    if form == "text":
        return text(cell)
    cell = cell.strip()
    if cell in markers.MISSING:
        return None
    value: Any
    if form == "boolean":
        value = _DECLARED_BOOLEANS.get(cell.lower())
    elif form == "labels" and not cell.startswith(("[", "{")):
        mark = separator or next((mark for mark in ";|" if mark in cell), ",")
        value = list(filter(None, map(text, cell.split(mark))))
    elif form != "labels" or (value := _listed(cell)) is None:
        value = _json(cell)
    if value is None:
        raise ValueError(cell)
    return value


def text(cell: str) -> str | None:
    """Reads a cell as text: trims it, composes its accents, and undoes the escapes that `spell`
    adds.
    """
    cell = cell.strip()
    if cell.startswith('="') and _KEPT_DIGITS.fullmatch(cell):
        return cell[2:-1] or None
    if "''" in cell:
        cell = _INNER_APOSTROPHES.sub("", cell)
    if cell.startswith("'"):
        if len(cell) > 2 and cell.endswith("'") and _is_fragile(cell[1:-1]):
            return cell[1:-1]
        if _NEEDS_APOSTROPHE.match(cell, 1) or TOTAL.fullmatch(cell, 1):
            return normalize("NFC", cell[1:])
    return normalize("NFC", cell) or None


def spell(value: object, form: str = "text") -> str:
    """Writes a value as the text of a cell, such that `parse` reads the same value back."""
    if value is None:
        return ""
    if isinstance(value, str) and form != "json":
        if value.isascii() and value.isalnum():
            return value
        cell = _INNER_FORMULA.sub("''", value)
        if _is_fragile(value):
            return f"'{cell}'"
        return "'" + cell if _NEEDS_APOSTROPHE.match(value) else cell
    if isinstance(value, date) and form != "json":
        return value.isoformat()
    return _FORMULA_IN_JSON.sub(r"\\u003b", to_json(value))


def label_of_sums(row: Iterable[str]) -> str | None:
    """A row's first filled cell, if it is a word such as Total and only numbers follow it."""
    filled = filter(str.strip, row)
    if not TOTAL.fullmatch((label := next(filled, "")).strip()):
        return None
    return label if all(looks_like(cell) in ("number", "missing") for cell in filled) else None


def to_json(value: object) -> str:
    """Writes JSON on one line, with times in ISO 8601.

    Outer spaces and decomposed accents in strings are escaped, so that `tidy_json` leaves them
    unchanged.
    """
    plain = json.dumps(value, ensure_ascii=False, default=_iso)
    plain = plain if is_normalized("NFC", plain) else json.dumps(value, default=_iso)
    return _edit_strings(plain, lambda inner: re.sub(r"^ | $", r"\\u0020", inner))


def tidy_json(text: str) -> str:
    """Composes the accents in JSON text and trims its strings. Escaped characters are
    left alone.
    """
    return _edit_strings(normalize("NFC", text), lambda inner: inner.strip(" "))


def _edit_strings(text: str, edit: Callable[[str], str]) -> str:
    if '" ' not in text and not _SPACE_BEFORE_END.search(text):
        return text
    return _STRING.sub(lambda string: f'"{edit(string[1])}"', text)


def _listed(cell: str) -> list[str] | None:
    """The items of {a,"b c"} or of ['a', 'b c'], or None for any other cell."""
    if "'" in cell and _PYTHON_LIST.fullmatch(cell):
        return [single or double for single, double in re.findall("'(.*?)'|\"(.*?)\"", cell)]
    if not _ARRAY.fullmatch(cell):
        return None
    found = _ARRAY_ITEM.findall(cell)
    return [bare or re.sub(r"\\(.)", r"\1", quoted) for quoted, bare in found if bare != "NULL"]


def _is_fragile(value: str) -> bool:
    return value.rstrip("'")[-1:].isspace() or not is_normalized("NFC", value)


def _iso(moment: date) -> str:
    return moment.isoformat()


def _json(cell: str) -> object:
    try:
        return json.loads(tidy_json(cell))
    except RecursionError:
        raise ValueError(cell) from None
