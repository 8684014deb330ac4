"""Makes a calibration for each kind of prediction, and caches it until many cases change."""

from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import NamedTuple, TypeVar

import numpy as np

from likewise_server.cases.soft_constraints import SoftConstraint
from likewise_server.cases.summary import Summary
from likewise_server.engine.memory import reserve
from likewise_server.engine.state import CaseBase, Version
from likewise_server.errors import FailedPrecondition, InvalidArgument, ResourceExhausted
from likewise_server.kernels.arrays import Floats
from likewise_server.learning.splits import FEWEST_CASES, Split
from likewise_server.measures.declared import attributes_of
from likewise_server.measures.local import Comparable, value_of
from likewise_server.models.distance import Distance
from likewise_server.reuse.calibration import (
    Calibration,
    HeldOutPrediction,
    Uncertainty,
    Vicinity,
    calibrated,
)
from likewise_server.reuse.estimates import Estimate, WeightedHits
from likewise_server.reuse.evaluation import CASES
from likewise_server.reuse.held_out import HeldOut, Solved, affordable, bytes_needed, fold_distances
from likewise_server.reuse.methods import default_k, is_numeric, method_for
from likewise_server.reuse.neighbours import Neighbours
from likewise_server.search.request import Options, Snapshot

_FEWEST_FOR_A_LARGE_K = 100
_HITS = 2_000_000  # limits held-out cases * k, unless that would leave too few cases
_OF_EACH_CLASS = 50
_OUTDATED = 0.1  # A calibration is made again once this share of the solved cases has been written.
# A query counts as complete if the weight of its attributes is within _NEARLY of what stored cases
# have. The share _EMPTIEST of the cases, those with the most missing values, is ignored.
_NEARLY, _EMPTIEST = 0.05, 0.05
# Queries with gaps are calibrated in up to so many bands, by the weight of what they have.
_BANDS, _CASES_A_BAND, _CASES_WITH_GAPS = 3, 200, 1000
_MOST_PATTERNS = 3  # A small case base asks for each case with up to so many patterns of gaps.
_CASES_FOR_NOVELTY = 1000
_FAR_AHEAD = 1.5  # A time is novel if it lies so many times farther ahead than any that was tried.
_MOST_PREPARED = 3  # the most calibrations to make before a model goes live

_T = TypeVar("_T")


class _Kind(NamedTuple):
    """A kind of prediction, as it was asked for. The defaults are the model's own."""

    method: str = ""
    k: int | None = None
    has_gaps: bool = False  # whether the query has far fewer values than the cases
    is_past: bool = False  # whether some cases are later than the query
    has_twin: bool = False  # whether a case has the very values of the query


class _Band(NamedTuple):
    most_weight: float
    calibration: Calibration
    nearest: Floats  # the held-out cases' distances to their nearest case, in ascending order
    horizon: float  # the longest time ahead for which any of them was predicted


