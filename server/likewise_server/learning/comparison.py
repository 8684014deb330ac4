"""Compares the learners on a user's own data, and says which to use."""

import time
from typing import NamedTuple

from likewise_server.learning.bed import VARIANTS, held_out_score
from likewise_server.learning.learner import DEFAULT_LEARNER, LEARNERS
from likewise_server.learning.lesson import Lesson
from likewise_server.learning.validation import Gain, accuracy, gain_over, held_out_margins

_ON_FEEDBACK = (
    "bayes",
    "perceptron",
    "interaction",
    "shapes",
    "power",
    "kernel",
    "pairwise",
    "bed",
)


class Standing(NamedTuple):
    learner: str
    score: float
    seconds: float
    gain: Gain | None = None  # over the default learner


class Comparison(NamedTuple):
    data: str
    starting_score: float
    standings: list[Standing]
    recommended: str  # empty if none beats the starting weights


def compare_on_feedback(lesson: Lesson) -> Comparison:
    """The default learner stands until another is clearly better."""
    start, margins, standings = lesson.margins(lesson.start), {}, []
    for name in _ON_FEEDBACK:
        began = time.monotonic()
        margins[name] = held_out_margins(LEARNERS[name], lesson)
        gain = gain_over(margins[DEFAULT_LEARNER], margins[name], lesson)
        standings.append(
            Standing(name, accuracy(margins[name], lesson), time.monotonic() - began, gain)
        )
    better = {s.learner: s.gain.mean for s in standings if s.gain and s.gain.clearly_better}
    best = max(better, key=better.__getitem__, default=DEFAULT_LEARNER)
    return Comparison("feedback", accuracy(start, lesson), standings, best)


def compare_on_solutions(lesson: Lesson) -> Comparison:
    pairs, standings = lesson.as_pairs(), []
    for name, variant in VARIANTS.items():
        began = time.monotonic()
        score = held_out_score(variant, pairs, lesson.start)
        standings.append(Standing(name, score, time.monotonic() - began))
    start = held_out_score(None, pairs, lesson.start)
    return Comparison(
        "solutions", start, standings, "bed" if max(s.score for s in standings) > start else ""
    )
