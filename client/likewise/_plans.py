"""How each SDK call is written once, for both the blocking and the async client.

A call is a plan: a generator that yields an `Rpc`, is sent the reply, and returns the result.
It does no I/O. `_client` and `_async_client` turn the same plans into their methods.
"""

import dataclasses
import os
import reprlib
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

from google.protobuf.message_factory import GetMessageClass

from likewise._errors import InvalidArgument
from likewise._values import Values, encode_map
from likewise.v1 import likewise_pb2

T = TypeVar("T")

# For each call, the class of its request, and whether that has a profile and a request id.
_REQUESTS = {
    method.name: (
        GetMessageClass(method.input_type),
        "profile" in method.input_type.fields_by_name,
        "request_id" in method.input_type.fields_by_name,
    )
    for method in likewise_pb2.DESCRIPTOR.services_by_name["Likewise"].methods
}


class Stream(Protocol):
    """The messages of a streamed request. Each iteration starts again from the first."""

    @property
    def repeatable(self) -> bool: ...

    def __iter__(self) -> Generator[Any, None, None]: ...


@dataclass(slots=True)
class Rpc:
    """One call to the server. `request` is a message, or a `Stream` for ImportCases.

    `query` has values that are not yet encoded into the request. A service in this process can
    often take them as they are.
    """

    method: str
    request: Any
    timeout: float | None
    query: Values | None = None

    def encode_query(self) -> None:
        if self.query is not None:
            encode_map(self.query, self.request.query, "The query")
            self.query = None

    def turn_page(self, reply: Any) -> bool:
        """Makes the request ask for the page after this reply. False if there is no such page."""
        self.request.page_token = reply.next_page_token
        return bool(reply.next_page_token)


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


def rpc(method: str, timeout: float | None, /, **fields: Any) -> Rpc:
    """Builds a call. A write gets a request id, so that it takes effect once despite retries."""
    kind, _, is_write = _REQUESTS[method]
    if is_write:
        fields["request_id"] = os.urandom(16).hex()
    return Rpc(method, message(kind, **fields), timeout)


def rpc_on(scope: Scope, method: str, timeout: float | None, /, **fields: Any) -> Rpc:
    """Builds a call on the scope's case base and, if the request names one, on its profile."""
    kind, has_profile, is_write = _REQUESTS[method]
    fields["case_base"] = scope.name
    if has_profile:
        fields["profile"] = scope._profile
    return (
        rpc(method, timeout, **fields)
        if is_write
        else Rpc(method, message(kind, **fields), timeout)
    )


def as_dataclass(kind: type[T], sent: Any, /, **values: Any) -> T:
    """Fills a dataclass with `values`, and its other fields with the message's of the same name.

    An optional field that the message does not set becomes None.
    """
    for name in {field.name for field in dataclasses.fields(kind)} - values.keys():  # type: ignore[arg-type]
        is_unset = sent.DESCRIPTOR.fields_by_name[name].has_presence and not sent.HasField(name)
        values[name] = None if is_unset else getattr(sent, name)
    return kind(**values)


def all_pages(call: Rpc, items: Callable[[Any], Iterable[T]]) -> Plan[list[T]]:
    found = [*items(reply := (yield call))]
    while call.turn_page(reply):
        found.extend(items(reply := (yield call)))
    return found
