"""A simulated user with hidden weights, on a table of numbers held in an array."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from likewise_server.learning.constraints import Constraints
from likewise_server.learning.lesson import Lesson
from likewise_server.learning.questions import Question
from likewise_server.models.mean import Mean


class Simulation:
    """Both the pool that a learner asks from, and the user who answers. `cases` are scaled."""

    def __init__(
        self, cases: np.ndarray, hidden: np.ndarray, noise: float, random: Generator
    ) -> None:
        self.cases, self.hidden, self._noise, self._random = cases, hidden, noise, random
        self.answers: list[tuple[int, int, int]] = []

    def answer(self, question: Question) -> None:
        """Says which is closer under the hidden weights, but the opposite in `noise` of answers."""
        anchor, left, right = question
        to_left, to_right = self.local(anchor, np.array([left, right])) @ self.hidden
        says_left = (to_left <= to_right) != (self._random.random() < self._noise)
        self.answers.append((anchor, left, right) if says_left else (anchor, right, left))

    def lesson(self) -> Lesson:
        count = self.cases.shape[1]
        anchors, closer, farther = self.cases[np.array(self.answers, int).reshape(-1, 3).T]
        return Lesson(
            near=np.abs(anchors - closer),
            far=np.abs(anchors - farther),
            same=np.zeros(len(anchors), bool),
            items=np.arange(len(anchors)),
            start=Mean(weights=(1 / count,) * count),
            constraints=Constraints.none(count),
        )

    def __len__(self) -> int:
        return len(self.cases)

    def anchors(self, random: Generator) -> Iterator[int]:
        return iter(self.sample(40, random).tolist())

    def sample(self, count: int, random: Generator) -> np.ndarray:
        return random.choice(len(self), min(count, len(self)), replace=False)

    def nearest(self, anchor: int, weights: np.ndarray, count: int) -> np.ndarray:
        distances = np.abs(self.cases - self.cases[anchor]) @ weights
        distances[anchor] = np.inf
        count = min(count, len(self) - 1)
        near = np.flatnonzero(distances <= np.partition(distances, count - 1)[count - 1])
        return near[np.argsort(distances[near], kind="stable")][:count]

    def local(self, anchor: int, cases: np.ndarray) -> np.ndarray:
        return np.abs(self.cases[cases] - self.cases[anchor])

    def is_new(self, question: Question) -> bool:
        anchor, left, right = question
        return not {(anchor, left, right), (anchor, right, left)}.intersection(self.answers)
