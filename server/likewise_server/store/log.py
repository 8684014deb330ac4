"""The types of a store's content: an ordered log of records, which checkpoints keep short."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, NamedTuple

from numpy.typing import NDArray

# Raise this with every change that an older release would misread, and add it to migrations.py.
FORMAT_VERSION = 3

Arrays = Mapping[str, NDArray[Any]]


class Stream(NamedTuple):
    """Names a series of records: those of one profile, or if `profile` is "", those of the cases.

    `uid` identifies the case base.
    """

    uid: str
    profile: str = ""


@dataclass(frozen=True)
class Record:
    stream: Stream
    kind: str
    body: Mapping[str, Any] = field(default_factory=dict)
    arrays: Arrays = field(default_factory=dict)
    revision: int = 0  # assigned by the store
    text: str = ""  # The body as JSON, if it was encoded in advance to keep the write lock short.


class WriteKind(Enum):
    """The purpose of a transaction. It decides how much of a full disk's reserve may be used."""

    ADD = auto()
    DELETE = auto()  # A deletion first adds a record. A later checkpoint then frees the space.
    FREE = auto()


class Staged(NamedTuple):
    """A record's arrays that were written ahead of the commit, and are not yet part of the log.

    The last chunk is still in memory, and is written together with the record.
    """

    blob: str
    chunk_count: int
    last_chunk: bytes
    size: int


class Backlog(NamedTuple):
    """How many records and bytes one stream has in the log."""

    records: int
    sizes: dict[str, int]  # in bytes, by the kind of record


class Head(NamedTuple):
    """The position of the log's last commit.

    In PostgreSQL, each commit has a random stamp. The stamp tells two commits apart if a restored
    database reaches the same revision number a second time.
    """

    revision: int = 0
    stamp: str = ""
