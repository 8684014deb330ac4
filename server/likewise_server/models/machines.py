"""The kernel machines of Cheng and Hüllermeier's section 5.

Their kernel is a Gaussian plus a linear part, which keeps far cases far where no example was.
"""

from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from likewise_server.kernels.arrays import Floats, Ints
from likewise_server.models.mean import Mean
from likewise_server.models.model import Gaps, Model, model
from likewise_server.models.scanned import Scanned

_LEAST_SHARE = 0.25  # of the linear distance


def gaussian(first: Floats, second: Floats) -> Floats:
    squares = (first**2).sum(axis=1)[:, None] + (second**2).sum(axis=1) - 2 * first @ second.T
    return np.exp(-np.maximum(squares, 0))  # type: ignore[no-any-return]


class Expansion(Model):
    """A function of x = local distances x `stretch`: a linear part, and a bump at each centre."""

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
        # Noisy answers can dent the expansion below its value for equal cases.
        return np.maximum(self.rise(gaps.local), _LEAST_SHARE * (gaps.local @ self.weights))

    def rise(self, local: Floats) -> Floats:
        return self.at(local) - self.at(np.zeros((1, len(self.weights))))


@model("pairwise")
class Pairwise(Expansion, Mean):
    """Section 5.2: a classifier that says which of two cases is nearer, and has no distance.

    As a weighted mean it finds the candidates, which `order` then puts in order.
    """

    has_distance: ClassVar[bool] = False

    def margins(self, near: Gaps, far: Gaps, weights: Floats) -> Floats:
        return self.at(far.local - near.local)

    def order(self, local: Floats) -> Ints:
        """Cohen, Schapire and Singer's greedy order, which copes with preferences that go round.

        It takes the case that most outweighs those left, again and again.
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
