"""The base classes of measures, and the registry of their kinds."""

from collections.abc import Callable, Collection, Sequence
from itertools import groupby
from typing import Annotated, Any, ClassVar, Protocol, Self, TypeVar

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from likewise_server.cases.scalars import UnfitValue
from likewise_server.cases.strings import Strings
from likewise_server.cases.structures import label
from likewise_server.cases.table import Table
from likewise_server.errors import InvalidArgument
from likewise_server.kernels.arrays import Floats, Ints
from likewise_server.measures.terms import FARTHEST, SET_SIZE, Term


def _label(value: Any) -> str:
    try:
        return label(value)
    except UnfitValue:
        raise ValueError("it should be text or a number") from None


# The fields that fitting or learning sets. Users do not write them in a schema.
FITTED_STATE = ("corpus", "resolved", "projection")

NonNegative = Annotated[float, Field(ge=0, le=FARTHEST, strict=True)]
Positive = Annotated[float, Field(gt=0, strict=True)]
Share = Annotated[float, Field(ge=0, le=1, strict=True)]
Label = Annotated[str, BeforeValidator(_label)]


class Remaining(Protocol):
    """Answers questions about the cases that remain after an erasure."""

    def has_label(self, attribute: str, label: str) -> bool: ...


class Parameters(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Measure(Parameters):
    """A local distance. Its fields are its parameters, and must be plain JSON data.

    `values` never holds a missing value. It is a float array for numbers, booleans and datetimes
    (in seconds), and a list for the other types.
    """

    kind: ClassVar[str]
    # Whether the distance is the size of a difference, so that a case lies above or below a query.
    signed: ClassVar[bool] = False
    types: ClassVar[tuple[str, ...]]
    # If an attribute has at most this many distinct values, a query computes the distance to all of
    # them at once. With more, it computes distances only for the cases that the other measures
    # cannot rule out. A slow measure sets this to 0.
    tabulated_up_to: ClassVar[float] = SET_SIZE

    attributes: tuple[str, ...] = ()
    weight: NonNegative = 1.0
    missing: NonNegative = 1.0

    @classmethod
    def accepts(cls, types: Sequence[str | None]) -> bool:
        """Whether the measure can read attributes of these types.

        A measure that reads several attributes gets each case's values as one tuple.
        """
        return len(types) == 1 and types[0] in cls.types

    def distances(self, query: Any, values: Any) -> Floats:
        """The distance from the query to each value."""
        raise NotImplementedError

    def paired(self, queries: Any, values: Any) -> Floats:
        """The distance from `queries[i]` to `values[i]` for each i."""
        distances, start = np.empty(len(values)), 0
        # Consecutive pairs that share a query object need only one call of `distances`.
        for _, (query, *repeats) in groupby(list(queries), id):
            run = slice(start, start := start + 1 + len(repeats))
            distances[run] = self.distances(query, values[run])
        return distances

    def pooled(self, query: Any, pool: Strings, unpack: Callable[[bytes], Any], at: Ints) -> Floats:
        """The distance from the query to the stored values at the positions `at` of their pool."""
        return self.distances(query, [unpack(item) for item in pool.items(at.tolist())])

    @property
    def needs_fit(self) -> bool:
        """Whether the measure still has to compute some state, such as a scale, from the cases."""
        return False

    def fit(self, values: Any) -> Self:
        """Returns a copy with its state computed from the values, or self if they are not
        enough.
        """
        return self

    def succeeding(self, earlier: "Measure") -> Self:
        """Called before a refit.

        Returns a copy with any state to keep from `earlier`, the previous fit.
        """
        return self

    def replaces(self, measure: "Measure") -> bool:
        """Whether this learned measure is still a valid replacement for the schema's `measure`."""
        return self.attributes == measure.attributes

    def without_erased(self, remaining: Remaining) -> Self:
        """Called on a learned measure after an erasure, to drop the labels that no case has any
        more.

        Returns a copy, or self if there is nothing to drop.
        """
        return self

    def without_words(self, words: Collection[str]) -> Self:
        """Returns a copy whose fitted state lacks the given words, or self if it has none
        of them.
        """
        return self

    def declaration(self) -> dict[str, Any]:
        """The parameters with which a schema would declare this learned measure."""
        return self.model_dump(mode="json", exclude={"weight"})

    def changed(self, **fields: Any) -> Self:
        return self.model_validate({**self.model_dump(), **fields})

    @property
    def unit(self) -> float | None:
        """The gap that gives a distance of 1, or None if distances are not proportional to gaps."""
        return None

    def in_place_of(self, asked: Any) -> Any:
        """The value to measure from when a query gives `asked`, which is None if it gives no value.

        A measure with an ideal value returns that ideal. A result of None means that the measure
        does not count.
        """
        return asked

    @property
    def is_preference(self) -> bool:
        """Whether the measure scores every query's cases against an ideal, whatever the
        query says.
        """
        return self.in_place_of(None) is not None

    @property
    def cycle(self) -> float | None:
        """The period after which numbers repeat, such as 360 for angles, or None."""
        return None

    @property
    def is_bounded(self) -> bool:
        """Whether a distance of 1 means that two values have nothing in common."""
        return True

    @property
    def has_fixed_term(self) -> bool:
        """Whether `term` differs between queries only in the query's value, so that it can be
        reused.
        """
        return False

    def term(self, query: Any, table: Table) -> Term | None:
        """Describes the measure to the compiled search kernel, or returns None if it cannot run
        there.

        The table has all the attributes that the measure reads.
        """
        return None


class Prepared(Measure):
    """A measure that converts a pool's values to arrays once, and computes distances from the
    arrays.

    `prepare` builds the arrays. `at` gives the distances from a query to the values at some
    positions.
    """

    def prepare(self, values: Sequence[Any]) -> Any:
        raise NotImplementedError

    def at(self, query: Any, prepared: Any, places: Ints) -> Floats:
        raise NotImplementedError

    def distances(self, query: Any, values: Any) -> Floats:
        return self.at(query, self.prepare(values), np.arange(len(values)))

    def prepared(self, pool: Strings, unpack: Callable[[bytes], Any]) -> Any:
        return pool.derived.for_owner(
            self, self.kind, lambda: self.prepare([unpack(item) for item in pool.items()])
        )

    def pooled(self, query: Any, pool: Strings, unpack: Callable[[bytes], Any], at: Ints) -> Floats:
        return self.at(query, self.prepared(pool, unpack), at)


class Aligning(Measure):
    """A measure that compares each item of one value with each item of the other.

    One such alignment cannot be interrupted. So its size is limited, to make sure that the work
    ends soon after a caller cancels.
    """

    # The limit on one alignment. Choose it to take between a third of a second and a second.
    most_steps: ClassVar[int]

    def steps(self, length: Any, other_length: Any) -> Any:
        """The steps needed to align a query and a value of these lengths, which may be arrays."""
        return length * other_length

    def aligns(self, length: Any, other_length: Any) -> Any:
        return self.steps(length, other_length) <= self.most_steps

    def check_steps(self, length: int, other_length: int) -> None:
        if not self.aligns(length, other_length):
            raise InvalidArgument(
                f"Aligning {length:,} with {other_length:,} items {self.too_many_steps()}"
            )

    def too_many_steps(self) -> str:
        """The end of the error message for values that are too long to align."""
        remedy = "give the measure a window" if hasattr(self, "window") else "use another measure"
        return (
            f"would take {self.kind} more than its limit of {self.most_steps:,} steps. Shorten "
            f"the values, or {remedy}."
        )


MEASURES: dict[str, type[Measure]] = {}

_M = TypeVar("_M", bound=type[Measure])


def measure(kind: str, types: Sequence[str]) -> Callable[[_M], _M]:
    """Registers a measure under the name that schemas use, for attributes of those types."""

    def register(cls: _M) -> _M:
        if kind in MEASURES:
            raise ValueError(f"there is already a measure of the kind {kind}")
        cls.kind, cls.types = kind, tuple(types)
        MEASURES[kind] = cls
        return cls

    return register
