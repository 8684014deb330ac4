"""Where a server listens, and how its connections are secured."""

import ipaddress
import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import grpc

from likewise_server.errors import FailedPrecondition, InvalidArgument
from likewise_server.hosting import KEEP_ALIVE_SECONDS
from likewise_server.hosting.sites import site_of
from likewise_server.runtime import log


@dataclass(frozen=True)
class Listening:
    host: str
    port: int
    http_port: int
    tokens: Path | None = None
    allow_anonymous: bool = False
    tls_cert: Path | None = None
    tls_key: Path | None = None
    tls_client_ca: Path | None = None
    allowed_hosts: tuple[str, ...] = ()
    http_keep_alive: int = KEEP_ALIVE_SECONDS

    def check(self) -> None:
        """Refuses a busy port, an unsafe address or bad TLS files before the cases are loaded."""
        if not self.tokens and not self.allow_anonymous and not self.is_local:
            raise FailedPrecondition(
                f"On {self.host}, anyone who reaches the server could read and change it all. "
                "Give --tokens FILE, or --allow-anonymous if that is what you want."
            )
        with self.binding(self.port, "--port"):
            socket.create_server((self.host, self.port), family=self.family).close()
        if not self.credentials() and self.tokens and not self.is_local:
            log.warning("tokens travel unencrypted; give --tls-cert unless a proxy does TLS")
        for text in self.allowed_hosts:
            if not site_of(text).name:
                log.warning("--allow-host takes a NAME, a NAME:PORT or a URL", ignored=text)

    def http_listener(self) -> socket.socket:
        with self.binding(self.http_port, "--http-port"):
            listener = socket.create_server((self.host, self.http_port), family=self.family)
        # Without this, Nagle's algorithm delays a reply by 40 ms.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return listener

    def on(self, port: int, http_port: int) -> "Listening":
        """Returns a copy with the ports that were bound. The system chooses one for port 0."""
        return replace(self, port=port, http_port=http_port)

    @property
    def family(self) -> socket.AddressFamily:
        return socket.AF_INET6 if ":" in self.host else socket.AF_INET

    @property
    def is_local(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"

    def credentials(self) -> grpc.ServerCredentials | None:
        if not (self.tls_cert or self.tls_key or self.tls_client_ca):
            return None
        if not (self.tls_cert and self.tls_key):
            raise InvalidArgument("TLS needs both --tls-cert and --tls-key.")
        try:  # The files are checked here, since gRPC would only say that it cannot bind the port.
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(self.tls_cert, self.tls_key, password="")
            if self.tls_client_ca:
                context.load_verify_locations(self.tls_client_ca)
        except OSError as error:
            raise FailedPrecondition(
                f"Cannot use the TLS files ({getattr(error, 'reason', None) or error.strerror}). "
                "Each must be PEM, and the key must be the certificate's and have no password."
            ) from None
        authority = self.tls_client_ca.read_bytes() if self.tls_client_ca else None
        pair = self.tls_key.read_bytes(), self.tls_cert.read_bytes()
        return grpc.ssl_server_credentials([pair], authority, require_client_auth=bool(authority))

    def address(self, port: int) -> str:
        return f"[{self.host}]:{port}" if ":" in self.host else f"{self.host}:{port}"

    @property
    def addresses(self) -> dict[str, str]:
        return {"address": self.address(self.port), "http_address": self.address(self.http_port)}

    @property
    def url(self) -> str:
        """Where a browser on this machine finds the HTTP port."""
        own = replace(self, host="localhost") if self.host in ("0.0.0.0", "::") else self
        return f"{'https' if self.tls_cert else 'http'}://{own.address(self.http_port)}/"

    @contextmanager
    def binding(self, port: int, option: str) -> Iterator[None]:
        try:
            yield
        except (OSError, OverflowError, RuntimeError) as error:
            reason = getattr(error, "strerror", None) or "it is in use, or not a valid address"
            raise FailedPrecondition(
                f"Cannot listen on {self.address(port)}: {reason.partition(' (while')[0]}. If "
                f"another program has that port, stop it or choose another with {option}."
            ) from None
