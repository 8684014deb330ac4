"""Caches the latest posteriors, so that only new feedback has to be processed."""

import threading

import numpy as np

from likewise_server.learning.posterior.choices import Choices
from likewise_server.learning.posterior.particles import Posterior
from likewise_server.learning.posterior.prior import Prior
from likewise_server.learning.training_set import TrainingSet

PARTICLES = 256
_MOST_KEPT, _MOST_BYTES = 128, 64 << 20

_kept: list[Posterior] = []  # the latest first
_lock = threading.Lock()


def posterior_of(training_set: TrainingSet, size: int = PARTICLES) -> Posterior:
    """Returns the posterior, continuing from a cached posterior of an earlier part of the feedback.
    The cache saves time and does not change the result.
    """
    choices = Choices.of(training_set.both_ways())
    prior = Prior.around(training_set.starting_weights, training_set.constraints)
    earlier = max(
        (
            each
            for each in list(_kept)
            if len(each.weights) == size
            and np.array_equal(each.prior.start, prior.start)
            and np.array_equal(each.prior.constraint_rows, prior.constraint_rows)
            and choices.begins_with(each.choices)
        ),
        key=lambda each: len(each.predicted),
        default=None,
    )
    posterior = (earlier or Posterior.before(training_set, size)).after(choices)
    with _lock:
        kept = [posterior, *(each for each in _kept if each is not earlier)][:_MOST_KEPT]
        sizes = np.cumsum([each.weights.nbytes + each.choices.differences.nbytes for each in kept])
        _kept[:] = kept[: max(int(np.searchsorted(sizes, _MOST_BYTES)), 1)]
    return posterior
