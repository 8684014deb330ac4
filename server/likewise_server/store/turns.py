"""Taking turns at a store. Every wait here ends with its caller."""

import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

from likewise_server import deadlines

LONGEST_WAIT_SECONDS = 60  # for another process's write

_RETRY_SECONDS = 0.001


@contextmanager
def in_turn(
    gate: AbstractContextManager[None], lock: AbstractContextManager[None]
) -> Iterator[None]:
    """The next in line waits within the gate, so one that works in steps cannot cut in again."""
    with ExitStack() as held:
        with gate:
            held.enter_context(lock)
        yield


class Turns:
    """A lock among threads, which its holder cannot take again ahead of one that waits."""

    def __init__(self) -> None:
        self._gate, self._lock = threading.Lock(), threading.Lock()

    def take(self) -> AbstractContextManager[None]:
        return in_turn(deadlines.holding(self._gate), deadlines.holding(self._lock))


class WorkerLocks:
    """Locks among the workers of one folder: each is a byte of an empty file."""

    def __init__(self, folder: Path) -> None:
        self._file = (folder / "worker-locks").open("wb")

    def close(self) -> None:
        self._file.close()

    def try_lock(self, key: int) -> bool:
        import fcntl  # here, because Windows lacks it; only workers need it

        try:
            fcntl.lockf(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, key)
        except (BlockingIOError, PermissionError):
            return False
        return True

    def unlock(self, key: int) -> None:
        import fcntl

        fcntl.lockf(self._file, fcntl.LOCK_UN, 1, key)

    def turn_to_write(self) -> AbstractContextManager[None]:
        """For one thread of a process at a time."""
        return in_turn(self._holding(0), self._holding(1))

    @contextmanager
    def _holding(self, key: int) -> Iterator[None]:
        while not self.try_lock(key):
            deadlines.check()
            time.sleep(_RETRY_SECONDS)
        try:
            yield
        finally:
            self.unlock(key)
