"""The service in its caller's own process, behind `likewise.open()`.

It has no ports, tokens or metrics, and leaves the process's signals, logging and settings alone.
"""

import os
import threading
import time
from collections.abc import Callable, Generator, Mapping
from concurrent.futures import Future
from contextvars import Context
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from likewise._errors import Refusal
from likewise._hits import PlainHits
from likewise_server.api.access import ANYONE, caller
from likewise_server.api.methods import Method, carried_out, methods_of
from likewise_server.api.rpc.retrieval import RetrievalCalls, Values
from likewise_server.api.statuses import code_of, failure_of
from likewise_server.engine.memory import usable_memory
from likewise_server.errors import FailedPrecondition
from likewise_server.runtime import deadlines, log
from likewise_server.runtime.daemons import Daemons
from likewise_server.runtime.limits import Limits, limits_in_force
from likewise_server.service.queries.retrieval import Retrieved
from likewise_server.service.service import Service
from likewise_server.store.opening import DATABASE_SCHEMES, Location

IsAwaited = Callable[[], bool]


class _PlainRetrievalCalls(RetrievalCalls):
    def with_columns(self, kind: Any, fields: Values, found: Retrieved, request: Any) -> Any:
        """Hits that cross no wire need no encoding."""
        results = found.results
        hits = found.ids, results.hits.distances.tolist(), found.cases, results.explanations
        return SimpleNamespace(columns=PlainHits(*hits), **fields)


class InProcess:
    """Whatever fails raises a `Refusal`, with the status that a server would give."""

    def __init__(
        self, store: str | None, training_timeout: float, limits: Mapping[str, object]
    ) -> None:
        try:
            changes = [f"{name}={amount}" for name, amount in limits.items()]
            own = Limits(memory_bytes=usable_memory()).changed(changes)
            self._service = service = Service(_location(store), training_timeout, own)
        except Exception as error:
            raise _refusal(error, "open") from None
        self._closing, self._process_id = threading.Event(), os.getpid()
        self._methods = methods_of(service, self._closing, _PlainRetrievalCalls(service))
        self._threads = Daemons(own.calls_in_flight, "likewise")
        self._under_way: dict[object, int] = {}  # and the thread of each
        self._context = Context()
        self._context.run(caller.set, ANYONE)
        self._context.run(limits_in_force.set, own)

    def call(self, name: str, is_awaited: IsAwaited, *arguments: object) -> Any:
        """In the caller's thread."""
        return self._context.copy().run(
            self._step, name, is_awaited, self._methods[name], *arguments
        )

    def submit(self, name: str, is_awaited: IsAwaited, request: object) -> Future[Any]:
        """In another thread, where no KeyboardInterrupt can cut a write in two."""
        try:
            self._check_open()
            return self._threads.submit(self.call, name, is_awaited, request)
        except FailedPrecondition as error:
            raise _refusal(error, name) from None

    def stream(
        self, name: str, is_awaited: IsAwaited, request: object
    ) -> Generator[Any, None, None]:
        replies, context = self.call(name, is_awaited, request), self._context.copy()
        while (reply := context.run(self._step, name, is_awaited, next, replies, None)) is not None:
            yield reply

    def close(self) -> None:
        """Ends the calls that are under way, and waits for them."""
        if os.getpid() != self._process_id:
            return
        self._closing.set()
        if threading.get_ident() in self._under_way.copy().values():  # in a signal's handler
            return threading.Thread(target=self.close, daemon=False).start()
        while self._under_way:
            time.sleep(deadlines.POLL_SECONDS / 10)
        self._service.close()
        self._threads.dismiss()

    def _step(self, name: str, is_awaited: IsAwaited, method: Method, *arguments: object) -> Any:
        self._under_way[step := object()] = threading.get_ident()
        try:
            self._check_open()
            deadlines.caller_waits.set(lambda: not self._closing.is_set() and is_awaited())
            deadlines.check()
            result = carried_out(method, *arguments)
            deadlines.check()
            return result
        except Exception as error:
            if interrupt := _interrupt_behind(error):
                raise interrupt from None
            raise _refusal(error, name) from None
        finally:
            del self._under_way[step]

    def _check_open(self) -> None:
        if self._closing.is_set():
            raise FailedPrecondition("The client is closed.")
        if os.getpid() != self._process_id:
            raise FailedPrecondition(
                "This client was opened before the process forked. Call likewise.open() in each "
                "process, or use threads."
            )


def _location(store: str | None) -> Location | None:
    if store is None or store.startswith(DATABASE_SCHEMES):
        return store
    return Path(store).expanduser().absolute()  # the program may change its directory


def _interrupt_behind(error: BaseException | None) -> BaseException | None:
    """numba wraps a KeyboardInterrupt or SystemExit that arrives in a kernel in SystemErrors."""
    while isinstance(error, Exception):
        error = error.__cause__
    return error


def _refusal(error: Exception, call: str) -> Refusal:
    failure = failure_of(error)
    if failure.status == "INTERNAL":
        log.exception("call failed", method=call)
        failure.message = f'Likewise failed with {error!r}. The logger "likewise" has more.'
    return Refusal(code_of(failure), failure.message)
