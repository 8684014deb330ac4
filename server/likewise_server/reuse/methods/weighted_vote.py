"""A vote by 1 / distance, among the hits that have anything in common with the query."""

import numpy as np

from likewise_server.reuse.estimates import WeightedHits
from likewise_server.reuse.methods import Method, method
from likewise_server.reuse.neighbours import Neighbours


@method("weighted_vote")
class WeightedVote(Method):
    def weigh(self, neighbours: Neighbours) -> WeightedHits:
        is_counted = neighbours.have_anything_in_common()
        return WeightedHits(np.where(is_counted, neighbours.by_inverse_distance(), 0))
