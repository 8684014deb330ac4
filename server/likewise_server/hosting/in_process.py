"""The service in its caller's own process, behind `likewise.open()`.

It has no ports, tokens or metrics, and leaves the process's signals, logging and settings alone.
"""

import os
import threading
import time
from collections.abc import Callable, Generator, Mapping
from concurrent.futures import Future
from contextlib import ExitStack
from contextvars import Context
from pathlib import Path
from typing import Any

from likewise._errors import Refusal
from likewise_server.api.access import ANYONE, caller
from likewise_server.api.methods import Method, carried_out, methods_of
from likewise_server.api.rpc.prediction import PredictionCalls
from likewise_server.api.rpc.retrieval import RetrievalCalls
from likewise_server.api.statuses import code_of, failure_of
from likewise_server.embeddings.sources import models_in
from likewise_server.engine.memory import usable_memory
from likewise_server.errors import FailedPrecondition
from likewise_server.hosting.sdk_results import as_predictions, as_results
from likewise_server.runtime import deadlines, log
from likewise_server.runtime.daemons import Daemons
from likewise_server.runtime.limits import Limits, limits_in_force
from likewise_server.service.service import Service
from likewise_server.store.opening import DATABASE_SCHEMES, Location

IsAwaited = Callable[[], bool]


def start(
    store: str | None, training_timeout: float, limits: Mapping[str, object], models: Path | None
) -> "InProcess":
    """Starts a service of its own for `likewise.open()`."""
    try:
        changes = [f"{name}={amount}" for name, amount in limits.items()]
        own = Limits(memory_bytes=usable_memory()).changed(changes)
        with ExitStack() as owned:
            if models:  # The service's background tasks may need a model as soon as they start.
                owned.enter_context(models_in(models))
            service = Service(_location(store), training_timeout, own)
            owned.callback(service.close)
            return InProcess(service, owned.pop_all().close)
    except Exception as error:
        raise _refusal(error, "open") from None


class InProcess:
    """Makes calls on a service. A failure raises a `Refusal`, with the status of a server's."""

    def __init__(self, service: Service, on_close: Callable[[], object] = lambda: None) -> None:
        self._on_close = on_close
        self._closing, self._process_id = threading.Event(), os.getpid()
        own = RetrievalCalls(service, as_results), PredictionCalls(service, as_predictions)
        self._methods = methods_of(service, self._closing, *own)
        self._threads = Daemons(service.limits.calls_in_flight, "likewise")
        self._under_way: dict[object, int] = {}  # the id of the thread that runs each step
        self._context = Context()
        self._context.run(caller.set, ANYONE)
        self._context.run(limits_in_force.set, service.limits)

    def call(self, name: str, is_awaited: IsAwaited, *arguments: object) -> Any:
        """Makes a call in the caller's thread."""
        return self._context.copy().run(
            self._step, name, is_awaited, self._methods[name], *arguments
        )

    def submit(self, name: str, is_awaited: IsAwaited, request: object) -> Future[Any]:
        """Makes a call in another thread, where a KeyboardInterrupt cannot cut a write in two."""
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
        # A signal handler has interrupted one of this thread's calls, and cannot wait for it.
        if threading.get_ident() in self._under_way.copy().values():
            return threading.Thread(target=self.close, daemon=False).start()
        while self._under_way:
            time.sleep(deadlines.POLL_SECONDS / 10)
        self._on_close()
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
    """Finds a KeyboardInterrupt or SystemExit among the error's causes.

    If one of those arrives inside a kernel, numba wraps it in a SystemError.
    """
    while isinstance(error, Exception):
        error = error.__cause__
    return error


def _refusal(error: Exception, call: str) -> Refusal:
    failure = failure_of(error)
    if failure.status == "INTERNAL":
        log.exception("call failed", method=call)
        failure.message = f'Likewise failed with {error!r}. The logger "likewise" has more.'
    return Refusal(code_of(failure), failure.message, failure.trailers)
