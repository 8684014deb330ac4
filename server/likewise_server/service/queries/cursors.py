"""A cursor holds all that the next page needs, so any replica can go on from it."""

import base64
import json
import zlib
from hashlib import blake2b
from typing import NamedTuple

from pydantic import TypeAdapter

from likewise_server.cases.scalars import date_text
from likewise_server.errors import InvalidArgument
from likewise_server.search.request import Examples, Rank

_as_json = json.JSONEncoder(sort_keys=True, separators=(",", ":"), default=date_text).encode


class Cursor(NamedTuple):
    search: str  # a digest of all that decides the order of the hits, but for the model
    model: int
    revision: int
    after: Rank
    examples: Examples  # as the first page saw them

    def text(self) -> str:
        body = base64.urlsafe_b64encode(_as_json(self).encode()).decode().rstrip("=")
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
    return blake2b(_as_json(parts).encode(), digest_size=8).hexdigest()


def _checksum(body: str) -> str:
    return f"{zlib.crc32(body.encode()):08x}"
