"""What the HTTP port serves, and the thread that serves it."""

import logging
import mimetypes
import re
import socket
import ssl
import threading
from collections.abc import Callable

import uvicorn
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from likewise_server.api.statuses import Failure
from likewise_server.api.web import openapi
from likewise_server.api.web.json_api import JsonApi
from likewise_server.api.web.replies import error_reply, json_reply
from likewise_server.errors import show
from likewise_server.hosting.listening import Listening
from likewise_server.hosting.same_site import SameSiteOnly

_PATH = re.compile(r"(/[\w.~%-]+)*/?", re.ASCII)


class HttpPort:
    """The HTTP server. It answers probes early, so that a slow start does not look like a crash.

    `why_closed` says why the server takes no calls, and `why_stale` why its answers may be out of
    date. Each returns an empty string if all is well.
    """

    def __init__(
        self,
        listening: Listening,
        listener: socket.socket,
        why_closed: Callable[[], str],
        why_stale: Callable[[], str] = str,
    ) -> None:
        self._why_closed, self._why_stale = why_closed, why_stale
        self.api = JsonApi()
        self.scrape: Callable[[str | None], bytes] = lambda authorization: b""
        config = uvicorn.Config(
            self._app(listening),
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=False,
            lifespan="off",
            ws="none",
            workers=1,
            timeout_keep_alive=listening.http_keep_alive,
            timeout_graceful_shutdown=1,  # the calls have been drained by then
            ssl_certfile=listening.tls_cert,
            ssl_keyfile=listening.tls_key,
            ssl_ca_certs=listening.tls_client_ca and str(listening.tls_client_ca),
            ssl_cert_reqs=ssl.CERT_REQUIRED if listening.tls_client_ca else ssl.CERT_NONE,
        )
        # Otherwise each malformed request would be logged.
        logging.getLogger("uvicorn.error").setLevel(logging.ERROR)
        logging.getLogger("python_multipart").setLevel(logging.CRITICAL)
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(
            target=self._server.run, args=([listener],), name="http", daemon=True
        )

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        self._server.should_exit = True
        if self._thread.is_alive():
            self._thread.join()

    def _app(self, listening: Listening) -> Starlette:
        mimetypes.add_type("text/javascript", ".js")  # some Windows registries say otherwise
        console = StaticFiles(packages=[("likewise_server", "console")])

        async def front_page(request: Request) -> Response:
            return await console.get_response("index.html", request.scope)

        routes = [
            *self.api.endpoints(),
            Route("/v1/openapi.json", _openapi),
            Route("/openapi.json", _openapi),  # where tools look first
            Route("/healthz", _alive),
            Route("/readyz", self._ready),
            Route("/readyz/reads", self._ready_for_reads),
            Route("/metrics", self._metrics),
            Route("/", front_page),
            Mount("/console", console),
        ]
        app = Starlette(
            routes=routes,
            middleware=[Middleware(SameSiteOnly, listening)],
            exception_handlers={HTTPException: _no_route},
        )
        app.router.redirect_slashes = False
        return app

    async def _ready(self, _: Request) -> Response:
        return _verdict(self._why_closed() or self._why_stale())

    async def _ready_for_reads(self, _: Request) -> Response:
        """The probe for load balancers, which passes even while the answers may be stale.

        A lost database makes all the replicas stale at once, and reads should then go on.
        """
        return _verdict(self._why_closed())

    def _metrics(self, request: Request) -> Response:
        page = self.scrape(request.headers.get("authorization"))
        return Response(page, media_type=CONTENT_TYPE_LATEST)


async def _alive(_: Request) -> Response:
    return _verdict("")


def _verdict(fault: str) -> Response:
    return PlainTextResponse(f"not ready: {fault}\n", 503) if fault else PlainTextResponse("ok\n")


def _prefix(request: Request) -> str:
    """The path under which a proxy offers the server. Anything but a plain path is ignored."""
    told = request.headers.get("x-forwarded-prefix", "")
    return told.rstrip("/") if _PATH.fullmatch(told) else ""


def _openapi(request: Request) -> Response:
    # A URL relative to the document holds behind any proxy, but not every tool resolves one.
    relative = ".." if request.scope["path"].startswith("/v1/") else "."
    return json_reply(openapi.document() | {"servers": [{"url": _prefix(request) or relative}]})


async def _no_route(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    prefix = _prefix(request)
    path = show(prefix + request.scope["path"])
    if allowed := (error.headers or {}).get("Allow"):
        message = f"{path} takes {allowed}, not {request.method}."
        reply = error_reply(Failure("UNIMPLEMENTED", message), 405)
        reply.headers["Allow"] = allowed
        return reply
    message = (
        f"There is nothing at {path}. The console is at {prefix}/, and {prefix}/v1/openapi.json "
        "lists the API."
    )
    return error_reply(Failure("NOT_FOUND", message))
