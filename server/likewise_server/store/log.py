"""What a store holds: one ordered log of records, which checkpoints cut short."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, NamedTuple

from numpy.typing import NDArray

# Raise this with every change that an older release would misread, and add it to migrations.py.
FORMAT_VERSION = 3

Arrays = Mapping[str, NDArray[Any]]


class Stream(NamedTuple):
    """The records about one profile of a case base, or with no profile, about its cases."""

    uid: str
    profile: str = ""


@dataclass(frozen=True)
class Record:
    stream: Stream
    kind: str
    body: Mapping[str, Any] = field(default_factory=dict)
    arrays: Arrays = field(default_factory=dict)
    revision: int = 0  # assigned by the store
    text: str = ""  # the body as JSON, if that was made before the write lock was taken


class WriteKind(Enum):
    """What a transaction is for. On a full disk, that decides whether it may go on."""

    ADD = auto()
    DELETE = auto()  # it takes room now, and a checkpoint gives back more
    FREE = auto()


class Staged(NamedTuple):
    """A record's arrays, on disk but for their last chunk, and not yet part of the log."""

    blob: str
    chunk_count: int
    last_chunk: bytes
    size: int


class Backlog(NamedTuple):
    """What a stream takes up in the log."""

    records: int
    sizes: dict[str, int]  # in bytes, by the kind of record


class Head(NamedTuple):
    """The end of the log. The stamp differs if a restored store reaches the same revision again."""

    revision: int = 0
    stamp: str = ""
