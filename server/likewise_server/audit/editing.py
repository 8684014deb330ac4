"""Competence-based editing: finds the cases that predictions from k neighbours do not need.

A case is dropped if its own neighbours predict its solution, and if no case that it helps to
predict then gets much worse. Cases that help the fewest others are tried first, as in Delany and
Cunningham's CRR. The predictions of cases that were already dropped are protected too, as in Wilson
and Martinez's DROP2.
"""

import numpy as np
from numpy.typing import NDArray

from likewise_server.audit.neighbourhoods import Neighbourhoods
from likewise_server.engine.memory import reserve
from likewise_server.kernels.arrays import Bools, Floats, Ints, compiled, compiled_step
from likewise_server.reuse.methods import default_k, is_numeric
from likewise_server.runtime.pacing import paced

_MOST_K = 12
# Each case keeps this many times k neighbours, so that others can replace those that are dropped.
_NEIGHBOURS_PER_K = 5
_BYTES_A_NEIGHBOUR = 24
_CASES_A_CALL = 2000

Places = NDArray[np.int32]


class Competence:
    """For each case, the neighbours that predict it and the cases that it helps to predict.

    Here a case is identified by its index in `near.positions`.
    """

    def __init__(self, near: Neighbourhoods) -> None:
        # Imported here, because importing SciPy would slow every start.
        from scipy.sparse import csr_array

        count, self._k = len(near.positions), min(default_k(near.distance), _MOST_K)
        width, self._is_numeric = _NEIGHBOURS_PER_K * self._k, is_numeric(near.distance)
        reserve(count * width * _BYTES_A_NEIGHBOUR, "The search for redundant cases")
        # The extra last element maps the position -1, which means "no neighbour", to -1.
        places = np.full(near.cases.starts[-1] + 1, -1, np.int32)
        places[near.positions] = np.arange(count)
        self._reach = np.vstack(
            [places[found.positions] for found in near.of(near.positions, width)]
        )
        solutions = near.solutions[near.positions]
        self._solutions = solutions / (np.abs(solutions).max() or 1)
        is_hit = self._reach >= 0
        starts = np.append(0, is_hit.sum(axis=1).cumsum())
        graph = (np.ones(starts[-1], np.bool_), self._reach[is_hit], starts)
        coverage = csr_array(graph, (count, count)).tocsc()
        self._covered, self._starts = (
            coverage.indices.astype(np.int32),
            coverage.indptr.astype(np.int64),
        )
        helped = np.bincount(self._reach[:, : self._k].ravel() + 1, minlength=count + 1)[1:]
        self._order = np.lexsort((near.cases.select(near.positions).created(), helped))

    def dropped(self, among: Bools, tolerance: float) -> Bools:
        """A mask of the cases that can be dropped. Only the cases in the mask `among` take part.

        A case counts as predicted well if at most the share `tolerance` of its neighbours have
        another class. For a numeric solution, its error must be at most `tolerance` times the mean
        error.
        """
        kept, problem = among.copy(), (self._reach, self._solutions, self._is_numeric, self._k)
        losses = _losses(*problem, kept)
        if self._is_numeric:
            tolerance *= float(losses[among & np.isfinite(losses)].mean())
        allowed = np.where(among, np.maximum(losses, tolerance), np.inf)
        order = self._order[(among & (losses <= tolerance))[self._order]]
        for start in paced(range(0, len(order), _CASES_A_CALL)):
            turn = order[start : start + _CASES_A_CALL]
            _drop(*problem, kept, turn, allowed, self._covered, self._starts)
        return among & ~kept


@compiled_step
def _loss(
    reach: Places, solutions: Floats, is_numeric: bool, k: int, kept: Bools, case: int
) -> float:
    """The error of predicting a case from its k nearest kept neighbours, or inf if it has too few.

    For numbers, that is the error of their mean. For classes, it is the share of neighbours in
    another class.
    """
    total, count = 0.0, 0
    for rank in range(reach.shape[1]):
        other = reach[case, rank]
        if other >= 0 and kept[other]:
            difference: float = solutions[other] - solutions[case]
            total += difference if is_numeric else 1.0 * (difference != 0)
            count += 1
            if count == k:
                return abs(total) / k
    return np.inf


@compiled
def _losses(reach: Places, solutions: Floats, is_numeric: bool, k: int, kept: Bools) -> Floats:
    losses = np.empty(len(reach))
    for case in range(len(reach)):
        losses[case] = _loss(reach, solutions, is_numeric, k, kept, case)
    return losses


@compiled
def _drop(
    reach: Places,
    solutions: Floats,
    is_numeric: bool,
    k: int,
    kept: Bools,
    order: Ints,
    allowed: Floats,
    covered: Places,
    starts: Ints,
) -> None:
    for case in order:
        kept[case] = False
        for other in covered[starts[case] : starts[case + 1]]:
            if _loss(reach, solutions, is_numeric, k, kept, other) > allowed[other]:
                kept[case] = True
                break


def warm_up() -> None:
    reach, kept, numbers = np.array([[1], [0]], np.int32), np.ones(2, np.bool_), np.zeros(2)
    _losses(reach, numbers, True, 1, kept)
    _drop(reach, numbers, True, 1, kept, np.arange(2), numbers, reach[:, 0].copy(), np.arange(3))
