"""The calls of the contract, within access control, limits, metrics and logs.

gRPC and HTTP both make their calls through here.
"""

import logging
import os
import re
import threading
import time
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Protocol

import structlog
from prometheus_client import Counter, Gauge, Histogram

from likewise.v1 import likewise_pb2
from likewise_server.api.access import ANYONE, NOBODY, ROLES, Tokens, caller
from likewise_server.api.freshness import HEADER, Freshness
from likewise_server.api.statuses import Failure, failure_of
from likewise_server.deadlines import caller_waits
from likewise_server.limits import Limits, current_limits, limits_in_force

log = structlog.get_logger()

SERVICE = likewise_pb2.DESCRIPTOR.services_by_name["Likewise"]

_REQUEST_ID = re.compile(r"[\w.:-]{1,64}", re.ASCII)
_STREAMED = {method.name for method in SERVICE.methods if method.server_streaming}

Headers = Mapping[str, Any]


class CallMetrics(Protocol):
    """Where calls are counted and timed."""

    calls: Counter
    durations: Histogram
    in_flight: Gauge


class _Gate:
    """Sheds a call at once rather than queue it, so that threads stay free for health checks."""

    def __init__(self, limit: str, what: str) -> None:
        self._limit, self._what, self._lock = limit, what, threading.Lock()
        self.inside = 0

    def __enter__(self) -> None:
        with self._lock:
            current_limits().check(self._limit, self.inside + 1, self._what)
            self.inside += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self.inside -= 1


class Call:
    def __init__(
        self,
        name: str,
        method: Callable[[Any], Any],
        gate: _Gate,
        metrics: CallMetrics,
        tokens: Tokens | None,
        freshness: Freshness,
        limits: Limits,
    ) -> None:
        self._limits = limits
        self.name, self._method, self._freshness = name, method, freshness
        self._gate, self._tokens, self._calls = gate, tokens, metrics.calls
        self._successes = metrics.calls.labels(name, "OK")
        for status in ("INTERNAL", "RESOURCE_EXHAUSTED"):  # from 0, so a rate sees the first
            metrics.calls.labels(name, status)
        self._durations = metrics.durations.labels(name)
        self._logs_all = log.is_enabled_for(logging.DEBUG)

    @contextmanager
    def guarded(self, headers: Headers, is_awaited: Callable[[], bool]) -> Iterator[None]:
        """Admits a caller before its request is decoded. Any error leaves as a `Failure`."""
        started = time.perf_counter()
        try:
            caller_waits.set(is_awaited)
            limits_in_force.set(self._limits)
            self.identify(headers)
            with self._gate:
                yield
        except Exception as error:
            raise self._failure(error, headers) from None
        finally:
            if self.name not in _STREAMED:
                self._durations.observe(time.perf_counter() - started)
        self._successes.inc()
        if self._logs_all:
            log.debug("call", status="OK", **self._described(headers))

    def identify(self, headers: Headers) -> None:
        caller.set(NOBODY if self._tokens else ANYONE)
        if self._tokens:
            caller.set(self._tokens.identify(headers.get("authorization")))

    def authorise(self, request: object) -> None:
        caller.get().authorise(self.name, getattr(request, "case_base", None))

    def carry_out(self, request: object, headers: Headers) -> Any:
        self._freshness.ensure(headers.get(HEADER))
        return self._method(request)

    def _failure(self, error: Exception, headers: Headers) -> Failure:
        """The log gets no message, since that may quote a case."""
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
    adapters: Sequence[object],
    metrics: CallMetrics,
    tokens: Tokens | None,
    freshness: Freshness,
    limits: Limits,
) -> dict[str, Call]:
    """Each call, carried out by the adapter that has a method of its name."""
    ordinary = _Gate("calls_in_flight", "This would be call {} at once")
    watchers = _Gate("watchers", "This would be watcher {}")
    metrics.in_flight.set_function(lambda: ordinary.inside)
    calls = {}
    for name in ROLES:
        (method,) = (getattr(adapter, name) for adapter in adapters if hasattr(adapter, name))
        gate = watchers if name == "WatchModels" else ordinary
        calls[name] = Call(name, method, gate, metrics, tokens, freshness, limits)
    return calls
