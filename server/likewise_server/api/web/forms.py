"""The forms that values take in the JSON API: how each is read, written and described."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC
from typing import Any, Protocol

from google.protobuf.descriptor import EnumDescriptor, FieldDescriptor

from likewise.v1 import cases_pb2, retrieval_pb2, reuse_pb2
from likewise_server.api.values import read_batch, read_value, write_columns, write_value
from likewise_server.cases.batches import OMITTED, batch_of, id_text
from likewise_server.cases.scalars import parse_time
from likewise_server.errors import InvalidArgument, listing, show
from likewise_server.files.table import python_values
from likewise_server.service.queries.reads import as_rows

JsonSchema = dict[str, Any]


@dataclass
class SchemaContext:
    """Gathers the named schemas of an OpenAPI document, for requests or for replies."""

    is_request: bool
    named: dict[str, JsonSchema]


class JsonForm(Protocol):
    def read(self, value: Any, place: str) -> Any:
        """From JSON to what a message's constructor takes. `place` is such as "items[0].pick"."""

    def write(self, value: Any) -> Any:
        """From the value of a message's field to JSON."""

    def schema(self, context: SchemaContext) -> JsonSchema: ...


def unfit(value: Any, place: str, takes: str) -> InvalidArgument:
    return InvalidArgument(f"{place or 'The body'} is {show(value)}, but it takes {takes}.", place)


def _same(value: Any) -> Any:
    return value


@dataclass(frozen=True)
class Scalar:
    """The form of a value that has one of the Python `types`.

    `parse` raises ValueError to refuse a value. `takes` says in an error what would be accepted.
    """

    takes: str
    types: tuple[type, ...]
    described: JsonSchema
    parse: Callable[[Any], Any] = _same
    write: Callable[[Any], Any] = _same
    # the keys of `described` that differ in a request
    in_requests: JsonSchema = field(default_factory=dict)

    def read(self, value: Any, place: str) -> Any:
        try:
            if type(value) in self.types:
                return self.parse(value)
        except (ValueError, OverflowError):
            pass
        raise unfit(value, place, self.takes)

    def schema(self, context: SchemaContext) -> JsonSchema:
        return self.described | (self.in_requests if context.is_request else {})


@dataclass(frozen=True)
class ListOf:
    item: JsonForm

    def read(self, value: Any, place: str) -> list[Any]:
        if not isinstance(value, list):
            raise unfit(value, place, "a list")
        return [self.item.read(item, f"{place}[{index}]") for index, item in enumerate(value)]

    def write(self, value: Any) -> list[Any]:
        return [self.item.write(item) for item in value]

    def schema(self, context: SchemaContext) -> JsonSchema:
        return {"type": "array", "items": self.item.schema(context)}


@dataclass(frozen=True)
class MapOf:
    item: JsonForm

    def read(self, value: Any, place: str) -> dict[str, Any]:
        if not isinstance(value, dict):
            raise unfit(value, place, "an object")
        return {key: self.item.read(item, f"{place}[{show(key)}]") for key, item in value.items()}

    def write(self, value: Any) -> dict[str, Any]:
        return {key: self.item.write(value[key]) for key in sorted(value)}

    def schema(self, context: SchemaContext) -> JsonSchema:
        return {"type": "object", "additionalProperties": self.item.schema(context)}


@dataclass(frozen=True)
class Unwrapped:
    """A message that only wraps one field takes the form of that field."""

    message: Any
    name: str
    inner: JsonForm

    def read(self, value: Any, place: str) -> Any:
        return self.message(**{self.name: self.inner.read(value, place)})

    def write(self, value: Any) -> Any:
        return self.inner.write(getattr(value, self.name))

    def schema(self, context: SchemaContext) -> JsonSchema:
        return self.inner.schema(context)


