"""One query's solved hits, as a method of prediction sees them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from likewise_server.kernels.arrays import Bools, Floats, Ints
from likewise_server.measures.local import Comparable
from likewise_server.models.distance import Distance
from likewise_server.models.mean import Mean
from likewise_server.search.gaps import gaps_to
from likewise_server.search.index.cases import Cases
from likewise_server.search.request import Results


class Neighbours(NamedTuple):
    cases: Cases
    distance: Distance
    anchors: Sequence[Comparable]  # the query's values, or those of each of its example cases
    positions: Ints
    distances: Floats
    columns: Mapping[str, list[Any]]  # the hits' values, by attribute

    @classmethod
    def of_each(
        cls, cases: Cases, results: Results, columns: Mapping[str, list[Any]]
    ) -> Iterator["Neighbours"]:
        """Yields each query's hits.

        The search must have run with `keep_queries`, and `columns` must hold the values of all its
        hits.
        """
        assert results.distance
        (counts, distances, positions), end = results.hits, 0
        for query, count in zip(results.queries, counts.tolist(), strict=True):
            own = slice(end, end := end + count)
            values = {n: v[own] for n, v in columns.items()} if len(counts) > 1 else columns
            yield cls(cases, results.distance, query, positions[own], distances[own], values)

    @property
    def solutions(self) -> list[Any]:
        return self.columns[self.distance.schema.solution or ""]

    def exact_or_all(self) -> Floats:
        """Weighs each hit by 1 or, if some hits match the query exactly, only those hits."""
        if self.distance.model.has_distance and self.distances.min() == 0:
            return 1.0 * (self.distances == 0)  # type: ignore[no-any-return]
        return np.ones(len(self.distances))

    def by_inverse_distance(self) -> Floats:
        if self.distance.model.has_distance and self.distances.min() > 0:
            return 1 / self.distances
        return self.exact_or_all()

    def have_anything_in_common(self) -> Bools:
        """False for a hit that, by every measure, has no value or is as far away as is possible."""
        model = self.distance.model
        if isinstance(model, Mean) and model.has_distance and self.distances.max() < 1 - 1e-9:
            return np.ones(len(self.distances), np.bool_)
        return np.any([*map(self._have_in_common_with, self.anchors)], axis=0)  # type: ignore[no-any-return]

    def _have_in_common_with(self, anchor: Comparable) -> Bools:
        parts = [part for part in self.distance.parts(anchor) if part.weight]
        hits = self.cases.select(self.positions)
        local, found = gaps_to(self.distance, parts, hits).local, np.zeros(hits.count, np.bool_)
        for place, _, measure, _, _ in parts:
            found |= local[:, place] < 1 - 1e-9
            # An unbounded measure has no farthest distance, so any value counts.
            if not measure.is_bounded:
                found |= np.all([hits.column(a).present for a in measure.attributes], axis=0)
        return found
