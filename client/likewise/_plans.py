"""How each SDK call is written once, for both the blocking and the async client.

A call is a plan: a generator that yields an `Rpc`, is sent the reply, and returns the result.
It does no I/O. `_client` and `_async_client` turn the same plans into their methods.
"""

import os
import reprlib
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

from likewise._errors import InvalidArgument
from likewise._values import Values, encode_map

T = TypeVar("T")


class Stream(Protocol):
    """The messages of a streamed request. Each iteration starts again from the first."""

    @property
    def repeatable(self) -> bool: ...

    def __iter__(self) -> Generator[Any, None, None]: ...


@dataclass(slots=True)
class Rpc:
    """One call to the server. `request` is a message, or a `Stream` for ImportCases.

    `query` is still to be encoded into the request, which a service in this process may not need.
    """

    method: str
    request: Any
    timeout: float | None
    query: Values | None = None

    def encode_query(self) -> None:
        if self.query is not None:
            encode_map(self.query, self.request.query, "The query")
            self.query = None


@dataclass(slots=True)
class Listing(Generic[T]):
    """A call with many replies, as pages or as a stream, and how to read the items of each."""

    rpc: Rpc
    items: Callable[[Any], Iterable[T]]


Plan = Generator[Rpc, Any, T]


class Scope(Protocol):
    """The case base and the profile that a call concerns."""

    @property
    def name(self) -> str: ...

    @property
    def _profile(self) -> str: ...


def message(kind: Callable[..., T], **fields: Any) -> T:
    """Builds a message, leaving None unset and naming any argument that does not fit."""
    try:
        return kind(**fields)
    except (TypeError, ValueError, OverflowError, AttributeError):
        for name, value in fields.items():
            try:
                kind(**{name: value})
            except (TypeError, ValueError, OverflowError, AttributeError) as error:
                raise InvalidArgument(f"{name} cannot be {reprlib.repr(value)}: {error}") from None
        raise


def write(kind: Callable[..., T], **fields: Any) -> T:
    """Builds a write's request. Retries resend its id, so that it takes effect once."""
    return message(kind, request_id=os.urandom(16).hex(), **fields)


def all_pages(rpc: Rpc, items: Callable[[Any], Iterable[T]]) -> Plan[list[T]]:
    found: list[T] = []
    while True:
        reply = yield rpc
        found.extend(items(reply))
        if not reply.next_page_token:
            return found
        rpc.request.page_token = reply.next_page_token
