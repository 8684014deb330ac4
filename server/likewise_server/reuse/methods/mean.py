"""The mean, weighted by 1 / distance. If some hits match exactly, only they count."""

from likewise_server.reuse.estimates import WeightedHits
from likewise_server.reuse.methods import Method, method
from likewise_server.reuse.neighbours import Neighbours


@method("mean")
class WeightedMean(Method):
    needs_numbers = True

    def weigh(self, neighbours: Neighbours) -> WeightedHits:
        return WeightedHits(neighbours.by_inverse_distance(), neighbours.numbers)
