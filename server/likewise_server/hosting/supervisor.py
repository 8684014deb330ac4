"""Several workers behind one pair of ports. The supervisor answers no calls itself."""

import gc
import socket
import sys
import threading
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import cached_property
from typing import Self

from likewise_server.api.access import Tokens
from likewise_server.engine.memory import release_freed
from likewise_server.errors import Error, FailedPrecondition
from likewise_server.hosting.http_port import HttpPort
from likewise_server.hosting.listening import Listening
from likewise_server.hosting.merged_metrics import MergedMetrics
from likewise_server.hosting.server import Setup
from likewise_server.hosting.worker import Worker
from likewise_server.runtime import log
from likewise_server.runtime.processes import CONTEXT
from likewise_server.service.service import Service
from likewise_server.store.opening import open_store

_LONGEST_PAUSE = 5  # between attempts to start a worker
_FROZEN_SECONDS = 20


class Supervisor:
    """Entering it claims the store and the ports; `start` serves; leaving it drains."""

    def __init__(self, setup: Setup, count: int, frozen_seconds: int = _FROZEN_SECONDS) -> None:
        """A worker that uses no CPU time for `frozen_seconds` is killed and replaced."""
        self._setup, self._count, self._frozen_seconds = setup, count, frozen_seconds
        # A dead worker's revision stays, since a client may have seen it.
        self._revisions = CONTEXT.RawArray("q", count)
        self._workers: dict[int, Worker] = {}
        self._monitors: list[threading.Thread] = []
        self._metrics = MergedMetrics()
        self._replacing, self._scraping = threading.Lock(), threading.Lock()
        self._stopping, self._stopped = threading.Event(), threading.Event()

    def __enter__(self) -> Self:
        if sys.platform != "linux":
            raise FailedPrecondition("--workers needs Linux, which spreads a port's connections.")
        listening = self._setup.listening
        listening.check()
        if listening.tokens:
            Tokens(listening.tokens)
        with ExitStack() as opened:
            reserved = opened.enter_context(socket.socket(listening.family))
            _reserve(reserved, listening)
            self._listener = opened.enter_context(listening.http_listener())
            self._starting = opened.enter_context(ExitStack())
            probes = HttpPort(listening, self._listener.dup(), lambda: "it is starting")
            probes.start()
            self._starting.callback(probes.close)
            store = opened.enter_context(closing(open_store(self._setup.store)))
            if not store.admits_workers:
                raise FailedPrecondition(
                    "The disk is too full for --workers. Free some space, or start without them."
                )
            # A database was opened only to check it. A folder stays open, to keep its lock.
            if store.is_shared:
                store.close()
            self.listening = listening.on(
                reserved.getsockname()[1], self._listener.getsockname()[1]
            )
            opened.callback(self._stop_workers)
            self._opened = opened.pop_all()
        return self

    @cached_property
    def service(self) -> Service:
        """A service in the supervisor's own process, to import files before the workers start."""
        setup = self._setup
        service = Service(setup.store, setup.training_timeout, setup.limits, is_worker=True)
        self._opened.callback(self._close_service)
        return service

    def start(self) -> None:
        self._close_service()
        workers = [self._start_worker(place) for place in range(self._count)]
        for worker in workers:
            worker.await_loading()
        self._starting.close()
        for place, worker in enumerate(workers):
            worker.begin()
            self._monitors.append(
                threading.Thread(target=self._monitor, args=(place,), daemon=True)
            )
            self._monitors[-1].start()
        threading.Thread(target=self._kill_frozen, daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self._opened.close()

    def _close_service(self) -> None:
        if "service" in vars(self):
            vars(self).pop("service").close()
            gc.collect()
            release_freed()

    def _start_worker(self, place: int) -> Worker:
        limits = self._setup.limits
        share = replace(limits, memory_bytes=limits.memory_bytes // self._count)
        setup = replace(self._setup, listening=self.listening, limits=share)
        self._workers[place] = Worker(setup, self._listener, self._revisions, place)
        return self._workers[place]

    def _monitor(self, place: int) -> None:
        """Serves the worker in that place for as long as it lives, and then its successor."""
        worker, pause = self._workers[place], 0.1
        while True:
            status = worker.answer_until_exit(self._scrape)
            if self._stopping.is_set():
                return
            log.error("a worker died, and is replaced", pid=worker.pid, status=status)
            self._stopping.wait(pause)
            with self._replacing:
                if self._stopping.is_set():
                    return
                worker = self._start_worker(place)
            with self._scraping:
                self._metrics.restarts += 1
            try:
                worker.await_loading()
                worker.begin()
                pause = 0.1
            except Error as error:
                log.error("a worker did not start", reason=str(error))
                pause = min(2 * pause + 0.5, _LONGEST_PAUSE)

    def _kill_frozen(self) -> None:
        """Kills a worker that has stopped running, since it would keep its locks for ever.

        It counts its own checks instead of reading a clock. So if the whole machine was suspended,
        no worker is killed for that.
        """
        while not self._stopped.wait(1):
            for worker in list(self._workers.values()):
                if worker.idle_checks() == self._frozen_seconds:
                    log.error("a worker is frozen, and is killed", pid=worker.pid)
                    worker.kill()

    def _scrape(self) -> bytes:
        with self._scraping:
            serving = [worker for worker in self._workers.values() if worker.is_serving]
            return self._metrics.merged({worker: worker.metrics() for worker in serving})

    def _stop_workers(self) -> None:
        with self._replacing:
            self._stopping.set()
        for worker in self._workers.values():
            worker.terminate()
        for monitor in self._monitors:
            monitor.join()
        for worker in self._workers.values():
            worker.join()
        self._stopped.set()


def _reserve(reserved: socket.socket, listening: Listening) -> None:
    """Binds the gRPC port without listening, so that no other program takes it from the workers."""
    for option in (socket.SO_REUSEADDR, socket.SO_REUSEPORT):
        reserved.setsockopt(socket.SOL_SOCKET, option, 1)
    with listening.binding(listening.port, "--port"):
        reserved.bind((listening.host, listening.port))
    reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 0)  # or others could listen on it
