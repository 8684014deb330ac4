"""Gets a server's kernels ready while it serves: first those of search, and then the rest.

Kernels that are not in numba's cache are compiled by a child process, so that compiling does not
hold the server's GIL.
"""

import threading
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from subprocess import Popen

from likewise_server.runtime.processes import give_way, spawn_apart
from likewise_server.service.admin.warmup import warm_up_search, warm_up_the_rest

_Step = Callable[[], None]


class Warming:
    def __init__(self, *, is_urgent: bool) -> None:
        """Starts warming. If `is_urgent`, cached search kernels are loaded before this returns."""
        self._lock, self._is_stopping = threading.Lock(), False
        self._child: Popen[bytes] | None = None
        is_loaded = is_urgent and _loads(warm_up_search)
        steps = [warm_up_the_rest] if is_loaded else [warm_up_search, warm_up_the_rest]
        self._thread = threading.Thread(target=self._run, args=(steps,), name="warming")
        self._thread.start()

    def stop(self) -> None:
        with self._lock:
            self._is_stopping = True
            if self._child:
                self._child.kill()
        self._thread.join()

    def _run(self, steps: list[_Step]) -> None:
        from likewise_server.kernels import compiler

        for step in steps:
            if not self._is_stopping and not _loads(step):
                with compiler.at_work() if step is warm_up_search else nullcontext():
                    self._compile_apart(step)
                    # This fails if the cache is not writable. The first query then compiles the
                    # kernel.
                    _loads(step)

    def _compile_apart(self, step: _Step) -> None:
        with self._lock:
            if self._is_stopping:
                return
            self._child = spawn_apart(partial(_compile_at_low_priority, step))
        self._child.communicate()


def _compile_at_low_priority(step: _Step, *_: object) -> None:
    give_way()
    compile_now(step)


def compile_now(step: _Step) -> None:
    from likewise_server.kernels import compiler

    with compiler.if_lacking("compile"):
        step()


def _loads(step: _Step) -> bool:
    from likewise_server.kernels import compiler

    try:
        with compiler.if_lacking("refuse"):
            step()
    except compiler.NotCached:
        return False
    return True