class Calibrations:
    """The calibrations of one model. A query's filter or radius does not affect them."""

    def __init__(
        self, base: CaseBase, version: Version, snapshot: Snapshot, options: Options
    ) -> None:
        self._base, self._snapshot, self._options = base, snapshot, options
        # The key uses `created`, because a version has no number until it is stored. It uses
        # `erased_at`, because an erasure may remove a class that a calibration names.
        model = version.profile, version.created, version.fit, str(options.weights)
        roles = base.schema.solution, base.schema.time, base.schema.group
        self._key = model, str(options.boost), roles, base.erased_at

    def uncertainty(
        self,
        neighbours: Neighbours,
        weighted: WeightedHits,
        estimate: Estimate,
        nearest: float,
        method: str,
        coverage: float,
    ) -> Uncertainty:
        """Returns what can be said of one prediction, which may be nothing.

        A soft constraint may say almost nothing, so it counts as a missing value. A query with
        several example cases gets nothing, since it has no single true solution.
        """
        distance, (first, *others) = self._snapshot.distance, neighbours.anchors
        query = {name: v for name, v in first.items() if not isinstance(v, SoftConstraint)}
        is_used = [value_of(measure, query) is not None for measure in distance.measures.values()]
        asked, boost = self._options.weights, self._options.boost or {}
        used = (name for name, has in zip(distance.measures, is_used, strict=True) if has)
        if others or not any((not asked or asked.get(n)) and boost.get(n, 1) for n in used):
            return Uncertainty()
        weight = float(np.dot(distance.model.weights, is_used))
        # A new thing's group matches no case, so to leave it out is no gap.
        lacks_group = [
            (distance.schema.group,) == m.attributes and not has
            for m, has in zip(distance.measures.values(), is_used, strict=True)
        ]
        least = self._remembered("usual weight", self._usual_weight) - _NEARLY
        has_gaps = weight + float(np.dot(distance.model.weights, lacks_group)) < least
        time = distance.schema.time or ""
        latest = self._snapshot.cases.summary(time).greatest if time in query else None
        is_past = latest is not None and query[time] < latest
        bands = self.of_kind(_Kind(method, self._options.k, has_gaps, is_past))
        if not bands:
            return Uncertainty()
        band = next((each for each in bands if weight <= each.most_weight + 1e-9), bands[-1])
        vicinity = Vicinity.of(neighbours, weighted, latest)
        is_unusual = self._is_unusual(query)
        found = band.calibration.uncertainty(estimate, vicinity, coverage, is_unusual)
        # The query leans on its twin, but twins can have different solutions. So it is offered at
        # least what the case base's own twins need.
        if nearest == 0 and not has_gaps:
            for twins in self.of_kind(_Kind(method, self._options.k, has_twin=True)):
                wide = twins.calibration.uncertainty(estimate, vicinity, coverage, is_unusual)
                found = max(found, wide, key=Uncertainty.size)
        if is_unusual or vicinity.horizon > _FAR_AHEAD * band.horizon > 0:
            return found._replace(novelty=1.0)
        return found._replace(
            novelty=float(band.nearest.searchsorted(nearest)) / (len(band.nearest) or 1)
        )

    def of_kind(self, kind: _Kind) -> list[_Band]:
        return self._remembered(kind, lambda: self._bands(kind))

    def kinds_in_use(self) -> list[_Kind]:
        keys = self._base.shared.keys()
        return [key[1] for key in keys if key[0] == self._key and isinstance(key[1], _Kind)]

    def _bands(self, kind: _Kind) -> list[_Band]:
        cases, distance = self._snapshot.cases, self._snapshot.distance
        k = min(kind.k or default_k(distance), cases.count)
        most = _CASES_WITH_GAPS if kind.has_gaps else CASES
        count = affordable(min(most, max(_HITS // k, _FEWEST_FOR_A_LARGE_K)), cases, [distance])
        reserve(bytes_needed(self._snapshot, count, [k]), "The calibration for a coverage")
        held_out = self._held_out(kind, count)
        if len(held_out) < FEWEST_CASES:
            return []
        method, predictions, weights = method_for(distance, kind.method), {}, {}
        for case, near, weighted, vicinity in held_out.trials(method, k, fold_distances(distance)):
            estimate = method.estimate(near, weighted.first(near.count_with_ties(k)))
            # Drop the hits' weights, which for a large k would take most of the memory.
            estimate = estimate._replace(weights=np.zeros(0))
            predictions[case] = HeldOutPrediction(estimate, vicinity, held_out.truths[case])
            has = [
                value_of(each, near.anchors[0]) is not None for each in distance.measures.values()
            ]
            weights[case] = float(np.dot(distance.model.weights, has))
        nearest, solution_type = (
            held_out.nearest_distances(_CASES_FOR_NOVELTY),
            distance.schema.types[held_out.solution],
        )
        band_count = min(_BANDS, len(weights) // _CASES_A_BAND) if kind.has_gaps else 1
        lightest_first = sorted(weights, key=weights.__getitem__)
        return [
            _Band(
                weights[own[-1]],
                calibrated([predictions[case] for case in own], solution_type),
                np.sort(nearest[own[own < len(nearest)]]),
                max(predictions[case].vicinity.horizon for case in own),
            )
            for own in np.array_split(np.array(lightest_first, int), band_count or 1)
            if len(own)
        ]

    def _held_out(self, kind: _Kind, count: int) -> HeldOut:
        snapshot, options = (
            self._snapshot,
            Options(boost=self._options.boost, weights=self._options.weights),
        )
        solved = Solved.of(snapshot.cases, snapshot.distance)
        if kind.has_twin:
            everyone = snapshot.cases.solved(snapshot.distance.schema.solution or "")
            copies = Solved(snapshot.cases, np.setdiff1d(everyone, solved.positions), Split())
            return HeldOut.of(snapshot, copies, count, options).among(everyone)
        of_each_class = 0 if is_numeric(snapshot.distance) else _OF_EACH_CLASS
        held_out = HeldOut.of(snapshot, solved, count, options, of_each_class)
        held_out = held_out.in_hindsight() if kind.is_past else held_out
        if kind.has_gaps and len(held_out) >= FEWEST_CASES:
            return held_out.with_gaps(min(max(count // len(held_out), 1), _MOST_PATTERNS))
        return held_out

    def _is_unusual(self, query: Comparable) -> bool:
        """Whether any of the query's numbers lies far outside those of the cases."""
        usual = self._remembered("summaries", self._summaries)
        return any(each.is_far_beyond(query[name]) for name, each in usual.items() if name in query)

    def _summaries(self) -> dict[str, Summary]:
        cases, distance = self._snapshot.cases, self._snapshot.distance
        names = [name for name in attributes_of(distance.measures) if name != distance.schema.time]
        numeric = [n for n in names if distance.schema.attributes[n] in ("number", "datetime")]
        counts = cases.value_counts(numeric)
        return {name: cases.summary(name) for name in numeric if counts[name] >= FEWEST_CASES}

    def _usual_weight(self) -> float:
        """Returns the total weight of non-missing attributes that nearly all cases reach."""
        cases, distance = self._snapshot.cases, self._snapshot.distance
        pairs = zip(distance.measures.values(), distance.model.weights, strict=True)
        weights = np.zeros(cases.starts[-1])
        for measure, weight in pairs:
            weights += weight * cases.has_all(measure.attributes)
        return float(np.quantile(weights[cases.matching()], _EMPTIEST))

    def _remembered(self, what: Hashable, make: Callable[[], _T]) -> _T:
        base, key = self._base, (self._key, what)

        def made() -> tuple[_T, int]:
            return make(), base.solved_writes + int(_OUTDATED * base.solved_count)

        return base.shared.result(key, made, lambda kept: base.solved_writes <= kept[1])[0]


def prepare(base: CaseBase, version: Version) -> None:
    """Makes the calibrations that callers will want of a model, before it goes live."""
    if not base.solved_count:
        return
    live, version = base.version(version.profile), base.predicting(version)
    distance = Distance(base.schema, base.fits[version.fit].measures, version.model)
    snapshot = Snapshot(base.name, base.cases, distance)
    kinds = Calibrations(base, live, snapshot, Options()).kinds_in_use()[-_MOST_PREPARED:]
    for kind in kinds or ([_Kind(), _Kind(has_gaps=True)] if distance.has_learned_solution else []):
        # A prediction will report the same error.
        with suppress(FailedPrecondition, InvalidArgument, ResourceExhausted):
            Calibrations(base, version, snapshot, Options()).of_kind(kind)
