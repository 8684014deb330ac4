"""The few figures of an attribute's numbers by which a single number is judged unusual."""

import math
from typing import NamedTuple

import numpy as np

from likewise_server.kernels.arrays import Floats

SIGMAS_A_MAD = 1.48  # turns a median absolute deviation into a normal distribution's deviation

_NOMINAL = 0.01  # the greatest share of the median that a nominal number may be
_FEW_NEAR_ZERO = 0.05
_STEPS_FROM_ZERO = 10
_FEWEST_FOR_A_BULK = 20


class Summary(NamedTuple):
    least: float = 0.0
    greatest: float = 0.0
    deviation: float = 0.0  # a standard deviation that outliers do not change
    # Numbers up to this are nominal, as in a sale for $0 or $1: a minority, far below the rest.
    nominal: float = -math.inf
    nominal_count: int = 0
    nominal_share: float = 0.0

    @classmethod
    def of(cls, numbers: Floats) -> "Summary":
        """
        >>> Summary.of(np.array([0.0, 1, 200, 210, 220, 230, 240])).nominal_count
        2
        >>> Summary.of(np.array([0.0, 0, 1, 2, 3, 4, 5])).nominal_count
        0
        """
        if not len(numbers := np.sort(numbers[~np.isnan(numbers)])):
            return cls()
        median = float(numbers[len(numbers) // 2])
        # The numbers are quartered, so that no difference overflows.
        deviation = 4 * SIGMAS_A_MAD * float(np.median(np.abs(numbers / 4 - median / 4)))
        found = cls(float(numbers[0]), float(numbers[-1]), deviation)
        count = int(numbers.searchsorted(_NOMINAL * median, "right"))
        if found.least >= 0 and median > 0 and count and _are_far_from_zero(numbers[count:]):
            return cls(*found[:3], float(numbers[count - 1]), count, count / len(numbers))
        return found

    @property
    def usual_range(self) -> tuple[float, float]:
        """A number beyond this lies well outside the cases' range, or has a sign that none has."""
        margin = self.deviation or self.greatest - self.least
        low = self.least - margin
        return low if self.least < 0 else max(low, 0.0), self.greatest + margin


def greatest_usual(numbers: Floats) -> float | None:
    """The greatest number, but for any that lie beyond the bulk by more than the bulk's own span.

    >>> greatest_usual(np.array([*range(2000, 2020), 2023, 2091.0]))
    2023.0
    """
    if not len(numbers := np.sort(numbers[~np.isnan(numbers)])):
        return None
    few = len(numbers) // 100 + 1 if len(numbers) >= _FEWEST_FOR_A_BULK else 0
    low, high = float(numbers[few]), float(numbers[-1 - few])
    return float(numbers[numbers <= high + (high - low or math.inf)][-1])


def _are_far_from_zero(ascending: Floats) -> bool:
    """False for numbers that thin out towards 0, and for counts that reach 0 in their stride."""
    median, steps = ascending[len(ascending) // 2], np.diff(np.unique(ascending))
    if len(steps) < 2 or ascending[int(_FEW_NEAR_ZERO * len(ascending))] < median / 10:
        return False
    return bool(np.median(steps) < median / _STEPS_FROM_ZERO)
