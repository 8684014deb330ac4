"""Measures on places."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from likewise_server.cases.table import Columns, Table
from likewise_server.cases.types import coordinate_columns
from likewise_server.kernels.arrays import Floats
from likewise_server.measures import sphere, terms
from likewise_server.measures.measure import Measure, measure
from likewise_server.measures.scales import Scaled


@measure("great_circle", types=["location"])
class GreatCircle(Scaled):
    """Kilometres over the scale, on a location or on two number attributes: [lat, lon].

    >>> GreatCircle(scale=1).distances((0.0, 0.0), [(0.0, 1.0)]).round(1)
    array([111.2])
    """

    @classmethod
    def accepts(cls, types: Sequence[str | None]) -> bool:
        return list(types) in (["location"], ["number", "number"])

    def distances(self, query: tuple[float, float], values: Any) -> Floats:
        return self.paired([query] * len(values), values)

    def paired(self, queries: Any, values: Any) -> Floats:
        return sphere.arcs(np.array(queries, float), np.array(values, float)) / self.divisor

    @property
    def has_fixed_term(self) -> bool:
        return True

    def term(self, query: tuple[float, float], table: Table) -> terms.Term:
        names = coordinate_names(self.attributes)
        # The table was written before the attribute had a type, so all its values are missing.
        if not all(name in table.slots for name in names):
            return terms.Term(terms.CONSTANT)
        lat_slot, lon_slot = (table.slots[name] for name in names)
        return terms.Term(
            terms.ARC, lat_slot, query[0], self.divisor, np.array([lon_slot, query[1]])
        )


def places_among(measures: Mapping[str, Measure]) -> dict[str, tuple[str, ...]]:
    """The attributes of each measure of a place, by the measure's name."""
    return {n: tuple(each.attributes) for n, each in measures.items() if type(each) is GreatCircle}


def coordinates_of(attributes: Sequence[str], column: Columns) -> list[Floats]:
    """The latitudes and the longitudes of a location, or of a pair of attributes."""
    return [column(name).numbers() for name in coordinate_names(attributes)]


def coordinate_names(attributes: Sequence[str]) -> Sequence[str]:
    return attributes if attributes[1:] else coordinate_columns(attributes[0])


def place_in(values: Mapping[str, Any], attributes: Sequence[str]) -> tuple[float, float] | None:
    """A query's latitude and longitude, unless it lacks either or gives a range or alternatives."""
    place: Any = tuple(map(values.get, attributes)) if attributes[1:] else values.get(attributes[0])
    is_one = type(place) is tuple and all(isinstance(degrees, float) for degrees in place)
    return place if is_one else None
