"""Threads for work in a process that is somebody else's."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, TypeVar

_T = TypeVar("_T")


class Daemons:
    """As a ThreadPoolExecutor, which would refuse work once the main thread has ended, though
    other threads and exit handlers go on, and would hold the exit up for work that is under way.
    """

    def __init__(self, most: int, name: str) -> None:
        self._most, self._name = most, name
        self._jobs: SimpleQueue[Any] = SimpleQueue()
        self._lock = threading.Lock()
        self._started = self._unfinished = 0

    def submit(self, work: Callable[..., _T], *arguments: object) -> Future[_T]:
        with self._lock:
            if self._started <= self._unfinished < self._most:
                threading.Thread(target=self._work, name=self._name, daemon=True).start()
                self._started += 1
            self._unfinished += 1
        self._jobs.put((future := Future[_T](), work, arguments))
        return future

    def dismiss(self) -> None:
        """The threads end once they have done what was submitted."""
        for _ in range(self._started):
            self._jobs.put(None)

    def _work(self) -> None:
        while job := self._jobs.get():
            self._do(*job)
            del job  # an idle thread must not keep its last job's data alive

    def _do(self, future: Future[_T], work: Callable[..., _T], arguments: tuple[Any]) -> None:
        settle: Callable[[Any], None] = future.set_result
        try:
            outcome: object = work(*arguments)
        except BaseException as error:
            settle, outcome = future.set_exception, error
        with self._lock:
            self._unfinished -= 1
        settle(outcome)
