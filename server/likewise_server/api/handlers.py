"""Joins each call of the contract to its method, within access control, limits and metrics."""

import logging
import os
import re
import threading
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

import grpc
import structlog
from google.protobuf import message_factory
from google.protobuf.message import DecodeError

from likewise.v1 import likewise_pb2
from likewise_server.api.access import ANYONE, NOBODY, Tokens, caller
from likewise_server.api.metrics import Metrics
from likewise_server.api.statuses import status_of
from likewise_server.deadlines import caller_waits
from likewise_server.errors import InvalidArgument
from likewise_server.limits import LIMITS

log = structlog.get_logger()

SERVICE = likewise_pb2.DESCRIPTOR.services_by_name["Likewise"]

_REQUEST_ID = re.compile(r"[\w.:-]{1,64}", re.ASCII)

_Method = Callable[[Any, grpc.ServicerContext], Any]


class Gate:
    """Sheds a call at once rather than queue it, so that threads stay free for health checks."""

    def __init__(self, limit: str, what: str) -> None:
        self._limit, self._what, self._lock = limit, what, threading.Lock()
        self.inside = 0

    def __enter__(self) -> None:
        with self._lock:
            LIMITS.check(self._limit, self.inside + 1, self._what)
            self.inside += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self.inside -= 1


def handlers(adapters: Sequence[object], metrics: Metrics, tokens: Tokens | None) -> dict[str, Any]:
    """A handler for each call, from the adapter that has a method of its name."""
    table: dict[str, Any] = {}
    calls = Gate("calls_in_flight", "This would be call {} at once")
    watchers = Gate("watchers", "This would be watcher {}")
    metrics.in_flight.set_function(lambda: calls.inside)
    for call in SERVICE.methods:
        (method,) = (getattr(a, call.name) for a in adapters if hasattr(a, call.name))
        request = message_factory.GetMessageClass(call.input_type)
        gate = watchers if call.name == "WatchModels" else calls
        guard = _Guard(call.name, method, request, gate, metrics, tokens)
        encode = message_factory.GetMessageClass(call.output_type).SerializeToString
        if call.server_streaming:
            table[call.name] = grpc.unary_stream_rpc_method_handler(guard.stream, None, encode)
        elif call.client_streaming:
            table[call.name] = grpc.stream_unary_rpc_method_handler(guard.call, None, encode)
        else:
            table[call.name] = grpc.unary_unary_rpc_method_handler(guard.call, None, encode)
    return table


class _Guard:
    """It gets a request as bytes, and decodes it only for a caller that it has let in."""

    def __init__(
        self,
        name: str,
        method: _Method,
        request: Any,
        gate: Gate,
        metrics: Metrics,
        tokens: Tokens | None,
    ) -> None:
        self._name, self._method, self._request = name, method, request
        self._gate, self._tokens, self._calls = gate, tokens, metrics.calls
        self._successes = metrics.calls.labels(name, "OK")
        for status in ("INTERNAL", "RESOURCE_EXHAUSTED"):
            metrics.calls.labels(
                name, status
            )  # from 0, or an alert on its rate would miss the first
        self._durations = metrics.durations.labels(name)
        self._logs_all = log.is_enabled_for(logging.DEBUG)

    def call(self, sent: Any, context: grpc.ServicerContext) -> Any:
        started = time.perf_counter()
        try:
            self._identify(context)
            with self._gate:
                response = self._method(self._admitted(sent, context), context)
        except Exception as error:
            self._abort(error, context)
        finally:
            self._durations.observe(time.perf_counter() - started)
        self._succeed(context)
        return response

    def stream(self, sent: Any, context: grpc.ServicerContext) -> Iterator[Any]:
        try:
            self._identify(context)
            with self._gate:
                for response in self._method(self._admitted(sent, context), context):
                    if self._name == "WatchModels":  # it may outlive its token
                        self._identify(context)
                        self._admitted(sent, context)
                    yield response
        except Exception as error:
            self._abort(error, context)
        self._succeed(context)

    def _identify(self, context: grpc.ServicerContext) -> None:
        caller_waits.set(context.is_active)
        caller.set(NOBODY if self._tokens else ANYONE)
        if self._tokens:
            caller.set(
                self._tokens.identify(dict(context.invocation_metadata()).get("authorization"))
            )

    def _admitted(self, sent: bytes | Iterator[bytes], context: grpc.ServicerContext) -> Any:
        """The request, or the stream of them, once the caller may do what it asks."""
        if not isinstance(sent, bytes):
            return self._admitted_stream(sent, context)
        request = self._decoded(sent)
        caller.get().authorise(self._name, getattr(request, "case_base", None))
        return request

    def _admitted_stream(
        self, sent: Iterator[bytes], context: grpc.ServicerContext
    ) -> Iterator[Any]:
        first = self._admitted(next(sent, b""), context)
        yield first
        yield from map(self._decoded, sent)
        self._identify(context)  # an import may outlive its token
        caller.get().authorise(self._name, first.case_base)

    def _decoded(self, data: bytes) -> Any:
        try:
            return self._request.FromString(data)
        except DecodeError:
            raise InvalidArgument(f"The message is not a valid {self._name}Request.") from None

    def _succeed(self, context: grpc.ServicerContext) -> None:
        self._successes.inc()
        if self._logs_all:
            log.debug("call", status="OK", **self._described(context))

    def _abort(self, error: Exception, context: grpc.ServicerContext) -> NoReturn:
        """The log gets no message, since that may quote a case."""
        described = self._described(context)
        status = status_of(error, described["request_id"])
        self._calls.labels(self._name, status.code.name).inc()
        if status.code is grpc.StatusCode.INTERNAL:
            frames = "".join(traceback.format_tb(error.__traceback__))
            log.error("call failed", **described, error=type(error).__name__, traceback=frames)
        else:
            log.info("call refused", status=status.code.name, **described)
        context.set_trailing_metadata(
            (*status.trailing_metadata, ("x-request-id", described["request_id"]))
        )
        context.abort(status.code, status.details or "")

    def _described(self, context: grpc.ServicerContext) -> dict[str, str]:
        given = str(dict(context.invocation_metadata()).get("x-request-id", ""))
        request_id = given if _REQUEST_ID.fullmatch(given) else os.urandom(8).hex()
        return {"method": self._name, "request_id": request_id, "caller": caller.get().name}
