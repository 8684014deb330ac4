"""Learns the weights and the exponent of a power mean."""

import numpy as np

from likewise_server.learning.learner import Learned, Learner, learner
from likewise_server.learning.logistic import Answers
from likewise_server.learning.training_set import TrainingSet
from likewise_server.models.minkowski import Minkowski
from likewise_server.models.model import normalised

_EXPONENTS = (0.5, 0.75, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0, 8.0, 12.0, 16.0)


@learner("power", "How much the largest gap counts.", position=5, monotone_kind="minkowski")
class PowerMean(Learner):
    """Starts at the exponent 1, and steps up or down for as long as the fit improves."""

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
