"""Applies what other processes commit, and tracks how far behind this process is."""

import threading
import time
from collections import deque
from typing import NamedTuple

from likewise_server.engine.journal import Journal
from likewise_server.errors import Error, Unavailable
from likewise_server.runtime import log
from likewise_server.runtime.limits import Limits

_RETRY_SECONDS = 0.2
_PAUSE_AFTER_FAILURE = 5


class Lag(NamedTuple):
    revisions: int
    seconds: float  # since the oldest revision that is not yet applied was noticed


class Follower:
    """One thread watches and another applies, so the lag is known during a long catch-up too."""

    def __init__(self, journal: Journal, limits: Limits) -> None:
        self._journal, self._newest = journal, journal.state.head
        # Each revision that is not yet applied, with the time at which it was noticed.
        self._pending: deque[tuple[int, float]] = deque()
        self._due, self._stopping = threading.Event(), threading.Event()
        self._threads = [
            threading.Thread(target=limits.in_force()(work), name="follower", daemon=True)
            for work in (self._watch, self._apply)
            if journal.store.is_shared
        ]
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._due.set()
        for thread in self._threads:
            thread.join()

    def lag(self) -> Lag:
        applied = self._journal.state.revision
        waiting = [when for revision, when in self._pending.copy() if revision > applied]
        if not waiting:
            return Lag(0, 0.0)
        return Lag(max(self._newest.revision - applied, 1), time.monotonic() - waiting[0])

    def _watch(self) -> None:
        while not self._stopping.is_set():
            try:
                head = self._journal.store.watch()
            except Error:
                self._pending.clear()  # after a failover, the store may be at an earlier revision
                self._stopping.wait(_RETRY_SECONDS)
                continue
            state, self._newest = self._journal.state, head
            while self._pending and self._pending[0][0] <= state.revision:
                self._pending.popleft()
            if head.revision > (self._pending[-1][0] if self._pending else state.revision):
                self._pending.append((head.revision, time.monotonic()))
            if head != state.head:
                self._due.set()

    def _apply(self) -> None:
        while self._due.wait() and not self._stopping.is_set():
            self._due.clear()
            try:
                self._journal.catch_up(lambda state: state.head == self._newest)
            except Unavailable:
                self._stopping.wait(_RETRY_SECONDS)
            except Exception:
                log.exception("cannot follow the log")
                self._stopping.wait(_PAUSE_AFTER_FAILURE)
            if self._stopping.is_set():
                return
