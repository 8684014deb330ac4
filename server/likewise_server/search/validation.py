"""Checks a search's options and queries, and puts them in the form that the later steps read."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import compress, repeat
from typing import Any, NamedTuple

import numpy as np

from likewise_server.cases.filters import Filter, compile_filter
from likewise_server.cases.schema import Schema
from likewise_server.cases.strings import Strings
from likewise_server.errors import InvalidArgument, show
from likewise_server.kernels.arrays import Floats, Ints
from likewise_server.measures.local import Comparable
from likewise_server.measures.vectors import OnVectors
from likewise_server.models.distance import Distance, Part
from likewise_server.runtime.limits import Limits
from likewise_server.runtime.pacing import paced
from likewise_server.search.index.cases import Cases
from likewise_server.search.index.embedded import check_ready
from likewise_server.search.request import (
    DEFAULT_K,
    FIRST_PAGE,
    Examples,
    Hits,
    Options,
    Query,
    Snapshot,
)
from likewise_server.search.rules import Rule, rules_of

# Is called with each chunk's hits and queries, before any of the hits' values are read. It raises
# an error to stop the search.
Admit = Callable[[Hits, Iterable[object]], None]

_Stored = Mapping[str, tuple[int, dict[str, Any]]]  # by id, a case's position and its values


class Anchor(NamedTuple):
    """A point from which distances are measured: a query's values, or one of its examples."""

    given: Mapping[str, Any]  # the values as the user wrote them, for explanations
    values: Comparable
    # The weight of each measure. They sum to 1, and a measure that is not used weighs 0.
    weights: Floats
    include_missing: bool  # see `Query`


class CheckedQuery(NamedTuple):
    anchors: Sequence[Anchor]  # A case's distance is the mean of its distances from these.
    unlike: Sequence[Anchor] = ()
    left_out: Sequence[int] = ()  # the positions of the cases that must not be hits
    examples: Examples = {}
    filters: Sequence[Filter] = ()  # those of `earlier` and `within`


class CheckedRequest(NamedTuple):
    """A search whose options have been checked. Its queries are checked chunk by chunk."""

    name: str
    cases: Cases
    distance: Distance  # with the options' weights and boost
    example_attributes: frozenset[str] | None
    options: Options
    k: int
    radius: float
    where: Filter | None
    rules: Sequence[Rule]
    after: tuple[float, int]  # a `Rank` as a plain tuple, which is what the kernel takes
    queries: Sequence[Query]
    is_plain: bool  # whether `Query.is_plain` holds for every query
    limits: Limits | None  # None for the searches that the server makes for itself

    @property
    def wants_all(self) -> bool:
        """Whether it asks for all cases within the radius, so that `k` is only a limit."""
        return self.options.k is None and self.options.radius is not None

    def parts(self, anchor: Anchor) -> list[Part]:
        return self.distance.parts(anchor.values, anchor.include_missing)

    def anchor(self, given: Mapping[str, Any], include_missing: bool = False) -> Anchor:
        values = self.distance.schema.comparable(given)
        weights = self.distance.weights_for(values, include_missing)
        return Anchor(given, values, weights, include_missing)

    def may_be_approximate(self, query: CheckedQuery) -> bool:
        parts = (part for anchor in query.anchors for part in self.parts(anchor))
        return any(part.weight and isinstance(part.measure, OnVectors) for part in parts)

    def check_hit_count(self, count: int) -> None:
        if self.limits:
            self.limits.check("reply_hits", count, "The reply would have {} or more hits")


def check_options(options: Options, queries: Sequence[Query], limits: Limits | None = None) -> bool:
    """Checks all that needs no case base. Returns whether every query `is_plain`."""
    k, radius = options.k, options.radius
    if k is not None and k < 1:
        raise InvalidArgument(f"k is {k}, but it must be at least 1.", "k")
    if radius is not None and not 0 <= radius < math.inf:
        raise InvalidArgument(f"radius is {radius}, but it must be finite and 0 or more.", "radius")
    if not 0 <= options.diversity <= 1:
        raise InvalidArgument(
            f"diversity is {options.diversity}, but it must be from 0 to 1.", "diversity"
        )
    elaborate = [query for query in queries if not query.is_plain]
    if limits:
        limits.check("k", k or 0, "k is {}")
        limits.check("batch_queries", len(queries), "The batch has {} queries")
        for query in elaborate:
            query.check_size(limits)
    return not elaborate


