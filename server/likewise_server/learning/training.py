"""One round of training: the model, its cross-validated score, and the guard's verdict."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from likewise_server.kernels.arrays import Floats
from likewise_server.learning.learner import Learned, Learner, learner_named, registrations
from likewise_server.learning.screening import Screened, screened
from likewise_server.learning.training_set import TrainingSet
from likewise_server.learning.validation import (
    FEWEST_TO_JUDGE,
    Gain,
    accuracy,
    gain_over,
    held_out_margins,
    judged_part,
)
from likewise_server.models.model import Model


class Incumbent(NamedTuple):
    """The live model. If a learner made it, it has seen the feedback up to `last_item`."""

    model: Model
    learner: str
    last_item: int


@dataclass(frozen=True)
class Job:
    learner: str
    training_set: TrainingSet
    incumbent: Incumbent | None = None  # set if the guard is to judge


@dataclass(frozen=True)
class TrainingResult:
    learned: Learned
    evidence: float | None = None  # None if it learned from no feedback
    score: float | None = None
    starting_score: float | None = None
    gain: Gain | None = None  # over the starting weights
    accepted: bool = True
    verdict: str = ""
    used_feedback: bool = True


def train(job: Job) -> TrainingResult:
    learner = learner_named(job.learner)
    if job.training_set.solved is not None and not learner.builds_on_solutions:
        verdict = "Went live: feedback cannot judge it." if job.incumbent else ""
        return TrainingResult(learner.fit(job.training_set), verdict=verdict, used_feedback=False)
    found, has_feedback = screened(job.training_set), len(job.training_set) > 0
    learned, judged = learner.fit(found.training_set), judged_part(found.training_set)
    if has_feedback:
        learned = learned._replace(note=" ".join(filter(None, [learned.note, *_doubts(found)])))
    outcome = TrainingResult(learned, found.evidence if has_feedback else None)
    if judged is not None:
        return _judged(outcome, learner, judged, job.incumbent)
    verdict = f"Went live: with under {FEWEST_TO_JUDGE} answers there are too few to judge."
    if learner.builds_on_solutions and not has_feedback:
        verdict = "Trained in the background."
    return replace(outcome, verdict=verdict if job.incumbent else "")


def _doubts(found: Screened) -> Iterator[str]:
    if count := len(found.discounted):
        yield f"It discounts {count:,} of the sources."
    elif not found.is_whole and found.training_set.trust:
        yield "It leaves out the picks or the answers, as only one kind is more than chance."
    if not found.training_set.trust:
        yield "The feedback could well be chance, so it has the starting weights."


def _judged(
    outcome: TrainingResult,
    learner: Learner,
    training_set: TrainingSet,
    incumbent: Incumbent | None,
) -> TrainingResult:
    margins = held_out_margins(learner.for_folds(outcome.learned.model), training_set)
    at_start = training_set.margins(training_set.start)
    outcome = replace(
        outcome,
        score=accuracy(margins, training_set),
        starting_score=accuracy(at_start, training_set),
        gain=gain_over(at_start, margins, training_set),
    )
    if incumbent is None:
        return outcome
    gain = gain_over(_incumbent_margins(incumbent, training_set), margins, training_set)
    judgement = "Went live: better" if gain.clearly_better else "Went live: not clearly worse"
    verdict = (
        f"{'Turned down: clearly worse' if gain.clearly_worse else judgement} than the live model "
        f"on {gain.answers} held-out answers (log-likelihood {gain.mean:+.3f} ± {gain.error:.3f} "
        "an answer)."
    )
    return replace(outcome, accepted=not gain.clearly_worse, verdict=verdict)


def _incumbent_margins(incumbent: Incumbent, training_set: TrainingSet) -> Floats:
    """The live model's own margins where it has not seen the answer; a refit's where it has."""
    margins = training_set.margins(incumbent.model)
    seen = training_set.items <= incumbent.last_item
    if incumbent.learner and seen.any():
        learner = learner_named(incumbent.learner).for_folds(incumbent.model)
        margins[seen] = held_out_margins(learner, training_set, incumbent.last_item)[seen]
    return margins


def warm_up() -> None:
    """Compiles the kernels of the learners that have any, or loads them from the cache."""
    training_set = TrainingSet.of_triplets(np.eye(2), 2 * np.eye(2))
    for each in registrations():
        each.learner.warm_up(training_set)
