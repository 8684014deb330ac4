"""Plans that retrieve cases, and their results."""

from collections.abc import Iterable, Mapping
from importlib import import_module
from itertools import islice
from typing import Any

from likewise import _rows
from likewise._errors import InvalidArgument
from likewise._hits import Hit, hit_of, hits_of
from likewise._plans import Plan, Rpc, Scope, message
from likewise._values import (
    Id,
    Ids,
    Values,
    encode_map,
    id_text,
    id_texts,
    json_text,
    listed,
)
from likewise.v1 import retrieval_pb2 as pb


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
        columnar_explanations=explain,
        approximate=not exact,
        distinct=distinct,
        diversity=diversity,
        after=after,
        columnar=True,
        **options_of(where, boost, weights, fields),
    )
    reply = yield Rpc("Retrieve", request, timeout, query)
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
        columnar_explanations=explain,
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
    return hit_of((yield Rpc("Compare", request, timeout)).hit)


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
    each = [[one] if type(one) is str else id_texts(one) for one in listed(like)]
    if each and all(len(ids) == 1 and ids[0].isascii() for ids in each):  # much the quicker form
        return fields | {"columns": [{"name": "$like", "texts": [ids[0] for ids in each]}]}
    return fields | {"queries": [message(pb.Query, **examples_of(ids)) for ids in each]}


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
