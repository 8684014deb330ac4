"""A pool of daemon threads, for when Likewise runs inside a user's own program."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, TypeVar

_T = TypeVar("_T")


class Daemons:
    """A thread pool like ThreadPoolExecutor, but with daemon threads.

    ThreadPoolExecutor refuses work once the main thread has ended, although other threads and exit
    handlers may still make calls. It also delays the program's exit until its work is done.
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
        """Tells the threads to end once they have finished the work that was already submitted."""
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
