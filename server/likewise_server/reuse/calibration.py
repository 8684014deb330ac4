"""Conformal prediction: how far to trust an answer, from how far off held-out answers were."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from likewise_server.cases.types import AttributeType
from likewise_server.kernels.arrays import Floats
from likewise_server.models.effects import class_name
from likewise_server.reuse.estimates import Estimate, finite

_TIE_BREAK = 1e-9  # among classes that no hit has, this makes the commoner come first


class HeldOutPrediction(NamedTuple):
    """A held-out case's prediction, the distance to its nearest hit, and its true solution."""

    estimate: Estimate
    nearest: float
    truth: Any


class Uncertainty(NamedTuple):
    interval: tuple[float, float] | None = None
    candidates: list[Any] | None = None
    novelty: float | None = None


class Calibration:
    """Turns the errors on held-out cases into an interval or a set of candidates for a query.

    Each held-out prediction is scored by how badly it fits the truth. A new query is offered every
    solution that would score no worse than the share `coverage` of the held-out predictions did.

    A query that equals a stored case (a twin) gets that case's solution, but twins can have
    different solutions. So such a query is offered at least what the held-out cases that have a
    twin, `twinned`, would need.
    """

    def __init__(
        self,
        predictions: Sequence[HeldOutPrediction],
        kind: AttributeType,
        by_vote: bool,
        twinned: Sequence[HeldOutPrediction] = (),
    ) -> None:
        self._nearest = np.sort([prediction.nearest for prediction in predictions])
        self._scorer = _Classes.of(predictions, kind) if by_vote else _Numbers.of(predictions)
        self._scores = np.sort([self._scorer.score(prediction) for prediction in predictions])
        self._twinned_scores = np.sort([self._scorer.score(prediction) for prediction in twinned])

    def uncertainty(self, estimate: Estimate, nearest: float, coverage: float) -> Uncertainty:
        novelty = float(self._nearest.searchsorted(nearest)) / len(self._nearest)
        limit = _limit(self._scores, coverage)
        if nearest == 0 and (twinned := _limit(self._twinned_scores, coverage)) < math.inf:
            limit = max(limit, twinned)
        if estimate.value is None or limit == math.inf:
            return Uncertainty(novelty=novelty)
        return self._scorer.uncertainty(estimate, nearest, limit)._replace(novelty=novelty)

    def holds(self, prediction: HeldOutPrediction, coverage: float) -> bool | None:
        """Whether the interval or the candidates contain the truth. None if neither is offered."""
        estimate, nearest, truth = prediction
        uncertainty = self.uncertainty(estimate, nearest, coverage)
        if uncertainty.interval:
            return bool(uncertainty.interval[0] <= truth <= uncertainty.interval[1])
        return None if uncertainty.candidates is None else truth in uncertainty.candidates


def _limit(scores: Floats, coverage: float) -> float:
    """Returns the greatest score to accept for this coverage, or infinity if scores are too few.

    The rank counts the new case too, which keeps the guarantee valid with few cases.
    """
    rank = max(math.ceil((len(scores) + 1) * coverage - 1e-9), 1)
    return float(scores[rank - 1]) if rank <= len(scores) else math.inf


@dataclass(frozen=True)
class _Numbers:
    """Scores a numeric prediction by its error divided by a width.

    The width grows when the hits disagree, and when they lie far from the query.
    """

    typical_error: float
    typical_distance: float
    may_be_negative: bool

    @classmethod
    def of(cls, predictions: Sequence[HeldOutPrediction]) -> "_Numbers":
        errors = [
            half_error(p.estimate, p.truth) for p in predictions if p.estimate.value is not None
        ]
        distances = np.array([prediction.nearest for prediction in predictions])
        may_be_negative = any(prediction.truth < 0 for prediction in predictions)
        return cls(_typical(np.array(errors)), _typical(distances), may_be_negative)

    def score(self, prediction: HeldOutPrediction) -> float:
        estimate, nearest, truth = prediction
        if estimate.value is None:
            return math.inf
        return half_error(estimate, truth) / self._width(estimate, nearest)

    def uncertainty(self, estimate: Estimate, nearest: float, limit: float) -> Uncertainty:
        half_width = 2 * limit * self._width(estimate, nearest)
        low, high = finite(estimate.value - half_width), finite(estimate.value + half_width)
        return Uncertainty(
            (low if self.may_be_negative else max(low, min(estimate.value, 0.0)), high)
        )

    def _width(self, estimate: Estimate, nearest: float) -> float:
        disagreement = (estimate.spread or 0.0) / 2 + self.typical_error
        return finite(disagreement * (1 + nearest / self.typical_distance) ** 0.25)


@dataclass(frozen=True)
class _Classes:
    """Scores a vote as 1 minus the true class's share of the vote."""

    kind: AttributeType
    known: dict[str, tuple[Any, float]]  # each class's value and frequency

    @classmethod
    def of(cls, predictions: Sequence[HeldOutPrediction], kind: AttributeType) -> "_Classes":
        values = {
            class_name(prediction.truth, kind): prediction.truth for prediction in predictions
        }
        counts = Counter(class_name(prediction.truth, kind) for prediction in predictions)
        return cls(kind, {n: (values[n], count / len(predictions)) for n, count in counts.items()})

    def score(self, prediction: HeldOutPrediction) -> float:
        return self._score(prediction.estimate, class_name(prediction.truth, self.kind))

    def uncertainty(self, estimate: Estimate, nearest: float, limit: float) -> Uncertainty:
        """Returns the classes that score within `limit`, always with the predicted class first."""
        values = {name: value for name, (value, _) in (self.known | estimate.shares).items()}
        first = next(iter(estimate.shares))
        scores = {name: self._score(estimate, name) for name in values if name != first}
        others = sorted((name for name in scores if scores[name] <= limit), key=scores.__getitem__)
        return Uncertainty(candidates=[values[name] for name in (first, *others)])

    def _score(self, estimate: Estimate, name: str) -> float:
        share, frequency = (
            each.get(name, (None, 0.0))[1] for each in (estimate.shares, self.known)
        )
        return 1 - (share or _TIE_BREAK * frequency)


def half_error(estimate: Estimate, truth: float) -> float:
    """Returns half the absolute error, which cannot overflow as the whole error could."""
    return float(abs(estimate.value / 2 - truth / 2))


def _typical(sizes: Floats) -> float:
    """Returns the median of the sizes that are above 0, or 1 if there are none."""
    return float(np.quantile(sizes[sizes > 0], 0.5, method="lower")) if sizes.any() else 1.0
