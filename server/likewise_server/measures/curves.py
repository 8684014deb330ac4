"""Compiled functions that turn the gap between two numbers into a distance.

A curve is packed into one array of floats: its period or 0, the index at which its upper side
starts, its lower side, and its upper side. The lower side applies to cases below the query. Each
side is packed as its shape, its width, the shape's parameter, the number of points, the points'
gaps, and the points' distances.
"""

import numpy as np

from likewise_server.kernels.arrays import Floats, compiled, compiled_inline, compiled_step
from likewise_server.measures.terms import FARTHEST

SHAPES = ("linear", "constant", "step", "exponential", "sigmoid", "polynomial", "smooth", "points")
LINEAR, CONSTANT, STEP, EXPONENTIAL, SIGMOID, POLYNOMIAL, SMOOTH, POINTS = range(len(SHAPES))


@compiled
def curve_distances(parameters: Floats, differences: Floats, scales: Floats) -> Floats:
    distances = np.empty(len(differences))
    for i in range(len(distances)):
        distances[i] = curve(parameters, differences[i], scales[i])
    return distances


@compiled_step
def curve(parameters: Floats, difference: float, scale: float) -> float:
    """The distance of a case that lies `difference` above the query."""
    period = parameters[0]
    if period:
        difference -= period * np.floor(difference / period + 0.5)
    if difference == 0:
        return 0.0
    side = parameters[int(parameters[1]) :] if difference > 0 else parameters[2:]
    return _shaped(side, abs(difference) / scale)


@compiled_step
def curve_lower_bound(parameters: Floats, least: float, greatest: float, scale: float) -> float:
    """A lower bound on `curve` for every difference from `least` to `greatest`."""
    period, below, above = parameters[0], parameters[2:], parameters[int(parameters[1]) :]
    if period:
        slack = 1e-9 * (period + abs(least) + abs(greatest))
        upwards = least % period
        downwards = period - upwards - (greatest - least)
        if not min(upwards, downwards) > slack:
            return 0.0
        return min(
            _lower_bound(above, (upwards - slack) / scale),
            _lower_bound(below, (downwards - slack) / scale),
        )
    if least > 0:
        return _lower_bound(above, least / scale)
    return _lower_bound(below, -greatest / scale) if greatest < 0 else 0.0


@compiled_step
def _lower_bound(side: Floats, gap: float) -> float:
    """The least distance that one side gives at this gap or any wider gap.

    Every shape rises with the gap, except that a list of points may fall again.
    """
    least, count = _shaped(side, gap), int(side[3])
    for point in range(count):
        if side[4 + point] >= gap / side[1]:
            least = min(least, side[4 + count + point])
    # Leave a margin, because functions such as tanh may be off in the last bit and so not quite
    # monotone.
    return least if side[0] <= STEP else max(least * (1 - 1e-14) - 1e-14, 0.0)


@compiled_step
def _shaped(side: Floats, gap: float) -> float:
    shape, t, parameter = side[0], float(min(gap / side[1], FARTHEST)), float(side[2])
    if shape == LINEAR:
        return t
    if shape == CONSTANT:
        return parameter
    if shape == STEP:
        return 1.0 if t > parameter else 0.0
    if shape == EXPONENTIAL:
        return float(-np.expm1(-t))
    if shape == SIGMOID:
        start = np.tanh(-parameter / 2)
        return float((np.tanh(parameter * (t - 1) / 2) - start) / (1 - start))
    if shape == POLYNOMIAL:
        return float(1 - max(1 - t, 0.0) ** parameter)
    if shape == SMOOTH:
        return t * t * (3 - 2 * t) if t < 1 else 1.0
    count, left, lower = int(side[3]), 0.0, 0.0
    for point in range(count):
        right, upper = side[4 + point], side[4 + count + point]
        if t <= right:
            return float(
                lower + (upper - lower) * (t - left) / (right - left) if t < right else upper
            )
        left, lower = right, upper
    return lower


@compiled_inline
def along(points: Floats, x: float) -> float:
    """The height at x of a rising line through given points, extended straight beyond its ends.

    `points` holds all the points' x values, followed by all their heights.
    """
    count, right = len(points) // 2, 1
    for point in range(1, count - 1):  # Counting has no branch that the processor could mispredict.
        right += x > points[point]
    low, high = points[count + right - 1], points[count + right]
    height = low + (high - low) / (points[right] - points[right - 1]) * (x - points[right - 1])
    # Cap the height at the segment's end, so that rounding cannot make the line fall there.
    return float(height if right == count - 1 else min(height, high))


@compiled_inline
def position(points: Floats, x: float) -> float:
    """Like `along`, but clipped to a finite number, so that two positions can be subtracted."""
    return min(max(along(points, x), -FARTHEST), FARTHEST)


@compiled
def positions(points: Floats, values: Floats) -> Floats:
    found = np.empty(len(values))
    for i in range(len(values)):
        found[i] = position(points, values[i])
    return found
