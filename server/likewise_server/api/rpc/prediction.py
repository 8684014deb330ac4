"""The calls that predict a solution."""

import json
from collections.abc import Callable, Iterable
from typing import Any

from likewise._reuse import prediction_in
from likewise.v1 import reuse_pb2 as pb
from likewise_server.api.rpc.hits import write_hit_columns
from likewise_server.api.rpc.retrieval import (
    Values,
    options_key,
    read_options,
    read_queries,
    read_query,
)
from likewise_server.api.values import optional, write_value
from likewise_server.engine.state import CaseBase
from likewise_server.reports.appraisals import appraisal, as_asked
from likewise_server.runtime.pacing import paced
from likewise_server.search.request import Query
from likewise_server.service.queries import reads
from likewise_server.service.queries.prediction import Prediction, Predictor
from likewise_server.service.service import Service

Request = pb.PredictRequest | pb.BatchPredictRequest


def response_to(
    found: Iterable[Prediction], revision: int, request: Request
) -> pb.PredictResponse | pb.BatchPredictResponse:
    if isinstance(request, pb.PredictRequest):
        (prediction,) = found
        write_prediction(response := pb.PredictResponse(revision=revision), prediction)
        return response
    batch = pb.BatchPredictResponse(revision=revision)
    for prediction in paced(found):
        write_prediction(batch.predictions.add(revision=revision), prediction)
    return batch


class PredictionCalls:
    """`encode` turns the predictions into the reply for a request, which is normally a message."""

    def __init__(
        self,
        service: Service,
        encode: Callable[[Iterable[Prediction], int, Request], Any] = response_to,
    ) -> None:
        self._journal, self._encode = service.journal, encode

    def Predict(self, request: pb.PredictRequest, values: Values | None = None) -> Any:
        state, query = self._journal.state, read_query(request, request.unlike, values)
        base = state.case_base(request.case_base)
        found = predictor_for(base, request).predict(base, [query])
        reply = self._encode(found, state.revision, request)
        if request.with_report:
            reply.report = json.dumps(_report(base, request, query, reply))
        return reply

    def BatchPredict(self, request: pb.BatchPredictRequest) -> Any:
        queries, state = read_queries(request, request.unlike), self._journal.state
        base = state.case_base(request.case_base)
        found = _predictor(base, request).predict(base, queries, optional(request, "hits", True))
        return self._encode(found, state.revision, request)


def predictor_for(base: CaseBase, request: pb.PredictRequest) -> Predictor:
    return base.planned(options_key(request), lambda: _predictor(base, request))


def _predictor(base: CaseBase, request: Request) -> Predictor:
    return Predictor.of(base, read_options(request), request.method, optional(request, "coverage"))


def _report(
    base: CaseBase, request: pb.PredictRequest, query: Query, reply: pb.PredictResponse
) -> dict[str, Any]:
    """It is made from the reply as the SDK reads it, which is what the command line has too."""
    examples = reads.as_rows(reads.get(base, query.like))
    how = read_options(request)._asdict() | {
        "like": query.like,
        "unlike": query.unlike,
        "coverage": optional(request, "coverage"),
    }
    asked = as_asked(query.values, examples)
    return appraisal(prediction_in(reply), base.name, reads.schema_of(base), asked, how)


def write_prediction(response: pb.PredictResponse, found: Prediction) -> None:
    response.method, response.model_version = found.method, found.model_version
    response.tied, estimate, doubt = found.tied, found.estimate, found.uncertainty
    write_value(response.value, estimate.value)
    for value, share in estimate.shares.values():
        write_value(response.votes.add(share=share).value, value)
    if estimate.spread is not None:
        response.spread = estimate.spread
    if doubt.interval:
        response.interval.low, response.interval.high = doubt.interval
    for value in doubt.candidates or ():
        write_value(response.candidates.add(), value)
    if doubt.novelty is not None:
        response.novelty = doubt.novelty
    if found.time is not None:
        write_value(response.time, found.time)
    if found.outliers:
        response.outliers.extend(found.outliers)
    response.hits.SetInParent()
    if found.hits:
        hits, weighing = found.hits()
        write_hit_columns(response.hits, hits)
        for field, values in weighing._asdict().items():
            getattr(response.hits, field).extend(values)
