"""How well a model predicts solved cases that it did not learn from, in the solution's units."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from likewise_server.kernels.arrays import Floats
from likewise_server.learning.validation import Gain
from likewise_server.models.distance import Distance
from likewise_server.models.effects import class_name
from likewise_server.reuse.calibration import Calibration, HeldOutPrediction, half_error
from likewise_server.reuse.estimates import Estimate, finite
from likewise_server.reuse.held_out import HeldOut
from likewise_server.reuse.methods import default_k, is_numeric, method_for

KS = (1, 2, 3, 5, 8, 10, 12, 20, 32, 50)

_MISSES = 10


class Predicted(NamedTuple):
    id: str
    solution: Any
    predicted: Any


class Scored(NamedTuple):
    """One model's predictions of the held-out cases."""

    estimates: list[Estimate]
    errors: Floats  # half the absolute error, so that it is finite; or 1 for a wrong class
    by_k: dict[int, Floats]

    def gain_over(self, rival: "Scored") -> Gain:
        gains = rival.errors - self.errors
        return Gain.of(gains / (np.abs(gains).max() or 1))


class Evaluation:
    """Scores any number of models on the same cases."""

    def __init__(self, held_out: HeldOut) -> None:
        self.held_out, distance = held_out, held_out.snapshot.distance
        self._kind, self.is_numeric = distance.schema.types[held_out.solution], is_numeric(distance)
        self.metric = "mae" if self.is_numeric else "error_rate"
        self.baseline = self._baseline()

    def scored(self, distances: Sequence[Distance], ks: Sequence[int] = ()) -> Scored:
        """With a distance for each fold. A case for which no hit counts gets the baseline."""
        k, method = default_k(distances[0]), method_for(distances[0])
        estimates = {each: list(self.baseline.estimates) for each in sorted({k, *ks})}
        for case, neighbours, weighing in self.held_out.trials(method, max(estimates), distances):
            for each, own in estimates.items():
                estimate = method.estimate(neighbours, weighing.first(each))
                own[case] = own[case] if estimate.value is None else estimate
        by_k = {each: self._errors(own) for each, own in estimates.items()}
        return Scored(estimates[k], by_k[k], by_k)

    def mean(self, errors: Floats) -> float:
        """The mean absolute error, or the share of wrong classes."""
        if self.is_numeric:
            return finite(2 * float((errors / len(errors)).sum()))
        return float(errors.mean())

    def coverage_reached(self, scored: Scored, coverage: float) -> float | None:
        """Each half of the cases is judged by a calibration on the other half."""
        nearest = self.held_out.nearest_distances().tolist()
        outcomes = [*map(HeldOutPrediction, scored.estimates, nearest, self.held_out.truths)]
        halves, held = (outcomes[::2], outcomes[1::2]), []
        for known, new in (halves, halves[::-1]):
            calibration = Calibration(known, self._kind, not self.is_numeric)
            held += [calibration.holds(outcome, coverage) for outcome in new]
        return None if None in held else sum(map(bool, held)) / len(held)

    def predictions(self, scored: Scored) -> list[Predicted]:
        values = (estimate.value for estimate in scored.estimates)
        return [*map(Predicted, self.held_out.ids, self.held_out.truths, values)]

    def worst(self, scored: Scored) -> list[Predicted]:
        """The greatest errors, or the wrong classes of which the vote was surest."""
        sizes = scored.errors
        if not self.is_numeric:
            sizes = sizes * [next(iter(each.shares.values()))[1] for each in scored.estimates]
        predictions, order = self.predictions(scored), np.argsort(-sizes, kind="stable")[:_MISSES]
        return [predictions[place] for place in order if sizes[place]]

    def _baseline(self) -> Scored:
        """With no neighbours at all: the median, or the commonest class, of the other folds."""
        truths, folds, guesses = self.held_out.truths, self.held_out.folds.tolist(), {}
        for fold in set(folds):
            known = [
                truth for truth, own in zip(truths, folds, strict=True) if own != fold
            ] or truths
            if self.is_numeric:
                guesses[fold] = Estimate(sorted(known)[len(known) // 2], np.zeros(0), {})
            else:
                names = [class_name(truth, self._kind) for truth in known]
                ((name, count),) = Counter(names).most_common(1)
                value = known[names.index(name)]
                guesses[fold] = Estimate(value, np.zeros(0), {name: (value, count / len(known))})
        estimates = [guesses[fold] for fold in folds]
        return Scored(estimates, self._errors(estimates), {})

    def _errors(self, estimates: Sequence[Estimate]) -> Floats:
        pairs = zip(estimates, self.held_out.truths, strict=True)
        if self.is_numeric:
            return np.array([half_error(estimate, truth) for estimate, truth in pairs])
        return np.array(
            [next(iter(e.shares)) != class_name(t, self._kind) for e, t in pairs], float
        )
