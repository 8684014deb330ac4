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

_TIE_BREAK = 1e-9  # of the classes that no hit has, the commoner ones come first


class HeldOutPrediction(NamedTuple):
    """A held-out case: what was predicted, from how far away, and what is true."""

    estimate: Estimate
    nearest: float
    truth: Any


class Uncertainty(NamedTuple):
    interval: tuple[float, float] | None = None
    candidates: list[Any] | None = None
    novelty: float | None = None


class Calibration:
    """An answer is scored by how badly it fits the truth. What is offered for a new query is all
    that would score no worse than the asked share of the held-out answers did.

    A query that has a twin leans on it, and twins may disagree. So it is offered no less than the
    cases that have one, `twinned`, would need.
    """

    def __init__(
        self,
        outcomes: Sequence[HeldOutPrediction],
        kind: AttributeType,
        by_vote: bool,
        twinned: Sequence[HeldOutPrediction] = (),
    ) -> None:
        self._nearest = np.sort([outcome.nearest for outcome in outcomes])
        self._scorer = _Classes.of(outcomes, kind) if by_vote else _Numbers.of(outcomes)
        self._scores = np.sort([self._scorer.score(outcome) for outcome in outcomes])
        self._twinned_scores = np.sort([self._scorer.score(outcome) for outcome in twinned])

    def doubt(self, estimate: Estimate, nearest: float, coverage: float) -> Uncertainty:
        novelty = float(self._nearest.searchsorted(nearest)) / len(self._nearest)
        limit = _limit(self._scores, coverage)
        if nearest == 0 and (twinned := _limit(self._twinned_scores, coverage)) < math.inf:
            limit = max(limit, twinned)
        if estimate.value is None or limit == math.inf:
            return Uncertainty(novelty=novelty)
        return self._scorer.doubt(estimate, nearest, limit)._replace(novelty=novelty)

    def holds(self, outcome: HeldOutPrediction, coverage: float) -> bool | None:
        """Whether what it offers for that case has the truth; None if it offers nothing."""
        estimate, nearest, truth = outcome
        doubt = self.doubt(estimate, nearest, coverage)
        if doubt.interval:
            return bool(doubt.interval[0] <= truth <= doubt.interval[1])
        return None if doubt.candidates is None else truth in doubt.candidates


def _limit(scores: Floats, coverage: float) -> float:
    """The rank counts the new case too, which makes the promise hold for few cases."""
    rank = max(math.ceil((len(scores) + 1) * coverage - 1e-9), 1)
    return float(scores[rank - 1]) if rank <= len(scores) else math.inf


@dataclass(frozen=True)
class _Numbers:
    """The error, over a width that grows as the hits disagree and as they lie farther off."""

    typical_error: float
    typical_distance: float
    may_be_negative: bool

    @classmethod
    def of(cls, outcomes: Sequence[HeldOutPrediction]) -> "_Numbers":
        errors = [half_error(o.estimate, o.truth) for o in outcomes if o.estimate.value is not None]
        distances = np.array([outcome.nearest for outcome in outcomes])
        may_be_negative = any(outcome.truth < 0 for outcome in outcomes)
        return cls(_typical(np.array(errors)), _typical(distances), may_be_negative)

    def score(self, outcome: HeldOutPrediction) -> float:
        estimate, nearest, truth = outcome
        if estimate.value is None:
            return math.inf
        return half_error(estimate, truth) / self._width(estimate, nearest)

    def doubt(self, estimate: Estimate, nearest: float, limit: float) -> Uncertainty:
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
    """1 less the true class's share."""

    kind: AttributeType
    known: dict[str, tuple[Any, float]]  # each class's value and frequency

    @classmethod
    def of(cls, outcomes: Sequence[HeldOutPrediction], kind: AttributeType) -> "_Classes":
        values = {class_name(outcome.truth, kind): outcome.truth for outcome in outcomes}
        counts = Counter(class_name(outcome.truth, kind) for outcome in outcomes)
        return cls(kind, {n: (values[n], count / len(outcomes)) for n, count in counts.items()})

    def score(self, outcome: HeldOutPrediction) -> float:
        return self._score(outcome.estimate, class_name(outcome.truth, self.kind))

    def doubt(self, estimate: Estimate, nearest: float, limit: float) -> Uncertainty:
        """The answer itself is always among them."""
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
    """Halved, the gap between any two numbers is finite."""
    return float(abs(estimate.value / 2 - truth / 2))


def _typical(sizes: Floats) -> float:
    """The median of those above 0."""
    return float(np.quantile(sizes[sizes > 0], 0.5, method="lower")) if sizes.any() else 1.0
