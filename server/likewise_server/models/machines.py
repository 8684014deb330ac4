"""The kernel machines of Cheng and Hüllermeier's section 5.

Their kernel is a Gaussian plus a linear part. The linear part keeps distant cases distant in
regions where there was no training example.
"""

from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from likewise_server.kernels.arrays import Floats, Ints
from likewise_server.models.mean import Mean
from likewise_server.models.model import Gaps, Model, model
from likewise_server.models.scanned import Scanned

_LEAST_SHARE = 0.25  # a kernel distance is at least this share of the weighted mean


def gaussian(first: Floats, second: Floats) -> Floats:
    squares = (first**2).sum(axis=1)[:, None] + (second**2).sum(axis=1) - 2 * first @ second.T
    return np.exp(-np.maximum(squares, 0))  # type: ignore[no-any-return]


class Expansion(Model):
    """A kernel expansion in x = local distances * `stretch`: a linear part plus Gaussian bumps."""

    stretch: list[float]
    slopes: list[float]
    centres: list[list[float]]
    heights: list[float]

    @cached_property
    def _centres(self) -> Floats:
        return np.array(self.centres).reshape(len(self.heights), len(self.stretch))

    def at(self, local: Floats) -> Floats:
        x = np.clip(local * self.stretch, -1e6, 1e6)
        return x @ self.slopes + gaussian(x, self._centres) @ np.array(self.heights)  # type: ignore[no-any-return]

    def converted(self, growth: Floats) -> Self:
        stretched = self.model_copy(update={"stretch": (growth * self.stretch).tolist()})
        return stretched.with_weights(np.array(self.weights) * growth)


@model("kernel")
class KernelDistance(Expansion, Scanned):
    """Section 5.1: the expansion is the distance, shifted to be 0 for equal cases."""

    def scan(self, gaps: Gaps) -> Floats:
        # Noisy answers can push the expansion below its value for equal cases, so it has a floor.
        return np.maximum(self.rise(gaps.local), _LEAST_SHARE * (gaps.local @ self.weights))

    def rise(self, local: Floats) -> Floats:
        return self.at(local) - self.at(np.zeros((1, len(self.weights))))


@model("pairwise")
class Pairwise(Expansion, Mean):
    """Section 5.2: a classifier that says which of two cases is nearer, and has no distance.

    Search finds the candidates with the weighted mean, and `order` then ranks them.
    """

    has_distance: ClassVar[bool] = False

    def margins(self, near: Gaps, far: Gaps, weights: Floats) -> Floats:
        return self.at(far.local - near.local)

    def order(self, local: Floats) -> Ints:
        """Ranks cases by Cohen, Schapire and Singer's greedy method, which tolerates cycles.

        Each step takes the case that is most strongly preferred to the cases that are left.
        """
        firsts, seconds = np.triu_indices(len(local), 1)
        net = np.zeros((len(local), len(local)))
        net[firsts, seconds] = np.tanh(self.at(local[seconds] - local[firsts]))
        net -= net.T
        potentials, order = net.sum(axis=1), np.empty(len(local), np.int64)
        for place in range(len(local)):
            order[place] = best = potentials.round(9).argmax()
            potentials -= net[:, best]
            potentials[best] = -np.inf
        return order
