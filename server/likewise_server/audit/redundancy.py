"""Finds redundant cases, and drops only as many as leave held-out predictions about as good."""

from typing import Any, NamedTuple

import numpy as np

from likewise_server.audit.editing import Competence
from likewise_server.audit.neighbourhoods import Neighbourhoods
from likewise_server.errors import FailedPrecondition
from likewise_server.kernels.arrays import Bools
from likewise_server.learning.splits import FEWEST_CASES, Split
from likewise_server.reuse.evaluation import Evaluation
from likewise_server.reuse.held_out import (
    HeldOut,
    Solved,
    affordable,
    fold_distances,
    original_cases,
)
from likewise_server.reuse.methods import is_numeric
from likewise_server.search.request import Snapshot

_FOLDS = 10
_HELD_OUT = 3000
# The tolerances to try for `Competence.dropped`, starting with the one that drops most cases.
_FOR_CLASSES, _FOR_NUMBERS = [0.35, 0.25, 0.15, 0.0], [1.0, 0.5, 0.25]
# How much worse held-out predictions may get. For classes it is a rise in the error rate, and for
# numbers a share of the mean error.
_HARMLESS_FOR_CLASSES, _HARMLESS_FOR_NUMBERS = 0.005, 0.01


class Redundant(NamedTuple):
    ids: list[str]
    metric: str
    error: float
    error_without: float
    baseline_error: float
    held_out_count: int
    solved_count: int


def redundant(snapshot: Snapshot, near: Neighbourhoods) -> Redundant:
    """The cases that can be dropped together, under the boldest tolerance that proves harmless.

    Each tolerance is cross-validated, so a held-out case has no influence on which cases are
    dropped.
    """
    count, cases = len(near.positions), snapshot.cases
    if count < FEWEST_CASES:
        raise FailedPrecondition(
            f"It takes {FEWEST_CASES} solved cases to tell which are redundant, but there are "
            f"{count}."
        )
    competence, folds = Competence(near), _Folds(snapshot, near)
    error = folds.error([~fold for fold in folds.each])
    if is_numeric(near.distance):
        tolerances, most = _FOR_NUMBERS, error * (1 + _HARMLESS_FOR_NUMBERS)
    else:
        tolerances, most = _FOR_CLASSES, error + _HARMLESS_FOR_CLASSES
    dropped, error_without = np.zeros(count, np.bool_), error
    for tolerance in tolerances:
        edited = folds.error([~fold & ~competence.dropped(~fold, tolerance) for fold in folds.each])
        if edited <= most:
            dropped, error_without = competence.dropped(np.ones(count, np.bool_), tolerance), edited
            break
    ids = cases.select(cases.oldest_first(near.positions[dropped])).ids()
    return Redundant(
        ids, folds.metric, error, error_without, folds.baseline_error, folds.size, count
    )


class _Folds:
    """Folds of a tenth of the cases each.

    Only as many are used as it takes to hold out enough cases.

    Copies of a case are all in the same fold.
    """

    def __init__(self, snapshot: Snapshot, near: Neighbourhoods) -> None:
        self._snapshot, self._positions, cases = snapshot, near.positions, snapshot.cases
        solution = near.distance.schema.solution or ""
        is_original = cases.marked(original_cases(cases, near.attributes, solution))
        keys: Any = cases.select(near.positions).created()
        if not is_original[near.positions].all():
            keys = cases.fingerprints(near.attributes)[near.positions]
        distinct, places = np.unique(keys, return_inverse=True)
        numbers = np.random.default_rng(0).permutation(len(distinct))[places] % _FOLDS
        self._most = affordable(_HELD_OUT, cases, [snapshot.distance])
        needed = min(_FOLDS, len(distinct), -(-_FOLDS * self._most // len(distinct)))
        self.each: list[Bools] = [numbers == number for number in range(needed)]
        whole = self._evaluation(
            np.any(self.each, axis=0), np.ones(len(keys), np.bool_), self._most
        )
        self.metric, self.baseline_error, self.size = whole.baseline.metric, whole.baseline.error, 0

    def error(self, findable: list[Bools]) -> float:
        """The mean error on the held-out cases.

        `findable` masks the cases that may predict each fold.
        """
        distances, scores = fold_distances(self._snapshot.distance), []
        for fold, known in zip(self.each, findable, strict=True):
            evaluation = self._evaluation(fold, known, self._most // len(self.each))
            scores += [evaluation.scores(distances)] if len(evaluation.held_out) else []
        self.size = sum(len(each.errors) for each in scores)
        return sum(each.error * (len(each.errors) / self.size) for each in scores)

    def _evaluation(self, fold: Bools, findable: Bools, count: int) -> Evaluation:
        wanted = Solved(self._snapshot.cases, self._positions[fold], Split())
        return Evaluation(
            HeldOut.of(self._snapshot, wanted, count).among(self._positions[findable])
        )
