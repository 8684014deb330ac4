"""A weighted mean in which each local distance first goes through its own rising curve."""

from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np

from likewise_server.kernels.arrays import Floats
from likewise_server.models import forms
from likewise_server.models.model import Model, model, normalised


@model("shapes")
class Shapes(Model):
    """Each curve joins its points, the first of them (0, 0), and goes on at its last slope.

    >>> bent = Shapes(weights=(1.0,), gaps=[[0, 1, 2]], heights=[[0, 1, 1.25]])
    >>> bent.distances(np.array([[0.5], [4.0]]), np.ones(1))
    array([0.5 , 1.75])
    """

    gaps: list[list[float]]  # [measure, point], rising
    heights: list[list[float]]

    @classmethod
    def of(cls, gaps: Floats, heights: Floats) -> Self:
        """Builds the model from curves to be summed. Each weight is its curve's height at 1."""
        at_one = np.array(
            [_along(np.ones(1), *curve)[0] for curve in zip(gaps, heights, strict=True)]
        )
        # A curve with no weight is made straight, so that a query on that measure alone can still
        # rank cases.
        rises = at_one[:, None] > 0
        heights = np.where(rises, heights / np.where(rises, at_one[:, None], 1), gaps)
        return cls(weights=normalised(at_one), gaps=gaps.tolist(), heights=heights.tolist())

    @cached_property
    def _points(self) -> Floats:
        return np.stack([self.gaps, self.heights], axis=1)

    def shares(self, local: Floats, weights: Floats) -> Floats:
        curved = [_along(gaps, *points) for gaps, points in zip(local.T, self._points, strict=True)]
        return np.array(curved).T * weights

    def form(self, places: Sequence[int]) -> forms.Form:
        return forms.Form(forms.CURVES, self._points[list(places)].ravel())

    def converted(self, growth: Floats) -> Self:
        gaps, heights = self._points.transpose(1, 0, 2)
        grown = self.of(gaps / growth[:, None], heights * np.array(self.weights)[:, None])
        return grown.model_copy(update={"replacements": self.replacements})


def _along(local: Floats, gaps: Floats, heights: Floats) -> Floats:
    slope = (heights[-1] - heights[-2]) / (gaps[-1] - gaps[-2])
    return np.interp(local, gaps, heights) + slope * np.maximum(local - gaps[-1], 0)  # type: ignore[no-any-return]
