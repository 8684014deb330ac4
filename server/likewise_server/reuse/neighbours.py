"""One query's nearest solved cases, as a method of prediction sees them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from likewise_server.cases.summary import Summary
from likewise_server.kernels.arrays import Bools, Floats, Ints
from likewise_server.measures.local import Comparable
from likewise_server.models.distance import Distance
from likewise_server.models.effects import class_name, readable
from likewise_server.models.mean import Mean
from likewise_server.search.gaps import gaps_to
from likewise_server.search.index.cases import Cases
from likewise_server.search.request import Results


@dataclass
class Neighbours:
    cases: Cases
    distance: Distance
    anchors: Sequence[Comparable]  # the query's values, or those of each of its example cases
    positions: Ints
    distances: Floats
    columns: Mapping[str, list[Any]]  # the hits' values, by attribute
    is_shown: bool = True  # If not, nobody reads the adjustments one by one.

    @classmethod
    def of_each(
        cls, cases: Cases, results: Results, columns: Mapping[str, list[Any]], *, is_shown: bool
    ) -> Iterator["Neighbours"]:
        """Yields each query's vicinity, which begins with its hits.

        The search must have run with `keep_queries` and a `vicinity`, whose values `columns` holds.
        """
        assert results.distance and results.vicinity
        (counts, distances, positions), end = results.vicinity, 0
        for query, count in zip(results.queries, counts.tolist(), strict=True):
            own = slice(end, end := end + count)
            values = {n: v[own] for n, v in columns.items()} if len(counts) > 1 else columns
            yield cls(
                cases, results.distance, query, positions[own], distances[own], values, is_shown
            )

    @property
    def solutions(self) -> list[Any]:
        return self.columns[self.distance.schema.solution or ""]

    @cached_property
    def numbers(self) -> Floats:
        return np.array(self.solutions, float)

    @cached_property
    def classes(self) -> list[str]:
        kind = self.distance.schema.types[self.distance.schema.solution or ""]
        if kind.is_label and {*map(type, self.solutions)} == {str}:
            return [*readable(self.solutions, kind)]
        return [class_name(solution, kind) for solution in self.solutions]

    def readable(self, name: str) -> Sequence[Any]:
        """The hits' values as effects read them."""
        kind = self.distance.schema.types[name]
        if kind.name == "datetime":  # Its stored seconds spare converting each value.
            return self.cases.select(self.positions).column(name).numbers().tolist()  # type: ignore[no-any-return]
        return readable(self.columns[name], kind)

    def first(self, count: int) -> "Neighbours":
        columns = {name: values[:count] for name, values in self.columns.items()}
        positions, distances = self.positions[:count], self.distances[:count]
        return replace(self, positions=positions, distances=distances, columns=columns)

    @property
    def usual(self) -> Summary:
        """The figures of all the case base's solutions, which must be numbers."""
        return self.cases.summary(self.distance.schema.solution or "")

    def gap_counts(self) -> Ints:
        """For each case, how many of the query's values it lacks, and so is not adjusted for."""
        names = [n for n in self.distance.model.adjusted_attributes if n in self.anchors[0]]
        gaps = [[value is None for value in self.columns[n]] for n in names if n in self.columns]
        return np.sum(gaps or [[False] * len(self.distances)], axis=0)  # type: ignore[no-any-return]

    def count_with_ties(self, k: int) -> int:
        """How many of these cases are as near as the k-th."""
        last = self.distances[min(k, len(self.distances)) - 1]
        return int(self.distances.searchsorted(last, "right"))

    def by_inverse_distance(self) -> Floats:
        """An exact match weighs infinitely much."""
        if not self.distance.model.has_distance:
            return np.ones(len(self.distances))
        with np.errstate(divide="ignore"):
            return 1 / self.distances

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
