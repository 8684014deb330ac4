"""What every store does, and what each must provide."""

import hashlib
import threading
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress

from likewise_server.errors import Error, FailedPrecondition
from likewise_server.store.log import FORMAT_VERSION, Arrays, Head, Record, Staged
from likewise_server.store.packing import pack
from likewise_server.store.tables import Tables


class Store(ABC):
    def __init__(self, name: str, *, is_shared: bool) -> None:
        self.name = name  # for messages
        self.is_shared = is_shared  # other processes may write to it
        self.is_lost = False  # it cannot be reached
        self.failures = 0  # writes that it refused
        self._held: set[str] = set()
        self._locking = threading.Lock()

    @abstractmethod
    def reading(self) -> AbstractContextManager[Tables]:
        """The tables as of one moment, while writes go on."""

    @abstractmethod
    def writing(self) -> AbstractContextManager[Tables]:
        """Holds the write lock. What is done is on disk when it ends, or never happened."""

    @abstractmethod
    def watch(self) -> Head:
        """The head, once it may have moved or a moment has passed. For one thread only."""

    @abstractmethod
    def shrink(self) -> bool:
        """Gives the space of removed records back. False if it should be called again."""

    @abstractmethod
    def size(self) -> int:
        """Bytes on disk."""

    @abstractmethod
    def backup(self) -> Iterator[bytes]:
        """An SQLite file of the whole store as of one moment."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _try_lock(self, key: int) -> bool: ...

    @abstractmethod
    def _unlock(self, key: int) -> None: ...

    @contextmanager
    def staged(self, arrays: Arrays) -> Iterator[Staged]:
        """Writes arrays a chunk at a time, and removes them if no record took them."""
        blob, chunks = uuid.uuid4().hex, pack(arrays)
        count, last = 1, next(chunks)
        size = len(last)
        try:
            for chunk in chunks:
                with self.writing() as tables:
                    tables.put_chunk(blob, count, last)
                count, last, size = count + 1, chunk, size + len(chunk)
            yield Staged(blob, count, last, size)
        finally:
            if count > 1:
                with suppress(Error), self.writing() as tables:  # or a later clean-up will
                    tables.discard(blob)

    def checkpoint(self, record: Record, as_of: Head) -> None:
        """Cuts a stream's log short with a record of its whole state."""
        with self.staged(record.arrays) as staged, self.writing() as tables:
            if tables.holds(as_of):
                tables.replace_with(record, as_of.revision, staged)

    @contextmanager
    def lock(self, name: str) -> Iterator[bool]:
        """Tries for a lock across all processes: True if taken. A process that dies releases it."""
        key = int.from_bytes(hashlib.sha256(f"likewise {name}".encode()).digest()[:7])
        with self._locking:
            if is_ours := name not in self._held and (not self.is_shared or self._try_lock(key)):
                self._held.add(name)
        try:
            yield is_ours
        finally:
            if is_ours:
                with self._locking, suppress(Error):  # a lost connection has let go already
                    self._held.remove(name)
                    if self.is_shared:
                        self._unlock(key)


def check_format(name: str, version: int) -> None:
    if version > FORMAT_VERSION:
        raise FailedPrecondition(
            f"{name} has format version {version}, from a newer Likewise. This one reads up to "
            f"version {FORMAT_VERSION}. Upgrade Likewise."
        )
