"""Dates and times as people write them."""

import re
from collections import Counter
from collections.abc import Iterable
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

from likewise_server.cases.grammar import TwoReadings

ORDERS = ("dmy", "mdy")
"""The date orders that are detected.

A two-digit year is read as the first part only if the user says so.
"""

# Each month's names in English, German, French, Spanish, Italian, Portuguese and Dutch.
_MONTH_NAMES = [
    "jan january januar jän jänner janv janvier ene enero gen gennaio janeiro januari",
    "feb february februar févr février febrero febbraio fev fevereiro februari",
    "mar march mär märz mrz mars marzo março mrt maart",
    "apr april avr avril abr abril aprile",
    "may mai mayo mag maggio maio mei",
    "jun june juni juin junio giu giugno junho",
    "jul july juli juil juillet julio lug luglio julho",
    "aug august août ago agosto augustus",
    "sep sept september septembre septiembre set settembre setembro",
    "oct october okt oktober octobre octubre ott ottobre out outubro",
    "nov november novembre noviembre novembro",
    "dec december dez dezember déc décembre dic diciembre dicembre dezembro",
]
_MONTHS = {name: at for at, names in enumerate(_MONTH_NAMES, 1) for name in names.split()}
# Only English puts the month first, so only its names are looked for there.
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_DAY = r"\d\d?(?:st|nd|rd|th|er|\.)?"
_WEEKDAY = (
    r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|[a-z]{3,7}tag|mittwoch|[a-z]{3,6}di|dimanche"
    r"|lunes|martes|miércoles|jueves|viernes|sábado|domingo"
)
# Browsers and Java put a narrow no-break space before AM and PM.
_SPACE = r"[\s\u00a0\u202f]"
# Hours ahead of UTC. Abbreviations with several meanings, such as CST, IST and BST, are left out.
_ZONES = {"z": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "cet": 1, "cest": 2, "eet": 2}
_ZONES |= {"eest": 3, "jst": 9, "est": -5, "edt": -4, "mdt": -6, "pst": -8, "pdt": -7}
_ZONES |= {"cdt": -5, "mst": -7, "akst": -9, "akdt": -8, "hst": -10, "mez": 1, "mesz": 2, "msk": 3}
_ZONES |= {"sgt": 8, "hkt": 8, "kst": 9, "aest": 10, "aedt": 11, "nzst": 12, "nzdt": 13}
_ZONE = rf"(?:utc|gmt)?[-+][\d:]+|[a-z]+(?:/[-+\w]+)+|(?-i:[A-Z]{{2,5}})|{'|'.join(_ZONES)}"
_SERIAL = re.compile(r"\d{5}([.,]\d+)?")
_COMPACT = re.compile(r"((?:19|20)\d{6})(?:\.0)?", re.ASCII)
_UNIX = re.compile(r"(1\d{9})(\d{3})?(?:\.0)?")
_DAY_ZERO = datetime(1899, 12, 30)
_LATEST = date(2049, 12, 31)
_PAST_NAME = re.compile(
    r"birth|(?<!air)born|(?<![a-z])(dob|bday)(?![a-z])|geburt|naissance|nacimiento", re.IGNORECASE
)
_FUTURE_NAME = re.compile(
    r"expir|matur|until|retire|(?<![a-z])(due|end)(?![a-z])|ablauf|fällig|échéance|vencimiento",
    re.IGNORECASE,
)

DATE = re.compile(
    rf"""(?:(?:{_WEEKDAY})\.?,?\ )?
    (?: (?P<year_first>\d{{4}}[-/.](?:\d\d?|{_MONTH})[-/.]\d\d? | \d{{4}}年\d\d?月\d\d?日)
      | (?P<dotted>\d\d?\.\ ?\d\d?\.\ ?\d{{4}} | \d\d\.\d\d\.\d\d)
      | (?P<open>\d\d?[-/]\d\d?[-/]\d{{4}} | \d\d?/\d\d?/\d\d | \d\d-\d\d-\d\d)
      | (?P<day_first>{_DAY}(?:\ de)?[-/ ]?(?:{"|".join(_MONTHS)})\.?(?:\ de)?[-/, ]{{0,2}}
                      (?:\d{{4}}|\d\d))
      | (?P<month_first>{_MONTH}(?:-|\ +){_DAY}(?:,?\ |[-,])\d{{4}})
      | (?P<year_last>{_MONTH}\ +\d\d?)(?=\ \d\d:.*\ \d{{4}}$)  # Java, C and Unix's date
    ) (?:(?:[T:]|,?\ +|\ at\ )
         (?P<time>\d\d?(?::|\.\d\d\.)[\d:.,]*{_SPACE}?(?:[ap]\.?m\b\.?)?\s?(?:{_ZONE})?)(?:\ Uhr)?)?
    (?(year_last)\ (?P<year>\d{{4}}))
    (?:(?<=[-+]\d{{4}})\ \([\w ]+\))?  # JavaScript names the zone after its offset""",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
_TIME = re.compile(
    r"(\d\d?)[:.](\d\d)(?:[:.](\d\d)(?:[.,](\d+))?)?\s?(?:([ap])\.?m\b\.?)?\s?(.*)", re.IGNORECASE
)
_FIELD = re.compile(r"(\d+)(?:st|nd|rd|th)?|([^\W\d]{3,})")
_OFFSET = re.compile(r"(?:utc|gmt)?([-+])(\d\d?)(?::?([0-5]\d))?", re.IGNORECASE)
ISO = re.compile(
    r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[-+]\d\d:\d\d)?)?"
    r"|[12]\d{7}T\d{4}(\d\d(\.\d+)?)?(Z|[-+]\d{4})?",
    re.ASCII,
)
# One part of a Java date pattern: text in quotes, or a field, which is a run of one letter.
JAVA_FIELD = re.compile(r"'([^']*)'|([A-Za-z])\2*")
# The strptime directive for a whole Java field, or else for any field of that letter.
_DIRECTIVES = {"yy": "y", "MMM": "b", "MMMM": "B", "EEEE": "A"}
_DIRECTIVES |= dict(zip("yMdDHhmsSaEZXz", "YmdjHIMSfpazzZ", strict=True))


