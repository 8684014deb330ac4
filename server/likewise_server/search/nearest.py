"""Exact k-NN and range search over all the segments of a snapshot."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from likewise_server.arrays import Bools, Floats, Ints
from likewise_server.cases.filters import Filter
from likewise_server.cases.table import Table
from likewise_server.measures import terms
from likewise_server.models.distance import Part
from likewise_server.search import kernel
from likewise_server.search.cases import Cases

_EVERY_ROW = np.zeros(0, np.bool_)
_ALL_MISSING = terms.Term(terms.CONSTANT)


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
        self, parts: Sequence[Part], k: int, radius: float = math.inf, left_out: int = -1
    ) -> Neighbours:
        """The k nearest cases within the radius, without the one at the position `left_out`."""
        cases, best = self._cases, None
        for segment, start, allowed in zip(
            cases.segments, cases.starts, self._allowed, strict=False
        ):
            distances, rows = kernel.nearest(
                segment.tree,
                segment.rows,
                cases.revision,
                allowed,
                left_out - start,
                _terms(parts, segment.table),
                k,
                radius,
            )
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


def _terms(parts: Sequence[Part], table: Table) -> kernel.Terms:
    slots = table.slots
    return np.array(
        [
            (measure.term(query, table) if measure.attributes[0] in slots else _ALL_MISSING)
            + (weight, measure.missing)
            for _, _, measure, query, weight in parts
            if weight
        ],
        kernel.TERM,
    )
