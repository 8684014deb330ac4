"""Measures on numbers and datetimes."""

import numpy as np

from likewise_server.arrays import Floats
from likewise_server.cases.table import Table
from likewise_server.measures import terms
from likewise_server.measures.measure import measure
from likewise_server.measures.scales import Scaled, typical_gap


@measure("linear", types=["number", "datetime"])
class Linear(Scaled):
    """|query - case| / scale, not clipped.

    >>> Linear(scale=20).distances(-20, np.array([-20.0, -15.0, -45.0]))
    array([0.  , 0.25, 1.25])
    """

    def distances(self, query: float | Floats, values: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.abs(values - query) / self.unit

    def paired(self, queries: Floats, values: Floats) -> Floats:
        return self.distances(queries, values)

    def spread(self, values: Floats) -> float:
        if self.scale == "range":
            return float(values.max()) - float(values.min())
        return typical_gap(values)

    def term(self, query: float, table: Table) -> terms.Term:
        return terms.Term(terms.LINEAR, table.slots[self.attributes[0]], query, self.unit)
