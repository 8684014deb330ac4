"""The default learner: the posterior mean of the weights, and questions that teach the most."""

from itertools import islice

import numpy as np
from numpy.random import Generator

from likewise_server.arrays import Floats, Singles
from likewise_server.learning.learner import Asked, Learned, learner
from likewise_server.learning.linear import LinearLearner
from likewise_server.learning.posterior import LAPSE, SHARPNESS, Posterior
from likewise_server.learning.questions import Pool, Question, agreement, random_question
from likewise_server.learning.training_set import TrainingSet
from likewise_server.models.mean import Mean
from likewise_server.models.model import normalised

_PARTICLES = 256
_ANCHORS = 12
_NEIGHBOURS = 60
_CANDIDATES = 1200
_SHARPEST = 300.0
_ROUNDS = 4


@learner("bayes", "Weights with intervals, from few answers.", position=1)
class Bayes(LinearLearner):
    def fit_mean(self, training_set: TrainingSet, rough: bool = False) -> Learned:
        particles, rounds = (_PARTICLES // 4, 1) if rough else (_PARTICLES, _ROUNDS)
        return _summary(training_set, _posterior(training_set, particles).spread(rounds))

    def ask_mean(
        self, training_set: TrainingSet, pool: Pool, random: Generator, memo: object
    ) -> Asked:
        posterior = _posterior(training_set, _PARTICLES, memo)
        plausible = posterior.spread(1)
        learned = _summary(training_set, plausible)
        weights, particles = np.array(learned.model.weights), np.exp(plausible.logs)
        count = min(_NEIGHBOURS, max(len(pool) // 3, 12))
        neighbourhoods = [
            (anchor, cases, pool.local(anchor, cases))
            for anchor in islice(pool.anchors(random), _ANCHORS)
            if len(cases := pool.nearest(anchor, weights, count)) > 1
        ]
        if not neighbourhoods:
            return Asked(random_question(pool, random), learned, 0.0, posterior)
        settled = np.mean([agreement(local, particles, weights) for _, _, local in neighbourhoods])
        triples, evidence = [], []
        for anchor, cases, local in neighbourhoods:
            left, right = random.integers(len(cases), size=(2, _CANDIDATES // len(neighbourhoods)))
            # A case that is the anchor's twin is the closer one under any weights.
            apart = np.nansum(np.abs(local), axis=1) > 0
            differ = np.nan_to_num(local[left] - local[right]).any(axis=1)
            left, right = (side[differ & apart[left] & apart[right]] for side in (left, right))
            triples.append(np.column_stack([np.full(len(left), anchor), cases[left], cases[right]]))
            evidence.append(_relative(local[left], local[right], posterior.centre))
        gains = _information_gains(plausible, np.hstack(evidence))
        best_first = (
            Question(*triple) for triple in np.vstack(triples)[np.argsort(-gains)].tolist()
        )
        question = next(filter(pool.is_new, best_first), None) or random_question(pool, random)
        return Asked(question, learned, float(settled), posterior)


def _posterior(training_set: TrainingSet, size: int, earlier: object = None) -> Posterior:
    """Carries on from an earlier posterior if the training set has only grown since."""
    prior = Posterior.prior(training_set.starting_weights, training_set.constraints, size)
    evidence = _relative(training_set.near, training_set.far, prior.centre)
    # "About the same" is one answer each way, which is likeliest when the margin is 0.
    evidence = np.repeat(evidence, 1 + training_set.same, axis=1)
    evidence[:, np.cumsum(1 + training_set.same)[training_set.same] - 1] *= -1
    if (
        isinstance(earlier, Posterior)
        and np.array_equal(earlier.centre, prior.centre)
        and np.array_equal(earlier.walls, prior.walls)
        and np.array_equal(earlier.evidence, evidence[:, : earlier.evidence.shape[1]])
    ):
        prior = earlier
    return prior.after(np.ascontiguousarray(evidence))


def _relative(near: Floats, far: Floats, centre: Floats) -> Singles:
    """far - near as a share of their sum, [measure, comparison].

    People notice relative differences, and this way neither units nor an outlier can dominate.
    """
    level = np.abs(np.nan_to_num(near + far)) @ centre
    relative = np.nan_to_num(far - near).T / np.where(level > 0, level, 1)
    return np.ascontiguousarray(relative, np.float32)


def _summary(training_set: TrainingSet, posterior: Posterior) -> Learned:
    particles = np.exp(posterior.logs)
    # The first few answers cannot tell one dominant weight from a slip, so move off gently.
    trust = 1 - np.exp(-((len(training_set) / min(0.6 * particles.shape[1], 8)) ** 2))
    weights = trust * particles.mean(axis=0) + (1 - trust) * training_set.starting_weights
    intervals = np.quantile(particles, [0.05, 0.95], axis=0).T
    return Learned(Mean(weights=normalised(weights)), intervals)


def _information_gains(posterior: Posterior, evidence: Singles) -> Singles:
    """What each answer would tell about the weights: its entropy, less that of the noise.

    Nobody is taken to be sharper than `_SHARPEST`, which favours questions that a person can
    answer over hairline ties.
    """
    traits = np.exp(posterior.traits).astype(np.float32)
    margins = np.exp(posterior.logs).astype(np.float32) @ evidence
    logits = np.minimum(traits[:, [SHARPNESS]], _SHARPEST) * margins
    chances = 0.5 + 0.5 * (1 - traits[:, [LAPSE]]) * np.tanh(logits / 2)
    return _entropy(chances.mean(axis=0)) - _entropy(chances).mean(axis=0)  # type: ignore[no-any-return]


def _entropy(chances: Singles) -> Singles:
    return -(chances * np.log(chances) + (1 - chances) * np.log(1 - chances))
