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
"""Takes a case base's uid. Returns the seconds until the task should run again, or None."""


class Background:
    """Runs one task for each changed case base, starting with the one that is most overdue.

    A case base is due `pause` seconds after its first change. So a burst of changes causes a single
    run, and a steady stream of changes cannot postpone that run.
    """

    def __init__(self, name: str, journal: Journal, pause: float, task: Task) -> None:
        self._name, self._pause, self._task = name, pause, task
        self._due: dict[str, float] = {}  # the time at which each case base is due, by uid
        # A heap of (time, uid). An entry whose time no longer matches `_due` is skipped.
        self._queue: list[tuple[float, str]] = []
        self._changed, self._is_stopping = threading.Condition(), False
        journal.on_change(lambda uids: self._schedule(uids, pause))

    def start(self, limits: Limits) -> None:
        run = limits.in_force()(self._run)
        self._thread = threading.Thread(target=run, name=self._name, daemon=True)
        self._thread.start()

    def cancel(self) -> None:
        """Asks the thread to stop. A running task ends when it next calls `deadlines.check`."""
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
            except Unavailable:  # the store is down, and has already logged the reason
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
        """Waits for a case base to be due and returns its uid, or None once the server stops."""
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
