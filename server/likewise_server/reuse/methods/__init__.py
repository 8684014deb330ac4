"""The methods of prediction. Each file here registers one."""

from collections.abc import Callable
from typing import TypeVar

from likewise_server.errors import InvalidArgument, show, suggest
from likewise_server.kernels.arrays import Floats
from likewise_server.models.distance import Distance
from likewise_server.reuse.estimates import Estimate, Estimates, WeightedHits
from likewise_server.reuse.neighbours import Neighbours
from likewise_server.runtime.registration import import_members
from likewise_server.search.request import DEFAULT_K


class Method:
    name: str
    needs_numbers = False

    def check(self, distance: Distance) -> None:
        """Raises an error if this method cannot be used with the schema or the model."""
        if self.needs_numbers and not is_numeric(distance):
            solution = show(distance.schema.solution)
            raise InvalidArgument(
                f"The {self.name} needs numbers, which {solution} is not.", "method"
            )

    def weigh(self, neighbours: Neighbours) -> WeightedHits:
        """Gives each hit a weight, and perhaps an adjusted solution."""
        raise NotImplementedError

    def estimate(self, neighbours: Neighbours, weighted: WeightedHits) -> Estimates:
        if weighted.adjusted is None:
            return Estimates.by_vote(weighted.weights, neighbours)
        return Estimates.by_robust_mean(weighted.weights, weighted.adjusted, neighbours)

    def reported(self, estimate: Estimate) -> Estimate:
        """Returns the part of the estimate that is shown to the caller."""
        return estimate

    def weigh_vicinity(self, hits: Neighbours) -> tuple[WeightedHits, Floats | None]:
        """Weighs the first of a vicinity, and returns the adjusted numbers of all of it too."""
        if not hits.source or not is_numeric(hits.distance):
            return (weighted := self.weigh(hits)), weighted.adjusted
        weighted = self.weigh(hits.source[0])
        return weighted.of(hits), weighted.adjusted


METHODS: dict[str, Method] = {}

_M = TypeVar("_M", bound=type[Method])


def method(name: str) -> Callable[[_M], _M]:
    def register(cls: _M) -> _M:
        cls.name, METHODS[name] = name, cls()
        return cls

    return register


def method_for(distance: Distance, name: str = "") -> Method:
    """The method of that name, or the default one under this model."""
    if not name:
        kind = distance.schema.attributes[distance.schema.solution or ""]
        plain = {"number": "mean", "text": "nearest"}.get(kind, "weighted_vote")
        name = "learned" if distance.has_learned_solution else plain
    if name not in METHODS:
        hint = suggest(name, METHODS) or f" The methods are {', '.join(METHODS)}."
        raise InvalidArgument(f"There is no method {show(name)}.{hint}", "method")
    METHODS[name].check(distance)
    return METHODS[name]


def default_k(distance: Distance) -> int:
    return (distance.has_learned_solution and distance.model.learned_k) or DEFAULT_K


def is_numeric(distance: Distance) -> bool:
    return distance.schema.attributes[distance.schema.solution or ""] == "number"


import_members(__name__)
