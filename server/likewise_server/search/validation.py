"""Checks a search's options, and puts them in the form that the later steps read."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from likewise_server.cases.filters import Filter, compile_filter
from likewise_server.cases.schema import Schema
from likewise_server.errors import InvalidArgument, show
from likewise_server.kernels.arrays import Floats, Ints
from likewise_server.measures.local import Comparable
from likewise_server.measures.vectors import OnVectors
from likewise_server.models.distance import Distance, Part
from likewise_server.runtime.limits import Limits
from likewise_server.search.index.cases import Cases
from likewise_server.search.penalties import Penalties
from likewise_server.search.request import (
    DEFAULT_K,
    FIRST_PAGE,
    Examples,
    Options,
    Snapshot,
)
from likewise_server.search.rules import Rule, rules_of


class Anchor(NamedTuple):
    """A point from which distances are measured: a query's values, or one of its examples."""

    given: Mapping[str, Any]  # the values as the user wrote them, for explanations
    values: Comparable
    # The weight of each measure. They sum to 1, and a measure that is not used weighs 0.
    weights: Floats
    include_missing: bool  # see `Query`


class CheckedQuery(NamedTuple):
    anchors: Sequence[Anchor]  # A case's distance is the mean of its distances from these.
    unlike: Sequence[Anchor] = ()
    left_out: Sequence[int] = ()  # the positions of the cases that must not be hits
    examples: Examples = {}
    # For each anchor and rule in turn, the value that the rule goes by, and a place's longitude.
    ruled: Sequence[tuple[float, float]] = ()


class CheckedRequest(NamedTuple):
    """A search's checked options, without its queries, so that many calls can share them."""

    name: str
    cases: Cases
    distance: Distance  # with the options' weights and boost
    example_attributes: frozenset[str] | None
    options: Options
    k: int
    radius: float
    where: Filter | None
    rules: Sequence[Rule]
    after: tuple[float, int]  # a `Rank` as a plain tuple, which is what the kernel takes
    limits: Limits | None  # None for the searches that the server makes for itself
    replies_with_hits: bool = True
    penalties: Penalties | None = None

    @property
    def wants_all(self) -> bool:
        """Whether it asks for all cases within the radius, so that `k` is only a limit."""
        return self.options.k is None and self.options.radius is not None

    def parts(self, anchor: Anchor) -> list[Part]:
        return self.distance.parts(anchor.values, anchor.include_missing)

    def anchor(self, given: Mapping[str, Any], include_missing: bool = False) -> Anchor:
        values = self.distance.schema.comparable(given)
        weights = self.distance.weights_for(values, include_missing)
        return Anchor(given, values, weights, include_missing)

    def may_be_approximate(self, query: CheckedQuery) -> bool:
        parts = (part for anchor in query.anchors for part in self.parts(anchor))
        return any(part.weight and isinstance(part.measure, OnVectors) for part in parts)

    def without_hits(self) -> "CheckedRequest":
        """The same search for a reply that leaves the hits out."""
        return self._replace(options=self.options._replace(explain=False), replies_with_hits=False)

    def check_hit_count(self, count: int) -> None:
        if self.limits and self.replies_with_hits:
            self.limits.check("reply_hits", count, "The reply would have {} or more hits")


def check_options(options: Options, limits: Limits | None = None) -> None:
    """Checks all that needs no case base."""
    k, radius = options.k, options.radius
    if k is not None and k < 1:
        raise InvalidArgument(f"k is {k}, but it must be at least 1.", "k")
    if radius is not None and not 0 <= radius < math.inf:
        raise InvalidArgument(f"radius is {radius}, but it must be finite and 0 or more.", "radius")
    if not 0 <= options.diversity <= 1:
        raise InvalidArgument(
            f"diversity is {options.diversity}, but it must be from 0 to 1.", "diversity"
        )
    if (novelty := options.max_novelty) is not None and not 0 <= novelty <= 1:
        raise InvalidArgument(
            f"max_novelty is {novelty}, but it must be from 0 to 1, as 0.8 is.", "max_novelty"
        )
    if limits:
        limits.check("k", k or 0, "k is {}")


def checked_request(snapshot: Snapshot, options: Options, limits: Limits | None) -> CheckedRequest:
    (name, cases, distance, attributes), where = snapshot, options.where
    if where is not None and not callable(where):
        where = compile_filter(where, distance.schema)
    if options.exclude:
        where = _without(cases.positions_of(options.exclude, name, "exclude"), where, cases)
    check_options(options, limits)
    if options.distinct is not None:
        _check_distinct(distance.schema, options.distinct)
    if options.weights is not None:
        distance = distance.with_weights(options.weights)
    if options.boost:
        distance = distance.boosted(options.boost)
    if options.radius is None:
        k, radius = options.k or DEFAULT_K, math.inf
    else:
        most = limits.range_hits if limits else cases.count
        k, radius = options.k or most, float(options.radius)
    has_rules, after = options.earlier or options.within, (*(options.after or FIRST_PAGE),)
    rules = rules_of(options.earlier, options.within, distance) if has_rules else ()
    return CheckedRequest(
        name, cases, distance, attributes, options, k, radius, where, rules, after, limits
    )


def _without(positions: Ints, where: Filter | None, cases: Cases) -> Filter:
    is_kept = cases.passing(~cases.marked(positions))
    return (lambda table: is_kept(table) & where(table)) if where else is_kept


def _check_distinct(schema: Schema, name: str) -> None:
    attribute_type = schema.type_of(name, "distinct", "distinct")
    if not attribute_type.is_single:
        raise InvalidArgument(
            f"distinct needs single values, but {show(name)} is a {attribute_type.name}.",
            "distinct",
        )
