"""The gRPC port: the calls of the contract, health checks and reflection."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from likewise_server.api.calls import SERVICE, Call
from likewise_server.api.grpc.handlers import service_handler
from likewise_server.hosting.listening import Listening
from likewise_server.runtime.limits import Limits


class GrpcPort:
    def __init__(
        self,
        listening: Listening,
        calls: Mapping[str, Call],
        threads: ThreadPoolExecutor,
        limits: Limits,
        *,
        is_replica: bool,
        is_worker: bool,
    ) -> None:
        options = [
            # Only workers may share a port. Otherwise a second server could take a port that is in
            # use.
            ("grpc.so_reuseport", is_worker),
            ("grpc.max_receive_message_length", limits.message_bytes),
            ("grpc.keepalive_time_ms", 60_000),  # so that a vanished client's call ends
            ("grpc.http2.min_ping_interval_without_data_ms", 5000),  # allow clients' pings
            ("grpc.max_send_message_length", -1),
        ]
        if is_replica:  # a client looks for new replicas only when it has to connect again
            options.append(("grpc.max_connection_age_ms", 300_000))
        self._server = server = grpc.server(threads, options=options)
        server.add_generic_rpc_handlers([service_handler(calls)])
        self._health, self._is_ready = health.HealthServicer(), False
        health_pb2_grpc.add_HealthServicer_to_server(self._health, server)
        names = [SERVICE.full_name, health.SERVICE_NAME, reflection.SERVICE_NAME]
        reflection.enable_server_reflection(names, server)
        wanted, credentials = listening.address(listening.port), listening.credentials()
        with listening.binding(listening.port, "--port"):
            self.port = (
                server.add_secure_port(wanted, credentials)
                if credentials
                else server.add_insecure_port(wanted)
            )

    def start(self) -> None:
        self.set_health(is_ready=True)
        self._server.start()

    def set_health(self, *, is_ready: bool) -> None:
        """Sets the health of the Likewise service, which readiness probes ask for.

        The health of the server as a whole stays SERVING.
        """
        if is_ready != self._is_ready:
            self._is_ready = is_ready
            status = health_pb2.HealthCheckResponse
            self._health.set(SERVICE.full_name, status.SERVING if is_ready else status.NOT_SERVING)

    def drain(self, seconds: float) -> None:
        self._health.enter_graceful_shutdown()
        self._server.stop(seconds).wait()
