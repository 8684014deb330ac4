"""The chance of some choices, given weights and the traits of those who chose."""

from typing import NamedTuple

import numpy as np

from likewise_server.kernels.arrays import Floats, Singles, compiled, compiled_step, compiled_sum
from likewise_server.learning.posterior.choices import Choices

# Indexes into a particle's traits, which are stored as logarithms. The first two traits describe
# the prior on the weights, and the others describe how people choose.
CONCENTRATION, NOVELTY, SHARPNESS, LAPSE, PICK_SHARPNESS, PICK_LAPSE, POSITION_EFFECT = range(7)
# These are fixed for "about the same". With a low sharpness, such an answer would fit any weights.
SAME_SHARPNESS, SAME_LAPSE = 30.0, 0.1


class Curves(NamedTuple):
    """The parameters of each comparison and choice under one particle, with scratch space."""

    slopes: Singles  # [comparison]: the sharpness
    head_starts: Singles  # [comparison]: what position adds to the log odds
    floors: Singles  # [choice]: the probability that a lapse produces the choice
    spans: Singles  # [choice]: the chance of no lapse
    odds: Singles  # scratch space; `_set_odds` leaves the odds against each choice at its start


@compiled
def blank_curves(choices: Choices) -> Curves:
    rows, count = np.empty((3, len(choices.leads)), np.float32), len(choices.ends)
    return Curves(
        rows[0], rows[1], np.empty(count, np.float32), np.empty(count, np.float32), rows[2]
    )


@compiled_step
def set_curves(curves: Curves, choices: Choices, traits: Floats) -> None:
    by_kind = (
        (np.exp(traits[SHARPNESS]), np.exp(traits[LAPSE])),
        (np.exp(traits[PICK_SHARPNESS]), np.exp(traits[PICK_LAPSE])),
        (SAME_SHARPNESS, SAME_LAPSE),
    )
    first, position_effect = 0, np.exp(traits[POSITION_EFFECT])
    for choice in range(len(choices.ends)):
        sharpness, lapse = by_kind[choices.kinds[choice]]
        curves.floors[choice], curves.spans[choice] = lapse * choices.by_chance[choice], 1 - lapse
        for row in range(first, choices.ends[choice]):
            curves.slopes[row] = sharpness
            curves.head_starts[row] = position_effect * choices.leads[row]
        first = choices.ends[choice]


@compiled_sum
def set_margins(margins: Singles, choices: Choices, weights: Floats) -> None:
    margins[:] = 0
    for measure in range(len(weights)):
        if weights[measure] > 0:
            weight, row = np.float32(weights[measure]), choices.differences[measure]
            for place in range(len(margins)):
                margins[place] += weight * row[place]


@compiled_sum
def log_likelihood(curves: Curves, choices: Choices, margins: Singles, total: float) -> float:
    """`total` is the sum of the weights that gave the margins."""
    _set_odds(curves, choices, margins, total)
    against, result = curves.odds[: len(choices.ends)], 0.0
    for start in range(0, len(against), 48):  # a product of 48 probabilities cannot underflow
        run = against[start : start + 48]
        floors, spans = curves.floors[start:], curves.spans[start:]
        product = 1.0
        for choice in range(len(run)):
            product *= np.float64(floors[choice] + spans[choice] / (np.float32(1) + run[choice]))
        result += np.log(product)
    return result


@compiled
def chances_of(choices: Choices, weights: Floats, traits: Floats) -> tuple[Floats, Floats]:
    """Returns two arrays [particle, choice] of probabilities: without lapses, and with them."""
    curves, margins = blank_curves(choices), np.empty(len(choices.leads), np.float32)
    attending, overall = np.empty((2, len(weights), len(choices.ends)))
    for particle in range(len(weights)):
        set_curves(curves, choices, traits[particle])
        set_margins(margins, choices, weights[particle])
        _set_odds(curves, choices, margins, total_of(weights[particle]))
        for choice in range(len(choices.ends)):
            chance = attending[particle, choice] = 1 / (1 + curves.odds[choice])
            overall[particle, choice] = curves.floors[choice] + curves.spans[choice] * chance
    return attending, overall


@compiled_sum
def total_of(weights: Floats) -> float:
    total = 0.0
    for measure in range(len(weights)):
        total += weights[measure]
    return total


@compiled_sum
def _set_odds(curves: Curves, choices: Choices, margins: Singles, total: float) -> None:
    """Sets the odds against each choice. exp(x) is approximated by the 32nd power of a polynomial,
    because that loop can be vectorised.
    """
    slopes, head_starts, odds, ends = curves.slopes, curves.head_starts, curves.odds, choices.ends
    scale, most = np.float32(1 / total), np.float32(20)
    for row in range(len(odds)):
        logit = scale * slopes[row] * margins[row] + head_starts[row]
        x = min(max(logit, -most), most) * np.float32(-1 / 32)
        power = np.float32(1) + x * (np.float32(1) + x * np.float32(0.5))
        for _ in range(5):
            power *= power
        odds[row] = power
    if len(ends) < len(odds):
        first = 0
        for choice in range(len(ends)):
            together = np.float32(0)
            for row in range(first, ends[choice]):
                together += odds[row]
            odds[choice], first = together, ends[choice]
