"""The calls of the contract, within access control, limits, metrics and logs.

gRPC and HTTP both make their calls through here.
"""

import logging
import os
import re
import time
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

from likewise.v1 import likewise_pb2
from likewise_server.api.access import ANYONE, NOBODY, ROLES, Role, Tokens, caller
from likewise_server.api.freshness import Freshness
from likewise_server.api.methods import Method, carried_out
from likewise_server.api.places import Places
from likewise_server.api.statuses import Failure, failure_of
from likewise_server.engine.state import caller_sees
from likewise_server.runtime import log
from likewise_server.runtime.deadlines import caller_waits
from likewise_server.runtime.limits import Limits, limits_in_force

SERVICE = likewise_pb2.DESCRIPTOR.services_by_name["Likewise"]

_REQUEST_ID = re.compile(r"[\w.:-]{1,64}", re.ASCII)
_BUCKETS = [round(step * 10.0**power, 6) for power in range(-4, 2) for step in (1, 2.5, 5)]
_STREAMED = {method.name for method in SERVICE.methods if method.server_streaming}
_LONG_READS = {
    "BatchRetrieve",
    "BatchPredict",
    "Cluster",
    "FindDuplicates",
    "FindSuspects",
    "FindRedundant",
}

_is_spare: ContextVar[bool] = ContextVar("is_spare")  # the call's place is a spare one

Headers = Mapping[str, Any]
call_headers: ContextVar[Headers] = ContextVar("call_headers")


class CallMetrics:
    """Where calls are counted and timed."""

    def __init__(self, registry: CollectorRegistry) -> None:
        text = "Calls that have ended, by method and gRPC status name."
        self.calls = Counter("likewise_calls", text, ["method", "status"], registry=registry)
        name, text = "likewise_call_duration_seconds", "Time in the handler of a call, by method."
        self.durations = Histogram(name, text, ["method"], buckets=_BUCKETS, registry=registry)
        self.in_flight = Gauge("likewise_calls_in_flight", "Calls under way.", registry=registry)


class Call:
    def __init__(
        self,
        name: str,
        method: Method,
        places: Places,
        metrics: CallMetrics,
        tokens: Tokens | None,
        freshness: Freshness,
        limits: Limits,
    ) -> None:
        self._limits = limits
        self.name, self._method, self.freshness = name, method, freshness
        self._places, self._tokens, self._calls = places, tokens, metrics.calls
        self._is_read = ROLES[name] == Role.READ and name not in _LONG_READS
        self._successes = metrics.calls.labels(name, "OK")
        # These series start at 0, so that a rate over them shows the first failure.
        for status in ("INTERNAL", "RESOURCE_EXHAUSTED"):
            metrics.calls.labels(name, status)
        self._durations = metrics.durations.labels(name)
        self._logs_all = log.logger.isEnabledFor(logging.DEBUG)

    @contextmanager
    def guarded(
        self, headers: Headers, is_awaited: Callable[[], bool], count: int = 1
    ) -> Iterator[None]:
        """Admits, counts and times the call that runs in the block. Any error becomes a `Failure`.

        It runs before the request is decoded. `count` is more than 1 for calls of a bundle that run
        as one batch. If that batch fails, its calls are not counted, since each is then made alone.
        """
        started, allowed = time.perf_counter(), 0
        try:
            call_headers.set(headers)
            caller_waits.set(is_awaited)
            limits_in_force.set(self._limits)
            self.identify(headers)
            # A bundle is free, because each call in it counts against the rate limit.
            allowed = caller.get().allow(0 if self.name == "Bundle" else count)
            _is_spare.set(self._places.take(self._is_read))
            try:
                yield
            finally:
                self._places.give_back()
        except Exception as error:
            if count > 1:
                caller.get().allow(-allowed)
                raise failure_of(error) from None
            self._time(started, 1)
            raise self._failure(error, headers) from None
        self._time(started, count)
        self._successes.inc(count)
        for _ in range(count if self._logs_all else 0):
            log.debug("call", status="OK", **self._described(headers))

    def identify(self, headers: Headers) -> None:
        caller.set(NOBODY if self._tokens else ANYONE)
        if self._tokens:
            caller.set(self._tokens.identify(headers.get("authorization")))
        caller_sees.set(caller.get().sees)

    def authorise(self, request: object) -> None:
        caller.get().authorise(self.name, getattr(request, "case_base", None))

    def carry_out(self, request: object, headers: Headers, method: Method | None = None) -> Any:
        case_base = getattr(request, "case_base", None)
        self._places.enter_lane(case_base, self._is_read, _is_spare.get())
        try:
            self.freshness.ensure(headers)
            return carried_out(method or self._method, request)
        finally:
            self._places.leave_lane(case_base, self._is_read)

    def _time(self, started: float, count: int) -> None:
        seconds = time.perf_counter() - started
        for _ in range(0 if self.name in _STREAMED else count):
            self._durations.observe(seconds)

    def _failure(self, error: Exception, headers: Headers) -> Failure:
        """Counts and logs a failed call. The message is not logged, since it may quote a case."""
        described = self._described(headers)
        failure = failure_of(error, described["request_id"])
        self._calls.labels(self.name, failure.status).inc()
        if failure.status == "INTERNAL":
            frames = "".join(traceback.format_tb(error.__traceback__))
            log.error("call failed", **described, error=type(error).__name__, traceback=frames)
        else:
            log.info("call refused", status=failure.status, **described)
        return failure

    def _described(self, headers: Headers) -> dict[str, str]:
        given = str(headers.get("x-request-id", ""))
        request_id = given if _REQUEST_ID.fullmatch(given) else os.urandom(8).hex()
        return {"method": self.name, "request_id": request_id, "caller": caller.get().name}


def calls_of(
    methods: Mapping[str, Method],
    registry: CollectorRegistry,
    tokens: Tokens | None,
    freshness: Freshness,
    limits: Limits,
) -> dict[str, Call]:
    metrics = CallMetrics(registry)
    ordinary = Places("calls_in_flight", "This would be call {} at once", limits.spare_calls)
    metrics.in_flight.set_function(lambda: ordinary.taken)
    places = {
        "WatchModels": Places("watchers", "This would be watcher {}"),
        "Bundle": Places("calls_in_flight", "This would be bundle {} at once"),
    }
    return {
        name: Call(name, method, places.get(name, ordinary), metrics, tokens, freshness, limits)
        for name, method in methods.items()
    }
