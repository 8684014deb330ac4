"""`serve --learn` and `--embed` call the service itself, so they need no token or certificate."""

from collections.abc import Callable
from concurrent.futures import Executor, wait
from dataclasses import dataclass
from threading import Event
from typing import TYPE_CHECKING, TypeVar

from likewise_server.cli import learning
from likewise_server.cli.options import DEFAULT_COVERAGE
from likewise_server.errors import FailedPrecondition
from likewise_server.runtime import deadlines

if TYPE_CHECKING:
    import likewise
    from likewise_server.service.service import Service

_T = TypeVar("_T")


def to_learn(service: "Service", names: list[str]) -> dict[str, str]:
    """The solution of each named case base or, with no names, of each that has one."""
    bases = service.journal.catch_up().by_name
    names = names or [name for name, base in bases.items() if base.schema.solution]
    if not names:
        raise FailedPrecondition(
            "--learn needs a case base with a solution. Give a FILE and --solution COLUMN."
        )
    return {name: learning.solution_of_stored(name, bases[name].schema.solution) for name in names}


def hints(service: "Service", names: list[str], server: str) -> list[str]:
    """For the named case bases that could learn, or with no names for the first of any."""
    found = [
        learning.hint(name, base.schema.solution, server)
        for name, base in service.journal.state.by_name.items()
        if base.schema.solution and base.profile().learner != learning.LEARNER
        if name in names or not names
    ]
    return found if names else found[:1]


@dataclass(frozen=True)
class ServedCaseBase:
    """Slow work runs in the `executor`, so that Ctrl+C interrupts only the wait for it."""

    name: str
    service: "Service"
    executor: Executor

    def model(self) -> learning.Live:
        base = self.service.journal.state.case_base(self.name)
        live = base.version()
        return learning.Live(live.number, live.learner, base.profile().pinned, live.reason)

    def train(self, learner: str) -> learning.Live:
        self._awaited(lambda: self.service.trainer.train(self.name, "", learner))
        return self.model()

    def wait_for_embeddings(self, progress: Callable[[int], None]) -> None:
        from likewise_server.service.writes.embedding import await_progress

        journal = self.service.journal
        while (now := journal.state.case_base(self.name).embedded).done < now.total:
            progress(now.done)
            await_progress(journal, self.name)

    def evaluate(self) -> "likewise.Report":
        import likewise

        base, evaluator = self.service.journal.state.case_base(self.name), self.service.evaluator
        found = self._awaited(lambda: evaluator.on_solutions(base, "", None, DEFAULT_COVERAGE))
        return likewise.Report(
            found.model_version,
            found.case_count,
            found.metric,
            found.error,
            found.starting_error,
            found.baseline_error,
            summary=found.summary,
        )

    def _awaited(self, work: Callable[[], _T]) -> _T:
        abandoned = Event()

        def run() -> _T:
            deadlines.caller_waits.set(lambda: not abandoned.is_set())
            with self.service.limits.in_force():
                return work()

        try:
            future = self.executor.submit(run)
            while not future.done():  # a wait without end would miss a signal to another thread
                wait([future], timeout=0.2)
            return future.result()
        finally:
            abandoned.set()
