"""The one table from errors to gRPC statuses."""

from typing import cast

import grpc
from google.protobuf import any_pb2
from google.rpc import error_details_pb2, status_pb2
from grpc_status import rpc_status

from likewise_server import errors

_CODES = {
    errors.InvalidArgument: grpc.StatusCode.INVALID_ARGUMENT,
    errors.NotFound: grpc.StatusCode.NOT_FOUND,
    errors.AlreadyExists: grpc.StatusCode.ALREADY_EXISTS,
    errors.FailedPrecondition: grpc.StatusCode.FAILED_PRECONDITION,
    errors.ResourceExhausted: grpc.StatusCode.RESOURCE_EXHAUSTED,
    errors.Unauthenticated: grpc.StatusCode.UNAUTHENTICATED,
    errors.PermissionDenied: grpc.StatusCode.PERMISSION_DENIED,
    errors.Unavailable: grpc.StatusCode.UNAVAILABLE,
    errors.DeadlineExceeded: grpc.StatusCode.DEADLINE_EXCEEDED,
}
# A status travels in a header, and gRPC replaces one that is too long with its own error.
_LONGEST_MESSAGE_BYTES = 1000


def status_of(error: Exception, request_id: str) -> grpc.Status:
    """The status to end a call with. The text of an unexpected error stays in the server."""
    if isinstance(error, grpc.RpcError):  # the client went away in mid-stream
        return _status(grpc.StatusCode.CANCELLED, "The call was cancelled.")
    if isinstance(error, MemoryError):
        return _status(grpc.StatusCode.RESOURCE_EXHAUSTED, "The server is out of memory.")
    if not isinstance(error, errors.Error):
        return _status(grpc.StatusCode.INTERNAL, f"The server failed. See {request_id} in its log.")
    return _status(_CODES[type(error)], str(error), error.field)


def _status(code: grpc.StatusCode, message: str, field: str = "") -> grpc.Status:
    message = message.encode(errors="replace")[:_LONGEST_MESSAGE_BYTES].decode(errors="ignore")
    status = status_pb2.Status(code=code.value[0], message=message)
    if field and code is grpc.StatusCode.INVALID_ARGUMENT:
        violations = error_details_pb2.BadRequest()
        violations.field_violations.add(field=field, description=message)
        detail = any_pb2.Any()
        detail.Pack(violations)
        status.details.append(detail)
    return cast(grpc.Status, rpc_status.to_status(status))