class CaseObjects:
    """Columns, as one object for each case."""

    def read(self, value: Any, place: str) -> Any:
        holder = cases_pb2.GetCasesResponse()
        for name, values in batch_of(ListOf(CASE).read(value, place)).items():
            cells = python_values(values)
            write_columns(holder.columns, {name: [None if v is OMITTED else v for v in cells]})
            holder.columns[-1].omitted.extend(row for row, v in enumerate(cells) if v is OMITTED)
        return holder.columns

    def write(self, value: Any) -> list[dict[str, Any]]:
        return as_rows({name: python_values(values) for name, values in read_batch(value).items()})

    def schema(self, context: SchemaContext) -> JsonSchema:
        return ListOf(CASE).schema(context)


def _whole(bits: int) -> Scalar:
    least, greatest = -(2 ** (bits - 1)), 2 ** (bits - 1) - 1

    def parse(number: float) -> int:
        if number != int(number) or not least <= number <= greatest:
            raise ValueError(number)
        return int(number)

    takes = f"a whole number of up to {bits} bits"
    return Scalar(takes, (int, float), {"type": "integer", "format": f"int{bits}"}, parse)


def choice(enum: EnumDescriptor) -> Scalar:
    """The form of an enum: a value's name in lower case, so that ANSWER_SAME is "same"."""
    prefix = enum.values[0].name.removesuffix("UNSPECIFIED")
    numbers = {value.name.removeprefix(prefix).lower(): value.number for value in enum.values[1:]}
    words = {number: word for word, number in numbers.items()}

    def parse(word: str) -> int:
        if word not in numbers:
            raise ValueError(word)
        return numbers[word]

    described = {"type": "string", "enum": list(numbers)}
    return Scalar(f"one of {listing(numbers)}", (str,), described, parse, words.get)


def _value(value: Any) -> cases_pb2.Value:
    message = cases_pb2.Value()
    write_value(message, value)
    return message


def _time(text: str) -> Any:
    moment: Any = parse_time(text if "T" in text.upper() or " " in text else f"{text}T00:00")
    if moment is None:
        raise ValueError(text)
    return moment.astimezone(UTC) if moment.tzinfo else moment


def _id(value: Any) -> str:
    return value if isinstance(value, str) else id_text(value, "An id")


NUMBER = Scalar("a number", (int, float), {"type": "number"}, float)
TEXT = Scalar("text", (str,), {"type": "string"})
BOOLEAN = Scalar("true or false", (bool,), {"type": "boolean"})
SCALARS: Mapping[int, JsonForm] = {
    FieldDescriptor.TYPE_DOUBLE: NUMBER,
    FieldDescriptor.TYPE_INT32: _whole(32),
    FieldDescriptor.TYPE_INT64: _whole(64),
    FieldDescriptor.TYPE_BOOL: BOOLEAN,
    FieldDescriptor.TYPE_STRING: TEXT,
}
ID = Scalar(
    "a case's id",
    (str, int, float),
    {"type": "string"},
    _id,
    in_requests={"type": ["string", "number"]},
)
# What gRPC carries as JSON text.
OBJECT = Scalar(
    "an object", (dict,), {"type": "object"}, json.dumps, lambda text: json.loads(text or "{}")
)
CASE = Scalar("an object of values by attribute", (dict,), {"type": "object"})
VALUE = Scalar("any value", (str, int, float, bool, list, dict, type(None)), {}, _value, read_value)
WRAPPERS: Mapping[str, JsonForm] = {
    "Value": VALUE,
    "Case": Unwrapped(cases_pb2.Case, "values", MapOf(VALUE)),
    "Fields": Unwrapped(retrieval_pb2.Fields, "names", ListOf(TEXT)),
    "Relevant": Unwrapped(reuse_pb2.Relevant, "ids", ListOf(ID)),
    "Weights": Unwrapped(retrieval_pb2.Weights, "values", MapOf(NUMBER)),
    "Timestamp": Scalar(
        "an ISO 8601 time",
        (str,),
        {"type": "string", "format": "date-time"},
        _time,
        lambda moment: moment.ToJsonString(),
    ),
}
