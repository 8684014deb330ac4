"""Hits, and how they are made from a reply's columns."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, cycle, repeat
from typing import Any, NamedTuple

from likewise import _columns
from likewise._values import decode, decode_map
from likewise.v1 import retrieval_pb2 as pb


@dataclass(slots=True, unsafe_hash=True)  # Not frozen, which would triple the cost of making one.
class Contribution:
    """What one measure adds to a hit's distance. The shares of a hit sum to its distance."""

    measure: str
    query_value: Any
    case_value: Any
    distance: float
    weight: float
    share: float


@dataclass(slots=True)
class Hit:
    """A case near the query. `explanation` is None unless it was asked for.

    In a prediction, a hit counts by its `weight`. A number is `adjusted`: the solution plus the
    `adjustments`, an amount for each attribute in which the case differs from the query. In a vote,
    such differences are `factors` of the weight.
    """

    id: str
    distance: float
    case: dict[str, Any]
    explanation: list[Contribution] | None
    weight: float | None = None
    adjusted: float | None = None
    adjustments: dict[str, float] | None = None
    factors: dict[str, float] | None = None

    @property
    def similarity(self) -> float:
        return max(0.0, 1.0 - self.distance)


class PlainExplanation(NamedTuple):
    """An ExplanationColumns message, decoded."""

    measures: list[str]
    query_values: list[Any]
    case_values: list[list[Any]]
    weights: list[float]
    distances: list[float]
    shares: list[float]


class PlainHits(NamedTuple):
    """A HitColumns message, decoded. A service in this process gives it so."""

    ids: list[str]
    distances: list[float]
    cases: dict[str, list[Any]]
    explained: Sequence[Any]  # each has the attributes of a PlainExplanation


def hits_of(columns: pb.HitColumns | PlainHits) -> Iterable[Hit]:
    explanations: Iterable[list[Contribution] | None] = repeat(None)
    if not isinstance(columns, PlainHits):
        if columns.explanations:  # from a server that has no columnar ones yet
            explanations = [_contributions(one.contributions) for one in columns.explanations]
        columns = _decoded(columns)
    ids, distances, cases, explained = columns
    if explained:
        explanations = chain.from_iterable(map(_explanations, explained))
    return map(Hit, ids, distances, _columns.as_cases(cases) or [{} for _ in ids], explanations)


def split(columns: pb.HitColumns, counts: Iterable[int]) -> Iterator[PlainHits]:
    """Each query's own hits."""
    (ids, distances, cases, explained), end = _decoded(columns), 0
    for place, count in enumerate(counts):
        own = slice(end, end := end + count)
        values = {name: column[own] for name, column in cases.items()}
        yield PlainHits(ids[own], distances[own], values, explained[place : place + 1])


def hit_of(hit: pb.Hit) -> Hit:
    return Hit(hit.id, hit.distance, decode_map(hit.case), _contributions(hit.explanation))


def _decoded(columns: pb.HitColumns) -> PlainHits:
    cases = {column.name: _columns.decode(column) for column in columns.cases}
    explained, end = [], 0
    for one in columns.explained[:]:
        hits = slice(end, end := end + len(one.shares) // len(one.measures))
        values = [
            cases[name][hits] if (name := column.name) else _columns.decode(column)
            for column in one.case_values
        ]
        numbers = one.weights[:], one.distances[:], one.shares[:]
        asked = _columns.decode(one.query_values)
        explained.append(PlainExplanation(one.measures[:], asked, values, *numbers))
    return PlainHits(columns.ids[:], columns.distances[:], cases, explained)


def _explanations(one: PlainExplanation) -> Iterator[list[Contribution]]:
    """Of each of one query's hits."""
    asked, count = (cycle(one.measures), cycle(one.query_values)), len(one.measures)
    values = chain.from_iterable(zip(*one.case_values, strict=True))
    parts = [*map(Contribution, *asked, values, one.distances, cycle(one.weights), one.shares)]
    return (parts[first : first + count] for first in range(0, len(parts), count))


def _contributions(parts: Iterable[pb.Contribution]) -> list[Contribution]:
    return [
        Contribution(
            measure=part.measure,
            query_value=decode(part.query_value),
            case_value=decode(part.case_value),
            distance=part.distance,
            weight=part.weight,
            share=part.share,
        )
        for part in parts
    ]
