"""k-NN and range search over all the segments of a snapshot."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from likewise_server.arrays import Bools, Floats, Ints
from likewise_server.cases.filters import Filter
from likewise_server.models.distance import Distance, Part
from likewise_server.search.cases import Cases
from likewise_server.search.probe import Probe
from likewise_server.search.refinement import Refinement

_EVERY_ROW = np.zeros(0, np.bool_)


class Neighbours(NamedTuple):
    positions: Ints
    distances: Floats


class Search:
    """Any number of queries on one snapshot under one filter."""

    def __init__(self, cases: Cases, where: Filter | None = None) -> None:
        self._cases = cases
        self._allowed: list[Bools] = [
            where(segment.table) if where else _EVERY_ROW for segment in cases.segments
        ]

    def nearest(
        self,
        distance: Distance,
        parts: Sequence[Part],
        k: int,
        radius: float = math.inf,
        left_out: int = -1,
        exact: bool = True,
    ) -> Neighbours:
        """The k nearest cases within the radius, without the one at the position `left_out`."""
        cases, best = self._cases, None
        parts = [part for part in parts if part.weight]
        form = distance.model.form([part.place for part in parts])
        for segment, start, allowed in zip(
            cases.segments, cases.starts, self._allowed, strict=False
        ):
            probe = Probe(
                segment, cases.revision, allowed, left_out - start, distance.schema, form, parts
            )
            terms: Any = probe.terms()
            if all(terms):
                distances, rows = probe.by_kernel(terms, k, radius)
            else:
                distances, rows = Refinement(probe, terms, k, radius).run(exact)
            if len(rows):
                found = Neighbours(rows + start if start else rows, distances)
                best = found if best is None else self._nearest_of(best, found, k)
                if len(best.distances) == k:
                    radius = float(best.distances[-1])
        return best or Neighbours(np.zeros(0, np.int64), np.zeros(0))

    def _nearest_of(self, first: Neighbours, second: Neighbours, k: int) -> Neighbours:
        positions, distances = (np.concatenate(pair) for pair in zip(first, second, strict=True))
        order = np.lexsort((self._cases.select(positions).created(), distances))[:k]
        return Neighbours(positions[order], distances[order])
