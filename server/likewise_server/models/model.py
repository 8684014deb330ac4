"""What a model is, and the register of their kinds."""

import json
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self, TypeVar
from weakref import WeakValueDictionary

import numpy as np
from pydantic import BaseModel, ConfigDict, ValidationError

from likewise_server.cases.schema import Schema, describe
from likewise_server.cases.twins import FOLDS
from likewise_server.errors import InvalidArgument, show, suggest
from likewise_server.kernels.arrays import Bools, Floats
from likewise_server.measures import declared
from likewise_server.measures.declared import Measures
from likewise_server.measures.installed import Absent
from likewise_server.measures.measure import Measure, Remaining
from likewise_server.models.forms import Form


class Gaps(NamedTuple):
    """Local distances [case, measure], with 0 for a measure that the query does not use."""

    local: Floats
    signs: Floats  # 1 if the case's number is above the query's, -1 if below, and else 0


class Model(BaseModel):
    """Turns local distances into one distance. Its fields must be plain JSON data.

    In `local[case, measure]` and `weights[measure]`, a measure that the query does not use has
    the distance 0 and the weight 0, and the other weights sum to 1.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    kind: ClassVar[str]
    # If false, it only orders cases, and hits report their rank.
    has_distance: ClassVar[bool] = True
    indexed: ClassVar[bool] = True  # whether it is monotone and has a `form`, as the index needs
    # Cases rank, at least nearly, as by the sum of weight ^ weight_power * linearised(local). That
    # lets a learner of weighted means learn this model's weights.
    weight_power: ClassVar[float] = 1

    weights: tuple[float, ...]
    # For each of the schema's measures, the JSON of a learned measure to use instead, or None.
    replacements: list[dict[str, Any] | None] = []
    # If feedback would make predictions worse, the weights from before it. Predictions then use
    # the base model, or else the schema's aggregation with these weights.
    prediction_weights: tuple[float, ...] = ()

    def distances(self, local: Floats, weights: Floats) -> Floats:
        return self.shares(local, weights).sum(axis=-1)  # type: ignore[no-any-return]

    def shares(self, local: Floats, weights: Floats) -> Floats:
        """Each measure's part of each case's distance."""
        raise NotImplementedError

    def margins(self, near: Gaps, far: Gaps, weights: Floats) -> Floats:
        """Returns a margin for each comparison, above 0 if the model finds the near pair closer."""
        return self.distances(far.local, weights) - self.distances(near.local, weights)

    def form(self, places: Sequence[int]) -> Form:
        """Returns the model's form in the search kernel, for a query that uses `places`."""
        raise NotImplementedError

    def own_measures(self, fitted: Measures) -> Measures:
        """Returns the measures to use: the schema's, except where the model learned a replacement.

        A replacement is ignored once the schema's measure no longer compares the same thing.
        """
        if not self.replacements:
            return fitted
        return {
            name: own if own and own.replaces(measure) else measure
            for (name, measure), own in zip(fitted.items(), self._replacements, strict=True)
        }

    def with_replacements(self, replacements: Sequence[Measure | None]) -> Self:
        stored = replacements_to_json(replacements)
        return self.model_validate({**self.model_dump(), "replacements": stored})

    @cached_property
    def _replacements(self) -> list[Measure | None]:
        return [_measure(json.dumps(own)) if own else None for own in self.replacements]

    @property
    def learned_solution(self) -> str | None:
        """The solution attribute that the model has learned a k and adjustments for, if any."""
        return None

    @property
    def learned_k(self) -> int | None:
        return None

    @property
    def solved_count(self) -> int:
        """The number of solved cases that the model's base model learned from."""
        return 0

    @property
    def adjusted_attributes(self) -> list[str]:
        return []

    @property
    def has_trees(self) -> bool:
        return False

    @property
    def fold_count(self) -> int:
        """How many of the folds of the solved cases can test this model."""
        return FOLDS

    def time_index(self, schema: Schema) -> list[tuple[float, float]]:
        """The market's level at some times in seconds, if the model adjusts for time."""
        return []

    def base_model(self) -> "Model | None":
        """The model as learned from solved cases, before feedback moved its weights, if any."""
        return None

    def fold_models(self) -> "list[Model]":
        """For each fold of the solved cases, the model as learned without it; or one for all."""
        return [self]

    def linearised(self, local: Floats) -> Floats:
        return local

    @property
    def degree(self) -> float:
        """The power to which a local distance is raised before its weight multiplies it."""
        return 1.0

    def with_weights(self, weights: Floats) -> Self:
        return self.model_copy(update={"weights": normalised(weights)})

    def own_growth(self, growth: Floats) -> Floats:
        """Returns `growth` with 1 for each replaced measure, whose scale a refit leaves alone."""
        return np.where([bool(own) for own in self.replacements] or False, 1.0, growth)

    def refitted(self, growth: Floats) -> Self:
        """Returns a model that ranks the same way after each scale is multiplied by `growth`."""
        return self.converted(self.own_growth(growth))

    def converted(self, growth: Floats) -> Self:
        """Does the work of `refitted`, given the result of `own_growth`. Subclasses override it."""
        return self.with_weights(np.array(self.weights) * growth)

    def without_erased(self, remaining: Remaining) -> Self:
        """Returns the model without labels that no remaining case has, or `self` if it has none."""
        return self

    def check(self) -> None:
        """Checks an imported model, raising ValueError or IndexError if its parts do not fit.

        The check is needed because the kernels do not check their array indexes.
        """
        count = len(self.weights)
        if len(self.replacements) not in (0, count):
            raise ValueError("it has replacements for other measures")
        if len(others := self.prediction_weights) not in (0, count) or min(others, default=0) < 0:
            raise ValueError("its weights for predictions are wrong")
        local, weights = np.ones((2, count)), np.array(self.weights)
        with np.errstate(all="ignore"):
            margins = self.margins(Gaps(0 * local, 0 * local), Gaps(local, local), weights)
        if not np.isfinite(margins).all():
            raise ValueError("its distances are not finite")
        if self.indexed:
            self.form(range(count))

    def check_reads(self, schema: Schema) -> None:
        """Checks an imported model, raising ValueError if the schema lacks something it reads."""
        for own in filter(None, self._replacements):
            types = [schema.attributes.get(name) for name in own.attributes]
            if own.needs_fit or not (isinstance(own, Absent) or own.accepts(types)):
                raise ValueError("a learned measure does not suit its attribute")

    def to_json(self) -> dict[str, Any]:
        unused = {
            name for name in ("replacements", "prediction_weights") if not getattr(self, name)
        }
        return {"kind": self.kind, **self.model_dump(mode="json", exclude=unused)}

    def parameters(self) -> dict[str, Any]:
        """The model's JSON without its weights."""
        return {key: value for key, value in self.to_json().items() if key != "weights"}

    @staticmethod
    def from_json(stored: Mapping[str, Any]) -> "Model":
        return MODELS[stored["kind"]].model_validate(
            {key: value for key, value in stored.items() if key != "kind"}
        )


