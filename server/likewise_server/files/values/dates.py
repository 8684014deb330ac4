"""Dates and times as people write them."""

import re
from datetime import date, datetime, time, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

ORDERS = ("dmy", "mdy")
"""The date orders that are detected.

A two-digit year is read as the first part only if the user says so.
"""

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_DAY = r"\d\d?(?:st|nd|rd|th|\.)?"
# Hours ahead of UTC. Abbreviations with several meanings, such as CST, IST and BST, are left out.
_ZONES = {"z": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "cet": 1, "cest": 2, "eet": 2}
_ZONES |= {"eest": 3, "jst": 9, "est": -5, "edt": -4, "mdt": -6, "pst": -8, "pdt": -7}
_ZONE = rf"(?:utc|gmt)?[-+][\d:]+|[a-z]+(?:/[-+\w]+)+|(?-i:[A-Z]{{2,5}})|{'|'.join(_ZONES)}"
_SERIAL = re.compile(r"\d{5}([.,]\d+)?")
_DAY_ZERO = datetime(1899, 12, 30)

DATE = re.compile(
    rf"""(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\ )?
    (?: (?P<year_first>\d{{4}}[-/.](?:\d\d?|{_MONTH})[-/.]\d\d?)
      | (?P<dotted>\d\d?\.\ ?\d\d?\.\ ?\d{{4}} | \d\d\.\d\d\.\d\d)
      | (?P<open>\d\d?[-/]\d\d?[-/]\d{{4}} | \d\d?/\d\d?/\d\d | \d\d-\d\d-\d\d)
      | (?P<day_first>{_DAY}[-/ ]?{_MONTH}[-/, ]{{0,2}}(?:\d{{4}}|\d\d))
      | (?P<month_first>{_MONTH}[- ]{_DAY}(?:,?\ |[-,])\d{{4}})
    ) (?:(?:T|,?\ +|\ at\ )(?P<time>\d\d?:[\d:.,]*\s?(?:[ap]\.?m\b\.?)?\s?(?:{_ZONE})?))?""",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
_TIME = re.compile(
    r"(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?\s?(?:([ap])\.?m\b\.?)?\s?(.*)", re.IGNORECASE
)
_OFFSET = re.compile(r"(?:utc|gmt)?([-+])(\d\d?)(?::?([0-5]\d))?", re.IGNORECASE)
ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[-+]\d\d:\d\d)?)?", re.ASCII)
# One part of a Java date pattern: text in quotes, or a field, which is a run of one letter.
JAVA_FIELD = re.compile(r"'([^']*)'|([A-Za-z])\2*")
# The strptime directive for a whole Java field, or else for any field of that letter.
_DIRECTIVES = {"yy": "y", "MMM": "b", "MMMM": "B", "EEEE": "A"}
_DIRECTIVES |= dict(zip("yMdDHhmsSaEZXz", "YmdjHIMSfpazzZ", strict=True))


def read(cell: str, order: str | None) -> date | None:
    """Parses a date, or a date and time. Returns None for 03/04/2020 unless `order` is given.

    >>> str(read("3 Apr 2020 6:30 pm CEST", None)), str(read("03/04/20", "mdy"))
    ('2020-04-03 18:30:00+02:00', '2020-03-04')
    """
    try:
        if iso := ISO.fullmatch(cell):
            return datetime.fromisoformat(cell) if iso[1] else date.fromisoformat(cell)
        if not (parts := DATE.fullmatch(cell)):
            return None
        day = _day(parts, order)
        return datetime.combine(day, _time(parts["time"])) if parts["time"] else day
    except (ValueError, KeyError, OSError):
        return None


def of_serial(cell: str) -> date | None:
    """Parses a spreadsheet's serial date, which counts the days since the end of 1899.

    >>> str(of_serial("43831")), str(of_serial("43831.75"))
    ('2020-01-01', '2020-01-01 18:00:00')
    """
    if not (parts := _SERIAL.fullmatch(cell)):
        return None
    moment = _DAY_ZERO + timedelta(seconds=round(float(cell.replace(",", ".")) * 86_400))
    return moment if parts[1] else moment.date()


def is_open(cell: str) -> bool:
    """Whether the cell is a date in digits, like 03/04/20, whose day and month could be swapped."""
    parts = DATE.fullmatch(cell)
    return bool(parts and (parts["open"] or parts["dotted"]))


def only_order(cell: str) -> str | None:
    """Returns "dmy" or "mdy" if the cell is a valid date in only that order, and otherwise None."""
    orders = [order for order in ORDERS if read(cell, order)]
    return orders[0] if len(orders) == 1 else None


def _day(parts: re.Match[str], order: str | None) -> date:
    orders = {"year_first": "ymd", "day_first": "dmy", "month_first": "mdy"}
    orders |= {"dotted": order or "dmy", "open": order or ""}
    shape = next(shape for shape in orders if parts[shape])
    words = re.findall(rf"\d+|{'|'.join(_MONTHS)}", parts[shape].lower())
    field = dict(zip(orders[shape], words, strict=True))
    year = int(field["y"])
    if len(field["y"]) == 2:
        year += 1900 if year >= 69 else 2000
    month = int(field["m"]) if field["m"].isdigit() else _MONTHS.index(field["m"]) + 1
    return date(year, month, int(field["d"]))


def _time(text: str) -> time:
    if not (parts := _TIME.fullmatch(text)):
        raise ValueError(text)
    hours, minutes, seconds, fraction, half, zone = parts.groups("")
    if half and not 1 <= int(hours) <= 12:
        raise ValueError(text)
    hour = int(hours) % 12 + 12 * (half.lower() == "p") if half else int(hours)
    return time(hour, int(minutes), int(seconds or 0), int(fraction.ljust(6, "0")[:6]), _zone(zone))


def _zone(text: str) -> tzinfo | None:
    if offset := _OFFSET.fullmatch(text):
        shift = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(shift if offset[1] == "+" else -shift)
    if "/" in text:
        return ZoneInfo(text)
    return timezone(timedelta(hours=_ZONES[text.lower()])) if text else None


def strptime_format(java_pattern: str) -> str:
    """Converts a date pattern of Java's, which ARFF and myCBR files have, for `strptime`.

    >>> strptime_format("yyyy-MM-dd'T'HH:mm")
    '%Y-%m-%dT%H:%M'
    """

    def converted(field: re.Match[str]) -> str:
        directive = _DIRECTIVES.get(field[0]) or _DIRECTIVES.get(field[2])
        return f"%{directive}" if directive else field[0].strip("'")

    return JAVA_FIELD.sub(converted, java_pattern.replace("%", "%%"))
