"""The median, with the median absolute deviation as its spread."""

import numpy as np

from likewise_server.kernels.arrays import Floats, Ints
from likewise_server.reuse.estimates import Estimates, WeightedHits, finite
from likewise_server.reuse.methods import Method, method
from likewise_server.reuse.neighbours import Neighbours


@method("median")
class Median(Method):
    needs_numbers = True

    def weigh(self, neighbours: Neighbours) -> WeightedHits:
        return WeightedHits(np.ones(len(neighbours.numbers)), neighbours.numbers)

    def estimate(self, neighbours: Neighbours, weighted: WeightedHits) -> Estimates:
        numbers, weights = neighbours.numbers, np.zeros(len(weighted.weights))
        weights[_middles(numbers, neighbours)] = 1
        each, weights = Estimates.by_mean(weights, numbers, neighbours)
        # Quartered, so that no difference overflows.
        gaps = abs(numbers / 4 - np.array([one.value for one in each])[neighbours.owners] / 4)
        pairs = zip(each, gaps[_middles(gaps, neighbours)].mean(axis=0).tolist(), strict=True)
        return Estimates([one._replace(spread=finite(4 * gap)) for one, gap in pairs], weights)


def _middles(numbers: Floats, neighbours: Neighbours) -> Ints:
    """Each query's two hits with the middle numbers, which may be the same, as [2, query]."""
    order, counts = np.lexsort((numbers, neighbours.owners)), neighbours.hits.counts
    return order[neighbours.starts + np.array([(counts - 1) // 2, counts // 2])]  # type: ignore[no-any-return]
