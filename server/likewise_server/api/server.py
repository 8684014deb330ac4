"""One server process: the service behind a gRPC port and an HTTP port."""

import gc
import socket
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Self

import grpc
import structlog
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from likewise_server.api.handlers import SERVICE, handlers
from likewise_server.api.http import HttpServer
from likewise_server.api.metrics import Metrics
from likewise_server.api.rpc_cases import CaseCalls
from likewise_server.api.rpc_feedback import FeedbackCalls
from likewise_server.api.rpc_models import MOST_WATCHERS, ModelCalls
from likewise_server.api.rpc_retrieval import RetrievalCalls
from likewise_server.api.rpc_reuse import ReuseCalls
from likewise_server.errors import FailedPrecondition
from likewise_server.service.service import Service

log = structlog.get_logger()

_THREADS = 32 + MOST_WATCHERS
_DRAIN_SECONDS = 10
_OPTIONS = [
    ("grpc.so_reuseport", 0),  # or a second server would share a busy port silently
    ("grpc.max_receive_message_length", 256 << 20),
    ("grpc.max_send_message_length", -1),
]


class Server:
    """Entering it loads the store and takes the ports; `start` serves; leaving it drains."""

    def __init__(
        self, data: Path, host: str, port: int, http_port: int, training_timeout: float
    ) -> None:
        self._data, self._training_timeout = data, training_timeout
        self._host, self._port, self._http_port = host, port, http_port
        self._started, self._draining = threading.Event(), threading.Event()

    def __enter__(self) -> Self:
        with ExitStack() as opened:
            # Refuse a busy port now, before the cases take their time to load.
            with self._binding(self._port, "--port"):
                _probe(self._host, self._port)
            with self._binding(self._http_port, "--http-port"):
                http = HttpServer(self._host, self._http_port, self._is_ready)
            opened.callback(http.close)
            self.http_address = self._address(http.server_address[1])
            self.service = Service(self._data, self._training_timeout)
            opened.callback(self.service.close)
            metrics = Metrics(self.service)
            http.registry = metrics.registry
            # `stop` returns while handlers still run, so wait for them before the store closes.
            threads = opened.enter_context(ThreadPoolExecutor(_THREADS, "grpc"))
            self._grpc = self._grpc_server(threads, metrics)
            opened.callback(self._drain)
            with self._binding(self._port, "--port"):
                port = self._grpc.add_insecure_port(self._address(self._port))
            self.address = self._address(port)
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

    def _grpc_server(self, threads: ThreadPoolExecutor, metrics: Metrics) -> grpc.Server:
        server = grpc.server(threads, options=_OPTIONS)
        adapters = [
            CaseCalls(self.service),
            RetrievalCalls(self.service),
            ReuseCalls(self.service),
            FeedbackCalls(self.service),
            ModelCalls(self.service, self._draining),
        ]
        generic = grpc.method_handlers_generic_handler(
            SERVICE.full_name, handlers(adapters, metrics)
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

    def _address(self, port: int) -> str:
        return f"[{self._host}]:{port}" if ":" in self._host else f"{self._host}:{port}"

    @contextmanager
    def _binding(self, port: int, option: str) -> Iterator[None]:
        try:
            yield
        except (OSError, OverflowError, RuntimeError) as error:
            reason = getattr(error, "strerror", None) or "it is in use, or not a valid address"
            reason = reason.partition(" (while")[0]
            raise FailedPrecondition(
                f"Cannot listen on {self._address(port)}: {reason}. If another program has that "
                f"port, stop it or choose another with {option}."
            ) from None


def _probe(host: str, port: int) -> None:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    socket.create_server((host, port), family=family).close()
