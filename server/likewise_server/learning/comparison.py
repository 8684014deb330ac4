"""Compares the learners on a user's own data, and says which to use."""

import time
from typing import NamedTuple

from likewise_server.learning.learner import DEFAULT_LEARNER, learner_named, registrations
from likewise_server.learning.learners.bed import Variant, held_out_score
from likewise_server.learning.screening import screened
from likewise_server.learning.training_set import TrainingSet
from likewise_server.learning.validation import (
    Gain,
    accuracy,
    gain_over,
    held_out_margins,
    judged_part,
)


class Standing(NamedTuple):
    learner: str
    score: float
    seconds: float
    gain: Gain | None = None  # the gain over the default learner
    error: float | None = None  # of the learner's predictions of held-out solutions


class LearnerComparison(NamedTuple):
    data: str
    starting_score: float
    standings: list[Standing]
    recommended: str  # empty if no learner beats the starting weights
    metric: str = ""  # how the errors are measured: "mae" or "error_rate"
    starting_error: float | None = None
    evidence: float | None = None  # the probability that the feedback is not random


def compare_on_feedback(feedback: TrainingSet) -> LearnerComparison:
    """Recommends the default learner unless another is clearly better on held-out feedback.

    Recommends no learner if the feedback could be random.
    """
    found = screened(feedback)
    if not (training_set := judged_part(found.training_set)):
        return LearnerComparison("feedback", 0.5, [], "", evidence=found.evidence)
    start, margins, standings = training_set.margins(training_set.start), {}, []
    others = [
        each.name for each in registrations() if each.compared and each.name != DEFAULT_LEARNER
    ]
    for name in (DEFAULT_LEARNER, *others):
        began = time.monotonic()
        margins[name] = held_out_margins(learner_named(name), training_set)
        gain = gain_over(margins[DEFAULT_LEARNER], margins[name], training_set)
        standings.append(
            Standing(name, accuracy(margins[name], training_set), time.monotonic() - began, gain)
        )
    better = {s.learner: s.gain.mean for s in standings if s.gain and s.gain.clearly_better}
    best = max(better, key=better.__getitem__, default=DEFAULT_LEARNER)
    return LearnerComparison(
        "feedback",
        accuracy(start, training_set),
        standings,
        best if training_set.trust else "",
        evidence=found.evidence,
    )


def compare_on_pairs(training_set: TrainingSet) -> LearnerComparison:
    """Scores the variants of `bed` on how they rank pairs of solved cases.

    No learner is recommended, because ranking pairs well does not mean predicting well.
    """
    pairs, standings = training_set.as_pairs(), []
    for name, _, variant, *_ in registrations():
        if not isinstance(variant, Variant):
            continue
        began = time.monotonic()
        score = held_out_score(variant, pairs, training_set.start)
        standings.append(Standing(name, score, time.monotonic() - began))
    start = held_out_score(None, pairs, training_set.start)
    return LearnerComparison("solutions", start, standings, "")
