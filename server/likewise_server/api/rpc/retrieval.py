"""The calls that answer queries."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from likewise.v1 import retrieval_pb2 as pb
from likewise.v1.reuse_pb2 import BatchPredictRequest, EvaluateRequest, PredictRequest
from likewise_server.api.rpc.hits import hit_messages, response_to
from likewise_server.api.values import optional, read_batch, read_json, read_values
from likewise_server.engine.state import CaseBase
from likewise_server.errors import InvalidArgument
from likewise_server.runtime.limits import current_limits
from likewise_server.runtime.pacing import paced
from likewise_server.search.request import FIRST_PAGE, Options, Queries, Query, Rank, queries_in
from likewise_server.service.queries.pages import Pages, next_page, pages_of
from likewise_server.service.queries.retrieval import Retrieval, compare, retrieve
from likewise_server.service.service import Service

Values = Mapping[str, Any]


class RetrievalCalls:
    """`encode` turns the hits into the reply for a request, which is normally a message."""

    def __init__(self, service: Service, encode: Callable[[Pages, Any], Any] = response_to) -> None:
        self._journal, self._encode = service.journal, encode

    def Retrieve(self, request: pb.RetrieveRequest, values: Values | None = None) -> Any:
        """A caller in this process may pass `values` instead of encoding them as the query."""
        query, state = read_query(request, request.unlike, values), self._journal.state
        if request.after:
            options = read_retrieval_options(request)
            found = next_page(self._journal, request.case_base, query, options, request.after)
        else:
            base = state.case_base(request.case_base)
            found = pages_of(base, state.revision, retrieval_for(base, request), [query])
        return self._encode(found, request)

    def BatchRetrieve(self, request: pb.BatchRetrieveRequest, include_missing: bool = False) -> Any:
        """A caller in this process may have the queries' missing values count, as a case's do."""
        queries, state = read_queries(request, request.unlike), self._journal.state
        if include_missing:
            queries = [query._replace(include_missing=True) for query in queries]
        base = state.case_base(request.case_base)
        found = retrieve(base, queries, read_retrieval_options(request))
        return self._encode(Pages(found, state.revision), request)

    def Compare(self, request: pb.CompareRequest) -> pb.CompareResponse:
        state, options = self._journal.state, Options(**_model_options(request))
        base = state.case_base(request.case_base)
        found = compare(base, read_query(request), request.id, options)
        (hit,) = hit_messages(found)
        return pb.CompareResponse(
            hit=hit, model_version=found.model_version, revision=state.revision
        )


def retrieval_for(base: CaseBase, request: pb.RetrieveRequest) -> Retrieval:
    def plan() -> Retrieval:
        return Retrieval.of(base, read_retrieval_options(request, FIRST_PAGE))

    return base.planned(options_key(request), plan)


def options_key(request: Any) -> tuple[type, bytes]:
    """A key that is equal for requests that differ only in their query's values and `like`."""
    options = type(request)()
    options.CopyFrom(request)
    for name in ("query", "like", "more_like"):
        options.ClearField(name)
    return type(request), options.SerializeToString(deterministic=True)


def read_query(
    message: pb.Query | pb.RetrieveRequest | pb.CompareRequest | PredictRequest,
    unlike: Sequence[str] = (),
    values: Values | None = None,
) -> Query:
    like = [message.like] if message.HasField("like") else []
    # The values are copied, since the caller may change them before it asks for a cursor.
    values = read_values(message.query) if values is None else {**values}
    return Query.of(values, like + message.more_like[:], unlike[:])


def read_queries(
    request: pb.BatchRetrieveRequest | BatchPredictRequest | EvaluateRequest,
    unlike: Sequence[str] = (),
) -> Queries:
    if request.queries and request.columns:
        raise InvalidArgument("Give either queries or columns, not both.", "columns")
    current_limits().check("examples", len(unlike := [*unlike]), "A query has {} examples")
    if request.columns:
        return queries_in(read_batch(request.columns), unlike)
    return [read_query(each, each.unlike[:] + unlike) for each in paced(request.queries)]


def read_options(request: Any, **more: Any) -> Options:
    """The options that retrievals and predictions share, together with any `more`."""
    return Options(
        k=optional(request, "k"),
        radius=optional(request, "radius"),
        where=read_json(request.where, "where"),
        earlier=request.earlier,
        within=read_json(request.within, "within"),
        exclude=request.exclude[:],
        explain=request.explain,
        **_model_options(request),
        **more,
    )


def read_retrieval_options(request: Any, after: Rank | None = None) -> Options:
    """All the options of a RetrieveRequest or a BatchRetrieveRequest."""
    return read_options(
        request,
        fields=request.fields.names[:] if request.HasField("fields") else None,
        exact=not request.approximate,
        distinct=optional(request, "distinct"),
        diversity=request.diversity,
        max_novelty=optional(request, "max_novelty"),
        after=after,
    )


def _model_options(request: Any) -> dict[str, Any]:
    """The options that choose the model and change its weights."""
    return {
        "profile": request.profile,
        "model": optional(request, "model"),
        "boost": dict(request.boost) if request.boost else None,
        "weights": dict(request.weights.values) if request.HasField("weights") else None,
    }
