"""The attribute types: which values each takes, how they are stored, and what a measure sees."""

import json
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from likewise_server.cases import cells as tag
from likewise_server.cases import scalars, structures
from likewise_server.errors import show
from likewise_server.runtime.limits import current_limits

UNKNOWN = "unknown"
LABELS = ("category", "ordinal", "text")

# An attribute can change between the types of one group, because their values are stored alike.
_INTERCHANGEABLE = [{*LABELS}, {"set", "sequence"}, {"vector", "series"}]


@dataclass(frozen=True)
class AttributeType:
    name: str
    # The words that complete an error message such as "its type is number, which takes ...".
    takes: str
    default_measure: str | None
    encode: Callable[[Any], scalars.Encoded]
    # Converts a value's bytes in the pool to what a measure compares. It is None for a type whose
    # cells hold numbers.
    unpack: Callable[[bytes], Any] | None = None

    @property
    def is_label(self) -> bool:
        """Whether a measure sees each value as one text."""
        return self.unpack is scalars.unpack_label

    @property
    def is_single(self) -> bool:
        """Whether a measure sees each value as one number or one text."""
        return self.unpack is None or self.is_label

    def compared(self, value: Any) -> Any:
        """Encodes a value as a `composed` column stores it, so that a filter can compare
        the two.
        """
        payload = self.encode(value)[1]
        return scalars.unpack_label(payload).encode() if self.is_label else payload

    def comparable(self, value: Any) -> Any:
        """Converts a value that is not missing to the form that measures compare."""
        kind, payload = self.encode(value)
        if self.unpack is not None:
            current_limits().check("value_bytes", len(payload), "A value has {} bytes")
            return self.unpack(payload)
        return payload / 1e6 if kind >= tag.FIRST_TIME else float(payload)

    def spelled(self, attribute: str, unit: str | None, notation: str | None) -> "AttributeType":
        """The type for one attribute, which also takes text in its unit and its notation."""
        takes = self.takes
        if self.name == "number":
            takes += f", bare or in {show(unit)} or a unit that converts to it" if unit else ""
            encode = partial(scalars.encode_amount, unit=unit, notation=notation, name=attribute)
        elif self.name == "datetime":
            encode = partial(scalars.encode_time, notation=notation, name=attribute)
        else:
            return self
        takes += f", or text in the notation {notation}" if notation else ""
        return replace(self, takes=takes, encode=encode)

    def is_whole_day(self, value: Any) -> bool:
        """Whether a valid value is a date without a time, which as an upper bound means its end."""
        return self.name == "datetime" and tag.MEANINGS[self.encode(value)[0]] == tag.DATE

    def of_length(self, length: int) -> "AttributeType":
        return replace(self, encode=partial(structures.encode_numbers, length=length))


def coordinate_columns(attribute: str) -> tuple[str, str]:
    """The names of the two hidden columns that hold a location's latitude and longitude.

    The index can keep bounds on these numbers, which it cannot on the location itself.
    """
    return f"$lat {attribute}", f"$lon {attribute}"


def written_column(attribute: str) -> str:
    """The name of the hidden column that holds a tentative attribute's values as they were written.

    Should "5 km" turn out to be a category after all, the number 5 would not give that text back.
    """
    return f"$written {attribute}"


def are_stored_alike(type_name: str, other: str) -> bool:
    """Whether an attribute can change from the one type to the other with no cell changing."""
    is_one_group = any({type_name, other} <= group for group in _INTERCHANGEABLE)
    return type_name in (other, UNKNOWN) or is_one_group


def with_coordinates(attributes: Collection[str]) -> set[str]:
    return {*attributes}.union(*map(coordinate_columns, attributes))


_LABEL = scalars.encode_label, scalars.unpack_label
_NUMBERS = structures.encode_numbers, structures.unpack_numbers
_LISTS = "lists of text or numbers"

TYPES = {
    attribute_type.name: attribute_type
    for attribute_type in [
        AttributeType("number", "numbers", "linear", scalars.encode_number),
        AttributeType("boolean", "true or false", "equal", scalars.encode_boolean),
        AttributeType("category", "text or numbers", "equal", *_LABEL),
        AttributeType("ordinal", "text or numbers", "ordinal", *_LABEL),
        AttributeType("datetime", "dates, times or ISO 8601 text", "linear", scalars.encode_time),
        AttributeType("text", "text", "tfidf", *_LABEL),
        AttributeType("set", _LISTS, "jaccard", structures.encode_labels, structures.unpack_set),
        AttributeType(
            "sequence", _LISTS, "edit", structures.encode_labels, structures.unpack_sequence
        ),
        AttributeType("series", "lists of numbers", "dtw", *_NUMBERS),
        AttributeType("vector", "lists of numbers", "cosine", *_NUMBERS),
        AttributeType(
            "location",
            'objects such as {"lat": 50.8, "lon": 8.8}',
            "great_circle",
            structures.encode_location,
            structures.unpack_location,
        ),
        AttributeType(
            "graph",
            'objects such as {"nodes": {"1": "C", "2": "O"}, "edges": [["1", "2", "double"]]}',
            "common_subgraph",
            structures.encode_graph,
            structures.unpack_graph,
        ),
        AttributeType("json", "any JSON value", None, scalars.encode_json, json.loads),
        # The type of an attribute for which no case has a value yet. The first value decides the
        # real type.
        AttributeType(UNKNOWN, "any value", "equal", scalars.encode_json, scalars.unpack_label),
    ]
}
