"""Finds each case's nearest neighbours through the search index, a chunk of cases at a time."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from likewise_server.cases import twins
from likewise_server.engine.memory import reserve
from likewise_server.kernels.arrays import Bools, Floats, Ints
from likewise_server.reuse.methods import is_numeric
from likewise_server.runtime import deadlines
from likewise_server.search.merge import ranks
from likewise_server.search.pipeline import search
from likewise_server.search.request import Options, QueryColumns, Snapshot

_HITS = 50_000  # About how many hits one search returns.
_BYTES_A_CASE = 400  # An estimate of the memory for a case's neighbours and the audit's results.


class Nearest(NamedTuple):
    """Some cases, and their neighbours' positions and distances as arrays [case, rank].

    If a case has too few neighbours, the remaining positions are -1.
    """

    cases: Ints
    positions: Ints
    distances: Floats


class Neighbourhoods:
    """Searches for neighbours among the cases at the given positions.

    A case that has no value for any measure is left out.
    """

    def __init__(self, snapshot: Snapshot, positions: Ints) -> None:
        self.cases, self.distance = snapshot.cases, snapshot.distance.between_cases()
        self._snapshot = snapshot._replace(distance=self.distance)
        self.measures = [m for m in self.distance.measures.values() if not m.is_preference]
        reserve(self.cases.starts[-1] * (len(self.measures) + _BYTES_A_CASE), "The audit")
        self.attributes = [*{name: None for m in self.measures for name in m.attributes}]
        self.has: Bools = np.zeros((self.cases.starts[-1], len(self.measures)), np.bool_)
        for place, measure in enumerate(self.measures):
            self.has[:, place] = self.cases.has_all(measure.attributes)
        self.positions = positions[self.has[positions].any(axis=1)]

    def of(
        self, asking: Ints, k: int, radius: float | None = None, among: Bools | None = None
    ) -> Iterator[Nearest]:
        """Yields the k nearest neighbours of the cases at the positions `asking`, in chunks.

        `among` is a mask of the positions that may be neighbours.
        """
        where = self.cases.passing(self.cases.marked(self.positions) if among is None else among)
        options = Options(k=k, radius=radius, where=where)
        snapshot = self._snapshot._replace(example_attributes=frozenset(self.attributes))
        size = _HITS // k + 1
        for start in range(0, len(asking), size):
            deadlines.check()
            chunk = asking[start : start + size]
            queries = QueryColumns({}, self.cases.select(chunk).ids())
            hits = search(snapshot, queries, options).hits
            found = Nearest(chunk, np.full((len(chunk), k), -1), np.full((len(chunk), k), np.inf))
            places = np.arange(len(chunk)).repeat(hits.counts), ranks(hits.counts)
            found.positions[places], found.distances[places] = hits.positions, hits.distances
            yield found

    @cached_property
    def solutions(self) -> Floats:
        """The solution at each position: the number itself, or a code for the class."""
        name = self.distance.schema.solution or ""
        if is_numeric(self.distance):
            return np.concatenate([s.table.column(name).numbers() for s in self.cases.segments])
        return np.unique(self.solution_keys, return_inverse=True)[1].astype(float)

    @cached_property
    def solution_keys(self) -> twins.Fingerprints:
        each = [twins.solution_keys(s.table, self.distance.schema) for s in self.cases.segments]
        return np.concatenate([np.zeros(0, np.uint64), *each])
