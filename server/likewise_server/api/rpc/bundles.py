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
from likewise_server.api.rpc.batching import Batch, Batching
from likewise_server.api.statuses import Failure, code_of
from likewise_server.errors import InvalidArgument, show
from likewise_server.runtime import deadlines
from likewise_server.runtime.limits import current_limits
from likewise_server.service.service import Service

# Quick calls cost least in one thread and one reply. But no call waits long for another.
_PATIENCE_SECONDS = 0.01
_QUICK_CALLS = 5  # so many or more of them end in that time
_LARGE_BYTES = 1 << 20  # of a reply: gRPC's clients take 4 MB by default
_CALLS = {"retrieve": "Retrieve", "predict": "Predict"}


class BundleCalls:
    def __init__(self, service: Service, threads: Executor) -> None:
        self.calls: Mapping[str, Call] = {}
        self._batching, self._threads = Batching(service), threads

    def Bundle(self, request: pb.BundleRequest) -> Iterator[pb.BundleResponse]:
        """This thread only watches, and doubles the threads at work while the calls are slow."""
        current_limits().check("bundle_calls", len(request.calls), "The bundle has {} calls")
        for call in request.calls:
            _check(call, request.case_base)
        bundle, left, threads = _Bundle(request, self.calls, self._batching), len(request.calls), 0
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
        self, request: pb.BundleRequest, calls: Mapping[str, Call], batching: Batching
    ) -> None:
        self._began, self.waiting = time.monotonic(), deque(batching.batches(request))
        self._bundled, self._calls, self._batching = request.calls, calls, batching
        self._headers, self._is_awaited = call_headers.get(), deadlines.caller_waits.get()
        self._outcomes: deque[pb.Outcome | pb.BatchOutcome] = deque()
        self._rests: SimpleQueue[None] = SimpleQueue()  # a thread has found nothing left to do

    def work(self) -> None:
        while True:
            try:
                batch = self.waiting.popleft()
            except IndexError:
                return self._rests.put(None)
            try:
                self._outcomes.extend(self._carry_out(batch))
            except Failure as failure:
                self._fail(batch, failure)

    def wait(self, seconds: float) -> None:
        with suppress(Empty):
            self._rests.get(timeout=seconds)

    def responses(self) -> Iterator[pb.BundleResponse]:
        """With the outcomes that have come since the last ones."""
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
        deadline = self._began + min(_timeout(self._bundled[place]) for place in places)

        def is_awaited() -> bool:
            return time.monotonic() < deadline and self._is_awaited()

        with call.guarded(self._headers, is_awaited, len(places)):
            call.authorise(request)
            deadlines.check()
            if places[1:]:
                return call.carry_out(request, self._headers, partial(self._batching.answer, batch))  # type: ignore[no-any-return]
            return [pb.Outcome(place=places[0], **{kind: call.carry_out(request, self._headers)})]

    def _fail(self, batch: Batch, failure: Failure) -> None:
        kind, places, _ = batch
        if places[1:]:  # one of them may be at fault, so each has a turn of its own
            return self.waiting.extend(Batch(kind, [place]) for place in places)
        status = pb.Failure(
            code=code_of(failure).value[0],
            message=failure.message,
            field=failure.field,
            request_id=failure.request_id,
        )
        self._outcomes.append(pb.Outcome(place=places[0], failure=status))


def _timeout(call: pb.BundledCall) -> float:
    return call.timeout_seconds if call.HasField("timeout_seconds") else math.inf
