"""Ends waits and slow work once their caller has gone, since gRPC does not stop a handler."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from likewise_server.errors import DeadlineExceeded, Error

POLL_SECONDS = 0.05  # how often a waiting thread checks whether its caller still waits

_T = TypeVar("_T")

# Tells whether the caller still waits for the answer. Each transport sets this at the start of a
# call. For a background task, it is true until the server stops.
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
    """Runs the block under `goes_on` and not the caller's deadline, as clean-up must."""
    token = caller_waits.set(goes_on)
    try:
        yield
    finally:
        caller_waits.reset(token)


@contextmanager
def within(seconds: float, overrun: Error) -> Iterator[None]:
    """Raises `overrun` from the block's first `check` after `seconds` have passed."""
    waits, end = caller_waits.get(), time.monotonic() + seconds
    try:
        with regardless(lambda: time.monotonic() < end and waits()):
            yield
    except DeadlineExceeded:
        if waits():
            raise overrun from None
        raise
