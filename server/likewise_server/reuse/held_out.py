"""Predicts solved cases from the others, each under a model that did not learn from it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from likewise_server.cases import twins
from likewise_server.kernels.arrays import Bools, Floats, Ints
from likewise_server.learning.splits import Split, random_split
from likewise_server.measures.declared import are_quick, attributes_of
from likewise_server.models.distance import Distance
from likewise_server.models.model import Model
from likewise_server.reuse.estimates import WeightedHits
from likewise_server.reuse.methods import Method, is_numeric
from likewise_server.reuse.neighbours import Neighbours
from likewise_server.runtime import deadlines
from likewise_server.search.index.cases import Cases
from likewise_server.search.pipeline import search
from likewise_server.search.request import Options, Query, Snapshot

_HITS = 5000  # the most hits that one search fetches
_SLOW_COUNT = 200  # the most cases to predict if a measure is slow
# One search costs about cases * measures. Each constant below is a total budget in those units, and
# the number of cases to predict even if that exceeds the budget.
_WITH_INDEX = 5_000_000_000, 400
_WITH_SCANS = 100_000_000, 100
_BYTES_A_CASE, _BYTES_A_VALUE, _BYTES_AN_ESTIMATE, _BYTES_A_VOTE = 100, 60, 600, 200


class Trial(NamedTuple):
    """One held-out case's hits, and the weights that the method gives them."""

    case: int  # the case's index in the sample
    neighbours: Neighbours
    weighted: WeightedHits


class HeldOut:
    """Cases to predict: a seeded sample of `count` of the positions `wanted`.

    Their hits are searched among the positions `findable`.
    """

    def __init__(
        self,
        snapshot: Snapshot,
        wanted: Ints,
        findable: Ints,
        count: int,
        options: Options,
        split: Split = random_split,
    ) -> None:
        self.snapshot, self._findable, cases = snapshot, findable, snapshot.cases
        self.solution = snapshot.distance.schema.solution or ""
        where = cases.passing(cases.marked(findable))
        self._options = options._replace(where=where)
        askable = wanted[self._can_be_asked()[wanted]]
        self.positions = np.random.default_rng(0).permutation(askable)[:count]
        self._split, self.folds = split, split(cases.select(self.positions).table())

    @classmethod
    def of_originals(
        cls, snapshot: Snapshot, count: int, options: Options, split: Split
    ) -> "HeldOut":
        """Samples the solved cases, leaving duplicates out of both the sample and the hits.

        With `snapshot.example_attributes`, the queries have only those attributes, and only cases
        that have them all are sampled.
        """
        cases, distance = snapshot.cases, snapshot.distance
        solution = distance.schema.solution or ""
        kept = original_cases(cases, attributes_of(distance.measures), solution)
        return cls(snapshot, kept, kept, count, options, split)

    def of_the_rest(self, count: int) -> "HeldOut":
        """Samples the duplicates that `of_originals` left out. Any solved case can be their hit."""
        cases = self.snapshot.cases
        solved = cases.solved(self.solution)
        rest = cases.oldest_first(np.setdiff1d(solved, self._findable))
        return HeldOut(self.snapshot, rest, solved, count, self._options, self._split)

    def __len__(self) -> int:
        return len(self.positions)

    @cached_property
    def ids(self) -> list[str]:
        return self.snapshot.cases.select(self.positions).ids()

    @cached_property
    def truths(self) -> list[Any]:
        return self.snapshot.cases.select(self.positions).values(self.solution)

    def trials(self, method: Method, k: int, distances: Sequence[Distance]) -> Iterator[Trial]:
        """Yields each sampled case's hits under its fold's distance in `distances`.

        Every case has a hit, because the sample has at least two cases.
        """
        cases = self.snapshot.cases
        for fold, distance in enumerate(distances):
            own, names = np.flatnonzero(self.folds == fold), method.attributes(distance)
            for chunk in np.array_split(own, min(len(own) * k // _HITS, len(own)) + 1):
                deadlines.check()
                snapshot = self.snapshot._replace(distance=distance)
                options = self._options._replace(k=k)
                results = search(snapshot, self._queries(chunk), options, keep_queries=True)
                columns = cases.select(results.hits.positions).all_values([self.solution, *names])
                each = Neighbours.of_each(cases, results, columns)
                for case, neighbours in zip(chunk.tolist(), each, strict=True):
                    yield Trial(case, neighbours, method.weigh(neighbours))

    def nearest_distances(self) -> Floats:
        """Returns each case's distance to its nearest other case, under the whole model."""
        return nearest_distances(self.snapshot, self._queries(np.arange(len(self))), self._options)

    def _queries(self, places: Ints) -> list[Query]:
        return [Query({}, [self.ids[place]]) for place in places]

    def _can_be_asked(self) -> Bools:
        """For each position, whether its case would be a valid query."""
        cases, options = self.snapshot.cases, self._options
        if self.snapshot.example_attributes is not None:
            return cases.has_all(self.snapshot.example_attributes)
        found = np.zeros(cases.starts[-1], np.bool_)
        for name, measure in self.snapshot.distance.measures.items():
            if (options.boost or {}).get(name, 1) and (options.weights or {name: 1}).get(name):
                found |= cases.has_all(measure.attributes)
        return found


def original_cases(cases: Cases, compared: Sequence[str], solution: str) -> Ints:
    """Returns the positions of the solved cases, the oldest first, without later duplicates."""
    solved = cases.oldest_first(cases.solved(solution))
    return solved[
        twins.originals(lambda names: cases.fingerprints(names)[solved], compared, solution)
    ]


def affordable(most: int, cases: Cases, distances: Sequence[Distance]) -> int:
    """Returns how many cases can be predicted in reasonable time, up to `most`.

    The slowest of the `distances` sets the limit.
    """
    for distance in distances:
        if not are_quick(distance.measures):
            most = min(most, _SLOW_COUNT)
        budget, fewest = _WITH_INDEX if distance.model.indexed else _WITH_SCANS
        cost = max(cases.count * len(distance.measures), 1)
        most = min(most, max(budget // cost, fewest))
    return most


def bytes_needed(snapshot: Snapshot, count: int, ks: Sequence[int]) -> int:
    """About the most memory that it takes to predict `count` cases with each of the `ks`."""
    cases, distance = snapshot.cases, snapshot.distance
    count, votes = min(count, cases.count), 0
    if not is_numeric(distance):
        columns = (each.table.column(distance.schema.solution or "") for each in cases.segments)
        class_count = sum(len(column.pool) or len(column.cells) for column in columns)
        votes = sum(min(k, class_count) for k in ks)
    hit_values = max(_HITS, *ks) * (len(distance.measures) + 4)
    estimates = count * (_BYTES_AN_ESTIMATE * len(ks) + _BYTES_A_VOTE * votes)
    return _BYTES_A_CASE * cases.starts[-1] + _BYTES_A_VALUE * hit_values + estimates


def fold_distances(distance: Distance, models: Sequence[Model] | None = None) -> list[Distance]:
    """Returns a distance for each fold, with `models` or else with the model's own fold models."""
    if models is None and distance.has_learned_solution:
        models = distance.model.fold_models()
    return [replace(distance, model=model) for model in models or [distance.model] * twins.FOLDS]


def nearest_distances(snapshot: Snapshot, queries: Sequence[Query], options: Options) -> Floats:
    """Returns the distance to the nearest hit, for each query that has a hit."""
    snapshot = snapshot._replace(distance=snapshot.distance.measurable())
    options = options._replace(k=1, explain=False)
    return search(snapshot, queries, options).hits.distances
