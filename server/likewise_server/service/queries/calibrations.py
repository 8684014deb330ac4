"""Makes the calibration for a kind of prediction at its first use, and keeps it while it holds."""

from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar

import numpy as np

from likewise_server.cases.wishes import Wish
from likewise_server.engine.state import CaseBase
from likewise_server.learning.solved_cases import FEWEST_CASES
from likewise_server.measures.declared import attributes_of
from likewise_server.measures.local import Comparable, value_of
from likewise_server.reuse.calibration import Calibration, Outcome
from likewise_server.reuse.held_out import HeldOut, affordable, fold_distances
from likewise_server.reuse.methods import Method, default_k
from likewise_server.search.request import Options, Snapshot

_CASES = 1000
_MOST_KEPT = 500  # for a case base
_OUTDATED = 0.1  # the share of the solved cases that may be written before one is made again
# A query counts as whole if its values weigh nearly as much as those of all but the emptiest cases.
_NEARLY, _EMPTIEST = 0.05, 0.05

_T = TypeVar("_T")


class Calibrations:
    """Those of one model and method. A filter or a radius gets none of its own."""

    def __init__(
        self, base: CaseBase, version: int, snapshot: Snapshot, method: Method, options: Options
    ) -> None:
        self._base, self._version, self._snapshot = base, version, snapshot
        self._method, self._options = method, options

    def for_query(self, anchors: Sequence[Comparable]) -> Calibration | None:
        """A query that says much less than the cases do is calibrated on its own attributes.

        A wish may say next to nothing, so it does not count. Several examples have no one truth.
        """
        distance = self._snapshot.distance
        query = {name: value for name, value in anchors[0].items() if not isinstance(value, Wish)}
        used = {n: m for n, m in distance.measures.items() if value_of(m, query) is not None}
        asked = self._options.weights or dict.fromkeys(used, 1)
        boost = self._options.boost or {}
        if anchors[1:] or not any(asked.get(name) and boost.get(name, 1) for name in used):
            return None
        weight = np.array(distance.model.weights)[
            [name in used for name in distance.measures]
        ].sum()
        is_whole = weight >= self._remembered("usual weight", self._usual_weight) - _NEARLY
        attributes = None if is_whole else frozenset(attributes_of(used))
        options = self._options
        key = self._method.name, options.k, str(options.boost), attributes
        return self._remembered(key, lambda: self._calibration(attributes))

    def _calibration(self, attributes: frozenset[str] | None) -> Calibration | None:
        distance = self._snapshot.distance
        count = affordable(_CASES, self._snapshot.cases, [distance])
        options = Options(
            boost=self._options.boost, weights=self._options.weights, attributes=attributes
        )
        held_out = HeldOut.of_originals(self._snapshot, count, options)
        if len(held_out) < FEWEST_CASES:
            return None
        outcomes, by_vote = self._outcomes(held_out)
        twinned: list[Outcome] = []
        if attributes is None:  # on a few attributes, the held-out cases have twins of their own
            copies = held_out.of_the_rest(count)
            twinned = self._outcomes(copies)[0] if len(copies) >= FEWEST_CASES else []
        return Calibration(outcomes, distance.schema.types[held_out.solution], by_vote, twinned)

    def _outcomes(self, held_out: HeldOut) -> tuple[list[Outcome], bool]:
        """With whether the method votes."""
        distance = self._snapshot.distance
        nearest, outcomes, by_vote = held_out.nearest_distances().tolist(), [], False
        k = self._options.k or default_k(distance)
        for case, neighbours, weighing in held_out.trials(
            self._method, k, fold_distances(distance)
        ):
            estimate = self._method.estimate(neighbours, weighing)
            outcomes.append(Outcome(estimate, nearest[case], held_out.truths[case]))
            by_vote = weighing.adjusted is None
        return outcomes, by_vote

    def _usual_weight(self) -> float:
        """The weight of the values that a case has, which few cases fall short of."""
        cases, distance = self._snapshot.cases, self._snapshot.distance
        pairs = zip(distance.measures.values(), distance.model.weights, strict=True)
        weights = np.zeros(cases.starts[-1])
        for measure, weight in pairs:
            weights += weight * cases.has_all(measure.attributes)
        return float(np.quantile(weights[cases.matching()], _EMPTIEST))

    def _remembered(self, key: Hashable, make: Callable[[], _T]) -> _T:
        """Two callers may both make one, so that neither waits for the other."""
        base, written = self._base, self._base.solved_writes
        key = self._version, base.schema.solution, str(self._options.weights), key
        kept: tuple[_T, range] | None = base.calibrations.get(key)
        if kept is None or written not in kept[1]:
            if len(base.calibrations) >= _MOST_KEPT:
                base.calibrations.clear()
            leeway = int(_OUTDATED * base.solved_count)
            kept = base.calibrations[key] = make(), range(written - leeway, written + leeway + 1)
        return kept[0]
