"""Cross-validation: how a learner does on answers that it has not seen."""

from typing import NamedTuple

import numpy as np

from likewise_server.arrays import Floats
from likewise_server.learning.learner import Learner
from likewise_server.learning.training_set import TrainingSet

FOLDS = 5
FEWEST_TO_JUDGE = 20  # feedback items
_MOST_JUDGED = 1000  # comparisons; the latest
_CLEARLY = 2.0  # standard errors


class Gain(NamedTuple):
    """The mean gain for each answer or case, and its standard error."""

    mean: float
    error: float
    answers: int

    @classmethod
    def of(cls, gains: Floats) -> "Gain":
        return cls(float(gains.mean()), float(gains.std(ddof=1) / np.sqrt(len(gains))), len(gains))

    @property
    def clearly_better(self) -> bool:
        return self.mean > _CLEARLY * self.error + 1e-9

    @property
    def clearly_worse(self) -> bool:
        return self.mean < -_CLEARLY * self.error - 1e-9


def judged_part(training_set: TrainingSet) -> TrainingSet | None:
    """The latest answers, or None if they are too few to judge by."""
    training_set = training_set.only(slice(-_MOST_JUDGED, None))
    return (
        training_set
        if len(np.unique(training_set.items[~training_set.same])) >= FEWEST_TO_JUDGE
        else None
    )


def held_out_margins(
    learner: Learner, training_set: TrainingSet, last_item: float = np.inf
) -> Floats:
    """Each comparison's margin under a model that learned from the other folds' items."""
    folds = np.unique(training_set.items, return_inverse=True)[1] % FOLDS
    margins = np.empty(len(training_set))
    for fold in range(FOLDS):
        model = learner.fit_for_fold(
            training_set.only((folds != fold) & (training_set.items <= last_item))
        )
        margins[folds == fold] = training_set.only(folds == fold).margins(model)
    return margins


def accuracy(margins: Floats, training_set: TrainingSet) -> float:
    """The share of comparisons that come out right; a tie counts half."""
    return float((np.sign(margins[~training_set.same]).mean() + 1) / 2)


def gain_over(rival: Floats, margins: Floats, training_set: TrainingSet) -> Gain:
    """Comparisons from one item are not independent, so they count as one answer."""
    judged = ~training_set.same
    gains = _log_likelihoods(margins[judged]) - _log_likelihoods(rival[judged])
    gains = np.bincount(
        np.unique(training_set.items[judged], return_inverse=True)[1], gains
    ).astype(float)
    return Gain.of(gains)


def _log_likelihoods(margins: Floats) -> Floats:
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
