"""Carries out the calls of a bundle, each as if it had come alone."""

import math
import time
from collections import deque
from collections.abc import Iterator, Mapping
from concurrent.futures import Executor
from contextlib import suppress
from contextvars import Context
from functools import partial
from queue import Empty, SimpleQueue

from likewise.v1 import bundles_pb2 as pb
from likewise_server.api.calls import Call, call_headers
from likewise_server.api.rpc.batching import Batch, answer, batches
from likewise_server.api.statuses import Failure, code_of
from likewise_server.api.values import optional
from likewise_server.engine.journal import Journal
from likewise_server.errors import InvalidArgument, show
from likewise_server.runtime import deadlines
from likewise_server.runtime.limits import current_limits
from likewise_server.service.service import Service

# Quick calls cost least if one thread makes them all and one response carries them. But after this
# time the outcomes so far are sent, so that no call waits long for another.
_PATIENCE_SECONDS = 0.01
_QUICK_CALLS = 5  # If fewer calls than this end in that time, the calls count as slow.
# A response ends at this size, since gRPC's clients take at most 4 MB by default.
_LARGE_BYTES = 1 << 20
_CALLS = {"retrieve": "Retrieve", "predict": "Predict"}


class BundleCalls:
    def __init__(self, service: Service, threads: Executor) -> None:
        self.calls: Mapping[str, Call] = {}
        self._journal, self._threads = service.journal, threads

    def Bundle(self, request: pb.BundleRequest) -> Iterator[pb.BundleResponse]:
        """Hands the calls to the server's threads, and streams their outcomes.

        It starts with one thread, and doubles their number for as long as the calls are slow.
        """
        current_limits().check("bundle_calls", len(request.calls), "The bundle has {} calls")
        for call in request.calls:
            _check(call, request.case_base)
        bundle, left, threads = _Bundle(request, self.calls, self._journal), len(request.calls), 0
        is_slow = True
        while left:
            for _ in range(min(threads or 1, len(bundle.waiting)) if is_slow else 0):
                self._threads.submit(Context().run, bundle.work)
                threads += 1
            bundle.wait(_PATIENCE_SECONDS)
            deadlines.check()
            before = left
            for response in bundle.responses():
                left -= len(response.outcomes) + sum(len(each.places) for each in response.batches)
                yield response
            is_slow = before - left < _QUICK_CALLS


def _check(call: pb.BundledCall, case_base: str) -> None:
    if not (kind := call.WhichOneof("request")):
        raise InvalidArgument("Each call of a bundle needs retrieve or predict.", "calls")
    request = getattr(call, kind)
    if request.case_base not in ("", case_base):
        raise InvalidArgument(
            f"The bundle is for {show(case_base)}, but a call in it names "
            f"{show(request.case_base)}.",
            "calls",
        )
    request.case_base = case_base


class _Bundle:
    def __init__(
        self, request: pb.BundleRequest, calls: Mapping[str, Call], journal: Journal
    ) -> None:
        self._began, self.waiting = time.monotonic(), deque(batches(journal, request))
        self._bundled, self._calls, self._journal = request.calls, calls, journal
        self._headers, self._is_awaited = call_headers.get(), deadlines.caller_waits.get()
        self._outcomes: deque[pb.Outcome | pb.BatchOutcome] = deque()
        self._idle_threads: SimpleQueue[None] = (
            SimpleQueue()
        )  # A thread puts an item here when it finds no call left to make.

    def work(self) -> None:
        while True:
            try:
                batch = self.waiting.popleft()
            except IndexError:
                return self._idle_threads.put(None)
            try:
                self._outcomes.extend(self._carry_out(batch))
            except Failure as failure:
                self._fail(batch, failure)

    def wait(self, seconds: float) -> None:
        with suppress(Empty):
            self._idle_threads.get(timeout=seconds)

    def responses(self) -> Iterator[pb.BundleResponse]:
        """Yields responses with the outcomes that have not been sent yet."""
        while self._outcomes:
            response, size = pb.BundleResponse(), 0
            while self._outcomes and size < _LARGE_BYTES:
                if isinstance(outcome := self._outcomes.popleft(), pb.Outcome):
                    response.outcomes.append(outcome)
                else:
                    response.batches.append(outcome)
                size += outcome.ByteSize() if self._outcomes else 0
            yield response

    def _carry_out(self, batch: Batch) -> list[pb.Outcome | pb.BatchOutcome]:
        kind, places, _ = batch
        call, request = self._calls[_CALLS[kind]], getattr(self._bundled[places[0]], kind)
        timeouts = (optional(self._bundled[p], "timeout_seconds", math.inf) for p in places)
        deadline = self._began + min(timeouts)

        def is_awaited() -> bool:
            return time.monotonic() < deadline and self._is_awaited()

        with call.guarded(self._headers, is_awaited, len(places)):
            call.authorise(request)
            deadlines.check()
            if places[1:]:
                return call.carry_out(request, self._headers, partial(answer, self._journal, batch))  # type: ignore[no-any-return]
            return [pb.Outcome(place=places[0], **{kind: call.carry_out(request, self._headers)})]

    def _fail(self, batch: Batch, failure: Failure) -> None:
        kind, places, _ = batch
        if places[1:]:  # Only one of the calls may be at fault, so each is made again alone.
            return self.waiting.extend(Batch(kind, [place]) for place in places)
        status = pb.Failure(
            code=code_of(failure).value[0],
            message=failure.message,
            field=failure.field,
            request_id=failure.request_id,
        )
        self._outcomes.append(pb.Outcome(place=places[0], failure=status))
