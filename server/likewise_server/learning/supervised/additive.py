"""Fits an additive model of the solution: a line for each number, an offset for each category.

It is a ridge regression, robust for numbers and logistic for classes. Each attribute's slope, its
bends and its offsets have a prior variance of their own, which is estimated from the cases
(MacKay's evidence updates). So an attribute that says nothing gets no effect, with nothing to tune.
"""

from typing import NamedTuple

import numpy as np

from likewise_server.cases.schema import Schema
from likewise_server.kernels.arrays import Floats, Ints, Singles
from likewise_server.learning.supervised.bases import Basis, bases_for
from likewise_server.learning.supervised.sample import Sample
from likewise_server.measures.places import places_among
from likewise_server.models.effects import Effect, Effects

MOST_CLASSES = 12  # with more classes, each has too few cases and the fit takes too long

_ROUNDS = 7
# The smallest effects are dropped while their total is below this share of the residual variance.
_NEGLIGIBLE = 0.01


class _Regression(NamedTuple):
    coefficients: Floats  # [column, output]
    covariances: list[Singles]  # of the coefficients, for each output
    pulls: Floats  # [case, output]: how hard each case draws the fit towards itself
    held_out: Floats  # [case, output]: the fitted value, had that case been left out


class Additive(NamedTuple):
    """The fitted effects, with what is needed to remove one case's influence from them."""

    effects: Effects
    design: Singles  # [case of the sample, column]
    regression: _Regression | None = None
    rows: Ints = np.zeros(0, np.int64)  # the sorted indexes of the cases that were fitted
    to_outputs: Floats = np.ones((1, 1))  # from the regression's outputs to the effects'

    def own_influence(self, anchors: Ints, neighbours: Ints) -> Floats:
        """Returns how much each anchor's own solution influenced its fitted difference from each
        neighbour, as [anchor, neighbour, output]. Subtracting this gives the differences as they
        would be if the anchor had been left out of the fit.
        """
        assert self.regression
        own, pulls = self.design[anchors], self.regression.pulls[self.rows.searchsorted(anchors)]
        moved = np.stack([own @ covariance for covariance in self.regression.covariances], axis=2)
        influence = np.empty((*neighbours.shape, moved.shape[2]))
        for chunk in np.array_split(np.arange(len(anchors)), len(anchors) // 32 + 1):
            influence[chunk] = own[chunk, None] @ moved[chunk]
            influence[chunk] -= self.design[neighbours[chunk]] @ moved[chunk]
        return influence * pulls[:, None] @ self.to_outputs


def fit_additive(sample: Sample, rows: Ints) -> Additive:
    bases = bases_for(sample, rows) if len(sample.classes) <= MOST_CLASSES else []
    blank = Effects(
        classes=sample.classes if len(sample.classes) <= MOST_CLASSES else [],
        places={name: [*parts] for name, parts in places_among(sample.cases.measures).items()},
        typical=0 if sample.classes else sample.unit * float(np.median(sample.solutions[rows])),
    )
    if not bases:
        return Additive(blank, np.zeros((0, 0), np.float32))
    design = np.hstack([np.ones((len(sample), 1), np.float32), *(b.design for b in bases)])
    offsets = np.cumsum([0, *(basis.groups.max() + 1 for basis in bases)])
    groups = np.concatenate([b.groups + offset for b, offset in zip(bases, offsets, strict=False)])
    if sample.classes:
        targets = sample.solutions[rows, None] == np.arange(len(sample.classes))
        # Two classes need one output: their log-odds, of which each class takes half.
        to_outputs = np.array([[-0.5, 0.5]])
        if len(sample.classes) > 2:
            to_outputs = np.eye(len(sample.classes)) - 1 / len(sample.classes)
        fitted = _regression(design[rows], groups, targets[:, -len(to_outputs) :] * 1.0, True)
        # 4 is the least variance of a log-odds estimated from one case.
        logarithmic, residuals, noise = False, None, 4.0
    else:
        logarithmic, spread, residuals, fitted = _of_numbers(sample, rows, design[rows], groups)
        to_outputs = np.array([[spread if logarithmic else spread * sample.unit]])
        noise = float(np.abs(residuals).mean()) ** 2
    kept = _worth_keeping(bases, rows, fitted.coefficients, noise)
    ends = np.cumsum([1, *(basis.design.shape[1] for basis in bases)])
    effects = [
        bases[i].effect(fitted.coefficients[ends[i] : ends[i + 1]], to_outputs, rows, residuals)
        for i in kept
    ]
    # Prices do not go on rising to the north of the cases, so a place has no trend.
    level = {part for parts in blank.places.values() for part in parts}
    effects = [e.model_copy(update={"trend": 0.0}) if e.attribute in level else e for e in effects]
    effects = [_monotone(effect, sample.cases.schema) for effect in effects]
    if logarithmic:
        effects = [e if e.attribute == sample.cases.schema.time else _tapered(e) for e in effects]
    found = blank.changed(effects=effects, logarithmic=logarithmic)
    return Additive(found, design, fitted, rows, to_outputs)


def _tapered(effect: Effect) -> Effect:
    """Gives a logarithmic effect the trend of a straight line in the solution itself.

    The logarithm of a price that is in proportion to the area rises far less at the largest areas
    than it does on average.
    """
    if not effect.trend:
        return effect
    span = effect.knots[-1] - effect.knots[0]
    trend = -np.expm1(-abs(effect.trend) * span) / span
    return effect.model_copy(update={"trend": float(np.sign(effect.trend) * trend)})


def _monotone(effect: Effect, schema: Schema) -> Effect:
    """The nearest effect that only goes the way that the schema's `monotone` says."""
    if not (direction := schema.monotone.get(effect.attribute)):
        return effect
    from scipy.optimize import isotonic_regression  # slow to import

    ordered = [label for label in schema.order_of(effect.attribute) or () if label in effect.labels]
    rows = [*map(effect.labels.index, ordered)] if effect.labels else range(len(effect.knots))
    heights = np.array(effect.heights)
    if rows:
        heights[rows, 0] = isotonic_regression(heights[rows, 0], increasing=direction == "up").x
    trend = (max if direction == "up" else min)(effect.trend, 0.0)
    return effect.model_copy(update={"heights": heights.tolist(), "trend": trend})


def _of_numbers(
    sample: Sample, rows: Ints, design: Singles, groups: Ints
) -> tuple[bool, float, Floats, _Regression]:
    """Fits the solution and, if it is positive, its logarithm. Keeps the fit with less error."""
    solutions, fits = sample.solutions[rows], []
    for logarithmic in (False, True) if sample.solutions.min() > 0 else (False,):
        targets = np.log(solutions) if logarithmic else solutions
        centre = np.median(targets)
        spread = float(np.abs(targets - centre).mean()) or 1.0
        standard = (targets - centre) / spread
        fitted = _regression(design, groups, standard[:, None], False)
        held_out = np.clip(fitted.held_out[:, 0] * spread + centre, targets.min(), targets.max())
        error = np.abs((np.exp(held_out) if logarithmic else held_out) - solutions).mean()
        residuals = standard - design @ fitted.coefficients[:, 0]
        fits.append((error, (logarithmic, spread, residuals, fitted)))
    return min(fits, key=lambda fit: fit[0])[1]


def _regression(design: Singles, groups: Ints, targets: Floats, is_logistic: bool) -> _Regression:
    """Iteratively reweighted least squares. The first column is the intercept."""
    (count, width), outputs = design.shape, targets.shape[1]
    coefficients, fitted = np.zeros((width, outputs)), np.zeros((count, outputs))
    variances = np.full((outputs, groups.max() + 1), 2.0 / (groups.max() + 1))
    covariances, pulls = [design] * outputs, np.zeros((count, outputs))
    held_out, used = fitted.copy(), 0.0
    for step in range(_ROUNDS):
        for output in range(outputs):
            if is_logistic:
                goal, weights = _logistic_step(fitted, targets, output)
            else:
                goal = targets[:, 0]
                weights = _huber_weights(goal - fitted[:, 0], used) if step else np.ones(count)
            weighted = design * np.sqrt(weights, dtype=np.float32)[:, None]
            penalties = np.append(1e-3, 1 / variances[output, groups])
            hessian = (weighted.T @ weighted).astype(float)
            hessian[np.diag_indices(width)] *= 1 + 1e-5  # outweighs the rounding errors of float32
            covariance = np.linalg.inv(hessian + np.diag(penalties))
            own: Floats = covariance @ (design.T @ (weights * goal).astype(np.float32))
            coefficients[:, output], fitted[:, output] = own, design @ own.astype(np.float32)
            determined = np.clip(1 - penalties * covariance.diagonal(), 0, 1)
            variances[output], used = _variances(own[1:], determined[1:], groups), determined.sum()
            if step == _ROUNDS - 1:
                covariances[output] = covariance.astype(np.float32)
                variances_of_fit = ((design @ covariances[output]) * design).sum(axis=1)
                unexplained = np.maximum(1 - variances_of_fit * weights, 0.05)
                pulls[:, output] = (goal - fitted[:, output]) * weights / unexplained
                held_out[:, output] = fitted[:, output] - variances_of_fit * pulls[:, output]
    return _Regression(coefficients, covariances, pulls, held_out)


def _logistic_step(logits: Floats, targets: Floats, output: int) -> tuple[Floats, Floats]:
    """The working response and weights of Newton's method, for one class with the others fixed."""
    every = logits if logits.shape[1] > 1 else np.column_stack([logits, np.zeros(len(logits))])
    chances = np.exp(every[:, output] - np.logaddexp.reduce(every, axis=1))
    weights = np.maximum(chances * (1 - chances), 0.01)
    return logits[:, output] + (targets[:, output] - chances) / weights, weights


def _huber_weights(residuals: Floats, parameters: float) -> Floats:
    """Returns each case's Huber weight over the residual variance. Outliers weigh less."""
    sizes = np.abs(residuals)
    weights = np.minimum(1, (1.48 * np.median(sizes) + 1e-3) / np.maximum(sizes, 1e-9))
    variance = weights @ sizes**2 / max(len(sizes) - parameters, len(sizes) / 4)
    return weights / max(variance, 1e-5)  # type: ignore[no-any-return]


def _variances(coefficients: Floats, determined: Floats, groups: Ints) -> Floats:
    """Estimates each group's prior variance, shrunk towards the median over the groups."""
    squares, counts = np.bincount(groups, coefficients**2), np.bincount(groups, determined)
    typical = max(np.median(squares / (counts + 1e-9)), 1e-10)
    return (squares + typical) / (counts + 1)


def _worth_keeping(bases: list[Basis], rows: Ints, coefficients: Floats, noise: float) -> list[int]:
    own = np.split(coefficients[1:], np.cumsum([b.design.shape[1] for b in bases])[:-1])
    sizes = np.array(
        [(b.design[rows] @ c).var(axis=0).sum() for b, c in zip(bases, own, strict=True)]
    )
    order = np.argsort(sizes)
    return sorted(order[np.cumsum(sizes[order]) > _NEGLIGIBLE * noise].tolist())
