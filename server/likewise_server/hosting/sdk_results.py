"""Makes the SDK's own objects of hits and predictions, which need no encoding within a process."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

import likewise
from likewise._hits import Batch, Hit, Origin, Result, make_hits, split_results, with_weights
from likewise._reuse import as_key
from likewise.v1.retrieval_pb2 import RetrieveRequest
from likewise.v1.reuse_pb2 import PredictRequest
from likewise_server.runtime.pacing import paced
from likewise_server.service.queries.comparables import Cited
from likewise_server.service.queries.pages import Pages
from likewise_server.service.queries.prediction import Prediction
from likewise_server.service.queries.retrieval import Retrieved


def as_results(pages: Pages, request: object) -> Result | Batch:
    found, revision, cursors = pages
    results = found.results
    origin = Origin(found.model_version, revision, results.approximate)
    if isinstance(request, RetrieveRequest):
        return Result(_hits(found), origin, results.truncated[0], cursors[0])
    counts = results.hits.counts.tolist()
    return Batch(split_results(_hits(found), counts, origin, results.truncated), revision)


def as_predictions(
    found: Iterable[Prediction], revision: int, request: object
) -> likewise.Prediction | Batch:
    if isinstance(request, PredictRequest):
        (prediction,) = found
        return _prediction(prediction, revision)
    return Batch([_prediction(each, revision) for each in paced(found)], revision)


def _hits(found: Retrieved) -> Iterator[Hit]:
    _, results, ids, cases = found
    explanations = [
        (measures, asked, values, weights, local.ravel().data, shares.ravel().data)
        for measures, asked, values, weights, local, shares, _ in results.explanations
    ]
    return make_hits(ids, results.hits.distances.tolist(), cases, explanations, results.novelties)


def _cited(make: Callable[[], Cited]) -> list[Hit]:
    found, weighing = make()
    return [*with_weights(_hits(found), weighing)]


def _prediction(found: Prediction, revision: int) -> likewise.Prediction:
    estimate, uncertainty = found.estimate, found.uncertainty
    return likewise.Prediction(
        value=estimate.value,
        method=found.method,
        shares={as_key(solution): share for solution, share in estimate.shares.values()},
        spread=estimate.spread,
        hits=partial(_cited, found.hits) if found.hits else [],  # type: ignore[arg-type]
        model_version=found.model_version,
        revision=revision,
        interval=uncertainty.interval,
        candidates=uncertainty.candidates,
        novelty=uncertainty.novelty,
        tied=found.tied,
        outliers=[*found.outliers],
        time=found.time,
    )
