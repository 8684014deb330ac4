"""One model's predictions of some solved cases, and how far off they were."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from likewise_server.cases.types import AttributeType
from likewise_server.kernels.arrays import Floats, Ints
from likewise_server.learning.validation import Gain
from likewise_server.models.effects import class_name
from likewise_server.reuse.estimates import Estimate, Shares, finite


@dataclass(frozen=True)
class Scores:
    is_numeric: bool
    estimates: Sequence[Estimate]
    errors: Floats  # half the absolute error, so that it is finite; or 1 for a wrong class
    # For numbers, the errors again. In a vote, Brier's score, which also rewards a near miss.
    losses: Floats

    @classmethod
    def of(
        cls, estimates: Sequence[Estimate], truths: Sequence[Any], kind: AttributeType
    ) -> "Scores":
        pairs = zip(estimates, truths, strict=True)
        if kind.name == "number":
            errors = np.array([abs(estimate.value / 2 - truth / 2) for estimate, truth in pairs])
            return cls(True, estimates, errors, errors)
        votes = [(estimate.shares, class_name(truth, kind)) for estimate, truth in pairs]
        errors = np.array([next(iter(shares)) != truth for shares, truth in votes], float)
        return cls(False, estimates, errors, np.array([_brier_score(*vote) for vote in votes]))

    @property
    def metric(self) -> str:
        return "mae" if self.is_numeric else "error_rate"

    @property
    def guess(self) -> str:
        """What the baseline answers."""
        return "the median" if self.is_numeric else "the commonest solution"

    @property
    def error(self) -> float:
        """The mean absolute error, or the share of wrong classes."""
        return self._mean(self.errors)

    @property
    def each(self) -> list[float]:
        """Each case's error, in the units of `error`."""
        return [finite(2 * error) if self.is_numeric else error for error in self.errors.tolist()]

    @property
    def loss(self) -> float:
        return self._mean(self.losses)

    def only(self, rows: Ints) -> "Scores":
        estimates = [self.estimates[row] for row in rows]
        return Scores(self.is_numeric, estimates, self.errors[rows], self.losses[rows])

    def gain_over(self, rival: "Scores") -> Gain:
        return _gain(rival.errors - self.errors)

    def beats(self, rival: "Scores") -> bool:
        """Whether these predictions are clearly better than the rival's, by errors or by losses.

        Losses count too because a rare class seldom wins a vote, even when its share has improved.
        """
        by_losses = _gain(rival.losses - self.losses)
        return self.gain_over(rival).clearly_better or by_losses.clearly_better

    def _mean(self, each: Floats) -> float:
        return (
            finite(2 * float((each / len(each)).sum())) if self.is_numeric else float(each.mean())
        )


def baseline_of(solutions: Sequence[Any], kind: AttributeType) -> Estimate:
    """Predicts without neighbours, by the median or the commonest of the solutions."""
    if kind.name == "number":
        return Estimate(sorted(solutions)[len(solutions) // 2], {})
    names = [class_name(solution, kind) for solution in solutions]
    values, counts = dict(zip(names, solutions, strict=True)), Counter(sorted(names))
    shares = {name: (values[name], count / len(names)) for name, count in counts.most_common()}
    return Estimate(next(iter(shares.values()))[0], shares)


def _gain(gains: Floats) -> Gain:
    if len(gains) < 2:
        return Gain(0, 0, len(gains))
    return Gain.of(gains / (np.abs(gains).max() or 1))  # so that no square overflows


def _brier_score(shares: Shares, truth: str) -> float:
    """The squared distance from a vote's shares to certainty of the true class."""
    return sum(share**2 for _, share in shares.values()) - 2 * shares.get(truth, (None, 0))[1] + 1
