"""Intervals whose width suits each query, so that they hold for cheap and dear cases alike."""

import math
from collections.abc import Sequence

import numpy as np

from likewise_server.kernels.arrays import Floats
from likewise_server.reuse.calibration.conformal import (
    HeldOutPrediction,
    Uncertainty,
    Vicinity,
    limit_of,
)
from likewise_server.reuse.estimates import Estimate, finite

# The deviations are averaged in this power. With 1, an interval is too wide for a noisy kind of
# case that a filter picks out from calmer ones, and with 2 it is too narrow.
_POWER = 1.5
_PRIOR_CASES = 2  # The vicinity is given this many more cases with the typical deviation.
_KNOTS = np.linspace(0, 1, 5)  # the ranks of the predicted value at which the width may bend
_RIDGE = 20.0
_LEAST_AGEING = 0.05  # the least by which the horizon widens an interval, at its greatest
_UNUSUAL = 2.0  # how much wider the interval is for a query outside all experience


class Intervals:
    """Scores a prediction by its error over a width.

    The width is how far the adjusted solutions in the query's vicinity lie from the prediction,
    which is how wrong the prediction would be for those cases. A small regression on the held-out
    errors corrects the width for the predicted value, for the nearest case's distance, and for the
    time since the latest case.

    If all solutions are positive, errors are ratios and not differences.
    """

    def __init__(self, predictions: Sequence[HeldOutPrediction]) -> None:
        answered = [each for each in predictions if each.estimate.value is not None]
        truths = np.array([each.truth for each in predictions], float)
        self._least, self._unit = float(truths.min()), float(np.abs(truths).max()) or 1.0
        self._values = np.sort([each.estimate.value for each in answered])
        self._scores = np.full(len(predictions), np.inf)
        if not answered:
            return
        estimates, vicinities, known = zip(*answered, strict=True)
        distances = np.array([each.nearest for each in vicinities])
        self._distance, self._farthest = _typical(distances), float(distances.max()) or math.inf
        self._horizon = max(each.horizon for each in vicinities)
        self._deviation = _typical(np.array([*map(self._deviations, estimates, vicinities)])[:, 0])
        widths, features = map(
            np.array, zip(*map(self._features, estimates, vicinities), strict=True)
        )
        values = np.array([each.value for each in estimates], float)
        errors = np.abs(self._scaled(np.array(known, float)) - self._scaled(values)) / widths
        self._slopes = _slopes(features, errors)
        self._slopes[-1] = max(self._slopes[-1], _LEAST_AGEING)
        # The regression has seen these errors, so it fits them a little better than new ones.
        optimism = 1 + min(len(self._slopes) / 2 / len(errors), 0.1)
        self._scores[: len(errors)] = np.sort(optimism * errors / np.exp(features @ self._slopes))

    def suffices_for(self, coverage: float) -> bool:
        return limit_of(self._scores, coverage) < math.inf

    def uncertainty(
        self, estimate: Estimate, vicinity: Vicinity, coverage: float, is_unusual: bool = False
    ) -> Uncertainty:
        if estimate.value is None or not self.suffices_for(coverage):
            return Uncertainty()
        width, features = self._features(estimate, vicinity)
        width *= limit_of(self._scores, coverage) * math.exp(np.dot(features, self._slopes))
        # Beyond what was tried, the error is taken to grow as that of a random walk does.
        ageing = math.sqrt(max(vicinity.horizon / (self._horizon or math.inf), 1))
        remoteness = min(vicinity.nearest / self._farthest, 1e4) ** 0.25
        width *= max(ageing, remoteness, _UNUSUAL if is_unusual else 1)
        value = float(estimate.value)
        if self._least > 0:
            middle, factor = max(value, self._least / 10), math.exp(min(width, 700))
            return Uncertainty((min(middle / factor, value), finite(middle * factor)))
        low, high = finite(value - width * self._unit), finite(value + width * self._unit)
        return Uncertainty((low if self._least < 0 else max(low, min(value, 0.0)), high))

    def _scaled(self, numbers: Floats) -> Floats:
        if self._least > 0:
            return np.log(np.maximum(numbers, max(self._least / 10, 5e-324)))
        with np.errstate(over="ignore"):
            return (numbers / self._unit).clip(-1e100, 1e100)

    def _deviations(self, estimate: Estimate, vicinity: Vicinity) -> tuple[float, int]:
        assert vicinity.numbers is not None
        scaled = self._scaled(np.append(vicinity.numbers, float(estimate.value)))
        return float((np.abs(scaled[:-1] - scaled[-1]) ** _POWER).mean()), len(vicinity.numbers)

    def _features(self, estimate: Estimate, vicinity: Vicinity) -> tuple[float, list[float]]:
        """Returns the uncorrected width, and what the correction depends on."""
        deviation, count = self._deviations(estimate, vicinity)
        total = count * deviation + _PRIOR_CASES * self._deviation
        width = (total / (count + _PRIOR_CASES)) ** (1 / _POWER)
        ends = (self._values.searchsorted(estimate.value, side) for side in ("left", "right"))
        rank = sum(ends) / (2 * len(self._values))
        return width, [
            1.0,
            *np.maximum(1 - np.abs(rank - _KNOTS) / _KNOTS[1], 0),
            math.log(min(vicinity.nearest / self._distance, 10) + 0.2),
            min(vicinity.horizon / (self._horizon or math.inf), 1),
        ]


def _slopes(features: Floats, errors: Floats) -> Floats:
    """Fits log(mean error) as a linear function, by a gamma regression with a ridge penalty."""
    errors = np.minimum(errors, np.quantile(errors, 0.99)) / (errors.mean() or 1)
    penalties = np.diag([1e-6, *[_RIDGE] * (features.shape[1] - 1)])
    inverse, slopes = np.linalg.inv(features.T @ features + penalties), np.zeros(len(penalties))
    for _ in range(20):
        excess = np.minimum(errors / np.exp(features @ slopes), 20) - 1
        slopes += inverse @ (features.T @ excess - penalties @ slopes) / 2
    return slopes


def _typical(sizes: Floats) -> float:
    """Returns the median of the sizes that are above 0, or 1 if there are none."""
    return float(np.quantile(sizes[sizes > 0], 0.5, method="lower")) if sizes.any() else 1.0
