"""Scales: the gap that counts as a local distance of 1."""

import re
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import BeforeValidator

from likewise_server.kernels.arrays import Floats
from likewise_server.measures.measure import Aligning, Measure, Positive
from likewise_server.measures.runs import lengths_of, paired_in_runs

_SECONDS = {"s": 1, "min": 60, "h": 3600, "d": 86400, "w": 7 * 86400, "y": 365.25 * 86400}
# A gap of more than this many typical gaps is an outlier, and is left out when a scale is fitted.
# It would make the scale so large that ordinary gaps were lost in rounding.
WILD = 1e8


def seconds(given: Any) -> Any:
    """Converts a duration such as "30d" to seconds. Any other value is returned unchanged.

    >>> seconds("30d"), seconds("1.5 h"), seconds(20)
    (2592000.0, 5400.0, 20)
    """
    match = isinstance(given, str) and re.fullmatch(r"(\d+(?:\.\d+)?) ?(s|min|h|d|w|y)", given)
    return float(match[1]) * _SECONDS[match[2]] if match else given


class Scaled(Measure):
    """A measure that divides an unbounded gap by a scale.

    The scale is a number, or "typical" or "range", which fitting replaces with a number.
    """

    sampled_pairs: ClassVar[int] = 2000

    scale: Annotated[Positive | Literal["typical", "range"], BeforeValidator(seconds)] = "typical"

    def spread(self, values: Any) -> float:
        """Computes the scale from the values: the mean gap for "typical", or the greatest for
        "range".

        It uses all pairs of values if they are few, and otherwise a seeded sample of pairs.
        """
        count = len(values)
        if count * (count - 1) <= 2 * self.sampled_pairs:
            firsts, seconds = np.triu_indices(count, 1)
        else:
            firsts, seconds = np.random.default_rng(0).integers(count, size=(2, self.sampled_pairs))
        if isinstance(self, Aligning):
            lengths = lengths_of(values)
            possible = self.aligns(lengths[firsts], lengths[seconds])
            # Skip pairs that are too long to align. If all are, keep them, so that the first raises
            # the error.
            if possible.any():
                firsts, seconds = firsts[possible], seconds[possible]
        unscaled = self.changed(scale=1.0)
        form: Any = np.array if isinstance(values, np.ndarray) else list
        sides = (form([values[i] for i in side]) for side in (firsts, seconds))
        gaps = paired_in_runs(unscaled, *sides)
        gaps = gaps[gaps > 0]
        # The sampled pairs were all equal, but the sample may have missed a rare different value.
        if not len(gaps) and len(firsts) == self.sampled_pairs:
            return 1.0
        if not len(gaps):
            return 0.0
        gaps = gaps[gaps / WILD <= np.median(gaps)]
        return float(gaps.max() if self.scale == "range" else gaps.mean())

    @property
    def needs_fit(self) -> bool:
        return isinstance(self.scale, str)

    def fit(self, values: Any) -> Self:
        spread = self.spread(values) if isinstance(self.scale, str) and len(values) > 1 else 0.0
        return self.changed(scale=min(spread, float(np.finfo(float).max))) if spread else self

    @property
    def is_bounded(self) -> bool:
        return False

    @property
    def divisor(self) -> float:
        return 1.0 if isinstance(self.scale, str) else self.scale

    @property
    def unit(self) -> float | None:
        return self.divisor


def without_wild(values: Floats, wild: float = WILD) -> Floats:
    """Drops the few values that lie over `wild` times as far from the median as is usual.

    >>> without_wild(np.array([1, 2, 1e18, 3, 1e6]))
    array([1.e+00, 2.e+00, 3.e+00, 1.e+06])
    """
    ordered = _sorted(values)
    # The values are halved so that their differences cannot overflow.
    distinct = np.append(ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]]) / 2
    if len(distinct) < 3:
        return values
    middle = distinct[len(distinct) // 2]
    offsets = np.abs(distinct - middle)
    usual = np.quantile(offsets[offsets > 0], 0.5, method="lower")
    if np.count_nonzero(offsets / wild > usual) > max(len(distinct) // 4, 1):
        # So many values are far out that they are no outliers: the data spans many orders of
        # magnitude.
        return values
    return values[np.abs(values / 2 - middle) / wild <= usual]  # type: ignore[no-any-return]


def typical_gap(values: Floats) -> float:
    """The mean of |a - b| over all pairs that differ, in O(n log n); 0 if none do.

    >>> typical_gap(np.array([-20.0, -15.0, -45.0]))
    20.0
    """
    count = len(values)
    # The values are halved so that the steps between sorted neighbours cannot overflow.
    steps = np.diff(_sorted(values) / 2)
    below = np.flatnonzero(steps) + 1.0
    if not len(below):
        return 0.0
    # Each step between neighbours is part of the gap of every pair that has one value below the
    # step and one above it.
    crossings = below * (count - below)
    differing = float(np.diff(below, prepend=0.0) @ (count - below))
    steps = steps[steps > 0]
    if steps.max() > 1e250:
        return 2 * float(steps @ (crossings / differing))
    return 2 * float(steps @ crossings) / differing


def _sorted(values: Floats) -> Floats:
    return values if (values[:-1] <= values[1:]).all() else np.sort(values)
