"""The JSON API: reads a request on the event loop, and makes its call in a thread."""

import asyncio
import contextvars
import math
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping
from concurrent.futures import Executor
from functools import partial
from typing import Any

from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route as Endpoint

from likewise_server.api.access import caller
from likewise_server.api.calls import Call
from likewise_server.api.statuses import Failure
from likewise_server.api.web.replies import error_reply, json_reply
from likewise_server.api.web.routes import ROUTES, UPLOADS, Route
from likewise_server.api.web.uploads import Upload
from likewise_server.errors import DeadlineExceeded, InvalidArgument, Unavailable, show
from likewise_server.runtime.limits import current_limits

_CLOSED = "The server is starting or stopping."
_SILENT_SECONDS = 30  # A request is dropped if its body stalls for this long.

_Work = Callable[[], Response]
_Reader = Callable[[Call, Request], Awaitable[_Work]]


class JsonApi:
    """Answers UNAVAILABLE until it is opened, and again once it is closed."""

    def __init__(self) -> None:
        self._calls: Mapping[str, Call] = {}
        self._threads: Executor | None = None
        self._deadline = math.inf

    def open(self, calls: Mapping[str, Call], threads: Executor) -> None:
        self._threads, self._calls = threads, calls

    def close(self, seconds: float) -> None:
        """Refuses new calls. Calls under way get so many seconds, and then count as abandoned."""
        self._calls, self._deadline = {}, time.monotonic() + seconds

    def endpoints(self) -> list[Endpoint]:
        paths: dict[str, dict[str, tuple[str, _Reader]]] = {
            path: {"POST": (call, _read_upload)} for call, path in UPLOADS.items()
        }
        for routes in ROUTES.values():
            for route in routes:
                reader = partial(_read_json, route)
                paths.setdefault(route.path, {})[route.method] = (route.call, reader)
        return [
            Endpoint(path, partial(self._answer, methods), methods=list(methods))
            for path, methods in paths.items()
        ]

    async def _answer(
        self, methods: Mapping[str, tuple[str, _Reader]], request: Request
    ) -> Response:
        name, read = methods.get(request.method) or methods["GET"]  # HEAD comes with GET
        if not (call := self._calls.get(name)):
            return error_reply(Failure("UNAVAILABLE", _CLOSED))
        departure: asyncio.Future[Any] | None = None

        def is_awaited() -> bool:
            return not (departure and departure.done()) and time.monotonic() < self._deadline

        stale = call.freshness.reply_headers()
        try:
            with call.guarded(request.headers, is_awaited):
                work = await read(call, request)
                if not self._calls:
                    raise Unavailable(_CLOSED)
                # The body has been read, so the next event can only be that the client has left.
                departure = asyncio.ensure_future(request.receive())
                reply = await asyncio.get_running_loop().run_in_executor(
                    self._threads, contextvars.copy_context().run, work
                )
        except Failure as failure:
            reply = error_reply(failure)
        finally:
            if departure:
                departure.cancel()
        reply.headers.update(stale)
        return reply


async def _read_json(route: Route, call: Call, request: Request) -> _Work:
    body = b"".join([chunk async for chunk in _body(request)])

    def work() -> Response:
        message = route.decoded(request.path_params, request.query_params.multi_items(), body)
        call.authorise(message)
        return json_reply(route.reply.write(call.carry_out(message, request.headers)))

    return work


async def _read_upload(call: Call, request: Request) -> _Work:
    case_base = request.path_params.get("case_base")
    caller.get().authorise(call.name, case_base)
    # If these were ignored, a dry run that was asked for in the URL would write.
    for name in request.query_params:
        raise InvalidArgument(f"The parameter {show(name)} belongs in the form.")
    advice = "Send the file as the field `file` of a multipart form, as in: curl -F file=@my.csv"
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        raise InvalidArgument(advice, "file")
    parser = MultiPartParser(
        request.headers, _body(request), max_files=1, max_part_size=current_limits().value_bytes
    )
    try:
        form = await parser.parse()
    except (MultiPartException, ValueError) as error:
        raise InvalidArgument(f"The form cannot be read ({error}). {advice}", "file") from None
    if not isinstance(file := form.get("file"), UploadFile):
        await form.close()
        raise InvalidArgument(advice, "file")
    options = {name: text for name, text in form.items() if isinstance(text, str)}

    def work() -> Response:
        with file.file as content:
            upload = Upload(call.name, case_base, file.filename or "cases", content, options)
            reply = call.carry_out(upload, request.headers)
        return json_reply(reply.model_dump(by_alias=True))

    return work


async def _body(request: Request) -> AsyncGenerator[bytes, None]:
    what = "The request has {} or more bytes"
    current_limits().check("message_bytes", int(request.headers.get("content-length", 0)), what)
    size, chunks = 0, request.stream()
    try:
        while True:
            async with asyncio.timeout(_SILENT_SECONDS):
                chunk = await anext(chunks, None)
            if chunk is None:
                return
            size += len(chunk)
            current_limits().check("message_bytes", size, what)
            yield chunk
    except ClientDisconnect:
        raise ConnectionAbortedError from None
    except TimeoutError:
        raise DeadlineExceeded(f"No more of the request came for {_SILENT_SECONDS} s.") from None
