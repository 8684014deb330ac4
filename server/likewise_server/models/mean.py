"""The weighted mean."""

from collections.abc import Sequence

from likewise_server.kernels.arrays import Floats
from likewise_server.models import forms
from likewise_server.models.model import Model, model

_SUM = forms.Form(forms.SUM)


@model("mean")
class Mean(Model):
    """The sum of weight x local distance.

    >>> import numpy as np
    >>> Mean(weights=(0.75, 0.25)).distances(np.array([[1.0, 2.0]]), np.array([0.75, 0.25]))
    array([1.25])
    """

    def shares(self, local: Floats, weights: Floats) -> Floats:
        return local * weights

    def form(self, places: Sequence[int]) -> forms.Form:
        return _SUM
