"""Paged lists. A token is the key of the last entry of the previous page."""

from bisect import bisect_left
from collections.abc import Callable, Iterable
from itertools import accumulate, islice
from typing import Protocol, TypeVar

from likewise_server.errors import InvalidArgument
from likewise_server.service.queries.replies import PAGE_BYTES

_DEFAULT_SIZE = 1000
_LARGEST_SIZE = 10_000

_Entry = TypeVar("_Entry")


class Paged(Protocol):
    page_size: int
    page_token: str


def page_size(request: Paged) -> int:
    if request.page_size < 0:
        raise InvalidArgument("page_size cannot be negative.", "page_size")
    return min(request.page_size or _DEFAULT_SIZE, _LARGEST_SIZE)


def number_after(request: Paged) -> int:
    """Reads the page token of a list whose keys are numbers. It is -1 for the first page."""
    token = request.page_token
    if token and not (token.isascii() and token.isdigit() and len(token) < 19):
        raise foreign_token()
    return int(token or -1)


def foreign_token() -> InvalidArgument:
    return InvalidArgument("page_token is not one that this list gave out.", "page_token")


def first_page(
    request: Paged,
    remaining: Iterable[_Entry],
    key: Callable[[_Entry], object],
    size_of: Callable[[_Entry], int] = lambda entry: 0,
) -> tuple[list[_Entry], str]:
    """A page of the entries that come after the token, and the next token."""
    size = page_size(request)
    entries = list(islice(remaining, size + 1))
    size = min(size, bisect_left([*accumulate(map(size_of, entries))], PAGE_BYTES) + 1)
    return entries[:size], str(key(entries[size - 1])) if len(entries) > size else ""
