"""A whole distance, and what is left of it for one query."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from likewise_server.arrays import Floats
from likewise_server.cases.schema import Schema
from likewise_server.errors import InvalidArgument, show, suggest
from likewise_server.measures.declared import Measures
from likewise_server.measures.local import Comparable, value_of
from likewise_server.measures.measure import Measure
from likewise_server.models.mean import Mean
from likewise_server.models.model import Model, normalised


class Part(NamedTuple):
    """A measure that a query uses: the query's value for it, and its rescaled weight."""

    name: str
    measure: Measure
    query: Any
    weight: float


@dataclass(frozen=True)
class Distance:
    """Fitted measures and the model over them. `chosen` marks a request's own weights."""

    schema: Schema
    measures: Measures
    model: Model
    chosen: bool = False

    def with_weights(self, weights: Mapping[str, float]) -> "Distance":
        """The weighted mean with those weights, and 0 for the measures left out."""
        vector = self._by_measure(weights, "weights", default=0.0)
        if not vector.any():
            raise InvalidArgument("The weights are all 0. At least one must be above 0.", "weights")
        return Distance(self.schema, self.measures, Mean(weights=normalised(vector)), chosen=True)

    def boosted(self, boost: Mapping[str, float]) -> "Distance":
        factors = self._by_measure(boost, "boost", default=1.0)
        if not factors.any():
            raise InvalidArgument("The boost makes every weight 0.", "boost")
        model = self.model.with_weights(np.array(self.model.weights) * factors)
        return Distance(self.schema, self.measures, model, self.chosen)

    def parts(self, query: Comparable) -> list[Part]:
        """The measures for which the query has a value, with weights that sum to 1."""
        used = [
            (name, measure, value, weight)
            for (name, measure), weight in zip(
                self.measures.items(), self.model.weights, strict=True
            )
            if (value := value_of(measure, query)) is not None
        ]
        if not used:
            compared = [a for measure in self.measures.values() for a in measure.attributes]
            raise InvalidArgument(
                "The query is empty: it has no value for a compared attribute. Those are "
                f"{show(list(dict.fromkeys(compared)))}.",
                "query",
            )
        total = sum([weight for _, _, _, weight in used])
        if total > 0:
            return [Part(name, measure, v, weight / total) for name, measure, v, weight in used]
        if self.chosen:
            raise InvalidArgument(
                f"The weights are 0 for all that the query has: {show([u[0] for u in used])}.",
                "weights",
            )
        return [Part(name, measure, value, 1 / len(used)) for name, measure, value, _ in used]

    def _by_measure(self, given: Mapping[str, float], field: str, default: float) -> Floats:
        for name, number in given.items():
            if name not in self.measures:
                hint = suggest(name, self.measures)
                if name in self.schema.attributes:
                    hint = f" It is an attribute; the measures are {show(list(self.measures))}."
                raise InvalidArgument(f"{field}: there is no measure {show(name)}.{hint}", field)
            if not 0 <= number < math.inf:
                raise InvalidArgument(
                    f"{field}: {show(name)} has {show(number)}, but it must be finite and not "
                    "negative.",
                    field,
                )
        return np.array([given.get(name, default) for name in self.measures], float)
