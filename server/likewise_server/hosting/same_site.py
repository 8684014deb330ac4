"""Keeps other sites that are open in a user's browser away from the server."""

import ipaddress
from contextlib import suppress

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from likewise_server.api.statuses import Failure
from likewise_server.api.web.replies import error_reply
from likewise_server.errors import show
from likewise_server.hosting.listening import Listening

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
    """Checks Host, since a site can point its own name at this machine, and then Origin."""

    def __init__(self, app: ASGIApp, listening: Listening) -> None:
        self._app, self._listening = app, listening
        self._allowed = {host.lower() for host in listening.allowed_hosts}
        self._names = {*map(_name, self._allowed), listening.host.lower(), "localhost"}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_call = scope["path"].startswith("/v1/") and scope["path"] != "/v1/openapi.json"

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                caching = (b"cache-control", b"no-store" if is_call else b"no-cache")
                message["headers"] = [*message["headers"], *_HEADERS, caching]
            await send(message)

        headers = Headers(scope=scope)
        reason = self._wrong_host(scope["path"], headers) or (is_call and self._foreign(headers))
        app = error_reply(Failure("PERMISSION_DENIED", reason)) if reason else self._app
        await app(scope, receive, with_headers)

    def _wrong_host(self, path: str, headers: Headers) -> str:
        name = _name(headers.get("host", "localhost").lower())
        # Beyond this machine, a server has many names. Tokens then keep strangers out.
        is_open = not self._listening.is_local and (self._listening.tokens or path == "/metrics")
        if is_open or path in _PROBES or name in self._names or _is_address(name):
            return ""
        return f"This server is not known as {show(name)}. If it should be, give it --allow-host."

    def _foreign(self, headers: Headers) -> str:
        origin = headers.get("origin")
        if origin is None:
            is_own = headers.get("sec-fetch-site", "none") in ("none", "same-origin")
        else:
            own = {headers.get("host", "localhost").lower(), *self._allowed}
            is_own = origin.lower().partition("://")[2] in own
        return "" if is_own else "A page of another site may not call this server."


def _name(host: str) -> str:
    """
    >>> _name("[::1]:8080"), _name("localhost:8080"), _name("cases.example")
    ('::1', 'localhost', 'cases.example')
    """
    name, colon, port = host.rpartition(":")
    return (name if colon and port.isdigit() else host).removeprefix("[").removesuffix("]")


def _is_address(name: str) -> bool:
    with suppress(ValueError):
        return bool(ipaddress.ip_address(name))
    return False
