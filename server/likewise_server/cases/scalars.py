"""Checks and encodes single values: numbers, booleans, labels, times and plain JSON."""

import json
import math
import re
import unicodedata
from datetime import UTC, date, datetime
from typing import Any

from likewise_server.cases import cells as tag
from likewise_server.cases.grammar import TwoReadings, amounts, dates

# An encoded value: its tag, and either the number for its cell or the bytes for the pool.
Encoded = tuple[int, Any]

LONGEST_SPELLING = 100  # A longer text is no number and no date, and is not worth parsing.

_ISO_START = re.compile(r"\d{4}-\d\d-\d\d($|[T ]\d\d:)", re.ASCII)


class UnfitValue(ValueError):
    """A value does not suit its attribute's type. The message, if any, says what the type takes."""


def is_missing(value: Any) -> bool:
    return value is None or (type(value) is float and value != value)


def encode_number(value: Any) -> Encoded:
    if type(value) is float:
        if math.isinf(value):
            raise UnfitValue("finite numbers")
        return tag.FLOAT, value
    if type(value) is int:
        if not -(2**63) <= value < 2**63:
            raise UnfitValue("whole numbers of up to 64 bits")
        return tag.INTEGER, value
    raise UnfitValue


def encode_amount(value: Any, unit: str | None, notation: str | None, name: str) -> Encoded:
    """Encodes a number of the attribute `name`, which may be given as text such as "$1,200"."""
    try:
        is_text = type(value) is str and len(value) <= LONGEST_SPELLING
        return encode_number(amounts.number_in(value, unit, notation, name) if is_text else value)
    except TwoReadings as doubt:
        raise UnfitValue(str(doubt)) from None


def encode_boolean(value: Any) -> Encoded:
    if type(value) is not bool:
        raise UnfitValue
    return tag.BOOLEAN, int(value)


def encode_label(value: Any) -> Encoded:
    """Encodes an id or a category as text, so that 17, 17.0 and "17" are equal.

    >>> [encode_label(value)[1] for value in (17, 17.0, "17", 2.5, True)]
    [b'17', b'17', b'17', b'2.5', b'true']
    """
    if type(value) is str:
        try:
            return tag.TEXT, value.encode()
        except UnicodeEncodeError:
            raise UnfitValue("valid Unicode text") from None
    if type(value) is bool:
        return tag.BOOLEAN_LABEL, b"true" if value else b"false"
    kind, number = encode_number(value)
    text = str(int(number) if number == int(number) else number)
    return tag.INTEGER_LABEL if kind == tag.INTEGER else tag.FLOAT_LABEL, text.encode()


def composed(text: str) -> str:
    """The text in Unicode's NFC form, in which each accented letter has a single encoding.

    A no-break space becomes a plain one, since nobody can see the difference or would type it. Text
    is stored as it was written, but compared in this form.

    >>> composed("cafe\\u0301") == "caf\\u00e9"
    True
    """
    return unicodedata.normalize("NFC", text).replace("\xa0", " ").replace("\u202f", " ")


def caseless(text: str) -> str:
    """Folds letter case for comparing.

    Turkish dotless ı becomes i, because a capital I can stand for either letter.

    >>> caseless("STRASSE İI") == caseless("Straße iı")
    True
    """
    return composed(text.casefold().replace("i\u0307", "i").replace("ı", "i"))


def unpack_label(item: bytes) -> str:
    return composed(item.decode())


def parse_time(text: str) -> date | datetime | None:
    """Parses ISO 8601 text as a date, or a date and time. Returns None for any other text."""
    if not _ISO_START.match(text):
        return None
    try:
        return date.fromisoformat(text) if len(text) == 10 else datetime.fromisoformat(text)
    except ValueError:
        return None


def encode_time(value: Any, notation: str | None = None, name: str = "") -> Encoded:
    """Encodes a time of the attribute `name`. Only text in ISO 8601 is later returned as text."""
    moment = parse_time(value) if type(value) is str else value
    if moment is None and type(value) is str and len(value) <= LONGEST_SPELLING:
        try:
            moment = value = dates.date_in(value, notation, name)
        except TwoReadings as doubt:
            raise UnfitValue(str(doubt)) from None
    if isinstance(moment, datetime):
        kind = tag.NAIVE_TIME if moment.tzinfo is None else tag.ZONED_TIME
    elif isinstance(moment, date):
        kind, moment = tag.DATE, datetime(moment.year, moment.month, moment.day)
    else:
        raise UnfitValue
    try:
        moment = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except OverflowError:
        raise UnfitValue("times in the years 1 to 9999") from None
    if type(value) is str:
        kind += tag.ZONED_TIME_TEXT - tag.ZONED_TIME
    return kind, (moment - tag.EPOCH) // tag.MICROSECOND


def encode_json(value: Any) -> Encoded:
    try:
        return tag.JSON, _JSON.encode(value).encode()
    except (TypeError, ValueError, RecursionError):
        raise UnfitValue("what JSON can hold, with finite numbers and valid Unicode") from None


def date_text(value: Any) -> str:
    """Writes a date or time in ISO 8601. Pass this as `default` to `json.dumps`."""
    if not isinstance(value, date):
        raise TypeError(type(value).__name__)
    return value.isoformat()


_JSON = json.JSONEncoder(
    ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=date_text
)
