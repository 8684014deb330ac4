"""Answers as one batch those calls of a bundle that differ only in their queries."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from likewise.v1 import bundles_pb2 as pb
from likewise.v1.reuse_pb2 import PredictResponse
from likewise_server.api.rpc.retrieval import (
    RetrievalCalls,
    read_query,
    read_retrieval,
    with_fields,
)
from likewise_server.api.rpc.reuse import predictions, write_prediction
from likewise_server.errors import Error
from likewise_server.search.request import Query
from likewise_server.service.queries.pages import cursors_after
from likewise_server.service.queries.retrieval import most_at_once, retrieve
from likewise_server.service.service import Service

_OWN_FIELDS = ("query", "like", "more_like")


class Batch(NamedTuple):
    """Calls of one kind, by their places in the bundle. A lone one needs no `queries`."""

    kind: str
    places: Sequence[int]
    queries: Sequence[Query] = ()


class Batching:
    def __init__(self, service: Service) -> None:
        self._journal, self._retrievals = service.journal, RetrievalCalls(service)

    def batches(self, bundle: pb.BundleRequest) -> Iterator[Batch]:
        alike: dict[tuple[str, bytes], list[int]] = {}
        for place, call in enumerate(bundle.calls):
            kind = str(call.WhichOneof("request"))
            if kind == "retrieve" and (call.retrieve.after or not bundle.batched):
                yield Batch(kind, [place])
            else:
                alike.setdefault((kind, _options(getattr(call, kind))), []).append(place)
        for (kind, _), places in alike.items():
            requests, size, queries = [getattr(bundle.calls[p], kind) for p in places], 1, []
            if places[1:]:
                with suppress(Error):  # alone, each will say what is wrong
                    base = self._journal.state.case_base(bundle.case_base)
                    queries = [read_query(request, request.unlike) for request in requests]
                    read = with_fields if kind == "retrieve" else read_retrieval
                    size = max(most_at_once(base, queries, read(requests[0])), 1)
            for start in range(0, len(places), size):
                yield Batch(kind, places[start : start + size], queries[start : start + size])

    def answer(self, batch: Batch, request: Any) -> list[pb.Outcome | pb.BatchOutcome]:
        """`request` is that of any of its calls."""
        state, (kind, places, queries) = self._journal.state, batch
        base = state.case_base(request.case_base)
        if kind == "retrieve":
            found = retrieve(base, queries, retrieval := with_fields(request, paged=True))
            hits = self._retrievals.batch_response(found, state.revision, request)
            cursors = cursors_after(state, base, queries, retrieval, found)
            return [pb.BatchOutcome(places=places, batch=hits, cursors=cursors)]
        outcomes: list[pb.Outcome | pb.BatchOutcome] = []
        for place, prediction in zip(places, predictions(base, [*queries], request), strict=True):
            outcome = pb.Outcome(place=place, predict=PredictResponse(revision=state.revision))
            write_prediction(outcome.predict, prediction, request)
            outcomes.append(outcome)
        return outcomes


def _options(request: Any) -> bytes:
    options = type(request)()
    options.CopyFrom(request)
    for name in _OWN_FIELDS:
        options.ClearField(name)
    return options.SerializeToString(deterministic=True)  # type: ignore[no-any-return]
