"""The SDK's errors, and the one table that maps gRPC statuses to them."""

import warnings
from typing import Any

import grpc


class Error(Exception):
    """Any failure of a call to Likewise."""

    _item = 0  # the number of the query or feedback item at fault, counting from 1


class InvalidArgument(Error):
    """The request is wrong in itself. Nothing was stored."""


class NotFound(Error):
    """The case base, case, profile or model does not exist."""


class AlreadyExists(Error):
    """The name is taken."""


class FailedPrecondition(Error):
    """The case base is not in a state that allows the call."""


class ResourceExhausted(Error):
    """The call went past one of the server's limits."""


class Unauthenticated(Error):
    """The token is missing or unknown."""


class PermissionDenied(Error):
    """The token does not allow the call."""


class Unavailable(Error):
    """The server could not be reached, even after retries. A write may have taken effect."""


class DeadlineExceeded(Error):
    """The call ran past its timeout. A write may have taken effect."""


class Internal(Error):
    """The server failed. Its log has the cause."""


class PinnedWarning(UserWarning):
    """The live model is pinned, so a change to the feedback does nothing until `train()`."""


class LeftOutWarning(UserWarning):
    """Some feedback was not stored, since its cases are gone."""


class DoubtWarning(UserWarning):
    """A write or a schema was accepted, but may be a mistake. The text says how to mend it."""


class SharedSchemaWarning(UserWarning):
    """The schema was changed through a profile, but all profiles share it."""


class StaleWarning(UserWarning):
    """No replica is in touch with the database, so the answer may lack writes and erasures."""


class Refusal(grpc.RpcError):
    """A status that came in a bundle or from this process, in the form of gRPC's own."""

    def __init__(self, code: grpc.StatusCode, details: str, trailers: Any = ()):
        self._code, self._details, self._trailers = code, details, trailers

    def code(self) -> grpc.StatusCode:
        return self._code

    def details(self) -> str:
        return self._details

    def trailing_metadata(self) -> Any:
        return self._trailers


def timed_out() -> Refusal:
    """The status of a call whose deadline has passed while it waited in this process."""
    return Refusal(grpc.StatusCode.DEADLINE_EXCEEDED, "")


def warn(warning: Warning) -> None:
    """Warns from inside a plan. The stack level skips the SDK, and points at the user's code."""
    warnings.warn(warning, stacklevel=5)


def warn_of_notes(reply: Any) -> None:
    """Issues each of the reply's notes as a DoubtWarning. Like `warn`, it is for a plan."""
    for note in reply.notes:
        warnings.warn(DoubtWarning(note), stacklevel=5)


_ERRORS: dict[grpc.StatusCode, type[Error]] = {
    grpc.StatusCode.INVALID_ARGUMENT: InvalidArgument,
    grpc.StatusCode.OUT_OF_RANGE: InvalidArgument,
    grpc.StatusCode.NOT_FOUND: NotFound,
    grpc.StatusCode.ALREADY_EXISTS: AlreadyExists,
    grpc.StatusCode.FAILED_PRECONDITION: FailedPrecondition,
    grpc.StatusCode.RESOURCE_EXHAUSTED: ResourceExhausted,
    grpc.StatusCode.UNAUTHENTICATED: Unauthenticated,
    grpc.StatusCode.PERMISSION_DENIED: PermissionDenied,
    grpc.StatusCode.UNAVAILABLE: Unavailable,
    grpc.StatusCode.DEADLINE_EXCEEDED: DeadlineExceeded,
    grpc.StatusCode.INTERNAL: Internal,
    grpc.StatusCode.UNKNOWN: Internal,
    grpc.StatusCode.DATA_LOSS: Internal,
}

# gRPC words these statuses itself, without saying which server it means or what to do.
_WORDING = {
    grpc.StatusCode.UNAVAILABLE: (
        "{peer} is unavailable. "
        "Check the address, and that `likewise serve` is running. ({details})"
    ),
    grpc.StatusCode.DEADLINE_EXCEEDED: ("{peer} did not answer in time. Allow a longer timeout."),
    grpc.StatusCode.UNIMPLEMENTED: (
        "The server at {address} does not know this call. "
        "Check that it is Likewise, and no older than this SDK. ({details})"
    ),
}


def from_status(failure: grpc.RpcError, address: str, peer: str) -> Error:
    code = failure.code()
    is_explained = code is grpc.StatusCode.UNAVAILABLE and _is_from_server(failure)
    wording = "{details}" if is_explained else _WORDING.get(code, "{details}")
    text = wording.format(address=address, peer=peer, details=failure.details())
    error = _ERRORS.get(code, Error)(text)
    error._item = int(trailer(failure, "likewise-item") or 0)
    return error


def _is_from_server(failure: grpc.RpcError) -> bool:
    return isinstance(failure, Refusal) or trailer(failure, "x-request-id") is not None


def trailer(failure: grpc.RpcError, name: str) -> str | None:
    trailers: Any = failure.trailing_metadata() or ()
    return next((value for key, value in trailers if key == name), None)
