"""The calls that answer queries."""

from collections.abc import Iterable, Sequence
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
from likewise_server.limits import current_limits
from likewise_server.pacing import paced
from likewise_server.search.request import Contribution, Options, Query
from likewise_server.service.queries.pages import page
from likewise_server.service.queries.reads import as_rows
from likewise_server.service.queries.retrieval import Retrieval, Retrieved, compare, retrieve
from likewise_server.service.service import Service


class RetrievalCalls:
    def __init__(self, service: Service) -> None:
        self._journal = service.journal

    def Retrieve(self, request: pb.RetrieveRequest) -> pb.RetrieveResponse:
        query, retrieval = read_query(request, request.unlike), _with_fields(request)
        state, found, cursor = page(
            self._journal, request.case_base, query, retrieval, request.after
        )
        response = pb.RetrieveResponse(
            model_version=found.model_version,
            approximate=found.results.approximate,
            truncated=found.results.truncated[0],
            cursor=cursor or None,
            revision=state.revision,
        )
        if request.columnar:
            write_hit_columns(response.columns, found)
        else:
            for place in range(len(found.ids)):
                _write_hit(response.hits.add(), found, place)
        return response

    def Compare(self, request: pb.CompareRequest) -> pb.CompareResponse:
        state, options = self._journal.state, Options(**_weighing(request))
        retrieval = Retrieval(options, None, request.profile, read_model(request))
        found = compare(
            state.case_base(request.case_base), read_query(request), request.id, retrieval
        )
        response = pb.CompareResponse(model_version=found.model_version, revision=state.revision)
        _write_hit(response.hit, found, 0)
        return response

    def BatchRetrieve(self, request: pb.BatchRetrieveRequest) -> pb.BatchRetrieveResponse:
        queries = read_queries(request, request.unlike)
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


def read_query(
    message: pb.Query | pb.RetrieveRequest | pb.CompareRequest | PredictRequest,
    unlike: Sequence[str] = (),
) -> Query:
    like = [message.like] if message.HasField("like") else []
    return Query.of(read_values(message.query), [*like, *message.more_like], [*unlike])


def read_queries(
    request: pb.BatchRetrieveRequest | BatchPredictRequest | EvaluateRequest,
    unlike: Sequence[str] = (),
) -> list[Query]:
    if request.queries and request.columns:
        raise InvalidArgument("Give either queries or columns, not both.", "columns")
    current_limits().check("examples", len(unlike := [*unlike]), "A query has {} examples")
    columns = {name: as_list(values) for name, values in read_batch(request.columns).items()}
    rows = as_rows(columns)
    if any(column.omitted for column in request.columns):
        rows = [
            {name: value for name, value in row.items() if value is not OMITTED} for row in rows
        ]
    return [
        *(read_query(each, [*each.unlike, *unlike]) for each in paced(request.queries)),
        *(Query.of(row, (), unlike) for row in paced(rows)),
    ]


def read_model(request: Any) -> int | None:
    return request.model if request.HasField("model") else None


def read_retrieval(
    request: pb.RetrieveRequest | pb.BatchRetrieveRequest | PredictRequest | BatchPredictRequest,
    fields: list[str] | None = None,
    **more: Any,
) -> Retrieval:
    has = request.HasField
    options = Options(
        k=request.k if has("k") else None,
        radius=request.radius if has("radius") else None,
        explain=request.explain,
        **_weighing(request),
        **more,
    )
    where = read_json(request.where, "where")
    return Retrieval(options, where, request.profile, read_model(request), fields)


def _weighing(request: Any) -> dict[str, Any]:
    return {
        "boost": dict(request.boost) if request.boost else None,
        "weights": dict(request.weights.values) if request.HasField("weights") else None,
    }


def _with_fields(request: pb.RetrieveRequest | pb.BatchRetrieveRequest) -> Retrieval:
    return read_retrieval(
        request,
        request.fields.names[:] if request.HasField("fields") else None,
        exact=not request.approximate,
        distinct=request.distinct if request.HasField("distinct") else None,
        diversity=request.diversity,
    )


def _write_hit(hit: pb.Hit, found: Retrieved, place: int) -> None:
    hit.id, hit.distance = found.ids[place], found.results.hits.distances[place]
    hit.similarity = max(0, 1 - hit.distance)
    write_values(hit.case, {name: values[place] for name, values in found.cases.items()})
    if found.results.explanations:
        _write_contributions(hit.explanation, found.results.explanations[place])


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
