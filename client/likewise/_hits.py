"""Hits and results, and how they are made from a reply."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from itertools import islice, repeat
from typing import Any, NamedTuple

from likewise import _columns
from likewise._lazy import lazy
from likewise._plans import as_dataclass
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


@lazy("explanation")
@dataclass(slots=True)
class Hit:
    """A case near the query. `explanation` is None unless it was asked for.

    In a prediction, a hit counts by its `weight`. A number is `adjusted`: the solution plus the
    `adjustments`, an amount for each attribute in which the case differs from the query. In a vote,
    such differences are `factors` of the weight. If the cases have a place and a time, the hit lies
    `kilometres` from the query and `days` before it.

    With `max_novelty`, `novelty` is the share of the cases that lie nearer to their own nearest.
    """

    id: str
    distance: float
    case: dict[str, Any]
    explanation: list[Contribution] | None
    weight: float | None = None
    adjusted: float | None = None
    adjustments: dict[str, float] | None = None
    factors: dict[str, float] | None = None
    kilometres: float | None = None
    days: float | None = None
    novelty: float | None = None

    @property
    def similarity(self) -> float:
        return max(0.0, 1.0 - self.distance)

    @property
    def net(self) -> float | None:
        """The adjustments' sum, as a share of the solution; None in a vote, or if that is 0."""
        return self._share(sum((self.adjustments or {}).values()))

    @property
    def gross(self) -> float | None:
        """Like `net`, for the sum of the adjustments' sizes."""
        return self._share(sum(map(abs, (self.adjustments or {}).values())))

    def _share(self, amount: float) -> float | None:
        if self.adjusted is None:
            return None
        size = abs(self.adjusted - sum((self.adjustments or {}).values()))
        return amount / size if size > 1e-12 * abs(self.adjusted) else None


class Origin(NamedTuple):
    """What a result says about how it was found. A reply message has these attributes too."""

    model_version: int
    revision: int
    approximate: bool


@lazy("cursor")
class Result(list[Hit]):
    """The hits by ascending distance, with the model and the store's revision that gave them.

    `truncated` says that more cases lie within the radius than the server returns at once.
    `approximate` says that a nearer case may have been missed, which takes `exact=False`.
    `cursor` is for `after=`. It is None after the last page, and in a batch.
    """

    __slots__ = ("approximate", "cursor", "model_version", "revision", "truncated")

    def __init__(self, hits: Iterable[Hit], reply: Any, truncated: bool, cursor: Any = None):
        super().__init__(hits)
        self.model_version: int = reply.model_version
        self.revision: int = reply.revision
        self.approximate: bool = reply.approximate
        self.truncated = truncated
        self.cursor: str | None = cursor

    def to_pandas(self) -> Any:
        """A DataFrame of id, distance, similarity and the cases' attributes.

        An attribute that has one of the first three names is prefixed with "case.".
        """
        try:
            pandas = import_module("pandas")
        except ImportError:
            raise ImportError("to_pandas() needs pandas: pip install pandas") from None
        own = ("id", "distance", "similarity")
        table = {name: [getattr(hit, name) for hit in self] for name in own}
        for name in self[0].case if self else ():
            values = [hit.case[name] for hit in self]
            if name == "id" and values == table["id"]:
                continue
            while name in table:
                name = f"case.{name}"
            table[name] = values
        return pandas.DataFrame(table)


class Batch(NamedTuple):
    """The reply to a batch from a service in this process, which needs no decoding."""

    results: list[Any]
    revision: int


def make_hits(
    ids: list[str],
    distances: list[float],
    cases: dict[str, list[Any]],
    explanations: Sequence[Sequence[Any]],
    novelties: Sequence[float],
) -> Iterator[Hit]:
    """Makes hits of plain columns.

    `explanations` is empty, or has for each query the last arguments of `_contributions`.
    """
    explained: Any = repeat(None)
    if explanations:
        explained = [
            partial(_contributions, hit, *each)
            for each in explanations
            for hit in range(len(each[2][0]))
        ]
    hits = map(Hit, ids, distances, _columns.as_cases(cases) or [{} for _ in ids], explained)
    return map(_with_novelty, hits, novelties) if novelties else hits


def _with_novelty(hit: Hit, novelty: float) -> Hit:
    hit.novelty = novelty
    return hit


def split_results(
    hits: Iterator[Hit], counts: Iterable[int], origin: Any, truncated: Iterable[bool]
) -> list[Result]:
    """Gives each query of a batch its own hits: as many as its entry of `counts` says."""
    pairs = zip(counts, truncated, strict=True)
    return [Result(islice(hits, count), origin, is_truncated) for count, is_truncated in pairs]


def results_in(reply: pb.BatchRetrieveResponse) -> list[Result]:
    return split_results(hits_in(reply.columns), reply.hit_counts, reply, reply.truncated)


def hits_in(columns: pb.HitColumns) -> Iterator[Hit]:
    cases = {column.name: _columns.decode(column) for column in columns.cases}
    explanations = [*_explanations_in(columns, cases)] if columns.explained else ()
    hits = make_hits(columns.ids[:], columns.distances[:], cases, explanations, columns.novelties)
    return with_weights(hits, columns) if columns.weights else hits


def hit_of(hit: pb.Hit) -> Hit:
    explanation = [
        as_dataclass(
            Contribution, c, query_value=decode(c.query_value), case_value=decode(c.case_value)
        )
        for c in hit.explanation
    ]
    return Hit(hit.id, hit.distance, decode_map(hit.case), explanation)


def with_weights(hits: Iterator[Hit], columns: Any) -> Iterator[Hit]:
    """Adds to each hit of a prediction its weight and its adjustments, from HitColumns."""
    names, adjusted = columns.adjusted_attributes[:], iter(columns.adjusted[:])
    amounts, factors = iter(columns.adjustments[:]), iter(columns.factors[:])
    kilometres, days = iter(columns.kilometres[:]), iter(columns.days[:])
    for hit, weight in zip(hits, columns.weights[:], strict=True):
        hit.weight, hit.adjusted = weight, next(adjusted, None)
        hit.adjustments = {n: amount for n, amount in zip(names, amounts, strict=False) if amount}
        hit.factors = {n: factor for n, factor in zip(names, factors, strict=False) if factor != 1}
        # NaN, which stands for a missing value, is not equal to itself.
        hit.kilometres = gap if (gap := next(kilometres, None)) == gap else None
        hit.days = gap if (gap := next(days, None)) == gap else None
        yield hit


def _explanations_in(columns: pb.HitColumns, cases: dict[str, list[Any]]) -> Iterator[Any]:
    """Decodes each query's explanation. A column that only has a name refers to `cases`."""
    end = 0
    for one in columns.explained[:]:
        hits = slice(end, end := end + len(one.shares) // len(one.measures))
        values = [
            cases[name][hits] if (name := column.name) else _columns.decode(column)
            for column in one.case_values
        ]
        numbers = one.weights[:], one.distances[:], one.shares[:]
        yield one.measures[:], _columns.decode(one.query_values), values, *numbers


def _contributions(
    hit: int,
    measures: list[str],
    query_values: list[Any],
    case_values: list[list[Any]],
    weights: list[float],
    distances: Sequence[float],
    shares: Sequence[float],
) -> list[Contribution]:
    """One hit's part of its query's explanation. The arguments are as in ExplanationColumns."""
    own, values = (
        slice(hit * len(measures), (hit + 1) * len(measures)),
        [v[hit] for v in case_values],
    )
    return [
        *map(Contribution, measures, query_values, values, distances[own], weights, shares[own])
    ]
