"""A measure inside another: on a set's items, or on a graph's labels."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
from pydantic import RootModel, ValidationError, model_validator

from likewise_server.cases.schema import describe
from likewise_server.errors import show, suggest
from likewise_server.kernels.arrays import Floats
from likewise_server.measures.measure import MEASURES, Aligning, Measure
from likewise_server.measures.runs import distances_in_runs
from likewise_server.runtime.pacing import paced

# For a query item with fewer characters, `distances_in_runs` would cost more than the distances.
_SHORT_ITEM = 100


class Inner(RootModel[dict[str, Any] | str]):
    """The declaration of an inner measure: any measure on categories, or one on numbers.

    An inner measure is never fitted, so its scale must be given as a number.
    """

    @model_validator(mode="after")
    def _valid(self) -> Self:
        if self._measure.needs_fit:
            raise ValueError("an inner measure is not fitted, so give it a number as its scale")
        return self

    @cached_property
    def _measure(self) -> Measure:
        parameters = {"kind": self.root} if isinstance(self.root, str) else dict(self.root)
        kind = str(parameters.pop("kind", ""))
        kinds = {
            k: m for k, m in MEASURES.items() if m.accepts(["category"]) or m.accepts(["number"])
        }
        if kind not in kinds:
            raise ValueError(f"{show(kind)} is no measure on single values.{suggest(kind, kinds)}")
        try:
            return kinds[kind].model_validate(parameters)
        except ValidationError as error:
            raise ValueError(describe(error, kinds[kind].model_fields).rstrip(".")) from None

    def matrix(self, queries: Sequence[Any], cases: Sequence[Any]) -> Floats:
        """The distances as a matrix [query, case], capped at 1.

        Under a measure on numbers, an item that is not a number is at 0 from an equal item and at 1
        from any other.
        """
        costs = np.array([[query != case for case in cases] for query in paced(queries)], float)
        costs = costs.reshape(len(queries), len(cases))
        if self._measure.accepts(["category"]):
            known, values = np.arange(len(cases)), [str(case) for case in cases]
            readable: list[Any] = [str(query) for query in queries]
        else:
            numbers = np.array([_number(case) for case in cases])
            known = np.flatnonzero(~np.isnan(numbers))
            values, readable = numbers[known], [_number(query) for query in queries]  # type: ignore[assignment]
        for row, query in enumerate(paced(readable)):
            if query == query and len(known):
                costs[row, known] = np.minimum(self._distances(query, values), 1)
        return costs

    def _distances(self, query: Any, values: Any) -> Floats:
        measure = self._measure
        if not isinstance(measure, Aligning) or len(query) < _SHORT_ITEM:
            return measure.distances(query, values)
        return distances_in_runs(measure, query, values)


def _number(item: Any) -> float:
    try:
        return float(item) if math.isfinite(float(item)) else math.nan
    except ValueError:
        return math.nan
