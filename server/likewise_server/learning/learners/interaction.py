"""Learns weights for local distances and for their products.

The fit starts at the best linear model, and the prior keeps it near that model while there is
little feedback.
"""

import numpy as np

from likewise_server.kernels.arrays import Floats
from likewise_server.learning.learner import Learned, Learner, learner
from likewise_server.learning.logistic import Answers, most_probable, seed_share
from likewise_server.learning.training_set import TrainingSet
from likewise_server.models.interaction import Interaction

_MOST_INTERACTING = 20  # only this many of the linear model's heaviest measures get products


@learner("interaction", "Attributes that count together.", position=3, monotone_kind="interaction")
class Interactions(Learner):
    """Fits the model of equation 10 in Cheng and Hüllermeier's paper on qualitative feedback."""

    def fit(self, training_set: TrainingSet) -> Learned:
        answers = Answers.of(training_set)
        linear, count = answers.linear().weights, len(answers.units)
        heaviest = np.sort(np.argsort(-linear)[:_MOST_INTERACTING])
        firsts, seconds = heaviest[np.array(np.triu_indices(len(heaviest)))]

        def features(local: Floats) -> Floats:
            return np.hstack([local, local[:, firsts] * local[:, seconds]])

        # Products begin with a small part of the weight, but may grow by orders of magnitude.
        each = seed_share(0.05, answers.near) / len(firsts)
        centre = np.append(np.log(linear), np.full(len(firsts), np.log(each)))
        spread = np.diag([1.0] * count + [2.5] * len(firsts))
        weights = most_probable(answers.with_features(features), centre, spread).weights
        products = np.zeros((count, count))
        products[firsts, seconds] = weights[count:] / (
            answers.units[firsts] * answers.units[seconds]
        )
        return Learned(Interaction.of(weights[:count] / answers.units, (products + products.T) / 2))
