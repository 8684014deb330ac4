"""The numbers that a model of the solution reads: one for each input and case."""

from collections.abc import Mapping, Sequence
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from likewise_server.kernels.arrays import Floats


class Input(NamedTuple):
    """An attribute's number, the number that stands for its label, or a location's coordinate."""

    attribute: str
    labels: Mapping[str | None, float] | None = None
    unlisted: float = 0.0
    coordinate: int | None = None  # 0 for the latitude, and 1 for the longitude

    @classmethod
    def of_labels(cls, attribute: str, labels: Mapping[str, float], unlisted: float) -> "Input":
        return cls(attribute, {None: np.nan, **labels}, unlisted)  # type: ignore[dict-item]

    def numbers(self, values: Sequence[Any]) -> Sequence[Any]:
        if self.labels is not None:
            return [*map(self.labels.get, values, repeat(self.unlisted))]
        if self.coordinate is not None:
            return [place and place[self.coordinate] for place in values]
        return values


def numbers_of(inputs: Sequence[Input], columns: Mapping[str, Sequence[Any]]) -> Floats:
    """[input, case], from values in the form that measures compare. A missing one gives NaN."""
    return np.array([each.numbers(columns[each.attribute]) for each in inputs], float)
