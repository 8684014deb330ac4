"""The one table from errors to statuses."""

import grpc

from likewise_server import errors

_STATUSES = {
    errors.InvalidArgument: ("INVALID_ARGUMENT", 400),
    errors.FailedPrecondition: ("FAILED_PRECONDITION", 400),
    errors.Unauthenticated: ("UNAUTHENTICATED", 401),
    errors.PermissionDenied: ("PERMISSION_DENIED", 403),
    errors.NotFound: ("NOT_FOUND", 404),
    errors.AlreadyExists: ("ALREADY_EXISTS", 409),
    errors.ResourceExhausted: ("RESOURCE_EXHAUSTED", 429),
    errors.Unavailable: ("UNAVAILABLE", 503),
    errors.DeadlineExceeded: ("DEADLINE_EXCEEDED", 504),
}
HTTP_CODES = dict(_STATUSES.values()) | {"CANCELLED": 499, "INTERNAL": 500}

# A status travels in a header, and gRPC replaces one that is too long with its own error.
_LONGEST_MESSAGE_BYTES = 1000


class Failure(Exception):
    """How a failed call ends. `status` is the name of a gRPC status."""

    def __init__(
        self,
        status: str,
        message: str,
        request_id: str = "",
        field: str = "",
        cause: errors.Error | None = None,
    ) -> None:
        self.status, self.request_id, self.parts = status, request_id, cause and cause.message
        # These give programs what the message says in words, so that none has to parse it.
        facts = {"likewise-item": cause.item, "likewise-limit": cause.limit} if cause else {}
        self.trailers = tuple((name, str(value)) for name, value in facts.items() if value)
        shortened = message.encode(errors="replace")[:_LONGEST_MESSAGE_BYTES]
        self.message = shortened.decode(errors="ignore")
        self.field = field if status in ("INVALID_ARGUMENT", "FAILED_PRECONDITION") else ""


def code_of(failure: Failure) -> grpc.StatusCode:
    return grpc.StatusCode[failure.status]


def failure_of(error: Exception, request_id: str = "") -> Failure:
    """Turns any error into a status. The text of an unexpected error is not passed on."""
    if isinstance(error, grpc.RpcError | ConnectionAbortedError):  # the client left in mid-request
        return Failure("CANCELLED", "The call was cancelled.", request_id)
    if isinstance(error, MemoryError):
        return Failure("RESOURCE_EXHAUSTED", "The server is out of memory.", request_id)
    if not isinstance(error, errors.Error):
        return Failure("INTERNAL", f"The server failed. See {request_id} in its log.", request_id)
    status = _STATUSES[type(error)][0]
    return Failure(status, str(error), request_id, error.field, error)
