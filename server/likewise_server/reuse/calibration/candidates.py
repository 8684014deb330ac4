"""Candidates that hold the truth about as often for a rare class as for a common one."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from likewise_server.cases.types import AttributeType
from likewise_server.models.effects import class_name
from likewise_server.reuse.calibration.conformal import (
    HeldOutPrediction,
    Uncertainty,
    Vicinity,
    limit_of,
)
from likewise_server.reuse.estimates import Estimate

_OWN_LIMIT = 19  # the fewest held-out cases from which a class gets a limit of its own
# What a class's share of the vicinity, and then its frequency, add to its share of the vote. They
# tell apart the classes that have few votes or none.
_BY_VICINITY, _BY_FREQUENCY = 0.1, 1e-9


class Candidates:
    """Scores a class as 1 minus its share of the vote, and has a limit for each class.

    The classes with too few held-out cases for a limit of their own share one.
    """

    def __init__(self, predictions: Sequence[HeldOutPrediction], kind: AttributeType) -> None:
        by_class = defaultdict(list)
        for prediction in predictions:
            by_class[class_name(prediction.truth, kind)].append(prediction)
        self._count = len(predictions)
        self._values = {name: own[0].truth for name, own in by_class.items()}
        # A case does not count for its own class, or a class that never recurs would look likely.
        self._frequencies = {name: (len(own) - 1) / self._count for name, own in by_class.items()}
        self._recurring = {name for name, own in by_class.items() if own[1:]}
        scores = {
            name: np.sort([self._score(estimate, vicinity, name) for estimate, vicinity, _ in own])
            for name, own in by_class.items()
        }
        self._scores = {name: own for name, own in scores.items() if len(own) >= _OWN_LIMIT}
        rare = [own for name, own in scores.items() if name not in self._scores]
        self._rare_scores = np.sort(np.concatenate(rare or [*scores.values()] or [np.zeros(0)]))

    def suffices_for(self, coverage: float) -> bool:
        return limit_of(np.zeros(self._count), coverage) < math.inf

    def uncertainty(
        self, estimate: Estimate, vicinity: Vicinity, coverage: float, is_unusual: bool = False
    ) -> Uncertainty:
        """Returns the classes that score within their limits, always the predicted class first."""
        if estimate.value is None or not self.suffices_for(coverage):
            return Uncertainty()
        near = {name: value for name, (value, _) in (vicinity.shares | estimate.shares).items()}
        values: dict[str, Any] = self._values | near
        first, others = next(iter(estimate.shares)), []
        rare_limit = limit_of(self._rare_scores, coverage)
        # Of many classes that occur once, only those in the vicinity can be offered.
        names = values.keys() if rare_limit == math.inf else near.keys() | self._recurring
        for name in names - {first}:
            score = self._score(estimate, vicinity, name)
            limit = limit_of(self._scores[name], coverage) if name in self._scores else rare_limit
            if score <= limit:
                others.append((score, name))
        return Uncertainty(candidates=[values[first], *(values[n] for _, n in sorted(others))])

    def _score(self, estimate: Estimate, vicinity: Vicinity, name: str) -> float:
        share, near = (
            each.get(name, (None, 0.0))[1] for each in (estimate.shares, vicinity.shares)
        )
        return 1 - share - _BY_VICINITY * near - _BY_FREQUENCY * self._frequencies.get(name, 0)
