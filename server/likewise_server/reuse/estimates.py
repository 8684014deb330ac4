"""From the weight of each hit to each query's answer: a weighted sum of numbers, or a vote."""

import math
import sys
from collections.abc import Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from likewise_server.kernels.arrays import Floats, Ints, compiled
from likewise_server.reuse import outliers
from likewise_server.reuse.adjustments import Grid, GridOf
from likewise_server.reuse.neighbours import Neighbours

GREATEST = sys.float_info.max

Shares = dict[str, tuple[Any, float]]  # each class's value and share, by its name


class WeightedHits(NamedTuple):
    """The weights and adjustments that a method gives the hits, each regardless of the later hits.

    A query's weights need not sum to 1. If some are infinite, only those hits count.
    """

    weights: Floats
    adjusted: Floats | None = None  # each hit's number, with its adjustments; None in a vote
    grid_of: GridOf = lambda query, count: Grid()

    def of(self, first: Neighbours) -> "WeightedHits":
        """The part that is for the `first` of the neighbours that were weighed."""
        assert first.source
        kept = first.source[1]
        return WeightedHits(
            self.weights[kept], None if self.adjusted is None else self.adjusted[kept], self.grid_of
        )


class Estimate(NamedTuple):
    value: Any  # the predicted solution; None if every hit weighs 0
    shares: Shares  # in a vote, the greatest first
    spread: float | None = None  # for a numeric solution, the hits' weighted standard deviation
    outliers: Sequence[int] = ()  # the places of the hits that count little for being far off


NO_ESTIMATE = Estimate(None, {})


class Estimates(NamedTuple):
    each: list[Estimate]
    weights: Floats  # Each query's hits' weights sum to 1, unless all are 0.

    @classmethod
    def by_vote(cls, weights: Floats, neighbours: Neighbours) -> "Estimates":
        weights, owners = _finite_weights(weights, neighbours), neighbours.owners
        totals = np.bincount(owners, weights)
        each = [
            Estimate(next(iter(shares.values()))[0], shares) if shares else NO_ESTIMATE
            for shares in shares_of(weights, neighbours)
        ]
        return cls(each, weights / np.where(totals > 0, totals, 1)[owners])

    @classmethod
    def by_mean(cls, weights: Floats, numbers: Floats, neighbours: Neighbours) -> "Estimates":
        means, spreads, weights = _means(neighbours.hits.counts, weights, numbers)
        pairs = zip(means.tolist(), spreads.tolist(), strict=True)
        return cls([Estimate(m, {}, s) if m == m else NO_ESTIMATE for m, s in pairs], weights)

    @classmethod
    def by_robust_mean(cls, weights: Floats, numbers: Floats, near: Neighbours) -> "Estimates":
        usual, is_far = near.usual, np.zeros(len(weights), np.bool_)
        if usual.nominal_count:
            for own in near.slices(near.queries_with(near.numbers <= usual.nominal)):
                is_far[own] = outliers.are_nominal(near.numbers[own], usual)
            weights = np.where(is_far, 0, weights)
        weights = _finite_weights(weights, near)
        if len(scattered := outliers.scattered(near.hits.counts, numbers, weights, usual)):
            weights = weights.copy()
            for own in near.slices(scattered):
                factors = outliers.discounts(numbers[own], weights[own], usual)
                # If most hits lack a value that this one has, it may be they that are off.
                if factors.min() < 1 and (gaps := near.gap_counts[own]).any():
                    factors[gaps < np.median(gaps)] = 1
                is_far[own] |= (factors < 0.5) & (weights[own] > 0)
                weights[own] *= factors
        found = cls.by_mean(weights, numbers, near)
        if len(places := near.queries_with(is_far)):
            for place, own in zip(places.tolist(), near.slices(places), strict=True):
                found.each[place] = found.each[place]._replace(
                    outliers=is_far[own].nonzero()[0].tolist()
                )
        return found


def finite(number: float) -> float:
    return min(max(number, -GREATEST), GREATEST)


def _finite_weights(weights: Floats, neighbours: Neighbours) -> Floats:
    if not (is_infinite := np.isinf(weights)).any():
        return weights
    has_any = np.bincount(neighbours.owners, is_infinite) > 0
    return np.where(has_any[neighbours.owners], is_infinite, weights)


def shares_of(weights: Floats, neighbours: Neighbours) -> list[Shares]:
    """Returns for each query each class's share of the vote, the greatest first.

    A tie goes to the class with the nearer case, and then to the name that sorts first.
    """
    (names, codes, solutions), owners = neighbours.classes, neighbours.owners
    firsts, votes = _votes(owners, codes, weights, len(names))
    order = np.lexsort((codes[firsts], neighbours.hits.distances[firsts], -votes, owners[firsts]))
    firsts, totals = firsts[order], np.bincount(owners, weights)
    shares = zip(
        solutions[firsts].tolist(), (votes[order] / totals[owners[firsts]]).tolist(), strict=True
    )
    named = zip(map(names.__getitem__, codes[firsts].tolist()), shares, strict=True)
    counts = np.bincount(owners[firsts], minlength=len(totals))
    return [dict(islice(named, count)) for count in counts.tolist()]


@compiled
def _votes(owners: Ints, codes: Ints, weights: Floats, class_count: int) -> tuple[Ints, Floats]:
    """For each query and each class that it has votes for, the first such hit and their sum."""
    firsts, votes, count = np.empty_like(owners), np.zeros(len(owners)), 0
    places = np.zeros(class_count, np.int64)  # where each class was last counted, from 1 on
    for hit, code in enumerate(codes):
        if weights[hit]:
            if not places[code] or owners[firsts[places[code] - 1]] != owners[hit]:
                firsts[count], places[code], count = hit, count + 1, count + 1
            votes[places[code] - 1] += weights[hit]
    return firsts[:count], votes[:count]


@compiled
def _means(counts: Ints, weights: Floats, numbers: Floats) -> tuple[Floats, Floats, Floats]:
    """Each query's weighted mean, or NaN; its standard deviation; and the hits' shares."""
    means, spreads, shares = np.empty(len(counts)), np.zeros(len(counts)), np.zeros(len(weights))
    end = 0
    for query, count in enumerate(counts):
        start, end, total, largest = end, end + count, 0.0, 0.0
        for hit in range(start, end):
            total += weights[hit]
            largest = max(largest, abs(numbers[hit]) if weights[hit] else 0.0)
        # Divide by a power of 2, which loses no precision, so that huge numbers do not overflow.
        unit, mean, variance = math.ldexp(1.0, math.frexp(largest)[1] - 1), 0.0, 0.0
        for hit in range(start, end):
            mean += weights[hit] * (numbers[hit] / unit) if weights[hit] else 0.0
        mean /= total
        for hit in range(start, end):
            if weights[hit]:
                shares[hit] = weights[hit] / total
                variance += shares[hit] * (numbers[hit] / unit - mean) ** 2
        means[query] = min(max(mean * unit, -GREATEST), GREATEST) if total else np.nan
        spreads[query] = min(np.sqrt(variance) * unit, GREATEST)
    return means, spreads, shares
