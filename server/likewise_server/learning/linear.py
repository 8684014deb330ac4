"""Lets a learner of weighted means learn the weights of whichever aggregation a schema has."""

from dataclasses import replace
from typing import Any, cast

import numpy as np
from numpy.random import Generator

from likewise_server.kernels.arrays import Floats, Ints
from likewise_server.learning.learner import Asked, Learned, Learner
from likewise_server.learning.questions import Pool
from likewise_server.learning.training_set import TrainingSet
from likewise_server.models.mean import Mean
from likewise_server.models.model import Model, normalised


class LinearLearner(Learner):
    """A learner that fits only weighted means.

    `fit` and `ask` convert the local distances so that the schema's aggregation becomes a weighted
    mean, and convert the learned weights back.
    """

    def fit_mean(self, training_set: TrainingSet) -> Learned:
        raise NotImplementedError

    def ask_mean(self, training_set: TrainingSet, pool: Pool, random: Generator) -> Asked:
        raise NotImplementedError

    def fit(self, training_set: TrainingSet) -> Learned:
        return _restored(self.fit_mean(linearised(training_set)), training_set)

    def warm_up(self, training_set: TrainingSet) -> None:
        self.fit(training_set)

    def ask(self, training_set: TrainingSet, pool: Pool, random: Generator) -> Asked:
        linear_pool = cast(Pool, _LinearPool(pool, training_set.start))
        asked = self.ask_mean(linearised(training_set), linear_pool, random)
        return asked._replace(learned=_restored(asked.learned, training_set))


def linearised(training_set: TrainingSet) -> TrainingSet:
    """Converts the training set so that its starting model's aggregation is a weighted mean."""
    model = training_set.start
    start = Mean(weights=normalised(np.array(model.weights) ** model.weight_power))
    near, far = model.linearised(training_set.near), model.linearised(training_set.far)
    return replace(training_set, near=near, far=far, start=start)


def _restored(learned: Learned, training_set: TrainingSet) -> Learned:
    root = 1 / training_set.start.weight_power
    weights = np.array(learned.model.weights) ** root
    model = training_set.start.with_weights(
        training_set.constraints.enforced(weights / weights.sum())
    )
    if learned.intervals is None:
        return Learned(model)
    low, high = np.minimum(learned.intervals.T**root / weights.sum(), 1)
    ends = np.minimum(low, model.weights), np.maximum(high, model.weights)
    return Learned(model, np.column_stack(ends))


class _LinearPool:
    def __init__(self, pool: Pool, model: Model) -> None:
        self._pool, self._model = pool, model

    def __len__(self) -> int:
        return len(self._pool)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._pool, name)

    def nearest(self, anchor: int, weights: Floats, count: int) -> Ints:
        return self._pool.nearest(anchor, weights ** (1 / self._model.weight_power), count)

    def local(self, anchor: int, cases: Ints) -> Floats:
        return self._model.linearised(self._pool.local(anchor, cases))

    def panel(self) -> list[Floats]:
        return [self._model.linearised(local) for local in self._pool.panel()]
