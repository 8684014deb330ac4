"""A thread that does a task whenever the state has changed."""

import threading
from collections.abc import Callable

import structlog

from likewise_server.engine.journal import Journal
from likewise_server.errors import Unavailable
from likewise_server.limits import Limits
from likewise_server.store.log import Head

log = structlog.get_logger()


class Background:
    """Runs `task` a short `pause` after a change, and again for as long as it returns True.

    The pause gathers a burst of changes into one run, but a steady stream cannot put it off.
    """

    def __init__(self, name: str, journal: Journal, pause: float, task: Callable[[], bool]) -> None:
        self._name, self._journal, self._pause, self._task = name, journal, pause, task
        self.stopping = threading.Event()

    def start(self, limits: Limits) -> None:
        run = limits.in_force()(self._run)
        self._thread = threading.Thread(target=run, name=self._name, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self.stopping.set()
        self._thread.join()

    def _run(self) -> None:
        seen, again = Head(), True
        while not self.stopping.is_set():
            if not again and self._journal.wait(seen, timeout=0.2).head == seen:
                continue
            if self.stopping.wait(self._pause):
                return
            seen = self._journal.state.head
            try:
                again = self._task()
            except Unavailable:  # the store has logged why
                again = not self.stopping.wait(0.5)
            except Exception:
                log.exception("background work failed", task=self._name)
                again = not self.stopping.wait(5)
