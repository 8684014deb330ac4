"""Lengths of time that are written in parts: 27:45:10, 2 days 03:00:00, 1h 30m, PT90M."""

import re
from datetime import timedelta
from decimal import Decimal

_SECONDS = r"(?P<s>\d{1,12}(?:\.\d{1,9})?)"
_FORMS = [
    # Python and pandas give the days a sign of their own: "-1 days +23:00:00" is minus one hour.
    r"(?:(?P<d>-?\d{1,6}) days?,? \+?|(?P<minus>-))?(?P<h>\d{1,6}):(?P<m>[0-5]\d):"
    r"(?P<s>[0-5]\d(?:[.,]\d{1,9})?)",
    r"(?P<minus>-)?P(?=.*T\d)(?:(?P<d>\d{1,6})D)?T(?:(?P<h>\d{1,6})H)?(?:(?P<m>\d{1,9})M)?"
    rf"(?:{_SECONDS}S)?",
    # This form needs two parts, since one alone is a number with a unit.
    r"(?=\d+\D+\d+ ?[hms])(?:(?P<d>\d{1,6}) ?d(?:ays?)?,? ?)?"
    r"(?:(?P<h>\d{1,6}) ?h(?:(?:ou)?rs?)?,? ?)?(?:(?P<m>\d{1,6}) ?m(?:in(?:ute)?s?)?,? ?)?"
    r"(?:(?P<s>\d{1,6}) ?s(?:ec(?:ond)?s?)?)?",
]
_PATTERNS = [re.compile(form, re.ASCII) for form in _FORMS]
_SIZES = {"d": 86_400, "h": 3_600, "m": 60, "s": 1}


def read(text: str) -> int | float | None:
    """The duration in seconds, or None. 9:30 is none, since it may be hours or minutes.

    >>> read("27:45:10"), read("1h 30m"), read("0 days 00:00:01.500000"), read("9:30")
    (99910, 5400, 1.5, None)
    """
    for pattern in _PATTERNS:
        if found := pattern.fullmatch(text):
            parts = found.groupdict("0")
            total = sum(Decimal(parts[k].replace(",", ".")) * size for k, size in _SIZES.items())
            total = -total if parts.get("minus") == "-" else total
            return int(total) if total == int(total) else float(total)
    return None


def spell(duration: timedelta) -> str:
    """Writes a duration in ISO 8601, which `read` takes under either decimal mark."""
    return f"{'-' * (duration.days < 0)}PT{abs(duration).total_seconds():f}S"
