"""Some queries' nearest solved cases, as a method of prediction sees them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from likewise_server.cases.summary import Summary
from likewise_server.kernels.arrays import Bools, Floats, Ints
from likewise_server.measures.local import Comparable
from likewise_server.models.distance import Distance
from likewise_server.models.effects import class_name, readable
from likewise_server.models.mean import Mean
from likewise_server.search import merge
from likewise_server.search.gaps import gaps_to
from likewise_server.search.index.cases import Cases, Selection
from likewise_server.search.queries import CheckedQueries
from likewise_server.search.request import Hits
from likewise_server.search.ties import counts_with_ties

_FARTHEST = 1 - 1e-9  # in a measure whose distances end at 1


class Classes(NamedTuple):
    names: list[str]  # in alphabetical order
    codes: Ints  # each hit's place in `names`
    solutions: NDArray[Any]  # each hit's solution, as it was written


@dataclass
class Neighbours:
    """Every query has a hit. An array with an entry for each hit has the queries' end to end."""

    cases: Cases
    distance: Distance
    queries: CheckedQueries
    hits: Hits
    # If these are the first of other neighbours, those and which of their hits.
    source: tuple["Neighbours", Bools | slice] | None = None

    @classmethod
    def of(
        cls, cases: Cases, distance: Distance, queries: CheckedQueries, hits: Hits
    ) -> tuple["Neighbours | None", Ints]:
        """Leaves out the queries that have no hit, and also returns the places of the others."""
        places = hits.counts.nonzero()[0]
        if not len(places):
            return None, places
        if len(places) < len(hits.counts):
            queries, hits = queries.only(places), hits._replace(counts=hits.counts[places])
        return cls(cases, distance, queries, hits), places

    def first(self, counts: Ints) -> "Neighbours":
        """The first of each query's neighbours, as many as it has in `counts`."""
        kept = merge.firsts(self.hits.counts, counts)
        hits = Hits(counts, self.hits.distances[kept], self.hits.positions[kept])
        return Neighbours(self.cases, self.distance, self.queries, hits, (self, kept))

    def nearest(self, k: int) -> "Neighbours":
        """Each query's first k, and those that are as near as the k-th."""
        return self.first(counts_with_ties(self.hits.counts, self.hits.distances, k)[0])

    @cached_property
    def selection(self) -> Selection:
        return self.cases.select(self.hits.positions)

    @cached_property
    def owners(self) -> Ints:
        """Each hit's query."""
        return merge.owners(self.hits.counts)

    @cached_property
    def starts(self) -> Ints:
        """Each query's first hit."""
        return self.hits.counts.cumsum() - self.hits.counts  # type: ignore[no-any-return]

    def slices(self, queries: Ints) -> Iterator[slice]:
        starts = self.starts[queries]
        return map(slice, starts.tolist(), (starts + self.hits.counts[queries]).tolist())

    def queries_with(self, hits: Bools) -> Ints:
        """The queries that have any of those hits."""
        return np.unique(self.owners[hits]) if hits.any() else np.zeros(0, np.int64)

    @cached_property
    def numbers(self) -> Floats:
        """The hits' solutions, which must be numbers."""
        if self.source:
            return self.source[0].numbers[self.source[1]]
        return self.selection.numbers(self.distance.schema.solution or "")

    @cached_property
    def classes(self) -> Classes:
        if self.source:
            (names, codes, solutions), kept = self.source[0].classes, self.source[1]
            return Classes(names, codes[kept], solutions[kept])
        solution = self.distance.schema.solution or ""
        kind, values = self.distance.schema.types[solution], self.selection.values(solution)
        if kind.is_label and {*map(type, values)} == {str}:
            each = readable(values, kind)
        else:
            each = [class_name(value, kind) for value in values]
        places = {name: place for place, name in enumerate(sorted({*each}))}
        codes = np.fromiter(map(places.__getitem__, each), np.int64, len(each))
        return Classes([*places], codes, np.fromiter(values, object, len(values)))

    @property
    def usual(self) -> Summary:
        """The figures of all the case base's solutions, which must be numbers."""
        return self.cases.summary(self.distance.schema.solution or "")

    @cached_property
    def gap_counts(self) -> Ints:
        """For each hit, how many of its query's values it lacks, and so is not adjusted for."""
        if self.source:
            return self.source[0].gap_counts[self.source[1]]
        counts, names = (
            np.zeros(len(self.owners), np.int64),
            self.distance.model.adjusted_attributes,
        )
        for name, asked in zip(names, self.queries.columns(names), strict=True):
            if not (present := self.selection.present(name)).all():
                is_asked = np.array([value is not None and value == value for value in asked])
                counts += is_asked[self.owners] & ~present
        return counts

    def by_inverse_distance(self) -> Floats:
        """An exact match weighs infinitely much."""
        if not self.distance.model.has_distance:
            return np.ones(len(self.hits.distances))
        with np.errstate(divide="ignore"):
            return 1 / self.hits.distances

    def have_anything_in_common(self) -> Bools:
        """False for a hit that, by every measure, has no value or is as far away as is possible."""
        model, distances = self.distance.model, self.hits.distances
        found: Bools = distances < (
            _FARTHEST if isinstance(model, Mean) and model.has_distance else 0
        )
        if found.all():
            return found
        unsure = self.queries_with(~found)
        for query, own in zip(self.queries.only(unsure), self.slices(unsure), strict=True):
            hits = self.cases.select(self.hits.positions[own])
            found[own] = np.any([self._in_common(a.values, hits) for a in query.anchors], axis=0)
        return found

    def _in_common(self, anchor: Comparable, hits: Selection) -> Bools:
        parts = [part for part in self.distance.parts(anchor) if part.weight]
        local, found = gaps_to(self.distance, parts, hits).local, np.zeros(hits.count, np.bool_)
        for place, _, measure, _, _ in parts:
            found |= local[:, place] < _FARTHEST
            # An unbounded measure has no farthest distance, so any value counts.
            if not measure.is_bounded:
                found |= np.all([*map(hits.present, measure.attributes)], axis=0)
        return found
