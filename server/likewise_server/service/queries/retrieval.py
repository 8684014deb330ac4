"""Answering queries from one snapshot and one model."""

import math
import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from likewise_server import deadlines
from likewise_server.engine.state import CaseBase
from likewise_server.errors import InvalidArgument, show
from likewise_server.limits import current_limits
from likewise_server.measures.vectors import OnVectors
from likewise_server.models.distance import Distance, Part
from likewise_server.search.cases import Cases
from likewise_server.search.nearest import Neighbours, Search
from likewise_server.search.scan import gaps_to
from likewise_server.service.queries import reads

DEFAULT_K = 10

_RUN = 50  # queries of a batch that go to the kernel, and to one thread, together
_threads = ThreadPoolExecutor(os.cpu_count(), "batch")


class Query(NamedTuple):
    values: Mapping[str, Any]
    like: str | None = None


class Options(NamedTuple):
    k: int | None = None
    radius: float | None = None
    where: Any = None
    boost: Mapping[str, float] | None = None
    weights: Mapping[str, float] | None = None
    model: int | None = None
    fields: Sequence[str] | None = None
    explain: bool = False
    profile: str = ""
    exact: bool = True


class Contribution(NamedTuple):
    measure: str
    query_value: Any
    case_value: Any
    distance: float
    weight: float
    share: float


@dataclass
class Hits:
    """The hits of each query in turn: `counts` of them. Other lists have an entry for each hit."""

    model_version: int
    counts: list[int]
    truncated: list[bool]
    approximate: bool = False
    ids: list[str] = field(default_factory=list)
    distances: list[float] = field(default_factory=list)
    cases: reads.Columns = field(default_factory=dict)
    explanations: list[list[Contribution]] = field(default_factory=list)


def retrieve(
    base: CaseBase,
    queries: Sequence[Query],
    options: Options,
) -> Hits:
    k, radius = _limits(options)
    current_limits().check("k", k or 0, "k is {}")
    current_limits().check("batch_queries", len(queries), "The batch has {} queries")
    if not base.fits:
        return Hits(0, [0] * len(queries), [False] * len(queries))
    version = base.version(options.profile, options.model)
    distance = _adjusted(base.distance(version), options)
    fields = _fields(base, options.fields)
    search = Search(base.cases, reads.filter_of(base, options.where))
    hits = Hits(version.number, [], [])
    found = (
        None
        if options.explain or k is None
        else _directly(search, distance, queries, k, radius, hits)
    )
    if found is None:
        found = _one_by_one(base, search, distance, queries, k, radius, options, hits)
    base.activity["searched_cases"] += len(queries) * base.cases.count
    base.activity["scanned_cases"] += min(search.scanned, len(queries) * base.cases.count)
    if found:
        joined = found[0] if len(found) == 1 else map(np.concatenate, zip(*found, strict=True))
        positions, distances = joined
        selection = base.cases.select(positions)
        hits.ids, hits.distances = selection.ids(), distances.tolist()
        known = {**selection.all_values(fields), base.schema.id_column: hits.ids}
        hits.cases = {name: known[name] for name in fields}
    return hits


def _directly(
    search: Search, distance: Distance, queries: Sequence[Query], k: int, radius: float, hits: Hits
) -> list[Neighbours] | None:
    """None if the queries need more than the short way does, or one of them is at fault."""
    if (
        distance.plain is None
        or k * len(queries) > current_limits().reply_hits
        or any(q.like is not None for q in queries)
    ):
        return None

    def run(start: int) -> tuple[list[int], Neighbours] | None:
        values = [distance.schema.comparable(q.values) for q in queries[start : start + _RUN]]
        return search.directly(distance, values, k, radius)

    starts, answers = range(0, len(queries), _RUN), []
    try:
        # Leaving the loop early drops the map, which cancels the runs that have not begun.
        for answer in (_threads.map if starts[1:] else map)(run, starts):
            if answer is None:
                return None
            answers.append(answer)
            if starts[1:]:
                deadlines.check()
    except InvalidArgument:
        return None
    hits.counts = [count for counts, _ in answers for count in counts]
    hits.truncated = [False] * len(queries)
    return [neighbours for _, neighbours in answers]


