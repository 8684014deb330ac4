"""Measures on categories: equality, an order, or a table."""

import math
from collections import Counter
from collections.abc import Container
from functools import cached_property
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from likewise_server.cases.scalars import caseless
from likewise_server.cases.table import Table
from likewise_server.cases.types import LABELS, UNKNOWN
from likewise_server.errors import show
from likewise_server.kernels.arrays import Floats
from likewise_server.measures import terms
from likewise_server.measures.measure import Label, Measure, NonNegative, Share, measure


@measure("equal", types=[*LABELS, "boolean", "number", "datetime", "set", "sequence", UNKNOWN])
class Equal(Measure):
    """0 if the values are equal, else 1.

    >>> Equal(ignore_case=True).distances("red", ["RED", "blue"])
    array([0., 1.])
    """

    ignore_case: bool = False

    def distances(self, query: Any, values: Any) -> Floats:
        return self.paired([query] * len(values), values)

    def paired(self, queries: Any, values: Any) -> Floats:
        if isinstance(values, np.ndarray):
            return np.not_equal(queries, values).astype(float)  # type: ignore[no-any-return]
        if self.ignore_case:
            queries, values = map(_folded, queries), map(_folded, values)
        return np.array([a != b for a, b in zip(queries, values, strict=True)], float)

    @property
    def has_fixed_term(self) -> bool:
        return not self.ignore_case

    def term(self, query: Any, table: Table) -> terms.Term | None:
        slot = table.slots[self.attributes[0]]
        if type(query) is str and not self.ignore_case:
            return terms.Term(terms.EQUAL, slot, table.composed.pools[slot].find(query.encode()))
        return terms.Term(terms.EQUAL, slot, query) if type(query) is float else None


def _folded(value: Any) -> Any:
    return caseless(value) if isinstance(value, str) else value


class OnSymbols(Measure):
    """A measure on categories that it lists, such as in an order, a table or a tree.

    Equal values are at distance 0. A pair that the measure does not know is at the distance
    `default`.
    """

    tabulated_up_to: ClassVar[float] = math.inf

    default: NonNegative = 1.0

    def between(self, query: str, case: str) -> float | None:
        """The distance between two different values, or None if the measure does not know
        the pair.
        """
        raise NotImplementedError

    def known(self) -> tuple[str, Container[str]]:
        """The name of the parameter that lists the values, such as "order", and the
        listed values.
        """
        raise NotImplementedError

    def distances(self, query: str, values: list[str]) -> Floats:
        known = [0.0 if value == query else self.between(query, value) for value in values]
        return np.array([self.default if distance is None else distance for distance in known])


@measure("ordinal", types=["ordinal", "category"])
class Ordinal(OnSymbols):
    """The gap in position over the greatest gap; with `cyclic`, the shorter way round.

    >>> Ordinal(order=["poor", "fair", "good"]).distances("poor", ["fair", "good", "mint"])
    array([0.5, 1. , 1. ])
    """

    order: Annotated[list[Label], Field(min_length=2)]
    cyclic: bool = False

    @model_validator(mode="after")
    def _each_once(self) -> Self:
        value, count = Counter(self.order).most_common(1)[0]
        if count > 1:
            raise ValueError(f"the order has {show(value)} twice")
        return self

    @cached_property
    def _places(self) -> dict[str, int]:
        return {value: place for place, value in enumerate(self.order)}

    def known(self) -> tuple[str, Container[str]]:
        return "order", self._places

    def between(self, query: str, case: str) -> float | None:
        if query not in self._places or case not in self._places:
            return None
        gap, count = abs(self._places[query] - self._places[case]), len(self.order)
        return min(gap, count - gap) / (count // 2) if self.cyclic else gap / (count - 1)


@measure("table", types=["category", "ordinal"])
class Lookup(OnSymbols):
    """A distance, or a similarity, for each query value and case value that are listed.

    >>> fuels = Lookup(table={"gas": {"diesel": 0.3}})
    >>> fuels.distances("diesel", ["gas", "diesel", "electric"])
    array([0.3, 0. , 1. ])
    """

    table: dict[Label, dict[Label, NonNegative]] = {}
    similarities: dict[Label, dict[Label, Share]] = {}
    # If set, a pair that is listed in only one direction has the same distance in the other.
    symmetric: bool = True

    @model_validator(mode="after")
    def _one_table(self) -> Self:
        if bool(self.table) == bool(self.similarities):
            raise ValueError("give either table, of distances, or similarities")
        for (query, case), distance in self._pairs.items():
            if query == case and distance:
                raise ValueError(f"{show(query)} must be at the distance 0 from itself")
        return self

    @cached_property
    def _pairs(self) -> dict[tuple[str, str], float]:
        listed = {
            (query, case): number if self.table else 1 - number
            for query, row in (self.table or self.similarities).items()
            for case, number in row.items()
        }
        mirrored = {(case, query): distance for (query, case), distance in listed.items()}
        return mirrored | listed if self.symmetric else listed

    def known(self) -> tuple[str, Container[str]]:
        return "table", self._values

    @cached_property
    def _values(self) -> set[str]:
        rows = self.table or self.similarities
        return {*rows}.union(*rows.values())

    def between(self, query: str, case: str) -> float | None:
        return self._pairs.get((query, case))
