"""Trains profiles, on request and in the background, and swaps their models in."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from typing import Any

import numpy as np

from likewise_server.engine import profile_records
from likewise_server.engine.journal import Change, Journal, Reply, Request
from likewise_server.engine.state import DEFAULT_PROFILE, CaseBase, Profile, State, Version
from likewise_server.errors import DeadlineExceeded, Error, FailedPrecondition, Unavailable, show
from likewise_server.learning.learner import Learned, registration_of
from likewise_server.learning.screening import may_be_random
from likewise_server.learning.training import Incumbent, TrainingResult
from likewise_server.reuse.base_model import obstacle
from likewise_server.runtime import deadlines, log
from likewise_server.service.training import jobs
from likewise_server.service.training.going_live import prepared
from likewise_server.service.training.jobs import Job
from likewise_server.service.training.pruning import with_version
from likewise_server.service.training.training_process import BACKGROUND, TrainingProcesses
from likewise_server.service.training.training_sets import TrainingSets, built_on_base, inherited
from likewise_server.service.writes import fitting
from likewise_server.service.writes.embedding import await_progress
from likewise_server.service.writes.remaining import RemainingCases

# Once this share of the solved cases has been written, the base model is fitted again.
_TURNOVER = 0.2
_ONLY_RANKS = "The feedback would make predictions worse, so it changes only the ranking of hits."


class Trainer:
    """Runs rounds of training.

    For the metrics, `tally` counts the rounds by result (accepted, rejected, dropped or failed),
    and `seconds` sums their time.
    """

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

        This does not wait for a round in the background, whose result is then dropped. It does wait
        until at most a few of the cases' embeddings are missing.
        """
        base = self._journal.catch_up().case_base(name)
        while not base.has_enough_embeddings:
            deadlines.check()
            await_progress(self._journal, name)
            base = self._journal.state.case_base(name)
        with self._lock(base.uid, base.profile(profile_name).name):
            try:
                return self._train_now(name, profile_name, learner, request)
            except Unavailable as error:  # The trainer died or ran out of time.
                self.note_failure(base.uid, base.profile(profile_name).name, error)
                raise

    def train_if_due(self, uid: str, profile_name: str, spent: float) -> bool:
        """Runs a background round if one is due. False if someone else is already training."""
        if not _due_in(self._journal.state, uid, profile_name):
            return True
        with self._lock(uid, profile_name) as is_ours:
            # Check again under the lock, since another process may just have trained the profile.
            if is_ours and (base := _due_in(self._journal.catch_up(), uid, profile_name)):
                self._train_guarded(base, base.profiles[profile_name], spent)
        return is_ours

    def note_failure(self, uid: str, profile_name: str, error: Exception) -> None:
        """Stores why a training failed, until one succeeds. A bug's text could quote a case."""
        failure = str(error) if isinstance(error, Error) else "The server's log says why."

        def decide(state: State) -> Change:
            base = state.by_uid.get(uid)
            profile = base.profiles.get(profile_name) if base else None
            if not base or not profile or profile.failure == failure:
                return Change()
            return Change([profile_records.models_changed(base, profile, failure=failure)])

        if (base := self._journal.state.by_uid.get(uid)) and decide(self._journal.state).records:
            with suppress(Error):  # The store may be what failed.
                self._journal.commit(base.name, None, decide)

    @contextmanager
    def preparing(self, spent: float = 0) -> Iterator[None]:
        """Applies the timeout and the metrics to the part of a round that runs in the server."""
        with self._counted(), self._processes.timed(spent):
            yield

    def _train_now(
        self, name: str, profile_name: str, learner: str, request: Request | None
    ) -> Reply:
        began = self._journal.catch_up().case_base(name)
        profile = began.profile(profile_name)
        learner = learner or profile.learner
        use = registration_of(learner).solved_cases
        if not began.fit.measures:
            raise FailedPrecondition(f"Case base {show(name)} compares no attributes.")
        started, sets = time.monotonic(), self._training_sets
        with self.preparing():
            job = Job(learner, sets.of(began, profile), sets.solved_for(began, profile, learner))
        if use == "base model" and (reason := obstacle(job.solved)):
            raise FailedPrecondition(
                f"The learner {learner} cannot learn from case base {show(name)}: {reason}"
            )
        if use and not len(job.feedback) and job.solved is None:
            raise FailedPrecondition(
                f"The learner {learner} needs feedback, or cases with different solutions, and "
                f"case base {show(name)} has neither."
            )
        with self._counted():
            result = self._processes.run(name, jobs.run, job, time.monotonic() - started)
        draft = prepared(began, profile, result)

        def decide(state: State) -> Change:
            base = state.case_base(name)
            now = base.profile(profile_name)
            if base.incarnation is not began.incarnation:
                raise FailedPrecondition(f"Case base {show(name)} was replaced during training.")
            version = _version(began, profile, base, learner, result, draft, "Trained on request.")
            settings = {
                "learner": learner,
                **_progress(began, profile, job),
                "overrides": now.overrides + 1,
            }
            record = with_version(base, now, version, pinned=False, **settings)
            return Change([record], {"version": version.number})

        reply = self._journal.commit(name, request, decide)
        self.tally["accepted"] += 1
        return reply

    def _lock(self, uid: str, profile: str) -> AbstractContextManager[bool]:
        """The lock by which only one process at a time trains a profile in the background."""
        return self._journal.store.lock(f"training {uid} {profile}")

    def _train_guarded(self, began: CaseBase, profile: Profile, spent: float) -> None:
        live, started = began.version(profile.name), time.monotonic() - spent
        with self.preparing(spent):
            job = self._background_job(began, profile)
        has_data = len(job.feedback) or job.solved is not None or job.earlier is not None
        unfit = _why_unfit(began, live)
        result = None
        # A profile that has nothing left to learn from goes back to the default profile's model.
        follows = profile.name != DEFAULT_PROFILE and not has_data
        if began.fit.measures and not follows and (has_data or unfit):
            job = replace(job, incumbent=None if unfit else _incumbent(began, profile, live))
            with self._counted():
                result = self._processes.run(BACKGROUND, jobs.run, job, time.monotonic() - started)
        progress = _progress(began, profile, job)
        draft = prepared(began, profile, result) if result else None

        def decide(state: State) -> Change:
            base = state.by_uid.get(began.uid)
            now = base.profiles.get(profile.name) if base else None
            if not base or not now or base.incarnation is not began.incarnation:
                return Change(reply={"result": "dropped"})
            # Drop the result if a user or another process changed the profile meanwhile. The latter
            # can happen despite the lock, which is lost if the database connection is.
            was_trained = now.trained_changes != profile.trained_changes
            if now.pinned or now.overrides != profile.overrides or was_trained:
                return Change(reply={"result": "dropped"})
            if result is None or draft is None:
                kept = None if follows else now.live
                return Change(
                    [profile_records.models_changed(base, now, None, (), live=kept, **progress)]
                )
            version = _version(began, profile, base, profile.learner, result, draft, unfit)
            reply = {"result": "accepted" if version.accepted else "rejected"}
            record = with_version(base, now, version, **progress)
            return Change([record], {**reply, "version": version.number, "reason": version.reason})

        reply = self._journal.commit(began.name, None, decide)
        if "result" in reply:
            self.tally[reply["result"]] += 1
            log.info("trained", case_base=began.name, profile=profile.name, **reply)

    def _background_job(self, base: CaseBase, profile: Profile) -> Job:
        """Builds the job. The base model is reused unless enough solved cases have changed."""
        job = Job(profile.learner, self._training_sets.of(base, profile))
        if not _solved_cases_changed(base, profile) and (live := built_on_base(base, profile)):
            return replace(job, earlier=live)
        return replace(job, solved=self._training_sets.solved_for(base, profile, profile.learner))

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
    if profile.pinned:
        return False
    if profile.changes != profile.trained_changes or (live and live.stale):
        return True
    return registration_of(profile.learner).has_base_model and _solved_cases_changed(base, profile)


