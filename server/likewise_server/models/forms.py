"""The aggregations in the form that the compiled search kernel runs.

Each is monotone in the local distances. So lower bounds on the local distances give a lower bound
on the distance, which the index needs.
"""

from collections.abc import Sequence
from typing import Any, Final, NamedTuple

import numpy as np

from likewise_server.kernels.arrays import Floats, Ints, compiled_step
from likewise_server.measures.curves import along
from likewise_server.measures.terms import FARTHEST

SUM: Final = 0
POWER: Final = 1  # parameters: the exponent
GREATEST: Final = 2
LEAST: Final = 3
CURVES: Final = 4  # parameters: for each term, the x and then the y values of its curve
PRODUCTS: Final = 5  # parameters: for each term, its row of `together` and then `alone`


class Form(NamedTuple):
    kind: int
    parameters: Floats = np.zeros(0)
    # Set for a mean of several distances. Each row says where one distance's terms and parameters
    # start, and a last row says where they end.
    cuts: Ints = np.zeros((0, 2), np.int64)

    @classmethod
    def mean_of(cls, forms: Sequence["Form"], term_counts: Sequence[int]) -> "Form":
        """Returns the form of the mean of several distances, whose forms must be of one kind."""
        sizes = [(0, 0), *zip(term_counts, (len(form.parameters) for form in forms), strict=True)]
        parameters = np.concatenate([form.parameters for form in forms])
        return cls(forms[0].kind, parameters, np.cumsum(sizes, axis=0))


@compiled_step
def combine(form: Form, terms: Any, local: Floats, distances: Floats) -> None:
    """Combines `local[term, i]` into `distances[i]`, rounded to 1e-12. May overwrite `local`."""
    kind, parameters, cuts = form
    if not len(cuts):
        _combine(kind, parameters, terms, local, distances)
    for part in range(len(cuts) - 1):
        start, end = cuts[part, 0], cuts[part + 1, 0]
        own = parameters[cuts[part, 1] : cuts[part + 1, 1]]
        _combine(kind, own, terms[start:end], local[start:end], distances)
        for i in range(len(distances)):  # row 0 is no longer needed, so it holds the running sum
            local[0, i] = distances[i] + (local[0, i] if part else 0.0)
            distances[i] = local[0, i] / (part + 1)
    for i in range(len(distances)):
        distances[i] = np.rint(distances[i] * 1e12) / 1e12


@compiled_step
def _combine(kind: int, parameters: Floats, terms: Any, local: Floats, distances: Floats) -> None:
    """Combines the terms of one distance, in the order of the measures."""
    count, heaviest = len(distances), 0.0
    for term in terms:
        heaviest = max(heaviest, term.weight)
    distances[:] = np.inf if kind == LEAST else 0.0
    for t, term in enumerate(terms):
        weight, row = term.weight, local[t]
        if kind == SUM:
            for i in range(count):
                distances[i] += weight * row[i]
        elif kind == POWER:
            exponent = parameters[0]
            for i in range(count):
                distances[i] += weight * (row[i] * row[i] if exponent == 2 else row[i] ** exponent)
        elif kind == GREATEST:
            for i in range(count):
                distances[i] = max(distances[i], row[i] * (weight / heaviest))
        elif kind == LEAST:
            for i in range(count):
                distances[i] = min(distances[i], row[i] / (weight / heaviest))
        else:
            size = len(parameters) // len(terms)
            own = parameters[t * size : (t + 1) * size]
            for i in range(count):
                if kind == CURVES:
                    distances[i] += weight * along(own, row[i])
                else:
                    factor = own[size - 1]
                    for other in range(size - 1):
                        factor += own[other] * local[other, i]
                    distances[i] += weight * row[i] * factor
    if kind == POWER:
        for i in range(count):
            distances[i] = min(distances[i] ** (1 / parameters[0]), FARTHEST)
