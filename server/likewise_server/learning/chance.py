"""The probability of each choice if the feedback ignores the cases.

An answer is then a coin toss, and a pick depends only on where the hit was shown.
"""

import numpy as np

from likewise_server.kernels.arrays import Floats
from likewise_server.learning.training_set import PICK, TrainingSet

_POSITION_EFFECTS = np.array([-1, 0, 0.25, 0.5, 0.75, 1, 1.3, 1.7, 2.2, 3, 5, 10])
_PLACES = 30  # all places from the 30th on are counted as one place


def by_chance(training_set: TrainingSet) -> Floats:
    """Returns each choice's probability under random feedback.

    For a pick, the habit of clicking is estimated from earlier picks only, so that no pick explains
    itself.
    """
    chances = np.full(len(training_set.firsts), 0.5)
    picks = training_set.only(training_set.kinds == PICK)
    if len(picks):
        # Each row of odds is one possible habit of clicking by position. The habits are averaged,
        # each weighted by how well it predicted the earlier picks.
        odds = np.vstack([np.exp(-np.outer(_POSITION_EFFECTS, picks.leads)), _counted_odds(picks)])
        logs = -np.log1p(np.add.reduceat(odds, picks.firsts, axis=1))
        so_far = np.logaddexp.reduce(logs.cumsum(axis=1), axis=0) - np.log(len(odds))
        is_pick = training_set.kinds[training_set.firsts] == PICK
        chances[is_pick] = np.exp(np.diff(so_far, prepend=0))
    return chances


def _counted_odds(picks: TrainingSet) -> Floats:
    """Odds from how often each place was picked before.

    They cover habits that are not a power law of the place, such as picking any of the top three.
    """
    near, far = np.minimum(picks.places, _PLACES).T - 1
    count = len(picks.firsts)
    choice = np.repeat(np.arange(count), picks.sizes)
    picked, passed = np.zeros((2, count + 1, _PLACES))
    picked[choice + 1, near], passed[choice + 1, far] = 1, 1
    rates = (picked.cumsum(axis=0) + 0.5) / ((picked + passed).cumsum(axis=0) + 5)
    return rates[choice, far] / rates[choice, near]  # type: ignore[no-any-return]
