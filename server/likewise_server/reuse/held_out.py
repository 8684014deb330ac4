"""Predicts solved cases from the others, each under a model that did not learn from it."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from likewise_server.cases import twins
from likewise_server.cases.batches import OMITTED
from likewise_server.kernels.arrays import Bools, Floats, Ints
from likewise_server.learning.splits import Split
from likewise_server.measures.declared import are_quick, attributes_of
from likewise_server.models.distance import Distance
from likewise_server.models.model import Model
from likewise_server.reuse.calibration import Vicinity, vicinity_size
from likewise_server.reuse.estimates import WeightedHits
from likewise_server.reuse.methods import Method, is_numeric
from likewise_server.reuse.neighbours import Neighbours
from likewise_server.search.index.cases import Cases
from likewise_server.search.pipeline import in_chunks, search
from likewise_server.search.planning import plan_for
from likewise_server.search.request import Options, Queries, QueryColumns, Snapshot

_HITS = 50_000  # about the most hits that are in memory at once
_SLOW_COUNT = 200  # the most cases to predict if a measure is slow
# One search costs about cases * measures. Each constant below is a total budget in those units, and
# the number of cases to predict even if that exceeds the budget.
_WITH_INDEX = 5_000_000_000, 400
_WITH_SCANS = 100_000_000, 100
_BYTES_A_CASE, _BYTES_A_VALUE, _BYTES_AN_ESTIMATE, _BYTES_A_VOTE = 200, 60, 600, 200
_BYTES_A_RANK = 16  # in the search for near repeats


class Solved(NamedTuple):
    """The solved cases that are no copies of others, the oldest first, and how they are split."""

    cases: Cases
    positions: Ints
    split: Split

    @classmethod
    def of(cls, cases: Cases, distance: Distance, most_folds: int = twins.FOLDS) -> "Solved":
        """`most_folds` are all that a model has if it learned when there were more cases."""
        schema, compared = distance.schema, attributes_of(distance.measures)
        kept = original_cases(cases, compared, schema.solution or "")
        chosen, count = cases.select(kept), len(cases.solved(schema.solution or ""))
        split = Split.of(schema, compared, chosen.column, chosen.id_digests(), count)
        return cls(cases, kept, replace(split, tested=min(split.tested, most_folds)))


class Round(NamedTuple):
    """Held-out cases that are predicted by the same fold's model, from the same other cases."""

    fold: int
    cases: Ints  # their indexes in the sample
    findable: Ints  # the positions that may be their hits
    # As `findable`, but with the later cases too. Only a split by time makes a difference.
    findable_in_hindsight: Ints


class Trial(NamedTuple):
    """Some held-out cases' nearest cases, and the weights that the method gives them."""

    cases: list[int]  # their indexes in the sample
    neighbours: Neighbours
    weighted: WeightedHits
    vicinities: list[Vicinity]


