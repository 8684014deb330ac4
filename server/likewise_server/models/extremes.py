"""Models that take the worst or the best local distance, after scaling each by its weight.

Neither model is linear in its weights, so the weights are learned on a power mean that approximates
the model.
"""

from collections.abc import Sequence
from typing import ClassVar, Self

import numpy as np

from likewise_server.kernels.arrays import Floats
from likewise_server.models import forms
from likewise_server.models.model import Model, model


class _Extreme(Model):
    def _all_to(self, parts: Floats, chosen: np.ndarray) -> Floats:
        return np.where((np.arange(parts.shape[1]) == chosen[:, None]) & (parts < np.inf), parts, 0)

    def _relative(self, weights: Floats) -> Floats:
        return weights / np.maximum(weights.max(axis=-1, keepdims=True), 1e-300)  # type: ignore[no-any-return]


@model("maximum")
class Maximum(_Extreme):
    """The greatest of local distance x weight / the greatest weight.

    >>> Maximum(weights=(0.8, 0.2)).distances(np.array([[0.5, 4.0]]), np.array([0.8, 0.2]))
    array([1.])
    """

    weight_power: ClassVar[float] = 4

    def shares(self, local: Floats, weights: Floats) -> Floats:
        parts = local * self._relative(weights)
        return self._all_to(parts, parts.argmax(axis=1))

    def form(self, places: Sequence[int]) -> forms.Form:
        return forms.Form(forms.GREATEST)

    def linearised(self, local: Floats) -> Floats:
        return np.minimum(local, 1e50) ** 4


@model("minimum")
class Minimum(_Extreme):
    """The least of local distance / (weight / the greatest weight), over weights above 0.

    >>> Minimum(weights=(0.8, 0.2)).distances(np.array([[3.0, 0.5]]), np.array([0.8, 0.2]))
    array([2.])
    """

    weight_power: ClassVar[float] = 2

    def shares(self, local: Floats, weights: Floats) -> Floats:
        relative = np.broadcast_to(self._relative(weights), local.shape)
        with np.errstate(over="ignore"):
            parts = np.divide(local, relative, np.full(local.shape, np.inf), where=relative > 0)
        return self._all_to(parts, parts.argmin(axis=1))

    def form(self, places: Sequence[int]) -> forms.Form:
        return forms.Form(forms.LEAST)

    def linearised(self, local: Floats) -> Floats:
        return -1 / (local + 0.05) ** 2

    def converted(self, growth: Floats) -> Self:
        return super().converted(1 / growth)
