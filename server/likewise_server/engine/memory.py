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

from likewise_server.runtime import deadlines
from likewise_server.runtime.limits import current_limits

_USABLE_SHARE = 0.8
_CONTAINER_LIMITS = ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"]
_NEGLIGIBLE_BYTES = 64 << 20
_WORTH_RELEASING_BYTES = 16 << 20
_IDLE_HEAP_BYTES = 4 << 20
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # as in malloc.h

_T = TypeVar("_T")

_process = psutil.Process()
_peaks: list[int] = []  # the process's expected size at the peak of each running task
_reserving = threading.Lock()
_reserved: dict[object, int] = {}  # the bytes reserved by each call that needs much memory
_call: ContextVar[object] = ContextVar("call", default=None)


def usable_memory() -> int:
    limits = [psutil.virtual_memory().total]
    for file in map(Path, _CONTAINER_LIMITS):
        if file.exists() and (text := file.read_text().strip()).isdigit():
            limits.append(int(text))
    return int(min(limits) * _USABLE_SHARE)


def limit_idle_heaps() -> None:
    """Makes glibc return unused memory at the end of each thread's heap to the system. By default
    it keeps up to 64 MB for each thread, which `release_freed` cannot release.

    The setting affects the whole process, so a server uses it and `likewise.open()` does not.
    """
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        for threshold in (_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD):
            mallopt(threshold, _IDLE_HEAP_BYTES)


def release_freed() -> None:
    """Returns freed memory to the system, which glibc does only when it is asked to."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def check_memory(more: int = 0, what: str = "The write") -> None:
    """Refuses work if `more` bytes would exceed the memory limit.

    It first waits for running tasks and calls, which may free enough.
    """
    if current_limits().memory_bytes:
        while (_peaks or _reserved) and _expected_bytes() + more > current_limits().memory_bytes:
            deadlines.check()
            time.sleep(deadlines.POLL_SECONDS)
        if _expected_bytes() + more > current_limits().memory_bytes:
            release_freed()
        current_limits().check(
            "memory_bytes", _expected_bytes() + more, what + " would take the server to {} bytes"
        )


@contextmanager
def reserved_for_task(size: int) -> Iterator[bool]:
    """Reserves `size` bytes while a background task runs. Yields False if they do not fit."""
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
    """Runs a call's work. Memory that the work takes with `reserve` is released at its end."""
    token = _call.set(call := object())
    try:
        return work(*arguments)
    finally:
        _call.reset(token)
        if _reserved.get(call, 0) >= _WORTH_RELEASING_BYTES:
            release_freed()
        _reserved.pop(call, None)


@contextmanager
def reservation_lifted() -> Iterator[None]:
    """Gives up this call's reservation while it waits for other work, which may need the memory."""
    size = _reserved.pop(call := _call.get(), 0)
    try:
        yield
    finally:
        if size:
            _reserved[call] = size


def reserve(size: int, what: str) -> None:
    """Reserves the `size` bytes that the current call needs at its peak, waiting if necessary.

    If they cannot fit, the call is refused with a message that names it as `what`.
    """
    call, limits = _call.get(), current_limits()
    if not limits.memory_bytes or call is None or size <= _reserved.get(call, 0):
        return
    while True:
        with _reserving:
            expected = _expected_bytes() - _reserved.get(call, 0) + size
            # A call that already has a reservation must not wait, or two such calls could wait for
            # each other for ever.
            is_last_try = call in _reserved or not (_reserved or _peaks)
            # Small calls are served even when the server is past its limit, one at a time.
            if expected <= limits.memory_bytes or (is_last_try and size < _NEGLIGIBLE_BYTES):
                _reserved[call] = size
                return
            if is_last_try:
                break
        deadlines.check()
        time.sleep(deadlines.POLL_SECONDS)
    raise limits.refusal("memory_bytes", f"{what} would take the server to {expected:,} bytes")


def _expected_bytes() -> int:
    return max([_process.memory_info().rss, *_peaks]) + sum(list(_reserved.values()))
