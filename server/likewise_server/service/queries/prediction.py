"""Prediction: the solution that the nearest solved cases suggest."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from likewise_server.cases.soft_constraints import SoftConstraint
from likewise_server.engine.state import CaseBase
from likewise_server.errors import FailedPrecondition, InvalidArgument, show
from likewise_server.reuse.calibration import Uncertainty
from likewise_server.reuse.estimates import Estimate, WeightedHits
from likewise_server.reuse.held_out import nearest_distances
from likewise_server.reuse.methods import default_k, method_for
from likewise_server.reuse.neighbours import Neighbours
from likewise_server.runtime.pacing import paced
from likewise_server.search import merge
from likewise_server.search.request import Query, Results
from likewise_server.service.queries import reads
from likewise_server.service.queries.calibrations import Calibrations
from likewise_server.service.queries.retrieval import Retrieval, Retrieved, retrieve

_NO_HITS = WeightedHits(np.zeros(0)), Estimate(None, np.zeros(0), {})


class Prediction(NamedTuple):
    method: str
    hits: Retrieved
    weighing: WeightedHits
    estimate: Estimate
    doubt: Uncertainty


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
    retrieval: Retrieval,
    method_name: str = "",
    coverage: float | None = None,
) -> Iterator[Prediction]:
    """One for each query, all from one snapshot and one model."""
    solved, options = {solution_of(base): {"$exists": True}}, retrieval.options
    if coverage is not None:
        check_coverage(coverage)
    version = base.version(retrieval.profile, retrieval.model)
    snapshot = base.snapshot(version)
    if options.weights is not None:
        snapshot = snapshot._replace(distance=snapshot.distance.with_weights(options.weights))
    method = method_for(snapshot.distance, method_name)
    calibrations = Calibrations(base, version, snapshot, options)
    if options.k is None and options.radius is None:
        options = options._replace(k=default_k(snapshot.distance))
    where = solved if retrieval.where is None else {"$and": [solved, retrieval.where]}
    asked = retrieval._replace(options=options._replace(keep_queries=True), where=where)
    found = retrieve(base, queries, asked, version)
    each = Neighbours.of_each(base.cases, found.results, found.cases)
    for query, neighbours, hits in paced(zip(queries, each, _split(found), strict=True)):
        (weighing, estimate), doubt = _NO_HITS, Uncertainty()
        if hits.ids:
            weighing = method.weigh(neighbours)
            estimate = method.estimate(neighbours, weighing)
        anchors = neighbours.anchors
        if hits.ids and coverage and (calibration := calibrations.for_query(anchors, method_name)):
            nearest = neighbours.distances
            wishes = [name for name, value in anchors[0].items() if type(value) is SoftConstraint]
            if wishes or not snapshot.distance.model.has_distance:
                query = query._replace(values={**query.values, **dict.fromkeys(wishes)}, unlike=())
                among = options._replace(where=reads.filter_of(base, where))
                nearest = nearest_distances(snapshot, [query], among)
            doubt = calibration.doubt(estimate, float(nearest.min()), coverage)
        yield Prediction(method.name, hits, weighing, method.reported(estimate), doubt)


def _split(found: Retrieved) -> Iterator[Retrieved]:
    """Each query's own part."""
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
