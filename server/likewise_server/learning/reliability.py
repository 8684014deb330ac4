"""Estimates how closely each source's feedback follows the weights that a posterior has learned.

A source with reliability r pays attention to that share of its choices, and makes the rest at
random. A negative r means a contrary source, which avoids the nearest case in that share.
"""

from typing import NamedTuple

import numpy as np

from likewise_server.kernels.arrays import Floats, Texts
from likewise_server.learning.posterior.choices import Choices
from likewise_server.learning.posterior.particles import Posterior
from likewise_server.learning.training_set import TrainingSet

_LEVELS = np.linspace(-1, 1, 41)
_PRIOR = np.select([_LEVELS < -1e-9, _LEVELS < 1e-9], [0.1, 6], 0.5 + 2 * _LEVELS**2)
_CARELESS = 0.24  # a source whose reliability is below this is careless
CLEAR_LOG_BAYES_FACTOR = 3


class Reliabilities(NamedTuple):
    names: Texts
    beliefs: Floats  # [source, level], summing to 1
    log_bayes_factors: Floats  # [source]: the evidence against a reliability of 0

    @classmethod
    def of(
        cls, training_set: TrainingSet, posterior: Posterior, known: TrainingSet
    ) -> "Reliabilities":
        """`known` is the part of `training_set` that the posterior has learned from."""
        decisive = training_set.only(~training_set.same)
        choices, options = Choices.of(decisive), decisive.sizes + 1
        is_known = np.isin(decisive.choices[decisive.firsts], known.choices)
        attending = posterior.held_out(choices, is_known)
        ratios = np.where(
            _LEVELS[:, None] >= 0,
            attending / choices.by_chance,
            (1 - attending) * options / (options - 1),
        )
        logs = np.log1p(0.99 * np.abs(_LEVELS[:, None]) * (ratios - 1))
        names, owners = np.unique(decisive.sources[decisive.firsts], return_inverse=True)
        joint = np.tile(np.log(_PRIOR / _PRIOR.sum()), (len(names), 1))
        np.add.at(joint, owners, logs.T)
        totals = np.logaddexp.reduce(joint, axis=1)
        return cls(names, np.exp(joint - totals[:, None]), totals)

    @property
    def expected(self) -> Floats:
        """Each source's expected reliability from 0 to 1, where being contrary counts as 0."""
        return self.beliefs @ np.maximum(_LEVELS, 0)

    @property
    def contrary(self) -> set[str]:
        return set(self.names[self.beliefs @ (_LEVELS < -1e-9) > 0.99])

    @property
    def careless(self) -> set[str]:
        """The sources that are very likely careless.

        The set is empty unless some feedback is clearly reliable, or else luck would decide which
        of several random sources are dropped.
        """
        factors = np.where(self.beliefs @ (_LEVELS > 0) > 0.01, self.log_bayes_factors, 0)
        best = max(factors.sum(), factors.max(initial=0) - np.log1p(len(factors)))
        is_low = self.beliefs @ (_LEVELS < _CARELESS) > 0.95
        return set(self.names[is_low & (best > CLEAR_LOG_BAYES_FACTOR)])
