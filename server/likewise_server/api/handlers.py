"""Joins each call of the contract to its method, with error mapping and metrics around it."""

import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

import grpc
from google.protobuf import message_factory

from likewise.v1 import likewise_pb2
from likewise_server.api.metrics import Metrics
from likewise_server.api.statuses import status_of
from likewise_server.deadlines import caller_waits

SERVICE = likewise_pb2.DESCRIPTOR.services_by_name["Likewise"]

_Method = Callable[[Any, grpc.ServicerContext], Any]


def handlers(adapters: Sequence[object], metrics: Metrics) -> dict[str, Any]:
    """A handler for each call, from the adapter that has a method of its name."""
    table: dict[str, Any] = {}
    for call in SERVICE.methods:
        (method,) = (getattr(a, call.name) for a in adapters if hasattr(a, call.name))
        guard = _Guard(call.name, method, metrics)
        codecs = (
            message_factory.GetMessageClass(call.input_type).FromString,
            message_factory.GetMessageClass(call.output_type).SerializeToString,
        )
        if call.server_streaming:
            table[call.name] = grpc.unary_stream_rpc_method_handler(guard.stream, *codecs)
        elif call.client_streaming:
            table[call.name] = grpc.stream_unary_rpc_method_handler(guard.call, *codecs)
        else:
            table[call.name] = grpc.unary_unary_rpc_method_handler(guard.call, *codecs)
    return table


class _Guard:
    def __init__(self, name: str, method: _Method, metrics: Metrics) -> None:
        self._name, self._method, self._calls = name, method, metrics.calls
        self._successes = metrics.calls.labels(name, "OK")
        self._durations = metrics.durations.labels(name)

    def call(self, request: Any, context: grpc.ServicerContext) -> Any:
        started = time.perf_counter()
        caller_waits.set(context.is_active)
        try:
            response = self._method(request, context)
        except Exception as error:
            self._abort(error, context)
        finally:
            self._durations.observe(time.perf_counter() - started)
        self._successes.inc()
        return response

    def stream(self, request: Any, context: grpc.ServicerContext) -> Iterator[Any]:
        try:
            yield from self._method(request, context)
        except Exception as error:
            self._abort(error, context)
        self._successes.inc()

    def _abort(self, error: Exception, context: grpc.ServicerContext) -> NoReturn:
        status = status_of(error, self._name)
        self._calls.labels(self._name, status.code.name).inc()
        context.abort_with_status(status)
