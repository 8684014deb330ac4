"""The units and currencies that may go with a number, and how they convert."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping
from decimal import Decimal
from fractions import Fraction

CURRENCY = r"(?:US|[ACR])?\$|[€£¥₹₩₽₺]|EUR|USD|GBP|CHF|JPY|CAD|AUD|SEK|NOK|DKK|PLN|INR|kr\.?|zł"
# The signs that may stand for each currency.
_SIGNS = {"USD": "$ US$", "CAD": "$ C$", "AUD": "$ A$", "EUR": "€", "GBP": "£", "JPY": "¥"}
_SIGNS |= {"INR": "₹", "PLN": "zł", **dict.fromkeys(["SEK", "NOK", "DKK"], "kr kr.")}
_CURRENCIES = [{code, *signs.split()} for code, signs in _SIGNS.items()]

# Things that tables often count, as in "3 rooms". They are units only in lower case, because "12
# Bath" is more likely an address.
_COUNTED = ["room", "bedroom bed bd", "bathroom bath ba", "door", "seat", "page", "piece"]
# Each string is a family of units that convert into each other. A unit's number is its size
# relative to the others in the family.
_FAMILIES = [
    "kB 1, MB 1e3, GB 1e6, TB 1e9, PB 1e12",
    "KiB 1, MiB 1024, GiB 1048576, TiB 1073741824",
    "μg 1e-3, mg 1, g 1e3, kg 1e6, kgs 1e6, oz 28349.523125, lb 453592.37, lbs 453592.37",
    "nm 1, μm 1e3, mm 1e6, cm 1e7, m 1e9, km 1e12, kms 1e12, in 254e5, inch 254e5, inches 254e5, "
    '" 254e5, ft 3048e5, mi 1609344e6, mile 1609344e6, miles 1609344e6',
    "m2 1, sqm 1, km2 1e6, ha 1e4, sqft 0.09290304, ft2 0.09290304, "
    "acre 4046.8564224, acres 4046.8564224",
    "ml 1, cc 1, cl 10, dl 100, l 1e3, L 1e3, m3 1e6",
    "ms 1, s 1e3, sec 1e3, second 1e3, seconds 1e3, min 6e4, mins 6e4, minute 6e4, minutes 6e4, "
    "h 36e5, hr 36e5, hrs 36e5, hour 36e5, hours 36e5, day 864e5, days 864e5, week 6048e5, "
    "weeks 6048e5",
    "month 1, months 1, yr 12, yrs 12, year 12, years 12",
    "mHz 1e-3, Hz 1, kHz 1e3, MHz 1e6, GHz 1e9",
    "kbps 1, Mbps 1e3, Gbps 1e6",
    "mW 1, W 1e3, kW 1e6, MW 1e9",
    "mWh 1e-3, Wh 1, kWh 1e3, MWh 1e6",
    "mAh 1, Ah 1e3",
    "mV 1, V 1e3, kV 1e6, MV 1e9",
    "km/h 1, kmh 1, kph 1, m/s 3.6, mph 1.609344",
    "mPa 1e-3, Pa 1, hPa 100, kPa 1e3, mbar 100, bar 1e5, MPa 1e6",
    "Mb 1, Gb 1e3, Tb 1e6",
    "kBps 1, MBps 1e3, GBps 1e6",
    "mS 1",
    "mmol 1, mol 1e3",
    *(", ".join(f"{word} 1, {word}s 1" for word in words.split()) for words in _COUNTED),
    *(f"{unit} 1" for unit in ("pcs", "bpm", "mmHg", "ppm")),
    *(f"{unit} 1" for unit in ("hp", "bhp", "PS", "Nm", "rpm", "mpg", "kmpl", "psi", "kcal")),
    *(f"{unit} 1" for unit in ("px", "dpi", "ppi", "MP", "fps", "dB", "mA", "°", "°C", "°F", "%")),
]
_KNOWN = {
    unit: (family, Fraction(size))
    for family, members in enumerate(_FAMILIES)
    for unit, size in map(str.split, members.split(", "))
}
# Most units are recognised in any letter case, because people write 8gb and 2 KG. That excludes
# units that only case tells apart, such as mW and MW, and single letters, since 5G is not 5g. The
# units in this set must also be spelt exactly: 8gb means bytes, and only 8Gb means bits.
_RARE = {"Mb", "Gb", "Tb", "kBps", "MBps", "GBps", "mS", "mHz", "mWh", "MV", "mPa"}
_RARE |= {word + ending for word in " ".join([*_COUNTED, "acre"]).split() for ending in ("", "s")}
_USUAL = [unit for unit in _KNOWN if unit not in _RARE]
_IN_ANY_CASE = {
    unit.lower(): unit
    for unit in _USUAL
    if len(unit) > 1 and sum(other.lower() == unit.lower() for other in _USUAL) == 1
}
_WRITTEN = re.compile(
    r"""(?P<amount>.*?[\d.])(?P<gap>\s*)(?P<unit>(?:[^\W\d_]|[°%"])[\w/°²³]{0,9})"""
    r"(?:(?<=[^\W\d]{2})\.)?"  # An abbreviation may end in a full stop, as "mi." does.
)
_SQUARE = re.compile(r"(?<=sq)\.? ?(?=(ft|m)\.?$)", re.IGNORECASE)
# Words in a column's name that tell whether its "5m" is five minutes or five metres.
_TIME_NAME = re.compile(
    r"wait|durati|time|delay|elapsed|latency|minute|spent|eta\b|dauer|zeit|durée|duraci", re.I
)
_LENGTH_NAME = re.compile(
    r"height|width|depth|dist|altit|elev|radius|diamet|span|front|met(er|re)|höhe|breite|tiefe",
    re.IGNORECASE,
)
_NO_UNITS = re.compile(
    r"am|pm|st|nd|rd|th|jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?"
    r"|sep(t|tember)?|oct(ober)?|nov(ember)?|dec(ember)?"
)


def known(unit: str) -> str | None:
    """The standard spelling of a unit that `_FAMILIES` lists, or None for any other word."""
    unit = unicodedata.normalize("NFKC", unit)
    return unit if unit in _KNOWN else _IN_ANY_CASE.get(unit.lower())


def is_unit(word: str) -> bool:
    """Whether a word after a number is taken for a unit, even if no schema says so.

    >>> is_unit("KG"), is_unit("mg/dl"), is_unit("EUR"), is_unit("Broadway")
    (True, True, True, False)
    """
    parts = word.split("/")
    return bool(known(word)) or all(known(part) or is_currency(part) for part in parts)


def is_currency(word: str) -> bool:
    return bool(re.fullmatch(CURRENCY, word))


def _is_time(unit: str) -> bool:
    return (own := known(unit)) is not None and _KNOWN[own][0] == _KNOWN["s"][0]


def split(text: str) -> tuple[str, str] | None:
    """Splits text into an amount and a possible unit, or returns None.

    An unknown word counts only after a space, because text such as 10A may be a code.

    >>> split("8GB"), split("74 widgets"), split("10A"), split("1990s")
    (('8', 'GB'), ('74', 'widgets'), None, None)
    """
    if len(text) > 64 or not (parts := _WRITTEN.fullmatch(_SQUARE.sub("", text.strip()))):
        return None
    amount, gap, unit = parts.groups()
    is_decade = unit == "s" and not gap and re.fullmatch(r"(\d\d)?\d0", amount)
    is_word = gap and len(unit) > 1 and not _NO_UNITS.fullmatch(unit.lower())
    return (amount, unit) if (known(unit) and not is_decade) or is_word else None


def converted(amount: int | float, unit: str, into: str) -> int | float | None:
    """Converts an amount from `unit` to the unit `into`. Returns None if the units do not convert.

    >>> converted(1, "TB", "GB"), converted(1310, "g", "kg"), converted(1, "kg", "GB")
    (1000, 1.31, None)
    """
    if unit == into or any(unit in signs and into in signs for signs in _CURRENCIES):
        return amount
    own, other = "min" if unit == "m" and _is_time(into) else known(unit), known(into)
    if not own and not other and _singular(unit) == _singular(into):
        return amount
    if not own or not other or _KNOWN[own][0] != _KNOWN[other][0]:
        return None
    exact = Fraction(Decimal(repr(amount))) * _KNOWN[own][1] / _KNOWN[other][1]
    return int(exact) if type(amount) is int and exact.denominator == 1 else float(exact)


def _singular(word: str) -> str:
    return word.casefold().removesuffix("s")


def shared(counts: Mapping[str, int], name: str = "") -> str | None:
    """The commonest word in `counts`, if it is a unit and all the other words convert to it.

    The other units, or else the column's `name`, tell whether m is minutes or metres.

    >>> shared({"m": 9, "h": 1}), shared({"m": 9}, "wait"), shared({"m": 9, "km": 1}, "wait")
    ('min', 'min', 'm')
    """
    named = Counter(counts)
    others = named.keys() - {"m"}
    is_timed = _TIME_NAME.search(name) and not _LENGTH_NAME.search(name)
    if "m" in named and (any(map(_is_time, others)) if others else is_timed):
        named["min"] += named.pop("m")
    unit = named.most_common(1)[0][0] if named else ""
    # Every pair must convert, because $ may be US$ or C$, but those two are not one currency.
    is_shared = is_unit(unit) and all(converted(1, a, b) for a in named for b in named)
    return unit if is_shared else None


def may_not_be_metres(name: str, unit: str, texts: Collection[str]) -> bool:
    """Whether a column of texts such as 5m could as well hold minutes, or millions."""
    is_bare = all(re.fullmatch(r".*\dm\s*|0|\D*", text) for text in texts)
    return unit == "m" and is_bare and not _LENGTH_NAME.search(name)
