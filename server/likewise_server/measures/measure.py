"""What a measure is, and the register of their kinds."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, ClassVar, Self, TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from likewise_server.arrays import Floats
from likewise_server.cases.table import Table
from likewise_server.measures.terms import FARTHEST, Term

NonNegative = Annotated[float, Field(ge=0, le=FARTHEST, strict=True)]


class Measure(BaseModel):
    """A local distance. Its fields are its parameters, and must be plain JSON data.

    `values` never holds a missing value. It is a float array for numbers, booleans and datetimes
    (in seconds), and a list for the other types.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    kind: ClassVar[str]
    types: ClassVar[tuple[str, ...]]

    attributes: tuple[str, ...] = ()
    weight: NonNegative = 1.0
    missing: NonNegative = 1.0

    def distances(self, query: Any, values: Any) -> Floats:
        """The distance from the query to each value."""
        raise NotImplementedError

    def paired(self, queries: Any, values: Any) -> Floats:
        """The distance from each query to the value in the same place."""
        return np.array([self.distances(q, values[i : i + 1])[0] for i, q in enumerate(queries)])

    @property
    def needs_fit(self) -> bool:
        """Whether it has state that is still to be taken from the cases."""
        return False

    def fit(self, values: Any) -> Self:
        """A copy with that state taken from the values; itself if they do not settle it."""
        return self

    @property
    def unit(self) -> float | None:
        """The gap that counts as a distance of 1, if distances are in proportion to one."""
        return None

    def term(self, query: Any, table: Table) -> Term:
        """The measure's form in the compiled kernel. The table has all its attributes."""
        raise NotImplementedError


MEASURES: dict[str, type[Measure]] = {}

_M = TypeVar("_M", bound=type[Measure])


def measure(kind: str, types: Sequence[str]) -> Callable[[_M], _M]:
    """Registers a measure under the name that schemas use, for attributes of those types."""

    def register(cls: _M) -> _M:
        cls.kind, cls.types = kind, tuple(types)
        MEASURES[kind] = cls
        return cls

    return register
