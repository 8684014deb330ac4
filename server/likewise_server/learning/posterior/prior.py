"""What is believed of the weights and the traits before any feedback.

Each weight is a gamma variate, so that one can move alone; over their sum they are a Dirichlet. A
weight under the `floor` is 0. Most are in a wide table, and they then cost no time.
"""

import math
from typing import NamedTuple

import numpy as np

from likewise_server.kernels.arrays import Floats, compiled_step
from likewise_server.learning.constraints import Constraints
from likewise_server.learning.posterior.likelihood import CONCENTRATION, NOVELTY


class Prior(NamedTuple):
    start: Floats
    walls: Floats  # the constraints' rows
    lowest: Floats  # each trait is uniform between these two
    highest: Floats
    floor: float

    @classmethod
    def around(cls, start: Floats, constraints: Constraints) -> "Prior":
        # Someone blunter than these allow could not be told from chance for a long time.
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
    """Of a weight's logarithm; or for a weight of 0, the log chance that it is under the floor."""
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
        if prior.start[measure] != its_start:  # most starting weights are equal
            its_start = prior.start[measure]
            at_zero = log_density(prior, measure, 0.0, concentration, novelty)
        total += at_zero
    return total


@compiled_step
def allows(prior: Prior, weights: Floats) -> bool:
    for wall in range(len(prior.walls)):
        slack = 0.0
        for measure in range(len(weights)):
            slack += prior.walls[wall, measure] * weights[measure]
        if slack < 0:
            return False
    return True
