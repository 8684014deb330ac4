"""Recognises a column of texts that all spell numbers, or all spell dates."""

from collections.abc import Mapping
from typing import NamedTuple

from likewise_server.cases import units
from likewise_server.cases.scalars import parse_time
from likewise_server.cases.schema import Notation


class Spelling(NamedTuple):
    """What the schema needs to say of an attribute, for it to take these texts."""

    type_name: str
    unit: str | None = None
    notation: Notation | None = None


def may_be_spelled(text: str) -> bool:
    """A quick test of one text, which spares most columns the work of `spelling_of`."""
    return bool(parse_time(text) or units.split(text))


def spelling_of(name: str, counts: Mapping[str, int]) -> Spelling | None:
    """How the texts are read, or None if they stay text. `counts` says how often each occurs."""
    if all(map(parse_time, counts)):
        return Spelling("datetime")
    unit = units.of_texts(counts)
    return Spelling("number", unit) if unit else None
