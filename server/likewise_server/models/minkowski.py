"""The weighted power mean, of which the Euclidean distance is one."""

from collections.abc import Sequence
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from likewise_server.kernels.arrays import Floats
from likewise_server.measures.terms import FARTHEST
from likewise_server.models import forms
from likewise_server.models.model import Model, model


@model("minkowski")
class Minkowski(Model):
    """(the sum of weight x local distance ^ p) ^ (1 / p).

    >>> Minkowski(weights=(0.5, 0.5), p=2).distances(np.array([[1.0, 7.0]]), np.array([0.5, 0.5]))
    array([5.])
    """

    p: Annotated[float, Field(ge=0.1, le=16, strict=True)]

    def distances(self, local: Floats, weights: Floats) -> Floats:
        total = (self.linearised(local) * weights).sum(axis=-1)
        return np.minimum(total ** (1 / self.p), FARTHEST)  # type: ignore[no-any-return]

    def shares(self, local: Floats, weights: Floats) -> Floats:
        parts = self.linearised(local) * weights
        totals = parts.sum(axis=-1, keepdims=True)
        return parts / np.where(totals > 0, totals, 1) * self.distances(local, weights)[:, None]

    def form(self, places: Sequence[int]) -> forms.Form:
        return forms.Form(forms.POWER, np.array([self.p]))

    def linearised(self, local: Floats) -> Floats:
        return np.minimum(local, 10 ** min(300 / self.p, 300)) ** self.p

    @property
    def degree(self) -> float:
        return self.p

    def converted(self, growth: Floats) -> Self:
        return super().converted(self.linearised(growth))


@model("euclidean")
class Euclidean(Minkowski):
    """The root of the weighted mean of the squares."""

    p: Annotated[float, Field(ge=2, le=2)] = 2.0
