"""Measures on vectors."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np

from likewise_server.cases.strings import Strings
from likewise_server.kernels.arrays import Floats, Ints
from likewise_server.measures.measure import Measure, Prepared, measure
from likewise_server.measures.projections import Projection
from likewise_server.measures.scales import Scaled
from likewise_server.measures.vector_index import COSINE, EUCLIDEAN, MANHATTAN, Vectors


class OnVectors(Prepared):
    metric: ClassVar[int]

    # Set by a learner. Vectors are projected before they are compared.
    projection: Projection | None = None

    def unprojected(self, values: Sequence[Any]) -> Floats:
        """The values as a matrix with one vector in each row, before any projection."""
        return np.array(values, float)

    def projected(self, rows: Floats) -> Floats:
        return self.projection.applied(rows) if self.projection else rows

    def vector(self, query: Any) -> Floats:
        return self.projected(self.unprojected([query]))[0]  # type: ignore[no-any-return]

    def indexed(self, rows: Floats) -> Vectors:
        return self.projection.indexed(rows) if self.projection else Vectors(rows, self.metric)

    def replaces(self, measure: Measure) -> bool:
        return super().replaces(measure) and self.kind == measure.kind

    def prepare(self, values: Sequence[Any]) -> Any:
        return self.indexed(self.projected(self.unprojected(values)))

    def prepared(self, pool: Strings, unpack: Callable[[bytes], Any]) -> Any:
        """Uses the pool's bytes as the matrix, without a copy.

        Unless there is a projection, the result does not depend on the fit, so all measures with
        this metric share it.
        """

        def vectors() -> Vectors:
            rows = np.frombuffer(pool.data, np.float64).reshape(len(pool), -1)
            return self.indexed(self.projected(rows))

        if self.projection:
            return pool.derived.for_owner(self, self.kind, vectors)
        return pool.derived.get(("vectors", self.metric), vectors)

    def at(self, query: Any, prepared: Any, places: Ints) -> Floats:
        return prepared.exact(self.vector(query), places) / (self.unit or 1)  # type: ignore[no-any-return]

    def lower_bounds(self, query: Any, prepared: Any) -> Floats:
        return prepared.lower_bounds(self.vector(query)) / (self.unit or 1)  # type: ignore[no-any-return]

    def candidates(self, query: Any, prepared: Any, count: int) -> tuple[Ints, float] | None:
        found = prepared.candidates(self.vector(query), count)
        return (found[0], found[1] / (self.unit or 1)) if found else None


@measure("cosine", types=["vector"])
class Cosine(OnVectors):
    """1 - the cosine of the angle, from 0 to 2. A vector of zeros is at 1 from any other.

    >>> Cosine().distances([1, 0], [[2, 0], [0, 3], [-1, 0]])
    array([0., 1., 2.])
    """

    metric = COSINE


@measure("euclidean", types=["vector"])
class Euclidean(OnVectors, Scaled):
    """The length of the difference, over the scale.

    >>> Euclidean(scale=10).distances([0, 0], [[3, 4]])
    array([0.5])
    """

    metric = EUCLIDEAN


@measure("manhattan", types=["vector"])
class Manhattan(OnVectors, Scaled):
    """The sum of the gaps, over the scale."""

    metric = MANHATTAN
