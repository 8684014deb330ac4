"""A fair queue in which case bases take turns, so that a busy one cannot keep the others out."""

import threading
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import contextmanager

from likewise_server.runtime import deadlines


class Turns:
    """A semaphore that grants its `places` to the waiting owners in rotation.

    An owner is usually a case base, and holds at most `most_each` places at once. A wait is given
    up when the caller's deadline passes or the caller cancels. With the default arguments and a
    single owner, this is a lock that is granted in the order of asking.
    """

    def __init__(self, places: int = 1, most_each: int = 1) -> None:
        self._places, self._most_each = places, most_each
        self._taken: Counter[str] = Counter()
        # The waiters of each owner. The first key is the owner whose turn comes next.
        self._waiting: dict[str, deque[threading.Event]] = {}
        self._lock = threading.Lock()

    @property
    def is_quiet(self) -> bool:
        """Whether nobody waits, and at most one place is taken."""
        with self._lock:
            return not self._waiting and self._taken.total() <= 1

    @contextmanager
    def taken(self, owner: str = "") -> Iterator[None]:
        self.take(owner)
        try:
            yield
        finally:
            self.give_back(owner)

    def take(self, owner: str) -> None:
        granted = threading.Event()
        with self._lock:
            self._waiting.setdefault(owner, deque()).append(granted)
            self._hand_out()
        try:
            while not granted.wait(deadlines.POLL_SECONDS):
                deadlines.check()
        except BaseException:
            self._leave(owner, granted)
            raise

    def give_back(self, owner: str) -> None:
        with self._lock:
            self._taken -= Counter([owner])
            self._send_to_back(owner)
            self._hand_out()

    def _leave(self, owner: str, granted: threading.Event) -> None:
        with self._lock:
            if not granted.is_set():
                self._waiting[owner].remove(granted)
                if not self._waiting[owner]:
                    del self._waiting[owner]
                return
        self.give_back(owner)

    def _hand_out(self) -> None:
        while self._taken.total() < self._places:
            owner = next((o for o in self._waiting if self._taken[o] < self._most_each), None)
            if owner is None:
                return
            self._taken[owner] += 1
            self._waiting[owner].popleft().set()
            self._send_to_back(owner)

    def _send_to_back(self, owner: str) -> None:
        if queue := self._waiting.pop(owner, None):
            self._waiting[owner] = queue
