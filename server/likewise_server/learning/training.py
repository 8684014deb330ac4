"""One round of training: the model, its cross-validated score, and the guard's verdict."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from likewise_server.arrays import Floats
from likewise_server.learning.constraints import Constraints
from likewise_server.learning.learner import Learned, learner_named, registrations
from likewise_server.learning.training_set import TrainingSet
from likewise_server.learning.validation import (
    FEWEST_TO_JUDGE,
    accuracy,
    gain_over,
    held_out_margins,
    judged_part,
)
from likewise_server.models.mean import Mean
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
class Outcome:
    learned: Learned
    score: float | None = None
    starting_score: float | None = None
    accepted: bool = True
    verdict: str = ""
    used_feedback: bool = True


def train(job: Job) -> Outcome:
    learner = learner_named(job.learner)
    learned, training_set = learner.fit(job.training_set), judged_part(job.training_set)
    ignores_feedback = job.training_set.solved is not None and not learner.builds_on_solutions
    if training_set is None or ignores_feedback:
        verdict = f"Went live: with under {FEWEST_TO_JUDGE} answers there are too few to judge."
        if ignores_feedback:
            verdict = "Went live: feedback cannot judge it."
        elif learner.builds_on_solutions and not len(job.training_set):
            verdict = "Trained in the background."
        verdict = verdict if job.incumbent else ""
        return Outcome(learned, verdict=verdict, used_feedback=not ignores_feedback)
    margins = held_out_margins(learner.for_folds(learned.model), training_set)
    scores = (
        accuracy(margins, training_set),
        accuracy(training_set.margins(training_set.start), training_set),
    )
    if job.incumbent is None:
        return Outcome(learned, *scores)
    gain = gain_over(_incumbent_margins(job.incumbent, training_set), margins, training_set)
    judgement = "Went live: better" if gain.clearly_better else "Went live: not clearly worse"
    verdict = (
        f"{'Turned down: clearly worse' if gain.clearly_worse else judgement} than the live model "
        f"on {gain.answers} held-out answers (log-likelihood {gain.mean:+.3f} ± {gain.error:.3f} "
        "an answer)."
    )
    return Outcome(learned, *scores, not gain.clearly_worse, verdict)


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
    local, start = np.eye(2), Mean(weights=(0.5, 0.5))
    training_set = TrainingSet(
        local, 2 * local, np.zeros(2, bool), np.arange(2), start, Constraints.none(2)
    )
    for each in registrations():
        each.learner.warm_up(training_set)