def _one_by_one(
    base: CaseBase,
    search: Search,
    distance: Distance,
    queries: Sequence[Query],
    k: int | None,
    radius: float,
    options: Options,
    hits: Hits,
) -> list[Neighbours]:
    found: list[Neighbours] = []
    total = 0
    for number, query in enumerate(queries, 1):
        deadlines.check()
        try:
            values, left_out = _resolved(base, query)
            parts = distance.parts(base.schema.comparable(values))
        except InvalidArgument as error:
            place = f"Query number {number}: " if len(queries) > 1 else ""
            raise InvalidArgument(f"{place}{error}", error.field) from None
        # One hit more than a range returns tells whether it was cut short.
        positions, distances = search.nearest(
            distance, parts, k or current_limits().range_hits + 1, radius, left_out, options.exact
        )
        if not options.exact:
            hits.approximate |= any(p.weight and isinstance(p.measure, OnVectors) for p in parts)
        hits.truncated.append(k is None and len(positions) > current_limits().range_hits)
        if hits.truncated[-1]:
            positions, distances = positions[:-1], distances[:-1]
        found.append(Neighbours(positions, distances))
        hits.counts.append(len(positions))
        total += len(positions)
        current_limits().check("reply_hits", total, "The reply would have {} or more hits")
        if options.explain:
            hits.explanations += _explained(distance, parts, values, base.cases, found[-1])
    return found


def _limits(options: Options) -> tuple[int | None, float]:
    k, radius = options.k, options.radius
    if k is not None and k < 1:
        raise InvalidArgument(f"k is {k}, but it must be at least 1.", "k")
    if radius is None:
        return k or DEFAULT_K, math.inf
    if not 0 <= radius < math.inf:
        raise InvalidArgument(f"radius is {radius}, but it must be finite and 0 or more.", "radius")
    return k, radius


def _adjusted(distance: Distance, options: Options) -> Distance:
    if options.weights is not None:
        distance = distance.with_weights(options.weights)
    return distance.boosted(options.boost) if options.boost else distance


def _fields(base: CaseBase, fields: Sequence[str] | None) -> Sequence[str]:
    if fields is None:
        return [base.schema.id_column, *base.schema.attributes]
    for name in fields:
        if name != base.schema.id_column:
            base.schema.type_of(name, "The list of fields", "fields")
    return fields


def _resolved(base: CaseBase, query: Query) -> tuple[Mapping[str, Any], int]:
    """The query's values, and the position of the case to leave out of its hits."""
    if query.like is None:
        return query.values, -1
    if query.values:
        raise InvalidArgument(f"Give either a query or like={show(query.like)}, not both.", "like")
    positions = reads.positions_of(base, [query.like], "like")
    (case,) = reads.as_rows(reads.whole_cases(base, base.cases.select(positions)))
    return case, int(positions[0])


def _explained(
    distance: Distance,
    parts: Sequence[Part],
    query: Mapping[str, Any],
    cases: Cases,
    hits: Neighbours,
) -> list[list[Contribution]]:
    gaps, selection = gaps_to(distance, parts, cases, hits.positions), cases.select(hits.positions)
    shares = distance.shares(parts, gaps)
    if not distance.model.has_distance:  # its hits report their place, not that mean
        shares[:, [part.place for part in parts]] += 1e-12
        shares *= (hits.distances / shares.sum(axis=1))[:, None]
    explanations: list[list[Contribution]] = [[] for _ in hits.positions]
    for place, name, measure, _, weight in parts:
        asked = _one_or_list([query[attribute] for attribute in measure.attributes])
        rows = zip(*map(selection.values, measure.attributes), strict=True)
        for hit, values in enumerate(rows):
            local, share = float(gaps.local[hit, place]), float(shares[hit, place])
            explanations[hit].append(
                Contribution(name, asked, _one_or_list(values), local, weight, share)
            )
    return explanations


def _one_or_list(values: Sequence[Any]) -> Any:
    return values[0] if len(values) == 1 else list(values)
