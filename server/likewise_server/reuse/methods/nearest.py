"""The nearest case's solution. If several cases are equally near, they vote."""

from likewise_server.reuse.estimates import Estimate, WeightedHits
from likewise_server.reuse.methods import Method, is_numeric, method
from likewise_server.reuse.neighbours import Neighbours


@method("nearest")
class Nearest(Method):
    def weigh(self, neighbours: Neighbours) -> WeightedHits:
        numbers = neighbours.numbers if is_numeric(neighbours.distance) else None
        return WeightedHits(1.0 * (neighbours.distances == neighbours.distances[0]), numbers)

    def estimate(self, neighbours: Neighbours, weighted: WeightedHits) -> Estimate:
        """Only the cases with the winning solution keep their weight, so that they can be cited."""
        found = Estimate.by_vote(weighted.weights, neighbours)
        winner = next(iter(found.shares))
        weights = (
            weighted.weights * [name == winner for name in neighbours.classes][: len(found.weights)]
        )
        return Estimate(found.value, weights / weights.sum(), {winner: (found.value, 1.0)})

    def reported(self, estimate: Estimate) -> Estimate:
        return estimate._replace(shares={})
