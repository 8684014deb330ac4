"""Child processes that leave Ctrl+C to their parent, and do not outlive it."""

import ctypes
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing import resource_tracker
from multiprocessing.process import BaseProcess
from typing import Any

CONTEXT = multiprocessing.get_context("spawn")  # gRPC does not survive a fork
_SET_PARENT_DEATH_SIGNAL = 1  # of Linux's prctl


def spawn(main: Callable[..., None], *arguments: Any, has_children: bool = False) -> BaseProcess:
    """The calling thread must outlive the child."""
    process = CONTEXT.Process(target=_run, args=(main, *arguments), daemon=not has_children)
    with _interrupts_held():
        process.start()
    return process


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """A child inherits the mask."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    resource_tracker.ensure_running()  # whose first start would lift the mask
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _run(main: Callable[..., None], *arguments: Any) -> None:
    if sys.platform == "linux":  # the thread below has to wait for the GIL
        ctypes.CDLL(None).prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    main(*arguments)


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(0)
