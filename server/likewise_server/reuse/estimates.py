"""From the weight of each hit to one answer: a weighted sum of numbers, or a vote."""

import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from likewise_server.cases.types import AttributeType
from likewise_server.kernels.arrays import Floats
from likewise_server.models.effects import class_name

GREATEST = sys.float_info.max


class WeightedHits(NamedTuple):
    """The weights and adjustments that a method gives the hits. The weights need not sum to 1."""

    weights: Floats
    adjusted: Floats | None = None  # each hit's number, with its adjustments; None in a vote
    attributes: Sequence[str] = ()
    adjustments: Floats | None = None  # [hit, attribute]: amounts added to its number
    factors: Floats | None = None  # [hit, attribute]: factors that are part of its weight

    def first(self, k: int) -> "WeightedHits":
        return WeightedHits(self.weights[:k], None if self.adjusted is None else self.adjusted[:k])


class Estimate(NamedTuple):
    value: Any  # the predicted solution; None if every hit weighs 0
    weights: Floats  # the hits' weights, which sum to 1 unless all are 0
    shares: dict[str, tuple[Any, float]]  # in a vote, each class's value and share, by its name
    spread: float | None = None  # for a numeric solution, the hits' weighted standard deviation

    @classmethod
    def of(
        cls, weighted: WeightedHits, solutions: Sequence[Any], kind: AttributeType
    ) -> "Estimate":
        total = float(weighted.weights.sum())
        if not total:
            return cls(None, weighted.weights, {})
        weights = weighted.weights / total
        if weighted.adjusted is None:
            shares = _shares(weighted.weights.tolist(), solutions, kind)
            return cls(next(iter(shares.values()))[0], weights, shares)
        # Divide by a power of 2, which loses no precision, so that huge numbers do not overflow.
        unit = 2.0 ** (np.frexp(np.abs(weighted.adjusted[weights > 0]).max())[1] - 1.0)
        numbers = np.where(weights > 0, weighted.adjusted, 0) / unit
        mean = float(weighted.weights @ numbers) / total
        spread = float(weights @ (numbers - mean) ** 2) ** 0.5
        return cls(finite(mean * float(unit)), weights, {}, finite(spread * float(unit)))


def finite(number: float) -> float:
    return min(max(number, -GREATEST), GREATEST)


def _shares(
    weights: list[float], solutions: Sequence[Any], kind: AttributeType
) -> dict[str, tuple[Any, float]]:
    """Returns each class's share of the vote, the greatest first. The nearer case wins a tie."""
    votes: dict[str, list[Any]] = {}
    for weight, solution in zip(weights, solutions, strict=False):
        if weight:
            votes.setdefault(class_name(solution, kind), [solution, 0.0])[1] += weight
    total, ranked = sum(weights), sorted(votes.items(), key=lambda vote: -vote[1][1])
    return {name: (solution, weight / total) for name, (solution, weight) in ranked}
