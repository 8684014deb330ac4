"""Locks that the worker processes of one folder share. Each locks one byte of an empty file."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from likewise_server.runtime import deadlines

_GATE, _WRITING = 0, 1
_RETRY_SECONDS = 0.001


class WorkerLocks:
    def __init__(self, folder: Path) -> None:
        self._file = (folder / "worker-locks").open("wb")

    def close(self) -> None:
        self._file.close()

    def try_lock(self, key: int) -> bool:
        import fcntl  # Imported here because Windows lacks it, and only workers need it.

        try:
            fcntl.lockf(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, key)
        except (BlockingIOError, PermissionError):
            return False
        return True

    def unlock(self, key: int) -> None:
        import fcntl

        fcntl.lockf(self._file, fcntl.LOCK_UN, 1, key)

    @contextmanager
    def turn_to_write(self) -> Iterator[None]:
        """Holds the workers' write lock. Only one thread of a process may call this at a time.

        A worker holds a second lock, the gate, while it waits. So a worker that has just written
        must queue behind the one that is waiting, and cannot take the write lock again at once.
        """
        with ExitStack() as held:
            with self._holding(_GATE):
                held.enter_context(self._holding(_WRITING))
            yield

    @contextmanager
    def _holding(self, key: int) -> Iterator[None]:
        while not self.try_lock(key):
            deadlines.check()
            time.sleep(_RETRY_SECONDS)
        try:
            yield
        finally:
            self.unlock(key)
