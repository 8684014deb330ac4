"""Metropolis moves, which spread particles out and leave the posterior as it is."""

import math
from typing import NamedTuple

import numpy as np

from likewise_server.kernels.arrays import (
    Floats,
    Ints,
    Singles,
    compiled,
    compiled_step,
    compiled_sum,
)
from likewise_server.learning.posterior.choices import Choices
from likewise_server.learning.posterior.likelihood import (
    CONCENTRATION,
    NOVELTY,
    Curves,
    blank_curves,
    log_likelihood,
    set_curves,
    set_margins,
    total_of,
)
from likewise_server.learning.posterior.prior import Prior, allows, log_densities, log_density


class Guide(NamedTuple):
    """Statistics of all the particles, from which the moves draw their proposals."""

    crowd: Floats  # [particle, measure]: their weights, summing to 1
    measures: Ints  # the measures to propose; a promising measure is listed many times
    shares: Floats  # [measure]: the share of `measures` that each measure takes
    traits: Ints  # the traits to move, which are those that the choices give evidence on
    rounds: int


class Walker(NamedTuple):
    """One particle as it moves."""

    weights: Floats
    traits: Floats
    curves: Curves
    margins: Singles
    proposed: Floats
    proposed_margins: Singles


@compiled
def move(
    weights: Floats, traits: Floats, prior: Prior, choices: Choices, guide: Guide, seed: int
) -> None:
    np.random.seed(seed)
    curves, proposed = blank_curves(choices), np.empty(weights.shape[1])
    margins = np.empty((2, len(choices.leads)), np.float32)
    for particle in range(len(weights)):
        walker = Walker(
            weights[particle], traits[particle], curves, margins[0], proposed, margins[1]
        )
        _walk(walker, prior, choices, guide)


