"""What a store is: one ordered log of records, which checkpoints cut short."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from numpy.typing import NDArray

# Raise this with every change that an older release would misread, and migrate older stores.
FORMAT_VERSION = 1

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


class Transaction(Protocol):
    """Holds the store's write lock. What it does is on disk when it ends, or never happened."""

    @property
    def revision(self) -> int:
        """The last revision in the log."""

    def append(self, record: Record, staged: Staged | None = None) -> Record:
        """Gives the record the next revision. `staged` stands for its arrays."""

    def erase(self, stream: Stream) -> None:
        """Removes a profile's records, or with no profile, all those of the case base."""

    def reply(self, case_base: str, request: str) -> dict[str, Any] | None:
        """What was answered to the request, if it was carried out before."""

    def remember(self, case_base: str, request: str, reply: Mapping[str, Any]) -> None: ...

    def forget_replies(self, case_base: str) -> None: ...


class Store(Protocol):
    failures: int  # writes that the disk refused

    def records(self, after: int) -> Iterator[Record]:
        """The log after that revision, in order."""

    def transaction(self) -> AbstractContextManager[Transaction]: ...

    def staged(self, arrays: Arrays) -> AbstractContextManager[Staged]:
        """Writes arrays without holding the write lock, and removes them if no record took them."""

    def checkpoint(self, record: Record) -> None:
        """Puts the record in place of its stream's records up to its revision.

        It takes the revision of the last of them, so a reader that had not got that far meets
        it, and one that had does not.
        """

    def shrink(self) -> bool:
        """Gives the space of removed records back, and leaves no copy of them.

        False if a reader, such as a backup, still holds them.
        """

    def backlogs(self) -> dict[Stream, Backlog]: ...

    def size(self) -> int:
        """Bytes on disk."""

    def backup(self) -> Iterator[bytes]:
        """A copy of the whole store as of one moment, while writes go on."""

    def close(self) -> None: ...
