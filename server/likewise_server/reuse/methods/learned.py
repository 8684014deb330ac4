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
from likewise_server.reuse.estimates import WeightedHits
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

    def attributes(self, distance: Distance) -> list[str]:
        names, time = distance.model.adjusted_attributes, distance.schema.time
        return [*names, time] if time and time not in names and distance.schema.market else names

    def weigh(self, neighbours: Neighbours) -> WeightedHits:
        model = cast(Solutions, neighbours.distance.model)
        effects, logs = model.effects, model.log_closeness(neighbours.distances)
        numbers = neighbours.numbers if is_numeric(neighbours.distance) else None
        weighted = WeightedHits(logs, numbers)
        if numbers is not None and self.attributes(neighbours.distance):
            weighted = WeightedHits(logs, *adjusted_numbers(effects, neighbours))
        elif effects.names:
            shifts = shifts_for(effects, neighbours)
            logs = logs + shifts.sum(axis=1)
            weighted = WeightedHits(logs, None, effects.names, factors=np.exp(shifts))
        is_counted = neighbours.have_anything_in_common()
        top = logs[is_counted].max(initial=-np.inf)
        return weighted._replace(weights=np.exp(logs - top, np.zeros(len(logs)), where=is_counted))
