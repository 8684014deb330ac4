"""Starts child processes that ignore Ctrl+C and that end when their parent does."""

import ctypes
import gc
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

# Children are not forked, because gRPC breaks in a fork.
CONTEXT = multiprocessing.get_context("spawn")
_SET_PARENT_DEATH_SIGNAL = 1  # PR_SET_PDEATHSIG, an option of Linux's prctl call.
# Environment variables that keep numeric libraries to one thread. The server already runs requests
# in parallel, and idle BLAS threads would spin on the cores that the requests need.
ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}


def spawn(main: Callable[..., None], *arguments: Any, has_children: bool = False) -> BaseProcess:
    """Runs `main(*arguments)` in a child process.

    The calling thread must outlive the child, because Linux kills the child when that thread ends.
    """
    process = CONTEXT.Process(target=_run, args=(main, *arguments), daemon=not has_children)
    if os.name == "posix":
        # Starting the tracker unblocks SIGINT, so it must start before the signal is blocked below.
        resource_tracker.ensure_running()
    with _interrupts_held():
        process.start()
    return process


def spawn_apart(main: Callable[[IO[bytes], IO[bytes]], None]) -> Any:
    """Runs `main` in a child process that, unlike with `spawn`, does not import the main script.

    The main script may be a user's program with no `if __name__ == "__main__"` guard. `main` is
    given two streams: the first reads what the parent writes to the returned process's `stdin`, and
    the second writes to its `stdout`.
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
    # If the parent died before the call above, no signal comes. The child then finds out from a
    # broken pipe, and ends quietly.
    with suppress(BrokenPipeError), open(os.dup(1), "wb") as to_parent:
        # Send stdout to stderr, so that the parent does not read a plug-in's prints as an answer.
        os.dup2(2, 1)
        # The imports make many objects and no garbage, so collections would only waste time.
        gc.disable()
        function = pickle.loads(main)
        gc.enable()
        function(sys.stdin.buffer, to_parent)


def give_way() -> None:
    """Lowers the calling thread's priority. Only Linux has a priority for each thread."""
    if sys.platform == "linux":
        os.nice(10)


def niceness() -> int:
    """The calling thread's nice value, which `give_way` raises. New threads inherit it."""
    return os.nice(0) if sys.platform == "linux" else 0


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """Blocks SIGINT (Ctrl+C) for the length of the block. A child started in it stays blocked."""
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
    """Asks Linux to kill this process as soon as its parent ends.

    This is quicker than a thread that watches the parent, which has to wait for the GIL.
    """
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(0)
