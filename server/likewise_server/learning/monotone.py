"""Learners of non-linear models that are monotone, so that search can still use the index.

Each starts at the best linear model, and its prior holds it there while feedback is thin.
"""

import numpy as np

from likewise_server.arrays import Floats
from likewise_server.learning.learner import Learned, Learner, learner
from likewise_server.learning.logistic import Answers, most_probable
from likewise_server.learning.training_set import TrainingSet
from likewise_server.models.interaction import Interaction
from likewise_server.models.minkowski import Minkowski
from likewise_server.models.model import normalised
from likewise_server.models.shapes import Shapes

_MOST_INTERACTING = 20  # measures: those that weigh most in the linear model
_SEGMENTS = 5
_BEND = 0.5  # the prior deviation of the log slope from one segment to the next
_EXPONENTS = (0.5, 0.75, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0, 8.0, 12.0, 16.0)


@learner("interaction")
class Interactions(Learner):
    """Equation 10 of Cheng and Hüllermeier."""

    def fit(self, training_set: TrainingSet) -> Learned:
        answers = Answers.of(training_set)
        linear, count = answers.linear().weights, len(answers.units)
        heaviest = np.sort(np.argsort(-linear)[:_MOST_INTERACTING])
        firsts, seconds = heaviest[np.array(np.triu_indices(len(heaviest)))]

        def features(local: Floats) -> Floats:
            return np.hstack([local, local[:, firsts] * local[:, seconds]])

        # Products begin with a small part of the weight, but may grow by orders of magnitude.
        centre = np.append(np.log(linear), np.full(len(firsts), np.log(0.05 / len(firsts))))
        spread = np.diag([1.0] * count + [2.5] * len(firsts))
        weights = most_probable(
            features(answers.near), features(answers.far), centre, spread
        ).weights
        products = np.zeros((count, count))
        products[firsts, seconds] = weights[count:] / (
            answers.units[firsts] * answers.units[seconds]
        )
        return Learned(Interaction.of(weights[:count] / answers.units, (products + products.T) / 2))


@learner("shapes")
class Curves(Learner):
    """A rising curve for each measure, with its knots at quantiles of the distances seen."""

    def fit(self, training_set: TrainingSet) -> Learned:
        answers = Answers.of(training_set)
        count = len(answers.units)
        knots = np.array([_knots(local) for local in np.vstack([answers.near, answers.far]).T])
        widths = np.diff(knots, append=np.inf)

        def features(local: Floats) -> Floats:
            return np.clip(local[:, :, None] - knots, 0, widths).reshape(len(local), knots.size)

        # A log slope is the measure's own level plus a random walk over the segments, of which
        # one part is shared by all measures, since people tend to bend them all alike.
        walk = np.tril(np.ones((_SEGMENTS, _SEGMENTS)))[:, 1:]
        walk = _BEND * (walk - walk.mean(axis=0))
        own = np.kron(np.eye(count), np.column_stack([np.ones(_SEGMENTS), walk]))
        spread = np.hstack([own, np.tile(2 * walk, (count, 1))])
        centre = np.repeat(np.log(answers.linear().weights), _SEGMENTS)
        slopes = most_probable(
            features(answers.near), features(answers.far), centre, spread
        ).weights
        gaps = np.column_stack([knots, 2 * knots[:, -1]])
        heights = np.cumsum(slopes.reshape(knots.shape) * np.diff(gaps), axis=1)
        return Learned(Shapes.of(gaps * answers.units[:, None], np.insert(heights, 0, 0, axis=1)))


def _knots(local: Floats) -> Floats:
    distinct = np.unique(local[local > 0])
    if len(distinct) < _SEGMENTS:
        return np.linspace(0, 2, _SEGMENTS)
    inner = np.quantile(distinct, np.arange(1, _SEGMENTS) / _SEGMENTS)
    return np.append(0, inner * (1 + 1e-9 * np.arange(len(inner))))


@learner("power")
class PowerMean(Learner):
    """Climbs from the exponent 1 for as long as the answers grow likelier."""

    def fit(self, training_set: TrainingSet) -> Learned:
        answers, place = Answers.of(training_set), _EXPONENTS.index(1.0)
        best = answers.linear()
        for step in (1, -1):
            while 0 <= place + step < len(_EXPONENTS):
                fitted = answers.linear(_EXPONENTS[place + step])
                if fitted.loss > best.loss - (1.0 if _EXPONENTS[place] == 1 else 0.0):
                    break
                best, place = fitted, place + step
            if _EXPONENTS[place] != 1:
                break
        power = _EXPONENTS[place]
        logs = np.log(best.weights) - power * np.log(answers.units)
        return Learned(Minkowski(weights=normalised(np.exp(logs - logs.max())), p=power))
