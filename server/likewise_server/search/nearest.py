"""k-NN and range search over all the segments of a snapshot."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from likewise_server.arrays import Bools, Floats, Ints
from likewise_server.cases.filters import Filter
from likewise_server.errors import FailedPrecondition
from likewise_server.models.distance import Distance, Part
from likewise_server.models.machines import CANDIDATES, Pairwise
from likewise_server.search.cases import Cases
from likewise_server.search.probe import Probe
from likewise_server.search.refinement import Refinement
from likewise_server.search.scan import distances_to, gaps_to

_EVERY_ROW = np.zeros(0, np.bool_)


class Neighbours(NamedTuple):
    positions: Ints
    distances: Floats


class Search:
    """Any number of queries on one snapshot under one filter."""

    def __init__(self, cases: Cases, where: Filter | None = None) -> None:
        self._cases, self._where = cases, where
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
        model = distance.model
        if not model.indexed:
            return self._scanned(distance, parts, k, radius, left_out)
        if not isinstance(model, Pairwise):
            return self._indexed(distance, parts, k, radius, left_out, exact)
        if radius < math.inf:
            raise FailedPrecondition(
                "A pairwise model only puts cases in order, so a radius means nothing under it. "
                "Use k, or another model.",
                "radius",
            )
        positions, _ = self._indexed(distance, parts, max(k, CANDIDATES), radius, left_out, exact)
        head = positions[:CANDIDATES]
        head[:] = head[model.order(gaps_to(distance, parts, self._cases, head).local)]
        return Neighbours(positions[:k], np.arange(len(positions[:k])) / CANDIDATES)

    def _scanned(
        self, distance: Distance, parts: Sequence[Part], k: int, radius: float, left_out: int
    ) -> Neighbours:
        positions = self._cases.matching(self._where)
        positions = positions[positions != left_out]
        distances = distances_to(distance, parts, self._cases, positions)
        if k < len(distances):
            radius = min(radius, np.partition(distances, k - 1)[k - 1])
        return self._nearest_of(
            k, Neighbours(positions[distances <= radius], distances[distances <= radius])
        )

    def _indexed(
        self,
        distance: Distance,
        parts: Sequence[Part],
        k: int,
        radius: float,
        left_out: int,
        exact: bool,
    ) -> Neighbours:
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
                best = found if best is None else self._nearest_of(k, best, found)
                if len(best.distances) == k:
                    radius = float(best.distances[-1])
        return best or Neighbours(np.zeros(0, np.int64), np.zeros(0))

    def _nearest_of(self, k: int, *found: Neighbours) -> Neighbours:
        positions, distances = (np.concatenate(pair) for pair in zip(*found, strict=True))
        order = np.lexsort((self._cases.select(positions).created(), distances))[:k]
        return Neighbours(positions[order], distances[order])
