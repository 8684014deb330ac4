"""How far apart the cases lie under a model, by which any model's distances can be judged."""

from collections.abc import Hashable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from likewise_server.cases import twins
from likewise_server.cases.filters import compile_filter
from likewise_server.engine.state import CaseBase, Version
from likewise_server.errors import FailedPrecondition, InvalidArgument, ResourceExhausted
from likewise_server.kernels.arrays import Bools, Floats, Ints
from likewise_server.learning.splits import FEWEST_CASES
from likewise_server.measures.vectors import OnVectors
from likewise_server.models.distance import Distance
from likewise_server.reuse.held_out import HeldOut, Solved, affordable, fold_distances
from likewise_server.search.pipeline import search
from likewise_server.search.queries import CheckedQueries
from likewise_server.search.request import Hits, Options, QueryColumns, Snapshot

_OUTDATED = 0.1  # The cases are sampled again once this share of them has been written or deleted.
_CASES_FOR_NOVELTY, _CASES_FOR_A_FILTER = 1000, 250
# The full penalty is the usual distance from a case to its tenth nearest, among so many cases.
_RANK_FOR_PENALTY, _CASES_FOR_PENALTY = 10, 50
_NEARLY_UNRELATED = 1 - 1e-9
_MOST_PREPARED = 3


class _Sample(NamedTuple):
    size: int
    rank: int
    places: tuple[int, ...]  # the measures that the cases are asked by