@compiled_step
def _walk(walker: Walker, prior: Prior, choices: Choices, guide: Guide) -> None:
    set_curves(walker.curves, choices, walker.traits)
    set_margins(walker.margins, choices, walker.weights)
    fit = log_likelihood(walker.curves, choices, walker.margins, total_of(walker.weights))
    for turn in range(guide.rounds):
        for _ in range(2):
            fit = _scale_one(walker, prior, choices, fit)
            fit = _follow_crowd(walker, prior, choices, guide, fit)
        for _ in range(1 + len(walker.weights) // 50):
            fit = _redraw_one(walker, prior, choices, guide, fit)
            fit = _swap_two(walker, prior, choices, guide, fit)
        fit = _shift_trait(walker, prior, choices, guide.traits[turn % len(guide.traits)], fit)


@compiled_step
def _scale_one(walker: Walker, prior: Prior, choices: Choices, fit: float) -> float:
    """Proposes to scale one non-zero weight. Like every move, returns the new log likelihood."""
    measure, factor = _any_used(walker.weights), math.exp(2 * _step_size() * np.random.normal())
    weight = walker.weights[measure] * factor
    if weight < prior.floor:
        return fit
    return _try_two(walker, prior, choices, fit, 0.0, measure, weight, measure, weight)


@compiled_step
def _redraw_one(walker: Walker, prior: Prior, choices: Choices, guide: Guide, fit: float) -> float:
    """Proposes to set one measure's weight to 0, or to a fresh value of any size."""
    measure = guide.measures[np.random.randint(len(guide.measures))]
    old, span = walker.weights[measure], -math.log(prior.floor)
    new = 0.0 if np.random.random() < 0.3 else math.exp(-span * np.random.random())
    if old == new or old > 1:
        return fit
    bias = math.log((0.3 if old == 0 else 0.7 / span) / (0.3 if new == 0 else 0.7 / span))
    return _try_two(walker, prior, choices, fit, bias, measure, new, measure, new)


@compiled_step
def _swap_two(walker: Walker, prior: Prior, choices: Choices, guide: Guide, fit: float) -> float:
    """Proposes to swap a heavy weight with another measure's, which may be correlated with it."""
    weights, shares = walker.weights, guide.shares
    one, other = _by_weight(weights), guide.measures[np.random.randint(len(guide.measures))]
    if one == other:
        return fit
    there = weights[one] * shares[other] + weights[other] * shares[one]
    back = weights[other] * shares[other] + weights[one] * shares[one]
    bias = math.log(back / there)
    return _try_two(walker, prior, choices, fit, bias, one, weights[other], other, weights[one])


@compiled_step
def _try_two(
    walker: Walker,
    prior: Prior,
    choices: Choices,
    fit: float,
    bias: float,
    one: int,
    its_weight: float,
    other: int,
    other_weight: float,
) -> float:
    """Accepts or rejects new weights for two measures, updating the margins incrementally.

    To change a single weight, pass the same measure twice.
    """
    weights, traits = walker.weights, walker.traits
    concentration, novelty = math.exp(traits[CONCENTRATION]), math.exp(traits[NOVELTY])
    old, other_old = weights[one], weights[other]
    gain = bias + log_density(prior, one, its_weight, concentration, novelty)
    gain -= log_density(prior, one, old, concentration, novelty)
    if other != one:
        gain += log_density(prior, other, other_weight, concentration, novelty)
        gain -= log_density(prior, other, other_old, concentration, novelty)
    if not gain > -30:
        return fit
    weights[one], weights[other] = its_weight, other_weight
    total = total_of(weights)
    if total > 0 and allows(prior, weights):
        _shift_margins(
            walker.proposed_margins,
            walker.margins,
            choices.differences[one],
            np.float32(its_weight - old),
            choices.differences[other],
            np.float32(other_weight - other_old if other != one else 0.0),
        )
        new_fit = log_likelihood(walker.curves, choices, walker.proposed_margins, total)
        if _accepts(gain + new_fit - fit):
            _copy(walker.margins, walker.proposed_margins)
            return new_fit
    weights[one], weights[other] = old, other_old
    return fit


@compiled_step
def _follow_crowd(
    walker: Walker, prior: Prior, choices: Choices, guide: Guide, fit: float
) -> float:
    """Proposes a step along the relative difference between two other particles.

    Such steps follow narrow ridges of the posterior, which steps in a single weight cannot.
    """
    weights, proposed, crowd, traits = walker.weights, walker.proposed, guide.crowd, walker.traits
    first, second = crowd[np.random.randint(len(crowd))], crowd[np.random.randint(len(crowd))]
    concentration, novelty = math.exp(traits[CONCENTRATION]), math.exp(traits[NOVELTY])
    size, offset, gain = 2 * _step_size(), 0.05 / len(weights), 0.0
    for measure in range(len(weights)):
        proposed[measure] = weight = weights[measure]
        if weight > 0:
            one, other = first[measure], second[measure]
            step = size * (one - other) / (one + other + offset)
            # Only the part above the floor is scaled, so that no weight drops below the floor.
            proposed[measure] = prior.floor + (weight - prior.floor) * math.exp(step)
            shape = concentration * ((1 - novelty) * prior.start[measure] + novelty / len(weights))
            gain += step + (shape - 1) * math.log(proposed[measure] / weight)
            gain -= concentration * (proposed[measure] - weight)
    if not gain > -30 or not allows(prior, proposed):
        return fit
    set_margins(walker.proposed_margins, choices, proposed)
    new_fit = log_likelihood(walker.curves, choices, walker.proposed_margins, total_of(proposed))
    if not _accepts(gain + new_fit - fit):
        return fit
    _copy(weights, proposed)
    _copy(walker.margins, walker.proposed_margins)
    return new_fit


@compiled_step
def _shift_trait(walker: Walker, prior: Prior, choices: Choices, trait: int, fit: float) -> float:
    weights, traits = walker.weights, walker.traits
    old = traits[trait]
    new = old + np.random.normal() * (0.3 + 1.5 * _step_size())
    if not prior.lowest[trait] <= new <= prior.highest[trait]:
        return fit
    if trait in (CONCENTRATION, NOVELTY):
        before = log_densities(prior, weights, traits)
        traits[trait] = new
        if not _accepts(log_densities(prior, weights, traits) - before):
            traits[trait] = old
        return fit
    traits[trait] = new
    set_curves(walker.curves, choices, traits)
    new_fit = log_likelihood(walker.curves, choices, walker.margins, total_of(weights))
    if _accepts(new_fit - fit):
        return new_fit
    traits[trait] = old
    set_curves(walker.curves, choices, traits)
    return fit


@compiled_step
def _step_size() -> float:
    """Draws a step size at random, since the best size shrinks as the posterior narrows."""
    return math.exp(-3 * np.random.random())


@compiled_step
def _accepts(log_ratio: float) -> bool:
    return bool(log_ratio >= 0 or np.random.random() < math.exp(log_ratio))


@compiled_step
def _any_used(weights: Floats) -> int:
    measure = np.random.randint(len(weights))
    while weights[measure] == 0:
        measure = np.random.randint(len(weights))
    return measure


@compiled_step
def _by_weight(weights: Floats) -> int:
    left = np.random.random() * total_of(weights)
    for measure in range(len(weights)):
        left -= weights[measure]
        if left < 0:
            return measure
    return _any_used(weights)


@compiled_sum
def _shift_margins(
    new: Singles, old: Singles, one: Singles, step: np.float32, other: Singles, by: np.float32
) -> None:
    for row in range(len(new)):
        new[row] = old[row] + step * one[row] + by * other[row]


@compiled_step
def _copy(target: Floats | Singles, source: Floats | Singles) -> None:
    for place in range(len(target)):
        target[place] = source[place]
