"""How far the ways in which each hit differs from the query move its solution."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from likewise_server.cases.schema import Schema
from likewise_server.cases.soft_constraints import SoftConstraint, values_of
from likewise_server.kernels.arrays import Bools, Floats, Ints
from likewise_server.measures.local import Comparable
from likewise_server.models.effects import Effect, Effects
from likewise_server.reuse.neighbours import Neighbours

_Columns = Mapping[str, Sequence[Any]]


def adjusted_numbers(effects: Effects, neighbours: Neighbours) -> tuple[Floats, list[str], Floats]:
    """The hits' adjusted numbers, the names of the adjustments, and the amounts [hit, name]."""
    schema, numbers = neighbours.distance.schema, neighbours.numbers
    names, outputs = effects.names, np.zeros(len(numbers), np.int64)
    differences = _differences(effects, neighbours, outputs)
    with np.errstate(all="ignore"):
        if schema.market and schema.time:
            growth = _differences(_market(schema.time, *schema.market), neighbours, outputs)[:, 0]
            if schema.time not in names:
                names, differences = [*names, schema.time], np.column_stack([differences, growth])
            own = growth if effects.logarithmic else np.abs(numbers) * np.expm1(growth)
            differences[:, names.index(schema.time)] = own
        if effects.logarithmic:
            differences = _as_amounts(differences, np.abs(numbers), np.array(names) == schema.time)
        is_finite = np.isfinite(numbers + np.abs(differences).sum(axis=1))
    amounts = np.where(is_finite[:, None], differences, 0.0)
    if (adjusted := numbers + amounts.sum(axis=1)).min() < 0 <= neighbours.usual.least:
        # No solution is negative, so the adjustments shrink until they end at 0.
        below = adjusted < 0
        amounts[below] *= (numbers[below] / (numbers - adjusted)[below])[:, None]
        adjusted[below] = 0
    return adjusted, names, amounts


def shifts_for(effects: Effects, neighbours: Neighbours) -> Floats:
    """What each adjustment adds to the log-odds of each hit's own class, as [hit, name]."""
    places = {name: place for place, name in enumerate(effects.classes)}
    outputs = np.array([places.get(name, -1) for name in neighbours.classes])
    return _differences(effects, neighbours, outputs.clip(0)) * (outputs >= 0)[:, None]


def _as_amounts(growths: Floats, sizes: Floats, is_time: Bools) -> Floats:
    """Turns logarithms of factors, [hit, name], into amounts.

    The time's factor comes first, so that its amount can be read off the market index. The rest of
    the change is split in proportion to the other logarithms.
    """
    by_time, others = growths[:, is_time].sum(axis=1), growths[:, ~is_time].sum(axis=1)
    each = sizes * np.exp(by_time) * np.where(others != 0, np.expm1(others) / others, 1)
    amounts: Floats = growths * each[:, None]
    amounts[:, is_time] = (sizes * np.expm1(by_time))[:, None]
    return amounts


@lru_cache(32)
def _market(time: str, *levels: tuple[float, float]) -> Effects:
    """The user's own index as an effect. Before and after its dates it is level."""
    knots, heights = [knot for knot, _ in levels], [[np.log(level)] for _, level in levels]
    return Effects(effects=[Effect(attribute=time, knots=knots, heights=heights)], logarithmic=True)


def _differences(effects: Effects, neighbours: Neighbours, outputs: Ints) -> Floats:
    """Returns the mean difference from the query's anchors; 0 where either has no value."""
    hits = {name: neighbours.readable(name) for name in effects.all_attributes}
    each = [_from_one(anchor, effects, hits, outputs, neighbours) for anchor in neighbours.anchors]
    return sum(each[1:], each[0]) / len(each)


def _from_one(
    query: Comparable, effects: Effects, hits: _Columns, outputs: Ints, neighbours: Neighbours
) -> Floats:
    """If the query gives a range or alternatives, a hit that satisfies them is not adjusted for it.

    Any other hit gets the smallest adjustment to an alternative or to an end of the range.
    """
    schema = neighbours.distance.schema
    is_split = neighbours.is_shown or bool(schema.monotone)
    asked, each = {name: values_of(query.get(name)) for name in hits}, []
    for turn in range(max(map(len, asked.values()), default=1)):
        columns = {name: [own[turn % len(own)], *hits[name]] for name, own in asked.items()}
        each.append(effects.differences(columns, outputs, is_split))
        for name in schema.monotone.keys() & effects.names & columns.keys():
            _keep_direction(each[-1][:, effects.names.index(name)], name, columns[name], schema)
    found = each[0]
    if each[1:]:
        found = np.take_along_axis(np.array(each), np.abs(each).argmin(axis=0)[None], axis=0)[0]
    for place, name in enumerate(effects.names):
        if isinstance(constraint := query.get(name), SoftConstraint) and constraint.is_range:
            found[constraint.spans(np.array(hits[name], float)), place] = 0
    return found


def _keep_direction(differences: Floats, name: str, values: Sequence[Any], schema: Schema) -> None:
    """Zeroes what goes against `monotone`, for a rare label or under a model that predates it."""
    if order := schema.order_of(name):
        values = [order.index(value) if value in order else None for value in values]
    numbers, sign = np.array(values, float), 1 if schema.monotone[name] == "up" else -1
    differences[np.where(numbers[0] > numbers[1:], sign, -sign) * differences < 0] = 0
