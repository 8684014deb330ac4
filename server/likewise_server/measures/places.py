"""Measures on places."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from likewise_server.cases.table import Table
from likewise_server.cases.types import coordinate_columns
from likewise_server.kernels.arrays import Floats
from likewise_server.measures import sphere, terms
from likewise_server.measures.measure import measure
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
        names = self.attributes if self.attributes[1:] else coordinate_columns(self.attributes[0])
        # The table was written before the attribute had a type, so all its values are missing.
        if not all(name in table.slots for name in names):
            return terms.Term(terms.CONSTANT)
        lat_slot, lon_slot = (table.slots[name] for name in names)
        return terms.Term(
            terms.ARC, lat_slot, query[0], self.divisor, np.array([lon_slot, query[1]])
        )
