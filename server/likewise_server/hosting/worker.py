"""One worker: the supervisor's handle on it, and what its process runs."""

import ctypes
import signal
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from prometheus_client.core import Metric

from likewise_server.errors import Error, Unavailable
from likewise_server.hosting.logs import configure_logging
from likewise_server.hosting.server import Server, Setup, Workers
from likewise_server.runtime.processes import CONTEXT, spawn

_REPORT_SECONDS = 2


class Worker:
    """The supervisor's handle on one worker process.

    One pipe carries commands to the worker. On the other, the worker asks for the metrics of all
    the workers.
    """

    def __init__(self, setup: Setup, listener: socket.socket, revisions: Any, place: int) -> None:
        (self._commands, commands), (self._requests, requests) = CONTEXT.Pipe(), CONTEXT.Pipe()
        with commands, requests:
            shared = listener, revisions, place, commands, requests
            self._process = spawn(_work, setup, *shared, has_children=True)
        self.pid, self.is_serving, self._owes_report = self._process.pid, False, False
        self._time_run, self._idle_checks = 0, 0

    def await_loading(self) -> None:
        try:
            failure = self._commands.recv()
        except (EOFError, OSError):
            failure = Unavailable("A worker stopped while it was starting.")
        if failure:
            raise failure

    def begin(self) -> None:
        with suppress(EOFError, OSError):  # `answer_until_exit` will find it dead
            self._commands.send("serve")
            self.is_serving = self._commands.recv()

    def answer_until_exit(self, scrape: Callable[[], bytes]) -> int | None:
        """Answers the worker's requests for metrics until it ends. Returns its exit status."""
        with suppress(EOFError, OSError):
            while self._requests.recv():
                self._requests.send(scrape())
        self.is_serving = False
        return self.join()

    def metrics(self) -> list[Metric] | None:
        """The worker's own metrics, or None if it does not answer in time."""
        with suppress(EOFError, OSError):
            if self._owes_report and self._commands.poll():
                self._owes_report = not self._commands.recv()  # discard the late report
            if not self._owes_report:
                self._commands.send("report")
                self._owes_report = not self._commands.poll(_REPORT_SECONDS)
                return None if self._owes_report else self._commands.recv()
        return None

    def idle_checks(self) -> int:
        """How many calls of this method in a row have found that the worker used no CPU time.

        A healthy worker always uses some: even an idle one polls the store.
        """
        clock, before = ctypes.c_int(), self._time_run
        if self.is_serving and not ctypes.CDLL(None).clock_getcpuclockid(
            self.pid, ctypes.byref(clock)
        ):
            with suppress(OSError):  # it has just ended
                self._time_run = time.clock_gettime_ns(clock.value)
                self._idle_checks = self._idle_checks + 1 if self._time_run == before else 0
                return self._idle_checks
        return 0

    def kill(self) -> None:
        self._process.kill()

    def terminate(self) -> None:
        self._process.terminate()

    def join(self) -> int | None:
        self._process.join()
        return self._process.exitcode


def _work(
    setup: Setup,
    listener: socket.socket,
    revisions: Any,
    place: int,
    commands: Connection,
    requests: Connection,
) -> None:
    configure_logging(setup.log_level)
    asking, stopping = threading.Lock(), threading.Event()

    def scrape() -> bytes:
        with asking:
            requests.send("metrics")
            return bytes(requests.recv())

    def report(server: Server) -> None:
        with suppress(EOFError, OSError):
            while commands.recv():
                commands.send(list(server.metrics.registry.collect()))

    try:
        with Server(setup, Workers(listener, revisions, place, scrape)) as server:
            commands.send(None)
            commands.recv()
            signal.signal(signal.SIGTERM, lambda *_: stopping.set())
            server.start()
            commands.send(True)
            threading.Thread(target=report, args=(server,), daemon=True).start()
            while not stopping.wait(0.2):  # the signal may have gone to another thread
                pass
    except Error as error:
        commands.send(error)
