"""Numbers as people write them: 1,234.5 or 1.234,5, $12, 27%, (3)."""

import math
import re
from typing import NamedTuple

from likewise_server.cases.grammar.units import CURRENCY

INT64 = range(-(2**63), 2**63)

_PARTS = re.compile(
    rf"""(?P<open>\()? (?:(?P<sign>[-+\u2212\u2013])\s?)? (?:(?P<before>{CURRENCY})\s*)?
         (?P<inner>[-+\u2212(])? (?P<digits>[.,]?\d(?:[\d.,'\u2019\s]*[\d.])?)
         (?P<exponent>[eE][-+]?\d+)? (?:\s?(?P<after>%|{CURRENCY}))? (?P<close>[-)])?""",
    re.VERBOSE,
)
# A dash stands for zeros: for the cents in 300.- and 300,- €, and for the whole amount in the $ -
# and - € of a spreadsheet's accounting format.
_DASH = re.compile(
    rf"(?<=\d[.,])[-\u2013\u2014]{{1,2}}(?=\D*$)|^-\s*(?=(?:{CURRENCY})$)"
    rf"|^(?P<currency>{CURRENCY})\s*-$"
)
_LONGEST_DASHED = 40
_HALF_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_PLAIN = re.compile(r"-?[0-9]{1,18}(\.[0-9]+)?")
_DIGITS = {
    mark: re.compile(
        rf"(?P<whole>\d*|[1-9]\d{{0,2}}(?P<gap>[{other}'\u2019\s])\d{{3}}(?:(?P=gap)\d{{3}})*"
        rf"|[1-9]\d?(?:,\d\d)+,\d{{3}})(?P<fraction>[{mark}]\d*)?"
    )
    for mark, other in (".,", ",.")
}
_CODE = re.compile(r"[-+]?(0\d+(\.\d+)?|\d{20,})|\+( ?\d){10,}|(10|[12]\d\d)(\.[12]\d\d){3}")


class Number(NamedTuple):
    value: int | float
    unit: str  # This is empty for a bare number.


def read(cell: str, decimal: str) -> Number | None:
    """Parses a cell as a number with this decimal mark. Returns None if the cell is no such number.

    >>> read("(1.234,5 €)", ","), read("27%", "."), read("1,5", ".")
    (Number(value=-1234.5, unit='€'), Number(value=27, unit='%'), None)
    """
    if (plain := _PLAIN.fullmatch(cell)) and (decimal == "." or not plain[1]):
        return Number(float(cell) if plain[1] else int(cell), "")
    if len(cell) <= _LONGEST_DASHED:
        cell = _DASH.sub(r"\g<currency>0", cell)
    parts = _PARTS.fullmatch(cell if cell.isascii() else cell.translate(_HALF_WIDTH))
    digits = parts and _DIGITS[decimal].fullmatch(parts["digits"])
    if not parts or not digits or (parts["before"] and parts["after"]):
        return None
    signs = "".join(filter(None, parts.group("open", "sign", "inner", "close")))
    if signs not in ("", "+", "-", "\u2212", "\u2013", "()"):
        return None
    text = ("" if signs in ("", "+") else "-") + re.sub(r"\D", "", digits["whole"])
    unit = parts["before"] or parts["after"] or ""
    is_whole = not digits["fraction"] and not parts["exponent"]
    if is_whole and len(text) <= 20 and int(text) in INT64:
        return Number(int(text), unit)
    value = float(f"{text}.{(digits['fraction'] or '')[1:]}{parts['exponent'] or ''}")
    return Number(value, unit) if math.isfinite(value) else None


def is_code(cell: str) -> bool:
    """Whether digits are a label and no quantity, as 007, a telephone number or an address is."""
    return bool(_CODE.fullmatch(cell)) or (cell.isdecimal() and int(cell) not in INT64)
