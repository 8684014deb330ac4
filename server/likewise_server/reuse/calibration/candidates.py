"""Candidates that hold the truth about as often for a rare class as for a common one."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from likewise_server.cases.types import AttributeType
from likewise_server.kernels.arrays import Bools
from likewise_server.models.effects import class_name
from likewise_server.reuse.calibration.conformal import (
    HeldOutPrediction,
    Uncertainty,
    Vicinity,
    limit_of,
)
from likewise_server.reuse.estimates import Estimate
from likewise_server.runtime.pacing import paced

_OWN_LIMIT = 19  # the fewest held-out cases from which a class gets a limit of its own
# What a class's share of the vicinity, and then its frequency, add to its share of the vote. They
# tell apart the classes that have few votes or none.
_BY_VICINITY, _BY_FREQUENCY = 0.1, 1e-9
_NO_SHARE = None, 0.0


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

    def uncertainties(
        self,
        estimates: Sequence[Estimate],
        vicinities: Sequence[Vicinity],
        coverage: float,
        are_unusual: Bools,
    ) -> list[Uncertainty]:
        """Offers the classes that score within their limits, always the predicted class first."""
        if not self.suffices_for(coverage):
            return [Uncertainty()] * len(estimates)
        limits = {name: limit_of(own, coverage) for name, own in self._scores.items()}
        rare_limit, found = limit_of(self._rare_scores, coverage), []
        # Of many classes that occur once, only those in the vicinity can be offered.
        without_votes = [
            name
            for name in (self._values if rare_limit == math.inf else self._recurring)
            if 1 - _BY_FREQUENCY * self._frequencies[name] <= limits.get(name, rare_limit)
        ]
        for estimate, vicinity in paced(zip(estimates, vicinities, strict=True)):
            near, first = vicinity.shares | estimate.shares, [*estimate.shares][:1]
            others = sorted(
                (score, name)
                for name in {*near, *without_votes}.difference(first)
                if (score := self._score(estimate, vicinity, name)) <= limits.get(name, rare_limit)
            )
            names = [*first, *(name for _, name in others)]
            values = [near[name][0] if name in near else self._values[name] for name in names]
            found.append(Uncertainty(candidates=values if first else None))
        return found

    def _score(self, estimate: Estimate, vicinity: Vicinity, name: str) -> float:
        share, near = (
            estimate.shares.get(name, _NO_SHARE)[1],
            vicinity.shares.get(name, _NO_SHARE)[1],
        )
        return 1 - share - _BY_VICINITY * near - _BY_FREQUENCY * self._frequencies.get(name, 0)
