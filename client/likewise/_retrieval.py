"""Plans that retrieve cases."""

from collections.abc import Iterable, Mapping
from typing import Any

from likewise import _rows
from likewise._errors import InvalidArgument
from likewise._hits import Batch, Hit, Result, hit_of, hits_in, results_in
from likewise._plans import Plan, Scope, message, rpc_on
from likewise._values import (
    Id,
    Ids,
    Values,
    id_text,
    id_texts,
    json_text,
    listed,
)
from likewise.v1 import retrieval_pb2 as pb


def retrieve(
    self: Scope,
    query: Values | None = None,
    k: int | None = None,
    *,
    like: Ids | None = None,
    unlike: Ids | None = None,
    radius: float | None = None,
    max_novelty: float | None = None,
    where: Values | None = None,
    earlier: bool = False,
    within: Values | None = None,
    exclude: Ids | None = None,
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

    `earlier` keeps the cases from before the query's time, and `within` those that differ from the
    query by at most so much: a number, kilometres for a place, or a timedelta. `exclude` has the
    ids of cases to leave out.

    `max_novelty` drops the hits that are too far to be a match, so there may be none. 0.8 answers 8
    in 10 ordinary queries, under any model. Each hit then has a `novelty`.
    """
    call = rpc_on(
        self,
        "Retrieve",
        timeout,
        **examples_of(like, unlike),
        k=k,
        radius=radius,
        max_novelty=max_novelty,
        model=model,
        explain=explain,
        approximate=not exact,
        distinct=distinct,
        diversity=diversity,
        after=after,
        columnar=True,
        **options_of(where, boost, weights, fields),
        **rules_of(earlier, within, exclude),
    )
    call.query = query
    reply = yield call
    if isinstance(reply, Result):  # A bundle or a service in this process has made it already.
        return reply
    return Result(hits_in(reply.columns), reply, reply.truncated, reply.cursor or None)


def retrieve_many(
    self: Scope,
    queries: _rows.Rows = None,
    k: int | None = None,
    *,
    like: Ids | Iterable[Ids] | None = None,
    unlike: Ids | None = None,
    radius: float | None = None,
    max_novelty: float | None = None,
    where: Values | None = None,
    earlier: bool = False,
    within: Values | None = None,
    exclude: Ids | None = None,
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
    call = rpc_on(
        self,
        "BatchRetrieve",
        timeout,
        **queries_of(queries, like, unlike),
        distinct=distinct,
        diversity=diversity,
        k=k,
        radius=radius,
        max_novelty=max_novelty,
        model=model,
        explain=explain,
        approximate=not exact,
        **options_of(where, boost, weights, fields),
        **rules_of(earlier, within, exclude),
    )
    reply = yield call
    return reply.results if isinstance(reply, Batch) else results_in(reply)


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
    call = rpc_on(
        self,
        "Compare",
        timeout,
        id=id_text(second),
        model=model,
        **examples_of(first if query is None else None),
        **options_of(None, boost, weights, None),
    )
    call.query = query
    return hit_of((yield call).hit)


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
    # One column of ids is much quicker than a message for each query.
    if each and all(len(ids) == 1 and ids[0].isascii() for ids in each):
        return fields | {"columns": [{"name": "$like", "texts": [ids[0] for ids in each]}]}
    return fields | {"queries": [message(pb.Query, **examples_of(ids)) for ids in each]}


def rules_of(earlier: bool, within: Values | None, exclude: Ids | None) -> dict[str, Any]:
    rules: dict[str, Any] = {"earlier": True} if earlier else {}
    if within is not None:
        rules["within"] = json_text(within, "within")
    if exclude is not None:
        rules["exclude"] = id_texts(exclude)
    return rules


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
