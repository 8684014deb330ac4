"""One server process: the service behind a gRPC port and an HTTP port."""

import gc
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Self

import grpc
import structlog
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from likewise_server.api.access import Tokens
from likewise_server.api.handlers import SERVICE, handlers
from likewise_server.api.http import HttpServer
from likewise_server.api.listening import Listening
from likewise_server.api.metrics import Metrics
from likewise_server.api.rpc_backup import BackupCalls
from likewise_server.api.rpc_cases import CaseCalls
from likewise_server.api.rpc_feedback import FeedbackCalls
from likewise_server.api.rpc_models import ModelCalls
from likewise_server.api.rpc_retrieval import RetrievalCalls
from likewise_server.api.rpc_reuse import ReuseCalls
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
        credentials = listening.credentials()
        tokens = Tokens(listening.tokens) if listening.tokens else None
        if tokens and not credentials and not listening.is_local:
            log.warning("tokens travel unencrypted; give --tls-cert unless a proxy does TLS")
        LIMITS.memory_bytes = LIMITS.memory_bytes or usable_memory()
        with ExitStack() as opened:
            with listening.binding(listening.http_port, "--http-port"):
                http = HttpServer(listening.host, listening.http_port, self._is_ready)
            opened.callback(http.close)
            self.http_address = listening.address(http.server_address[1])
            self.service = Service(self._data, self._training_timeout)
            opened.callback(self.service.close)
            metrics = Metrics(self.service, tokens)
            http.registry = metrics.registry
            # `stop` returns while handlers still run, so wait for them before the store closes.
            most = LIMITS.calls_in_flight + LIMITS.watchers + _SPARE_THREADS
            threads = opened.enter_context(ThreadPoolExecutor(most, "grpc"))
            self._grpc = self._grpc_server(threads, metrics, tokens)
            opened.callback(self._drain)
            with listening.binding(listening.port, "--port"):
                wanted, server = listening.address(listening.port), self._grpc
                port = (
                    server.add_secure_port(wanted, credentials)
                    if credentials
                    else server.add_insecure_port(wanted)
                )
            self.address = listening.address(port)
            self._opened = opened.pop_all()
        return self

    def start(self) -> None:
        self._health.set(SERVICE.full_name, health_pb2.HealthCheckResponse.SERVING)
        # A query waits this long for the GIL behind a write or a chore; the default is 5 ms.
        sys.setswitchinterval(0.0005)
        gc.freeze()  # so that no collection walks all that the imports made
        self._grpc.start()
        self._started.set()
        log.info("ready", address=self.address, http_address=self.http_address)

    def __exit__(self, *_: object) -> None:
        self._opened.close()

    def _grpc_server(
        self, threads: ThreadPoolExecutor, metrics: Metrics, tokens: Tokens | None
    ) -> grpc.Server:
        options = [
            ("grpc.so_reuseport", 0),  # or a second server would share a busy port silently
            ("grpc.max_receive_message_length", LIMITS.message_bytes),
            ("grpc.keepalive_time_ms", 60_000),  # so that a vanished client's call ends
            ("grpc.max_send_message_length", -1),
        ]
        server = grpc.server(threads, options=options)
        adapters = [
            CaseCalls(self.service),
            RetrievalCalls(self.service),
            BackupCalls(self.service),
            ReuseCalls(self.service),
            FeedbackCalls(self.service),
            ModelCalls(self.service, self._draining),
        ]
        generic = grpc.method_handlers_generic_handler(
            SERVICE.full_name, handlers(adapters, metrics, tokens)
        )
        server.add_generic_rpc_handlers([generic])
        self._health = health.HealthServicer()
        health_pb2_grpc.add_HealthServicer_to_server(self._health, server)
        names = [SERVICE.full_name, health.SERVICE_NAME, reflection.SERVICE_NAME]
        reflection.enable_server_reflection(names, server)
        return server

    def _is_ready(self) -> bool:
        return self._started.is_set() and not self._draining.is_set()

    def _drain(self) -> None:
        self._draining.set()
        self._health.enter_graceful_shutdown()
        self._grpc.stop(_DRAIN_SECONDS).wait()
