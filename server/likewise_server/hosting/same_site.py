"""Keeps other sites that are open in a user's browser away from the server."""

import ipaddress
from contextlib import suppress

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from likewise_server.api.statuses import Failure
from likewise_server.api.web.replies import error_reply
from likewise_server.errors import show
from likewise_server.hosting.listening import Listening
from likewise_server.hosting.sites import Site, site_of

_FOREIGN = "A page of another site may not call this server."
_PROBES = ("/healthz", "/readyz", "/readyz/reads")
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
_HEADERS = [
    (b"content-security-policy", _POLICY.encode()),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
    (b"cross-origin-resource-policy", b"same-origin"),
]


class SameSiteOnly:
    """Middleware that checks the headers Host and Origin.

    Host is checked because another site can point its own DNS name at this machine.
    """

    def __init__(self, app: ASGIApp, listening: Listening) -> None:
        self._app, self._listening = app, listening
        self._allowed = {site for site in map(site_of, listening.allowed_hosts) if site.name}
        self._names = {*(site.name for site in self._allowed), listening.host.lower(), "localhost"}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_call = scope["path"].startswith("/v1/") and scope["path"] != "/v1/openapi.json"

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                caching = (b"cache-control", b"no-store" if is_call else b"no-cache")
                message["headers"] = [*message["headers"], *_HEADERS, caching]
            await send(message)

        headers = Headers(scope=scope)
        host = site_of(headers.get("host", "localhost"))
        reason = self._wrong_host(scope["path"], host) or (is_call and self._foreign(headers, host))
        app = error_reply(Failure("PERMISSION_DENIED", reason)) if reason else self._app
        await app(scope, receive, with_headers)

    def _wrong_host(self, path: str, host: Site) -> str:
        # A server that listens beyond this machine has many names, so any Host is allowed if tokens
        # keep strangers out.
        is_open = not self._listening.is_local and (self._listening.tokens or path == "/metrics")
        if is_open or path in _PROBES or host.name in self._names or _is_address(host.name):
            return ""
        name = show(host.name)
        return (
            f"This server is not known as {name}. If it should be, give it --allow-host {name}, "
            "with the port if the browser's address has one."
        )

    def _foreign(self, headers: Headers, host: Site) -> str:
        # No page can forge this header, but browsers send it only over TLS and to localhost.
        relation = headers.get("sec-fetch-site")
        if relation not in (None, "none", "same-origin"):
            return _FOREIGN
        if (origin := headers.get("origin")) is None:
            return ""
        page = site_of(origin)
        if not (page.name and page.port):
            return _FOREIGN
        if any(
            own.covers(page) or (relation == "same-origin" and own.name == page.name)
            for own in self._own_sites(host)
        ):
            return ""
        return f"{_FOREIGN} If that page is its own console, give it --allow-host {show(origin)}."

    def _own_sites(self, host: Site) -> set[Site]:
        """The sites whose pages count as this server's own console.

        A proxy may have dropped the port from Host. A port from --allow-host is then used instead.
        """
        is_vaguer = not host.port and any(site.name == host.name for site in self._allowed)
        return self._allowed if is_vaguer else {host, *self._allowed}


def _is_address(name: str) -> bool:
    with suppress(ValueError):
        return bool(ipaddress.ip_address(name))
    return False
