"""Makes the calibration for one kind of prediction, by predicting held-out cases in that way."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from likewise_server.kernels.arrays import Floats
from likewise_server.learning.splits import FEWEST_CASES, Split
from likewise_server.measures.local import Comparable, value_of
from likewise_server.models.distance import Distance
from likewise_server.reuse.calibration import Calibration, HeldOutPrediction, Vicinity, calibrated
from likewise_server.reuse.estimates import Estimate
from likewise_server.reuse.evaluation import CASES
from likewise_server.reuse.held_out import HeldOut, Solved, affordable, fold_distances
from likewise_server.reuse.methods import Method, default_k, is_numeric, method_for
from likewise_server.reuse.neighbours import Neighbours
from likewise_server.search.request import Options, Snapshot

_FEWEST_FOR_A_LARGE_K = 100
_HITS = 2_000_000  # limits held-out cases * k, unless that would leave too few cases
_CASES_WITH_GAPS = _CASES_FOR_NOVELTY = 1000
_OF_EACH_CLASS = 50
_BANDS, _CASES_A_BAND = 3, 200
_MOST_PATTERNS = 3  # A small case base asks for each case with up to so many patterns of gaps.
_FAR_AHEAD = 1.5  # A time is novel if it lies so many times farther ahead than any that was tried.


class Kind(NamedTuple):
    """A kind of prediction, as it was asked for. The defaults are the model's own."""

    method: str = ""
    k: int | None = None
    has_gaps: bool = False  # whether the query has far fewer values than the cases
    is_past: bool = False  # whether some cases are later than the query
    has_twin: bool = False  # whether a case has the very values of the query

    def size(self, snapshot: Snapshot) -> tuple[int, int]:
        """Returns the number of cases to hold out, and the k to predict them with."""
        k = min(self.k or default_k(snapshot.distance), snapshot.cases.count)
        most = min(
            _CASES_WITH_GAPS if self.has_gaps else CASES, max(_HITS // k, _FEWEST_FOR_A_LARGE_K)
        )
        return affordable(most, snapshot.cases, [snapshot.distance]), k


class Band(NamedTuple):
    """The calibration for queries whose values have up to a certain share of the model's weight.

    Only queries with gaps have more than one band.
    """

    most_weight: float
    calibration: Calibration
    nearest: Floats  # the held-out cases' distances to their nearest case, in ascending order
    horizon: float  # the longest time ahead for which any of them was predicted

    def novelty(self, nearest: float, horizon: float) -> float:
        if horizon > _FAR_AHEAD * self.horizon > 0:
            return 1.0
        return float(self.nearest.searchsorted(nearest)) / (len(self.nearest) or 1)


def weight_of(query: Comparable, distance: Distance) -> float:
    """The share of the model's weight that the query has values for."""
    has = [value_of(measure, query) is not None for measure in distance.measures.values()]
    return float(np.dot(distance.model.weights, has))


def bands_for(kind: Kind, snapshot: Snapshot, options: Options) -> list[Band]:
    """Returns the bands from the lightest to the heaviest, or none if the cases are too few."""
    distance, (count, k) = snapshot.distance, kind.size(snapshot)
    if len(held_out := _held_out(kind, snapshot, options, count)) < FEWEST_CASES:
        return []
    method, predictions, weights = method_for(distance, kind.method), {}, {}
    for case, near, weighted, vicinity in held_out.trials(method, k, fold_distances(distance)):
        estimate = method.estimate(near, weighted.first(near.count_with_ties(k)))
        if method.name == "learned" and distance.model.has_trees and vicinity.numbers is not None:
            vicinity = _as_live(vicinity, replace(near, distance=distance), method, k, estimate)
        # Drop the hits' weights, which for a large k would take most of the memory.
        estimate = estimate._replace(weights=np.zeros(0))
        predictions[case] = HeldOutPrediction(estimate, vicinity, held_out.truths[case])
        weights[case] = weight_of(near.anchors[0], distance)
    nearest = held_out.nearest_distances(_CASES_FOR_NOVELTY)
    band_count = min(_BANDS, len(weights) // _CASES_A_BAND) if kind.has_gaps else 1
    lightest_first = np.array(sorted(weights, key=weights.__getitem__), int)
    return [
        Band(
            weights[own[-1]],
            calibrated(
                [predictions[case] for case in own], distance.schema.types[held_out.solution]
            ),
            np.sort(nearest[own[own < len(nearest)]]),
            max(predictions[case].vicinity.horizon for case in own),
        )
        for own in np.array_split(lightest_first, band_count or 1)
        if len(own)
    ]


def _as_live(
    vicinity: Vicinity, near: Neighbours, method: Method, k: int, estimate: Estimate
) -> Vicinity:
    """Gives a held-out case the spread of adjusted solutions that the live model would see.

    The live trees have learned from every hit, so under them the hits agree better than under a
    fold's. An interval that was calibrated on the wider spread would be too narrow.
    """
    weighted = method.weigh(near)
    own = method.estimate(near, weighted.first(near.count_with_ties(k))).value
    if own is None or estimate.value is None or weighted.adjusted is None:
        return vicinity
    assert vicinity.numbers is not None
    return vicinity._replace(
        numbers=weighted.adjusted[: len(vicinity.numbers)] + (estimate.value - own)
    )


def _held_out(kind: Kind, snapshot: Snapshot, options: Options, count: int) -> HeldOut:
    solved = Solved.of(snapshot.cases, snapshot.distance, snapshot.distance.model.fold_count)
    if kind.has_twin:
        everyone = snapshot.cases.solved(snapshot.distance.schema.solution or "")
        copies = Solved(snapshot.cases, np.setdiff1d(everyone, solved.positions), Split())
        return HeldOut.of(snapshot, copies, count, options).among(everyone)
    of_each_class = 0 if is_numeric(snapshot.distance) else _OF_EACH_CLASS
    held_out = HeldOut.of(snapshot, solved, count, options, of_each_class)
    held_out = held_out.in_hindsight() if kind.is_past else held_out
    held_out = held_out.with_copies() if solved.split.has_copies else held_out
    if kind.has_gaps and len(held_out) >= FEWEST_CASES:
        return held_out.with_gaps(min(max(count // len(held_out), 1), _MOST_PATTERNS))
    return held_out
