"""Finds the erased or former cases that a query identifies, since no remaining case fits it."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

from likewise_server.cases.scalars import UnfitValue, is_missing
from likewise_server.cases.schema import Schema
from likewise_server.cases.words import words
from likewise_server.runtime.pacing import paced
from likewise_server.service.writes.remaining import RemainingCases, texts_in

_Value = tuple[str, Any]  # an attribute, with its value as it is stored
_Indexes = tuple[dict[str, list[int]], dict[_Value, list[tuple[int, frozenset[_Value]]]]]


class Descriptions:
    """An index of cases that are no longer among the `remaining` cases, built on first use."""

    def __init__(
        self, schema: Schema, cases: Iterable[Mapping[str, Any]], remaining: RemainingCases
    ) -> None:
        self._schema, self._cases, self._remaining = schema, cases, remaining

    def described_by(self, query: dict[str, Any]) -> Iterator[int]:
        """Yields the indexes of the cases that the query identifies.

        A query identifies a case if they share a word, a text or all the query's values, and no
        remaining case does.
        """
        by_word, by_value = self._indexes
        for word in _words_of(query) & by_word.keys():
            if not self._remaining.has_word(word):
                yield from by_word[word]
        options = {name: each for name, given in query.items() if (each := _named_values(given))}
        parts = [{name: each[0] for name, each in options.items() if not each[1:]}]
        parts += [{name: v} for name, each in options.items() for v in each if type(v) is str]
        for part in parts:
            wanted = self._stored(part)
            candidates = by_value.get(min(wanted), []) if 0 < len(wanted) == len(part) else []
            places = [place for place, case in candidates if wanted <= case]
            if places and not self._remaining.has_case_with(part):
                yield from places

    @cached_property
    def _indexes(self) -> _Indexes:
        indexes: _Indexes = {}, {}
        for place, case in enumerate(paced(self._cases)):
            for word in _words_of(case):
                indexes[0].setdefault(word, []).append(place)
            for value in (stored := self._stored(case)):
                indexes[1].setdefault(value, []).append((place, stored))
        return indexes

    def _stored(self, case: Mapping[str, Any]) -> frozenset[_Value]:
        types = self._schema.types
        values = valid_values(self._schema, case)
        return frozenset((name, types[name].compared(value)) for name, value in values.items())


def valid_values(schema: Schema, case: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the values that fit the schema. Old feedback may predate an attribute's type."""
    values = {}
    for name, value in case.items():
        if name in schema.types and not is_missing(value):
            with suppress(UnfitValue):
                schema.types[name].encode(value)
                values[name] = value
    return values


def _words_of(case: Mapping[str, Any]) -> set[str]:
    return {word for text in texts_in(case) for word in words(text)}


def _named_values(given: Any) -> list[Any]:
    """A query's value, its alternatives, or the ends of its range."""
    if isinstance(given, dict) and isinstance(given.get("$in"), list):
        return given["$in"]  # type: ignore[no-any-return]
    if isinstance(given, dict) and given.keys() == {"$gte", "$lte"}:
        return [given["$gte"]] if given["$gte"] == given["$lte"] else [*given.values()]
    return [] if given is None else [given]
