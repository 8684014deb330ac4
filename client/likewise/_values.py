"""Python values to and from the wire. numpy and pandas are recognised without being imported."""

import json
import reprlib
import sys
from collections.abc import Iterable, Mapping
from collections.abc import Set as AbstractSet
from ctypes import c_float
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from typing import Any, SupportsIndex
from uuid import UUID

from likewise._errors import InvalidArgument
from likewise.v1.cases_pb2 import Value

Id = str | float | SupportsIndex
Ids = Id | Iterable[Id]
Values = Mapping[str, Any]

_INT64 = range(-(2**63), 2**63)
_MAX_DEPTH = 64


def plain(value: Any, depth: int = 0) -> Any:
    """The value as None, bool, int, float, str, date, datetime, list or dict.

    Raises ValueError with the reason; the caller knows where the value came from.

    >>> plain((Decimal("1.5"), float("nan"), {"b", "a"}))
    [1.5, None, ['a', 'b']]
    """
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, float):
        return float(value) if value == value else None
    if isinstance(value, int):
        if int(value) not in _INT64:
            raise ValueError("a whole number must fit in 64 bits; give it as text or as a float")
        return int(value)
    if isinstance(value, date):
        return value if value == value else None  # pandas' NaT is a datetime
    if isinstance(value, timedelta):  # The server reads this as a number with a unit of time.
        return f"{'-' * (value.days < 0)}PT{abs(value).total_seconds():f}S"
    if isinstance(value, Decimal):
        if value.is_nan():
            return None
        return plain(int(value)) if value.as_tuple().exponent == 0 else float(value)
    if depth >= _MAX_DEPTH:
        raise ValueError(f"a value may be nested at most {_MAX_DEPTH} deep")
    if isinstance(value, Mapping):
        return {_key(key): plain(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(item, depth + 1) for item in value]
    if isinstance(value, AbstractSet):
        return sorted((plain(item, depth + 1) for item in value), key=repr)
    if type(value).__name__ in ("NAType", "MaskedConstant"):
        return None
    if isinstance(value, Enum):
        return plain(value.value, depth + 1)
    # pandas' cut() gives intervals as categories.
    if isinstance(value, UUID | time) or type(value).__name__ == "Interval":
        return str(value)
    if type(value).__name__ == "Period":
        start = value.start_time.to_pydatetime()
        return start.date() if value.end_time - value.start_time > timedelta(hours=23) else start
    if hasattr(value, "as_py"):
        return plain(shortest([value.as_py()], value)[0], depth + 1)
    if is_array(value):
        return plain(shortest([from_array(value)], value)[0], depth + 1)
    raise ValueError(
        f"a {type(value).__name__} cannot be sent; give a number, text, boolean, date, list or dict"
    )


def _key(key: Any) -> str:
    key = plain(key)
    if type(key) not in (str, int):
        raise ValueError(f"a dict's keys must be text, not {key!r}")
    return str(key)


def is_array(value: Any) -> bool:
    return hasattr(value, "tolist") or hasattr(value, "to_pylist") or hasattr(value, "to_list")


def from_array(array: Any) -> Any:
    """The Python form of a numpy scalar, or of a numpy, pandas, polars or Arrow array."""
    if hasattr(array, "to_pylist"):
        return array.to_pylist()
    if hasattr(array, "to_list"):
        return array.to_list()
    if type(array).__name__ == "NumpyExtensionArray":  # pandas' would give numpy's scalars
        array = array.to_numpy()
    dtype = getattr(array, "dtype", None)
    # numpy gives times that are finer than a microsecond as bare integers.
    if dtype is not None and dtype.kind in "Mm" and dtype.name.endswith(("[ns]", "[ps]")):
        array = array.astype(f"{dtype.kind}8[us]")
    return array.tolist()


def shortest(values: list[Any], source: Any) -> list[Any]:
    """Gives each number of a float32 `source` its shortest spelling: 19.99, not 19.9899997711.

    A vector's numbers are left as they are, since nobody filters by them and they are many.
    """
    kind = str(getattr(source, "dtype", None) or getattr(source, "type", None)).lower()
    if kind not in ("float32", "float", "float[pyarrow]") or getattr(source, "ndim", 1) > 1:
        return values
    # Arrow is ten times as fast for a column, and pandas has usually loaded it.
    if values[1:] and (arrow := sys.modules.get("pyarrow")):
        numbers = arrow.array(values, arrow.float32(), from_pandas=True)
        return list(numbers.cast(arrow.string()).cast(arrow.float64()).to_pylist())
    known = {n: _shortest_float32(n) for n in {value for value in values if type(value) is float}}
    return [known[value] if type(value) is float else value for value in values]


def _shortest_float32(number: float) -> float:
    for digits in (".6g", ".7g", ".8g", ".9g"):  # Nine digits tell any two float32 apart.
        if c_float(rounded := float(format(number, digits))).value == number:
            return rounded
    return number


def _iso(moment: date) -> str:
    # pandas' own isoformat() would add nanoseconds, which a datetime cannot hold.
    return datetime.isoformat(moment) if isinstance(moment, datetime) else moment.isoformat()


def _dumps(value: Any) -> str:
    try:
        return json.dumps(value, default=_iso, allow_nan=False)
    except ValueError:
        raise ValueError("its numbers must be finite") from None


def encode(value: Any, into: Value) -> None:
    value = plain(value)
    if isinstance(value, float):
        into.number = value
    elif isinstance(value, str):
        into.text = value
    elif isinstance(value, bool):
        into.boolean = value
    elif isinstance(value, int):
        into.integer = value
    elif isinstance(value, date):
        into.datetime = _iso(value)
    elif isinstance(value, list) and set(map(type, value)) == {float}:
        into.numbers.values.extend(value)
    elif value is not None:
        into.json = _dumps(value)


def decode(value: Value) -> Any:
    kind = value.WhichOneof("kind")
    if kind is None:
        return None
    if kind == "datetime":
        text = value.datetime
        is_date = len(text) <= len("2000-01-01")
        return date.fromisoformat(text) if is_date else datetime.fromisoformat(text)
    if kind == "numbers":
        return value.numbers.values[:]
    if kind == "json":
        return json.loads(value.json)
    return getattr(value, kind)


def refusal(place: str, name: str, value: Any, reason: Exception) -> InvalidArgument:
    return InvalidArgument(f"{place}: {name!r} is {reprlib.repr(value)}, but {reason}.")


def attribute_name(name: Any, place: str) -> str:
    if not isinstance(name, str):
        raise InvalidArgument(f"{place}: an attribute's name must be text, not {name!r}.")
    try:
        name.encode()
    except UnicodeError:
        raise InvalidArgument(f"{place}: the name {name!r} is not valid Unicode.") from None
    return name


def encode_map(values: Values, into: Any, place: str) -> None:
    """Fills a map<string, Value> from a dict, or from anything else with items()."""
    if not hasattr(values, "items"):
        raise InvalidArgument(f"{place} must be a dict of values, not {reprlib.repr(values)}.")
    for name, value in values.items():
        entry = into[name if type(name) is str and name.isascii() else attribute_name(name, place)]
        try:
            # The usual values first, since this is on every query's path.
            if type(value) is float and value == value:
                entry.number = value
            elif type(value) is str:
                entry.text = value
            else:
                encode(value, entry)
        except ValueError as reason:
            raise refusal(place, name, value, reason) from None


def survives_encoding(values: object) -> bool:
    """Whether encoding and decoding would surely give back these very values.

    A service in this process can then be handed the values without that step.
    """
    if type(values) is not dict:
        return False
    for name, value in values.items():
        kind = type(value)
        if not (
            (kind is float and value == value)
            or (kind is str and value.isascii())
            or (kind is int and value in _INT64)
        ) or not (type(name) is str and name.isascii()):
            return False
    return True


def decode_map(values: Mapping[str, Value]) -> dict[str, Any]:
    return {name: decode(values[name]) for name in sorted(values)}


def json_text(value: Values | None, argument: str) -> str:
    """Encodes a filter or a schema as JSON text. None becomes the empty string."""
    if value is None:
        return ""
    if not isinstance(value, Mapping):
        raise InvalidArgument(f"{argument} must be a dict, not {reprlib.repr(value)}.")
    try:
        return _dumps(plain(value))
    except ValueError as reason:
        raise InvalidArgument(f"{argument} is {reprlib.repr(value)}, but {reason}.") from None


def id_text(value: Any) -> str:
    """A case's id as text.

    >>> id_text(17), id_text(17.0), id_text("017")
    ('17', '17', '017')
    """
    if type(value) is str:
        return value
    try:
        given = plain(value)
    except ValueError as reason:
        raise InvalidArgument(f"The id {reprlib.repr(value)} is refused: {reason}.") from None
    if isinstance(given, float) and given.is_integer():
        return str(int(given))
    if type(given) in (str, int, float):
        return str(given)
    if isinstance(given, date):
        return _iso(given)
    raise InvalidArgument(f"An id is text or a number, not {reprlib.repr(value)}.")


def listed(values: Any) -> list[Any]:
    """A list of what was given as one or as many. Text is one value, not its characters."""
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        return [values]
    return list(values)


def id_texts(ids: Ids) -> list[str]:
    return [id_text(one) for one in listed(ids)]
