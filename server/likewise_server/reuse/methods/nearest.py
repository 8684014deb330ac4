"""The nearest case's solution. If several cases are equally near, they vote."""

from bisect import bisect_left

import numpy as np

from likewise_server.reuse.estimates import Estimate, Estimates, WeightedHits
from likewise_server.reuse.methods import Method, is_numeric, method
from likewise_server.reuse.neighbours import Neighbours


@method("nearest")
class Nearest(Method):
    def weigh(self, neighbours: Neighbours) -> WeightedHits:
        numbers = neighbours.numbers if is_numeric(neighbours.distance) else None
        distances = neighbours.hits.distances
        return WeightedHits(
            1.0 * (distances == distances[neighbours.starts][neighbours.owners]), numbers
        )

    def estimate(self, neighbours: Neighbours, weighted: WeightedHits) -> Estimates:
        """Only the cases with the winning solution keep their weight, so that they can be cited."""
        names, codes, _ = neighbours.classes
        voted = Estimates.by_vote(weighted.weights, neighbours).each
        winners = np.array([bisect_left(names, next(iter(each.shares))) for each in voted])
        return Estimates.by_vote(
            weighted.weights * (codes == winners[neighbours.owners]), neighbours
        )

    def reported(self, estimate: Estimate) -> Estimate:
        return estimate._replace(shares={})
