"""Prediction: the solution that the nearest solved cases suggest."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from likewise_server.cases.scalars import is_missing
from likewise_server.cases.soft_constraints import SoftConstraint
from likewise_server.engine.state import CaseBase, Version
from likewise_server.errors import FailedPrecondition, InvalidArgument, show
from likewise_server.reuse.calibration import Uncertainty, vicinity_size
from likewise_server.reuse.estimates import Estimate, WeightedHits
from likewise_server.reuse.held_out import nearest_distances
from likewise_server.reuse.methods import default_k, method_for
from likewise_server.reuse.neighbours import Neighbours
from likewise_server.runtime.pacing import paced
from likewise_server.search import merge
from likewise_server.search.request import Options, Query, Results, Snapshot
from likewise_server.service.queries.calibrations import Calibrations
from likewise_server.service.queries.retrieval import Retrieved, retrieve
from likewise_server.service.queries.separations import Separations

_NO_HITS = WeightedHits(np.zeros(0)), Estimate(None, np.zeros(0), {})


class Prediction(NamedTuple):
    method: str
    hits: Retrieved
    weighted: WeightedHits
    estimate: Estimate
    uncertainty: Uncertainty
    tied: int  # how many cases are as near as the last hit
    time: Any  # the time that it is for, if any
    separations: Separations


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


def predict(
    base: CaseBase,
    queries: Sequence[Query],
    options: Options,
    method_name: str = "",
    coverage: float | None = None,
    version: Version | None = None,
) -> Iterator[Prediction]:
    """Yields a prediction for each query, all from one snapshot and one model.

    That is `version` or, without one, the model that `options` name.
    """
    solved = {solution_of(base): {"$exists": True}}
    if coverage is not None:
        check_coverage(coverage)
    version = base.predicting(version or base.version(options.profile, options.model))
    snapshot = base.snapshot(version)
    if options.weights is not None:
        snapshot = snapshot._replace(distance=snapshot.distance.with_weights(options.weights))
    method = method_for(snapshot.distance, method_name)
    calibrations = Calibrations(base, version, snapshot, options)
    if options.k is None and options.radius is None:
        options = options._replace(k=default_k(snapshot.distance))
    where = solved if options.where is None else {"$and": [solved, options.where]}
    options = options._replace(
        where=where, vicinity=vicinity_size(snapshot.distance) if coverage else 0
    )
    has_rules = options.earlier or (
        type(options.within) is dict and base.schema.time in options.within
    )
    if snapshot.distance.has_learned_solution or has_rules:
        queries = _dated(base, queries)
    found = retrieve(base, queries, options, version, keep_queries=True)
    results, columns = found.results, found.cases
    if coverage and results.vicinity:
        names = [solution_of(base), *method.attributes(snapshot.distance)]
        columns = base.cases.select(results.vicinity.positions).all_values(names)
    each = zip(
        queries,
        Neighbours.of_each(base.cases, results, columns, is_shown=True),
        _split(found),
        results.tied,
        strict=True,
    )
    separations, end = Separations.of(snapshot, results), 0
    for query, neighbours, hits, tied in paced(each):
        time = neighbours.anchors[0].get(base.schema.time or "")
        time = base.schema.time_at(time) if type(time) is float and not query.like[1:] else None
        apart = separations.at(slice(end, end := end + len(hits.ids)))
        if not hits.ids:
            yield Prediction(method.name, hits, *_NO_HITS, Uncertainty(), 0, time, apart)
            continue
        in_vicinity, uncertainty = method.weigh_vicinity(neighbours, len(hits.ids)), Uncertainty()
        weighted = in_vicinity.first(len(hits.ids))
        estimate = method.estimate(neighbours, weighted)
        if coverage:
            nearest = _nearest_distance(snapshot, query, options, neighbours)
            uncertainty = calibrations.uncertainty(
                neighbours, in_vicinity, estimate, nearest, method_name, coverage
            )
        estimate = method.reported(estimate)
        yield Prediction(method.name, hits, weighted, estimate, uncertainty, tied, time, apart)


def _dated(base: CaseBase, queries: Sequence[Query]) -> Sequence[Query]:
    """Gives the latest case's time to each query that asks for something, but has no time."""
    schema, time = base.schema, base.schema.time
    if not time or (number := base.cases.latest(time, solution_of(base))) is None:
        return queries
    latest = schema.time_at(number)

    def is_undated(query: Query) -> bool:
        if query.like:
            return time in query.values and is_missing(query.values[time])
        given = (name for name, value in query.values.items() if not is_missing(value))
        return is_missing(query.values.get(time)) and any(n in schema.compared for n in given)

    return [q._replace(values={**q.values, time: latest}) if is_undated(q) else q for q in queries]


def _nearest_distance(
    snapshot: Snapshot, query: Query, options: Options, neighbours: Neighbours
) -> float:
    """The distance that novelty goes by: a real number, and without the soft constraints."""
    constrained = [n for n, value in neighbours.anchors[0].items() if type(value) is SoftConstraint]
    if constrained or not snapshot.distance.model.has_distance:
        query = query._replace(values={**query.values, **dict.fromkeys(constrained)}, unlike=())
        with suppress(InvalidArgument):  # The query may have nothing but soft constraints.
            return float(nearest_distances(snapshot, [query], options)[0])
    return float(neighbours.distances[0])


def _split(found: Retrieved) -> Iterator[Retrieved]:
    """Splits the answer to a batch into one answer for each query."""
    results, end = found.results, 0
    if len(results.truncated) == 1:
        yield found
        return
    for place, hits in enumerate(merge.split(results.hits)):
        own = slice(end, end := end + len(hits.positions))
        part = Results(hits, [results.truncated[place]])
        part.explanations = results.explanations[place : place + 1]
        cases = {name: values[own] for name, values in found.cases.items()}
        yield Retrieved(found.model_version, part, found.ids[own], cases)
