"""Makes a calibration for each kind of prediction, and caches it until many cases change."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from typing import NamedTuple, TypeVar

import numpy as np

from likewise_server.cases.soft_constraints import SoftConstraint
from likewise_server.engine.memory import reserve
from likewise_server.engine.state import CaseBase, Version
from likewise_server.errors import FailedPrecondition, InvalidArgument, ResourceExhausted
from likewise_server.learning.solved_cases import FEWEST_CASES
from likewise_server.learning.splits import random_split
from likewise_server.measures.declared import attributes_of
from likewise_server.measures.local import Comparable, value_of
from likewise_server.models.distance import Distance
from likewise_server.reuse.calibration import Calibration, HeldOutPrediction
from likewise_server.reuse.held_out import HeldOut, affordable, bytes_needed, fold_distances
from likewise_server.reuse.methods import default_k, method_for
from likewise_server.search.request import Options, Snapshot

_CASES, _FEWEST_FOR_A_LARGE_K = 1000, 100
_HITS = 2_000_000  # limits held-out cases * k, unless that would leave too few cases
_OUTDATED = 0.1  # A calibration is made again once this share of the solved cases has been written.
# A query counts as complete if the weight of its attributes is within _NEARLY of what stored cases
# have. The share _EMPTIEST of the cases, those with the most missing values, is ignored.
_NEARLY, _EMPTIEST = 0.05, 0.05
_MOST_PREPARED = 3  # the most calibrations to make before a model goes live

_T = TypeVar("_T")


class _Kind(NamedTuple):
    """A kind of prediction, as it was asked for. The defaults are the model's own."""

    method: str = ""
    k: int | None = None
    attributes: frozenset[str] | None = None  # set if the query has far fewer values than the cases


class Calibrations:
    """The calibrations of one model. A query's filter or radius does not affect them."""

    def __init__(
        self, base: CaseBase, version: Version, snapshot: Snapshot, options: Options
    ) -> None:
        self._base, self._snapshot, self._options = base, snapshot, options
        # The key uses `created`, because a version has no number until it is stored. It uses
        # `erased_at`, because an erasure may remove a class that a calibration names.
        model = version.profile, version.created, version.fit, str(options.weights)
        self._key = model, str(options.boost), base.schema.solution, base.erased_at

    def for_query(self, anchors: Sequence[Comparable], method: str) -> Calibration | None:
        """Returns the query's calibration, or None if there can be none.

        A query with far fewer values than the cases is calibrated on its own attributes.

        A soft constraint may say almost nothing, so it counts as a missing value. A query with
        several example cases gets no calibration, since it has no single true solution.
        """
        distance = self._snapshot.distance
        query = {
            name: value
            for name, value in anchors[0].items()
            if not isinstance(value, SoftConstraint)
        }
        used = {n: m for n, m in distance.measures.items() if value_of(m, query) is not None}
        asked = self._options.weights or dict.fromkeys(used, 1)
        boost = self._options.boost or {}
        if anchors[1:] or not any(asked.get(name) and boost.get(name, 1) for name in used):
            return None
        is_used = [name in used for name in distance.measures]
        weight = np.array(distance.model.weights)[is_used].sum()
        is_whole = weight >= self._remembered("usual weight", self._usual_weight) - _NEARLY
        attributes = None if is_whole else frozenset(attributes_of(used))
        return self.of_kind(_Kind(method, self._options.k, attributes))

    def of_kind(self, kind: _Kind) -> Calibration | None:
        return self._remembered(kind, lambda: self._calibration(kind))

    def kinds_in_use(self) -> list[_Kind]:
        keys = self._base.shared.keys()
        return [key[1] for key in keys if key[0] == self._key and isinstance(key[1], _Kind)]

    def _calibration(self, kind: _Kind) -> Calibration | None:
        cases, distance = self._snapshot.cases, self._snapshot.distance
        k = min(kind.k or default_k(distance), cases.count)
        count = affordable(min(_CASES, max(_HITS // k, _FEWEST_FOR_A_LARGE_K)), cases, [distance])
        reserve(bytes_needed(self._snapshot, count, [k]), "The calibration for a coverage")
        options = Options(boost=self._options.boost, weights=self._options.weights)
        snapshot = self._snapshot._replace(example_attributes=kind.attributes)
        held_out = HeldOut.of_originals(snapshot, count, options, random_split)
        if len(held_out) < FEWEST_CASES:
            return None
        predictions, by_vote = self._predictions(held_out, kind.method, k)
        twinned: list[HeldOutPrediction] = []
        # Duplicates need a separate calibration only for complete queries. On a few attributes, the
        # held-out cases already have exact matches among themselves.
        if kind.attributes is None and len(copies := held_out.of_the_rest(count)) >= FEWEST_CASES:
            twinned = self._predictions(copies, kind.method, k)[0]
        return Calibration(predictions, distance.schema.types[held_out.solution], by_vote, twinned)

    def _predictions(
        self, held_out: HeldOut, method_name: str, k: int
    ) -> tuple[list[HeldOutPrediction], bool]:
        """Returns the predictions of the held-out cases, and whether the method is a vote."""
        distance = self._snapshot.distance
        nearest, predictions, by_vote = held_out.nearest_distances().tolist(), [], False
        method = method_for(distance, method_name)
        for case, neighbours, weighted in held_out.trials(method, k, fold_distances(distance)):
            # Drop the hits' weights, which for a large k would take most of the memory.
            estimate = method.estimate(neighbours, weighted)._replace(weights=np.zeros(0))
            predictions.append(HeldOutPrediction(estimate, nearest[case], held_out.truths[case]))
            by_vote = weighted.adjusted is None
        return predictions, by_vote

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
    live = base.version(version.profile)
    distance = Distance(base.schema, base.fits[version.fit].measures, version.model)
    snapshot = Snapshot(base.name, base.cases, distance)
    kinds = Calibrations(base, live, snapshot, Options()).kinds_in_use()[-_MOST_PREPARED:]
    for kind in kinds or ([_Kind()] if distance.has_learned_solution else []):
        # A prediction will report the same error.
        with suppress(FailedPrecondition, InvalidArgument, ResourceExhausted):
            Calibrations(base, version, snapshot, Options()).of_kind(kind)
