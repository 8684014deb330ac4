"""The gRPC port: the calls of the contract, health checks and reflection."""

from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NoReturn

import grpc
from google.protobuf import any_pb2
from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass
from google.rpc import error_details_pb2, status_pb2
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection
from grpc_status import rpc_status

from likewise_server.api.calls import SERVICE, Call, Headers
from likewise_server.api.listening import Listening
from likewise_server.api.statuses import Failure
from likewise_server.errors import InvalidArgument
from likewise_server.limits import LIMITS


class GrpcPort:
    def __init__(
        self,
        listening: Listening,
        calls: Mapping[str, Call],
        threads: ThreadPoolExecutor,
        *,
        is_replica: bool,
        is_worker: bool,
    ) -> None:
        options = [
            ("grpc.so_reuseport", is_worker),  # else a second server would share a busy port
            ("grpc.max_receive_message_length", LIMITS.message_bytes),
            ("grpc.keepalive_time_ms", 60_000),  # so that a vanished client's call ends
            ("grpc.http2.min_ping_interval_without_data_ms", 5000),  # clients do the same
            ("grpc.max_send_message_length", -1),
        ]
        if is_replica:  # a client looks for new replicas only when it has to connect again
            options.append(("grpc.max_connection_age_ms", 300_000))
        self._server = server = grpc.server(threads, options=options)
        handlers = {method.name: _handler(method, calls[method.name]) for method in SERVICE.methods}
        generic = grpc.method_handlers_generic_handler(SERVICE.full_name, handlers)
        server.add_generic_rpc_handlers([generic])
        self._health, self._is_ready = health.HealthServicer(), False
        health_pb2_grpc.add_HealthServicer_to_server(self._health, server)
        names = [SERVICE.full_name, health.SERVICE_NAME, reflection.SERVICE_NAME]
        reflection.enable_server_reflection(names, server)
        wanted, credentials = listening.address(listening.port), listening.credentials()
        with listening.binding(listening.port, "--port"):
            self.port = (
                server.add_secure_port(wanted, credentials)
                if credentials
                else server.add_insecure_port(wanted)
            )

    def start(self) -> None:
        self.set_health(is_ready=True)
        self._server.start()

    def set_health(self, *, is_ready: bool) -> None:
        """That of the service by its name. The server as a whole stays SERVING, as it lives."""
        if is_ready != self._is_ready:
            self._is_ready = is_ready
            status = health_pb2.HealthCheckResponse
            self._health.set(SERVICE.full_name, status.SERVING if is_ready else status.NOT_SERVING)

    def drain(self, seconds: float) -> None:
        self._health.enter_graceful_shutdown()
        self._server.stop(seconds).wait()


def _handler(method: MethodDescriptor, call: Call) -> Any:
    handler = _Handler(call, GetMessageClass(method.input_type))
    encode = GetMessageClass(method.output_type).SerializeToString
    if method.server_streaming:
        return grpc.unary_stream_rpc_method_handler(handler.stream, None, encode)
    if method.client_streaming:
        return grpc.stream_unary_rpc_method_handler(handler.reply, None, encode)
    return grpc.unary_unary_rpc_method_handler(handler.reply, None, encode)


class _Handler:
    """It gets a request as bytes, and decodes it only for a caller that has been let in."""

    def __init__(self, call: Call, request: Any) -> None:
        self._call, self._request = call, request

    def reply(self, sent: Any, context: grpc.ServicerContext) -> Any:
        headers = dict(context.invocation_metadata())
        try:
            with self._call.guarded(headers, context.is_active):
                if isinstance(sent, bytes):
                    return self._call.carry_out(self._admitted(sent), headers)
                return self._call.carry_out(self._admitted_stream(sent, headers), headers)
        except Failure as failure:
            _abort(failure, context)

    def stream(self, sent: bytes, context: grpc.ServicerContext) -> Iterator[Any]:
        headers = dict(context.invocation_metadata())
        try:
            with self._call.guarded(headers, context.is_active):
                request = self._admitted(sent)
                for response in self._call.carry_out(request, headers):
                    if self._call.name == "WatchModels":
                        self._admit_again(request, headers)
                    yield response
        except Failure as failure:
            _abort(failure, context)

    def _admitted(self, sent: bytes) -> Any:
        request = self._decoded(sent)
        self._call.authorise(request)
        return request

    def _admitted_stream(self, sent: Iterator[bytes], headers: Headers) -> Iterator[Any]:
        first = self._admitted(next(sent, b""))
        yield first
        yield from map(self._decoded, sent)
        self._admit_again(first, headers)

    def _admit_again(self, request: object, headers: Headers) -> None:
        """A stream may outlive its token."""
        self._call.identify(headers)
        self._call.authorise(request)

    def _decoded(self, data: bytes) -> Any:
        try:
            return self._request.FromString(data)
        except DecodeError:
            raise InvalidArgument(f"The message is not a valid {self._call.name}Request.") from None


def _abort(failure: Failure, context: grpc.ServicerContext) -> NoReturn:
    code = grpc.StatusCode[failure.status]
    status = status_pb2.Status(code=code.value[0], message=failure.message)
    if failure.field:
        violations = error_details_pb2.BadRequest()
        violations.field_violations.add(field=failure.field, description=failure.message)
        detail = any_pb2.Any()
        detail.Pack(violations)
        status.details.append(detail)
    trailers = rpc_status.to_status(status).trailing_metadata
    context.set_trailing_metadata((*trailers, ("x-request-id", failure.request_id)))
    context.abort(code, failure.message)