def _solved_cases_changed(base: CaseBase, profile: Profile) -> bool:
    return base.solved_writes >= profile.relearn_at


def _progress(began: CaseBase, profile: Profile, job: Job) -> dict[str, Any]:
    """Returns the profile settings that record which feedback and cases this round has seen."""
    progress = {"trained_changes": profile.changes, "failure": ""}
    if job.earlier is None:
        progress["relearn_at"] = began.solved_writes + int(_TURNOVER * began.solved_count) + 1
    return progress


def _why_unfit(base: CaseBase, live: Version) -> str:
    """Returns why the live model must be replaced even by a worse one, or "" if it need not."""
    if live.stale:
        return f"Went live: model {live.number} had learned from feedback that was deleted."
    if base.fits[live.fit].measures.keys() != base.fit.measures.keys():
        return f"Went live: the schema has changed since model {live.number}."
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


def _version(
    began: CaseBase,
    profile: Profile,
    base: CaseBase,
    learner: str,
    result: TrainingResult,
    draft: Version,
    reason: str,
) -> Version:
    """Turns the result into the next version.

    `began` is the case base when training began, and `base` is the case base now. The model is
    converted if the measures were refitted in between.
    """
    intervals, start = result.learned.intervals, inherited(began, profile)
    model, created = draft.model, draft.created
    feedback = profile.feedback if result.used_feedback else ()
    # Keep the inherited model. It gets a new `created`, since the calibrations under the old time
    # were made for the learned model.
    if start and _keeps_inherited(start, began, result):
        model, intervals, created = fitting.on_latest_fit(began, start), None, time.time()
    if base.erased_at != began.erased_at:
        model = model.without_erased(RemainingCases(base))
    remarks = [*_remarks(result.learned, began), _ONLY_RANKS * bool(model.prediction_weights)]
    version = Version(
        number=base.last_version + 1,
        profile=profile.name,
        fit=began.fit.number,
        model=model,
        origin="learned",
        created=created,
        reason=" ".join(filter(None, [reason or result.verdict, *remarks])),
        accepted=result.accepted,
        learner=learner,
        feedback_count=profile.answer_count if feedback else 0,
        solved_count=model.solved_count or result.learned.solved_count,
        last_item=feedback[-1].id if feedback else 0,
        inherited_item=start.last_item if start else 0,
        intervals=None if intervals is None else intervals.tolist(),
        score=result.score,
        starting_score=result.starting_score,
        evidence=result.evidence,
        gain=list(result.gain) if result.gain else None,
    )
    if _lost_feedback(profile, base) or (start and _lost_feedback(began.profile(), base)):
        version = replace(version, stale=True)
    return fitting.carried(version, began.fit, base.fit, base.constraints)


def _keeps_inherited(start: Version, base: CaseBase, result: TrainingResult) -> bool:
    """Whether to keep the inherited model `start` in place of the learned model.

    A learner is given only the weights of a non-linear model. So if the feedback is random, its
    result would lose the rest of that model and gain nothing.
    """
    is_whole = start.model.kind == base.fit.start.kind or start.model.base_model()
    return may_be_random(result.evidence) and not is_whole


def _remarks(learned: Learned, base: CaseBase) -> Iterator[str]:
    yield learned.note
    if not learned.model.indexed:
        yield "Every query under it scans all cases."
    if not base.constraints.allow(np.array(learned.model.weights)):
        yield "Its learner does not keep to the schema's constraints."


def _lost_feedback(before: Profile, base: CaseBase) -> bool:
    """Whether any of the feedback in `before` has been deleted since.

    Items are only appended, so any deletion changes which item is at the last of the earlier
    positions.
    """
    count = len(before.feedback)
    return base.profile(before.name).feedback[count - 1 : count] != before.feedback[count - 1 :]
