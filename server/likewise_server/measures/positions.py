"""Measures that give each value a position on a line. The learner `solutions` makes them."""

from functools import cached_property
from itertools import pairwise
from typing import Annotated, ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from likewise_server.cases.table import Table
from likewise_server.kernels.arrays import Floats
from likewise_server.measures import curves, terms
from likewise_server.measures.measure import Label, Measure, NonNegative, Remaining, measure

Moderate = Annotated[float, Field(ge=-terms.FARTHEST, le=terms.FARTHEST, strict=True)]


@measure("positions", types=["category", "ordinal"])
class Positions(Measure):
    """For different values, `least` plus the gap between their positions. An unlisted one is at 0.

    >>> quality = Positions(positions={"poor": -1, "good": 0.5, "fine": 0.75}, least=0.25)
    >>> quality.distances("good", ["good", "fine", "poor", "odd"])
    array([0.  , 0.5 , 1.75, 0.75])
    """

    tabulated_up_to: ClassVar[float] = np.inf

    positions: dict[Label, Moderate]
    least: NonNegative = 0.0

    @property
    def has_fixed_term(self) -> bool:
        return True

    def distances(self, query: str, values: list[str]) -> Floats:
        own, position = self.positions.get(query, 0.0), self.positions.get
        return np.array(
            [0.0 if v == query else self.least + abs(position(v, 0.0) - own) for v in values]
        )

    def without_erased(self, remaining: Remaining) -> Self:
        kept = {
            v: at for v, at in self.positions.items() if remaining.has_label(self.attributes[0], v)
        }
        return self if kept == self.positions else self.model_copy(update={"positions": kept})


@measure("piecewise", types=["number", "datetime"])
class Piecewise(Measure):
    """The gap between two numbers' positions on a rising line through the `points`.

    >>> age = Piecewise(points=[(0, 0), (10, 1), (50, 2)])
    >>> age.distances(10, np.array([0.0, 30.0, 90.0]))
    array([1. , 0.5, 2. ])
    """

    points: Annotated[list[tuple[Moderate, Moderate]], Field(min_length=2)]

    @model_validator(mode="after")
    def _rising(self) -> Self:
        if not all(0 < d - b < (c - a) * 1e200 for (a, b), (c, d) in pairwise(self.points)):
            raise ValueError("points should be [value, position], and both should rise")
        return self

    @cached_property
    def _line(self) -> Floats:
        return np.array(self.points).T.ravel()

    @property
    def is_bounded(self) -> bool:
        return False

    @property
    def has_fixed_term(self) -> bool:
        return True

    def distances(self, query: float | Floats, values: Floats) -> Floats:
        return np.abs(self._positions(values) - self._positions(query))

    def paired(self, queries: Floats, values: Floats) -> Floats:
        return self.distances(queries, values)

    def term(self, query: float, table: Table) -> terms.Term:
        slot, position = table.slots[self.attributes[0]], curves.position(self._line, query)
        return terms.Term(terms.PIECEWISE, slot, query, position, self._line)

    def _positions(self, values: float | Floats) -> Floats:
        return curves.positions(self._line, np.array(values, float, ndmin=1))
