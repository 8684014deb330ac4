"""Answers as one batch those calls of a bundle that differ only in their queries."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from likewise.v1 import bundles_pb2 as pb
from likewise.v1.reuse_pb2 import PredictResponse
from likewise_server.api.rpc.hits import batch_response
from likewise_server.api.rpc.retrieval import read_options, read_query, read_retrieval_options
from likewise_server.api.rpc.reuse import predictions, write_prediction
from likewise_server.engine.journal import Journal
from likewise_server.errors import Error
from likewise_server.search.request import FIRST_PAGE, Query
from likewise_server.service.queries.pages import pages
from likewise_server.service.queries.retrieval import most_at_once

_OWN_FIELDS = ("query", "like", "more_like")


class Batch(NamedTuple):
    """Calls of one kind, given by their indices in the bundle. A lone call needs no `queries`."""

    kind: str
    places: Sequence[int]
    queries: Sequence[Query] = ()


def batches(journal: Journal, bundle: pb.BundleRequest) -> Iterator[Batch]:
    """Groups the bundle's calls. A call that cannot share a batch becomes a batch of one."""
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
    if kind == "retrieve":
        options = read_retrieval_options(request, FIRST_PAGE)
        found = pages(journal, request.case_base, queries, options)
        hits = batch_response(found)
        return [pb.BatchOutcome(places=places, batch=hits, cursors=found.cursors)]
    state = journal.state
    outcomes = [
        pb.Outcome(place=place, predict=PredictResponse(revision=state.revision))
        for place in places
    ]
    each = predictions(state.case_base(request.case_base), [*queries], request)
    for outcome, prediction in zip(outcomes, each, strict=True):
        write_prediction(outcome.predict, prediction)
    return outcomes


def _options(request: Any) -> bytes:
    """Serialises the request without its query, as a key that is equal for equal options."""
    options = type(request)()
    options.CopyFrom(request)
    for name in _OWN_FIELDS:
        options.ClearField(name)
    return options.SerializeToString(deterministic=True)  # type: ignore[no-any-return]
