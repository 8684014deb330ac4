"""The median, with the median absolute deviation as its spread."""

import numpy as np

from likewise_server.reuse.estimates import Estimate, WeightedHits, finite
from likewise_server.reuse.methods import Method, method
from likewise_server.reuse.neighbours import Neighbours


@method("median")
class Median(Method):
    needs_numbers = True

    def weigh(self, neighbours: Neighbours) -> WeightedHits:
        return WeightedHits(np.ones(len(neighbours.distances)), neighbours.numbers)

    def estimate(self, neighbours: Neighbours, weighted: WeightedHits) -> Estimate:
        count = len(weighted.weights)
        numbers, weights = neighbours.numbers[:count], np.zeros(count)
        weights[np.argsort(numbers, kind="stable")[[(count - 1) // 2, count // 2]]] = 1
        found = Estimate.by_mean(weights, numbers)
        # Quartered, so that no difference overflows.
        quarter = float(np.median(abs(numbers / 4 - found.value / 4)))
        return found._replace(spread=finite(4 * quarter))
