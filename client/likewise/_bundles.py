"""Sends the retrievals and predictions that wait for one case base as one message, a bundle.

A call waits only while other calls are under way. So a lone call never waits, and no call waits
for others to join it. All the rules are here, for both clients. The blocking and the async
connection only add how to wait, and how to read a stream of responses.
"""

import math
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any, Self

import grpc

from likewise._connection import Attempts, Connection
from likewise._errors import Refusal, timed_out, trailer
from likewise._hits import results_in
from likewise._plans import Rpc
from likewise.v1 import bundles_pb2 as pb

# The calls that may be bundled, each with its field in a BundledCall.
_FIELDS = {"Retrieve": "retrieve", "Predict": "predict"}
# A message that has been under way for this long counts as slow, and no call waits for it any more.
_PATIENCE_SECONDS, _PATIENCE_FOR_EACH_CALL = 0.01, 0.001
_MOST_CALLS = 64
# A replica is sent two lone calls or one bundle at a time, so a bundle takes both of its slots.
_SLOTS_OF_A_BUNDLE = 2
_CODES = {code.value[0]: code for code in grpc.StatusCode}


class BundlingConnection(Connection):
    """A connection that keeps a queue of calls for each case base."""

    def __init__(self, *settings: Any):
        super().__init__(*settings)
        self._queues: dict[str, Queue] = {}

    def queue_for(self, rpc: Rpc) -> "Queue | None":
        """The queue that the call must join, or None for a call that is never bundled."""
        if rpc.method not in _FIELDS:
            return None
        if (name := rpc.request.case_base) not in self._queues:
            self._queues.setdefault(name, Queue(name, len(self._addresses)))
        return self._queues[name]

    def dispatch(self, queue: "Queue") -> None:
        """Starts a thread or a task that sends the queue's `bundles`."""
        raise NotImplementedError


class QueuedCall:
    """One attempt at a call that may be bundled. Use it in a `with` block.

    The caller sleeps for each of the `waits`, or until `wake` is called. If there is no `reply`
    after that, the caller sends the call alone, still within the block.
    """

    def __init__(
        self,
        connection: BundlingConnection,
        queue: "Queue",
        attempts: Attempts,
        wake: Callable[[], object],
    ):
        self._connection, self._queue, self.attempts, self._wake = connection, queue, attempts, wake
        self._is_woken = False
        self._outcome: Any = None
        self.bundle: Bundle | None = None

    def __enter__(self) -> Self:
        self._patience = self._queue.join(self)
        return self

    def waits(self) -> Iterator[float | None]:
        """Yields the longest time for each sleep, where None sets no limit."""
        if not self._patience:
            return
        if self._patience < math.inf:
            left = self.attempts.time_left()
            yield self._patience if left is None else min(self._patience, left)
            if self._queue.is_first(self):
                self._connection.dispatch(self._queue)
        if not self._is_woken:
            yield self.attempts.time_left()
        if not self._is_woken:
            raise timed_out()

    def wake(self, outcome: Any = None) -> None:
        """Ends the wait with a reply or a failure. With neither, the call must go alone."""
        self._outcome, self._is_woken = outcome, True
        self._wake()

    def reply(self) -> Any:
        """The call's reply from its bundle, or None. A failure is raised as a lone call's is."""
        if isinstance(self._outcome, pb.Failure):
            raise Refusal(_CODES[self._outcome.code], self._outcome.message)
        return self._outcome

    def __exit__(self, *exception: object) -> None:
        if self._patience:
            is_bundle_due = not self._is_woken and self._queue.leave(self)
        else:
            is_bundle_due = self._queue.finish(self)
        if is_bundle_due:
            self._connection.dispatch(self._queue)


