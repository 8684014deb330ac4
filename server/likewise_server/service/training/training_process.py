"""The processes in which models are trained, so that learning never holds the server's GIL."""

import pickle
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import TypeVar

from likewise_server.errors import Error, Unavailable
from likewise_server.runtime import deadlines
from likewise_server.runtime.processes import spawn_apart
from likewise_server.runtime.turns import Turns
from likewise_server.service.training import training_child

_Given = TypeVar("_Given")
_Result = TypeVar("_Result")

# The `owner` of a job that nobody waits for, which therefore runs at a low priority.
BACKGROUND = ""

_MOST_PROCESSES = 2
_PATIENCE_SECONDS = 1  # how long a job waits for a busy process before another is started
# The least time allowed for a process to start. It is separate from the timeout of a job, or a
# short timeout would kill every new process.
_START_SECONDS = 90
_POLL_SECONDS = 0.01


class TrainingProcesses:
    """A pool of training processes, in which each owner runs one job at a time.

    An owner is a case base, or the background.

    There is usually one process, and a second only while jobs would otherwise wait. The first
    process starts with the first job, or earlier if `start` is called.
    """

    def __init__(self, timeout: float) -> None:
        self._timeout, self._turns = timeout, Turns(_MOST_PROCESSES)
        self._lock, self._is_closed = threading.Lock(), False
        self._idle: list[_Process] = []
        self._busy: list[_Process] = []

    def start(self) -> None:
        with self._lock:
            if not (self._idle or self._busy or self._is_closed):
                self._idle.append(_Process())

    def timed(self, spent: float = 0) -> AbstractContextManager[None]:
        """Limits a block to the training timeout, less the seconds already `spent` on the round."""
        overrun = _failure(f"took more than {self._timeout:g} s")
        return deadlines.within(self._timeout - spent, overrun)

    def run(
        self, owner: str, task: Callable[[_Given], _Result], given: _Given, spent: float = 0
    ) -> _Result:
        """Runs `task(given)` in a training process.

        `owner` is the case base's name or BACKGROUND. `spent` is the time taken to prepare the job,
        which counts against the timeout.
        """
        with self._turns.taken(owner), self._process() as process, self.timed(spent):
            answer = process.answer_to((pickle.dumps((task, given)), owner == BACKGROUND))
        if isinstance(answer, Error):
            raise answer
        if isinstance(answer, str):
            raise RuntimeError(f"The learner failed:\n{answer}")
        return answer  # type: ignore[return-value]

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            for process in self._busy:
                process.kill()
            while self._idle:
                self._idle.pop().stop()

    @contextmanager
    def _process(self) -> Iterator["_Process"]:
        began = time.monotonic()
        while not (process := self._take(time.monotonic() - began)):
            deadlines.check()
            time.sleep(_POLL_SECONDS)
        try:
            yield process
        finally:
            self._give_back(process)

    def _take(self, waited: float) -> "_Process | None":
        with self._lock:
            if self._is_closed:
                raise Unavailable("The server is stopping.")
            for process in self._idle:
                if process.has_started(max(self._timeout, _START_SECONDS)):
                    self._idle.remove(process)
                    self._busy.append(process)
                    return process
            if not self._idle and (waited > _PATIENCE_SECONDS or not self._busy):
                self._idle.append(_Process())
        return None

    def _give_back(self, process: "_Process") -> None:
        """Returns a process to the pool. A dead process is replaced only if no other is left."""
        with self._lock:
            self._busy.remove(process)
            if process.is_spent or self._is_closed:
                process.stop()
            else:
                self._idle.insert(0, process)
            if not (self._idle or self._busy or self._is_closed):
                self._idle.append(_Process())
            elif len(self._idle) > 1 and self._turns.is_quiet:
                self._idle.pop().stop()


class _Process:
    def __init__(self) -> None:
        self._process = spawn_apart(training_child.serve)
        self._began, self.is_spent = time.monotonic(), False
        self._greeting = threading.Thread(target=self._process.stdout.read, args=(1,), daemon=True)
        self._greeting.start()

    def has_started(self, most_seconds: float) -> bool:
        """Whether the process is ready, or has died while starting, which its first job reports."""
        if not self._greeting.is_alive():
            return True
        if time.monotonic() > self._began + most_seconds:
            self.kill()
        return False

    def answer_to(self, job: object) -> object:
        try:
            with self._killed_if_abandoned():
                pickle.dump(job, self._process.stdin)
                self._process.stdin.flush()
                return pickle.load(self._process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            self.is_spent = True
            deadlines.check()
            raise _failure("stopped unexpectedly") from None

    def kill(self) -> None:
        self.is_spent = True
        self._process.kill()

    def stop(self) -> None:
        self.kill()
        self._greeting.join()
        with suppress(OSError), self._process:  # leaving the block closes the pipes and waits
            pass

    @contextmanager
    def _killed_if_abandoned(self) -> Iterator[None]:
        """Kills the process if the caller stops waiting.

        That takes a separate thread, since sending a large job to a hung process blocks until the
        process dies.
        """
        deadlines.check()
        caller_waits, is_done = deadlines.caller_waits.get(), threading.Event()

        def watch() -> None:
            while not is_done.wait(deadlines.POLL_SECONDS):
                if not caller_waits():
                    return self.kill()

        watchdog = threading.Thread(target=watch, name="watchdog", daemon=True)
        watchdog.start()
        try:
            yield
        finally:
            is_done.set()
            watchdog.join()


def _failure(what: str) -> Unavailable:
    return Unavailable(f"The trainer {what}. The live model still serves.")
