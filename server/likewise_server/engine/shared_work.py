"""Runs slow work on a case base once, and shares the result among the callers that need it."""

import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from contextvars import copy_context
from dataclasses import dataclass, field
from typing import Any, TypeVar

from likewise_server.engine import memory
from likewise_server.errors import DeadlineExceeded
from likewise_server.runtime import deadlines

_MOST_KEPT = 500
# Without this limit, callers that leave at once could start any number of jobs.
_MOST_UNAWAITED = 8

_T = TypeVar("_T")


@dataclass(eq=False)
class _Job:
    is_kept: bool
    future: Future[Any] = field(default_factory=Future)
    waiting: int = 0


class SharedWork:
    """Each job has a thread of its own, so that no caller's deadline ends it for the others."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._jobs: dict[Hashable, _Job] = {}
        self._unawaited: set[_Job] = set()  # jobs that run on after their callers have left

    def result(
        self, key: Hashable, work: Callable[[], _T], holds: Callable[[_T], bool] | None = None
    ) -> _T:
        """Callers with the same `key` share one run of `work`.

        If `holds` is given, the run is finished even if every caller leaves. Its result is then
        reused for as long as `holds(result)` is true.
        """
        while True:
            job = self._jobs.get(key)
            if job and holds and job.future.done() and job.is_kept:
                if holds(job.future.result()):
                    return job.future.result()  # type: ignore[no-any-return]
                self._forget(key, job)
            job = self._join(key, work, keep=holds is not None)
            try:
                with memory.reservation_lifted():
                    return deadlines.result_of(job.future)  # type: ignore[no-any-return]
            except DeadlineExceeded:
                # If this caller still waits, it joined a job that was just being abandoned, so the
                # loop starts a new job.
                deadlines.check()
            finally:
                with self._lock:
                    job.waiting -= 1

    def keys(self) -> list[Any]:
        """Returns the keys of the jobs that are kept or running, the oldest first."""
        with self._lock:
            return list(self._jobs)

    def _forget(self, key: Hashable, job: _Job) -> None:
        with self._lock:
            if self._jobs.get(key) is job:
                del self._jobs[key]

    def _join(self, key: Hashable, work: Callable[[], Any], *, keep: bool) -> _Job:
        with self._lock:
            if (job := self._jobs.get(key)) is None:
                if len(self._jobs) >= _MOST_KEPT:
                    del self._jobs[next(iter(self._jobs))]
                job = self._jobs[key] = _Job(keep)
                arguments = self._run, key, job, work
                threading.Thread(target=copy_context().run, args=arguments, daemon=True).start()
            job.waiting += 1
            return job

    def _run(self, key: Hashable, job: _Job, work: Callable[[], Any]) -> None:
        def is_wanted() -> bool:
            with self._lock:
                if job.is_kept and not job.waiting and len(self._unawaited) < _MOST_UNAWAITED:
                    self._unawaited.add(job)
                return job.waiting > 0 or job in self._unawaited

        settle: Callable[[Any], None] = job.future.set_result
        try:
            with deadlines.regardless(is_wanted):
                result = memory.reserving(work)
        except Exception as error:
            settle, result, job.is_kept = job.future.set_exception, error, False
        with self._lock:
            self._unawaited.discard(job)
        if not job.is_kept:
            self._forget(key, job)
        settle(result)
