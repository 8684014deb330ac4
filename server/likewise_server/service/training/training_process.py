"""The process in which models are trained, so that learning never holds the server's GIL."""

import os
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection
from typing import TypeVar

from likewise_server.errors import Error, Unavailable
from likewise_server.processes import CONTEXT, spawn
from likewise_server.service.admin.warmup import warm_up_all_but_search

_Given = TypeVar("_Given")
_Result = TypeVar("_Result")

_START_SECONDS = 90  # apart from a job's time, or a short timeout would kill every new process


class TrainingProcess:
    """Runs one job at a time. A process that dies or runs past its time is replaced."""

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._lock = threading.Lock()
        self._closed = self._ready = False
        self._start()

    def run(self, task: Callable[[_Given], _Result], given: _Given) -> _Result:
        with self._lock:
            try:
                if not self._ready:
                    with self._killed_after(max(self._timeout, _START_SECONDS)):
                        self._ready = self._pipe.recv()
                with self._killed_after(self._timeout):
                    self._pipe.send((task, given))
                    answer: _Result | Error | str = self._pipe.recv()
            except (EOFError, OSError) as error:
                self._stop()
                if not self._closed:
                    self._start()
                what = str(error) if isinstance(error, TimeoutError) else "stopped unexpectedly"
                raise Unavailable(f"The trainer {what}. The live model still serves.") from None
        if isinstance(answer, Error):
            raise answer
        if isinstance(answer, str):
            raise RuntimeError(f"The learner failed:\n{answer}")
        return answer

    def close(self) -> None:
        self._closed = True
        self._process.kill()
        with self._lock:
            self._stop()

    @contextmanager
    def _killed_after(self, seconds: float) -> Iterator[None]:
        """Sending a large job to a hung process blocks too, and only its death ends that."""
        watchdog = threading.Timer(min(seconds, threading.TIMEOUT_MAX), self._process.kill)
        began = time.monotonic()
        watchdog.start()
        try:
            yield
        except (EOFError, OSError):
            if time.monotonic() - began >= seconds:
                raise TimeoutError(f"took more than {seconds:g} s") from None
            raise
        finally:
            watchdog.cancel()

    def _start(self) -> None:
        self._ready = False
        self._pipe, far_end = CONTEXT.Pipe()
        self._process = spawn(_serve, far_end)
        far_end.close()

    def _stop(self) -> None:
        self._process.kill()
        self._process.join()
        self._pipe.close()


def _serve(pipe: Connection) -> None:
    warm_up_all_but_search()
    pipe.send(True)
    if hasattr(os, "nice"):
        os.nice(10)
    while True:
        try:
            task, given = pipe.recv()
        except EOFError:
            return
        try:
            pipe.send(task(given))
        except Error as error:  # such as a plug-in's failure
            pipe.send(error)
        except Exception:
            pipe.send(traceback.format_exc())
