"""The default learner: the posterior mean of the weights, and questions that teach the most."""

from itertools import islice

import numpy as np
from numpy.random import Generator

from likewise_server.kernels.arrays import Singles
from likewise_server.learning.learner import Asked, Learned, learner
from likewise_server.learning.linear import LinearLearner
from likewise_server.learning.posterior.choices import relative_differences
from likewise_server.learning.posterior.likelihood import LAPSE, SHARPNESS
from likewise_server.learning.posterior.particles import Posterior
from likewise_server.learning.posterior.recent import PARTICLES, posterior_of
from likewise_server.learning.questions import Pool, Question, agreement, random_question
from likewise_server.learning.training_set import TrainingSet
from likewise_server.models.mean import Mean
from likewise_server.models.model import normalised

_ANCHORS = 12
_NEIGHBOURS = 30
_CANDIDATES = 1200
_SHARPEST = 200.0
_ROUNDS = 4
# Weighs the entropy of the predicted answer in a question's information gain. It is below 1, so
# that of two equally informative questions, the easier to answer is asked.
_ENTROPY_WEIGHT = 0.9
# The log Bayes factor above which the feedback needs no more checking questions, and how much that
# threshold rises with each answer.
_ENOUGH_SUPPORT = (1.6, 1 / 60)


@learner(
    "solutions",
    "From solved cases: the distance, k and adjustments that predict best.",
    position=9,
    solved_cases="base model",
    compared=False,
    compared_by_error=True,
)
@learner("bayes", "Weights with intervals, from few answers.", position=1)
class Bayes(LinearLearner):
    def fit_mean(self, training_set: TrainingSet) -> Learned:
        particles, rounds = (PARTICLES // 4, 1) if training_set.is_rough else (PARTICLES, _ROUNDS)
        return _summary(training_set, posterior_of(training_set, particles).spread(rounds))

    def ask_mean(self, training_set: TrainingSet, pool: Pool, random: Generator) -> Asked:
        plausible = posterior_of(training_set).spread(1)
        learned, particles = _summary(training_set, plausible), plausible.shares
        weights = np.array(learned.model.weights)
        settled = training_set.trust * agreement(pool, particles[::4], weights)
        count = min(_NEIGHBOURS, max(len(pool) // 3, 12))
        neighbourhoods = [
            (anchor, cases, pool.local(anchor, cases))
            for anchor in islice(pool.anchors(random), _ANCHORS)
            if len(cases := pool.nearest(anchor, weights, count)) > 1
        ]
        if not neighbourhoods:
            return Asked(random_question(pool, random), learned, settled)
        triples, differences = [], []
        for anchor, cases, local in neighbourhoods:
            left, right = random.integers(len(cases), size=(2, _CANDIDATES // len(neighbourhoods)))
            # A case equal to the anchor is closer under any weights, so its answer teaches nothing.
            apart = np.nansum(np.abs(local), axis=1) > 0
            differ = np.nan_to_num(local[left] - local[right]).any(axis=1)
            left, right = (side[differ & apart[left] & apart[right]] for side in (left, right))
            triples.append(np.column_stack([np.full(len(left), anchor), cases[left], cases[right]]))
            differences.append(
                relative_differences(local[left], local[right], plausible.prior.start)
            )
        gains = _information_gains(plausible, np.hstack(differences))
        best_first = (
            Question(*triple) for triple in np.vstack(triples)[np.argsort(-gains)].tolist()
        )
        question = next(filter(pool.is_new, best_first), None) or random_question(pool, random)
        return Asked(question, learned, float(settled))


def _summary(training_set: TrainingSet, posterior: Posterior) -> Learned:
    particles, trust = posterior.shares, training_set.trust
    # The feedback could be random, so report the prior's intervals and not the posterior's.
    if not trust:
        particles = Posterior.before(training_set, PARTICLES).shares
    weights = trust * particles.mean(axis=0) + (1 - trust) * training_set.starting_weights
    intervals = np.quantile(particles, [0.05, 0.95], axis=0).T
    return Learned(Mean(weights=normalised(weights)), intervals)


def _information_gains(posterior: Posterior, differences: Singles) -> Singles:
    traits = np.exp(posterior.traits).astype(np.float32)
    margins = posterior.shares.astype(np.float32) @ differences
    logits = np.minimum(traits[:, [SHARPNESS]], _SHARPEST) * margins
    chances = 0.5 + 0.5 * (1 - traits[:, [LAPSE]]) * np.tanh(logits / 2)
    entropy_weight = 0.0 if _is_time_to_check(posterior) else _ENTROPY_WEIGHT
    return entropy_weight * _entropy(chances.mean(axis=0)) - _entropy(chances).mean(axis=0)  # type: ignore[no-any-return]


def _is_time_to_check(posterior: Posterior) -> bool:
    """Whether to ask a question whose answer the particles agree on.

    The most informative question is a toss-up, so random answers to it fit as well as true answers.
    Until the evidence is clear, every third question therefore has a predictable answer, which
    exposes random answering.
    """
    answers, (least, rise) = len(posterior.predicted), _ENOUGH_SUPPORT
    return answers % 3 == 1 and posterior.log_bayes_factor < least + rise * answers


def _entropy(chances: Singles) -> Singles:
    return -(chances * np.log(chances) + (1 - chances) * np.log(1 - chances))
