"""A model with its measures, and the measures and weights that apply to one query."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from likewise_server.cases.schema import Schema
from likewise_server.errors import FailedPrecondition, InvalidArgument, listing, show, suggest
from likewise_server.kernels.arrays import Bools, Floats
from likewise_server.measures.declared import Measures, attributes_of
from likewise_server.measures.embeddings import Embedding
from likewise_server.measures.local import Comparable, asked_of
from likewise_server.measures.measure import Measure
from likewise_server.measures.targets import Target, target_of
from likewise_server.models.mean import Mean
from likewise_server.models.model import AGGREGATIONS, Gaps, Model, normalised, rescaled
from likewise_server.models.scanned import Scanned

_MOST_QUERY_SHAPES = 256


class Part(NamedTuple):
    """One measure that a query uses, with the query's target for it and its rescaled weight."""

    place: int  # the index among the model's measures
    name: str
    measure: Measure
    target: Target
    weight: float


@dataclass(frozen=True)
class Distance:
    """Fitted measures and the model that combines them.

    `chosen` is true if the request gave its own weights in place of the model's.
    """

    schema: Schema
    fitted: Measures  # the schema's measures; the model may replace some in `measures`
    model: Model
    chosen: bool = False
    factors: tuple[float, ...] = ()  # the request's boost for each measure, if it gave any
    has_preferences: bool = True

    @cached_property
    def measures(self) -> Measures:
        return self.model.own_measures(self.fitted)

    @cached_property
    def attributes(self) -> list[str]:
        """Those that the measures read."""
        return [*attributes_of(self.measures)]

    @cached_property
    def measure_ids(self) -> tuple[int, ...]:
        """A cache key that is equal for distances that share the same measure objects."""
        return tuple(map(id, self.measures.values()))

    @cached_property
    def has_fixed_terms(self) -> bool:
        """Whether queries differ only in their values, so the kernel can run them as a batch."""
        has_fixed_form = self.model.kind in AGGREGATIONS or isinstance(self.model, Mean)
        return has_fixed_form and all(map(self.is_fixed, self.measures.values()))

    def is_fixed(self, measure: Measure) -> bool:
        return measure.has_fixed_term and self.schema.types[measure.attributes[0]].is_single

    @cached_property
    def has_embeddings(self) -> bool:
        return any(isinstance(measure, Embedding) for measure in self.fitted.values())

    @cached_property
    def of_likeness(self) -> "Distance":
        """This distance without its preference measures, which rate a case whatever the query."""
        return replace(self, has_preferences=False)

    def with_weights(self, weights: Mapping[str, float]) -> "Distance":
        """Returns the weighted mean with the given weights. An unlisted measure weighs 0."""
        vector = self._by_measure(weights, "weights", default=0.0)
        return Distance(self.schema, self.fitted, Mean(weights=normalised(vector)), chosen=True)

    @property
    def has_learned_solution(self) -> bool:
        """Whether the model has learned to predict what is now the schema's solution."""
        solution = self.schema.solution
        return solution is not None and solution == self.model.learned_solution

    def measurable(self) -> "Distance":
        """Returns a distance that gives real numbers.

        A model that can only order cases is replaced by the weighted mean with the same weights.
        """
        if self.model.has_distance:
            return self
        return replace(self, model=Mean(weights=self.model.weights))

    def between_cases(self) -> "Distance":
        """The distance for comparing two cases, with real numbers and no preference measures."""
        return self.measurable().of_likeness

    def boosted(self, boost: Mapping[str, float]) -> "Distance":
        if not self.model.indexed or not self.model.has_distance:
            raise FailedPrecondition(
                f"A {self.model.kind} model has no weights to boost. Use weights, or another model."
            )
        return replace(self, factors=normalised(self._by_measure(boost, "boost", default=1.0)))

    def parts(self, query: Comparable, include_missing: bool = False) -> list[Part]:
        """The measures for which the query has a value, or with `include_missing` all of them."""
        weights, places = self._shape_of(query, include_missing)
        named, own = [*self.measures.items()], weights.tolist()
        return [
            Part(place, *named[place], target_of(self._asked(named[place][1], query)), own[place])
            for place in places
        ]

    def weights_for(self, query: Comparable, include_missing: bool = False) -> Floats:
        """Each measure's weight in this query. Refuses a query that leaves nothing to compare."""
        return self._shape_of(query, include_missing)[0]

    def weights_of_each(self, present: Bools) -> Floats:
        """`weights_for`, as [query, measure], given which of the `attributes` each query has."""
        if present.all():
            shapes, places = present.T[:1], np.zeros(present.shape[1], np.int64)
        else:
            shapes, places = np.unique(present.T, axis=0, return_inverse=True)
        queries = (dict.fromkeys(compress(self.attributes, shape), 0.0) for shape in shapes)
        return np.array([*map(self.weights_for, queries)])[places.ravel()]

    def measures_with(self, present: Bools) -> Bools:
        """[query, measure]: whether a query has all that the measure reads, given the same."""
        return ~(~present.T @ self._reads)

    @cached_property
    def _reads(self) -> Bools:
        measures = self.measures.values()
        return np.array(
            [[name in each.attributes for each in measures] for name in self.attributes]
        )

    def used_by(self, query: Comparable, include_missing: bool = False) -> list[int]:
        """The places of the measures that make the query's `parts`."""
        return self._shape_of(query, include_missing)[1]

    def _shape_of(self, query: Comparable, include_missing: bool) -> tuple[Floats, list[int]]:
        key = None if include_missing else tuple(query)
        if (shape := self._shapes.get(key)) is None:
            if len(self._shapes) >= _MOST_QUERY_SHAPES:
                self._shapes.clear()
            measures = self.measures.values()
            has = [include_missing or self._asked(m, query) is not None for m in measures]
            shape = self._shapes[key] = (
                self._rescaled(query, has, include_missing),
                [*compress(range(len(has)), has)],
            )
        return shape

    @cached_property
    def _shapes(self) -> dict[tuple[str, ...] | None, tuple[Floats, list[int]]]:
        """Caches the weights and the used measures for each set of query attributes.

        An application asks with the same few sets again and again.
        """
        return {}

    def _asked(self, measure: Measure, query: Comparable) -> Any:
        is_used = self.has_preferences or not measure.is_preference
        return asked_of(measure, query) if is_used else None

    def _rescaled(self, query: Comparable, has: list[bool], include_missing: bool) -> Floats:
        if not any(has):
            raise self._nothing_compared(query)
        used, weights = np.array(has), np.array(self.model.weights)
        if not self.chosen and not include_missing:
            weights = rescaled(weights, used)
        if self.chosen or self.factors:
            weights = weights * (self.factors or 1)
            if not weights[used].any():
                field = "boost" if self.factors else "weights"
                names = listing(compress(self.measures, has))
                raise InvalidArgument(
                    f"{field}: all that the query has would weigh 0: {names}.", field
                )
            weights = rescaled(weights, used)
        return weights

    def totals(self, parts: Sequence[Part], gaps: Gaps) -> Floats:
        if isinstance(self.model, Scanned):
            return self.model.scan(gaps) * self.model.stretch_for([part.place for part in parts])
        weights = np.zeros(len(self.measures))
        weights[[part.place for part in parts]] = [part.weight for part in parts]
        return self.model.distances(gaps.local * (weights > 0), weights)

    def shares(self, places: list[int], weights: Floats, gaps: Gaps) -> Floats:
        """Each measure's share of each case's distance. `places` are the measures in the query."""
        if isinstance(self.model, Scanned):
            return self.model.parts(gaps) * self.model.stretch_for(places)
        return self.model.shares(gaps.local * (weights > 0), weights)

    def _why_ignored(self, names: Iterable[str]) -> str:
        found = [name for name in names if name in self.schema.identifiers]
        remedy = "looks like an identifier; to compare it, give it a measure in the schema"
        return f" ({show(found[0])} {remedy})" if found else ""

    def _nothing_compared(self, query: Comparable) -> InvalidArgument:
        compared = listing(attributes_of(self.measures))
        reason = (
            f"it has only {listing(query)}, which no measure reads" if query else "it has no value"
        )
        reason += self._why_ignored(query)
        for measure in self.measures.values():
            lacking = [name for name in measure.attributes if name not in query]
            if 0 < len(lacking) < len(measure.attributes):
                reason = (
                    f"it has only {listing(query)}, and lacks {listing(lacking)} to go with that"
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
                why = self._why_ignored([name])
                raise InvalidArgument(
                    f"{field}: there is no measure {show(name)}{why}.{hint}", field
                )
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
