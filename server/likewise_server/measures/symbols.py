"""Measures on categories."""

from typing import Any

import numpy as np

from likewise_server.arrays import Floats
from likewise_server.cases.table import Table
from likewise_server.cases.types import UNKNOWN
from likewise_server.measures import terms
from likewise_server.measures.measure import Measure, measure


@measure("equal", types=["category", "boolean", "number", "datetime", UNKNOWN])
class Equal(Measure):
    """0 if the values are equal, else 1.

    >>> Equal().distances("red", ["red", "blue"])
    array([0., 1.])
    """

    def distances(self, query: Any, values: Any) -> Floats:
        return np.array([value != query for value in values], float)

    def paired(self, queries: Any, values: Any) -> Floats:
        return np.array([a != b for a, b in zip(queries, values, strict=True)], float)

    def term(self, query: Any, table: Table) -> terms.Term:
        slot = table.slots[self.attributes[0]]
        if isinstance(query, str):
            query = table.pools[slot].find(query.encode())
        return terms.Term(terms.EQUAL, slot, query)
