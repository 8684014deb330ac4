"""Has long loops of Python give way to calls that have just begun.

A small write lets go of the GIL dozens of times. Beside a busy thread it would wait for it each
time, and take several times as long.
"""

import threading
import time
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from typing import TypeVar

from likewise_server.runtime import deadlines

# A call is given way to until it is so old, or has had so much processor time.
_YOUNG_SECONDS, _LIGHT_SECONDS = 0.05, 0.005
_STEP_SECONDS = 0.001

_T = TypeVar("_T")

_young: dict[object, float] = {}  # the calls that are given way to, and until when
_call: ContextVar[object] = ContextVar("call", default=None)


class _Thread(threading.local):
    next_look = 0.0
    light_until = 0.0  # in its processor time


_thread = _Thread()


def begin_call() -> None:
    """Makes the thread's work a young call, until `end_call`."""
    _call.set(call := object())
    now = time.monotonic()
    _young[call], _thread.next_look = now + _YOUNG_SECONDS, now + _LIGHT_SECONDS
    _thread.light_until = time.thread_time() + _LIGHT_SECONDS


def end_call() -> None:
    _young.pop(_call.get(), None)


def paced(items: Iterable[_T]) -> Iterator[_T]:
    """The items, for a loop that gives way. It ends with its caller."""
    next_look = _thread.next_look
    for item in items:
        if time.monotonic() > next_look:
            deadlines.check()
            next_look = _give_way()
        yield item


def _give_way() -> float:
    """Says when to look again. However many calls come, the thread keeps a third of the time."""
    now = began = time.monotonic()
    if now > _thread.next_look and time.thread_time() > _thread.light_until:
        end_call()
        while now < min(max(_young.copy().values(), default=0), began + _YOUNG_SECONDS):
            time.sleep(_STEP_SECONDS)
            now = time.monotonic()
    _thread.next_look = max(_thread.next_look, now + max(_STEP_SECONDS, (now - began) / 2))
    return _thread.next_look
