"""Fits one model by minimising the error of predicting each case from the other cases.

The weights are first fitted to plain predictions, so that near cases are alike in what matters.
Then they are fitted to adjusted predictions, and drawn towards those of the first round. The
neighbours are found anew for each round.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from likewise_server.kernels.arrays import Floats, Ints
from likewise_server.learning.constraints import Constraints
from likewise_server.learning.supervised.additive import fit_additive
from likewise_server.learning.supervised.features import Features
from likewise_server.learning.supervised.neighbourhoods import (
    NEIGHBOURS,
    AnchorNeighbours,
    Parameters,
)
from likewise_server.learning.supervised.placements import Placement, placements
from likewise_server.learning.supervised.sample import Sample
from likewise_server.measures.measure import Measure
from likewise_server.models.effects import Effects
from likewise_server.models.solutions import Solutions

_CELLS = 10_000_000  # the most local distances to hold at once, which limits the anchors
_ANCHORS = (200, 2500)
_STEPS = 30  # the most iterations of L-BFGS in each round
_TOTAL_WEIGHT, _SHARPNESS, _STRENGTH = 3.0, 6.0, 0.8  # the parameters' initial values
_PRECISIONS = (4.0, 10.0, 10.0)  # the precision of the prior on the log weights, in each round
# A placement with less than this share of the total weight is dropped, since it would slow its
# measure down for little gain.
_LEAST_PLACEMENT = 0.01
_LEAST_STRENGTH = 0.05
_STIFFNESS = 1000.0  # the strength of the penalty for breaking a constraint, for each anchor


@dataclass(frozen=True)
class Fitted:
    """A model during fitting, in the parameters by which its loss can be differentiated."""

    sample: Sample
    placements: list[Placement]
    parameters: Parameters
    effects: Effects
    # Measures with a learned map, by index.
    mapped: Mapping[int, Measure] = field(default_factory=dict)

    @property
    def features(self) -> Features:
        return Features.of([*self.sample.features, *(each.feature for each in self.placements)])

    @property
    def owners(self) -> Ints:
        """The measure of each feature."""
        return np.array([*range(len(self.sample.features)), *(p.place for p in self.placements)])

    def neighbourhoods(self, anchors: Ints, among: Ints) -> AnchorNeighbours:
        return AnchorNeighbours.of(
            self.sample, self.features, self.parameters.weights, anchors, among
        )

    def model(self, constraints: Constraints) -> Solutions:
        features, count = self.parameters.weights, len(self.sample.features)
        by_measure = np.bincount(self.owners, features)
        replacements = [self.mapped.get(place) for place in range(count)]
        for placement, weight in zip(self.placements, features[count:], strict=True):
            share = float(weight / by_measure[placement.place])
            replacements[placement.place] = placement.blended(share)
        weights = tuple(constraints.enforced(by_measure / by_measure.sum()).tolist())
        strength, time = self.parameters.strength, self.sample.cases.schema.time
        effects = self.effects.scaled(strength, strength, time)
        return Solutions(
            weights=weights,
            solved_weights=weights,
            solution=self.sample.cases.solution,
            k=NEIGHBOURS,  # a placeholder, until the evaluation has chosen k
            reach=1 / float(by_measure.sum()),
            sharpness=self.parameters.sharpness,
            effects=effects if strength >= _LEAST_STRENGTH else Effects(),
        ).with_replacements(replacements)


def fit(sample: Sample, rows: Ints, constraints: Constraints) -> Fitted:
    """Fits a model to the given rows of the sample only, so that other rows can test it."""
    sample, mapped = sample.with_maps(rows)
    additive = fit_additive(sample, rows)
    effects = additive.effects
    heights = effects.at(sample.columns) if effects.effects else None
    fitted = _first_guess(sample, list(placements(sample, rows, effects)), effects)
    anchors, centre = rows[: anchor_budget(fitted)], np.log(fitted.parameters.weights)
    for number, precision in enumerate(_PRECISIONS):
        near, start = fitted.neighbourhoods(anchors, rows), fitted.parameters
        if number and heights is not None:
            near.adjust_by(effects, heights, less=additive.own_influence(anchors, near.neighbours))
            start = start._replace(strength=_STRENGTH) if number == 1 else start
        constraint_rows = constraints.rows[:, fitted.owners]
        found = _optimised(near, start, centre, precision, constraint_rows)
        fitted = Fitted(sample, fitted.placements, found, effects)
        if number == 0:
            centre = (centre + np.log(found.weights)) / 2
        elif number == 1:
            fitted, kept = _pruned(fitted)
            centre = centre[kept]
    return replace(fitted, mapped=mapped)


def anchor_budget(fitted: Fitted) -> int:
    return int(np.clip(_CELLS // (NEIGHBOURS * len(fitted.owners)), *_ANCHORS))


def _first_guess(sample: Sample, placed: list[Placement], effects: Effects) -> Fitted:
    """Starts from the schema's weights, raised a little so that a weight of 0 can grow."""
    start = np.array(sample.cases.start.weights)
    weights = np.append(start, start[[each.place for each in placed]]) + 0.02 / len(start)
    parameters = Parameters(_TOTAL_WEIGHT * weights / weights.sum(), _SHARPNESS, 0.0)
    return Fitted(sample, placed, parameters, effects)


def _pruned(fitted: Fitted) -> tuple[Fitted, Ints]:
    """Drops the placements that have little weight or are nearly linear.

    Their weight goes to their measures. Also returns the indexes of the features that are kept.
    """
    weights, count = fitted.parameters.weights.copy(), len(fitted.sample.features)
    is_straight = np.array([each.is_straight for each in fitted.placements], np.bool_)
    is_light = weights[count:] < _LEAST_PLACEMENT * weights.sum()
    light = np.flatnonzero(is_light | is_straight) + count
    weights[fitted.owners[light]] += weights[light]
    kept = np.setdiff1d(np.arange(len(weights)), light)
    placed = [fitted.placements[feature - count] for feature in kept[count:]]
    parameters = fitted.parameters._replace(weights=weights[kept])
    return Fitted(fitted.sample, placed, parameters, fitted.effects), kept


def _optimised(
    near: AnchorNeighbours,
    start: Parameters,
    centre: Floats,
    precision: float,
    constraint_rows: Floats,
) -> Parameters:
    """Minimises the loss.

    The prior pulls the ratios of the weights towards those of the log weights `centre`, and leaves
    the sum of the weights free.
    """
    from scipy.optimize import minimize  # slow to import

    typical_error, count = near.typical_error(start), len(near.anchors)

    def objective(vector: Floats) -> tuple[float, Floats]:
        parameters = Parameters.from_vector(vector)
        loss, slope = near.loss(parameters, typical_error)
        offsets = vector[:-2] - centre - (vector[:-2] - centre).mean()
        sharper = vector[-2] - np.log(_SHARPNESS)
        shares = parameters.weights / parameters.weights.sum()
        breaches = np.minimum(constraint_rows @ shares, 0)
        by_share = _STIFFNESS * count * breaches @ constraint_rows
        loss += (
            precision * offsets @ offsets + sharper**2 + _STIFFNESS * count * breaches @ breaches
        ) / 2
        slope[:-2] += precision * offsets + shares * (by_share - by_share @ shares)
        slope[-2] += sharper
        return loss / count, slope / count

    bounds = [(-15, 10)] * len(centre) + [(-1, 4.5), (0, 1.3)]
    options = {"maxiter": _STEPS, "ftol": 1e-6}
    found = minimize(objective, start.to_vector(), jac=True, bounds=bounds, options=options)
    return Parameters.from_vector(found.x)
