"""What intervals and candidates are both made from.

Each held-out prediction is scored by how badly it fits the truth. A new query is offered every
solution that would score no worse than the share `coverage` of the held-out predictions did.
"""

import math
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from likewise_server.kernels.arrays import Floats
from likewise_server.models.distance import Distance
from likewise_server.reuse.estimates import Estimate, Shares, shares_of
from likewise_server.reuse.methods import is_numeric
from likewise_server.reuse.neighbours import Neighbours


def vicinity_size(distance: Distance) -> int:
    """How many cases a query's doubt is judged by, since a few hits may agree by chance.

    A rare class takes more cases to show up in.
    """
    return 32 if is_numeric(distance) else 100


class Vicinity(NamedTuple):
    """What a query's nearest cases say about how far off its prediction may be."""

    nearest: float  # the distance to the first of them
    horizon: float  # the seconds from the latest case to the query's time, or 0
    numbers: Floats | None  # their adjusted solutions; None in a vote
    shares: Shares  # in a vote, each class's share of them

    @classmethod
    def of_each(
        cls, neighbours: Neighbours, adjusted: Floats | None, latest: float | None
    ) -> list["Vicinity"]:
        """`latest` is the time of the latest case, if there is one."""
        distance, count = neighbours.distance, len(neighbours.starts)
        near = neighbours.nearest(vicinity_size(distance))
        nearest = neighbours.hits.distances[neighbours.starts] * distance.model.has_distance
        horizons = np.zeros(count)
        if latest is not None:
            horizons = np.fmax(
                neighbours.queries.numbers([distance.schema.time or ""])[0] - latest, 0
            )
        both = nearest.tolist(), horizons.tolist()
        if adjusted is None:
            return [*map(cls, *both, repeat(None), shares_of(np.ones(len(near.owners)), near))]
        assert near.source
        numbers = adjusted[near.source[1]].copy()
        return [
            *map(cls, *both, map(numbers.__getitem__, near.slices(np.arange(count))), repeat({}))
        ]


class HeldOutPrediction(NamedTuple):
    estimate: Estimate
    vicinity: Vicinity
    truth: Any


class Uncertainty(NamedTuple):
    interval: tuple[float, float] | None = None
    candidates: list[Any] | None = None
    novelty: float | None = None

    def size(self) -> float:
        return self.interval[1] - self.interval[0] if self.interval else len(self.candidates or ())


def limit_of(ascending: Floats, coverage: float) -> float:
    """Returns the greatest score to accept for this coverage, or infinity if scores are too few.

    The rank counts the new case too, which keeps the guarantee valid with few cases.
    """
    rank = max(math.ceil((len(ascending) + 1) * coverage - 1e-9), 1)
    return float(ascending[rank - 1]) if rank <= len(ascending) else math.inf
