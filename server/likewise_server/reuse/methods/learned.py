"""The weights and adjustments of a model that has learned from the solutions.

Each attribute in which a hit differs from the query adjusts the hit. For a numeric solution, it
adds an amount. In a vote, it multiplies the hit's weight by how much likelier the difference makes
the hit's class.
"""

from collections.abc import Mapping, Sequence
from typing import Any, cast

import numpy as np

from likewise_server.cases.soft_constraints import SoftConstraint, values_of
from likewise_server.errors import FailedPrecondition
from likewise_server.kernels.arrays import Floats
from likewise_server.measures.local import Comparable
from likewise_server.models.distance import Distance
from likewise_server.models.effects import Effects, readable
from likewise_server.models.solutions import Solutions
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
        return distance.model.adjusted_attributes

    def weigh(self, neighbours: Neighbours) -> WeightedHits:
        model = cast(Solutions, neighbours.distance.model)
        effects, logs = model.effects, model.log_closeness(neighbours.distances)
        numbers = neighbours.numbers if is_numeric(neighbours.distance) else None
        weighted = WeightedHits(logs, numbers)
        if effects.effects and numbers is not None:
            amounts = _amounts(effects, numbers, _differences(effects, neighbours)[:, :, 0])
            adjusted = numbers + amounts.sum(axis=1)
            if adjusted.min() < 0 <= neighbours.usual.least:
                # No solution is negative, so the adjustments shrink until they end at 0.
                below = adjusted < 0
                amounts[below] *= (numbers[below] / (numbers - adjusted)[below])[:, None]
                adjusted[below] = 0
            weighted = WeightedHits(logs, adjusted, effects.attributes, amounts)
        elif effects.effects:
            names = neighbours.classes
            is_own = np.array([[name == other for other in effects.classes] for name in names])
            shifts = (_differences(effects, neighbours) * is_own[:, None]).sum(axis=2)
            logs = logs + shifts.sum(axis=1)
            weighted = WeightedHits(logs, None, effects.attributes, factors=np.exp(shifts))
        is_counted = neighbours.have_anything_in_common()
        top = logs[is_counted].max(initial=-np.inf)
        return weighted._replace(weights=np.exp(logs - top, np.zeros(len(logs)), where=is_counted))


def _differences(effects: Effects, neighbours: Neighbours) -> Floats:
    """The query's effects less each hit's, [hit, attribute, output]; 0 if either has no value."""
    types, columns = neighbours.distance.schema.types, neighbours.columns
    values = {name: readable(columns[name], types[name]) for name in effects.attributes}
    each = [_differences_from(anchor, effects, values) for anchor in neighbours.anchors]
    return sum(each[1:], each[0]) / len(each)


def _differences_from(
    query: Comparable, effects: Effects, hits: Mapping[str, Sequence[Any]]
) -> Floats:
    """Returns one query's effects less each hit's, [hit, attribute, output].

    If the query gives a range or alternatives, a hit that satisfies them is not adjusted for that
    attribute. Any other hit gets the smallest adjustment to an alternative or to an end of the
    range.
    """
    asked = {name: values_of(query.get(name)) for name in hits}
    count = max(map(len, asked.values()))
    heights = effects.at({name: [*(asked[name] * count)[:count], *hits[name]] for name in hits})
    with np.errstate(invalid="ignore"):
        differences = heights[:, :count, None] - heights[:, None, count:]
    differences = np.where(np.isfinite(differences), differences, 0.0)
    if count > 1:
        least = np.abs(differences).sum(axis=3, keepdims=True).argmin(axis=1, keepdims=True)
        differences = np.take_along_axis(differences, least, axis=1)
    for place, name in enumerate(hits):
        if isinstance(constraint := query.get(name), SoftConstraint) and constraint.is_range:
            differences[place, 0, constraint.spans(np.array(hits[name], float))] = 0
    return differences[:, 0].transpose(1, 0, 2)


def _amounts(effects: Effects, numbers: Floats, differences: Floats) -> Floats:
    """Turns differences of effects into amounts to add to each hit's solution.

    Logarithmic effects multiply the solution, so its total change is split among the attributes in
    proportion to their differences.
    """
    with np.errstate(all="ignore"):
        if effects.logarithmic:
            totals = differences.sum(axis=1)
            growth = np.where(totals != 0, np.expm1(totals) / totals, 1)
            differences = differences * (np.abs(numbers) * growth)[:, None]
        is_finite = np.isfinite(numbers + np.abs(differences).sum(axis=1))
    return np.where(is_finite[:, None], differences, 0.0)
