"""The weights and adjustments of a model that has learned from the solutions.

Each attribute in which a hit differs from the query adjusts the hit. For a numeric solution, it
adds an amount. In a vote, it multiplies the hit's weight by how much likelier the difference makes
the hit's class.
"""

from typing import cast

import numpy as np

from likewise_server.errors import FailedPrecondition
from likewise_server.models.distance import Distance
from likewise_server.models.solutions import Solutions
from likewise_server.reuse.adjustments import adjusted_numbers, shifts_for
from likewise_server.reuse.estimates import GREATEST, WeightedHits
from likewise_server.reuse.methods import Method, is_numeric, method
from likewise_server.reuse.neighbours import Neighbours


@method("learned")
class LearnedMethod(Method):
    def check(self, distance: Distance) -> None:
        if not distance.has_learned_solution:
            raise FailedPrecondition(
                'The method "learned" needs a model that the learner solutions has made, and no '
                "weights in its place."
            )

    def weigh(self, neighbours: Neighbours) -> WeightedHits:
        model = cast(Solutions, neighbours.distance.model)
        effects, logs = model.effects, model.log_closeness(neighbours.hits.distances)
        if is_numeric(neighbours.distance):
            weighted = WeightedHits(logs, *adjusted_numbers(effects, neighbours))
        else:
            shifts, grid_of = shifts_for(effects, neighbours)
            weighted = WeightedHits(logs := logs + shifts, None, grid_of)
        logs[~neighbours.have_anything_in_common()] = -np.inf
        tops = np.maximum(np.maximum.reduceat(logs, neighbours.starts), -GREATEST)
        return weighted._replace(weights=np.exp(logs - tops[neighbours.owners]))
