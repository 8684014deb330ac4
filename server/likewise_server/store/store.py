"""What every store does, and what each must provide."""

import hashlib
import threading
import time
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace

from likewise_server.errors import Error, FailedPrecondition
from likewise_server.runtime import deadlines
from likewise_server.runtime.deadlines import regardless
from likewise_server.store.log import FORMAT_VERSION, Arrays, Head, Record, Staged, WriteKind
from likewise_server.store.packing import body_text, pack
from likewise_server.store.tables import Tables

LONGEST_WAIT_SECONDS = 60  # for another process's write

_RETRY_SECONDS = 0.5
_CLOSING_SECONDS = 5  # for the clean-up that is under way


class Store(ABC):
    """Its waits end with their caller, by `deadlines`. What it has to clean up does not."""

    def __init__(self, name: str, *, is_shared: bool) -> None:
        self.name = name  # for messages
        self.is_shared = is_shared  # other processes may write to it
        self.admits_workers = True
        self.is_lost = False  # it cannot be reached
        self.failures = 0  # writes that it refused
        self._held: set[str] = set()
        self._locking = threading.Lock()
        self._cleaner, self._closes_at = ThreadPoolExecutor(1, "clean-up"), float("inf")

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
        """Gives the space of removed records back, in steps between which others can write.

        False if it should be called again. It is cheap when there is nothing to do.
        """

    @abstractmethod
    def size(self) -> int:
        """Bytes on disk."""

    @abstractmethod
    def backup(self) -> Iterator[bytes]:
        """An SQLite file of the whole store as of one moment."""

    @abstractmethod
    def _try_lock(self, key: int) -> bool: ...

    @abstractmethod
    def _unlock(self, key: int) -> None: ...

    @abstractmethod
    def _expect(self, size: int, aim: WriteKind) -> None:
        """Refuses so many bytes if they are known not to fit, before they fill the disk."""

    def close(self) -> None:
        self._closes_at = time.monotonic() + _CLOSING_SECONDS
        self._cleaner.shutdown()

    @contextmanager
    def staged(self, arrays: Arrays, aim: WriteKind = WriteKind.ADD) -> Iterator[Staged]:
        """Writes arrays a chunk at a time, and removes them if no record took them."""
        self._expect(sum(array.nbytes for array in arrays.values()), aim)
        blob, chunks = uuid.uuid4().hex, pack(arrays)
        count, last = 1, next(chunks)
        size, has_written = len(last), False
        try:
            for chunk in chunks:
                deadlines.check()
                with self.writing() as tables:
                    tables.aim, has_written = aim, True
                    tables.put_chunk(blob, count, last)
                count, last, size = count + 1, chunk, size + len(chunk)
            yield Staged(blob, count, last, size)
        finally:
            if has_written and not self._discard(blob):
                self._cleaner.submit(self._discard_later, blob)

    def checkpoint(self, record: Record, as_of: Head) -> None:
        """Cuts a stream's log short with a record of its whole state."""
        record = replace(record, text=body_text(record.body))
        with self.staged(record.arrays, WriteKind.DELETE) as staged, self.writing() as tables:
            if tables.holds(as_of):
                tables.replace_with(record, as_of.revision, staged)
        self.shrink()

    @contextmanager
    def lock(self, name: str) -> Iterator[bool]:
        """Tries for a lock across all processes: True if taken. A process that dies releases it."""
        key = int.from_bytes(hashlib.sha256(f"likewise {name}".encode()).digest()[:7])
        with deadlines.holding(self._locking):
            if is_ours := name not in self._held and (not self.is_shared or self._try_lock(key)):
                self._held.add(name)
        try:
            yield is_ours
        finally:
            if is_ours:
                # A lost connection has let go already.
                with regardless(), self._locking, suppress(Error):
                    self._held.remove(name)
                    if self.is_shared:
                        self._unlock(key)

    def _discard(self, blob: str) -> bool:
        """False if it could not finish, as when the caller has gone."""
        with suppress(Error):
            with self.writing() as tables:
                is_left = tables.discard(blob)
            if is_left:
                self.shrink()
            return True
        return False

    def _discard_later(self, blob: str) -> None:
        def is_open() -> bool:
            return time.monotonic() < self._closes_at and threading.main_thread().is_alive()

        with regardless(is_open):
            while is_open() and not self._discard(blob):
                time.sleep(_RETRY_SECONDS)


def unfinished_restore(name: object, to_start_empty: str) -> Error:
    return FailedPrecondition(
        f"A restore into {name} has not finished. Run the restore again, or {to_start_empty} to "
        "start with no cases."
    )


def occupied(name: object, remedy: str) -> Error:
    return FailedPrecondition(f"{name} already holds a store. {remedy}")


def check_format(name: str, version: int) -> None:
    if version > FORMAT_VERSION:
        raise FailedPrecondition(
            f"{name} has format version {version}, from a newer Likewise. This one reads up to "
            f"version {FORMAT_VERSION}. Upgrade Likewise."
        )
