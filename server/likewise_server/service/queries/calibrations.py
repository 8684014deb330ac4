"""Finds each query's calibration, which is cached until many cases change."""

from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import TypeVar

import numpy as np

from likewise_server.cases.soft_constraints import SoftConstraint
from likewise_server.cases.summary import Summary
from likewise_server.engine.memory import reserve
from likewise_server.engine.state import CaseBase, Version
from likewise_server.errors import FailedPrecondition, InvalidArgument, ResourceExhausted
from likewise_server.learning.splits import FEWEST_CASES
from likewise_server.measures.declared import attributes_of
from likewise_server.measures.local import Comparable, value_of
from likewise_server.models.distance import Distance
from likewise_server.reuse.calibrating import Band, Kind, bands_for, weight_of
from likewise_server.reuse.calibration import (
    Uncertainty,
    Vicinity,
)
from likewise_server.reuse.estimates import Estimate, WeightedHits
from likewise_server.reuse.held_out import bytes_needed
from likewise_server.reuse.neighbours import Neighbours
from likewise_server.search.request import Options, Snapshot

_OUTDATED = 0.1  # A calibration is made again once this share of the solved cases has been written.
# A query counts as complete if the weight of its attributes is within _NEARLY of what stored cases
# have. The share _EMPTIEST of the cases, those with the most missing values, is ignored.
_NEARLY, _EMPTIEST = 0.05, 0.05
_MOST_PREPARED = 3  # the most calibrations to make before a model goes live

_T = TypeVar("_T")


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
        rules = str(base.schema.monotone), str(base.schema.time_index)
        self._key = model, str(options.boost), roles, rules, base.erased_at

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
        if others or not self._can_be_judged(query):
            return Uncertainty()
        weight, has_gaps = weight_of(query, distance), self._has_gaps(query)
        time = distance.schema.time or ""
        latest = (
            self._snapshot.cases.latest(time, distance.schema.solution or "")
            if time in query
            else None
        )
        is_past = latest is not None and query[time] < latest
        bands = self.of_kind(Kind(method, self._options.k, has_gaps, is_past))
        if not bands:
            return Uncertainty()
        band = next((each for each in bands if weight <= each.most_weight + 1e-9), bands[-1])
        vicinity = Vicinity.of(neighbours, weighted, latest)
        is_unusual = self._is_unusual(query)
        found = band.calibration.uncertainty(estimate, vicinity, coverage, is_unusual)
        # The query leans on its twin, but twins can have different solutions. So it is offered at
        # least what the case base's own twins need.
        if nearest == 0 and not has_gaps:
            for twins in self.of_kind(Kind(method, self._options.k, has_twin=True)):
                wide = twins.calibration.uncertainty(estimate, vicinity, coverage, is_unusual)
                found = max(found, wide, key=Uncertainty.size)
        novelty = 1.0 if is_unusual else band.novelty(nearest, vicinity.horizon)
        return found._replace(novelty=novelty)

    def of_kind(self, kind: Kind) -> list[Band]:
        return self._remembered(kind, lambda: self._bands(kind))

    def kinds_in_use(self) -> list[Kind]:
        keys = self._base.shared.keys()
        return [key[1] for key in keys if key[0] == self._key and isinstance(key[1], Kind)]

    def _bands(self, kind: Kind) -> list[Band]:
        count, k = kind.size(self._snapshot)
        reserve(bytes_needed(self._snapshot, count, [k]), "The calibration for a coverage")
        options = Options(boost=self._options.boost, weights=self._options.weights)
        return bands_for(kind, self._snapshot, options)

    def _can_be_judged(self, query: Comparable) -> bool:
        """Whether the query has a value for any measure that the options give weight."""
        asked, boost = self._options.weights, self._options.boost or {}
        return any(
            (not asked or asked.get(name)) and boost.get(name, 1)
            for name, measure in self._snapshot.distance.measures.items()
            if value_of(measure, query) is not None
        )

    def _has_gaps(self, query: Comparable) -> bool:
        distance = self._snapshot.distance
        # A new thing's group matches no case, so to leave the group out is no gap.
        weight = weight_of({distance.schema.group or "": "", **query}, distance)
        return weight < self._remembered("usual weight", self._usual_weight) - _NEARLY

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
    for kind in kinds or ([Kind(), Kind(has_gaps=True)] if distance.has_learned_solution else []):
        # A prediction will report the same error.
        with suppress(FailedPrecondition, InvalidArgument, ResourceExhausted):
            Calibrations(base, version, snapshot, Options()).of_kind(kind)