def read(cell: str, order: str | None, latest: date = _LATEST) -> date | None:
    """Parses a date, or a date and time. Returns None for 03/04/2020 unless `order` is given.

    A year of two digits is in this century, unless the date would then be after `latest`.

    >>> str(read("3 Apr 2020 6:30 pm CEST", None)), str(read("03/04/20", "mdy"))
    ('2020-04-03 18:30:00+02:00', '2020-03-04')
    """
    try:
        if ISO.fullmatch(cell):
            return datetime.fromisoformat(cell) if cell[10:] else date.fromisoformat(cell)
        if not (parts := DATE.fullmatch(cell)):
            return None
        day = _day(parts, order, latest)
        return datetime.combine(day, _time(parts["time"])) if parts["time"] else day
    except (ValueError, KeyError, OSError):
        return None


def latest_for(name: str) -> date:
    """The latest date that a year of two digits can mean in the column of this name."""
    if _PAST_NAME.search(name):
        return date.today()
    return date(2068, 12, 31) if _FUTURE_NAME.search(name) else _LATEST


def is_birth_or_expiry(name: str) -> bool:
    return latest_for(name) != _LATEST


def date_in(text: str, notation: str | None, name: str) -> date | None:
    """Parses one text as a value of the attribute `name`. Returns None if it is no date."""
    text, latest = text.strip(), latest_for(name)
    if (found := read(text, notation, latest)) or notation:
        return found
    day_first, month_first = (read(text, order, latest) for order in ORDERS)
    if day_first and month_first and day_first != month_first:
        raise TwoReadings(
            "no text with two readings: the day or the month may come first. Write it as "
            '2020-12-31, or set dmy or mdy for it under "notations" in the schema'
        )
    return day_first or month_first


def of_number(cell: str) -> date | None:
    """Parses a date that is written as one number. Its width tells which kind it is.

    A spreadsheet counts the days since the end of 1899, and Unix the seconds or milliseconds since
    1970.

    >>> [str(of_number(cell)) for cell in ("43831.75", "20200101", "1577836800")]
    ['2020-01-01 18:00:00', '2020-01-01', '2020-01-01 00:00:00+00:00']
    """
    if parts := _COMPACT.fullmatch(cell):
        return read(f"{cell[:4]}-{cell[4:6]}-{cell[6:8]}", None)
    if parts := _UNIX.fullmatch(cell):
        return datetime.fromtimestamp(int(parts[1]), UTC) + timedelta(
            milliseconds=int(parts[2] or 0)
        )
    if not (parts := _SERIAL.fullmatch(cell)):
        return None
    moment = _DAY_ZERO + timedelta(seconds=round(float(cell.replace(",", ".")) * 86_400))
    return moment if parts[1] else moment.date()


def is_open(cell: str) -> bool:
    """Whether the cell is a date in digits, like 03/04/20, whose day and month could be swapped."""
    parts = not cell[:4].isdigit() and DATE.fullmatch(cell)
    return bool(parts and (parts["open"] or parts["dotted"]))


def proven_orders(cells: Iterable[str]) -> Counter[str]:
    """Counts the cells that are valid dates in only the order "dmy", or only "mdy"."""
    valid = ([order for order in ORDERS if read(cell.strip(), order)] for cell in cells)
    return Counter(orders[0] for orders in valid if len(orders) == 1)


def notation_of(cells: Iterable[str], order: str | None) -> str | None:
    """The order, if any of a column's cells would be read in another way without it."""
    swappable = filter(is_open, map(str.strip, cells))
    return order if order and any(read(c, order) != read(c, None) for c in swappable) else None


def _day(parts: re.Match[str], order: str | None, latest: date) -> date:
    orders = {"year_first": "ymd", "day_first": "dmy", "month_first": "mdy", "year_last": "mdy"}
    orders |= {"dotted": order or "dmy", "open": order or ""}
    shape = next(shape for shape in orders if parts[shape])
    words = _FIELD.findall(f"{parts[shape].lower()} {parts['year'] or ''}")
    field = dict(zip(orders[shape], map("".join, words), strict=True))
    month = int(field["m"]) if field["m"].isdigit() else _MONTHS[field["m"]]
    year, day = int(field["y"]), int(field["d"])
    if len(field["y"]) == 2:
        year += 1900 if (2000 + year, month, day) > latest.timetuple()[:3] else 2000
    return date(year, month, day)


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
