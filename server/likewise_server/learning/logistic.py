"""The most probable weights, all above 0, for a distance that is a weighted sum of features."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from likewise_server.kernels.arrays import Floats, Ints
from likewise_server.learning.chance import by_chance
from likewise_server.learning.learner import DEFAULT_LEARNER, learner_named
from likewise_server.learning.training_set import TrainingSet

_LOG_SHARPNESS = (2.5, 1.0)  # the mean and standard deviation of the prior
_LOGIT_LAPSE = (-3.5, 1.5)
_WEIGHT_SPREAD = 1.2  # the prior deviation of a log weight


class LogisticFit(NamedTuple):
    weights: Floats
    loss: float  # minus the log posterior


class Answers(NamedTuple):
    """A training set's local distances divided by their means, so no prior depends on scales."""

    near: Floats
    far: Floats
    units: Floats
    log_start: Floats  # the logarithms of the default learner's weights, in `units`
    firsts: Ints  # the first comparison of each choice
    head_starts: Floats  # what position adds to each comparison's log odds
    by_chance: Floats  # each choice's probability if the feedback is random

    @classmethod
    def of(cls, training_set: TrainingSet) -> "Answers":
        """Starts from the default learner's weights, which may be far from the starting weights."""
        start = np.array(learner_named(DEFAULT_LEARNER).fit(training_set).model.weights)
        trusted = training_set.trusted().both_ways()
        near, far = (gaps.local for gaps in trusted.gaps())
        both = np.vstack([near, far, np.zeros(near.shape[1])])
        units = np.minimum(both, np.quantile(both, 0.99, axis=0)).mean(axis=0)  # without outliers
        units = np.where(units > 0, units, 1)
        return cls(
            np.minimum(near / units, 1e6),
            np.minimum(far / units, 1e6),
            units,
            np.log((start + seed_share(0.02, near) / len(start)) * units),
            trusted.firsts,
            trusted.position_effect * trusted.leads,
            by_chance(trusted),
        )

    def with_features(self, features: Callable[[Floats], Floats]) -> "Answers":
        return self._replace(near=features(self.near), far=features(self.far))

    def linear(self, power: float = 1) -> LogisticFit:
        """Fits the weights of the power mean with this exponent."""
        spread = np.eye(len(self.units)) * _WEIGHT_SPREAD * power
        log_start = self.log_start + (power - 1) * np.log(self.units)
        return most_probable(self.with_features(lambda x: x**power), log_start, spread, power)


def seed_share(share: float, comparisons: Floats) -> float:
    """Returns the share of weight to give to weights that start at 0, so that they can grow.

    With no comparisons there is nothing to learn, so the share is negligible.
    """
    return share if len(comparisons) else 1e-12


def most_probable(
    answers: Answers, centre: Floats, spread: Floats, power: float = 1
) -> LogisticFit:
    """Finds the most probable weights exp(centre + spread @ z), under a standard normal prior on z.

    The distance is the `power`-th root of the sum. A choice is a softmax of the logarithms of
    the distances, with a lapse rate.
    """
    from scipy.optimize import minimize  # slow to import

    near, far, _, _, firsts, head_starts, floors = answers
    sizes = np.diff(firsts, append=len(near))

    def weights_at(z: Floats) -> Floats:
        logs = centre + spread @ z[2:]
        return np.exp(np.maximum(logs - logs.max(), -200))  # type: ignore[no-any-return]

    def loss_and_slope(z: Floats) -> tuple[float, Floats]:
        sharpness = np.exp(min(_LOG_SHARPNESS[0] + _LOG_SHARPNESS[1] * z[0], 12)) / power
        lapse = (1 + np.tanh((_LOGIT_LAPSE[0] + _LOGIT_LAPSE[1] * z[1]) / 2)) / 2
        weights = weights_at(z)
        to_near, to_far = near @ weights, far @ weights
        offset = 0.01 * (to_near + to_far) + 1e-150  # so that a distance of 0 has a logarithm
        lower, upper = to_near + offset, to_far + offset
        logits = sharpness * np.log(upper / lower)
        odds = np.exp(np.minimum(-logits - head_starts, 200))
        attending = 1 / (1 + np.add.reduceat(odds, firsts))
        chances = lapse * floors + (1 - lapse) * attending + 1e-100
        by_logit = odds * np.repeat((1 - lapse) * attending**2 / chances, sizes)
        by_far, by_near = sharpness * by_logit / upper, -sharpness * by_logit / lower
        shared = 0.01 * (by_far + by_near)
        by_weight = (by_far + shared) @ far + (by_near + shared) @ near
        by_lapse = ((floors - attending) / chances).sum() * lapse * (1 - lapse)
        traits = [by_logit @ logits * _LOG_SHARPNESS[1], by_lapse * _LOGIT_LAPSE[1]]
        slope = np.concatenate([traits, (by_weight * weights) @ spread])
        return float(z @ z / 2 - np.log(chances).sum()), z - slope

    start = np.zeros(2 + spread.shape[1])
    found = minimize(
        loss_and_slope, start, jac=True, method="L-BFGS-B", options={"maxiter": 300, "ftol": 1e-6}
    )
    weights = weights_at(found.x)
    return LogisticFit(weights / weights.sum(), float(found.fun))
