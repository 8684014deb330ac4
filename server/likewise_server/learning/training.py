"""One round of training: fits a model, cross-validates it, and decides whether it goes live."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from likewise_server.kernels.arrays import Floats
from likewise_server.learning import repeats
from likewise_server.learning.learner import (
    Learned,
    Learner,
    learner_named,
    registration_of,
    registrations,
)
from likewise_server.learning.screening import Screened, screened
from likewise_server.learning.supervised import features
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
    """The live model. If a learner made it, the learner saw the feedback up to `last_item`."""

    model: Model
    learner: str
    last_item: int


@dataclass(frozen=True)
class _FromBaseModel(Learner):
    """A learner that starts from a base model, whatever start its training set has."""

    learner: Learner
    base: Model

    def fit(self, training_set: TrainingSet) -> Learned:
        return self.learner.fit(replace(training_set, start=self.base))


@dataclass(frozen=True)
class TrainingResult:
    learned: Learned
    evidence: float | None = None  # None if the model learned from no feedback
    score: float | None = None
    starting_score: float | None = None
    gain: Gain | None = None  # the gain over the starting weights, on held-out answers
    accepted: bool = True
    verdict: str = ""
    used_feedback: bool = True


def train(
    name: str, training_set: TrainingSet, incumbent: Incumbent | None, base: Learned | None
) -> TrainingResult:
    """Trains the named learner, which refines `base` if that is given.

    If there is an `incumbent`, the new model is turned down when it is clearly worse on held-out
    feedback.
    """
    learner = learner_named(name)
    if base and not len(training_set):
        if not base.model.base_model():
            base = base._replace(note=f"{base.note} It keeps the starting weights.".strip())
        return TrainingResult(base, verdict="Trained in the background." if incumbent else "")
    if training_set.solved is not None:
        verdict = "Went live: feedback cannot judge it." if incumbent else ""
        return TrainingResult(learner.fit(training_set), verdict=verdict, used_feedback=False)
    found, has_feedback = screened(training_set), len(training_set) > 0
    if base:
        learner = _FromBaseModel(learner, base.model)
    learned, judged = learner.fit(found.training_set), judged_part(found.training_set)
    notes = [(base or learned).note, *(_screening_notes(found, base) if has_feedback else ())]
    learned = learned._replace(note=" ".join(filter(None, notes)))
    result = TrainingResult(learned, found.evidence if has_feedback else None)
    if judged is not None:
        return _judged(result, learner, judged, incumbent)
    verdict = f"Went live: with under {FEWEST_TO_JUDGE} answers there are too few to judge."
    return replace(result, verdict=verdict if incumbent else "")


def _screening_notes(found: Screened, base: Learned | None) -> Iterator[str]:
    if count := len(found.discounted):
        yield f"It discounts {count:,} of the sources."
    elif not found.is_whole and found.training_set.trust:
        yield "It leaves out the picks or the answers, as only one kind is more than chance."
    if not found.training_set.trust:
        effect = "moves no weight" if base else "has the starting weights"
        yield f"The feedback could well be chance, so it {effect}."
    elif base:
        yield "Feedback has since moved its weights."


def _judged(
    result: TrainingResult,
    learner: Learner,
    training_set: TrainingSet,
    incumbent: Incumbent | None,
) -> TrainingResult:
    margins = held_out_margins(learner.for_folds(result.learned.model), training_set)
    at_start = training_set.margins(training_set.start)
    result = replace(
        result,
        score=accuracy(margins, training_set),
        starting_score=accuracy(at_start, training_set),
        gain=gain_over(at_start, margins, training_set),
    )
    if incumbent is None:
        return result
    gain = gain_over(_incumbent_margins(incumbent, training_set), margins, training_set)
    judgement = "Went live: better" if gain.clearly_better else "Went live: not clearly worse"
    verdict = (
        f"{'Turned down: clearly worse' if gain.clearly_worse else judgement} than the live model "
        f"on {gain.answers} held-out answers (log-likelihood {gain.mean:+.3f} ± {gain.error:.3f} "
        "an answer)."
    )
    return replace(result, accepted=not gain.clearly_worse, verdict=verdict)


def _incumbent_margins(incumbent: Incumbent, training_set: TrainingSet) -> Floats:
    """Returns the live model's margins on the training set, as if every answer were held out.

    For answers that the live model learned from, its learner is cross-validated instead.
    """
    margins = training_set.margins(incumbent.model)
    seen = training_set.items <= incumbent.last_item
    if incumbent.learner and seen.any():
        registration = registration_of(incumbent.learner)
        learner = registration.learner.for_folds(incumbent.model)
        if registration.has_base_model and (base := incumbent.model.base_model()):
            learner = _FromBaseModel(learner, base)
        margins[seen] = held_out_margins(learner, training_set, incumbent.last_item)[seen]
    return margins


def warm_up() -> None:
    """Compiles the kernels of the learners that have any, or loads them from the cache."""
    training_set = TrainingSet.of_triplets(np.eye(2), 2 * np.eye(2))
    for each in registrations():
        each.learner.warm_up(training_set)
    features.warm_up()
    repeats.warm_up()
