"""Plans that retrieve cases, and their results."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from importlib import import_module
from itertools import islice, repeat
from typing import Any

from likewise import _columns, _rows
from likewise._errors import InvalidArgument
from likewise._plans import Plan, Rpc, Scope, message
from likewise._values import (
    Id,
    Ids,
    Values,
    decode,
    decode_map,
    encode_map,
    id_text,
    id_texts,
    json_text,
    listed,
)
from likewise.v1 import retrieval_pb2 as pb


@dataclass(frozen=True, slots=True)
class Contribution:
    """What one measure adds to a hit's distance. The shares of a hit sum to its distance."""

    measure: str
    query_value: Any
    case_value: Any
    distance: float
    weight: float
    share: float


@dataclass(slots=True)  # Not frozen, which would triple the cost of making one.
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


class Result(list[Hit]):
    """The hits by ascending distance, with the model and the store's revision that gave them.

    `truncated` says that more cases lie within the radius than the server returns at once.
    `approximate` says that a nearer case may have been missed, which takes `exact=False`.
    `cursor` is for `after=`. It is None after the last page, and in a batch.
    """

    __slots__ = ("approximate", "cursor", "model_version", "revision", "truncated")

    def __init__(self, hits: Iterable[Hit], reply: Any, truncated: bool, cursor: str | None = None):
        super().__init__(hits)
        self.model_version: int = reply.model_version
        self.revision: int = reply.revision
        self.approximate: bool = reply.approximate
        self.truncated = truncated
        self.cursor = cursor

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


def retrieve(
    self: Scope,
    query: Values | None = None,
    k: int | None = None,
    *,
    like: Ids | None = None,
    unlike: Ids | None = None,
    radius: float | None = None,
    where: Values | None = None,
    boost: Mapping[str, float] | None = None,
    weights: Mapping[str, float] | None = None,
    model: int | None = None,
    fields: Iterable[str] | None = None,
    explain: bool = False,
    exact: bool = True,
    distinct: str | None = None,
    diversity: float | None = None,
    after: str | None = None,
    timeout: float | None = None,
) -> Plan[Result]:
    """The cases nearest to `query`, or to the cases whose ids are `like`, changed by `query`.

    A value may be a range, `{"$gte": 1, "$lte": 5}`, or alternatives, `{"$in": ["a", "b"]}`.
    `unlike` drops the cases that are nearer to one of those. `distinct` gives one hit for each
    value of that attribute, and `diversity`, from 0 to 1, hits that differ. `after` is a cursor.

    `k` is 10 by default; with `radius` alone, every match comes. `where` filters before the top k
    is cut. `boost` multiplies some of the live weights, `weights` replaces them, and `model` names
    a version to use. `fields` are the attributes to return: `[]` gives ids and distances only.
    `exact=False` lets vectors be searched by an HNSW graph.
    """
    request = message(
        pb.RetrieveRequest,
        case_base=self.name,
        profile=self._profile,
        **examples_of(like, unlike),
        k=k,
        radius=radius,
        model=model,
        explain=explain,
        approximate=not exact,
        distinct=distinct,
        diversity=diversity,
        after=after,
        columnar=True,
        **options_of(where, boost, weights, fields),
    )
    if query is not None:
        encode_map(query, request.query, "The query")
    reply = yield Rpc("Retrieve", request, timeout)
    return Result(hits_of(reply.columns), reply, reply.truncated, reply.cursor or None)


def retrieve_many(
    self: Scope,
    queries: _rows.Rows = None,
    k: int | None = None,
    *,
    like: Ids | Iterable[Ids] | None = None,
    unlike: Ids | None = None,
    radius: float | None = None,
    where: Values | None = None,
    boost: Mapping[str, float] | None = None,
    weights: Mapping[str, float] | None = None,
    model: int | None = None,
    fields: Iterable[str] | None = None,
    explain: bool = False,
    exact: bool = True,
    distinct: str | None = None,
    diversity: float | None = None,
    timeout: float | None = None,
) -> Plan[list[Result]]:
    """One result for each query, or for each id in `like`, all from one snapshot and one model.

    The queries take any form that rows do, and one may name its examples as "$like" and "$unlike".
    The options are those of `retrieve`.
    """
    request = message(
        pb.BatchRetrieveRequest,
        case_base=self.name,
        profile=self._profile,
        **queries_of(queries, like, unlike),
        distinct=distinct,
        diversity=diversity,
        k=k,
        radius=radius,
        model=model,
        explain=explain,
        approximate=not exact,
        **options_of(where, boost, weights, fields),
    )
    reply = yield Rpc("BatchRetrieve", request, timeout)
    hits = iter(hits_of(reply.columns))
    return [
        Result(islice(hits, count), reply, truncated)
        for count, truncated in zip(reply.hit_counts, reply.truncated, strict=True)
    ]


def compare(
    self: Scope,
    first: Ids | Values,
    second: Id,
    *,
    boost: Mapping[str, float] | None = None,
    weights: Mapping[str, float] | None = None,
    model: int | None = None,
    timeout: float | None = None,
) -> Plan[Hit]:
    """The case `second` as a hit with its explanation. `first` is an id, several, or a query."""
    query: Any = first if hasattr(first, "items") else None
    request = message(
        pb.CompareRequest,
        case_base=self.name,
        profile=self._profile,
        id=id_text(second),
        model=model,
        **examples_of(first if query is None else None),
        **options_of(None, boost, weights, None),
    )
    if query is not None:
        encode_map(query, request.query, "The query")
    hit = (yield Rpc("Compare", request, timeout)).hit
    return Hit(hit.id, hit.distance, decode_map(hit.case), _explanation(hit.explanation))


def examples_of(like: Any, unlike: Ids | None = None) -> dict[str, Any]:
    """The fields that hold one query's examples."""
    fields: dict[str, Any] = {} if unlike is None else {"unlike": id_texts(unlike)}
    if like is not None and (ids := id_texts(like)):
        fields |= {"like": ids[0], "more_like": ids[1:]}
    return fields


def queries_of(queries: _rows.Rows, like: Any, unlike: Ids | None = None) -> dict[str, Any]:
    """The fields that hold a batch's queries."""
    if (queries is None) == (like is None):
        raise InvalidArgument('Give either queries or like. A query can name a case as "$like".')
    fields = examples_of(None, unlike)
    if like is None:
        return fields | {"columns": _rows.all_columns(queries)}
    return fields | {
        "queries": [message(pb.Query, **examples_of(listed(one))) for one in listed(like)]
    }


def options_of(
    where: Values | None,
    boost: Mapping[str, float] | None,
    weights: Mapping[str, float] | None,
    fields: Iterable[str] | None,
) -> dict[str, Any]:
    options: dict[str, Any] = {}
    if where is not None:
        options["where"] = json_text(where, "where")
    if boost is not None:
        options["boost"] = boost
    if weights is not None:
        options["weights"] = {"values": weights}
    if fields is not None:
        options["fields"] = {"names": listed(fields)}
    return options


def hits_of(columns: pb.HitColumns) -> Iterable[Hit]:
    ids = columns.ids[:]
    cases = _columns.decode_cases(columns.cases) or [{} for _ in ids]
    explanations = [_explanation(one.contributions) for one in columns.explanations] or repeat(None)
    return map(Hit, ids, columns.distances[:], cases, explanations)


def _explanation(contributions: Iterable[pb.Contribution]) -> list[Contribution]:
    return [
        Contribution(
            measure=part.measure,
            query_value=decode(part.query_value),
            case_value=decode(part.case_value),
            distance=part.distance,
            weight=part.weight,
            share=part.share,
        )
        for part in contributions
    ]
