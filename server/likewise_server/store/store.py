"""The base class of the stores: the logic that they share, and the methods that each provides."""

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

LONGEST_WAIT_SECONDS = 60  # How long a write waits for another process's write.

_RETRY_SECONDS = 0.5
_CLOSING_SECONDS = 5  # How long `close` lets the background clean-up go on.


class Store(ABC):
    """A durable log.

    A method that has to wait gives up when its caller's deadline passes or the caller cancels.
    Clean-up after a failed write goes on in the background even then.
    """

    def __init__(self, name: str, *, is_shared: bool) -> None:
        self.name = name  # How error messages refer to the store.
        self.is_shared = is_shared  # Whether other processes may write to the store.
        self.admits_workers = True
        self.is_lost = False  # True while the database cannot be reached.
        self.failures = 0  # The number of writes that have failed.
        self._held: set[str] = set()
        self._locking = threading.Lock()
        self._cleaner, self._closes_at = ThreadPoolExecutor(1, "clean-up"), float("inf")

    @abstractmethod
    def reading(self) -> AbstractContextManager[Tables]:
        """A read transaction. It sees the tables as of one moment, while writes go on."""

    @abstractmethod
    def writing(self) -> AbstractContextManager[Tables]:
        """A transaction that holds the write lock. It is durable when the block ends, or undone."""

    @abstractmethod
    def watch(self) -> Head:
        """Returns the head after a commit or a short wait. Only one thread may call this."""

    @abstractmethod
    def shrink(self) -> bool:
        """Frees the space of removed records, in small steps so that other writers get their turn.

        Returns False if work is left and it should be called again. It is cheap when there is
        nothing to do.
        """

    @abstractmethod
    def size(self) -> int:
        """The number of bytes that the store takes on disk."""

    @abstractmethod
    def backup(self) -> Iterator[bytes]:
        """Yields the bytes of an SQLite file that holds the whole store as of one moment."""

    def close(self) -> None:
        self._closes_at = time.monotonic() + _CLOSING_SECONDS
        self._cleaner.shutdown()

    @contextmanager
    def staged(self, arrays: Arrays, write_kind: WriteKind = WriteKind.ADD) -> Iterator[Staged]:
        """Writes arrays ahead of their commit, a chunk at a time, so that other writers can go
        between.

        If no record has been committed with the arrays by the end of the block, they are removed.
        """
        self._refuse_if_too_large(sum(array.nbytes for array in arrays.values()), write_kind)
        blob, chunks = uuid.uuid4().hex, pack(arrays)
        count, last = 1, next(chunks)
        size, has_written = len(last), False
        try:
            for chunk in chunks:
                deadlines.check()
                with self.writing() as tables:
                    tables.write_kind, has_written = write_kind, True
                    tables.put_chunk(blob, count, last)
                count, last, size = count + 1, chunk, size + len(chunk)
            yield Staged(blob, count, last, size)
        finally:
            if has_written and not self._discard(blob):
                self._cleaner.submit(self._discard_later, blob)

    def checkpoint(self, record: Record, as_of: Head) -> None:
        """Replaces a stream's records up to `as_of` with `record`, which holds its whole state."""
        record = replace(record, text=body_text(record.body))
        with self.staged(record.arrays, WriteKind.DELETE) as staged, self.writing() as tables:
            if tables.holds(as_of):
                tables.replace_with(record, as_of.revision, staged)
        self.shrink()

    @contextmanager
    def lock(self, name: str) -> Iterator[bool]:
        """Tries to take a named lock that all processes share, and yields whether it was taken.

        The lock is released if its process dies.
        """
        key = int.from_bytes(hashlib.sha256(f"likewise {name}".encode()).digest()[:7])
        with deadlines.holding(self._locking):
            if is_ours := name not in self._held and (not self.is_shared or self._try_lock(key)):
                self._held.add(name)
        try:
            yield is_ours
        finally:
            if is_ours:
                # An error is ignored, because a connection that was lost has already released its
                # locks.
                with regardless(), self._locking, suppress(Error):
                    self._held.remove(name)
                    if self.is_shared:
                        self._unlock(key)

    def _try_lock(self, key: int) -> bool:
        """Tries to take a lock among processes. A store that can be shared overrides this."""
        raise NotImplementedError

    def _unlock(self, key: int) -> None:
        raise NotImplementedError

    def _refuse_if_too_large(self, size: int, write_kind: WriteKind) -> None:  # noqa: B027 (optional)
        """Refuses a write of `size` bytes in advance. Only a data folder knows its free space."""

    def _discard(self, blob: str) -> bool:
        """Removes a staged blob that no record uses. Returns False if that failed or was
        cancelled.
        """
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