# Search caches tables for each measure object. So model versions with equal learned measures share
# one object, through this mapping from a measure's JSON.
_measures: WeakValueDictionary[str, Measure] = WeakValueDictionary()


def _measure(stored: str) -> Measure:
    known = _measures.get(stored)
    return known or _measures.setdefault(stored, declared.from_json({"": json.loads(stored)})[""])


def replacements_to_json(replacements: Sequence[Measure | None]) -> list[Any]:
    return [own and declared.to_json({"": own})[""] for own in replacements]


def normalised(weights: Floats) -> tuple[float, ...]:
    """Weights that sum to 1; equal ones if all are 0.

    >>> normalised(np.array([3.0, 1.0])), normalised(np.zeros(2))
    ((0.75, 0.25), (0.5, 0.5))
    """
    if not weights.any():
        weights = np.ones(len(weights))
    elif weights.max() > 1e150:
        weights = weights / weights.max()
    return tuple((weights / weights.sum()).tolist())


def rescaled(weights: Floats, used: Bools) -> Floats:
    """The weights of the measures that a query uses, summing to 1; equal ones if all are 0.

    `used` is [measure], or [query, measure].

    >>> rescaled(np.array([0.6, 0.2, 0.2]), np.array([False, True, True]))
    array([0. , 0.5, 0.5])
    """
    own = weights * used
    own = np.where(own.any(axis=-1, keepdims=True), own, used)
    totals = own.sum(axis=-1, keepdims=True)
    return own / np.where(totals > 0, totals, 1)


MODELS: dict[str, type[Model]] = {}

_M = TypeVar("_M", bound=type[Model])


def model(kind: str) -> Callable[[_M], _M]:
    """Registers a model under the name that the store uses."""

    def register(cls: _M) -> _M:
        cls.kind = kind
        MODELS[kind] = cls
        return cls

    return register


AGGREGATIONS = ("mean", "euclidean", "minkowski", "maximum", "minimum")


def declared_model(aggregation: Mapping[str, Any] | str | None, weights: Floats) -> Model:
    """The model that a schema's `aggregation` asks for."""
    given = {**aggregation} if isinstance(aggregation, Mapping) else {"kind": aggregation or "mean"}
    kind = given.pop("kind", "mean")
    if kind not in AGGREGATIONS:
        hint = suggest(str(kind), AGGREGATIONS) or f" The kinds are {', '.join(AGGREGATIONS)}."
        raise InvalidArgument(f"Aggregation: there is no kind {show(kind)}.{hint}", "schema")
    if given.keys() & {"weights", "replacements", "prediction_weights"}:
        raise InvalidArgument("Aggregation: weights belong to measures.", "schema")
    try:
        return MODELS[kind].model_validate({**given, "weights": normalised(weights)})
    except ValidationError as error:
        raise InvalidArgument(f"Aggregation: {describe(error, ['kind', 'p'])}", "schema") from None
