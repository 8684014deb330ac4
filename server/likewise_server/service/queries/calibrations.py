"""Finds each query's calibration, which is cached until many cases change."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from itertools import compress
from typing import TypeVar

import numpy as np

from likewise_server.engine.memory import reserve
from likewise_server.engine.state import CaseBase, Version
from likewise_server.errors import FailedPrecondition, InvalidArgument, ResourceExhausted
from likewise_server.kernels.arrays import Bools, Floats
from likewise_server.learning.splits import FEWEST_CASES
from likewise_server.models.distance import Distance
from likewise_server.reuse.calibrating import Band, Kind, bands_for, weights_of
from likewise_server.reuse.calibration import (
    Uncertainty,
    Vicinity,
)
from likewise_server.reuse.estimates import Estimate
from likewise_server.reuse.held_out import bytes_needed
from likewise_server.reuse.neighbours import Neighbours
from likewise_server.search.queries import CheckedQueries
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

    def uncertainties(
        self,
        neighbours: Neighbours,
        adjusted: Floats | None,
        estimates: Sequence[Estimate],
        nearest: Floats,
        method: str,
        coverage: float,
    ) -> list[Uncertainty]:
        """Returns what can be said of each prediction, which may be nothing.

        A soft constraint may say almost nothing, so it counts as a missing value. A query with
        several example cases gets nothing, since it has no single true solution.
        """
        cases, distance, queries = self._snapshot.cases, self._snapshot.distance, neighbours.queries
        schema, present = distance.schema, queries.present(distance.attributes)
        latest = cases.latest(schema.time, schema.solution or "") if schema.time else None
        vicinities = Vicinity.of_each(neighbours, adjusted, latest)
        weights, are_unusual = weights_of(present, distance), self._are_unusual(queries)
        found, horizons = [Uncertainty()] * len(queries), np.array([v.horizon for v in vicinities])

        def offered(band: Band, own: list[int]) -> list[Uncertainty]:
            each = [estimates[place] for place in own], [vicinities[place] for place in own]
            return band.calibration.uncertainties(*each, coverage, are_unusual[own])

        for (has_gaps, is_past), places in self._by_kind(queries, present, latest).items():
            bands = self.of_kind(Kind(method, self._options.k, has_gaps, is_past))
            limits = np.array([band.most_weight + 1e-9 for band in bands[:-1]])
            numbers = limits.searchsorted(weights[places])
            for number, band in enumerate(bands):
                own = [*compress(places, numbers == number)]
                novelties = np.where(
                    are_unusual[own], 1, band.novelties(nearest[own], horizons[own])
                )
                for place, one, novelty in zip(
                    own, offered(band, own), novelties.tolist(), strict=True
                ):
                    found[place] = Uncertainty(one.interval, one.candidates, novelty)
            # A query leans on its twin, but twins can have different solutions. So it is offered
            # at least what the case base's own twins need.
            if bands and not has_gaps and (own := [*compress(places, nearest[places] == 0)]):
                for twins in self.of_kind(Kind(method, self._options.k, has_twin=True)):
                    for place, wide in zip(own, offered(twins, own), strict=True):
                        if wide.size() > found[place].size():
                            found[place] = wide._replace(novelty=found[place].novelty)
        return found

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

    def _by_kind(
        self, queries: CheckedQueries, present: Bools, latest: float | None
    ) -> dict[tuple[bool, bool], list[int]]:
        """The queries that can be judged, by whether they have gaps and whether they are past."""
        distance, asked, boost = self._snapshot.distance, self._options.weights, self._options.boost
        counts = [
            (not asked or asked.get(n, 0)) and (boost or {}).get(n, 1) for n in distance.measures
        ]
        is_judged = distance.measures_with(present) @ np.array(counts, bool)
        if not queries.is_plain:
            is_judged &= [len(query.anchors) == 1 for query in queries]
        # A new thing's group matches no case, so to leave the group out is no gap.
        is_group = np.array([name == distance.schema.group for name in distance.attributes])
        usual = self._remembered("usual weight", self._usual_weight)
        has_gaps = weights_of(present | is_group[:, None], distance) < usual - _NEARLY
        is_past = np.zeros(len(queries), bool)
        if latest is not None:
            is_past = queries.numbers([distance.schema.time or ""])[0] < latest
        found = defaultdict(list)
        for place, kind in enumerate(zip(has_gaps.tolist(), is_past.tolist(), strict=True)):
            if is_judged[place]:
                found[kind].append(place)
        return found

    def _are_unusual(self, queries: CheckedQueries) -> Bools:
        """Whether any of a query's numbers lies far outside those of the cases."""
        names, lows, highs = self._remembered("usual ranges", self._usual_ranges)
        numbers = queries.numbers(names).T
        return ((numbers < lows) | (numbers > highs)).any(axis=1)  # type: ignore[return-value]

    def _usual_ranges(self) -> tuple[list[str], Floats, Floats]:
        cases, distance = self._snapshot.cases, self._snapshot.distance
        names = [name for name in distance.attributes if name != distance.schema.time]
        numeric = [n for n in names if distance.schema.attributes[n] in ("number", "datetime")]
        counts = cases.value_counts(numeric)
        names = [name for name in numeric if counts[name] >= FEWEST_CASES]
        lows, highs = np.reshape([cases.summary(name).usual_range for name in names], (-1, 2)).T
        return names, lows, highs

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
