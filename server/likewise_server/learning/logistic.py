"""The most probable weights, all above 0, for a distance that is a weighted sum of features."""

from typing import NamedTuple

import numpy as np

from likewise_server.arrays import Floats
from likewise_server.learning.training_set import TrainingSet

_LOG_SHARPNESS = (2.5, 1.0)  # the mean and deviation of its prior
_LOGIT_LAPSE = (-3.5, 1.5)
_WEIGHT_SPREAD = 1.2  # the prior deviation of a log weight


class Fitted(NamedTuple):
    weights: Floats
    loss: float  # minus the log posterior


class Answers(NamedTuple):
    """A training set's local distances over their means, so that no prior depends on the scales."""

    near: Floats
    far: Floats
    units: Floats
    log_start: Floats  # the starting weights in those units

    @classmethod
    def of(cls, training_set: TrainingSet) -> "Answers":
        near, far = (gaps.local for gaps in training_set.gaps())
        # "About the same" is one answer each way.
        near, far = (
            np.vstack([near, far[training_set.same]]),
            np.vstack([far, near[training_set.same]]),
        )
        both = np.vstack([near, far, np.zeros(near.shape[1])])
        units = np.minimum(both, np.quantile(both, 0.99, axis=0)).mean(axis=0)  # without outliers
        units = np.where(units > 0, units, 1)
        start = np.array(training_set.start.weights)
        log_start = np.log((start + 0.02 / len(start)) * units)
        return cls(np.minimum(near / units, 1e6), np.minimum(far / units, 1e6), units, log_start)

    def linear(self, power: float = 1) -> Fitted:
        """The weights of the power mean."""
        spread = np.eye(len(self.units)) * _WEIGHT_SPREAD * power
        log_start = self.log_start + (power - 1) * np.log(self.units)
        return most_probable(self.near**power, self.far**power, log_start, spread, power)


def most_probable(
    near: Floats, far: Floats, centre: Floats, spread: Floats, power: float = 1
) -> Fitted:
    """Weights exp(centre + spread @ z), where z has a standard normal prior.

    The distance is the `power`-th root of the sum. An answer is logistic in the logarithm of the
    two distances' ratio, with a lapse rate.
    """
    from scipy.optimize import minimize  # slow to import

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
        sigmoid = (1 + np.tanh(logits / 2)) / 2
        chances = lapse / 2 + (1 - lapse) * sigmoid + 1e-100
        by_logit = (1 - lapse) * sigmoid * (1 - sigmoid) / chances
        by_far, by_near = sharpness * by_logit / upper, -sharpness * by_logit / lower
        shared = 0.01 * (by_far + by_near)
        by_weight = (by_far + shared) @ far + (by_near + shared) @ near
        by_lapse = ((0.5 - sigmoid) / chances).sum() * lapse * (1 - lapse)
        traits = [by_logit @ logits * _LOG_SHARPNESS[1], by_lapse * _LOGIT_LAPSE[1]]
        slope = np.concatenate([traits, (by_weight * weights) @ spread])
        return float(z @ z / 2 - np.log(chances).sum()), z - slope

    start = np.zeros(2 + spread.shape[1])
    found = minimize(
        loss_and_slope, start, jac=True, method="L-BFGS-B", options={"maxiter": 300, "ftol": 1e-6}
    )
    weights = weights_at(found.x)
    return Fitted(weights / weights.sum(), float(found.fun))
