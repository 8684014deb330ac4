"""What is believed of the weights and the traits before any feedback.

Each weight has an independent gamma prior, so that a move can change one weight alone. Divided by
their sum, the weights follow a Dirichlet. A weight below `floor` is set to 0. In a table with many
columns most weights are 0, and those cost no time.
"""

import math
from typing import NamedTuple

import numpy as np

from likewise_server.kernels.arrays import Floats, compiled_step
from likewise_server.learning.constraints import Constraints
from likewise_server.learning.posterior.likelihood import CONCENTRATION, NOVELTY


class Prior(NamedTuple):
    start: Floats
    constraint_rows: Floats  # as in `Constraints.rows`
    lowest: Floats  # the logarithm of each trait is uniform from `lowest` to `highest`
    highest: Floats
    floor: float

    @classmethod
    def around(cls, start: Floats, constraints: Constraints) -> "Prior":
        # The ranges exclude very careless people, whose feedback would look random for a long time.
        count = len(start)
        ends = [
            (min(count / 10, 1), 30 * count),  # the concentration: how many weights matter
            (0.02, 1),  # the novelty: the share of equal weights in the mean
            (3, 3000),  # an answer's sharpness
            (0.005, 0.9),  # and its lapse rate
            (20, 1000),  # a pick's sharpness
            (0.03, 0.85),  # and its lapse rate
            (0.05, 5),  # the position effect
        ]
        lowest, highest = np.log(ends).T.copy()
        return cls(start, constraints.rows, lowest, highest, 0.005 / count)

    def sample(self, size: int, constraints: Constraints) -> tuple[Floats, Floats]:
        """Weights [particle, measure] and traits [particle, trait]."""
        random = np.random.default_rng(0)
        traits = random.uniform(self.lowest, self.highest, (size, len(self.lowest)))
        concentration, novelty = np.exp(traits[:, [CONCENTRATION]]), np.exp(traits[:, [NOVELTY]])
        means = (1 - novelty) * self.start + novelty / len(self.start)
        weights = random.gamma(concentration * means) / concentration
        weights[weights < self.floor] = 0
        for own in weights:
            if not own.any() or not constraints.allow(own):
                allowed = constraints.enforced(own / own.sum() if own.any() else self.start)
                inwards = random.uniform(0.01, 0.5) * (constraints.inside - allowed)
                own[:] = np.maximum(allowed + inwards, self.floor)
        return weights, traits


@compiled_step
def log_density(
    prior: Prior, measure: int, weight: float, concentration: float, novelty: float
) -> float:
    """Returns the log prior density of a weight's logarithm.

    For a weight of 0, returns the log probability that the weight is below the floor.
    """
    mean: float = (1 - novelty) * prior.start[measure] + novelty / len(prior.start)
    shape = concentration * mean
    if weight == 0:
        return shape * math.log(concentration * prior.floor) - math.lgamma(shape + 1)
    return shape * math.log(concentration * weight) - concentration * weight - math.lgamma(shape)


@compiled_step
def log_densities(prior: Prior, weights: Floats, traits: Floats) -> float:
    concentration, novelty = math.exp(traits[CONCENTRATION]), math.exp(traits[NOVELTY])
    total, at_zero, its_start = 0.0, 0.0, -1.0
    for measure in range(len(weights)):
        if weights[measure] > 0:
            total += log_density(prior, measure, weights[measure], concentration, novelty)
            continue
        # Starting weights are mostly equal, so reuse the last result.
        if prior.start[measure] != its_start:
            its_start = prior.start[measure]
            at_zero = log_density(prior, measure, 0.0, concentration, novelty)
        total += at_zero
    return total


@compiled_step
def allows(prior: Prior, weights: Floats) -> bool:
    for row in range(len(prior.constraint_rows)):
        slack = 0.0
        for measure in range(len(weights)):
            slack += prior.constraint_rows[row, measure] * weights[measure]
        if slack < 0:
            return False
    return True
