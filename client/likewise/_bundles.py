"""Has the retrievals and predictions that wait on one case base travel as one message.

A call waits only while others are on their way, so a lone call never does, and nothing waits to be
joined. Like a plan, this does no I/O: the blocking and the async connection send the bundles.
"""

import math
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import grpc

from likewise._errors import Refusal
from likewise._hits import split
from likewise._plans import Rpc
from likewise.v1 import bundles_pb2 as pb

if TYPE_CHECKING:
    from likewise._connection import Attempts, Route

# A message that has been on its way for so long is slow, and holds no call back any longer.
_PATIENCE_SECONDS, _PATIENCE_FOR_EACH_CALL = 0.01, 0.001
FIELDS = {"Retrieve": "retrieve", "Predict": "predict"}  # of the calls that may be bundled

_MOST_CALLS = 64
_BUNDLE_ROOM = 2  # as a number of lone calls
_CODES = {code.value[0]: code for code in grpc.StatusCode}


@dataclass(slots=True, eq=False)
class Waiter:
    """A call that waits. If it is woken with no outcome, it is to go alone."""

    attempts: "Attempts"
    wake: Callable[[], object]
    outcome: Any = None  # its reply, or a failure
    bundle: "Bundle | None" = None

    def reply(self) -> Any:
        if isinstance(self.outcome, pb.Failure):
            raise Refusal(_CODES[self.outcome.code], self.outcome.message)
        return self.outcome


class Bundle:
    def __init__(self, waiters: list[Waiter]):
        self._waiters = dict(enumerate(waiters))
        self.call: Any = None  # gRPC's, once it is on its way

    def __len__(self) -> int:
        """The calls that are unanswered."""
        return len(self._waiters)

    def rpc(self, case_base: str) -> Rpc:
        """It has the latest of its calls' deadlines."""
        request, longest = pb.BundleRequest(case_base=case_base, batched=True), 0.0
        for waiter in self._waiters.values():
            rpc, left = waiter.attempts.rpc, waiter.attempts.time_left()
            request.calls.add(timeout_seconds=left, **{FIELDS[rpc.method]: rpc.request})
            longest = max(longest, math.inf if left is None else left)
        return Rpc("Bundle", request, longest)

    def note_route(self, route: "Route | None") -> None:
        for waiter in self._waiters.values():
            waiter.attempts.route = route

    def deliver(self, response: pb.BundleResponse) -> None:
        outcomes = {
            one.place: getattr(one, str(one.WhichOneof("result"))) for one in response.outcomes
        }
        for one in response.batches:
            outcomes.update(zip(one.places, _replies(one), strict=True))
        for place, outcome in outcomes.items():
            waiter = self._waiters.pop(place)
            waiter.outcome = outcome
            waiter.wake()

    def end(self) -> None:
        """If it has failed as a whole, each call finds out why by going alone, and is retried."""
        while self._waiters:
            self._waiters.popitem()[1].wake()

    def cancel_if_abandoned(self) -> None:
        waiters = [*self._waiters.values()]
        if self.call and waiters and not any(waiter.bundle for waiter in waiters):
            self.call.cancel()


def _replies(outcome: pb.BatchOutcome) -> Iterator[SimpleNamespace]:
    """Each as a RetrieveResponse of its own."""
    batch = outcome.batch
    shared = {name: getattr(batch, name) for name in ("model_version", "revision", "approximate")}
    each = split(batch.columns, batch.hit_counts), batch.truncated, outcome.cursors
    for hits, truncated, cursor in zip(*each, strict=True):
        yield SimpleNamespace(columns=hits, truncated=truncated, cursor=cursor, **shared)


class Queue:
    """The calls on one case base: the messages that are on their way, and the calls that wait.

    Each replica has room for two lone calls or one bundle. With more, its threads would only take
    the GIL from each other.
    """

    def __init__(self, case_base: str, replicas: int):
        self.case_base, self._room = case_base, _BUNDLE_ROOM * replicas
        self._sent: dict[Waiter | Bundle, float] = {}  # and from when each counts as slow
        self._waiting: list[Waiter] = []
        self._lock = threading.Lock()
        self.most_calls, self._most_unanswered = _MOST_CALLS, _MOST_CALLS * replicas
        self.is_overdue = False  # the last bundle has left calls behind

    def join(self, waiter: Waiter) -> float:
        """For how long the call waits for room, before it has a bundle sent regardless.

        With 0, it goes alone at once, and then `arrive`s. Only the first that waits sees to a
        bundle, so that slow messages do not hold the queue up: the others have no limit.
        """
        with self._lock:
            patience = math.inf if self._waiting else self._seconds_until_room(1)
            if patience:
                self._waiting.append(waiter)
            else:
                self._sent[waiter] = time.monotonic() + _PATIENCE_SECONDS
            return patience

    def arrive(self, message: Waiter | Bundle) -> bool:
        """Whether a bundle is due."""
        with self._lock:
            del self._sent[message]
            has_room = self.is_overdue or not self._seconds_until_room(_BUNDLE_ROOM)
            return has_room and bool(self._waiting)

    def is_first(self, waiter: Waiter) -> bool:
        """Of those that are still to be sent."""
        return self._waiting[:1] == [waiter]

    def take(self) -> Bundle | None:
        """It `arrive`s too. A single call is quicker alone, and a flood goes a part at a time."""
        with self._lock:
            unanswered = sum(len(each) for each in self._sent if isinstance(each, Bundle))
            count = self.most_calls if unanswered <= self._most_unanswered else 0
            waiters, self._waiting[:count] = self._waiting[:count], []
            self.is_overdue = bool(self._waiting)
            if len(waiters) > 1:
                patience = _PATIENCE_SECONDS + _PATIENCE_FOR_EACH_CALL * len(waiters)
                self._sent[bundle := Bundle(waiters)] = time.monotonic() + patience
                for waiter in waiters:
                    waiter.bundle = bundle
                return bundle
        for waiter in waiters:
            waiter.wake()
        return None

    def leave(self, waiter: Waiter) -> bool:
        """For a call that has ended unanswered. Whether a bundle is due, as it was the first."""
        with self._lock:
            bundle, waiter.bundle = waiter.bundle, None
            was_first = self.is_first(waiter)
            if waiter in self._waiting:
                self._waiting.remove(waiter)
        if bundle is not None:
            bundle.cancel_if_abandoned()
        return was_first

    def _seconds_until_room(self, needed: int) -> float:
        """At the latest: until enough of the messages count as slow."""
        taken = [
            slow_at
            for message, slow_at in self._sent.items()
            for _ in range(_BUNDLE_ROOM if isinstance(message, Bundle) else 1)
        ]
        if len(taken) + needed <= self._room:
            return 0
        return max(sorted(taken, reverse=True)[self._room - needed] - time.monotonic(), 0)
