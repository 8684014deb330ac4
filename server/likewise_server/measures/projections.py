"""A learned linear map of vectors, and how the mapped ones are compared."""

import base64
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from pydantic import model_validator

from likewise_server.errors import InvalidArgument
from likewise_server.kernels.arrays import Floats, Ints
from likewise_server.measures.measure import NonNegative, Parameters, Positive
from likewise_server.measures.positions import Moderate
from likewise_server.measures.vector_index import COSINE, EUCLIDEAN, Vectors, of_unit_length

_CELLS_AT_ONCE = 1 << 18


def bayes_estimates(squares: Floats, similar: Floats, dissimilar: Floats) -> Floats:
    """The probability that a pair is dissimilar, given its squared gap along an axis.

    The prior odds are even. Gaps are taken to be Gaussian with mean 0, and with the variance
    `similar` for similar pairs and `dissimilar` for the others.
    """
    logits = squares * (1 / similar - 1 / dissimilar) / 2 + np.log(similar / dissimilar) / 2
    return (1 + np.tanh(logits / 2)) / 2  # type: ignore[no-any-return]


def ensemble_distances(
    squares: Floats, similar: Floats, dissimilar: Floats, qualities: Floats
) -> Floats:
    """The mean of the axes' Bayes estimates, weighted by `qualities` and rescaled to run from 0 to
    1.
    """
    estimates = bayes_estimates(squares, similar, dissimilar)
    at_zero = bayes_estimates(np.zeros(1), similar, dissimilar)
    return (estimates - at_zero) @ qualities / ((1 - at_zero) @ qualities)


class Projection(Parameters):
    """A learned linear map of vectors.

    The centre is subtracted from a vector. The result is the vector's position along each axis,
    followed by the centred vector times `rest`. That second part keeps apart vectors that the axes
    do not separate, such as two cases of one class.
    """

    compared_by: Literal["cosine", "euclidean", "bayes"]
    normalised: bool  # Whether vectors are first scaled to length 1.
    centre: list[Moderate]
    # Each dimension's spread. The axes are stored multiplied by it, so that all their numbers have
    # a similar size and suit float16.
    spreads: list[Positive]
    # A matrix [dimension, axis] of little-endian float16, in Base64. That is a twentieth of the
    # size of JSON numbers.
    axes: str
    factor: Positive = 1.0  # The stored axes are multiplied by this.
    rest: NonNegative = 0.0
    # Only for "bayes": each axis's variance among similar pairs and among dissimilar pairs.
    variances: list[tuple[Positive, Positive]] = []

    @classmethod
    def of(cls, axes: Floats, spreads: Floats, centre: Floats, **fields: Any) -> Self:
        in_units = axes * spreads[:, None]
        factor = float(np.abs(in_units).max())
        packed = base64.b64encode((in_units / factor).astype("<f2").tobytes()).decode()
        numbers = {"centre": centre.tolist(), "spreads": [float(f"{s:.6g}") for s in spreads]}
        return cls(axes=packed, factor=factor, **numbers, **fields)

    @model_validator(mode="after")
    def _whole(self) -> Self:
        count, rising = self._matrix.shape[1], all(a < b for a, b in self.variances)
        is_bayes = self.compared_by == "bayes"
        if not (
            count and np.isfinite(self._matrix).all() and len(self.centre) == len(self.spreads)
        ):
            raise ValueError("its axes do not fit its centre")
        if len(self.variances) != count * is_bayes or not rising or (is_bayes and self.rest):
            raise ValueError("its variances do not fit its axes")
        return self

    def __eq__(self, other: object) -> bool:
        """Compares the fields only. Pydantic's own method would compare the cached arrays too."""
        return isinstance(other, Projection) and self.model_dump() == other.model_dump()

    @cached_property
    def _matrix(self) -> Floats:
        packed = np.frombuffer(base64.b64decode(self.axes), "<f2").reshape(len(self.spreads), -1)
        return packed.astype(float) * self.factor / np.array(self.spreads)[:, None]  # type: ignore[no-any-return]

    @cached_property
    def _centre(self) -> Floats:
        return np.array(self.centre)

    def applied(self, rows: Floats) -> Floats:
        if rows.shape[1] != len(self.centre):
            raise InvalidArgument(
                f"A projection takes vectors of {len(self.centre)} numbers, not {rows.shape[1]}.",
                "schema",
            )
        offsets = (of_unit_length(rows) if self.normalised else rows) - self._centre
        along = offsets @ self._matrix
        return np.hstack([along, self.rest * offsets]) if self.rest else along

    def indexed(self, rows: Floats) -> Vectors:
        """Makes the index for rows that `applied` has already projected."""
        if self.compared_by == "bayes":
            return _Estimates(rows, *np.array(self.variances).T)
        return Vectors(rows, COSINE if self.compared_by == "cosine" else EUCLIDEAN)


class _Estimates(Vectors):
    """Vectors that are compared by the Bayes Ensemble Distance, which faiss cannot speed up."""

    def __init__(self, values: Floats, similar: Floats, dissimilar: Floats) -> None:
        super().__init__(values, EUCLIDEAN)
        self._variances = similar, dissimilar, dissimilar - similar

    def exact(self, query: Floats, places: Ints) -> Floats:
        parts = np.array_split(places, len(places) * len(query) // _CELLS_AT_ONCE + 1)
        squares = ((self.values[part] - query) ** 2 for part in parts)
        return np.maximum(np.hstack([ensemble_distances(s, *self._variances) for s in squares]), 0)

    def all_from(self, queries: Floats) -> Floats:
        return self._one_by_one(queries)

    def lower_bounds(self, query: Floats) -> Floats:
        return self.exact(query, np.arange(len(self.values))) * (1 - 1e-9)

    def candidates(self, query: Floats, count: int) -> None:
        return None
