"""One vote for each hit. If some hits match exactly, only they vote."""

import numpy as np

from likewise_server.reuse.estimates import WeightedHits
from likewise_server.reuse.methods import Method, method
from likewise_server.reuse.neighbours import Neighbours


@method("vote")
class Vote(Method):
    def weigh(self, neighbours: Neighbours) -> WeightedHits:
        return WeightedHits(np.where(np.isinf(neighbours.by_inverse_distance()), np.inf, 1))
