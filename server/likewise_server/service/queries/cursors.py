"""A cursor holds all that the next page needs, so any replica can go on from it."""

import base64
import zlib
from hashlib import blake2b
from typing import Any, NamedTuple

from pydantic import TypeAdapter
from pydantic_core import to_json

from likewise_server.errors import InvalidArgument
from likewise_server.search.request import Examples, Rank

_NESTED = frozenset({dict, list})


class Cursor(NamedTuple):
    search: str  # a digest of all that decides the order of the hits, but for the model
    model: int
    revision: int
    after: Rank
    examples: Examples  # the values that the `like` and `unlike` cases had for the first page

    def text(self) -> str:
        body = base64.urlsafe_b64encode(to_json(self)).decode().rstrip("=")
        return body + _checksum(body)

    @classmethod
    def parse(cls, text: str) -> "Cursor":
        body = text[:-8]
        try:
            if text == body + _checksum(body):
                cursor = _CURSOR.validate_json(base64.urlsafe_b64decode(f"{body}=="))
                if 0 <= cursor.after.created < 2**63:
                    return cursor
        except ValueError:
            pass
        raise InvalidArgument("after is damaged: it is not a cursor that a result gave.", "after")


_CURSOR = TypeAdapter(Cursor)


def digest(*parts: object) -> str:
    """A short hash of the parts. Any dict among them must have been put `in_order`."""
    return blake2b(to_json(parts), digest_size=8).hexdigest()


def in_order(value: Any) -> Any:
    """Sorts the keys of every dict in the value, since a protobuf map has no fixed order."""
    if type(value) is dict:
        is_flat = _NESTED.isdisjoint(map(type, value.values()))
        return dict(
            sorted(
                value.items() if is_flat else zip(value, in_order([*value.values()]), strict=True)
            )
        )
    return [*map(in_order, value)] if type(value) is list else value


def _checksum(body: str) -> str:
    return f"{zlib.crc32(body.encode()):08x}"
