"""Keeps a hit that is far off the others, such as a sale for $0, from moving a mean."""

import numpy as np

from likewise_server.cases.summary import SIGMAS_A_MAD, Summary
from likewise_server.kernels.arrays import Bools, Floats, Ints, compiled

_FEWEST_HITS = 5  # Among fewer, it is not clear which are the others.
# A hit is far off if it lies this many of the hits' deviations from their middle. A few hits may
# agree by chance, so it must also be over twice or under half that middle, and lie this many of
# the deviations of all solutions from it.
_OWN_DEVIATIONS, _USUAL_DEVIATIONS = 5, 2
_DEVIATIONS_FROM_ZERO = 1.3
_BY_CHANCE = 0.002

# Where some solutions are nominal, a prediction needs this many hits to tell chance from a pattern.
FEWEST_WITH_NOMINAL = 10


def are_nominal(solutions: Floats, usual: Summary) -> Bools:
    """Which hits have a nominal solution, such as $0 or $1, that the other hits are far from.

    None has if so many are nominal that chance does not explain it. The query is then probably
    such a case too.
    """
    found: Bools = solutions <= usual.nominal
    if not found.any() or found.all():
        return np.zeros_like(found)
    from scipy.special import bdtrc  # slow to import

    count, rest = int(found.sum()), solutions[~found]
    chance = bdtrc(count - 1, len(found), usual.nominal_share)
    middle, deviation = _middle_and_deviation(rest, np.ones(len(rest)))
    is_pattern = count > len(rest) and chance < _BY_CHANCE
    return found & (not is_pattern and middle > _DEVIATIONS_FROM_ZERO * deviation)


def scattered(counts: Ints, numbers: Floats, weights: Floats, usual: Summary) -> Ints:
    """The queries, with `counts` hits each, whose hits differ so much that one may be far off."""
    return _scattered(counts, numbers, weights, _USUAL_DEVIATIONS * usual.deviation)


@compiled
def _scattered(counts: Ints, numbers: Floats, weights: Floats, limit: float) -> Ints:
    """No hit is far off if the greatest is at most twice the least, or within `limit` of it."""
    found, found_count, end = np.empty_like(counts), 0, 0
    for query, count in enumerate(counts):
        start, end, counted, low, high = end, end + count, 0, np.inf, -np.inf
        for hit in range(start, end):
            if weights[hit] > 0:
                counted, low, high = counted + 1, min(low, numbers[hit]), max(high, numbers[hit])
        if counted >= _FEWEST_HITS and high - low > max(limit, low):
            found[found_count], found_count = query, found_count + 1
    return found[:found_count]


def discounts(numbers: Floats, weights: Floats, usual: Summary) -> Floats:
    """Returns a factor of at most 1 for the weight of each of one query's hits."""
    least_limit = _USUAL_DEVIATIONS * usual.deviation
    # The roots give the nearer hits more say, but seldom let one of them outvote all the others.
    middle, deviation = _middle_and_deviation(numbers, np.sqrt(weights))
    gaps, limit = np.abs(numbers / 2 - middle / 2), max(_OWN_DEVIATIONS * deviation, least_limit)
    limits = np.maximum(limit / 2, abs(middle) / np.where(np.abs(numbers) > abs(middle), 2, 4))
    return np.divide(limits, gaps, np.ones(len(gaps)), where=gaps > limits) ** 3


def _middle_and_deviation(numbers: Floats, weights: Floats) -> tuple[float, float]:
    middle = _median(numbers, weights)
    return middle, 2 * SIGMAS_A_MAD * _median(np.abs(numbers / 2 - middle / 2), weights)


def _median(numbers: Floats, weights: Floats) -> float:
    order = numbers.argsort()
    below = weights[order].cumsum()
    return float(numbers[order[below.searchsorted(below[-1] / 2, "right")]])
