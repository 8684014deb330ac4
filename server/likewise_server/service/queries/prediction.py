"""Prediction: the solution that the nearest solved cases suggest."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from likewise_server.cases.batches import OMITTED, as_list, is_blank
from likewise_server.cases.scalars import is_missing
from likewise_server.cases.soft_constraints import SoftConstraint
from likewise_server.engine.state import CaseBase, Version
from likewise_server.errors import FailedPrecondition, InvalidArgument, show
from likewise_server.kernels.arrays import Floats, Ints
from likewise_server.models.distance import Distance
from likewise_server.reuse.calibration import Uncertainty, vicinity_size
from likewise_server.reuse.estimates import NO_ESTIMATE, Estimate
from likewise_server.reuse.held_out import nearest_distances
from likewise_server.reuse.methods import Method, default_k, method_for
from likewise_server.reuse.neighbours import Neighbours
from likewise_server.search.pipeline import in_chunks
from likewise_server.search.queries import CheckedQueries
from likewise_server.search.request import Options, Queries, Query, QueryColumns, Results, Snapshot
from likewise_server.service.queries.calibrations import Calibrations
from likewise_server.service.queries.comparables import Cited, Comparables, Separations
from likewise_server.service.queries.replies import ReplySize
from likewise_server.service.queries.retrieval import Retrieval, count_search


class Prediction(NamedTuple):
    method: str
    model_version: int
    tied: int  # how many cases are as near as the last hit
    time: Any  # the time that it is for, if any
    estimate: Estimate = NO_ESTIMATE
    uncertainty: Uncertainty = Uncertainty()
    outliers: Sequence[str] = ()  # the ids of the hits that count little
    hits: Callable[[], Cited] | None = None  # None if there are none, or they are not wanted


def solution_of(base: CaseBase) -> str:
    if base.schema.solution is None or not base.fits:
        raise FailedPrecondition(
            f"Case base {show(base.name)} has no solution attribute. Name one in its schema."
        )
    return base.schema.solution


def check_coverage(coverage: float) -> None:
    if not 0 < coverage < 1:
        raise InvalidArgument(
            f"coverage is {coverage}, but it must lie between 0 and 1, as 0.9 does.", "coverage"
        )


class Predictor(NamedTuple):
    """All that predictions with the same options share, on one snapshot of a case base."""

    options: Options  # as they were given
    method_name: str
    coverage: float | None
    version: Version
    snapshot: Snapshot
    method: Method
    retrieval: Retrieval

    @classmethod
    def of(
        cls,
        base: CaseBase,
        options: Options,
        method_name: str = "",
        coverage: float | None = None,
        version: Version | None = None,
    ) -> "Predictor":
        """Plans under the model `version` or, without one, under the model that `options` name."""
        solved = {solution_of(base): {"$exists": True}}
        if coverage is not None:
            check_coverage(coverage)
        version = base.predicting(version or base.version(options.profile, options.model))
        snapshot = base.snapshot(version)
        if options.weights is not None:
            snapshot = snapshot._replace(distance=snapshot.distance.with_weights(options.weights))
        method = method_for(snapshot.distance, method_name)
        search = options._replace(
            k=default_k(snapshot.distance) if options.k is options.radius is None else options.k,
            where=solved if options.where is None else {"$and": [solved, options.where]},
            vicinity=vicinity_size(snapshot.distance) if coverage else 0,
        )
        retrieval = Retrieval.of(base, search, version)
        return cls(options, method_name, coverage, version, snapshot, method, retrieval)

    def predict(
        self, base: CaseBase, queries: Queries, hits: bool = True, *, is_watched: bool = True
    ) -> Iterator[Prediction]:
        """Yields a prediction for each query. They are computed on arrays, a chunk at a time."""
        options, (_, _, plan, fields, explained, _) = self.options, self.retrieval
        assert plan
        has_rules = options.earlier or (
            type(options.within) is dict and base.schema.time in options.within
        )
        if base.schema.time and (self.snapshot.distance.has_learned_solution or has_rules):
            queries = _dated(base, self.snapshot.distance, queries)
        if not hits:  # The reply has no hits to limit or explain.
            plan = plan._replace(request=plan.request.without_hits())
        admit, start = ReplySize(base, fields, explained).add_hits if hits else None, 0
        for checked, results in in_chunks(plan, queries, admit):
            if is_watched:
                count_search(base, results)
                self.retrieval.watch(base, checked, results.hits)
            given = queries[start : (start := start + len(checked))]
            yield from self._of_chunk(base, given, checked, results, with_hits=hits)

    def _of_chunk(
        self,
        base: CaseBase,
        given: Queries,
        queries: CheckedQueries,
        results: Results,
        *,
        with_hits: bool,
    ) -> Iterator[Prediction]:
        assert results.vicinity and self.retrieval.plan
        distance, version = self.retrieval.plan.request.distance, self.version.number
        vicinity, places = Neighbours.of(base.cases, distance, queries, results.vicinity)
        answers = (
            self._answers(base, given, results, vicinity, places, with_hits) if vicinity else ()
        )
        by_place = dict(zip(places.tolist(), answers, strict=True))
        for place, time in enumerate(_times(base, queries)):
            yield Prediction(
                self.method.name, version, results.tied[place], time, *by_place.get(place, ())
            )

    def _answers(
        self,
        base: CaseBase,
        given: Queries,
        results: Results,
        vicinity: Neighbours,
        places: Ints,
        with_hits: bool,
    ) -> Iterator[tuple[Estimate, Uncertainty, Sequence[str], Callable[[], Cited] | None]]:
        """The last fields of a `Prediction`, for the queries at `places`, which have hits."""
        method, hits = self.method, vicinity
        if results.hits is not results.vicinity:
            hits = vicinity.first(results.hits.counts[places])
        weighted, adjusted = method.weigh_vicinity(hits)
        estimates, weights = method.estimate(hits, weighted)
        uncertainties, comparables = [Uncertainty()] * len(places), None
        if self.coverage:
            calibrations = Calibrations(base, self.version, self.snapshot, self.options)
            nearest = self._nearest_distances(given, places.tolist(), vicinity)
            uncertainties = calibrations.uncertainties(
                vicinity, adjusted, estimates, nearest, self.method_name, self.coverage
            )
        if with_hits:
            found = self.retrieval.with_cases(base, results)
            comparables = Comparables(
                found, places, hits.starts, weighted, weights, Separations.of(hits)
            )
        for number, estimate in enumerate(estimates):
            outliers = []
            if estimate.outliers:
                own = hits.starts[number] + np.array(estimate.outliers)
                outliers = base.cases.select(hits.hits.positions[own]).ids()
            cited = comparables and partial(comparables.of_query, number)
            yield method.reported(estimate), uncertainties[number], outliers, cited

    def _nearest_distances(self, given: Queries, places: list[int], near: Neighbours) -> Floats:
        """The distances that novelty goes by: real numbers, and without the soft constraints."""
        found, has_distance = near.hits.distances[near.starts], near.distance.model.has_distance
        if near.queries.is_plain and has_distance:
            return found
        for number, (place, checked) in enumerate(zip(places, near.queries, strict=True)):
            soft = [n for n, v in checked.anchors[0].values.items() if type(v) is SoftConstraint]
            if soft or not has_distance:
                (query,) = given[place : place + 1]
                query = query._replace(values={**query.values, **dict.fromkeys(soft)}, unlike=())
                with suppress(InvalidArgument):  # The query may have nothing but soft constraints.
                    (found[number],) = nearest_distances(
                        self.snapshot, [query], self.retrieval.options
                    )
        return found


def _times(base: CaseBase, queries: CheckedQueries) -> list[Any]:
    """The time that each prediction is for, or None."""
    schema = base.schema
    if schema.attributes.get(schema.time or "") not in ("number", "datetime"):
        return [None] * len(queries)
    numbers = queries.numbers([schema.time or ""])[0]
    if not queries.is_plain:
        numbers[[len(query.anchors) > 1 for query in queries]] = np.nan
    return [schema.time_at(number) if number == number else None for number in numbers.tolist()]


def _dated(base: CaseBase, distance: Distance, queries: Queries) -> Queries:
    """Gives the latest case's time to each query that asks for something, but has no time."""
    schema, time = base.schema, base.schema.time
    if not time or (number := base.cases.latest(time, solution_of(base))) is None:
        return queries
    latest, reads = schema.time_at(number), [each.attributes for each in distance.measures.values()]

    def is_undated(query: Query) -> bool:
        if query.like:
            return time in query.values and is_missing(query.values[time])
        given = {name for name, value in query.values.items() if not is_missing(value)}
        return time not in given and any(given.issuperset(each) for each in reads)

    if isinstance(queries, QueryColumns):
        times = as_list(queries.values.get(time, [OMITTED] * len(queries)))
        if not any(map(is_missing if queries.like else is_blank, times)):
            return queries
        times = [latest if is_undated(q) else own for q, own in zip(queries, times, strict=True)]
        return QueryColumns({**queries.values, time: times}, queries.like)
    return [q._replace(values={**q.values, time: latest}) if is_undated(q) else q for q in queries]
