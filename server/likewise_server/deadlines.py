"""Lets slow work stop once its caller has gone, since gRPC lets a handler run on."""

from collections.abc import Callable
from contextvars import ContextVar

from likewise_server.errors import DeadlineExceeded

# Each adapter sets this at the start of a call.
caller_waits: ContextVar[Callable[[], bool]] = ContextVar("caller_waits", default=lambda: True)


def check() -> None:
    if not caller_waits.get()():
        raise DeadlineExceeded("The deadline passed, or the call was cancelled.")
