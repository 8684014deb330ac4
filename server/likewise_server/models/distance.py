"""A whole distance, and what is left of it for one query."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from likewise_server.arrays import Floats
from likewise_server.cases.schema import Schema
from likewise_server.errors import FailedPrecondition, InvalidArgument, listing, show, suggest
from likewise_server.measures.declared import Measures
from likewise_server.measures.local import Comparable, value_of
from likewise_server.measures.measure import Measure
from likewise_server.models.forms import Form
from likewise_server.models.mean import Mean
from likewise_server.models.model import AGGREGATIONS, Gaps, Model, normalised
from likewise_server.models.scanned import Scanned


class Part(NamedTuple):
    """A measure that a query uses: the query's value for it, and its rescaled weight."""

    place: int  # among the model's measures
    name: str
    measure: Measure
    query: Any
    weight: float


class Plain(NamedTuple):
    form: Form
    weights: Floats
    pooled: list[bool]


@dataclass(frozen=True)
class Distance:
    """Fitted measures and the model over them. `chosen` marks a request's own weights."""

    schema: Schema
    measures: Measures
    model: Model
    chosen: bool = False
    factors: tuple[float, ...] = ()  # a request's boost

    @cached_property
    def plain(self) -> "Plain | None":
        """What the short way to the kernel needs, if this distance can take it."""
        model, measures = self.model, self.measures.values()
        if not measures or model.kind not in AGGREGATIONS or not all(m.is_plain for m in measures):
            return None
        types = [self.schema.types[measure.attributes[0]] for measure in measures]
        if any(each.unpack not in (None, bytes.decode) for each in types):
            return None
        weights = np.array(model.weights) * (self.factors or 1)
        return Plain(model.form([]), weights, [each.unpack is not None for each in types])

    def with_weights(self, weights: Mapping[str, float]) -> "Distance":
        """The weighted mean with those weights, and 0 for the measures left out."""
        vector = self._by_measure(weights, "weights", default=0.0)
        return Distance(self.schema, self.measures, Mean(weights=normalised(vector)), chosen=True)

    def boosted(self, boost: Mapping[str, float]) -> "Distance":
        if not self.model.indexed or not self.model.has_distance:
            raise FailedPrecondition(
                f"A {self.model.kind} model has no weights to boost. Use weights, or another model."
            )
        return replace(self, factors=normalised(self._by_measure(boost, "boost", default=1.0)))

    def parts(self, query: Comparable) -> list[Part]:
        """The measures for which the query has a value, with weights that sum to 1."""
        used = [
            (place, name, measure, value)
            for place, (name, measure) in enumerate(self.measures.items())
            if (value := value_of(measure, query)) is not None
        ]
        if not used:
            raise self._nothing_compared(query)
        weights = [self.model.weights[part[0]] for part in used]
        if not any(weights) and not self.chosen:
            weights = [1.0] * len(used)
        if self.factors:
            weights = [w * self.factors[part[0]] for w, part in zip(weights, used, strict=True)]
        total = sum(weights)
        if not total:
            field = "boost" if self.factors else "weights"
            names = listing(part[1] for part in used)
            raise InvalidArgument(f"{field}: all that the query has would weigh 0: {names}.", field)
        return [Part(*part, weight / total) for part, weight in zip(used, weights, strict=True)]

    def every_part(self) -> list[Part]:
        """For pairs of cases, which use all the measures and have no query."""
        pairs = zip(self.measures.items(), self.model.weights, strict=True)
        return [Part(place, *named, None, weight) for place, (named, weight) in enumerate(pairs)]

    def totals(self, parts: Sequence[Part], gaps: Gaps) -> Floats:
        if isinstance(self.model, Scanned):
            return self.model.scan(gaps) * self.model.stretch_for([part.place for part in parts])
        weights = self._weights(parts)
        return self.model.distances(gaps.local * (weights > 0), weights)

    def shares(self, parts: Sequence[Part], gaps: Gaps) -> Floats:
        """Each measure's share of each case's distance."""
        if isinstance(self.model, Scanned):
            return self.model.parts(gaps) * self.model.stretch_for([part.place for part in parts])
        weights = self._weights(parts)
        return self.model.shares(gaps.local * (weights > 0), weights)

    def _weights(self, parts: Sequence[Part]) -> Floats:
        weights = np.zeros(len(self.measures))
        weights[[part.place for part in parts]] = [part.weight for part in parts]
        return weights

    def _nothing_compared(self, query: Comparable) -> InvalidArgument:
        compared = listing(a for measure in self.measures.values() for a in measure.attributes)
        reason = (
            f"it has only {listing(query)}, which no measure reads" if query else "it has no value"
        )
        if self.schema.solution in query:
            reason += f" ({show(self.schema.solution)} is the solution)"
        return InvalidArgument(
            f"The query is empty: {reason}. The compared attributes are {compared or 'none'}.",
            "query",
        )

    def _by_measure(self, given: Mapping[str, float], field: str, default: float) -> Floats:
        for name, number in given.items():
            if name not in self.measures:
                hint = suggest(name, self.measures)
                if name in self.schema.attributes:
                    hint = f" It is an attribute; the measures are {listing(self.measures)}."
                raise InvalidArgument(f"{field}: there is no measure {show(name)}.{hint}", field)
            if not 0 <= number < math.inf:
                raise InvalidArgument(
                    f"{field}: {show(name)} has {show(number)}, but it must be finite and not "
                    "negative.",
                    field,
                )
        numbers = np.array([given.get(name, default) for name in self.measures], float)
        if not numbers.any():
            raise InvalidArgument(f"{field}: the weights are all 0. One must be above 0.", field)
        return numbers
