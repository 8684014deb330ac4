"""Lets a learner of weighted means learn the weights of whichever aggregation a schema has."""

from dataclasses import replace
from typing import Any, cast

import numpy as np
from numpy.random import Generator

from likewise_server.arrays import Floats, Ints
from likewise_server.learning.learner import Asked, Learned, Learner
from likewise_server.learning.lesson import Lesson
from likewise_server.learning.questions import Pool
from likewise_server.models.mean import Mean
from likewise_server.models.model import Model, normalised


class LinearLearner(Learner):
    """Its own methods see lessons and pools in which the distance is a weighted mean."""

    def fit_mean(self, lesson: Lesson, rough: bool = False) -> Learned:
        raise NotImplementedError

    def ask_mean(self, lesson: Lesson, pool: Pool, random: Generator, memo: object) -> Asked:
        raise NotImplementedError

    def fit(self, lesson: Lesson) -> Learned:
        return _restored(self.fit_mean(_linearised(lesson)), lesson)

    def fit_for_fold(self, lesson: Lesson) -> Model:
        return _restored(self.fit_mean(_linearised(lesson), rough=True), lesson).model

    def ask(self, lesson: Lesson, pool: Pool, random: Generator, memo: object = None) -> Asked:
        linear_pool = cast(Pool, _LinearPool(pool, lesson.start))
        asked = self.ask_mean(_linearised(lesson), linear_pool, random, memo)
        return asked._replace(learned=_restored(asked.learned, lesson))


def _linearised(lesson: Lesson) -> Lesson:
    model = lesson.start
    start = Mean(weights=normalised(np.array(model.weights) ** model.weight_power))
    near, far = model.linearised(lesson.near), model.linearised(lesson.far)
    return replace(lesson, near=near, far=far, start=start)


def _restored(learned: Learned, lesson: Lesson) -> Learned:
    root = 1 / lesson.start.weight_power
    weights = np.array(learned.model.weights) ** root
    model = lesson.start.with_weights(lesson.constraints.enforced(weights / weights.sum()))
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
