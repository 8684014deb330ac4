"""How far the ways in which each hit differs from the query move its solution, or its vote."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from likewise_server.kernels.arrays import Floats, compiled
from likewise_server.models.effects import Effect, Effects
from likewise_server.reuse.differences import differences_of
from likewise_server.reuse.neighbours import Neighbours


class Grid(NamedTuple):
    """One query's adjustments, as [hit, name]: amounts for a number, or factors in a vote."""

    names: Sequence[str] = ()
    amounts: Floats | None = None
    factors: Floats | None = None


GridOf = Callable[[int, int], Grid]  # is given a query, and how many of its hits are wanted


def adjusted_numbers(effects: Effects, neighbours: Neighbours) -> tuple[Floats, GridOf]:
    schema, numbers, starts = neighbours.distance.schema, neighbours.numbers, neighbours.starts
    names, outputs = effects.names, np.zeros(len(numbers), np.int64)
    sums, by_name = differences_of(effects, neighbours, outputs)
    is_logarithmic, has_floor = effects.logarithmic, neighbours.usual.least >= 0
    if schema.market and schema.time:
        market = _market(schema.time, *schema.market)
        growth = differences_of(market, neighbours, outputs).sums[:, 0]
        with np.errstate(all="ignore"):
            sums[:, 0] = growth if is_logarithmic else np.abs(numbers) * np.expm1(growth)
        names = [*dict.fromkeys([*names, schema.time])]
    time = names.index(schema.time) if schema.time in names else -1

    def grid_of(query: int, count: int) -> Grid:
        own, differences = (
            slice(starts[query], starts[query] + count),
            np.zeros((count, len(names))),
        )
        differences[:, : len(effects.names)] = by_name(own)
        if time >= 0:
            differences[:, time] = sums[own, 0]
        _make_amounts(differences, numbers[own], time, is_logarithmic, has_floor)
        return Grid(names, differences)

    return _make_amounts(sums.copy(), numbers, 0, is_logarithmic, has_floor), grid_of


def shifts_for(effects: Effects, neighbours: Neighbours) -> tuple[Floats, GridOf]:
    """What the adjustments add to the log-odds of each hit's own class."""
    places, (names, codes, _), starts = effects.class_places, neighbours.classes, neighbours.starts
    outputs = np.array([places.get(name, -1) for name in names])[codes]
    (sums, by_name), is_known = differences_of(effects, neighbours, outputs.clip(0)), outputs >= 0

    def grid_of(query: int, count: int) -> Grid:
        own = slice(starts[query], starts[query] + count)
        return Grid(effects.names, factors=np.exp(by_name(own) * is_known[own, None]))

    return (sums[:, 0] + sums[:, 1]) * is_known, grid_of


@compiled
def _make_amounts(
    differences: Floats, numbers: Floats, time: int, is_logarithmic: bool, has_floor: bool
) -> Floats:
    """Turns differences, [hit, name], into amounts in place. Returns the adjusted numbers.

    Of logarithms, the factor in the column `time` comes first, so that its amount can be read off
    the market index. The rest of the change is split in proportion to the other logarithms.
    """
    adjusted = np.empty(len(numbers))
    for hit, number in enumerate(numbers):
        own, by_time, others, total, size = differences[hit], 0.0, 0.0, 0.0, 0.0
        if is_logarithmic:
            for place in range(len(own)):
                by_time += own[place] if place == time else 0.0
                others += 0.0 if place == time else own[place]
            growth = np.expm1(by_time) if by_time else 0.0
            each = abs(number) * (1 + growth) * (np.expm1(others) / others if others else 1.0)
            for place in range(len(own)):
                own[place] = abs(number) * growth if place == time else own[place] * each
        for amount in own:
            total, size = total + amount, size + abs(amount)
        share, adjusted[hit] = 1.0, number + total
        if not np.isfinite(number + size):
            share, adjusted[hit] = 0.0, number
        elif has_floor and adjusted[hit] < 0:
            # No solution is negative, so the adjustments shrink until they end at 0.
            share, adjusted[hit] = number / -total, 0.0
        for place in range(len(own)):
            own[place] = own[place] * share if share else 0.0
    return adjusted


@lru_cache(32)
def _market(time: str, *levels: tuple[float, float]) -> Effects:
    """The user's own index as an effect. Before and after its dates it is level."""
    knots, heights = [knot for knot, _ in levels], [[np.log(level)] for _, level in levels]
    return Effects(effects=[Effect(attribute=time, knots=knots, heights=heights)], logarithmic=True)
