"""Trains profiles, on request and in the background, and swaps their models in."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace

import numpy as np

from likewise_server.engine import records
from likewise_server.engine.journal import Change, Journal, Reply, Request
from likewise_server.engine.state import DEFAULT_PROFILE, CaseBase, Profile, State, Version
from likewise_server.errors import DeadlineExceeded, FailedPrecondition, show
from likewise_server.learning.learner import Learned, learner_named
from likewise_server.learning.screening import EVEN_ODDS
from likewise_server.learning.training import Incumbent, Job, TrainingResult, train
from likewise_server.learning.training_set import TrainingSet
from likewise_server.models.solutions import Solutions
from likewise_server.runtime import deadlines, log
from likewise_server.service.queries import calibrations
from likewise_server.service.training.pruning import with_version
from likewise_server.service.training.training_process import BACKGROUND, TrainingProcesses
from likewise_server.service.training.training_sets import TrainingSets, inherited
from likewise_server.service.writes import fitting
from likewise_server.service.writes.embedding import await_progress
from likewise_server.service.writes.remaining import RemainingCases

_TURNOVER = 0.2  # the share of the solved cases whose writing calls for learning from them again


class Trainer:
    """`tally` counts rounds by result (accepted, rejected, dropped, failed), and their seconds."""

    def __init__(
        self, journal: Journal, training_sets: TrainingSets, processes: TrainingProcesses
    ) -> None:
        self._journal, self._training_sets, self._processes = journal, training_sets, processes
        self.tally: Counter[str] = Counter()
        self.seconds = 0.0

    def train(
        self, name: str, profile_name: str, learner: str, request: Request | None = None
    ) -> Reply:
        """Trains now, makes the result live whatever its score, and lifts the pin.

        It does not wait for a round in the background, which it overrules. It does wait for the
        embeddings, unless writes keep a few of them lacking.
        """
        base = self._journal.catch_up().case_base(name)
        while not base.has_enough_embeddings:
            deadlines.check()
            await_progress(self._journal, name)
            base = self._journal.state.case_base(name)
        with self._lock(base.uid, base.profile(profile_name).name):
            return self._train_now(name, profile_name, learner, request)

    def train_if_due(self, uid: str, profile_name: str, spent: float) -> bool:
        """A round in the background. False if it is due, but someone else is at it."""
        if not _due_in(self._journal.state, uid, profile_name):
            return True
        with self._lock(uid, profile_name) as is_ours:
            # Another may just have done it.
            if is_ours and (base := _due_in(self._journal.catch_up(), uid, profile_name)):
                self._train_guarded(base, base.profiles[profile_name], spent)
        return is_ours

    @contextmanager
    def preparing(self, spent: float = 0) -> Iterator[None]:
        """For the part of a round that runs in the server."""
        with self._counted(), self._processes.timed(spent):
            yield

    def _train_now(
        self, name: str, profile_name: str, learner: str, request: Request | None
    ) -> Reply:
        began = self._journal.catch_up().case_base(name)
        profile = began.profile(profile_name)
        learner = learner or profile.learner
        chosen = learner_named(learner)
        if not began.fit.measures:
            raise FailedPrecondition(f"Case base {show(name)} compares no attributes.")
        started = time.monotonic()
        with self.preparing():
            training_set = self._training_sets.for_learner(began, profile, chosen)
        if obstacle := chosen.obstacle(training_set):
            raise FailedPrecondition(
                f"The learner {learner} cannot learn from case base {show(name)}: {obstacle}"
            )
        if chosen.learns_from_solutions and not len(training_set) and training_set.solved is None:
            raise FailedPrecondition(
                f"The learner {learner} needs feedback, or cases with different solutions, and "
                f"case base {show(name)} has neither."
            )
        with self._counted():
            job, spent = Job(learner, training_set), time.monotonic() - started
            outcome = self._processes.run(name, train, job, spent)
        created = _calibrated(began, profile, outcome)

        def decide(state: State) -> Change:
            base = state.case_base(name)
            now = base.profile(profile_name)
            if base.incarnation is not began.incarnation:
                raise FailedPrecondition(f"Case base {show(name)} was replaced during training.")
            version = _version(
                began, profile, base, learner, outcome, created, "Trained on request."
            )
            settings = {
                "learner": learner,
                **_progress(began, profile, training_set),
                "overrides": now.overrides + 1,
            }
            record = with_version(base, now, version, pinned=False, **settings)
            return Change([record], {"version": version.number})

        reply = self._journal.commit(name, request, decide)
        self.tally["accepted"] += 1
        return reply

    def _lock(self, uid: str, profile: str) -> AbstractContextManager[bool]:
        """Of all who share the store, one trains a profile in the background at a time."""
        return self._journal.store.lock(f"training {uid} {profile}")

    def _train_guarded(self, began: CaseBase, profile: Profile, spent: float) -> None:
        live, started = began.version(profile.name), time.monotonic() - spent
        with self.preparing(spent):
            training_set = self._background_set(began, profile)
        has_solutions = training_set.solved is not None or training_set.earlier is not None
        has_data = len(training_set) or has_solutions
        unfit = _why_unfit(began, live)
        outcome = None
        # With nothing of its own left to go by, a profile follows the default one again.
        follows = profile.name != DEFAULT_PROFILE and not has_data
        if began.fit.measures and not follows and (has_data or unfit):
            incumbent = None if unfit else _incumbent(began, profile, live)
            job, spent = Job(profile.learner, training_set, incumbent), time.monotonic() - started
            with self._counted():
                outcome = self._processes.run(BACKGROUND, train, job, spent)
        progress = _progress(began, profile, training_set)
        created = _calibrated(began, profile, outcome) if outcome else 0

        def decide(state: State) -> Change:
            base = state.by_uid.get(began.uid)
            now = base.profiles.get(profile.name) if base else None
            if not base or not now or base.incarnation is not began.incarnation:
                return Change(reply={"result": "dropped"})
            # A lock goes with its connection, so another may have trained it all the same.
            if now.pinned or (now.overrides, now.trained_changes) != (
                profile.overrides,
                profile.trained_changes,
            ):
                return Change(reply={"result": "dropped"})
            if outcome is None:
                kept = None if follows else now.live
                return Change([records.models_changed(base, now, None, (), live=kept, **progress)])
            version = _version(began, profile, base, profile.learner, outcome, created, unfit)
            reply = {"result": "accepted" if version.accepted else "rejected"}
            record = with_version(base, now, version, **progress)
            return Change([record], {**reply, "version": version.number, "reason": version.reason})

        reply = self._journal.commit(began.name, None, decide)
        if "result" in reply:
            self.tally[reply["result"]] += 1
            log.info("trained", case_base=began.name, profile=profile.name, **reply)

    def _background_set(self, base: CaseBase, profile: Profile) -> TrainingSet:
        """New feedback alone does not make a learner go through the solved cases again."""
        learner = learner_named(profile.learner)
        if learner.builds_on_solutions and not _solved_cases_changed(base, profile):
            training_set = self._training_sets.after_solutions(base, profile)
            if training_set.earlier is not None:
                return training_set
        return self._training_sets.for_learner(base, profile, learner)

    @contextmanager
    def _counted(self) -> Iterator[None]:
        started = time.monotonic()
        try:
            yield
        except Exception as error:
            self.tally["dropped" if isinstance(error, DeadlineExceeded) else "failed"] += 1
            raise
        finally:
            self.seconds += time.monotonic() - started


def _due_in(state: State, uid: str, profile_name: str) -> CaseBase | None:
    base = state.by_uid.get(uid)
    profile = base.profiles.get(profile_name) if base else None
    return base if base and profile and is_due(base, profile) else None


def is_due(base: CaseBase, profile: Profile) -> bool:
    live = profile.versions.get(profile.live or 0)
    return not profile.pinned and (
        profile.changes != profile.trained_changes
        or bool(live and live.stale)
        or (
            learner_named(profile.learner).builds_on_solutions
            and _solved_cases_changed(base, profile)
        )
    )


def _solved_cases_changed(base: CaseBase, profile: Profile) -> bool:
    return base.solved_writes >= profile.relearn_at


def _progress(began: CaseBase, profile: Profile, training_set: TrainingSet) -> dict[str, int]:
    """The settings that say what a round of training has seen."""
    progress = {"trained_changes": profile.changes}
    if training_set.earlier is None:
        progress["relearn_at"] = began.solved_writes + int(_TURNOVER * began.solved_count) + 1
    return progress


def _why_unfit(base: CaseBase, live: Version) -> str:
    """Why the live model must go whatever the guard would say, if it must."""
    if live.stale:
        return f"Went live: model {live.number} had learned from feedback that was deleted."
    if (
        live.model.kind == base.fit.start.kind
        and live.fit == base.fit.number
        and not base.constraints.allow(np.array(live.model.weights))
    ):
        return f"Went live: model {live.number} does not meet the constraints."
    return ""


def _incumbent(base: CaseBase, profile: Profile, live: Version) -> Incumbent:
    model = fitting.on_latest_fit(base, live)
    # The default profile's model has seen none of another profile's feedback.
    return Incumbent(model, live.learner, live.last_item if live.profile == profile.name else 0)


def _calibrated(base: CaseBase, profile: Profile, outcome: TrainingResult) -> float:
    """Prepares the model's calibrations. Gives the time of creation by which they are found."""
    created, model = time.time(), outcome.learned.model
    if outcome.accepted:
        version = Version(0, profile.name, base.fit.number, model, "learned", created, "")
        calibrations.prepare(base, version)
    return created


