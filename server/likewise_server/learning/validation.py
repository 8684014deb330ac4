"""Cross-validation: how a learner does on answers that it has not seen."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from likewise_server.kernels.arrays import Floats
from likewise_server.learning.chance import by_chance
from likewise_server.learning.learner import Learner
from likewise_server.learning.training_set import ANSWER, PICK, TrainingSet

FOLDS = 5
FEWEST_TO_JUDGE = 20  # the fewest feedback items on which a model is cross-validated
_MOST_JUDGED, _MOST_JUDGED_OF_PICKS = 1000, 3000  # only the latest comparisons are scored
_CLEARLY = 2.0  # a gain is clear if it exceeds this many standard errors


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
    """Returns the latest answers and picks, or None if they are too few to score a model."""
    is_judged = np.zeros(len(training_set), np.bool_)
    is_pick = training_set.kinds == PICK
    is_judged[np.flatnonzero(is_pick)[-_MOST_JUDGED_OF_PICKS:]] = True
    is_judged[np.flatnonzero(~is_pick)[-_MOST_JUDGED:]] = True
    judged = training_set.only(is_judged)
    return judged if len(np.unique(judged.items[~judged.same])) >= FEWEST_TO_JUDGE else None


def held_out_margins(
    learner: Learner, training_set: TrainingSet, last_item: float = np.inf
) -> Floats:
    """Each comparison's margin under a model that learned from the other folds' items."""
    folds = np.unique(training_set.items, return_inverse=True)[1] % FOLDS
    margins, rough = np.empty(len(training_set)), replace(training_set, is_rough=True)
    for fold in range(FOLDS):
        model = learner.fit(rough.only((folds != fold) & (training_set.items <= last_item))).model
        margins[folds == fold] = training_set.only(folds == fold).margins(model)
    return margins


def accuracy(margins: Floats, training_set: TrainingSet) -> float:
    """Returns the share of comparisons that the margins get right.

    A tie counts as half right, and all the comparisons of one pick together count as one.
    """
    sizes = np.repeat(training_set.sizes, training_set.sizes)
    weights = training_set.merits / sizes * ~training_set.same
    return float((np.average(np.sign(margins), weights=weights) + 1) / 2)


def gain_over(rival: Floats, margins: Floats, training_set: TrainingSet) -> Gain:
    """Returns the gain in log likelihood of `margins` over the `rival` margins.

    The choices of one feedback item are not independent, so they count as one answer.
    """
    gains = []
    for kind in {ANSWER, PICK}.intersection(training_set.kinds):
        rows = training_set.kinds == kind
        own = training_set.only(rows)
        each = _log_likelihoods(margins[rows], own) - _log_likelihoods(rival[rows], own)
        gains.append(np.bincount(np.unique(own.items[own.firsts], return_inverse=True)[1], each))
    return Gain.of(np.concatenate(gains).astype(float))


def _log_likelihoods(margins: Floats, training_set: TrainingSet) -> Floats:
    """Returns each choice's log likelihood, under the best-fitting sharpness and lapse rate.

    A well-chosen question is a near-tie that any model gets right half the time, so counting right
    answers would block good models. The likelihood also reflects how sure the model was.
    """
    size = float(np.median(np.abs(margins))) or float(np.abs(margins).mean()) or 1.0
    sharpness = np.append(np.geomspace(0.03, 100, 25), 0.0)[:, None] / size
    logits = sharpness * margins + training_set.position_effect * training_set.leads
    odds = np.add.reduceat(np.exp(np.minimum(-logits, 200)), training_set.firsts, axis=1)
    lapse = np.array([0.01, 0.03, 0.1, 0.2, 0.4, 0.7])[:, None, None]
    chances = lapse * by_chance(training_set) + (1 - lapse) / (1 + odds)
    curves = np.log(chances).reshape(-1, odds.shape[1])
    return curves[curves.sum(axis=1).argmax()]  # type: ignore[no-any-return]
