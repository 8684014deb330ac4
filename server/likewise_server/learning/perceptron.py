"""The non-negative perceptron ensemble of Cheng and Hüllermeier, "Learning Similarity Functions
from Qualitative Feedback", sections 3.1 to 3.3."""

from dataclasses import dataclass

import numpy as np

from likewise_server.arrays import Floats, Ints, compiled
from likewise_server.learning.learner import Learned, Learner, learner
from likewise_server.learning.lesson import Lesson
from likewise_server.models.mean import Mean
from likewise_server.models.model import normalised

_EPOCHS = 100
# Khardon and Wachman's alpha-bound: a wrong answer can pull the weights only so often.
_MOST_UPDATES = 20
# The starting weights count as much as this many answers for each measure.
_ANSWERS_A_MEASURE = 2.0


@learner("perceptron")
@dataclass(frozen=True)
class Perceptrons(Learner):
    size: int = 10
    monotone: bool = True

    def members(self, lesson: Lesson) -> Floats:
        """The weights of each perceptron, trained on its own permutation of the answers."""
        examples = lesson.differences[~lesson.same]
        examples = examples[examples.any(axis=1)]
        random = np.random.default_rng(0)
        orders = [random.permutation(len(examples)) for _ in range(self.size)]
        walls = lesson.constraints.rows
        return np.array([_perceptron(examples, order, self.monotone, walls) for order in orders])

    def weights(self, lesson: Lesson) -> Floats:
        """The paper's estimate: the mean of the members, each scaled to the same length."""
        members = self.members(lesson)
        lengths = np.linalg.norm(members, axis=1, keepdims=True)
        return (members / np.where(lengths > 0, lengths, 1)).mean(axis=0)  # type: ignore[no-any-return]

    def fit(self, lesson: Lesson) -> Learned:
        """Alone, a few answers give worse weights than none do, so the start is blended in."""
        start, learned = lesson.starting_weights, self.weights(lesson)
        if learned.any():
            answers = np.count_nonzero(~lesson.same)
            trust = answers**2 / (answers**2 + (_ANSWERS_A_MEASURE * len(start)) ** 2)
            start = (1 - trust) * start + trust * learned / learned.sum()
        return Learned(Mean(weights=normalised(lesson.constraints.enforced(start))))


@compiled
def _perceptron(examples: Floats, order: Ints, monotone: bool, walls: Floats) -> Floats:
    """Every example is a positive one: its mirror image would give the same updates."""
    weights = np.zeros(examples.shape[1])
    updates = np.zeros(len(examples), np.int64)
    for _ in range(_EPOCHS):
        changed = False
        for example in order:
            if updates[example] >= _MOST_UPDATES or _dot(weights, examples[example]) > 0:
                continue
            updates[example] += 1
            changed = True
            _move(weights, examples[example], 1.0)
            for wall in walls:
                _move(weights, wall, max(-_dot(weights, wall), 0.0))
            for i in range(len(weights) if monotone else 0):
                weights[i] = max(weights[i], 0.0)
        if not changed:
            break
    return weights


@compiled
def _dot(first: Floats, second: Floats) -> float:
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total


@compiled
def _move(weights: Floats, direction: Floats, step: float) -> None:
    for i in range(len(weights)):
        weights[i] += step * direction[i]
