"""The Bayes Ensemble Distance in a transformed space."""

from typing import Self

import numpy as np

from likewise_server.kernels.arrays import Floats
from likewise_server.measures.projections import ensemble_distances
from likewise_server.models.model import Gaps, model
from likewise_server.models.scanned import Scanned


def projected_squares(gaps: Gaps, axes: Floats) -> Floats:
    """The square of each case's difference along each axis.

    A gap with no sign, such as a different category or a missing value, adds only its own square.
    That is what the gap would add on average if its sign were random.
    """
    local = np.minimum(gaps.local, 1e50)
    return ((local * gaps.signs) @ axes) ** 2 + (local * (gaps.signs == 0)) ** 2 @ axes**2  # type: ignore[no-any-return]


@model("ensemble")
class Ensemble(Scanned):
    """The weighted mean of each axis's Bayes estimate, from 0 for equal cases up to 1."""

    axes: list[list[float]]  # [measure, axis]
    similar: list[float]  # [axis]: the variance of similar pairs' differences
    dissimilar: list[float]
    qualities: list[float]

    def scan(self, gaps: Gaps) -> Floats:
        by_axis = map(np.array, (self.similar, self.dissimilar, self.qualities))
        return ensemble_distances(projected_squares(gaps, np.array(self.axes)), *by_axis)

    def converted(self, growth: Floats) -> Self:
        grown = self.model_copy(update={"axes": (np.array(self.axes) * growth[:, None]).tolist()})
        return grown.with_weights(np.array(self.weights) * growth)