class Spacing(NamedTuple):
    base: CaseBase
    key: Hashable
    distance: Distance
    options: Options  # only a boost and weights
    where: Any = None  # If there is a filter, only the cases that pass it are sampled.

    @classmethod
    def of(
        cls, base: CaseBase, version: Version, options: Options, distance: Distance | None = None
    ) -> "Spacing":
        # The key uses `created`, because a version has no number until it is stored.
        model = version.profile, version.created, version.fit, version.model.weights
        key = "spacing", model, str(options.weights), str(options.boost)
        own = Options(boost=options.boost, weights=options.weights)
        return cls(base, key, distance or base.distance(version), own)

    def novelties(self, queries: CheckedQueries, hits: Hits) -> Floats:
        """For each hit, the share of the cases that lie nearer than that to their own nearest case.

        The cases are asked by the same measures as the hit's query.
        """
        return self.novelties_at(_used(queries).repeat(hits.counts, axis=0), hits.distances)

    def novelties_at(self, used: Bools, distances: Floats) -> Floats:
        """`used` says for each distance which measures its query had.

        A case that has nothing in common with any other does not show how near a match would be,
        so it counts by the distance itself. Otherwise one shared word would seem a perfect match.
        """
        found = np.empty(len(distances))
        size = _CASES_FOR_A_FILTER if self.where else _CASES_FOR_NOVELTY
        shapes, numbers = np.unique(used, axis=0, return_inverse=True)
        for number, shape in enumerate(shapes):
            own, places = numbers.ravel() == number, (*np.flatnonzero(shape).tolist(),)
            usual = self._distances(_Sample(size, 1, places))
            related = usual[usual != _NEARLY_UNRELATED]
            by_distance = (len(usual) - len(related)) * distances[own].clip(max=1)
            found[own] = (related.searchsorted(distances[own]) + by_distance) / len(usual)
        return found

    def full_penalty(self) -> float:
        """It is rounded to a power of the root of 2, so that a few more cases seldom change it."""
        every = (*range(len(self.distance.measures)),)
        usual = self._distances(_Sample(_CASES_FOR_PENALTY, _RANK_FOR_PENALTY, every))
        middle = np.median(usual[usual > 0]) if usual.any() else 1.0
        return float(2 ** (np.round(2 * np.log2(middle)) / 2))

    def _distances(self, sample: _Sample) -> Floats:
        cases = self.base.cases
        changes = self.base.case_writes + cases.ever_created - cases.count

        def made() -> tuple[Floats, int]:
            passes = compile_filter(self.where, self.base.schema) if self.where else None
            live = cases.matching(passes)
            return self._sampled(sample, live), changes + int(_OUTDATED * len(live))

        # Each customer may have a filter, and so many must not push the calibrations out.
        shared = self.base.shared_by_filter if self.where else self.base.shared
        key = self.key, sample, str(self.where)
        return shared.result(key, made, lambda kept: changes <= kept[1])[0]

    def _sampled(self, sample: _Sample, live: Ints) -> Floats:
        """Some cases' distances to their neighbour of that rank, in ascending order.

        Copies of a case count once. A lone case counts as unrelated to any other.
        """
        cases, distance = self.base.cases, self.distance
        measures = [[*distance.measures.values()][place] for place in sample.places]
        live = cases.oldest_first(live)
        solution = self.base.schema.solution or ""
        live = live[
            twins.originals(lambda n: cases.fingerprints(n)[live], distance.attributes, solution)
        ]
        asking = self._able(live, [m.attributes for m in measures if not m.is_preference])
        read = {name for measure in measures for name in measure.attributes}
        options = self.options._replace(k=sample.rank, where=cases.passing(cases.marked(live)))
        each = [np.zeros(0)]
        for own, some in self._chosen(asking, affordable(sample.size, cases, [distance])):
            others = {name: [None] * len(some) for name in distance.attributes if name not in read}
            snapshot = Snapshot(self.base.name, cases, own, frozenset(distance.attributes))
            hits = search(snapshot, QueryColumns(others, cases.select(some).ids()), options).hits
            each.append(hits.distances[hits.counts.cumsum()[hits.counts > 0] - 1])
        found = np.sort(np.concatenate(each))
        is_bounded = all(measure.is_bounded for measure in measures)
        found = np.minimum(found, _NEARLY_UNRELATED) if is_bounded else found
        return found if len(found) else np.array([_NEARLY_UNRELATED])

    def _chosen(self, able: Ints, count: int) -> list[tuple[Distance, Ints]]:
        """A sample of the cases, in parts with the distance to ask each by.

        A map that was learned inside a vector has drawn its own cases closer together than new ones
        will be. So under such a model, each case is asked by the fold that did not learn from it.
        """
        cases, distance = self.base.cases, self.distance
        has_map = any(isinstance(m, OnVectors) and m.projection for m in distance.measures.values())
        if has_map and distance.has_learned_solution and self.base.solved_count >= FEWEST_CASES:
            solved, folds = (
                Solved.of(cases, distance, distance.model.fold_count),
                fold_distances(distance),
            )
            enough = count * cases.count // max(len(able), 1)
            held_out = HeldOut.of(Snapshot(self.base.name, cases, distance), solved, enough)
            return [
                (folds[min(fold, len(folds) - 1)], np.intersect1d(held_out.positions[own], able))
                for fold, own, _, _ in held_out.rounds
            ]
        return [(distance, able[np.argsort(cases.select(able).id_digests())[:count]])]

    def _able(self, live: Ints, reads: Sequence[Sequence[str]]) -> Ints:
        """The cases that have values for all the measures or, if those are few, for any."""
        asked, boost = self.options.weights, self.options.boost or {}
        counted = [
            m.attributes
            for n, m in self.distance.measures.items()
            if (not asked or asked.get(n)) and boost.get(n, 1)
        ]
        has = [self.base.cases.has_all(names)[live] for names in reads if names in counted]
        complete = np.all([np.ones(len(live), bool), *has], axis=0)
        return (
            live[complete if complete.sum() >= FEWEST_CASES else np.any(has, axis=0)]
            if has
            else live[:0]
        )


def _used(queries: CheckedQueries) -> Bools:
    """[query, measure]: whether the measure counts for any of the query's anchors."""
    if queries.is_plain:
        return queries.weights() > 0
    return np.array([np.any([a.weights > 0 for a in query.anchors], axis=0) for query in queries])


def prepare(base: CaseBase, version: Version) -> None:
    """Takes the samples that callers of the live model use, before another goes live."""
    distance = Distance(base.schema, base.fits[version.fit].measures, version.model)
    live = base.version(version.profile)
    if live.fit != version.fit or not version.model.has_distance:
        return
    old, new = (
        Spacing.of(base, live, Options(), distance),
        Spacing.of(base, version, Options(), distance),
    )
    keys = base.shared.keys()
    in_use = [key[1] for key in keys if key[0] == old.key]
    for sample in in_use[-_MOST_PREPARED:]:
        # A search will report the same error.
        with suppress(FailedPrecondition, InvalidArgument, ResourceExhausted):
            new._distances(sample)
