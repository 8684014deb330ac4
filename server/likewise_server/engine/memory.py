"""Refuses work that would not fit in memory, before the system kills the server for it."""

import ctypes
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

from likewise_server import deadlines
from likewise_server.limits import current_limits

_USABLE_SHARE = 0.8
_CONTAINER_LIMITS = ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"]
_NEGLIGIBLE_BYTES = 64 << 20

_peaks: list[int] = []  # the process's expected size at the peak of each running task
_reserving = threading.Lock()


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


def check_room(more: int = 0) -> None:
    """Refuses a write that would pass the limit, but first waits for tasks to free their memory."""
    if current_limits().memory_bytes:
        while _peaks and _expected_bytes() + more > current_limits().memory_bytes:
            deadlines.check()
            time.sleep(0.1)
        current_limits().check(
            "memory_bytes", _expected_bytes() + more, "The write would take the server to {} bytes"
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


def _expected_bytes() -> int:
    return max([psutil.Process().memory_info().rss, *_peaks])
