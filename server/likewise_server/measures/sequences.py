"""Measures that align two sequences, or two series of numbers."""

from collections.abc import Sequence
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from likewise_server.cases.types import LABELS
from likewise_server.kernels.arrays import Floats, Ints, compiled
from likewise_server.measures.measure import Aligning, NonNegative, Positive, measure
from likewise_server.measures.scales import Scaled


@measure("dtw", types=["series", "vector"])
class Warping(Aligning, Scaled):
    """Dynamic time warping: the least sum of |a - b| along an alignment, over the scale.

    >>> Warping(scale=1).distances(np.array([1.0, 2, 3]), [np.array([1.0, 1, 2, 4])])
    array([1.])
    """

    tabulated_up_to: ClassVar[float] = 0
    sampled_pairs: ClassVar[int] = 300
    most_steps: ClassVar[int] = 10**8

    # How far one series may run ahead of the other in an alignment, beyond the difference in their
    # lengths.
    window: Annotated[int, Field(ge=0, le=10**9, strict=True)] | None = None

    def distances(self, query: Floats, values: list[Floats]) -> Floats:
        flat, ends = _end_to_end(self, len(query), values, np.float64)
        return _warping_costs(np.array(query), flat, ends, self._window) / self.divisor

    def steps(self, length: Any, other_length: Any) -> Any:
        band = 2 * (self._window + abs(length - other_length)) + 1
        return length * np.minimum(other_length, band)

    @property
    def _window(self) -> int:
        return 10**9 if self.window is None else self.window


@measure("smith_waterman", types=["sequence", *LABELS])
class SmithWaterman(Aligning):
    """1 - the best local alignment's score over that of the shorter one with itself.

    >>> SmithWaterman().distances("abcd", ["xxabcdxx", "abxd"])
    array([0.   , 0.375])
    """

    most_steps: ClassVar[int] = 10**8

    match: Positive = 2.0
    # `mismatch` and `gap` are penalties, which are subtracted from the score.
    mismatch: NonNegative = 1.0
    gap: NonNegative = 1.0

    def distances(self, query: Sequence[str], values: Sequence[Sequence[str]]) -> Floats:
        codes = {item: code for code, item in enumerate(query)}
        coded = [[codes.get(item, -1) for item in value] for value in values]
        flat, ends = _end_to_end(self, len(query), coded, np.int64)
        own = np.array([codes[item] for item in query], np.int64)
        scores = _local_scores(own, flat, ends, self.match, self.mismatch, self.gap)
        shorter, longer = (pick(np.diff(ends), len(query)) for pick in (np.minimum, np.maximum))
        return np.maximum(np.sign(longer) - scores / (self.match * np.maximum(shorter, 1)), 0)


def _end_to_end(
    measure: Aligning, query_length: int, values: list[Floats] | list[list[int]], dtype: type
) -> tuple[np.ndarray, Ints]:
    lengths = np.array([len(value) for value in values], np.int64)
    for length in set(lengths.tolist()):
        measure.check_steps(query_length, length)
    return np.concatenate(values).astype(dtype), np.append(0, np.cumsum(lengths))


@compiled
def _warping_costs(query: Floats, flat: Floats, ends: Ints, window: int) -> Floats:
    costs = np.empty(len(ends) - 1)
    for case in range(len(costs)):
        series = flat[ends[case] : ends[case + 1]]
        band = window + abs(len(query) - len(series))
        row = np.full(len(series) + 1, np.inf)
        row[0] = 0.0
        for i in range(len(query)):
            first = max(i - band, 0)
            diagonal, row[first] = row[first], np.inf
            for j in range(first, min(i + band + 1, len(series))):
                cheapest = min(diagonal, row[j], row[j + 1])
                diagonal, row[j + 1] = row[j + 1], cheapest + abs(query[i] - series[j])
        costs[case] = row[-1]
    return costs


@compiled
def _local_scores(
    query: Ints, flat: Ints, ends: Ints, match: float, mismatch: float, gap: float
) -> Floats:
    scores, row = np.zeros(len(ends) - 1), np.empty(len(query) + 1)
    for case in range(len(scores)):
        row[:] = 0.0
        for item in flat[ends[case] : ends[case + 1]]:
            diagonal = 0.0
            for j in range(len(query)):
                aligned = diagonal + (match if query[j] == item else -mismatch)
                diagonal, row[j + 1] = row[j + 1], max(0.0, aligned, row[j] - gap, row[j + 1] - gap)
                scores[case] = max(scores[case], row[j + 1])
    return scores
