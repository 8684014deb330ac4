"""A posterior over the weights, as particles that take in one answer after another.

An answer is right with the chance  lapse / 2 + (1 - lapse) * sigmoid(sharpness * margin).  The
weights have a Dirichlet prior around the starting weights. Its concentration is inferred, and so
are the sharpness and the lapse rate: without the lapse rate one wrong answer rules out the truth,
and without the concentration a few weights that matter are found no sooner than many.

This is Chopin's iterated batch importance sampling: reweight by each answer, and once the weight
lies on too few particles, resample and spread them by Metropolis moves.
"""

import math
from typing import NamedTuple

import numpy as np

from likewise_server.arrays import Floats, Singles, compiled, compiled_sum
from likewise_server.learning.constraints import Constraints

# Each has a uniform prior on its logarithm, between these ends.
CONCENTRATION, SHARPNESS, LAPSE = range(3)
_LOWEST = np.log([0.1, 3.0, 0.005])
_HIGHEST = np.log([30.0, 3000.0, 0.6])
_MOVES = 24


class Posterior(NamedTuple):
    logs: Floats  # [particle, measure]: log weights, since many weights are too small for a float
    traits: Floats  # [particle]: log concentration, log sharpness, log lapse rate
    importance: Floats  # [particle]: a logarithm too
    centre: Floats  # the prior's mean
    walls: Floats  # the constraints' rows
    evidence: Singles  # [measure, answer]: the margin is the weights' product with a column

    @classmethod
    def prior(cls, start: Floats, constraints: Constraints, size: int) -> "Posterior":
        random = np.random.default_rng(0)
        centre = 0.98 * start + 0.02 / len(start)  # so that a weight of 0 can still be learned
        traits = random.uniform(_LOWEST, _HIGHEST, (size, 3))
        shapes = np.exp(traits[:, [CONCENTRATION]]) * len(centre) * centre
        # The logarithm of a gamma variate, in a form that does not underflow for small shapes.
        logs = np.log(random.gamma(shapes + 1)) + np.log(random.random(shapes.shape)) / shapes
        logs -= np.logaddexp.reduce(logs, axis=1, keepdims=True)
        for particle, weights in enumerate(np.exp(logs)):
            if not constraints.allow(weights):
                allowed = constraints.enforced(weights)
                inwards = random.uniform(0.01, 0.5) * (constraints.inside - allowed)
                logs[particle] = np.log(allowed + inwards)
        nothing = np.zeros((len(centre), 0), np.float32)
        return cls(logs, traits, np.zeros(size), centre, constraints.rows, nothing)

    def after(self, evidence: Singles) -> "Posterior":
        """The posterior given `evidence`, which begins with the evidence that this one has."""
        logs, traits, importance = self.logs.copy(), self.traits.copy(), self.importance.copy()
        posterior = Posterior(logs, traits, importance, self.centre, self.walls, evidence)
        _absorb(posterior, self.evidence.shape[1])
        return posterior

    def spread(self, rounds: int) -> "Posterior":
        """The particles of several rounds of moves together: equally important, and many."""
        moving = self.after(self.evidence)
        logs, traits = [], []
        for seed in range(rounds):
            _renew(moving, self.evidence.shape[1], seed)
            logs.append(moving.logs.copy())
            traits.append(moving.traits.copy())
        importance = np.zeros(rounds * len(self.logs))
        return self._replace(logs=np.vstack(logs), traits=np.vstack(traits), importance=importance)


@compiled
def _absorb(posterior: Posterior, known: int) -> None:
    logs, traits, importance, _, _, evidence = posterior
    weights = np.exp(logs)
    for answer in range(known, evidence.shape[1]):
        for particle in range(len(logs)):
            margin = 0.0
            for measure in range(len(evidence)):
                margin += weights[particle, measure] * evidence[measure, answer]
            sharpness, lapse = np.exp(traits[particle, SHARPNESS]), np.exp(traits[particle, LAPSE])
            importance[particle] += np.log(
                _chance(np.float32(sharpness * margin), np.float32(lapse))
            )
        top, total, squares = max(importance), 0.0, 0.0
        for value in importance:
            total, squares = total + np.exp(value - top), squares + np.exp(2 * (value - top))
        if total * total / squares < len(logs) / 2:
            _renew(posterior, answer + 1, 1000 + answer)
            weights = np.exp(logs)


@compiled
def _renew(posterior: Posterior, answers: int, seed: int) -> None:
    """Resamples the particles by their importance, then moves each."""
    np.random.seed(seed)
    logs, traits, importance, _, _, _ = posterior
    old_logs, old_traits = logs.copy(), traits.copy()
    shares = np.cumsum(np.exp(importance - max(importance)))
    parent, offset = 0, np.random.random()
    for particle in range(len(logs)):
        while shares[parent] < (particle + offset) / len(logs) * shares[-1]:
            parent += 1
        for measure in range(logs.shape[1]):
            logs[particle, measure] = old_logs[parent, measure]
        for trait in range(3):
            traits[particle, trait] = old_traits[parent, trait]
    importance[:] = 0
    crowd = np.exp(logs)
    for particle in range(len(logs)):
        _move(posterior, particle, answers, crowd)


