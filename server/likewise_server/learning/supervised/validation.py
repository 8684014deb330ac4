"""Scores each fold's model on the cases that it did not learn from, beside two simpler ways."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from likewise_server.kernels.arrays import Bools, Floats, Ints
from likewise_server.learning.supervised.features import Features
from likewise_server.learning.supervised.fitting import Fitted, anchor_budget
from likewise_server.learning.supervised.neighbourhoods import AnchorNeighbours
from likewise_server.learning.supervised.sample import Sample
from likewise_server.learning.validation import Gain

KS = (1, 2, 3, 5, 8, 12, 20, 32, 50)

_PLAIN_K = 10  # as in a prediction under any other model
# Fewer cases are easier to check, so the least k wins whose loss is this near the best. A vote
# needs more of them, as its shares are to be probabilities.
_AS_GOOD, _AS_GOOD_IN_A_VOTE = 1.02, 1.01


class Scores(NamedTuple):
    """For each case. For numbers, both are the absolute error."""

    errors: Floats  # 1 for a wrong class
    losses: Floats  # Brier's score, which tells a near miss from a far one

    def gain_over(self, rival: "Scores") -> Gain:
        return Gain.of(rival.losses - self.losses)


class Validation(NamedTuple):
    k: int
    learned: Scores  # with that k
    best: Scores  # with the best k
    starting: Scores  # under the schema's weights, with no adjustment
    baseline: Scores  # the median or the commonest class, whatever the query


def validate(sample: Sample, models: Sequence[Fitted], folds: Ints) -> Validation:
    """A held-out case is predicted from all the others, as a new query would be."""
    everyone, scored = np.arange(len(sample)), []
    for fold, fitted in enumerate(models):
        anchors = np.flatnonzero(folds == fold)[: anchor_budget(fitted)]
        near = fitted.neighbourhoods(anchors, everyone)
        if fitted.effects.effects:
            near.adjust_by(fitted.effects, fitted.effects.at(sample.columns))
        distances = near.distances(fitted.parameters.weights)
        by_k = [near.predicted(fitted.parameters, distances[:, :k]) for k in KS]
        plain = [_plain(sample, anchors), _constant(sample, anchors, folds != fold)]
        scored.append([_scores(sample, anchors, *each) for each in (*by_k, *plain)])
    *learned, starting, baseline = (Scores(*np.hstack(own)) for own in zip(*scored, strict=True))
    losses = np.array([scores.losses.mean() for scores in learned])
    as_good = _AS_GOOD_IN_A_VOTE if sample.classes else _AS_GOOD
    chosen = int(np.argmax(losses <= as_good * losses.min()))
    return Validation(KS[chosen], learned[chosen], learned[losses.argmin()], starting, baseline)


def _plain(sample: Sample, anchors: Ints) -> tuple[Floats, Floats]:
    """A vote, or the mean by 1 / distance. Exact matches decide alone."""
    weights = np.array(sample.cases.start.weights)
    features, everyone = Features.of(sample.features), np.arange(len(sample))
    near = AnchorNeighbours.of(sample, features, weights, anchors, everyone)
    distances = near.distances(weights)[:, :_PLAIN_K]
    # Of two classes with as many votes, the nearer wins.
    votes = 1 - 1e-9 * np.arange(distances.shape[1])
    weights = votes + 0 * distances if sample.classes else 1 / np.maximum(distances, 1e-300)
    weights = np.where(distances.all(axis=1, keepdims=True), weights, (distances == 0) * votes)
    solutions = sample.solutions[near.neighbours[:, :_PLAIN_K]]
    return weights / weights.sum(axis=1, keepdims=True), solutions


def _constant(sample: Sample, anchors: Ints, known: Bools) -> tuple[Floats, Floats]:
    solutions, counts = np.unique(sample.solutions[known], return_counts=True)
    if not sample.classes:
        solutions, counts = np.median(sample.solutions[known], keepdims=True), np.ones(1, int)
    return np.tile(counts / counts.sum(), (len(anchors), 1)), np.tile(solutions, (len(anchors), 1))


def _scores(sample: Sample, anchors: Ints, weights: Floats, solutions: Floats) -> Scores:
    truths, rows = sample.solutions[anchors], np.arange(len(anchors))
    if not sample.classes:
        errors = np.abs((weights * solutions).sum(axis=1) - truths)
        return Scores(errors, errors)
    shares = np.zeros((len(anchors), len(sample.classes)))
    np.add.at(shares, (rows[:, None], solutions.astype(int)), weights)
    errors = 1.0 * (shares.argmax(axis=1) != truths)
    shares[rows, truths.astype(int)] -= 1
    return Scores(errors, (shares**2).sum(axis=1))