@dataclass(frozen=True)
class HeldOut:
    """A sample of solved cases to predict, none from its own group or from a later period."""

    snapshot: Snapshot
    options: Options
    solved: Solved
    positions: Ints
    rounds: list[Round]
    omitted: Sequence[Collection[str]] = ()  # for each case, the attributes that its query lacks

    @classmethod
    def of(
        cls,
        snapshot: Snapshot,
        solved: Solved,
        count: int,
        options: Options = Options(),  # noqa: B008
        of_each_class: int = 0,
    ) -> "HeldOut":
        """Samples `count` cases, and up to as many more so that there are `of_each_class`."""
        cases, positions, split = solved
        chosen = cases.select(positions)
        ids = chosen.id_digests()
        is_wanted = _has_values(snapshot, options)[positions].any(axis=1)
        if split.time or split.tested < twins.FOLDS:
            is_wanted &= split.folds(chosen.column, ids) < split.fold_count
        rows = np.flatnonzero(is_wanted)[np.argsort(ids[is_wanted])]
        if of_each_class and len(rest := rows[count:]):
            classes = cases.fingerprints([snapshot.distance.schema.solution or ""])[positions]
            ranks = _ranks_in_class(classes[rows])[count:]
            more = np.argsort(ranks, kind="stable")[: min(count, (ranks < of_each_class).sum())]
            rows, count = np.append(rows[:count], rest[more]), count + len(more)
        rows = rows[:count]
        groups = split.groups(chosen.column, ids, rows)
        folds, rounds = split.folds(chosen.column, groups), []
        _, codes, sizes = np.unique(groups, return_inverse=True, return_counts=True)
        # A group is hidden while any of its cases is asked for. To hide few at once, a fold takes
        # several rounds.
        turns = folds[rows] * twins.FOLDS + (groups[rows] % np.uint64(twins.FOLDS)).astype(int)
        for turn in np.unique(turns).tolist():
            own, fold = np.flatnonzero(turns == turn), turn // twins.FOLDS
            is_seen = ~np.isin(codes, codes[rows[own]]) | (sizes[codes] == 1)
            is_earlier = split.may_teach(folds, fold) if split.time else True
            rounds.append(Round(fold, own, positions[is_seen & is_earlier], positions[is_seen]))
        return cls(snapshot, options, solved, positions[rows], rounds)

    def among(self, findable: Ints) -> "HeldOut":
        """The same cases, to be predicted from those at the given positions."""
        return replace(
            self, rounds=[Round(fold, own, findable, findable) for fold, own, _, _ in self.rounds]
        )

    def in_hindsight(self) -> "HeldOut":
        """The same cases, to be predicted from later cases too."""
        rounds = [each._replace(findable=each.findable_in_hindsight) for each in self.rounds]
        return replace(self, rounds=rounds)

    def with_copies(self) -> "HeldOut":
        """The same cases, to be predicted from the other cases' copies too, as a new query is."""
        cases, rounds = self.snapshot.cases, []
        keys = cases.fingerprints(attributes_of(self.snapshot.distance.measures))
        copies = np.setdiff1d(cases.solved(self.solution), self.solved.positions)
        for each in self.rounds:
            others = np.setdiff1d(keys[each.findable], keys[self.positions[each.cases]])
            findable = np.append(each.findable, copies[np.isin(keys[copies], others)])
            rounds.append(each._replace(findable=findable))
        return replace(self, rounds=rounds)

    def with_gaps(self, times: int) -> "HeldOut":
        """The same cases so many `times`, each asked for with a random part of its values."""
        random, measures = np.random.default_rng(0), [*self.snapshot.distance.measures.values()]
        positions, omitted = np.tile(self.positions, times), []
        # Under a learned model, a query without a time is given one.
        distance = self.snapshot.distance
        timed = (distance.has_learned_solution and distance.schema.time) or ""
        for has in _has_values(self.snapshot, self.options)[positions]:
            own = random.permutation(np.flatnonzero(has))
            # Squaring makes queries of a few values common, however many attributes there are.
            count = 1 + int(random.random() ** 2 * (len(own) - 1))
            kept = {name for place in own[:count] for name in measures[place].attributes}
            kept |= {timed}
            omitted.append({*distance.attributes} - kept)
        starts = len(self) * np.arange(times)[:, None]
        rounds = [each._replace(cases=(starts + each.cases).ravel()) for each in self.rounds]
        return replace(self, positions=positions, rounds=rounds, omitted=omitted)

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def solution(self) -> str:
        return self.snapshot.distance.schema.solution or ""

    @cached_property
    def ids(self) -> list[str]:
        return self.snapshot.cases.select(self.positions).ids()

    @cached_property
    def truths(self) -> list[Any]:
        return self.snapshot.cases.select(self.positions).values(self.solution)

    def trials(self, method: Method, k: int, distances: Sequence[Distance]) -> Iterator[Trial]:
        """Yields the nearest cases of the sampled cases that have any, each under its fold."""
        cases = self.snapshot.cases
        for fold, own, findable, _ in self.rounds:
            # A model has fewer folds than the split if one model serves them all.
            distance, latest = distances[min(fold, len(distances) - 1)], None
            options = self._options_for(findable)._replace(k=k, vicinity=vicinity_size(distance))
            plan = plan_for(self.snapshot._replace(distance=distance), options)
            if time := self.solved.split.time:
                times = cases.select(findable).numbers(time)
                latest = None if np.isnan(times).all() else float(np.nanmax(times))
            for queries, results in in_chunks(plan, self._queries(own)):
                assert results.vicinity
                chunk, own = own[: len(queries)], own[len(queries) :]
                near, places = Neighbours.of(
                    cases, plan.request.distance, queries, results.vicinity
                )
                if near:
                    weighted, adjusted = method.weigh_vicinity(hits := near.nearest(k))
                    vicinities = Vicinity.of_each(near, adjusted, latest)
                    yield Trial(chunk[places].tolist(), hits, weighted, vicinities)

    def nearest_distances(self, most: int) -> Floats:
        """The first cases' distances to their nearest of another group, under the whole model."""
        distances = np.full(min(len(self), most), np.inf)
        for _, own, _, findable in self.rounds:
            queries = self._queries(own := own[own < most])
            distances[own] = nearest_distances(self.snapshot, queries, self._options_for(findable))
        return distances

    def _options_for(self, findable: Ints) -> Options:
        cases = self.snapshot.cases
        return self.options._replace(where=cases.passing(cases.marked(findable)))

    def _queries(self, places: Ints) -> QueryColumns:
        omitted = [self.omitted[place] for place in places.tolist()] if self.omitted else []
        changes = {
            name: [None if name in own else OMITTED for own in omitted]
            for name in sorted(set().union(*omitted))
        }
        return QueryColumns(changes, [self.ids[place] for place in places.tolist()])


def _has_values(snapshot: Snapshot, options: Options) -> Bools:
    """For each position and measure, whether the case has a value by which a query could ask."""
    found = np.zeros((snapshot.cases.starts[-1], len(snapshot.distance.measures)), np.bool_)
    for place, (name, measure) in enumerate(snapshot.distance.measures.items()):
        if (options.boost or {}).get(name, 1) and (options.weights or {name: 1}).get(name):
            found[:, place] = snapshot.cases.has_all(measure.attributes)
    return found


def _ranks_in_class(classes: twins.Fingerprints) -> Ints:
    """How many earlier entries have the same class as each entry."""
    order, ranks = np.argsort(classes, kind="stable"), np.empty(len(classes), np.int64)
    ranks[order] = np.arange(len(order)) - classes[order].searchsorted(classes[order])
    return ranks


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
    each_case = _BYTES_A_CASE + _BYTES_A_RANK * len(distance.measures)
    return each_case * cases.starts[-1] + _BYTES_A_VALUE * hit_values + estimates


def fold_distances(distance: Distance, models: Sequence[Model] | None = None) -> list[Distance]:
    """Returns a distance for each fold, with `models` or else with the model's own fold models."""
    if models is None and distance.has_learned_solution:
        models = distance.model.fold_models()
    return [replace(distance, model=model) for model in models] if models else [distance]


def nearest_distances(snapshot: Snapshot, queries: Queries, options: Options) -> Floats:
    """Returns each query's distance to its nearest hit, or infinity if it has no hit."""
    snapshot = snapshot._replace(distance=snapshot.distance.measurable())
    hits = search(snapshot, queries, options._replace(k=1, explain=False, vicinity=None)).hits
    distances = np.full(len(queries), np.inf)
    distances[hits.counts > 0] = hits.distances
    return distances
