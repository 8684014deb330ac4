"""The running service: the journal, and the work that goes on beside requests."""

from contextlib import ExitStack
from functools import partial

from likewise_server.engine import upkeep
from likewise_server.engine.background import Background
from likewise_server.engine.follower import Follower
from likewise_server.engine.journal import Journal
from likewise_server.measures.installed import load_plugins
from likewise_server.runtime import log
from likewise_server.runtime.limits import Limits
from likewise_server.service.admin.upgrading import upgrade
from likewise_server.service.admin.warming import Warming
from likewise_server.service.monitoring.scoring import Scorer
from likewise_server.service.training.comparing import Comparer
from likewise_server.service.training.evaluating import Evaluator
from likewise_server.service.training.questions import QuestionSelector
from likewise_server.service.training.schedule import DEBOUNCE_SECONDS, Schedule
from likewise_server.service.training.trainer import Trainer
from likewise_server.service.training.training_process import TrainingProcesses
from likewise_server.service.training.training_sets import TrainingSets
from likewise_server.service.writes import embedding
from likewise_server.service.writes.background_refits import BackgroundRefits
from likewise_server.service.writes.former_cases import Pruner
from likewise_server.store.opening import Location, open_store

_MOST_LAG_SECONDS = 5


class Service:
    def __init__(
        self,
        location: Location | None,
        training_timeout: float,
        limits: Limits,
        *,
        is_worker: bool = False,
    ) -> None:
        self.limits = limits
        with ExitStack() as running:
            store = open_store(location, is_worker=is_worker)
            running.callback(store.close)
            self._processes = processes = TrainingProcesses(training_timeout)
            running.callback(processes.close)
            for plugin, reason in load_plugins().items():
                log.error("plug-in failed to load", plugin=plugin, reason=reason)
            self.journal = journal = Journal(store)
            with limits.in_force():
                upgrade(journal)
            for base in journal.state.by_uid.values():
                if base.fits and base.fit.absent:
                    log.error(
                        "case base lacks a plug-in", case_base=base.name, kinds=base.fit.absent
                    )
                embedding.load_models(base)
            for base in journal.state.by_uid.values():
                upkeep.prepare(base, base.cases.segments)
            self.follower = Follower(journal, limits)
            running.callback(self.follower.stop)
            training_sets = TrainingSets()
            self.question_selector = QuestionSelector(training_sets)
            self.evaluator = Evaluator(training_sets, processes)
            self.comparer = Comparer(training_sets, processes)
            self.trainer = Trainer(journal, training_sets, processes)
            schedule = Schedule(journal, self.trainer, training_sets)
            tasks = [
                Background("trainer", journal, DEBOUNCE_SECONDS, schedule.take_turn),
                Background("refit", journal, 0.5, BackgroundRefits(journal).take_turn),
                Background("scoring", journal, 0.5, Scorer(journal).take_turn),
                Background("merge", journal, 0.1, partial(upkeep.merge_segments, journal)),
                Background("embedding", journal, 0.1, partial(embedding.take_turn, journal)),
                Background("former cases", journal, 1.0, Pruner(journal).take_turn),
                Background("checkpoint", journal, 1.0, partial(upkeep.cut_log, journal)),
            ]
            for task in tasks:
                task.start(limits)
                running.callback(task.stop)
            # Callbacks run in reverse, so every task is cancelled before any task is waited for.
            for task in tasks:
                running.callback(task.cancel)
            self._running = running.pop_all()

    def warm_up(self, *, lazy_trainer: bool) -> None:
        """Loads the kernels and starts the trainer in the background, so no call waits for them."""
        state, store = self.journal.state, self.journal.store
        may_have_cases = store.is_shared or any(base.cases.count for base in state.by_uid.values())
        self._running.callback(Warming(is_urgent=may_have_cases).stop)
        if not lazy_trainer:
            self._processes.start()

    def close(self) -> None:
        self._running.close()

    def trouble(self) -> str:
        """Returns why the service's answers may be out of date, or "" if they are current."""
        if self.journal.store.is_lost:
            return "it has lost the database"
        if self.journal.is_reloading:
            return "it is loading the store again"
        lag = self.follower.lag()
        return f"it lags by {lag.revisions} revisions" if lag.seconds > _MOST_LAG_SECONDS else ""
