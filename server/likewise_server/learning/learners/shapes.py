"""Learns a curve for each local distance.

The fit starts at the best linear model, and the prior keeps it near that model while there is
little feedback.
"""

import numpy as np

from likewise_server.kernels.arrays import Floats
from likewise_server.learning.learner import Learned, Learner, learner
from likewise_server.learning.logistic import Answers, most_probable
from likewise_server.learning.training_set import TrainingSet
from likewise_server.models.shapes import Shapes

_SEGMENTS = 5
_BEND = 0.5  # the prior deviation of the log slope from one segment to the next


@learner("shapes", "A curve for each attribute.", position=4, monotone_kind="shapes")
class ShapeLearner(Learner):
    """A rising curve for each measure, with its knots at quantiles of the distances seen."""

    def fit(self, training_set: TrainingSet) -> Learned:
        answers = Answers.of(training_set)
        count = len(answers.units)
        knots = np.array([_knots(local) for local in np.vstack([answers.near, answers.far]).T])
        widths = np.diff(knots, append=np.inf)

        def features(local: Floats) -> Floats:
            return np.clip(local[:, :, None] - knots, 0, widths).reshape(len(local), knots.size)

        # In the prior, a segment's log slope is its measure's level plus a random walk over the
        # segments. Part of the walk is shared by all measures, since people tend to bend every
        # measure's curve in the same way.
        walk = np.tril(np.ones((_SEGMENTS, _SEGMENTS)))[:, 1:]
        walk = _BEND * (walk - walk.mean(axis=0))
        own = np.kron(np.eye(count), np.column_stack([np.ones(_SEGMENTS), walk]))
        spread = np.hstack([own, np.tile(2 * walk, (count, 1))])
        centre = np.repeat(np.log(answers.linear().weights), _SEGMENTS)
        slopes = most_probable(answers.with_features(features), centre, spread).weights
        gaps = np.column_stack([knots, 2 * knots[:, -1]])
        heights = np.cumsum(slopes.reshape(knots.shape) * np.diff(gaps), axis=1)
        return Learned(Shapes.of(gaps * answers.units[:, None], np.insert(heights, 0, 0, axis=1)))


def _knots(local: Floats) -> Floats:
    distinct = np.unique(local[local > 0])
    if len(distinct) < _SEGMENTS:
        return np.linspace(0, 2, _SEGMENTS)
    inner = np.quantile(distinct, np.arange(1, _SEGMENTS) / _SEGMENTS)
    return np.append(0, inner * (1 + 1e-9 * np.arange(len(inner))))
