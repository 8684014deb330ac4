"""Local distances and their pairwise products, squares included, with weights of 0 or more."""

from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np

from likewise_server.kernels.arrays import Floats
from likewise_server.models import forms
from likewise_server.models.model import Model, model, normalised


@model("interaction")
class Interaction(Model):
    """The sum of weight[i] x local[i] x (alone[i] + the sum of together[i][j] x local[j]).

    A measure's `alone` and its row of `together` sum to 1. So its weight is its whole share of the
    distance when every local distance is 1. A product's weight is split evenly between its two
    measures.

    >>> both = Interaction.of(np.zeros(2), np.array([[0, 0.5], [0.5, 0]]))
    >>> both.distances(np.array([[2.0, 3.0]]), np.array(both.weights))
    array([6.])
    """

    alone: list[float]
    together: list[list[float]]

    @classmethod
    def of(cls, linear: Floats, products: Floats) -> Self:
        """Builds the model from the linear terms' weights and the products' symmetric matrix."""
        totals = linear + products.sum(axis=1)
        divisors = np.where(totals > 0, totals, 1)
        alone, together = np.where(totals > 0, linear / divisors, 1), products / divisors[:, None]
        return cls(weights=normalised(totals), alone=alone.tolist(), together=together.tolist())

    @cached_property
    def _terms(self) -> tuple[Floats, Floats]:
        return np.array(self.alone), np.array(self.together)

    def shares(self, local: Floats, weights: Floats) -> Floats:
        alone, together = self._terms
        return weights * local * (alone + local @ together.T)

    def form(self, places: Sequence[int]) -> forms.Form:
        alone, together = self._terms
        rows = np.column_stack([together[np.ix_(places, places)], alone[list(places)]])
        return forms.Form(forms.PRODUCTS, rows.ravel())

    def converted(self, growth: Floats) -> Self:
        (alone, together), grown = self._terms, np.array(self.weights) * growth
        return self.of(grown * alone, grown[:, None] * together * growth)
