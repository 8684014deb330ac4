"""k-medoids on a matrix of distances: a greedy start, then the best swap until none helps."""

import numpy as np

from likewise_server.kernels.arrays import Floats, Ints
from likewise_server.runtime import deadlines

_MOST_SWAPS = 200


def medoids(distances: Floats, count: int) -> Ints:
    """Chooses `count` rows of `distances[medoid, case]` as medoids, to minimise the total distance
    from each case to its nearest medoid.

    >>> points = np.array([0.0, 1, 2, 10, 11, 12])
    >>> sorted(medoids(np.abs(points - points[:, None]), 2).tolist())
    [1, 4]
    """
    chosen, nearest = np.empty(count, np.int64), np.full(len(distances), np.inf)
    for place in range(count):
        totals = np.minimum(distances, nearest).sum(axis=1)
        totals[chosen[:place]] = np.inf
        chosen[place] = totals.argmin()
        nearest = np.minimum(nearest, distances[chosen[place]])
    for _ in range(_MOST_SWAPS if count > 1 else 0):
        deadlines.check()
        owners = distances[chosen].argmin(axis=0)
        first, second = np.partition(distances[chosen], 1, axis=0)[:2]
        # Score every swap at once. Any case may move to the new medoid, and the cases of the
        # removed medoid otherwise fall back on their second nearest.
        kept = np.minimum(distances, first)
        orphaned = (np.minimum(distances, second) - kept) @ (owners[:, None] == np.arange(count))
        totals = kept.sum(axis=1)[:, None] + orphaned
        totals[chosen] = np.inf
        newcomer, leaver = np.unravel_index(totals.argmin(), totals.shape)
        if totals[newcomer, leaver] >= first.sum() * (1 - 1e-9):
            break
        chosen[leaver] = newcomer
    return chosen
