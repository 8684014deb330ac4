"""What a measure is, and the register of their kinds."""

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


# The parameters that come from fitting or learning, and that no user writes.
FITTED_STATE = ("corpus", "resolved", "projection")

NonNegative = Annotated[float, Field(ge=0, le=FARTHEST, strict=True)]
Positive = Annotated[float, Field(gt=0, strict=True)]
Share = Annotated[float, Field(ge=0, le=1, strict=True)]
Label = Annotated[str, BeforeValidator(_label)]


class Remaining(Protocol):
    """The cases that are left after an erasure."""

    def has_label(self, attribute: str, label: str) -> bool: ...


class Parameters(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Measure(Parameters):
    """A local distance. Its fields are its parameters, and must be plain JSON data.

    `values` never holds a missing value. It is a float array for numbers, booleans and datetimes
    (in seconds), and a list for the other types.
    """

    kind: ClassVar[str]
    signed: ClassVar[bool] = False  # it is the size of a difference, which also has a direction
    types: ClassVar[tuple[str, ...]]
    # A query computes it for every distinct value at once if there are at most so many. Otherwise
    # it is computed only for the cases that the other measures cannot rule out.
    tabulated_up_to: ClassVar[float] = SET_SIZE

    attributes: tuple[str, ...] = ()
    weight: NonNegative = 1.0
    missing: NonNegative = 1.0

    @classmethod
    def accepts(cls, types: Sequence[str | None]) -> bool:
        """Whether it can read attributes of these types. Several reach it as one tuple a case."""
        return len(types) == 1 and types[0] in cls.types

    def distances(self, query: Any, values: Any) -> Floats:
        """The distance from the query to each value."""
        raise NotImplementedError

    def paired(self, queries: Any, values: Any) -> Floats:
        """The distance from each query to the value in the same place."""
        distances, start = np.empty(len(values)), 0
        for _, (query, *repeats) in groupby(list(queries), id):  # one call for a query's whole run
            run = slice(start, start := start + 1 + len(repeats))
            distances[run] = self.distances(query, values[run])
        return distances

    def pooled(self, query: Any, pool: Strings, unpack: Callable[[bytes], Any], at: Ints) -> Floats:
        """The distance from the query to the stored values at those places in their pool."""
        return self.distances(query, [unpack(item) for item in pool.items(at.tolist())])

    @property
    def needs_fit(self) -> bool:
        """Whether it has state that is still to be taken from the cases."""
        return False

    def fit(self, values: Any) -> Self:
        """A copy with that state taken from the values; itself if they do not settle it."""
        return self

    def succeeding(self, earlier: "Measure") -> Self:
        """Before a refit: a copy with whatever it keeps of the fitted measure of its name."""
        return self

    def replaces(self, measure: "Measure") -> bool:
        """For a learned measure: whether it still stands for that one of the schema."""
        return self.attributes == measure.attributes

    def without_erased(self, remaining: Remaining) -> Self:
        """For a learned measure: a copy that names only labels that a case has now, or itself."""
        return self

    def without_words(self, words: Collection[str]) -> Self:
        """A copy whose fitted state has none of those words of cases, or itself."""
        return self

    def declaration(self) -> dict[str, Any]:
        """For a learned measure: the parameters with which a schema would declare it."""
        return self.model_dump(mode="json", exclude={"weight"})

    def changed(self, **fields: Any) -> Self:
        return self.model_validate({**self.model_dump(), **fields})

    @property
    def unit(self) -> float | None:
        """The gap that counts as a distance of 1, if distances are in proportion to one."""
        return None

    def in_place_of(self, asked: Any) -> Any:
        """What it measures from if a query asks for that, or for None: nothing."""
        return asked

    @property
    def is_preference(self) -> bool:
        """Whether it says in every query how good a case is, and not how like the query."""
        return self.in_place_of(None) is not None

    @property
    def cycle(self) -> float | None:
        """The gap after which numbers come round again, if they do."""
        return None

    @property
    def is_bounded(self) -> bool:
        """Whether a distance of 1 means that two values have nothing in common."""
        return True

    @property
    def has_fixed_term(self) -> bool:
        """Whether its term is the same for all queries, but for having the query's own value."""
        return False

    def term(self, query: Any, table: Table) -> Term | None:
        """Its form in the compiled kernel, if it has one. The table has all its attributes."""
        return None


class Prepared(Measure):
    """A measure that turns a pool's values into arrays once, and then answers from those."""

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
    """A measure that sets each item of one value against each of the other, in one piece of work.

    So that the piece ends soon after its caller has gone, it has a limit.
    """

    most_steps: ClassVar[int]  # from a third of a second to a second

    def steps(self, length: Any, other_length: Any) -> Any:
        """From a query's length and a value's, or from arrays of them."""
        return length * other_length

    def aligns(self, length: Any, other_length: Any) -> Any:
        return self.steps(length, other_length) <= self.most_steps

    def check_steps(self, length: int, other_length: int) -> None:
        if not self.aligns(length, other_length):
            raise InvalidArgument(
                f"Aligning {length:,} with {other_length:,} items {self.too_many_steps()}"
            )

    def too_many_steps(self) -> str:
        """The end of a refusal."""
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
