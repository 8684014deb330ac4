"""Scales: the gap that counts as a local distance of 1."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field

from likewise_server.arrays import Floats
from likewise_server.measures.measure import Measure

Positive = Annotated[float, Field(gt=0, strict=True)]


class Scaled(Measure):
    """A measure whose gaps have no bound. Fitting turns a named scale into a number."""

    scale: Positive | Literal["typical", "range"] = "typical"

    def spread(self, values: Any) -> float:
        """The named scale of these values; 0 if they do not differ."""
        raise NotImplementedError

    @property
    def needs_fit(self) -> bool:
        return isinstance(self.scale, str)

    def fit(self, values: Any) -> Self:
        spread = self.spread(values) if self.needs_fit and len(values) > 1 else 0.0
        if spread == 0:
            return self
        return self.model_copy(update={"scale": min(spread, float(np.finfo(float).max))})

    @property
    def unit(self) -> float:
        return 1.0 if isinstance(self.scale, str) else self.scale


def typical_gap(values: Floats) -> float:
    """The mean of |a - b| over all pairs that differ, in O(n log n); 0 if none do.

    >>> typical_gap(np.array([-20.0, -15.0, -45.0]))
    20.0
    """
    count = len(values)
    # Halved, the steps between neighbours cannot overflow.
    steps = np.diff(np.sort(values) / 2)
    below = np.flatnonzero(steps) + 1.0
    if not len(below):
        return 0.0
    # A step is crossed by every pair with one value below it and one above.
    crossings = below * (count - below)
    differing = float(np.diff(below, prepend=0.0) @ (count - below))
    steps = steps[steps > 0]
    if steps.max() > 1e250:
        return 2 * float(steps @ (crossings / differing))
    return 2 * float(steps @ crossings) / differing
