"""The calls that answer queries."""

from collections.abc import Iterable
from typing import Any

from likewise.v1 import retrieval_pb2 as pb
from likewise.v1.reuse_pb2 import BatchPredictRequest, EvaluateRequest, PredictRequest
from likewise_server.api.values import (
    read_batch,
    read_json,
    read_values,
    write_columns,
    write_value,
    write_values,
)
from likewise_server.cases.batches import OMITTED, as_list
from likewise_server.errors import InvalidArgument
from likewise_server.pacing import paced
from likewise_server.search.request import Contribution, Options, Query
from likewise_server.service.queries.reads import as_rows
from likewise_server.service.queries.retrieval import Retrieval, Retrieved, retrieve
from likewise_server.service.service import Service


class RetrievalCalls:
    def __init__(self, service: Service) -> None:
        self._journal = service.journal

    def Retrieve(self, request: pb.RetrieveRequest) -> pb.RetrieveResponse:
        state = self._journal.state
        base = state.case_base(request.case_base)
        found = retrieve(base, [read_query(request)], _with_fields(request))
        response = pb.RetrieveResponse(
            model_version=found.model_version,
            approximate=found.results.approximate,
            truncated=found.results.truncated[0],
            revision=state.revision,
        )
        if request.columnar:
            write_hit_columns(response.columns, found)
            return response
        for place, (case_id, distance) in enumerate(
            zip(found.ids, found.results.hits.distances.tolist(), strict=True)
        ):
            hit = response.hits.add(id=case_id, distance=distance, similarity=max(0, 1 - distance))
            write_values(hit.case, {name: values[place] for name, values in found.cases.items()})
            if found.results.explanations:
                _write_contributions(hit.explanation, found.results.explanations[place])
        return response

    def BatchRetrieve(self, request: pb.BatchRetrieveRequest) -> pb.BatchRetrieveResponse:
        queries = read_queries(request)
        state = self._journal.state
        base = state.case_base(request.case_base)
        found = retrieve(base, queries, _with_fields(request))
        response = pb.BatchRetrieveResponse(
            hit_counts=found.results.hits.counts.tolist(),
            model_version=found.model_version,
            approximate=found.results.approximate,
            truncated=found.results.truncated,
            revision=state.revision,
        )
        write_hit_columns(response.columns, found)
        return response


def read_query(message: pb.Query | pb.RetrieveRequest | PredictRequest) -> Query:
    return Query(read_values(message.query), message.like if message.HasField("like") else None)


def read_queries(
    request: pb.BatchRetrieveRequest | BatchPredictRequest | EvaluateRequest,
) -> list[Query]:
    if request.queries and request.columns:
        raise InvalidArgument("Give either queries or columns, not both.", "columns")
    columns = {
        name: [None if value is OMITTED else value for value in as_list(values)]
        for name, values in read_batch(request.columns).items()
    }
    return [*map(read_query, paced(request.queries)), *map(Query, paced(as_rows(columns)))]


def read_retrieval(
    request: pb.RetrieveRequest | pb.BatchRetrieveRequest | PredictRequest | BatchPredictRequest,
    fields: list[str] | None = None,
    exact: bool = True,
) -> Retrieval:
    has = request.HasField
    options = Options(
        k=request.k if has("k") else None,
        radius=request.radius if has("radius") else None,
        boost=dict(request.boost) if request.boost else None,
        weights=dict(request.weights.values) if has("weights") else None,
        explain=request.explain,
        exact=exact,
    )
    where, model = read_json(request.where, "where"), request.model if has("model") else None
    return Retrieval(options, where, request.profile, model, fields)


def _with_fields(request: pb.RetrieveRequest | pb.BatchRetrieveRequest) -> Retrieval:
    fields = request.fields.names[:] if request.HasField("fields") else None
    return read_retrieval(request, fields, exact=not request.approximate)


def write_hit_columns(message: pb.HitColumns, found: Retrieved) -> None:
    message.ids.extend(found.ids)
    message.distances.extend(found.results.hits.distances.tolist())
    write_columns(message.cases, found.cases)
    for explanation in found.results.explanations:
        _write_contributions(message.explanations.add().contributions, explanation)


def _write_contributions(messages: Any, contributions: Iterable[Contribution]) -> None:
    for measure, query_value, case_value, distance, weight, share in contributions:
        message = messages.add(measure=measure, distance=distance, weight=weight, share=share)
        write_value(message.query_value, query_value)
        write_value(message.case_value, case_value)
