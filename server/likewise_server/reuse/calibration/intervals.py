"""Intervals whose width suits each query, so that they hold for cheap and dear cases alike."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from likewise_server.kernels.arrays import Bools, Floats, Ints
from likewise_server.reuse.calibration.conformal import (
    HeldOutPrediction,
    Uncertainty,
    Vicinity,
    limit_of,
)
from likewise_server.reuse.estimates import GREATEST, Estimate
from likewise_server.search import merge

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
        values = np.array([each.value for each in estimates], float)
        self._deviation = _typical(self._deviations(values, vicinities)[0])
        widths, features = self._features(values, vicinities)
        errors = np.abs(self._scaled(np.array(known, float)) - self._scaled(values)) / widths
        self._slopes = _slopes(features, errors)
        self._slopes[-1] = max(self._slopes[-1], _LEAST_AGEING)
        # The regression has seen these errors, so it fits them a little better than new ones.
        optimism = 1 + min(len(self._slopes) / 2 / len(errors), 0.1)
        self._scores[: len(errors)] = np.sort(optimism * errors / np.exp(features @ self._slopes))

    def suffices_for(self, coverage: float) -> bool:
        return limit_of(self._scores, coverage) < math.inf

    def uncertainties(
        self,
        estimates: Sequence[Estimate],
        vicinities: Sequence[Vicinity],
        coverage: float,
        are_unusual: Bools,
    ) -> list[Uncertainty]:
        if not estimates or not self.suffices_for(coverage):
            return [Uncertainty()] * len(estimates)
        values = np.array([each.value for each in estimates], float)
        nearest, horizons = np.array([each[:2] for each in vicinities]).T
        with np.errstate(all="ignore"):
            widths, features = self._features(values, vicinities)
            widths *= limit_of(self._scores, coverage) * np.exp(
                (features * self._slopes).sum(axis=1)
            )
            # Beyond what was tried, the error is taken to grow as that of a random walk does.
            ageing = np.sqrt(np.maximum(horizons / (self._horizon or math.inf), 1))
            remoteness = np.minimum(nearest / self._farthest, 1e4) ** 0.25
            widths *= np.maximum(np.maximum(ageing, remoteness), _UNUSUAL * are_unusual)
            lows, highs = (np.clip(end, -GREATEST, GREATEST) for end in self._ends(values, widths))
        ends = zip(lows.tolist(), highs.tolist(), strict=True)
        return [
            Uncertainty(None if each.value is None else interval)
            for each, interval in zip(estimates, ends, strict=True)
        ]

    def _ends(self, values: Floats, widths: Floats) -> tuple[Floats, Floats]:
        if self._least > 0:
            middles, factors = np.maximum(values, self._least / 10), np.exp(np.minimum(widths, 700))
            return np.minimum(middles / factors, values), middles * factors
        lows, highs = values - widths * self._unit, values + widths * self._unit
        return lows if self._least < 0 else np.maximum(lows, np.minimum(values, 0.0)), highs

    def _scaled(self, numbers: Floats) -> Floats:
        if self._least > 0:
            return np.log(np.maximum(numbers, max(self._least / 10, 5e-324)))
        with np.errstate(over="ignore"):
            return (numbers / self._unit).clip(-1e100, 1e100)

    def _deviations(self, values: Floats, vicinities: Sequence[Vicinity]) -> tuple[Floats, Ints]:
        """Each vicinity's mean deviation from its value, and its number of cases."""
        each: list[Any] = [vicinity.numbers for vicinity in vicinities]
        counts = np.array([*map(len, each)])
        gaps = np.abs(self._scaled(np.concatenate(each)) - self._scaled(values).repeat(counts))
        return np.bincount(merge.owners(counts), gaps**_POWER) / counts, counts

    def _features(self, values: Floats, vicinities: Sequence[Vicinity]) -> tuple[Floats, Floats]:
        """Returns the uncorrected widths, and what their corrections depend on."""
        deviations, counts = self._deviations(values, vicinities)
        totals = counts * deviations + _PRIOR_CASES * self._deviation
        ends = self._values.searchsorted(values) + self._values.searchsorted(values, "right")
        ranks, features = (
            ends[:, None] / (2 * len(self._values)),
            np.ones((len(values), len(_KNOTS) + 3)),
        )
        nearest, horizons = np.array([each[:2] for each in vicinities]).T
        features[:, 1:-2] = np.maximum(1 - np.abs(ranks - _KNOTS) / _KNOTS[1], 0)
        features[:, -2] = np.log(np.minimum(nearest / self._distance, 10) + 0.2)
        features[:, -1] = np.minimum(horizons / (self._horizon or math.inf), 1)
        return (totals / (counts + _PRIOR_CASES)) ** (1 / _POWER), features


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
