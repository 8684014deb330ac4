"""Refuses work that would not fit in memory, before the system kills the server for it."""

import ctypes
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import TypeVar

import psutil

from likewise_server import deadlines
from likewise_server.limits import current_limits

_USABLE_SHARE = 0.8
_CONTAINER_LIMITS = ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"]
_NEGLIGIBLE_BYTES = 64 << 20

_T = TypeVar("_T")

_process = psutil.Process()
_peaks: list[int] = []  # the process's expected size at the peak of each running task
_reserving = threading.Lock()
_reserved: dict[object, int] = {}  # for the reply of each call that has a large one
_call: ContextVar[object] = ContextVar("call", default=None)


def usable_memory() -> int:
    limits = [psutil.virtual_memory().total]
    for file in map(Path, _CONTAINER_LIMITS):
        if file.exists() and (text := file.read_text().strip()).isdigit():
            limits.append(int(text))
    return int(min(limits) * _USABLE_SHARE)


def release_freed() -> None:
    """glibc keeps what an import or a checkpoint has freed, unless it is asked."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def check_room(more: int = 0, what: str = "The write") -> None:
    """Refuses work that would pass the limit, but first waits for tasks to free their memory."""
    if current_limits().memory_bytes:
        while (_peaks or _reserved) and _expected_bytes() + more > current_limits().memory_bytes:
            deadlines.check()
            time.sleep(deadlines.POLL_SECONDS)
        current_limits().check(
            "memory_bytes", _expected_bytes() + more, what + " would take the server to {} bytes"
        )


@contextmanager
def room_for_task(size: int) -> Iterator[bool]:
    """True if so many more bytes fit. Until the task ends, other work counts them as taken."""
    if size < _NEGLIGIBLE_BYTES or not current_limits().memory_bytes:
        yield True
        return
    with _reserving:
        peak = _expected_bytes() + size
        if fits := peak <= current_limits().memory_bytes:
            _peaks.append(peak)
    try:
        yield fits
    finally:
        if fits:
            release_freed()
            _peaks.remove(peak)


def reserving(work: Callable[..., _T], *arguments: object) -> _T:
    """Does a call's work. What that reserves stays taken until it ends."""
    token = _call.set(call := object())
    try:
        return work(*arguments)
    finally:
        _call.reset(token)
        _reserved.pop(call, None)


def reserve_for_reply(size: int) -> None:
    """Makes room for a reply that takes so many bytes to build, or refuses it."""
    call, limits = _call.get(), current_limits()
    if not limits.memory_bytes or call is None or size <= _reserved.get(call, 0):
        return
    while True:
        with _reserving:
            expected = _expected_bytes() - _reserved.get(call, 0) + size
            # A call that waited with its own share taken could keep another waiting for ever.
            is_last_try = call in _reserved or not (_reserved or _peaks)
            # Even past the limit, modest replies go on, one at a time.
            if expected <= limits.memory_bytes or (is_last_try and size < _NEGLIGIBLE_BYTES):
                _reserved[call] = size
                return
            if is_last_try:
                break
        deadlines.check()
        time.sleep(deadlines.POLL_SECONDS)
    raise limits.refusal(
        "memory_bytes",
        f"Ask for fewer cases or fields. The reply would take the server to {expected:,} bytes",
    )


def _expected_bytes() -> int:
    return max([_process.memory_info().rss, *_peaks]) + sum(list(_reserved.values()))
