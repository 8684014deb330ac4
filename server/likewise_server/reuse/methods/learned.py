"""The weights and adjustments of a model that has learned from the solutions.

Each way in which a hit differs from the query adds an amount to its number or, in a vote,
multiplies its weight by how much likelier that difference makes its class.
"""

import numpy as np

from likewise_server.arrays import Floats
from likewise_server.errors import FailedPrecondition
from likewise_server.models.distance import Distance
from likewise_server.models.effects import Effects, class_name, readable
from likewise_server.reuse.estimates import Weighing
from likewise_server.reuse.methods import Method, is_numeric, method, solutions_model
from likewise_server.reuse.neighbours import Neighbours


@method("learned")
class Learned(Method):
    def check(self, distance: Distance) -> None:
        if not solutions_model(distance):
            raise FailedPrecondition(
                'The method "learned" needs a model that the learner solutions has made, and no '
                "weights in its place."
            )

    def attributes(self, distance: Distance) -> list[str]:
        model = solutions_model(distance)
        return model.effects.attributes if model else []

    def weigh(self, neighbours: Neighbours) -> Weighing:
        model, schema = solutions_model(neighbours.distance), neighbours.distance.schema
        assert model
        effects, logs = model.effects, model.log_closeness(neighbours.distances)
        numbers = np.array(neighbours.solutions, float) if is_numeric(neighbours.distance) else None
        weighing = Weighing(logs, numbers)
        if effects.effects and numbers is not None:
            amounts = _amounts(effects, numbers, _differences(effects, neighbours)[:, :, 0])
            weighing = Weighing(logs, numbers + amounts.sum(axis=1), effects.attributes, amounts)
        elif effects.effects:
            names = [class_name(s, schema.types[model.solution]) for s in neighbours.solutions]
            is_own = np.array([[name == other for other in effects.classes] for name in names])
            shifts = (_differences(effects, neighbours) * is_own[:, None]).sum(axis=2)
            logs = logs + shifts.sum(axis=1)
            weighing = Weighing(logs, None, effects.attributes, factors=np.exp(shifts))
        counts = neighbours.have_anything_in_common()
        top = logs[counts].max(initial=-np.inf)
        return weighing._replace(weights=np.exp(logs - top, np.zeros(len(logs)), where=counts))


def _differences(effects: Effects, neighbours: Neighbours) -> Floats:
    """The query's effects less each hit's, [hit, attribute, output]; 0 if either has no value."""
    types, query, columns = neighbours.distance.schema.types, neighbours.query, neighbours.columns
    heights = effects.at(
        {
            name: [query.get(name), *readable(columns[name], types[name])]
            for name in effects.attributes
        }
    )
    with np.errstate(invalid="ignore"):
        differences = (heights[:, :1] - heights[:, 1:]).transpose(1, 0, 2)
    return np.where(np.isfinite(differences), differences, 0.0)


def _amounts(effects: Effects, numbers: Floats, differences: Floats) -> Floats:
    """Differences of logarithms multiply a number. Its change is split in their proportion."""
    with np.errstate(all="ignore"):
        if effects.logarithmic:
            totals = differences.sum(axis=1)
            growth = np.where(totals != 0, np.expm1(totals) / totals, 1)
            differences = differences * (np.abs(numbers) * growth)[:, None]
        is_finite = np.isfinite(numbers + np.abs(differences).sum(axis=1))
    return np.where(is_finite[:, None], differences, 0.0)
