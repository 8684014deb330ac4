"""Locks a data folder for one server or program, until the holder closes the folder or dies."""

import os
import sqlite3
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from likewise_server.errors import Error, FailedPrecondition

_WAIT_SECONDS = 0.5  # How long to wait for the lock, in case its holder is just exiting.
_RETRY_SECONDS = 0.02


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Holds the folder's lock for the length of the block.

    Take the lock before opening the database. Even closing a connection can remove the WAL that
    another process is using.
    """
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise FailedPrecondition(f"Cannot use {folder} for data: {error.strerror}.") from None
    with _sqlite_lock(folder), _flock(folder):
        yield


@contextmanager
def _sqlite_lock(folder: Path) -> Iterator[None]:
    """Locks the file `lock` through SQLite.

    This works on every platform and over NFS, and every release of Likewise takes the same lock.
    """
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
        """Does nothing. On Windows, SQLite's lock belongs to its own handle and cannot be lost."""
        yield

else:
    import fcntl

    _descriptors: set[int] = set()  # The descriptors of the folders that this process has locked.

    @contextmanager
    def _flock(folder: Path) -> Iterator[None]:
        """Locks the folder with flock, as a backup for SQLite's lock.

        SQLite uses POSIX locks, which a process loses when it closes any descriptor of the locked
        file. That happens if the program copies the data folder. An flock is not lost in this way.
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
            # In a forked child, `_close_inherited` has already closed the descriptor.
            with suppress(KeyError):
                _descriptors.remove(descriptor)
                os.close(descriptor)

    def _is_taken(descriptor: int) -> bool:
        """Tries to take the flock, and returns True if another process holds it.

        On a file system without flock this returns False, and SQLite's lock is the only protection.
        """
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False

    def _close_inherited() -> None:
        """Closes the locks in a forked child, which would otherwise hold them after its parent
        ends.
        """
        while _descriptors:
            os.close(_descriptors.pop())

    os.register_at_fork(after_in_child=_close_inherited)


def _in_use(folder: Path) -> Error:
    return FailedPrecondition(
        f"The data folder {folder} is in use by another Likewise server, or by "
        "likewise.open(). End that one, or choose another folder (for a server, with --data)."
    )
