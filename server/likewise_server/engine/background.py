"""A thread that does a task for each case base that has changed."""

import threading
import time
from collections.abc import Callable, Iterable
from heapq import heappop, heappush

from likewise_server.engine.journal import Journal
from likewise_server.errors import Unavailable
from likewise_server.runtime import log
from likewise_server.runtime.deadlines import caller_waits
from likewise_server.runtime.limits import Limits

Task = Callable[[str], float | None]
"""Takes a case base's uid, and gives the seconds until it should run again, if it should."""


class Background:
    """Case bases take turns: the one that has been due for longest is next.

    One is due a short `pause` after a change. That gathers a burst of changes into one run, but a
    steady stream cannot put it off.
    """

    def __init__(self, name: str, journal: Journal, pause: float, task: Task) -> None:
        self._name, self._pause, self._task = name, pause, task
        self._due: dict[str, float] = {}  # when, by uid
        self._queue: list[tuple[float, str]] = []  # a heap of those, and of times that were moved
        self._changed, self._is_stopping = threading.Condition(), False
        journal.on_change(lambda uids: self._schedule(uids, pause))

    def start(self, limits: Limits) -> None:
        run = limits.in_force()(self._run)
        self._thread = threading.Thread(target=run, name=self._name, daemon=True)
        self._thread.start()

    def cancel(self) -> None:
        """The task ends at its next look at the deadline."""
        with self._changed:
            self._is_stopping = True
            self._changed.notify()

    def stop(self) -> None:
        self.cancel()
        self._thread.join()

    def _run(self) -> None:
        caller_waits.set(lambda: not self._is_stopping)
        while uid := self._next():
            try:
                again = self._task(uid)
            except Unavailable:  # the store has logged why
                again = 0.5
            except Exception:
                again = 5
                if not self._is_stopping:
                    log.exception("background work failed", task=self._name)
            if again is not None:
                self._schedule([uid], again)

    def _schedule(self, uids: Iterable[str], delay: float) -> None:
        with self._changed:
            when = time.monotonic() + delay
            for uid in uids:
                if uid not in self._due or when < self._due[uid]:
                    self._due[uid] = when
                    heappush(self._queue, (when, uid))
                    self._changed.notify()

    def _next(self) -> str | None:
        """Waits until a case base is due. None once the server stops."""
        with self._changed:
            while not self._is_stopping:
                if not self._queue:
                    self._changed.wait()
                elif (left := self._queue[0][0] - time.monotonic()) > 0:
                    self._changed.wait(left)
                else:
                    when, uid = heappop(self._queue)
                    if self._due.get(uid) == when:
                        del self._due[uid]
                        return uid
        return None
