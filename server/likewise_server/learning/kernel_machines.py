"""The soft-margin kernel machines of Cheng and Hüllermeier's sections 5.1 and 5.2."""

from typing import Any

import numpy as np

from likewise_server.kernels.arrays import Floats
from likewise_server.learning.logistic import Answers
from likewise_server.learning.training_set import TrainingSet
from likewise_server.models.machines import gaussian
from likewise_server.models.model import normalised

_MOST_EXAMPLES = 1000  # only the latest are used, since a query's time grows with their number
# The SVM costs of slack to try. The greater cost suits feedback with few mistakes.
_COSTS = (1.0, 30.0)
_LINEAR_PART = 0.3
_WIDTH = 2.0


def stretched(training_set: TrainingSet) -> tuple[Floats, Floats, dict[str, Any]]:
    """Scales the local distances so that each measure counts as much as in the linear model.

    Returns the near pairs, the far pairs, and the model's `weights` and `stretch`.
    """
    answers = Answers.of(training_set)
    linear = answers.linear().weights
    stretch = np.sqrt(linear) / _WIDTH
    fields = {
        "weights": normalised(linear / answers.units),
        "stretch": (stretch / answers.units).tolist(),
    }
    examples = training_set.trusted(by_merit=True).only(slice(-_MOST_EXAMPLES, None)).both_ways()
    near, far = (np.minimum(gaps.local / answers.units, 1e6) for gaps in examples.gaps())
    return near * stretch, far * stretch, fields


def expansion(near: Floats, far: Floats, stretch: list[float], weights: Any) -> dict[str, Any]:
    differences = far - near
    if not differences.any():
        return {"slopes": (np.array(weights) / stretch).tolist(), "centres": [], "heights": []}
    across = gaussian(far, near)
    gram = gaussian(far, far) + gaussian(near, near) - across - across.T
    gram += _LINEAR_PART * differences @ differences.T

    held_out = np.arange(len(gram)) % 3 == 2
    training, testing = gram[np.ix_(~held_out, ~held_out)], gram[np.ix_(held_out, ~held_out)]
    cost = max(_COSTS, key=lambda cost: (testing @ _multipliers(training, cost) > 0).sum())
    found = _multipliers(gram, cost)
    support = found > 1e-6
    return {
        "slopes": (_LINEAR_PART * found @ differences).tolist(),
        "centres": np.vstack([far[support], near[support]]).tolist(),
        "heights": np.append(found[support], -found[support]).tolist(),
    }


def _multipliers(gram: Floats, cost: float) -> Floats:
    """Solves the dual of a soft-margin SVM, and returns each example's multiplier.

    The primal minimises |v|^2 / 2 + cost * slack, subject to v . (far - near) >= 1 - slack.
    """
    from scipy.optimize import minimize  # slow to import

    def dual(multipliers: Floats) -> tuple[float, Floats]:
        margins = gram @ multipliers
        return multipliers @ margins / 2 - multipliers.sum(), margins - 1

    bounds, options = [(0, cost)] * len(gram), {"maxiter": 300, "ftol": 1e-7}
    return np.asarray(
        minimize(dual, np.zeros(len(gram)), jac=True, bounds=bounds, options=options).x
    )
