"""The texts that people and programs write in place of a missing value."""

_MARKERS = ["", "NA", "N/A", "n.a.", "#N/A", "#NA", "<NA>", "NaN", "NaT", "null", "(null)"]
_MARKERS += ["None", "nil", "missing", "-", "--", "\u2013", "\u2014", "?", "."]
_MARKERS += ["0000-00-00", "0000-00-00 00:00:00"]  # MySQL writes these for no date.
ERRORS = frozenset(
    {"#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"}
    | {"#WERT!", "#BEZUG!", "#ZAHL!", "#NV", "#VALEUR!", "#NOMBRE!", "#¡DIV/0!", "#¡VALOR!"}
    | {"\\N"}
)
"""What a spreadsheet writes for a formula that failed, and a database's dump for NULL.

Such a cell is missing, even in a text column.
"""

MISSING = ERRORS | frozenset(
    spelling
    for marker in _MARKERS
    for spelling in (marker, marker.lower(), marker.upper(), marker.title())
)
"""The cells that mean a missing value, except in a column of text."""


def is_marker(value: object) -> bool:
    """Whether the value is a text that stands for no number or date."""
    return type(value) is str and value.strip() in MISSING
