"""The aggregations as the compiled kernel runs them. Each is monotone in the local distances, so
it turns lower bounds on those into a lower bound on the distance."""

from typing import Any, Final, NamedTuple

import numpy as np

from likewise_server.arrays import Floats, compiled_step
from likewise_server.measures.curves import along
from likewise_server.measures.terms import FARTHEST

SUM: Final = 0
POWER: Final = 1  # parameters: the exponent
GREATEST: Final = 2
LEAST: Final = 3
CURVES: Final = 4  # parameters: for each term, its points' gaps and then their heights
PRODUCTS: Final = 5  # parameters: for each term, its share with each term and then alone


class Form(NamedTuple):
    kind: int
    parameters: Floats = np.zeros(0)


@compiled_step
def combine(form: Form, terms: Any, local: Floats, distances: Floats) -> None:
    """From `local[term, i]` to `distances[i]`, in measure order and rounded to 1e-12."""
    count, heaviest = len(distances), 0.0
    for term in terms:
        heaviest = max(heaviest, term.weight)
    distances[:] = np.inf if form.kind == LEAST else 0.0
    for t, term in enumerate(terms):
        weight, row = term.weight, local[t]
        if form.kind == SUM:
            for i in range(count):
                distances[i] += weight * row[i]
        elif form.kind == POWER:
            exponent = form.parameters[0]
            for i in range(count):
                distances[i] += weight * (row[i] * row[i] if exponent == 2 else row[i] ** exponent)
        elif form.kind == GREATEST:
            for i in range(count):
                distances[i] = max(distances[i], row[i] * (weight / heaviest))
        elif form.kind == LEAST:
            for i in range(count):
                distances[i] = min(distances[i], row[i] / (weight / heaviest))
        else:
            size = len(form.parameters) // len(terms)
            own = form.parameters[t * size : (t + 1) * size]
            for i in range(count):
                if form.kind == CURVES:
                    distances[i] += weight * along(own, row[i])
                else:
                    factor = own[size - 1]
                    for other in range(size - 1):
                        factor += own[other] * local[other, i]
                    distances[i] += weight * row[i] * factor
    if form.kind == POWER:
        for i in range(count):
            distances[i] = min(distances[i] ** (1 / form.parameters[0]), FARTHEST)
    for i in range(count):
        distances[i] = np.rint(distances[i] * 1e12) / 1e12
