"""Runs plans on a service in this process."""

import os
import threading
import weakref
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from queue import Empty, SimpleQueue
from typing import Any

from likewise._addresses import DEFAULT_ADDRESS
from likewise._blocking import BlockingConnection
from likewise._client import Client
from likewise._connection import DEFAULT_TIMEOUT, Attempts, File, checked_seconds
from likewise._errors import FailedPrecondition, InvalidArgument, Refusal, from_status, timed_out
from likewise._plans import Rpc, Stream
from likewise._retrieval import options_of, queries_of
from likewise._rows import Rows
from likewise._server_process import models_folder
from likewise._values import survives_encoding
from likewise.v1.retrieval_pb2 import BatchRetrieveRequest

# These calls change nothing, and end so soon that another thread would only slow them down.
_IN_THE_CALLERS_THREAD = frozenset({"Retrieve", "Predict", "Compare", "GetCases"})
_TAKE_PLAIN_QUERIES = frozenset({"Retrieve", "Predict"})
# A wait without end would miss a Ctrl-C that the system has delivered to another thread.
_LONGEST_WAIT = 0.2


class InProcessConnection(BlockingConnection):
    peer = "Likewise"

    def __init__(self, start: Callable[[], Any], name: str, timeout: float | None):
        super().__init__(DEFAULT_ADDRESS, None, None, timeout, 0)
        self.address = name
        try:
            self._service = start()
        except Refusal as refusal:
            raise from_status(refusal, name, self.peer) from None
        self._finalizer = weakref.finalize(self, _close_unowned, self._service)

    def close(self) -> None:
        self.closed = True
        self._finalizer.detach()
        self._service.close()

    def neighbours(self, name: str, cases: Rows, k: int | None, radius: float | None) -> Any:
        """Like `retrieve_many`, but a missing value counts in the distance, as in `cluster`."""
        asked = queries_of(cases, None, None) | options_of(None, None, None, fields=[])
        request = BatchRetrieveRequest(case_base=name, k=k, radius=radius, **asked)
        try:
            return self._service.call("BatchRetrieve", lambda: True, request, True).results
        except Refusal as refusal:
            raise from_status(refusal, self.address, self.peer) from None

    def _attempt(self, attempts: Attempts) -> Any:
        rpc = attempts.rpc
        if self.closed:
            raise FailedPrecondition("The client is closed. Open it again.")
        if rpc.method in _TAKE_PLAIN_QUERIES and survives_encoding(rpc.query):
            return self._service.call(rpc.method, attempts.is_awaited, rpc.request, rpc.query)
        rpc.encode_query()
        if rpc.method in _IN_THE_CALLERS_THREAD:
            return self._service.call(rpc.method, attempts.is_awaited, rpc.request)
        try:
            if rpc.method == "ImportCases":
                return self._upload(attempts, rpc.request)
            return _result(attempts, self._submit(attempts, rpc.request))
        except BaseException:
            attempts.abandon()
            raise

    def _upload(self, attempts: Attempts, stream: Stream) -> Any:
        """Reads the rows in the caller's thread, since a database cursor may work only there."""
        handed: SimpleQueue[Any] = SimpleQueue()
        call = self._submit(attempts, iter(handed.get, None))
        try:
            for message in stream:
                handed.put(message)
                if call.done() or not attempts.is_awaited():
                    break
        finally:
            handed.put(None)
        return _result(attempts, call)

    def _stream(self, rpc: Rpc) -> Iterator[Any]:
        attempts = Attempts(self, rpc)
        try:
            for reply in self._service.stream(rpc.method, attempts.is_awaited, rpc.request):
                attempts.succeeded(reply)
                yield reply
        except Refusal as refusal:
            raise attempts.error_of(refusal) from None

    def _submit(self, attempts: Attempts, request: Any) -> Future[Any]:
        call: Future[Any] = self._service.submit(attempts.rpc.method, attempts.is_awaited, request)
        return call


def _result(attempts: Attempts, call: Future[Any]) -> Any:
    """Waits for the call's reply until its deadline.

    It waits on a queue, since Ctrl-C can turn a future's own wait into a RuntimeError.
    """
    ended: SimpleQueue[Future[Any]] = SimpleQueue()
    call.add_done_callback(ended.put)
    while not call.done() and attempts.is_awaited():
        with suppress(Empty):
            ended.get(timeout=max(min(attempts.time_left() or _LONGEST_WAIT, _LONGEST_WAIT), 0))
    if not attempts.is_awaited():
        raise timed_out()
    return call.result()


def _close_unowned(service: Any) -> None:
    """Closes the service of a client that was garbage collected without being closed.

    The collector may run in one of the service's threads. Closing waits for those threads, so
    outside the main thread it is left to a new one.
    """
    if threading.current_thread() is threading.main_thread():
        service.close()
    else:
        threading.Thread(target=service.close).start()


def open(
    folder: File | None = None,
    *,
    timeout: float | None = DEFAULT_TIMEOUT,
    training_timeout: float = 120,
    limits: Mapping[str, int | str] | None = None,
    models: File | None = None,
) -> Client:
    """A client whose service runs in this process, with the calls and errors of `connect`.

    With no `folder`, all is kept in memory until the client is closed. A folder is the same as a
    server's `--data`, and only one of them can have it open; a postgresql:// URL is its `--store`.
    `training_timeout` and `limits`, such as `{"memory_bytes": "8G"}`, are a server's too, and so
    is `models`, a folder of embedding models.
    """
    if find_spec("likewise_server") is None:
        raise FailedPrecondition(
            "likewise.open() needs the whole of Likewise, but only its SDK is installed. "
            "Install the likewise distribution in place of likewise-client."
        )
    if not isinstance(folder, str | os.PathLike | None) or folder == "":
        raise InvalidArgument(f"folder is the path of a folder, or None, not {folder!r}.")
    if not isinstance(limits, Mapping | None):
        raise InvalidArgument(f"limits is a dict, such as {{'k': 500}}, not {limits!r}.")
    store = None if folder is None else os.fspath(folder)
    seconds = checked_seconds(training_timeout, "training_timeout")
    settings = store, seconds, limits or {}, models_folder(models)
    start = import_module("likewise_server.hosting.in_process").start
    return Client(InProcessConnection(lambda: start(*settings), "in this process", timeout))
