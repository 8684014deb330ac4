"""Measures on numbers and datetimes."""

from functools import cached_property
from itertools import pairwise
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import BeforeValidator, model_validator

from likewise_server.cases.table import Table
from likewise_server.kernels.arrays import Floats
from likewise_server.measures import curves, terms
from likewise_server.measures.measure import Measure, NonNegative, Parameters, Positive, measure
from likewise_server.measures.scales import WILD, Scaled, seconds, typical_gap, without_wild

_TYPES = ["number", "datetime"]


class _OnGaps(Scaled):
    wild: ClassVar[float] = WILD

    def paired(self, queries: Any, values: Any) -> Floats:
        return self.distances(np.asarray(queries), np.asarray(values))

    def spread(self, values: Floats) -> float:
        # Sort here, so that neither `without_wild` nor `typical_gap` has to.
        values = without_wild(np.sort(values), self.wild)
        if self.scale == "range":
            return float(values.max()) - float(values.min())
        return typical_gap(values)


@measure("linear", types=_TYPES)
class Linear(_OnGaps):
    """|query - case| / scale, not clipped.

    >>> Linear(scale=20).distances(-20, np.array([-20.0, -15.0, -45.0]))
    array([0.  , 0.25, 1.25])
    """

    signed: ClassVar[bool] = True

    def distances(self, query: float | Floats, values: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.abs(values - query) / self.divisor

    @property
    def has_fixed_term(self) -> bool:
        return True

    def term(self, query: float, table: Table) -> terms.Term:
        return terms.Term(terms.LINEAR, table.slots[self.attributes[0]], query, self.divisor)


class Shape(Parameters):
    """One side of a curve, as a function of t = gap / scale / width."""

    kind: Literal[
        "linear", "constant", "step", "exponential", "sigmoid", "polynomial", "smooth", "points"
    ]
    width: Positive = 1.0
    value: NonNegative = 0.0  # Only for the constant shape.
    steepness: Positive = 5.0  # Only for the sigmoid shape.
    power: Positive = 1.0  # Only for the polynomial shape.
    # Only for the points shape: pairs of t and the distance at t.
    points: list[tuple[NonNegative, NonNegative]] = []

    @model_validator(mode="before")
    @classmethod
    def _named(cls, given: Any) -> Any:
        return {"kind": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _suits_its_kind(self) -> Self:
        owners = {"value": "constant", "steepness": "sigmoid", "power": "polynomial"}
        for field, owner in {**owners, "points": "points"}.items():
            if self.kind != owner and getattr(self, field) != Shape.model_fields[field].default:
                raise ValueError(f"only the {owner} shape takes {field}")
        gaps = [gap for gap, _ in self.points]
        if self.kind == "points" and not (gaps and all(a < b for a, b in pairwise(gaps))):
            raise ValueError("points should be one or more [gap, distance], by rising gap")
        return self

    def packed(self) -> list[float]:
        parameter = {"constant": self.value, "sigmoid": self.steepness, "polynomial": self.power}
        head = [curves.SHAPES.index(self.kind), self.width, parameter.get(self.kind, 1.0)]
        return [*head, len(self.points), *(p[0] for p in self.points), *(p[1] for p in self.points)]


def _packed(below: list[float], above: list[float], period: float | None = None) -> Floats:
    return np.array([period or 0.0, 2 + len(below), *below, *above], float)


@measure("curve", types=_TYPES)
class Curve(_OnGaps):
    """A shape of the gap, which may differ for a case below the query and one above it.

    >>> more_is_better = Curve(scale=10, below="linear", above="constant")
    >>> more_is_better.distances(50, np.array([45.0, 50.0, 80.0]))
    array([0.5, 0. , 0. ])
    """

    # Stricter than for `Linear`, because a shape may square a small gap and lose it to rounding
    # sooner.
    wild: ClassVar[float] = WILD / 100

    shape: Shape = Shape(kind="linear")
    below: Shape | None = None
    above: Shape | None = None
    relative: bool = False  # If set, the gap is |case / query - 1|.
    period: Annotated[Positive, BeforeValidator(seconds)] | None = None
    # If set, gaps are measured from this value and not from the query's.
    ideal: float | Literal["min", "max"] | None = None
    # If set, the ideal counts even in a query that has no value for the attribute.
    always: bool = False

    @model_validator(mode="after")
    def _one_kind_of_gap(self) -> Self:
        if self.relative and self.period:
            raise ValueError("a curve cannot be both relative and periodic")
        if self.always and self.ideal is None:
            raise ValueError("always needs an ideal")
        return self

    def in_place_of(self, asked: Any) -> Any:
        counts = isinstance(self.ideal, float) and (self.always or asked is not None)
        return self.ideal if counts else asked

    @property
    def cycle(self) -> float | None:
        return self.period

    @cached_property
    def _parameters(self) -> Floats:
        below, above = self.below or self.shape, self.above or self.shape
        return _packed(below.packed(), above.packed(), self.period)

    def distances(self, query: float | Floats, values: Floats) -> Floats:
        query = self.in_place_of(query)
        with np.errstate(over="ignore"):
            scales = np.full(len(values), self._scale_at(query))
            return curves.curve_distances(self._parameters, values - query, scales)

    @property
    def has_fixed_term(self) -> bool:
        return not self.relative and self.ideal is None

    def term(self, query: float, table: Table) -> terms.Term:
        query = self.in_place_of(query)
        slot, scale = table.slots[self.attributes[0]], float(self._scale_at(query))
        return terms.Term(terms.CURVE, slot, query, scale, self._parameters)

    def _scale_at(self, query: float | Floats) -> float | Floats:
        if not self.relative:
            return self.divisor
        return np.clip(self.divisor * np.abs(query), 1e-300, 1e300)

    def spread(self, values: Floats) -> float:
        # Use the greatest or the mean gap of values that are spread evenly over the period.
        if self.period and values.min() < values.max():
            return self.period / (2 if self.scale == "range" else 4)
        return 1.0 if self.relative else super().spread(values)

    @property
    def needs_fit(self) -> bool:
        return isinstance(self.scale, str) or isinstance(self.ideal, str)

    def fit(self, values: Floats) -> Self:
        fitted = super().fit(values)
        if isinstance(self.ideal, str) and len(values) and values.min() < values.max():
            values = without_wild(values, self.wild)
            # A later case may lie beyond today's least or greatest value. That side of the curve is
            # made flat, so that such a case is not penalised.
            end, side = (values.min(), "below") if self.ideal == "min" else (values.max(), "above")
            return fitted.changed(ideal=float(end), **{side: "constant"})
        return fitted

    @property
    def unit(self) -> float | None:
        sides = (self.below or self.shape, self.above or self.shape)
        straight = all(s.kind in ("linear", "constant") and not s.value for s in sides)
        return self.divisor if straight else None


@measure("threshold", types=_TYPES)
class Threshold(Measure):
    """0 within `tolerance` of the query, 1 beyond it.

    >>> Threshold(tolerance=5).distances(100, np.array([97.0, 105.0, 106.0]))
    array([0., 0., 1.])
    """

    tolerance: Annotated[NonNegative, BeforeValidator(seconds)]

    def distances(self, query: float | Floats, values: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return (np.abs(values - query) > self.tolerance).astype(float)

    def paired(self, queries: Floats, values: Floats) -> Floats:
        return self.distances(queries, values)

    def term(self, query: float, table: Table) -> terms.Term:
        side = [curves.STEP, 1.0, self.tolerance, 0]
        slot = table.slots[self.attributes[0]]
        return terms.Term(terms.CURVE, slot, query, 1.0, _packed(side, side))
