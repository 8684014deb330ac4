"""The calls that answer queries."""

from collections.abc import Mapping, Sequence
from typing import Any

from likewise.v1 import retrieval_pb2 as pb
from likewise.v1.reuse_pb2 import BatchPredictRequest, EvaluateRequest, PredictRequest
from likewise_server.api.rpc.hits import hit_messages, write_hit_columns
from likewise_server.api.values import (
    read_batch,
    read_json,
    read_values,
)
from likewise_server.cases.batches import OMITTED, as_list
from likewise_server.errors import InvalidArgument
from likewise_server.runtime.limits import current_limits
from likewise_server.runtime.pacing import paced
from likewise_server.search.request import Options, Query
from likewise_server.service.queries.pages import page
from likewise_server.service.queries.reads import as_rows
from likewise_server.service.queries.retrieval import Retrieval, Retrieved, compare, retrieve
from likewise_server.service.service import Service

Values = Mapping[str, Any]


class RetrievalCalls:
    def __init__(self, service: Service) -> None:
        self._journal = service.journal

    def Retrieve(self, request: pb.RetrieveRequest, values: Values | None = None) -> Any:
        """`values` stand for the request's query, from a caller that had no need to encode it."""
        query, retrieval = (
            read_query(request, request.unlike, values),
            with_fields(request, paged=True),
        )
        state, found, cursor = page(
            self._journal, request.case_base, query, retrieval, request.after
        )
        fields = {
            "model_version": found.model_version,
            "approximate": found.results.approximate,
            "truncated": found.results.truncated[0],
            "cursor": cursor or None,
            "revision": state.revision,
        }
        if request.columnar:
            return self.with_columns(pb.RetrieveResponse, fields, found, request)
        return pb.RetrieveResponse(hits=hit_messages(found), **fields)  # type: ignore[arg-type]

    def Compare(self, request: pb.CompareRequest) -> pb.CompareResponse:
        state, options = self._journal.state, Options(**_weighing(request))
        retrieval = Retrieval(options, None, request.profile, read_model(request))
        found = compare(
            state.case_base(request.case_base), read_query(request), request.id, retrieval
        )
        (hit,) = hit_messages(found)
        return pb.CompareResponse(
            hit=hit, model_version=found.model_version, revision=state.revision
        )

    def BatchRetrieve(self, request: pb.BatchRetrieveRequest) -> Any:
        queries = read_queries(request, request.unlike)
        state = self._journal.state
        found = retrieve(state.case_base(request.case_base), queries, with_fields(request))
        return self.batch_response(found, state.revision, request)

    def batch_response(self, found: Retrieved, revision: int, request: Any) -> Any:
        fields = {
            "hit_counts": found.results.hits.counts.tolist(),
            "model_version": found.model_version,
            "approximate": found.results.approximate,
            "truncated": found.results.truncated,
            "revision": revision,
        }
        return self.with_columns(pb.BatchRetrieveResponse, fields, found, request)

    def with_columns(self, kind: Any, fields: Values, found: Retrieved, request: Any) -> Any:
        """A response of that kind, with the hits as its `columns`."""
        response = kind(**fields)
        write_hit_columns(response.columns, found, request)
        return response


def read_query(
    message: pb.Query | pb.RetrieveRequest | pb.CompareRequest | PredictRequest,
    unlike: Sequence[str] = (),
    values: Values | None = None,
) -> Query:
    like = [message.like] if message.HasField("like") else []
    values = read_values(message.query) if values is None else values
    return Query.of(values, like + message.more_like[:], unlike[:])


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
        *(read_query(each, each.unlike[:] + unlike) for each in paced(request.queries)),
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


def with_fields(
    request: pb.RetrieveRequest | pb.BatchRetrieveRequest, paged: bool = False
) -> Retrieval:
    return read_retrieval(
        request,
        request.fields.names[:] if request.HasField("fields") else None,
        exact=not request.approximate,
        distinct=request.distinct if request.HasField("distinct") else None,
        diversity=request.diversity,
        paged=paged,
    )
