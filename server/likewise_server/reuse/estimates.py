"""From the weight of each hit to one answer: a weighted sum of numbers, or a vote."""

import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from likewise_server.kernels.arrays import Floats
from likewise_server.reuse import outliers
from likewise_server.reuse.neighbours import Neighbours

GREATEST = sys.float_info.max

Shares = dict[str, tuple[Any, float]]  # each class's value and share, by its name


class WeightedHits(NamedTuple):
    """The weights and adjustments that a method gives the hits, each regardless of the later hits.

    The weights need not sum to 1. If some are infinite, only those hits count.
    """

    weights: Floats
    adjusted: Floats | None = None  # each hit's number, with its adjustments; None in a vote
    attributes: Sequence[str] = ()
    adjustments: Floats | None = None  # [hit, attribute]: amounts added to its number
    factors: Floats | None = None  # [hit, attribute]: factors that are part of its weight

    def first(self, count: int) -> "WeightedHits":
        weights, adjusted, attributes, adjustments, factors = self
        rest = (each if each is None else each[:count] for each in (adjustments, factors))
        adjusted = adjusted if adjusted is None else adjusted[:count]
        return WeightedHits(weights[:count], adjusted, attributes, *rest)


class Estimate(NamedTuple):
    value: Any  # the predicted solution; None if every hit weighs 0
    weights: Floats  # the hits' weights, which sum to 1 unless all are 0
    shares: Shares  # in a vote, the greatest first
    spread: float | None = None  # for a numeric solution, the hits' weighted standard deviation
    outliers: Sequence[int] = ()  # the places of the hits that count little for being far off

    @classmethod
    def by_vote(cls, weights: Floats, neighbours: Neighbours) -> "Estimate":
        if not (total := (weights := _finite_weights(weights)).sum()):
            return cls(None, weights, {})
        shares = shares_of(weights, neighbours)
        return cls(next(iter(shares.values()))[0], weights / total, shares)

    @classmethod
    def by_mean(cls, weights: Floats, numbers: Floats) -> "Estimate":
        if not (total := float(weights.sum())):
            return cls(None, weights, {})
        # Divide by a power of 2, which loses no precision, so that huge numbers do not overflow.
        unit = 2.0 ** (np.frexp(np.abs(numbers[weights > 0]).max())[1] - 1.0)
        numbers = np.where(weights > 0, numbers, 0) / unit
        mean, weights = float(weights @ numbers) / total, weights / total
        spread = float(weights @ (numbers - mean) ** 2) ** 0.5
        return cls(finite(mean * float(unit)), weights, {}, finite(spread * float(unit)))

    @classmethod
    def by_robust_mean(cls, weights: Floats, numbers: Floats, neighbours: Neighbours) -> "Estimate":
        usual, is_far = neighbours.usual, np.zeros(len(weights), np.bool_)
        if usual.nominal_count:
            is_far = outliers.are_nominal(neighbours.numbers[: len(weights)], usual)
            weights = np.where(is_far, 0, weights)
        weights = _finite_weights(weights)
        if (factors := outliers.discounts(numbers, weights, usual)) is not None:
            # If most hits lack a value that this one has, it may be they that are off.
            gaps = neighbours.gap_counts()[: len(weights)]
            factors[gaps < np.median(gaps)] = 1
            is_far |= (factors < 0.5) & (weights > 0)
            weights = weights * factors
        return cls.by_mean(weights, numbers)._replace(outliers=is_far.nonzero()[0].tolist())


def finite(number: float) -> float:
    return min(max(number, -GREATEST), GREATEST)


def _finite_weights(weights: Floats) -> Floats:
    return 1.0 * np.isinf(weights) if weights.max() == np.inf else weights


def shares_of(weights: Floats, neighbours: Neighbours) -> Shares:
    """Returns each class's share of the vote, the greatest first.

    A tie goes to the class with the nearer case, and then to the name that sorts first.
    """
    votes: dict[str, list[Any]] = {}
    for place, weight in enumerate(weights.tolist()):
        if weight:
            votes.setdefault(neighbours.classes[place], [0.0, place])[0] += weight
    total, distances = float(weights.sum()), neighbours.distances
    ranked = sorted((-weight, distances[first], n, first) for n, (weight, first) in votes.items())
    return {name: (neighbours.solutions[first], -less / total) for less, _, name, first in ranked}
