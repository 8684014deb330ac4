"""The Bayes Ensemble Distance in a transformed space."""

from functools import cached_property
from typing import Self

import numpy as np

from likewise_server.arrays import Floats
from likewise_server.models.model import Gaps, model
from likewise_server.models.scanned import Scanned


def projected_squares(gaps: Gaps, axes: Floats) -> Floats:
    """The square of each case's difference along each axis.

    A gap with no sign, such as another category or a missing value, adds its square by itself,
    which is what it would add on average if its sign were random.
    """
    local = np.minimum(gaps.local, 1e50)
    return ((local * gaps.signs) @ axes) ** 2 + (local * (gaps.signs == 0)) ** 2 @ axes**2  # type: ignore[no-any-return]


def bayes_estimates(squares: Floats, similar: Floats, dissimilar: Floats) -> Floats:
    """The chance of "dissimilar", from even odds and zero-mean Gaussians of those variances."""
    logits = squares * (1 / similar - 1 / dissimilar) / 2 + np.log(similar / dissimilar) / 2
    return (1 + np.tanh(logits / 2)) / 2  # type: ignore[no-any-return]


@model("ensemble")
class Ensemble(Scanned):
    """The weighted mean of each axis's Bayes estimate, from 0 for equal cases up to 1."""

    axes: list[list[float]]  # [measure, axis]
    similar: list[float]  # [axis]: the variance of similar pairs' differences
    dissimilar: list[float]
    qualities: list[float]

    @cached_property
    def _variances(self) -> tuple[Floats, Floats]:
        return np.array(self.similar), np.array(self.dissimilar)

    def scan(self, gaps: Gaps) -> Floats:
        estimates = bayes_estimates(projected_squares(gaps, np.array(self.axes)), *self._variances)
        at_zero = bayes_estimates(np.zeros(1), *self._variances)
        return (estimates - at_zero) @ self.qualities / ((1 - at_zero) @ self.qualities)

    def converted(self, growth: Floats) -> Self:
        grown = self.model_copy(update={"axes": (np.array(self.axes) * growth[:, None]).tolist()})
        return grown.with_weights(np.array(self.weights) * growth)
