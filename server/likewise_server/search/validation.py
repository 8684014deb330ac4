"""Checks a search's options and queries, and puts them in the form that the later steps read."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from likewise_server.arrays import Floats
from likewise_server.errors import InvalidArgument, show
from likewise_server.measures.local import Comparable
from likewise_server.measures.vectors import OnVectors
from likewise_server.models.distance import Distance, Part
from likewise_server.pacing import paced
from likewise_server.search.index.cases import Cases
from likewise_server.search.index.embedded import check_ready
from likewise_server.search.request import DEFAULT_K, Options, Query, Snapshot


class CheckedQuery(NamedTuple):
    given: Mapping[str, Any]  # as they were written, for explanations
    values: Comparable
    weights: Floats  # of each measure: they sum to 1, and are 0 for one that it does not use
    left_out: int  # the position of a case that is no hit, or -1


class CheckedRequest(NamedTuple):
    """A search whose options have been checked. Its queries are checked chunk by chunk."""

    name: str
    cases: Cases
    distance: Distance  # with the options' weights and boost
    options: Options
    k: int
    radius: float
    queries: Sequence[Query]

    @property
    def wants_all(self) -> bool:
        """Whether it asks for all cases within the radius, so that `k` is only a limit."""
        return self.options.k is None and self.options.radius is not None

    def parts(self, query: CheckedQuery) -> list[Part]:
        return self.distance.parts(query.values, self.options.include_missing)

    def may_be_approximate(self, query: CheckedQuery) -> bool:
        return any(p.weight and isinstance(p.measure, OnVectors) for p in self.parts(query))

    def check_hit_count(self, count: int) -> None:
        if self.options.limits:
            self.options.limits.check("reply_hits", count, "The reply would have {} or more hits")


def check_options(options: Options, query_count: int) -> None:
    """What can be checked without a case base."""
    k, radius, limits = options.k, options.radius, options.limits
    if k is not None and k < 1:
        raise InvalidArgument(f"k is {k}, but it must be at least 1.", "k")
    if radius is not None and not 0 <= radius < math.inf:
        raise InvalidArgument(f"radius is {radius}, but it must be finite and 0 or more.", "radius")
    if limits:
        limits.check("k", k or 0, "k is {}")
        limits.check("batch_queries", query_count, "The batch has {} queries")


def checked_request(
    snapshot: Snapshot, queries: Sequence[Query], options: Options
) -> CheckedRequest:
    check_options(options, len(queries))
    name, cases, distance = snapshot
    if options.weights is not None:
        distance = distance.with_weights(options.weights)
    if options.boost:
        distance = distance.boosted(options.boost)
    if options.radius is None:
        k, radius = options.k or DEFAULT_K, math.inf
    else:
        most = options.limits.range_hits if options.limits else cases.count
        k, radius = options.k or most, float(options.radius)
    return CheckedRequest(name, cases, distance, options, k, radius, queries)


def checked_queries(
    request: CheckedRequest, queries: Sequence[Query], start: int
) -> list[CheckedQuery]:
    """`start` is the place of the first of them in its batch."""
    distance, examples, checked = request.distance, _examples(request, queries), []
    for number, (given, like) in enumerate(paced(queries), start + 1):
        try:
            if like is not None and given:
                raise InvalidArgument(
                    f"Give either a query or like={show(like)}, not both.", "like"
                )
            given, left_out = (given, -1) if like is None else next(examples)
            values = distance.schema.comparable(given)
            weights = distance.weights_for(values, request.options.include_missing)
        except InvalidArgument as error:
            place = f"Query number {number}: " if len(request.queries) > 1 else ""
            raise InvalidArgument(f"{place}{error}", error.field) from None
        checked.append(CheckedQuery(given, values, weights, left_out))
    if distance.has_embeddings and checked:
        is_used = np.any([query.weights for query in checked], axis=0)
        check_ready(request.name, request.cases, dict(compress(distance.measures.items(), is_used)))
    return checked


def _examples(
    request: CheckedRequest, queries: Sequence[Query]
) -> Iterator[tuple[dict[str, Any], int]]:
    """The values and the position of each case that a query is to be like, read together."""
    ids = [query.like for query in queries if query.like is not None]
    positions = request.cases.positions_of(ids, request.name, "like")
    names = request.options.attributes or request.distance.schema.attributes
    columns = request.cases.select(positions).all_values(list(names))
    for row, position in enumerate(positions.tolist()):
        yield {name: values[row] for name, values in columns.items()}, position
