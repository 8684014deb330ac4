"""Refuses a write that would not fit in memory, before the system kills the server for it."""

import ctypes
import sys
from pathlib import Path

import psutil

from likewise_server.limits import LIMITS

_USABLE_SHARE = 0.8
_CONTAINER_LIMITS = ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"]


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
    if LIMITS.memory_bytes:
        needed = psutil.Process().memory_info().rss + more
        LIMITS.check("memory_bytes", needed, "The write would take the server to {} bytes")
