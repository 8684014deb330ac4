"""How well a model predicts solved cases that it did not learn from, in the solution's units.

This one evaluation chooses a learned model's k, decides whether to keep it, and gives the report.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from itertools import compress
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

CASES = 2000  # the most cases that are held out

_MISSES = 10
# Fewer hits are easier for a user to check, so the least k is chosen whose loss is within this
# factor of the best. A vote has the stricter factor, since it needs more hits for its shares to be
# good probabilities.
_AS_GOOD, _AS_GOOD_IN_A_VOTE = 1.02, 1.01


class Predicted(NamedTuple):
    id: str
    solution: Any
    predicted: Any


class Scored(NamedTuple):
    """One model's predictions of the held-out cases."""

    estimates: list[Estimate]
    errors: Floats  # half the absolute error, so that it is finite; or 1 for a wrong class
    # For numbers, the errors again. In a vote, Brier's score, which also rewards a near miss.
    losses: Floats

    def gain_over(self, rival: "Scored") -> Gain:
        return _gain(rival.errors - self.errors)

    def beats(self, rival: "Scored") -> bool:
        """Whether these predictions are clearly better than the rival's, by errors or by losses.

        Losses count too because a rare class seldom wins a vote, even when its share has improved.
        """
        by_losses = _gain(rival.losses - self.losses)
        return self.gain_over(rival).clearly_better or by_losses.clearly_better


def _gain(gains: Floats) -> Gain:
    return Gain.of(gains / (np.abs(gains).max() or 1))  # so that no square overflows


class Evaluation:
    """Scores any number of models on the same cases."""

    def __init__(self, held_out: HeldOut) -> None:
        self.held_out, distance = held_out, held_out.snapshot.distance
        self._kind, self.is_numeric = distance.schema.types[held_out.solution], is_numeric(distance)
        self.metric = "mae" if self.is_numeric else "error_rate"
        self.guess = "the median" if self.is_numeric else "the commonest solution"
        self.baseline = self._baseline()

    def scored(self, distances: Sequence[Distance]) -> Scored:
        """Predicts the held-out cases with the model's own k. `distances` has one for each fold."""
        k = default_k(distances[0])
        return self.by_k(distances, [k])[k]

    def by_k(self, distances: Sequence[Distance], ks: Collection[int]) -> dict[int, Scored]:
        """Predicts the held-out cases with each k. If no hit has weight, the baseline answers."""
        method = method_for(distances[0])
        estimates = {k: list(self.baseline.estimates) for k in sorted(ks)}
        for case, neighbours, hits in self.held_out.trials(method, max(ks), distances):
            for k, own in estimates.items():
                estimate = method.estimate(neighbours, hits.first(k))
                own[case] = own[case] if estimate.value is None else estimate
        return {k: self._scored(own) for k, own in estimates.items()}

    def best_k(self, by_k: Mapping[int, Scored]) -> int:
        losses = {k: self.mean(scored.losses) for k, scored in by_k.items()}
        acceptable = min(losses.values()) * (_AS_GOOD if self.is_numeric else _AS_GOOD_IN_A_VOTE)
        return min(k for k, loss in losses.items() if loss <= acceptable)

    def mean(self, errors: Floats) -> float:
        """The mean absolute error, or the share of wrong classes."""
        if self.is_numeric:
            return finite(2 * float((errors / len(errors)).sum()))
        return float(errors.mean())

    def coverage_reached(self, scored: Scored, coverage: float) -> float | None:
        """Returns how often the intervals or candidates contain the truth.

        Each half of the cases is tested with a calibration made from the other half.
        """
        nearest = self.held_out.nearest_distances().tolist()
        predictions = [*map(HeldOutPrediction, scored.estimates, nearest, self.held_out.truths)]
        halves, held = (predictions[::2], predictions[1::2]), []
        for known, new in (halves, halves[::-1]):
            calibration = Calibration(known, self._kind, not self.is_numeric)
            held += [calibration.holds(prediction, coverage) for prediction in new]
        return None if None in held else sum(map(bool, held)) / len(held)

    def predictions(self, scored: Scored) -> list[Predicted]:
        values = (estimate.value for estimate in scored.estimates)
        return [*map(Predicted, self.held_out.ids, self.held_out.truths, values)]

    def worst(self, scored: Scored) -> list[Predicted]:
        """Returns the largest errors or, in a vote, the most confident wrong predictions."""
        sizes = scored.errors
        if not self.is_numeric:
            sizes = sizes * [next(iter(each.shares.values()))[1] for each in scored.estimates]
        predictions, order = self.predictions(scored), np.argsort(-sizes, kind="stable")[:_MISSES]
        return [predictions[place] for place in order if sizes[place]]

    def _baseline(self) -> Scored:
        """Predicts without neighbours, by the median or the commonest class of the other folds."""
        truths, folds, guesses = self.held_out.truths, self.held_out.folds.tolist(), {}
        for fold in set(folds):
            known = [*compress(truths, self.held_out.folds != fold)] or truths
            if self.is_numeric:
                guesses[fold] = Estimate(sorted(known)[len(known) // 2], np.zeros(0), {})
            else:
                names = [class_name(truth, self._kind) for truth in known]
                values = dict(zip(names, known, strict=True))
                shares = {n: (values[n], c / len(known)) for n, c in Counter(names).most_common()}
                guesses[fold] = Estimate(next(iter(shares.values()))[0], np.zeros(0), shares)
        return self._scored([guesses[fold] for fold in folds])

    def _scored(self, estimates: list[Estimate]) -> Scored:
        pairs = zip(estimates, self.held_out.truths, strict=True)
        if self.is_numeric:
            errors = np.array([half_error(estimate, truth) for estimate, truth in pairs])
            return Scored(estimates, errors, errors)
        votes = [(estimate.shares, class_name(truth, self._kind)) for estimate, truth in pairs]
        errors = np.array([next(iter(shares)) != truth for shares, truth in votes], float)
        return Scored(estimates, errors, np.array([_brier_score(*vote) for vote in votes]))


def _brier_score(shares: Mapping[str, tuple[Any, float]], truth: str) -> float:
    """The squared distance from a vote's shares to certainty of the true class."""
    return sum(share**2 for _, share in shares.values()) - 2 * shares.get(truth, (None, 0))[1] + 1
