"""Each call as a gRPC handler: it decodes the request, and turns a failure into a status."""

from collections.abc import Iterator, Mapping
from typing import Any, NoReturn

import grpc
from google.protobuf import any_pb2
from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass
from google.rpc import error_details_pb2, status_pb2
from grpc_status import rpc_status

from likewise_server.api.calls import SERVICE, Call, Headers
from likewise_server.api.statuses import Failure, code_of
from likewise_server.errors import InvalidArgument


def service_handler(calls: Mapping[str, Call]) -> grpc.GenericRpcHandler:
    handlers = {method.name: _handler(method, calls[method.name]) for method in SERVICE.methods}
    return grpc.method_handlers_generic_handler(SERVICE.full_name, handlers)


def _handler(method: MethodDescriptor, call: Call) -> Any:
    handler = _Handler(call, GetMessageClass(method.input_type))
    encode = GetMessageClass(method.output_type).SerializeToString
    if method.server_streaming:
        return grpc.unary_stream_rpc_method_handler(handler.stream, None, encode)
    if method.client_streaming:
        return grpc.stream_unary_rpc_method_handler(handler.reply, None, encode)
    return grpc.unary_unary_rpc_method_handler(handler.reply, None, encode)


class _Handler:
    """Handles one method. It decodes a request's bytes only after the caller is admitted."""

    def __init__(self, call: Call, request: Any) -> None:
        self._call, self._request = call, request

    def reply(self, sent: Any, context: grpc.ServicerContext) -> Any:
        headers = self._begin(context)
        try:
            with self._call.guarded(headers, context.is_active):
                if isinstance(sent, bytes):
                    return self._call.carry_out(self._admitted(sent), headers)
                return self._call.carry_out(self._admitted_stream(sent, headers), headers)
        except Failure as failure:
            _abort(failure, context, self._call.freshness.reply_headers())

    def stream(self, sent: bytes, context: grpc.ServicerContext) -> Iterator[Any]:
        headers = self._begin(context)
        try:
            with self._call.guarded(headers, context.is_active):
                request = self._admitted(sent)
                for response in self._call.carry_out(request, headers):
                    if self._call.name == "WatchModels":
                        self._admit_again(request, headers)
                    yield response
        except Failure as failure:
            _abort(failure, context, self._call.freshness.reply_headers())

    def _begin(self, context: grpc.ServicerContext) -> Headers:
        """Marks the reply if it may be stale, and gives the request's headers."""
        if stale := self._call.freshness.reply_headers():
            context.set_trailing_metadata(tuple(stale.items()))
        return dict(context.invocation_metadata())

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
        """Checks the token again, since it may have been revoked while a stream was open."""
        self._call.identify(headers)
        self._call.authorise(request)

    def _decoded(self, data: bytes) -> Any:
        try:
            return self._request.FromString(data)
        except DecodeError:
            raise InvalidArgument(f"The message is not a valid {self._call.name}Request.") from None


def _abort(failure: Failure, context: grpc.ServicerContext, stale: Headers) -> NoReturn:
    code = code_of(failure)
    status = status_pb2.Status(code=code.value[0], message=failure.message)
    if failure.field and failure.status == "INVALID_ARGUMENT":
        violations = error_details_pb2.BadRequest()
        violations.field_violations.add(field=failure.field, description=failure.message)
        detail = any_pb2.Any()
        detail.Pack(violations)
        status.details.append(detail)
    trailers = (*rpc_status.to_status(status).trailing_metadata, *failure.trailers)
    context.set_trailing_metadata((*trailers, *stale.items(), ("x-request-id", failure.request_id)))
    context.abort(code, failure.message)
