"""How well estimated distances rank cases, against the true distances from the same query."""

import numpy as np

from likewise_server.kernels.arrays import Floats


def kendall_tau(truth: Floats, estimate: Floats) -> float:
    """1 for the same order, -1 for the reverse, and 0 if either ties every case.

    >>> round(kendall_tau(np.array([1.0, 2, 3]), np.array([1.0, 3, 2])), 3)
    0.333
    """
    from scipy.stats import kendalltau  # slow to import

    return float(np.nan_to_num(kendalltau(truth, estimate).statistic))


def recall(truth: Floats, estimate: Floats, k: int = 10) -> float:
    """The share of the true k nearest that are among the estimated k nearest.

    >>> recall(np.array([1.0, 2, 3]), np.array([1.0, 3, 2]), k=2)
    0.5
    """
    return len(_nearest(truth, k) & _nearest(estimate, k)) / min(k, len(truth))


def position_error(truth: Floats, estimate: Floats) -> int:
    """How many cases the estimate puts before the truly nearest one.

    >>> position_error(np.array([1.0, 2, 3]), np.array([9.0, 3, 2]))
    2
    """
    best = int(truth.argmin())
    return int((estimate < estimate[best]).sum() + (estimate[:best] == estimate[best]).sum())


def _nearest(distances: Floats, k: int) -> set[int]:
    """A tie goes to the earlier case, as it does in search."""
    edge = np.partition(distances, min(k, len(distances)) - 1)[min(k, len(distances)) - 1]
    within = np.flatnonzero(distances <= edge)
    return set(within[np.argsort(distances[within], kind="stable")][:k].tolist())
