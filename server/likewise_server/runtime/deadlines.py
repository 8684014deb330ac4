"""Lets waits and slow work end once their caller has gone, since gRPC lets a handler run on."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from likewise_server.errors import DeadlineExceeded, Error

POLL_SECONDS = 0.05  # between a waiting thread's looks at its caller

_T = TypeVar("_T")

# Each adapter sets this at the start of a call. A background task's caller is the running server.
caller_waits: ContextVar[Callable[[], bool]] = ContextVar("caller_waits", default=lambda: True)


def check() -> None:
    if not caller_waits.get()():
        raise DeadlineExceeded("The deadline passed, or the call was cancelled.")


@contextmanager
def holding(lock: threading.Lock) -> Iterator[None]:
    while not lock.acquire(timeout=POLL_SECONDS):
        check()
    try:
        yield
    finally:
        lock.release()


def result_of(future: Future[_T]) -> _T:
    while not wait([future], POLL_SECONDS).done:
        check()
    return future.result()


@contextmanager
def regardless(goes_on: Callable[[], bool] = lambda: True) -> Iterator[None]:
    """The block goes on while `goes_on` says so, whatever its caller does. Clean-up needs that."""
    token = caller_waits.set(goes_on)
    try:
        yield
    finally:
        caller_waits.reset(token)


@contextmanager
def within(seconds: float, overrun: Error) -> Iterator[None]:
    """Ends the block with `overrun` at the first check after so many seconds."""
    waits, end = caller_waits.get(), time.monotonic() + seconds
    try:
        with regardless(lambda: time.monotonic() < end and waits()):
            yield
    except DeadlineExceeded:
        if waits():
            raise overrun from None
        raise
