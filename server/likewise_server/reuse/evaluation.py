"""How well a model predicts solved cases that it did not learn from, in the solution's units.

This one evaluation chooses a learned model's k, decides whether to keep it, and gives the report.
"""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property

import numpy as np

from likewise_server.models.distance import Distance
from likewise_server.reuse.calibration import HeldOutPrediction, calibrated, holds
from likewise_server.reuse.estimates import Estimate
from likewise_server.reuse.held_out import HeldOut
from likewise_server.reuse.methods import default_k, method_for
from likewise_server.reuse.scores import Scores, baseline_of

KS = (1, 2, 3, 5, 8, 10, 12, 20, 32, 50)

CASES = 2000  # the most cases that are held out

# Fewer hits are easier for a user to check, so the least k is chosen whose loss is within this
# factor of the best. A vote has the stricter factor, since it needs more hits for its shares to be
# good probabilities.
_AS_GOOD, _AS_GOOD_IN_A_VOTE = 1.02, 1.01
_STRICTLY = 1.004  # for a model with trees, which was itself chosen for a small gain


class Evaluation:
    """Scores any number of models on the same cases."""

    def __init__(self, held_out: HeldOut) -> None:
        self.held_out = held_out
        self._kind = held_out.snapshot.distance.schema.types[held_out.solution]

    @cached_property
    def baseline(self) -> Scores:
        held_out, guesses = self.held_out, dict[int, Estimate]()
        for _, own, findable, _ in held_out.rounds:
            others = np.setdiff1d(findable, held_out.positions[own])
            sample = held_out.snapshot.cases.select(others[:: len(others) // CASES + 1])
            known = sample.values(held_out.solution) or held_out.truths
            guesses |= dict.fromkeys(own.tolist(), baseline_of(known, self._kind))
        return Scores.of([guesses[case] for case in sorted(guesses)], held_out.truths, self._kind)

    def scores(self, distances: Sequence[Distance]) -> Scores:
        """Predicts the held-out cases with the model's own k. `distances` has one for each fold."""
        k = default_k(distances[0])
        return self.by_k(distances, [k])[0][k]

    def by_k(
        self, distances: Sequence[Distance], ks: Collection[int]
    ) -> tuple[dict[int, Scores], dict[int, HeldOutPrediction]]:
        """Predicts the held-out cases with each k. If no hit has weight, the baseline answers.

        Also returns, by the case's index, the predictions that the model's own k gave.
        """
        method, truths, predictions = method_for(distances[0]), self.held_out.truths, {}
        own_k = default_k(distances[0])
        estimates = {k: list(self.baseline.estimates) for k in sorted(ks)}
        for cases, near, weighted, vicinities in self.held_out.trials(method, max(ks), distances):
            for k, own in estimates.items():
                each = method.estimate(first := near.nearest(k), weighted.of(first)).each
                for case, estimate, vicinity in zip(cases, each, vicinities, strict=True):
                    own[case] = own[case] if estimate.value is None else estimate
                    if k == own_k:
                        predictions[case] = HeldOutPrediction(estimate, vicinity, truths[case])
        return {k: Scores.of(own, truths, self._kind) for k, own in estimates.items()}, predictions

    def held(self, predictions: Mapping[int, HeldOutPrediction], coverage: float) -> list[bool]:
        """Returns for each case whether its interval or candidates hold the truth.

        Each half of the cases is tested with a calibration made from the other half. The list is
        empty if the cases are too few for that coverage.
        """
        found, cases = [False] * len(self.held_out), sorted(predictions)
        for known, new in ((cases[::2], cases[1::2]), (cases[1::2], cases[::2])):
            calibration = calibrated([predictions[case] for case in known], self._kind)
            if not calibration.suffices_for(coverage):
                return []
            estimates = [predictions[case].estimate for case in new]
            vicinities = [predictions[case].vicinity for case in new]
            each = calibration.uncertainties(
                estimates, vicinities, coverage, np.zeros(len(new), bool)
            )
            for case, offered in zip(new, each, strict=True):
                found[case] = holds(offered, predictions[case].truth, self._kind)
        return found


def best_k(by_k: Mapping[int, Scores], *, is_strict: bool) -> int:
    best = min(by_k.values(), key=lambda scores: scores.loss)
    usual = _AS_GOOD if best.is_numeric else _AS_GOOD_IN_A_VOTE
    acceptable = best.loss * (_STRICTLY if is_strict else usual)
    return min(k for k, scores in by_k.items() if scores.loss <= max(acceptable, best.loss))
