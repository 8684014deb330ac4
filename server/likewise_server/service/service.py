"""The running service: the journal, and the work that goes on beside requests."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import structlog

from likewise_server.cases.batches import Batch
from likewise_server.measures.installed import load_plugins
from likewise_server.service import upkeep, writes
from likewise_server.service.background import Background
from likewise_server.service.journal import Journal
from likewise_server.service.lessons import Lessons
from likewise_server.service.questions import Interviewer
from likewise_server.service.trainer import Trainer
from likewise_server.service.warmup import warm_up
from likewise_server.service.worker import Worker
from likewise_server.store.sqlite import SqliteStore

log = structlog.get_logger()


class Service:
    def __init__(self, data: Path, training_timeout: float) -> None:
        with ExitStack() as running:
            store = SqliteStore(data)
            running.callback(store.close)
            worker = Worker(training_timeout)  # first, so that it starts while the cases load
            running.callback(worker.close)
            for plugin, reason in load_plugins().items():
                log.error("plug-in failed to load", plugin=plugin, reason=reason)
            warm_up()
            self.journal = journal = Journal(store)
            for base in journal.state.by_uid.values():
                if base.fits and base.fit.absent:
                    log.error(
                        "case base lacks a plug-in", case_base=base.name, kinds=base.fit.absent
                    )
            lessons = Lessons()
            self.interviewer = Interviewer(lessons)
            self.trainer = Trainer(journal, lessons, worker)
            chores = [
                self.trainer.background,
                Background("merge", journal, 0.1, partial(upkeep.merge_segments, journal)),
                Background("checkpoint", journal, 1.0, partial(upkeep.cut_log, journal)),
            ]
            for chore in chores:
                chore.start()
                running.callback(chore.stop)
            # Closing goes in reverse: no new round starts, and one under way is not waited for.
            running.callback(worker.close)
            for chore in chores:
                running.callback(chore.stopping.set)
            self._running = running.pop_all()

    def close(self) -> None:
        self._running.close()

    def origins(self) -> dict[str, str]:
        """What each case base was created from, as told to `create`."""
        return {name: base.origin for name, base in self.journal.state.by_name.items()}

    def create(self, name: str, schema: object, batches: Sequence[Batch], origin: str = "") -> None:
        writes.create(self.journal, name, schema, batches, origin=origin)
