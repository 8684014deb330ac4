"""How likely each choice is if the feedback means nothing: a toss of a coin, or a pick by place."""

import numpy as np

from likewise_server.kernels.arrays import Floats
from likewise_server.learning.training_set import PICK, TrainingSet

_POSITION_EFFECTS = np.array([-1, 0, 0.25, 0.5, 0.75, 1, 1.3, 1.7, 2.2, 3, 5, 10])
_PLACES = 30  # those further down count as one


def by_chance(training_set: TrainingSet) -> Floats:
    """For each choice. A pick's goes by the places of the picks before it, and never by its own."""
    chances = np.full(len(training_set.firsts), 0.5)
    picks = training_set.only(training_set.kinds == PICK)
    if len(picks):
        # Each habit is a row of odds, and counts by how well it has foretold the picks so far.
        odds = np.vstack([np.exp(-np.outer(_POSITION_EFFECTS, picks.leads)), _counted_odds(picks)])
        logs = -np.log1p(np.add.reduceat(odds, picks.firsts, axis=1))
        so_far = np.logaddexp.reduce(logs.cumsum(axis=1), axis=0) - np.log(len(odds))
        is_pick = training_set.kinds[training_set.firsts] == PICK
        chances[is_pick] = np.exp(np.diff(so_far, prepend=0))
    return chances


def _counted_odds(picks: TrainingSet) -> Floats:
    """For a habit that is no power of the place, such as any of the top three."""
    near, far = np.minimum(picks.places, _PLACES).T - 1
    count = len(picks.firsts)
    choice = np.repeat(np.arange(count), picks.sizes)
    picked, passed = np.zeros((2, count + 1, _PLACES))
    picked[choice + 1, near], passed[choice + 1, far] = 1, 1
    rates = (picked.cumsum(axis=0) + 0.5) / ((picked + passed).cumsum(axis=0) + 5)
    return rates[choice, far] / rates[choice, near]  # type: ignore[no-any-return]
