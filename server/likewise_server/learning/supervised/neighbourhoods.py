"""Predicts cases from their neighbours, with a loss that is differentiable in the parameters."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from likewise_server.kernels.arrays import Floats, Ints, Singles
from likewise_server.learning.supervised.features import Features, between, nearest
from likewise_server.learning.supervised.sample import Sample
from likewise_server.models.effects import Effects

NEIGHBOURS = 64

_SMOOTHING = 0.2  # rounds off the absolute error near 0, over this share of the mean error
_LEAST_SHARE = 0.02  # so that a case with no neighbour of its class cannot dominate the loss


class Parameters(NamedTuple):
    """The parameters to learn.

    A neighbour's weight is (1 + distance) ^ -sharpness, so the sum of the feature weights matters
    as well as their ratios.
    """

    weights: Floats  # the weight of each feature
    sharpness: float
    strength: float  # multiplies each neighbour's adjustments; 0 turns them off

    @classmethod
    def from_vector(cls, vector: Floats) -> "Parameters":
        return cls(np.exp(vector[:-2]), float(np.exp(vector[-2])), float(vector[-1]))

    def to_vector(self) -> Floats:
        return np.append(np.log([*self.weights, self.sharpness]), self.strength)


@dataclass
class AnchorNeighbours:
    """Some cases, the anchors, each with its nearest cases of other groups."""

    sample: Sample
    anchors: Ints
    neighbours: Ints  # [anchor, place], the nearest first
    local: Singles  # [feature, anchor x place]
    used: Floats  # [feature, anchor]: 1 where the anchor has a value
    differences: Floats  # [anchor, place]: the anchor's effects less the neighbour's
    logarithmic: bool = False

    @classmethod
    def of(
        cls, sample: Sample, features: Features, weights: Floats, anchors: Ints, among: Ints
    ) -> "AnchorNeighbours":
        count = min(NEIGHBOURS, len(among) - np.bincount(sample.groups[among]).max())
        neighbours = nearest(features, weights, anchors, among, sample.groups, count)
        local = between(features, anchors, neighbours).reshape(len(weights), -1)
        used = 1.0 * ~np.isnan(features.values[:, anchors])
        return cls(sample, anchors, neighbours, local, used, np.zeros(neighbours.shape))

    def adjust_by(self, effects: Effects, heights: Floats, less: Floats | float = 0.0) -> None:
        """Sets `differences` from `heights`, which are the effects at the sample's cases.

        An attribute counts only where both the anchor and the neighbour have a value.
        """
        total = np.zeros((*self.neighbours.shape, heights.shape[2])) - less
        is_whole = ~np.isnan(heights).any(axis=(1, 2))
        for own in (heights[is_whole].sum(axis=0), *heights[~is_whole]):
            total += np.nan_to_num(own[self.anchors, None] - own[self.neighbours], copy=False)
        self.logarithmic = effects.logarithmic
        if effects.classes:  # a neighbour's vote is adjusted by the output for its own class
            classes = self.sample.solutions[self.neighbours].astype(int)
            self.differences = np.take_along_axis(total, classes[..., None], axis=2)[..., 0]
        elif effects.logarithmic:
            self.differences = total[..., 0].clip(-20, 20)
        else:
            self.differences = total[..., 0] / self.sample.unit

    def distances(self, weights: Floats) -> Floats:
        """Returns the distances. As in search, weights are rescaled over the anchor's values."""
        sums = (weights.astype(np.float32) @ self.local).reshape(self.neighbours.shape)
        return sums * (weights.sum() / np.maximum(weights @ self.used, 1e-300))[:, None]  # type: ignore[no-any-return]

    def predicted(self, parameters: Parameters, distances: Floats) -> tuple[Floats, Floats]:
        """The weight and the adjusted solution of each neighbour."""
        shifts = parameters.strength * self.differences
        solutions = self.sample.solutions[self.neighbours]
        logs = -parameters.sharpness * np.log1p(distances)
        if self.sample.classes:
            logs += shifts
        else:
            solutions = solutions * np.exp(shifts) if self.logarithmic else solutions + shifts
        weights = np.exp(logs - logs.max(axis=1, keepdims=True))
        return weights / weights.sum(axis=1, keepdims=True), solutions

    def typical_error(self, parameters: Parameters) -> float:
        weights, solutions = self.predicted(parameters, self.distances(parameters.weights))
        errors = (weights * solutions).sum(axis=1) - self.sample.solutions[self.anchors]
        return float(np.abs(errors).mean()) + 1e-12

    def loss(self, parameters: Parameters, typical_error: float) -> tuple[float, Floats]:
        """Returns the summed absolute error or log loss, and its gradient.

        The gradient is in the order of `Parameters.to_vector`.
        """
        distances, truths = self.distances(parameters.weights), self.sample.solutions[self.anchors]
        weights, solutions = self.predicted(parameters, distances)
        if self.sample.classes:
            solutions = 1.0 * (solutions == truths[:, None])
        predictions = (weights * solutions).sum(axis=1)
        if self.sample.classes:
            losses = -np.log(predictions + _LEAST_SHARE)
            by_prediction = -1 / (predictions + _LEAST_SHARE)
        else:
            errors = (predictions - truths) / typical_error
            losses = np.hypot(errors, _SMOOTHING)
            by_prediction = errors / losses / typical_error
        by_solution = by_prediction[:, None] * weights
        by_log = by_solution * (solutions - predictions[:, None])
        by_shift = by_log if self.sample.classes else by_solution
        if self.logarithmic:
            by_shift = by_solution * solutions
        by_sharpness = -parameters.sharpness * (by_log * np.log1p(distances)).sum()
        by_distance = -parameters.sharpness * by_log / (1 + distances)
        by_weights = self._by_log_weights(parameters.weights, distances, by_distance)
        slope = np.append(by_weights, [by_sharpness, (by_shift * self.differences).sum()])
        return float(losses.sum()), slope

    def _by_log_weights(self, weights: Floats, distances: Floats, by_distance: Floats) -> Floats:
        """Returns the gradient by the log weights.

        A weight affects a distance through its own feature, and through the rescaling that makes up
        for the anchor's missing values.
        """
        total, own = weights.sum(), np.maximum(weights @ self.used, 1e-300)
        by_sum = np.clip(by_distance * (total / own)[:, None], -1e20, 1e20)
        by_sum[np.abs(by_sum) < 1e-20] = 0  # subnormal floats are slow
        by_stretch = (by_distance * distances).sum(axis=1)
        direct = self.local @ by_sum.astype(np.float32).ravel()
        return weights * (direct + by_stretch.sum() / total - self.used @ (by_stretch / own))  # type: ignore[no-any-return]