@compiled
def _move(posterior: Posterior, particle: int, answers: int, crowd: Floats) -> None:
    """Metropolis moves on one particle: of one weight, of all along the crowd, or of a trait."""
    _, _, _, centre, walls, evidence = posterior
    logs, traits, count = posterior.logs[particle], posterior.traits[particle], len(centre)
    weights, proposed, proposed_logs = np.exp(logs), np.empty(count), np.empty(count)
    margins, new_margins = np.empty(answers, np.float32), np.empty(answers, np.float32)
    _margins(evidence, weights, margins)
    fit = _log_likelihood(margins, traits[SHARPNESS], traits[LAPSE])
    for move in range(_MOVES + count // 2):
        size = np.exp(-3 * np.random.random())  # no one step size suits all stages
        shape = np.exp(traits[CONCENTRATION]) * count
        if move % 6 == 5:
            trait = move // 6 % 3
            old = traits[trait]
            traits[trait] += np.random.normal() * (0.3 + size)
            if trait == CONCENTRATION:
                new_fit = fit
                gain = _log_prior(logs, centre, traits[trait]) - _log_prior(logs, centre, old)
            else:
                new_fit = _log_likelihood(margins, traits[SHARPNESS], traits[LAPSE])
                gain = new_fit - fit
            if _LOWEST[trait] <= traits[trait] <= _HIGHEST[trait] and _accepts(gain):
                fit = new_fit
            else:
                traits[trait] = old
            continue
        if move % 2:
            _propose_along(logs, crowd, size, proposed, proposed_logs)
        else:
            measure = np.random.randint(count)
            step = np.random.normal() * size * 3 * max(1.0, 1 / (shape * centre[measure]))
            _propose_one(
                logs, weights, measure, min(max(step, -30.0), 30.0), proposed, proposed_logs
            )
        gain = 0.0
        for measure in range(count):
            gain += shape * centre[measure] * (proposed_logs[measure] - logs[measure])
        if not gain > -30 or not _allowed(walls, proposed):
            continue
        _margins(evidence, proposed, new_margins)
        new_fit = _log_likelihood(new_margins, traits[SHARPNESS], traits[LAPSE])
        if _accepts(gain + new_fit - fit):
            fit, margins, new_margins = new_fit, new_margins, margins
            for measure in range(count):
                logs[measure], weights[measure] = proposed_logs[measure], proposed[measure]


@compiled
def _propose_one(
    logs: Floats, weights: Floats, measure: int, step: float, proposed: Floats, new_logs: Floats
) -> None:
    """Multiplies one weight by exp(step). Both kinds of move are symmetric in log weights."""
    total = np.exp(logs[measure] + step)
    for other in range(len(logs)):
        total += weights[other] if other != measure else 0.0
    log_total = np.log(total)
    for other in range(len(logs)):
        new_logs[other], proposed[other] = logs[other] - log_total, weights[other] / total
    new_logs[measure] += step
    proposed[measure] = np.exp(new_logs[measure])


@compiled
def _propose_along(
    logs: Floats, crowd: Floats, size: float, proposed: Floats, new_logs: Floats
) -> None:
    """Steps along the relative gap between two other particles, so it follows narrow ridges."""
    first, second = crowd[np.random.randint(len(crowd))], crowd[np.random.randint(len(crowd))]
    total, offset = 0.0, 0.05 / len(logs)
    for measure in range(len(logs)):
        gap = (first[measure] - second[measure]) / (first[measure] + second[measure] + offset)
        new_logs[measure] = logs[measure] + 2 * size * gap
        proposed[measure] = np.exp(new_logs[measure])
        total += proposed[measure]
    log_total = np.log(total)
    for measure in range(len(logs)):
        new_logs[measure] -= log_total
        proposed[measure] /= total


@compiled
def _accepts(log_ratio: float) -> bool:
    return bool(log_ratio >= 0 or np.random.random() < np.exp(log_ratio))


@compiled
def _allowed(walls: Floats, weights: Floats) -> bool:
    for wall in range(len(walls)):
        slack = 0.0
        for measure in range(len(weights)):
            slack += walls[wall, measure] * weights[measure]
        if slack < 0:
            return False
    return True


@compiled
def _log_prior(logs: Floats, centre: Floats, log_concentration: float) -> float:
    """The Dirichlet density of the log weights."""
    shape = math.exp(log_concentration) * len(centre)
    density = math.lgamma(shape)
    for measure in range(len(centre)):
        density += shape * centre[measure] * logs[measure] - math.lgamma(shape * centre[measure])
    return density


@compiled_sum
def _margins(evidence: Singles, weights: Floats, margins: Singles) -> None:
    margins[:] = 0
    for measure in range(len(weights)):
        if weights[measure] > 1e-12:  # smaller ones change nothing, and denormals are slow
            weight, row = np.float32(weights[measure]), evidence[measure]
            for answer in range(len(margins)):
                margins[answer] += weight * row[answer]


@compiled_sum
def _chance(logit: np.float32, lapse: np.float32) -> np.float32:
    """The sigmoid takes exp(x) as the 4th power of a polynomial in x / 4, which vectorises."""
    one, x = np.float32(1), min(abs(logit), np.float32(40)) * np.float32(0.25)
    root = one + x * (one + x * (np.float32(0.5) + x * np.float32(1 / 6)))
    wrong = one / (one + (root * root) * (root * root))
    return lapse * np.float32(0.5) + (one - lapse) * (one - wrong if logit > 0 else wrong)


@compiled_sum
def _log_likelihood(margins: Singles, log_sharpness: float, log_lapse: float) -> float:
    sharpness, lapse = np.float32(np.exp(log_sharpness)), np.float32(np.exp(log_lapse))
    total = 0.0
    for start in range(0, len(margins), 96):  # so many chances cannot underflow their product
        product, run = 1.0, margins[start : start + 96]
        for answer in range(len(run)):
            product *= np.float64(_chance(sharpness * run[answer], lapse))
        total += np.log(product)
    return total
