"""The nearest case's solution."""

import numpy as np

from likewise_server.reuse.estimates import Estimate, WeightedHits
from likewise_server.reuse.methods import Method, is_numeric, method
from likewise_server.reuse.neighbours import Neighbours


@method("nearest")
class Nearest(Method):
    def weigh(self, neighbours: Neighbours) -> WeightedHits:
        solutions = neighbours.solutions
        numbers = np.array(solutions, float) if is_numeric(neighbours.distance) else None
        return WeightedHits(1.0 * (np.arange(len(solutions)) == 0), numbers)

    def estimate(self, neighbours: Neighbours, weighted: WeightedHits) -> Estimate:
        return super().estimate(neighbours, weighted)._replace(value=neighbours.solutions[0])

    def reported(self, estimate: Estimate) -> Estimate:
        return estimate._replace(shares={}, spread=None)