class Bundle:
    """Calls that travel together. Send it and deliver its responses in a `with` block.

    The block swallows a failure of the whole bundle. Each unanswered call then goes alone, and so
    gets the status and the retries of an ordinary call.
    """

    def __init__(self, queue: "Queue", calls: list[QueuedCall]):
        self._queue, self.unanswered = queue, dict(enumerate(calls))
        self._stream: Any = None
        self.is_next_due = False

    def __enter__(self) -> Self:
        return self

    def send(self, connection: BundlingConnection) -> Any:
        """Returns gRPC's stream of responses. Its deadline is the latest one of the calls."""
        if self._queue.has_backlog:
            connection.dispatch(self._queue)
        request, longest = pb.BundleRequest(case_base=self._queue.case_base, batched=True), 0.0
        for call in self.unanswered.values():
            rpc, left = call.attempts.rpc, call.attempts.time_left()
            request.calls.add(timeout_seconds=left, **{_FIELDS[rpc.method]: rpc.request})
            longest = max(longest, math.inf if left is None else left)
        attempts = Attempts(connection, Rpc("Bundle", request, longest))
        self._stream = connection.start(attempts, request)
        for call in self.unanswered.values():
            call.attempts.route = attempts.route
        return self._stream

    def deliver(self, response: pb.BundleResponse) -> None:
        for one in response.outcomes:
            self.unanswered.pop(one.place).wake(getattr(one, str(one.WhichOneof("result"))))
        for batch in response.batches:
            results = results_in(batch.batch)
            for place, result, cursor in zip(batch.places, results, batch.cursors, strict=True):
                result.cursor = cursor or None
                self.unanswered.pop(place).wake(result)

    def cancel_if_abandoned(self) -> None:
        calls = [*self.unanswered.values()]
        if self._stream and calls and not any(call.bundle for call in calls):
            self._stream.cancel()

    def __exit__(self, kind: object, failure: BaseException | None, traceback: object) -> bool:
        if (
            isinstance(failure, grpc.RpcError)
            and trailer(failure, "likewise-limit") == "bundle_calls"
        ):
            self._queue.most_calls = max(self._queue.most_calls // 2, 2)
        self.is_next_due = self._queue.finish(self)
        while self.unanswered:
            self.unanswered.popitem()[1].wake()
        return isinstance(failure, Exception)


class Queue:
    """The calls on one case base: the messages that are under way, and the calls that wait.

    Each replica has slots for two lone calls or for one bundle. With more at once, the replica's
    threads would only take the GIL from each other.
    """

    def __init__(self, case_base: str, replicas: int):
        self.case_base, self._slots = case_base, _SLOTS_OF_A_BUNDLE * replicas
        # Each message that is under way, with the time from which it counts as slow.
        self._sent: dict[QueuedCall | Bundle, float] = {}
        self._waiting: list[QueuedCall] = []
        self._lock = threading.Lock()
        self.most_calls, self._most_unanswered = _MOST_CALLS, _MOST_CALLS * replicas
        self.has_backlog = False  # The last bundle could not take all the calls that waited.

    def join(self, call: QueuedCall) -> float:
        """Returns the seconds after which the call must have a bundle sent, if none has been.

        With 0 the call goes alone at once. Only the first call that waits gets a finite time. That
        is enough to keep slow messages from holding up the queue.
        """
        with self._lock:
            patience = math.inf if self._waiting else self._seconds_until_free(1)
            if patience:
                self._waiting.append(call)
            else:
                self._sent[call] = time.monotonic() + _PATIENCE_SECONDS
            return patience

    def finish(self, message: QueuedCall | Bundle) -> bool:
        """Frees the slots of a message that has ended. Returns whether a bundle is now due."""
        with self._lock:
            del self._sent[message]
            has_slots = self.has_backlog or not self._seconds_until_free(_SLOTS_OF_A_BUNDLE)
            return has_slots and bool(self._waiting)

    def leave(self, call: QueuedCall) -> bool:
        """Removes a call that was cancelled or timed out. Returns whether a bundle is now due.

        A bundle is due if the call was the first, since no other waiting call would have one sent.
        """
        with self._lock:
            bundle, call.bundle = call.bundle, None
            was_first = self.is_first(call)
            if call in self._waiting:
                self._waiting.remove(call)
        if bundle:
            bundle.cancel_if_abandoned()
        return was_first

    def is_first(self, call: QueuedCall) -> bool:
        """Whether the call is the oldest of the calls that have not been sent yet."""
        return self._waiting[:1] == [call]

    def bundles(self) -> Iterator[Bundle]:
        """Yields the bundles for one thread or task to send, for as long as another is due."""
        while bundle := self._take():
            yield bundle
            if not bundle.is_next_due:
                return

    def _take(self) -> Bundle | None:
        """Bundles the oldest calls, unless too many are unanswered. A single call goes alone."""
        with self._lock:
            unanswered = sum(len(m.unanswered) for m in self._sent if isinstance(m, Bundle))
            count = self.most_calls if unanswered <= self._most_unanswered else 0
            calls, self._waiting[:count] = self._waiting[:count], []
            self.has_backlog = bool(self._waiting)
            if len(calls) > 1:
                patience = _PATIENCE_SECONDS + _PATIENCE_FOR_EACH_CALL * len(calls)
                self._sent[bundle := Bundle(self, calls)] = time.monotonic() + patience
                for call in calls:
                    call.bundle = bundle
                return bundle
        for call in calls:
            call.wake()
        return None

    def _seconds_until_free(self, slots: int) -> float:
        """The longest time until so many slots are free. A slow message gives up its slots."""
        taken = [
            slow_at
            for message, slow_at in self._sent.items()
            for _ in range(_SLOTS_OF_A_BUNDLE if isinstance(message, Bundle) else 1)
        ]
        if len(taken) + slots <= self._slots:
            return 0
        return max(sorted(taken, reverse=True)[self._slots - slots] - time.monotonic(), 0)
