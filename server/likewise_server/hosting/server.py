"""One server process: the service behind a gRPC port and an HTTP port."""

import gc
import socket
import sys
import threading
from collections.abc import Callable, MutableSequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from typing import Self

from likewise_server.api.access import Tokens
from likewise_server.api.calls import calls_of
from likewise_server.api.freshness import Freshness
from likewise_server.api.methods import methods_of
from likewise_server.api.rpc.bundles import BundleCalls
from likewise_server.api.web.uploads import UploadCalls
from likewise_server.engine.memory import limit_idle_heaps
from likewise_server.hosting.grpc_port import GrpcPort
from likewise_server.hosting.http_port import HttpPort
from likewise_server.hosting.listening import Listening
from likewise_server.hosting.metrics import Metrics
from likewise_server.runtime.limits import Limits
from likewise_server.service.service import Service
from likewise_server.store.opening import Location

_SPARE_THREADS = 32  # for health checks, and for turning calls away
_DRAIN_SECONDS = 10
_HEALTH_SECONDS = 0.25


@dataclass(frozen=True)
class Setup:
    store: Location
    listening: Listening
    training_timeout: float
    log_level: str
    limits: Limits = field(default_factory=Limits)
    lazy_trainer: bool = False


@dataclass(frozen=True)
class Workers:
    """What a worker shares with the others."""

    listener: socket.socket  # of the HTTP port
    revisions: MutableSequence[int]  # of each worker
    place: int  # this worker's index in `revisions`
    scrape: Callable[[], bytes]  # the metrics of all


class Server:
    """Entering it loads the store and takes the ports; `start` serves; leaving it drains."""

    def __init__(self, setup: Setup, workers: Workers | None = None) -> None:
        self._setup, self._workers = setup, workers
        self._started, self._draining = threading.Event(), threading.Event()

    def __enter__(self) -> Self:
        listening, limits, workers = self._setup.listening, self._setup.limits, self._workers
        if not workers:
            listening.check()
        limit_idle_heaps()
        tokens = Tokens(listening.tokens) if listening.tokens else None
        with ExitStack() as opened:
            listener = workers.listener if workers else listening.http_listener()
            self._http = HttpPort(listening, listener, self._why_closed, self._why_stale)
            opened.callback(self._http.close)
            if not workers:  # a worker shares the port, so it listens only once it is ready
                self._http.start()
            self.service = service = Service(
                self._setup.store,
                self._setup.training_timeout,
                limits,
                is_worker=bool(workers),
            )
            opened.callback(service.close)
            if workers:
                service.journal.announce_to(partial(workers.revisions.__setitem__, workers.place))
            self.metrics = Metrics(service, tokens)
            scrape = workers.scrape if workers else self.metrics.scrape
            self._http.scrape = lambda authorization: self.metrics.shown_to(authorization, scrape())
            revisions = workers.revisions if workers else ()
            freshness = Freshness(service.journal, service.trouble, revisions)
            # The ports stop while calls still run, so wait for them before the store closes.
            # There may be as many bundles under way as calls, and each bundle needs one more thread
            # to stream its outcomes.
            most = 2 * limits.calls_in_flight + limits.spare_calls + limits.watchers
            self._threads = opened.enter_context(ThreadPoolExecutor(most + _SPARE_THREADS, "call"))
            bundles = BundleCalls(service, self._threads)
            methods = methods_of(service, self._draining, bundles, UploadCalls(service))
            registry = self.metrics.registry
            self._calls = bundles.calls = calls_of(methods, registry, tokens, freshness, limits)
            is_shared = service.journal.store.is_shared
            self._grpc = GrpcPort(
                listening,
                self._calls,
                self._threads,
                limits,
                is_replica=is_shared,
                is_worker=bool(workers),
            )
            opened.callback(self._drain)
            self.listening = listening.on(self._grpc.port, listener.getsockname()[1])
            self._opened = opened.pop_all()
        return self

    def start(self) -> None:
        # A query waits this long for the GIL behind a write or a task; the default is 5 ms.
        sys.setswitchinterval(0.0005)
        self.service.warm_up(lazy_trainer=self._setup.lazy_trainer)
        gc.freeze()  # Later garbage collections then skip the many objects that the imports made.
        self._grpc.start()
        self._http.api.open(self._calls, self._threads)
        self._started.set()
        if self._workers:
            self._http.start()
        if self.service.journal.store.is_shared:
            threading.Thread(target=self._report_health, name="health", daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self._opened.close()

    def _why_closed(self) -> str:
        if self._draining.is_set():
            return "it is stopping"
        return "" if self._started.is_set() else "it is starting"

    def _why_stale(self) -> str:
        return self.service.trouble()

    def _report_health(self) -> None:
        while not self._draining.wait(_HEALTH_SECONDS):
            self._grpc.set_health(is_ready=not self.service.trouble())

    def _drain(self) -> None:
        self._draining.set()
        self._http.api.close(_DRAIN_SECONDS)
        self._grpc.drain(_DRAIN_SECONDS)
