"""Answers as one batch those calls of a bundle that differ only in their queries."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from likewise.v1 import bundles_pb2 as pb
from likewise.v1.reuse_pb2 import PredictResponse
from likewise_server.api.rpc.hits import batch_response
from likewise_server.api.rpc.prediction import predictor_for, write_prediction
from likewise_server.api.rpc.retrieval import (
    options_key,
    read_options,
    read_query,
    read_retrieval_options,
    retrieval_for,
)
from likewise_server.engine.journal import Journal
from likewise_server.errors import Error
from likewise_server.search.request import Query
from likewise_server.service.queries.pages import pages_of
from likewise_server.service.queries.retrieval import most_at_once


class Batch(NamedTuple):
    """Calls of one kind, given by their indices in the bundle. A lone call needs no `queries`."""

    kind: str
    places: Sequence[int]
    queries: Sequence[Query] = ()


def batches(journal: Journal, bundle: pb.BundleRequest) -> Iterator[Batch]:
    """Groups the bundle's calls. A call that cannot share a batch becomes a batch of one."""
    alike: dict[tuple[str, object], list[int]] = {}
    for place, call in enumerate(bundle.calls):
        kind = str(call.WhichOneof("request"))
        if kind == "retrieve" and (call.retrieve.after or not bundle.batched):
            yield Batch(kind, [place])
        else:
            alike.setdefault((kind, options_key(getattr(call, kind))), []).append(place)
    for (kind, _), places in alike.items():
        requests, size, queries = [getattr(bundle.calls[p], kind) for p in places], 1, []
        if places[1:]:
            # After an error each call is made alone, and then reports its own error.
            with suppress(Error):
                base = journal.state.case_base(bundle.case_base)
                queries = [read_query(request, request.unlike) for request in requests]
                read = read_retrieval_options if kind == "retrieve" else read_options
                size = max(most_at_once(base, queries, read(requests[0])), 1)
        for start in range(0, len(places), size):
            yield Batch(kind, places[start : start + size], queries[start : start + size])


def answer(journal: Journal, batch: Batch, request: Any) -> Sequence[pb.Outcome | pb.BatchOutcome]:
    """Answers all the calls of a batch. `request` is any one of them, and gives the options."""
    kind, places, queries = batch
    base = (state := journal.state).case_base(request.case_base)
    if kind == "retrieve":
        found = pages_of(base, state.revision, retrieval_for(base, request), queries)
        cursors = [cursor() if cursor else "" for cursor in found.cursors]
        return [pb.BatchOutcome(places=places, batch=batch_response(found), cursors=cursors)]
    outcomes = [
        pb.Outcome(place=place, predict=PredictResponse(revision=state.revision))
        for place in places
    ]
    each = predictor_for(base, request).predict(base, queries)
    for outcome, prediction in zip(outcomes, each, strict=True):
        write_prediction(outcome.predict, prediction)
    return outcomes