def checked_request(
    snapshot: Snapshot, queries: Sequence[Query], options: Options, limits: Limits | None
) -> CheckedRequest:
    (name, cases, distance, attributes), where = snapshot, options.where
    if where is not None and not callable(where):
        where = compile_filter(where, distance.schema)
    if options.exclude:
        where = _without(cases.positions_of(options.exclude, name, "exclude"), where, cases)
    is_plain = check_options(options, queries, limits)
    if options.distinct is not None:
        _check_distinct(distance.schema, options.distinct)
    if options.weights is not None:
        distance = distance.with_weights(options.weights)
    if options.boost:
        distance = distance.boosted(options.boost)
    if options.radius is None:
        k, radius = options.k or DEFAULT_K, math.inf
    else:
        most = limits.range_hits if limits else cases.count
        k, radius = options.k or most, float(options.radius)
    after = (*(options.after or FIRST_PAGE),)
    return CheckedRequest(
        name,
        cases,
        distance,
        attributes,
        options,
        k,
        radius,
        where,
        rules_of(options.earlier, options.within, distance)
        if options.earlier or options.within
        else (),
        after,
        queries,
        is_plain,
        limits,
    )


def _without(positions: Ints, where: Filter | None, cases: Cases) -> Filter:
    is_kept = cases.passing(~cases.marked(positions))
    return (lambda table: is_kept(table) & where(table)) if where else is_kept


def _check_distinct(schema: Schema, name: str) -> None:
    attribute_type = schema.type_of(name, "distinct", "distinct")
    if not attribute_type.is_single:
        raise InvalidArgument(
            f"distinct needs single values, but {show(name)} is a {attribute_type.name}.",
            "distinct",
        )


def checked_queries(
    request: CheckedRequest, queries: Sequence[Query], start: int
) -> list[CheckedQuery]:
    """Checks one chunk of a batch. `start` is the index of its first query in the batch."""
    distance, checked = request.distance, []
    ids = [id_ for query in queries for id_ in (*query.like, *query.unlike) if not query.examples]
    stored = _stored(request, ids) if ids else {}
    for number, query in enumerate(paced(queries) if queries[1:] else queries, start + 1):
        try:
            if query.like or query.unlike:
                checked.append(_with_examples(request, query, stored))
            else:
                checked.append(CheckedQuery([request.anchor(query.values, query.include_missing)]))
            if request.rules:
                own = checked[-1].anchors
                filters = [rule.for_query(a.values) for rule in request.rules for a in own]
                checked[-1] = checked[-1]._replace(filters=filters)
        except InvalidArgument as error:
            raise (
                error.about_item("Query number", number) if len(request.queries) > 1 else error
            ) from None
    if distance.has_embeddings and checked:
        anchors = (anchor for query in checked for anchor in (*query.anchors, *query.unlike))
        is_used = np.any([anchor.weights for anchor in anchors], axis=0)
        check_ready(request.name, request.cases, dict(compress(distance.measures.items(), is_used)))
    return checked


def _with_examples(request: CheckedRequest, query: Query, stored: _Stored) -> CheckedQuery:
    changes, like, unlike, examples, may_be_hits, include_missing = query
    ids = [*like, *unlike]
    if both := {*like}.intersection(unlike):
        raise InvalidArgument(f"Case {show(min(both))} is in both like and unlike.", "unlike")
    if not like and not changes:
        raise InvalidArgument("unlike only drops hits. Give a query or like too.", "unlike")
    if examples:  # A cursor has the examples' values, so paging survives a change to those cases.
        positions = request.cases.find(Strings.of([id_.encode() for id_ in ids])).tolist()
    else:
        positions, examples = [stored[id_][0] for id_ in ids], {id_: stored[id_][1] for id_ in ids}

    def anchor(id_: str, changes: Mapping[str, Any]) -> Anchor:
        try:
            return request.anchor({**examples.get(id_, {}), **changes}, include_missing)
        except InvalidArgument as error:
            place = f"With the case {show(id_)}: " if ids[1:] else ""
            raise InvalidArgument(f"{place}{error}", error.field) from None

    return CheckedQuery(
        [anchor(id_, changes) for id_ in like] or [request.anchor(changes, include_missing)],
        [anchor(id_, {}) for id_ in unlike],
        () if may_be_hits else positions,
        examples,
    )


def _stored(request: CheckedRequest, ids: Sequence[str]) -> _Stored:
    positions = request.cases.positions_of(ids, request.name, "like")
    names = request.example_attributes or request.distance.schema.attributes
    columns = request.cases.select(positions).all_values(list(names))
    cases = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    return dict(zip(ids, zip(positions.tolist(), cases or repeat({}), strict=False), strict=True))
