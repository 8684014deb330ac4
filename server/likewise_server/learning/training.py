"""One round of training: the model, its cross-validated score, and the guard's verdict."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from likewise_server.arrays import Floats, Ints
from likewise_server.learning.constraints import Constraints
from likewise_server.learning.learner import LEARNERS, Learned
from likewise_server.learning.lesson import Lesson
from likewise_server.models.mean import Mean
from likewise_server.models.model import Model

FOLDS = 5
FEWEST_TO_JUDGE = 20  # feedback items
_MOST_JUDGED = 1000  # comparisons; the latest
_CLEARLY = 2.0  # standard errors


class Incumbent(NamedTuple):
    """The live model. If a learner made it, it has seen the feedback up to `last_item`."""

    model: Model
    learner: str
    last_item: int


@dataclass(frozen=True)
class Job:
    learner: str
    lesson: Lesson
    incumbent: Incumbent | None = None  # set if the guard is to judge


@dataclass(frozen=True)
class Outcome:
    learned: Learned
    score: float | None = None
    starting_score: float | None = None
    accepted: bool = True
    verdict: str = ""


def train(job: Job) -> Outcome:
    learned = LEARNERS[job.learner].fit(job.lesson)
    lesson = job.lesson.only(slice(-_MOST_JUDGED, None))
    judged = ~lesson.same
    if len(np.unique(lesson.items[judged])) < FEWEST_TO_JUDGE:
        verdict = f"Went live: with under {FEWEST_TO_JUDGE} answers there are too few to judge."
        return Outcome(learned, verdict=verdict if job.incumbent else "")
    margins = held_out_margins(job.learner, lesson)[judged]
    scores = accuracy(margins), accuracy(lesson.margins(lesson.start)[judged])
    if job.incumbent is None:
        return Outcome(learned, *scores)
    rival = _incumbent_margins(job.incumbent, lesson)[judged]
    gains = _by_item(log_likelihoods(margins) - log_likelihoods(rival), lesson.items[judged])
    gain, error = gains.mean(), gains.std(ddof=1) / np.sqrt(len(gains))
    accepted = bool(gain >= -_CLEARLY * error - 1e-9)
    judgement = "Went live: not clearly worse" if accepted else "Turned down: clearly worse"
    judgement = "Went live: better" if gain > _CLEARLY * error + 1e-9 else judgement
    verdict = (
        f"{judgement} than the live model on "
        f"{len(gains)} held-out answers (log-likelihood {gain:+.3f} ± {error:.3f} an answer)."
    )
    return Outcome(learned, *scores, accepted, verdict)


def held_out_margins(learner: str, lesson: Lesson, last_item: float = np.inf) -> Floats:
    """Each comparison's margin under a model that learned from the other folds' items."""
    folds = np.unique(lesson.items, return_inverse=True)[1] % FOLDS
    margins = np.empty(len(lesson))
    for fold in range(FOLDS):
        training = lesson.only((folds != fold) & (lesson.items <= last_item))
        model = LEARNERS[learner].fit_for_fold(training)
        margins[folds == fold] = lesson.only(folds == fold).margins(model)
    return margins


def _incumbent_margins(incumbent: Incumbent, lesson: Lesson) -> Floats:
    """The live model's own margins where it has not seen the answer; a refit's where it has."""
    margins = lesson.margins(incumbent.model)
    seen = lesson.items <= incumbent.last_item
    if incumbent.learner and seen.any():
        margins[seen] = held_out_margins(incumbent.learner, lesson, incumbent.last_item)[seen]
    return margins


def accuracy(margins: Floats) -> float:
    """The share of comparisons that come out right; a tie counts half.

    >>> accuracy(np.array([0.3, 0.1, 0.0, -0.2]))
    0.625
    """
    return float((np.sign(margins).mean() + 1) / 2)


def log_likelihoods(margins: Floats) -> Floats:
    """Of each answer, under the logistic curve and lapse rate that fit the margins best.

    A well-chosen question is a near-tie that any model gets right half the time, so counting
    hits would block good models. This weighs each answer by how sure the model was.
    """
    size = float(np.median(np.abs(margins))) or float(np.abs(margins).mean()) or 1.0
    sharpness = np.append(np.geomspace(0.03, 100, 25), 0.0)[:, None, None] / size
    lapse = np.array([0.01, 0.03, 0.1, 0.2, 0.4])[None, :, None]
    chances = 0.5 + 0.5 * (1 - lapse) * np.tanh(sharpness * margins / 2)
    curves = np.log(chances).reshape(-1, len(margins))
    return curves[curves.sum(axis=1).argmax()]  # type: ignore[no-any-return]


def _by_item(values: Floats, items: Ints) -> Floats:
    """Comparisons from one item are not independent, so they count as one answer."""
    return np.bincount(np.unique(items, return_inverse=True)[1], values).astype(float)


def warm_up() -> None:
    """Compiles every learner's kernels, or loads them from the cache."""
    local, start = np.eye(2), Mean(weights=(0.5, 0.5))
    lesson = Lesson(local, 2 * local, np.zeros(2, bool), np.arange(2), start, Constraints.none(2))
    for each in LEARNERS.values():
        each.fit(lesson)