def _version(
    began: CaseBase,
    profile: Profile,
    base: CaseBase,
    learner: str,
    outcome: TrainingResult,
    created: float,
    reason: str,
) -> Version:
    """The outcome as the next version, carried over if the measures were refitted meanwhile."""
    intervals, start = outcome.learned.intervals, inherited(began, profile)
    model, feedback = outcome.learned.model, profile.feedback if outcome.used_feedback else ()
    if start and _keeps_to(start, began, outcome):  # the calibrations were made for another model
        model, intervals, created = fitting.on_latest_fit(began, start), None, time.time()
    if base.erased_at != began.erased_at:
        model = model.without_erased(RemainingCases(base))
    version = Version(
        number=base.last_version + 1,
        profile=profile.name,
        fit=began.fit.number,
        model=model,
        origin="learned",
        created=created,
        reason=" ".join(
            filter(None, [reason or outcome.verdict, *_remarks(outcome.learned, began)])
        ),
        accepted=outcome.accepted,
        learner=learner,
        feedback_count=profile.answer_count if feedback else 0,
        solved_count=model.case_count
        if isinstance(model, Solutions)
        else outcome.learned.solved_count,
        last_item=feedback[-1].id if feedback else 0,
        inherited_item=start.last_item if start else 0,
        intervals=None if intervals is None else intervals.tolist(),
        score=outcome.score,
        starting_score=outcome.starting_score,
        evidence=outcome.evidence,
        gain=list(outcome.gain) if outcome.gain else None,
    )
    if _lost_feedback(profile, base) or (start and _lost_feedback(began.profile(), base)):
        version = replace(version, stale=True)
    return fitting.carried(version, began.fit, base.fit, base.constraints)


def _keeps_to(start: Version, base: CaseBase, outcome: TrainingResult) -> bool:
    """A learner gets only the weights of a non-linear start, so on noise it would lose the rest."""
    is_chance = outcome.evidence is not None and outcome.evidence <= EVEN_ODDS
    is_whole = start.model.kind == base.fit.start.kind or isinstance(start.model, Solutions)
    return is_chance and not is_whole


def _remarks(learned: Learned, base: CaseBase) -> Iterator[str]:
    yield learned.note
    if not learned.model.indexed:
        yield "Every query under it scans all cases."
    if not base.constraints.allow(np.array(learned.model.weights)):
        yield "Its learner does not keep to the schema's constraints."


def _lost_feedback(before: Profile, base: CaseBase) -> bool:
    """Items are only ever appended, so a deletion moves the last of the earlier ones."""
    count = len(before.feedback)
    return base.profile(before.name).feedback[count - 1 : count] != before.feedback[count - 1 :]
