"""The non-negative perceptron ensemble of Cheng and Hüllermeier, "Learning Similarity Functions
from Qualitative Feedback", sections 3.1 to 3.4."""

from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.random import Generator

from likewise_server.kernels.arrays import Floats, Ints, compiled
from likewise_server.learning.learner import Asked, Learned, learner
from likewise_server.learning.linear import LinearLearner
from likewise_server.learning.questions import Pool, Question, agreement, random_question
from likewise_server.learning.training_set import TrainingSet
from likewise_server.models.mean import Mean
from likewise_server.models.model import normalised

_EPOCHS = 100
# Khardon and Wachman's alpha-bound: a wrong answer can pull the weights only so often.
_MOST_UPDATES = 20
# The starting weights count as much as this many answers for each measure.
_ANSWERS_A_MEASURE = 2.0
RANDOM_QUESTIONS = 10
_ANCHORS = 10
_RANKED = 100


@learner("perceptron", "Weights by an ensemble of perceptrons, as first published.", position=2)
@dataclass(frozen=True)
class Perceptrons(LinearLearner):
    size: int = 10
    monotone: bool = True

    def members(self, training_set: TrainingSet) -> Floats:
        """Returns each perceptron's unit-length weights. Each sees the answers in its own order."""
        examples = training_set.only(~training_set.same).trusted(by_merit=True).differences
        examples = examples[examples.any(axis=1)]
        random = np.random.default_rng(0)
        orders = [random.permutation(len(examples)) for _ in range(self.size)]
        constraint_rows = training_set.constraints.rows
        members = np.array(
            [_perceptron(examples, o, self.monotone, constraint_rows) for o in orders]
        )
        lengths = np.linalg.norm(members, axis=1, keepdims=True)
        members /= np.where(lengths > 0, lengths, 1)
        return members

    def fit_mean(self, training_set: TrainingSet) -> Learned:
        """Blends the learned weights with the starting weights, as a few answers alone do harm."""
        start, learned = training_set.starting_weights, self.members(training_set).mean(axis=0)
        if learned.any():
            answers = training_set.trust * np.count_nonzero(~training_set.same[training_set.firsts])
            share = answers**2 / (answers**2 + (_ANSWERS_A_MEASURE * len(start)) ** 2)
            start = (1 - share) * start + share * learned / learned.sum()
        return Learned(Mean(weights=normalised(start)))

    def ask_mean(self, training_set: TrainingSet, pool: Pool, random: Generator) -> Asked:
        members, learned = self.members(training_set), self.fit_mean(training_set)
        if len(training_set) < RANDOM_QUESTIONS or not members.any():
            return Asked(random_question(pool, random), learned, 0.0)
        weights = np.array(learned.model.weights)
        settled = training_set.trust * agreement(pool, members, weights)
        return Asked(committee_question(members, pool, random), learned, settled)


def committee_question(members: Floats, pool: Pool, random: Generator) -> Question | None:
    """Asks about the first rank at which the two most different perceptrons disagree, among the
    neighbours of a random anchor.

    The paper does not say what to do if the two agree. Here a few more anchors are tried, and then
    a random question is asked, whose answer may make the perceptrons disagree again.
    """
    gaps = np.linalg.norm(members[:, None] - members[None], axis=2)
    rivals = members[list(np.unravel_index(gaps.argmax(), gaps.shape))]
    for anchor in islice(pool.anchors(random), _ANCHORS if gaps.any() else 0):
        first, second = (pool.nearest(anchor, weights, _RANKED) for weights in rivals)
        for place in np.flatnonzero(first != second):
            question = Question(anchor, int(first[place]), int(second[place]))
            if pool.is_new(question):
                return question
    return random_question(pool, random)


@compiled
def _perceptron(examples: Floats, order: Ints, monotone: bool, constraint_rows: Floats) -> Floats:
    """Trains one perceptron.

    Negative examples are not needed, as they would give the same updates as their positive mirror
    images.
    """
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
            for row in constraint_rows:
                _move(weights, row, max(-_dot(weights, row), 0.0))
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
