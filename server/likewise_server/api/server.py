"""One server process: the service behind a gRPC port and an HTTP port."""

import gc
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Self

import structlog

from likewise_server.api.access import Tokens
from likewise_server.api.calls import calls_of
from likewise_server.api.grpc_port import GrpcPort
from likewise_server.api.listening import Listening
from likewise_server.api.metrics import Metrics
from likewise_server.api.rpc_backup import BackupCalls
from likewise_server.api.rpc_cases import CaseCalls
from likewise_server.api.rpc_feedback import FeedbackCalls
from likewise_server.api.rpc_models import ModelCalls
from likewise_server.api.rpc_retrieval import RetrievalCalls
from likewise_server.api.rpc_reuse import ReuseCalls
from likewise_server.api.web.port import HttpPort
from likewise_server.api.web.uploads import UploadCalls
from likewise_server.limits import LIMITS
from likewise_server.service.memory import usable_memory
from likewise_server.service.service import Service

log = structlog.get_logger()

_SPARE_THREADS = 32  # for health checks, and for turning calls away
_DRAIN_SECONDS = 10


class Server:
    """Entering it loads the store and takes the ports; `start` serves; leaving it drains."""

    def __init__(self, data: Path, listening: Listening, training_timeout: float) -> None:
        self._data, self._listening, self._training_timeout = data, listening, training_timeout
        self._started, self._draining = threading.Event(), threading.Event()

    def __enter__(self) -> Self:
        listening = self._listening
        listening.check()
        tokens = Tokens(listening.tokens) if listening.tokens else None
        if tokens and not listening.tls_cert and not listening.is_local:
            log.warning("tokens travel unencrypted; give --tls-cert unless a proxy does TLS")
        LIMITS.memory_bytes = LIMITS.memory_bytes or usable_memory()
        with ExitStack() as opened:
            self._http = HttpPort(listening, self._why_not_ready)
            opened.callback(self._http.close)
            self.http_address = listening.address(self._http.port)
            self.url = listening.url(self._http.port)
            self.service = Service(self._data, self._training_timeout)
            opened.callback(self.service.close)
            metrics = Metrics(self.service, tokens)
            self._http.scrape = metrics.scrape
            self._calls = calls_of(self._adapters(), metrics, tokens)
            # The ports stop while calls still run, so wait for them before the store closes.
            most = LIMITS.calls_in_flight + LIMITS.watchers + _SPARE_THREADS
            self._threads = opened.enter_context(ThreadPoolExecutor(most, "call"))
            self._grpc = GrpcPort(listening, self._calls, self._threads)
            opened.callback(self._drain)
            self.address = listening.address(self._grpc.port)
            self._opened = opened.pop_all()
        return self

    def start(self) -> None:
        # A query waits this long for the GIL behind a write or a chore; the default is 5 ms.
        sys.setswitchinterval(0.0005)
        gc.freeze()  # so that no collection walks all that the imports made
        self._grpc.start()
        self._http.api.open(self._calls, self._threads)
        self._started.set()
        log.info("ready", address=self.address, http_address=self.http_address)

    def __exit__(self, *_: object) -> None:
        self._opened.close()

    def _adapters(self) -> list[object]:
        service = self.service
        return [
            CaseCalls(service),
            RetrievalCalls(service),
            BackupCalls(service),
            ReuseCalls(service),
            FeedbackCalls(service),
            ModelCalls(service, self._draining),
            UploadCalls(service),
        ]

    def _why_not_ready(self) -> str:
        if self._draining.is_set():
            return "it is stopping"
        return "" if self._started.is_set() else "it is starting"

    def _drain(self) -> None:
        self._draining.set()
        self._http.api.close()
        self._grpc.drain(_DRAIN_SECONDS)
