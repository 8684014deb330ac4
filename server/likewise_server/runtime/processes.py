"""Child processes that leave Ctrl+C to their parent, and do not outlive it."""

import ctypes
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing import resource_tracker
from multiprocessing.process import BaseProcess
from typing import IO, Any

CONTEXT = multiprocessing.get_context("spawn")  # gRPC does not survive a fork
_SET_PARENT_DEATH_SIGNAL = 1  # of Linux's prctl
# Requests are what runs in parallel. Idle BLAS threads would spin on the cores that they need.
ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}


def spawn(main: Callable[..., None], *arguments: Any, has_children: bool = False) -> BaseProcess:
    """The calling thread must outlive the child."""
    process = CONTEXT.Process(target=_run, args=(main, *arguments), daemon=not has_children)
    if os.name == "posix":
        resource_tracker.ensure_running()  # whose first start would lift the mask
    with _interrupts_held():
        process.start()
    return process


def spawn_apart(main: Callable[[IO[bytes], IO[bytes]], None]) -> Any:
    """As `spawn`, but it does not import the main script, which may be a user's without a guard.

    `main` is given the far ends of the process's `stdin` and `stdout`.
    """
    code = f"from {__name__} import spawn_main; spawn_main({pickle.dumps(main)!r})"
    settings = ONE_THREAD | os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
    pipe = subprocess.PIPE
    with _interrupts_held():
        return subprocess.Popen(
            [sys.executable, "-P", "-c", code], stdin=pipe, stdout=pipe, env=settings
        )


def spawn_main(main: bytes) -> None:
    _die_with_parent()
    # A parent that died before that line leaves only a broken pipe to tell of it.
    with suppress(BrokenPipeError), open(os.dup(1), "wb") as to_parent:
        os.dup2(2, 1)  # so that what a plug-in prints is not taken for an answer
        pickle.loads(main)(sys.stdin.buffer, to_parent)


def give_way() -> None:
    """Lowers this thread's priority, where a thread has one of its own."""
    if sys.platform == "linux":
        os.nice(10)


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """A child inherits the mask."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _run(main: Callable[..., None], *arguments: Any) -> None:
    _die_with_parent()
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    main(*arguments)


def _die_with_parent() -> None:
    """At once, where the system can: a thread that watches the parent has to wait for the GIL."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(0)
