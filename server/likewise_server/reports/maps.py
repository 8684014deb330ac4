"""Where the comparables lie, as the points of a flat map."""

import math
from typing import NamedTuple

from likewise_server.reports.comparables import Comparables

_KM_A_DEGREE = 111.2
_HALF_WIDTH = 130  # of the map, in its own units, without the margin


class Point(NamedTuple):
    x: float
    y: float
    radius: float = 0
    label: int = 0  # the comparable's number in the list, or 0 for the subject


class Map(NamedTuple):
    points: list[Point]
    bar_km: float
    bar_length: float
    caption: str


def map_of(comparables: Comparables) -> Map | None:
    """A flat map with north at the top. None if the cases have no place."""
    if not (place := next(iter(comparables.places), None)):
        return None
    each = [(comparables.query, 0.0), *((hit.case, hit.weight or 0) for hit in comparables.hits)]
    known = [
        (number, weight, *at)
        for number, (values, weight) in enumerate(each)
        if (at := comparables.coordinates(values, place))
    ]
    if not known:
        return None
    *_, lat, lon = known[0]
    km_east = _KM_A_DEGREE * math.cos(math.radians(lat))
    offsets = [
        (((x - lon + 180) % 360 - 180) * km_east, (lat - y) * _KM_A_DEGREE) for *_, y, x in known
    ]
    east, south = ((min(each) + max(each)) / 2 for each in zip(*offsets, strict=True))
    offsets = [(x - east, y - south) for x, y in offsets]
    reach = max(abs(km) for offset in offsets for km in offset) or 1
    heaviest, scale = max(weight for _, weight in each) or 1, _HALF_WIDTH / reach
    points = [
        Point(x * scale, y * scale, 4 + 4 * math.sqrt(weight / heaviest), int(number))
        for (number, weight, *_), (x, y) in zip(known, offsets, strict=True)
    ]
    power = 10.0 ** math.floor(math.log10(reach))
    bar = max(step * power for step in (1, 2, 5) if step * power <= reach * (1 + 1e-9))
    caption = "North is up. The comparables have their numbers, and are larger if they weigh more."
    caption += "" if points[0].label else " The cross is the subject."
    return Map(points[::-1], bar, bar * scale, caption)
