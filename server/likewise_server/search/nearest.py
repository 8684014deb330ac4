"""k-NN and range search over all the segments of a snapshot."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from likewise_server.arrays import Bools, Floats, Ints
from likewise_server.cases.filters import Filter
from likewise_server.errors import FailedPrecondition
from likewise_server.measures.local import Comparable
from likewise_server.models.distance import Distance, Part
from likewise_server.models.machines import CANDIDATES, Pairwise
from likewise_server.search.cases import Cases
from likewise_server.search.direct import nearest_to_each, template
from likewise_server.search.probe import Probe
from likewise_server.search.refinement import Refinement
from likewise_server.search.scan import distances_to, gaps_to

_MOST_DIRECT_HITS = 2000  # room is made for k hits of each query
_EVERY_ROW = np.zeros(0, np.bool_)


class Neighbours(NamedTuple):
    positions: Ints
    distances: Floats


class Search:
    """Any number of queries on one snapshot under one filter."""

    def __init__(self, cases: Cases, where: Filter | None = None) -> None:
        self._cases, self._where = cases, where
        self._scanned = np.zeros(1, np.int64)
        self._allowed: list[Bools] = [
            where(segment.table) if where else _EVERY_ROW for segment in cases.segments
        ]

    @property
    def scanned(self) -> int:
        """The cases read so far. A batch's threads may lose a few counts."""
        return int(self._scanned[0])

    def directly(
        self, distance: Distance, queries: Sequence[Comparable], k: int, radius: float = math.inf
    ) -> tuple[list[int], Neighbours] | None:
        """Each query's number of hits, and all their hits; None if it takes `nearest` instead."""
        cases, plain = self._cases, distance.plain
        if plain is None or not cases.segments or k > _MOST_DIRECT_HITS:
            return None
        radii = np.full(len(queries), radius)
        found: list[tuple[Ints, Floats, Ints]] = []
        for segment, allowed in zip(cases.segments, self._allowed, strict=True):
            known = template(segment, distance.measures, plain.pooled)
            numbers = np.array([known.row(query) for query in queries], float)
            counts, distances, rows = nearest_to_each(
                segment.tree, segment.rows, cases.revision, allowed, -1,
                plain.form, known.terms, known.parameters, plain.weights, numbers, radii, k,
                self._scanned,
            )  # fmt: skip
            if not found and -1 in counts.tolist():
                return None
            if not found and len(cases.segments) > 1:
                radii[counts == k] = distances[counts.cumsum()[counts == k] - 1]
            found.append((counts, distances, rows))
        if len(found) == 1 or not any(len(rows) for _, _, rows in found[1:]):
            return found[0][0].tolist(), Neighbours(found[0][2], found[0][1])
        owners = np.concatenate([np.arange(len(queries)).repeat(counts) for counts, _, _ in found])
        distances = np.concatenate([own[1] for own in found])
        positions = np.concatenate(
            [own[2] + start for own, start in zip(found, cases.starts, strict=False)]
        )
        order = np.lexsort((cases.select(positions).created(), distances, owners))
        totals = np.bincount(owners, minlength=len(queries))
        order = order[np.arange(len(order)) - (totals.cumsum() - totals).repeat(totals) < k]
        return np.minimum(totals, k).tolist(), Neighbours(positions[order], distances[order])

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
            return self._by_scan(distance, parts, k, radius, left_out)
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

    def _by_scan(
        self, distance: Distance, parts: Sequence[Part], k: int, radius: float, left_out: int
    ) -> Neighbours:
        positions = self._cases.matching(self._where)
        positions = positions[positions != left_out]
        self._scanned += len(positions)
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
                segment,
                cases.revision,
                allowed,
                left_out - start,
                distance.schema,
                form,
                parts,
                self._scanned,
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
