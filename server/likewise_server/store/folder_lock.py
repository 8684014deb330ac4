"""Keeps a data folder to one server or program at a time, until that closes it or dies."""

import os
import sqlite3
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from likewise_server.errors import Error, FailedPrecondition

_WAIT_SECONDS = 0.5  # for a holder that is just ending
_RETRY_SECONDS = 0.02


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Take this before opening the database: closing a connection to it may remove the WAL."""
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise FailedPrecondition(f"Cannot use {folder} for data: {error.strerror}.") from None
    with _sqlite_lock(folder), _flock(folder):
        yield


@contextmanager
def _sqlite_lock(folder: Path) -> Iterator[None]:
    """SQLite's lock works on every platform and over NFS, and every release takes it."""
    with closing(
        sqlite3.connect(
            folder / "lock", _WAIT_SECONDS, isolation_level=None, check_same_thread=False
        )
    ) as lock:
        try:
            lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                raise _in_use(folder) from None
            raise
        yield


if sys.platform == "win32":

    @contextmanager
    def _flock(folder: Path) -> Iterator[None]:
        """On Windows, SQLite's lock belongs to its own handle, so nothing else can drop it."""
        yield

else:
    import fcntl

    _descriptors: set[int] = set()  # of the folders that this process has locked

    @contextmanager
    def _flock(folder: Path) -> Iterator[None]:
        """A process loses its POSIX locks on a file, and so SQLite's, when it closes any
        descriptor of that file, as copying the folder does. It keeps an flock.
        """
        descriptor, end = os.open(folder, os.O_RDONLY), time.monotonic() + _WAIT_SECONDS
        _descriptors.add(descriptor)
        try:
            while _is_taken(descriptor):
                if time.monotonic() > end:
                    raise _in_use(folder)
                time.sleep(_RETRY_SECONDS)
            yield
        finally:
            with suppress(KeyError):  # a forked process has closed it already
                _descriptors.remove(descriptor)
                os.close(descriptor)

    def _is_taken(descriptor: int) -> bool:
        """Locks it unless another has. A file system without flock has only SQLite's lock."""
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False

    def _close_inherited() -> None:
        """A forked process shares each flock, and would keep the folder after its parent ends."""
        while _descriptors:
            os.close(_descriptors.pop())

    os.register_at_fork(after_in_child=_close_inherited)


def _in_use(folder: Path) -> Error:
    return FailedPrecondition(
        f"The data folder {folder} is in use by another Likewise server, or by "
        "likewise.open(). End that one, or choose another folder (for a server, with --data)."
    )
