"""The median, with the median absolute deviation as its spread."""

import numpy as np

from likewise_server.reuse.estimates import Estimate, WeightedHits, finite
from likewise_server.reuse.methods import Method, method
from likewise_server.reuse.neighbours import Neighbours


@method("median")
class Median(Method):
    needs_numbers = True

    def weigh(self, neighbours: Neighbours) -> WeightedHits:
        numbers = np.array(neighbours.solutions, float)
        count, weights = len(numbers), np.zeros(len(numbers))
        weights[np.argsort(numbers, kind="stable")[[(count - 1) // 2, count // 2]]] = 1
        return WeightedHits(weights, numbers)

    def estimate(self, neighbours: Neighbours, weighted: WeightedHits) -> Estimate:
        found = super().estimate(neighbours, weighted)
        # Quartered, so that no difference overflows.
        quarters = np.array(neighbours.solutions, float) / 4
        return found._replace(spread=finite(4 * float(np.median(abs(quarters - found.value / 4)))))
