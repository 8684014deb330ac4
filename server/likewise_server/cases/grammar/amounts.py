"""Numbers with or without a unit: 1,234.5, $12, 27%, 5,000 mi., 27:45:10."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping

from likewise_server.cases.grammar import TwoReadings, durations, numbers, units
from likewise_server.cases.grammar.numbers import Number

MARKS = {"point": ".", "comma": ","}
"""The decimal mark of each notation."""

# A quick test of how an amount can start, which spares most other texts the parsing.
_START = re.compile(rf"[\W_]*+(?:\d|P[T\d])|\W*?(?:{units.CURRENCY})")
# Texts that differ only in these digits have the same marks. A 2 or a 3 may be part of a unit.
_SHAPE = str.maketrans("456789", "111111")
_GROUPED = re.compile(r"\d[,'\u2019\s]\d|\d\.\d+\.\d")
_ROOMS_NAME = re.compile(r"bed|bds?\b|room", re.IGNORECASE)


def read(text: str, decimal: str, unit: str | None = None) -> Number | None:
    """Parses an amount with this decimal mark, or returns None. `unit` may be any words.

    >>> read("5,000 mi.", "."), read("1h 30m", ".")
    (Number(value=5000, unit='mi'), Number(value=5400, unit='s'))
    """
    if number := numbers.read(text := text.strip(), decimal):
        return number
    if (seconds := durations.read(text)) is not None:
        return Number(seconds, "s")
    own = (text.removesuffix(unit).removeprefix(unit), unit) if unit else None
    for figure, word in filter(None, [own, units.split(text)]):
        # Money has no second unit, so the m in $1.5m is not metres.
        if (number := numbers.read(figure.strip(), decimal)) and not number.unit:
            return None if numbers.is_code(figure) else Number(number.value, word)
    return None


def unit_of(text: str) -> str | None:
    """An amount's unit under either decimal mark: "" for a bare number, and None for no amount."""
    number = _START.match(text) and (read(text, ".") or read(text, ","))
    return number.unit if number else None


def is_zero_rooms(text: str, name: str, unit: str | None = None) -> bool:
    """Whether the text is "Studio" in a column that counts bedrooms, where it stands for 0."""
    return text.strip().lower() == "studio" and bool(_ROOMS_NAME.search(unit or name))


def marks_of(text: str) -> str:
    """The decimal marks under which the text is an amount, or nothing if the mark does not matter.

    >>> marks_of("1,5 kg"), marks_of("1,500 kg"), marks_of("15 mi.")
    (',', '.,', '')
    """
    if "." not in text and "," not in text:
        return ""
    point, comma = read(text, "."), read(text, ",")
    return "" if point == comma else "." * bool(point) + "," * bool(comma)


def proven_marks(texts: Iterable[str]) -> Counter[str]:
    """Counts the texts that are amounts under only the one decimal mark, or only the other."""
    proven = Counter[str]()
    for shape, count in Counter(text.translate(_SHAPE) for text in texts).items():
        if len(marks := marks_of(shape)) == 1:
            proven[marks] += count
    return proven


def suggests_point(text: str) -> bool:
    """Whether a text that both marks can read, such as 1.234 or 1,234, is usually English.

    Money seldom has three decimals, so €1.234 is not. A currency that follows its number, as in
    1,234 €, is no English habit.
    """
    unit = unit_of(text) or ""
    return not units.is_currency(unit) or ("," in text and not text.rstrip("-) ").endswith(unit))


def notation_of(texts: Iterable[str], decimal: str) -> str | None:
    """The notation that a column's texts need, or None if they read the same without one."""
    if decimal == ",":
        return "comma" if any(_GROUPED.search(text) or marks_of(text) for text in texts) else None
    unsure = (text for text in texts if "," in text or ("." in text and not suggests_point(text)))
    return "point" if any(marks_of(text) == ".," or "," in text for text in unsure) else None


def units_in(counts: Mapping[str, int]) -> tuple[Counter[str], Counter[str]]:
    """Counts the units of a column's amounts, and apart from those the texts that are no amounts.

    A bare 0 is in any unit. The count stops once most texts are no amounts.
    """
    named, others, allowed = Counter[str](), Counter[str](), sum(counts.values()) / 2
    for text, count in counts.items():
        if (unit := unit_of(text)) is None or numbers.is_code(text.strip()):
            others[text] = count
            if (allowed := allowed - count) < 0:
                return Counter(), Counter(counts)
        elif text.strip() != "0":
            named[unit] += count
    return named, others


def number_in(text: str, unit: str | None, notation: str | None, name: str) -> int | float | None:
    """Parses one text as a value of the attribute `name`, in its unit. Returns None if it is none.

    >>> number_in("1.234,5 g", "kg", None, "mass"), number_in("1.500", None, "comma", "mass")
    (1.2345, 1500)
    """
    if is_zero_rooms(text, name, unit):
        return 0
    point, comma = read(text, ".", unit), read(text, ",", unit)
    number = point or comma
    if notation == "point":
        number = point
    elif notation == "comma":  # Programs write 77.5 whatever the notation is.
        number = comma or (None if "," in text else point)
    elif point and comma and point != comma and not _is_surely_english(text, point):
        raise TwoReadings(
            f"no text with two readings: this is {point.value} with a decimal point and "
            f"{comma.value} with a decimal comma. Give a plain number, or set point or comma "
            'for it under "notations" in the schema'
        )
    elif comma and not point and not comma.unit:  # 2,3 may as well be meant as a list.
        raise TwoReadings('a decimal comma only if the schema says so under "notations"')
    if number is None or numbers.is_code(text.strip()):
        return None
    return in_unit(number, unit)


def _is_surely_english(text: str, number: Number) -> bool:
    """Whether one text shows its notation with no column around it, as $1,200 and 1.234 kg do."""
    return suggests_point(text) and ("," not in text or units.is_currency(number.unit))


def in_unit(number: Number, unit: str | None) -> int | float | None:
    """Converts an amount to an attribute's unit, or returns None.

    Money suits an attribute that has no unit, or one such as "dollars" that is not known.
    """
    if not number.unit or (units.is_currency(number.unit) and not units.is_unit(unit or "")):
        return number.value
    return units.converted(number.value, number.unit, unit) if unit else None
