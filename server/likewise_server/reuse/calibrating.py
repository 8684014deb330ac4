"""Makes the calibration for one kind of prediction, by predicting held-out cases in that way."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from likewise_server.kernels.arrays import Bools, Floats
from likewise_server.learning.splits import FEWEST_CASES, Split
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

    def novelties(self, nearest: Floats, horizons: Floats) -> Floats:
        shares = self.nearest.searchsorted(nearest) / (len(self.nearest) or 1)
        return np.where(horizons > (_FAR_AHEAD * self.horizon or np.inf), 1.0, shares)


def weights_of(present: Bools, distance: Distance) -> Floats:
    """The share of the model's weight that each query has values for, given which it has."""
    return (distance.measures_with(present) * distance.model.weights).sum(axis=1)  # type: ignore[no-any-return]


def bands_for(kind: Kind, snapshot: Snapshot, options: Options) -> list[Band]:
    """Returns the bands from the lightest to the heaviest, or none if the cases are too few."""
    distance, (count, k) = snapshot.distance, kind.size(snapshot)
    if len(held_out := _held_out(kind, snapshot, options, count)) < FEWEST_CASES:
        return []
    method = method_for(distance, kind.method)
    predictions, weights = dict[int, HeldOutPrediction](), dict[int, float]()
    for cases, near, weighted, vicinities in held_out.trials(method, k, fold_distances(distance)):
        estimates = method.estimate(near, weighted).each
        if method.name == "learned" and distance.model.has_trees and is_numeric(distance):
            vicinities = _as_live(vicinities, estimates, near, distance, method)
        truths = map(held_out.truths.__getitem__, cases)
        predictions.update(
            zip(cases, map(HeldOutPrediction, estimates, vicinities, truths), strict=True)
        )
        present = near.queries.present(distance.attributes)
        weights.update(zip(cases, weights_of(present, distance).tolist(), strict=True))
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
    vicinities: list[Vicinity],
    estimates: list[Estimate],
    hits: Neighbours,
    live: Distance,
    method: Method,
) -> list[Vicinity]:
    """Gives held-out cases the spread of adjusted solutions that the live model would see.

    The live trees have learned from every hit, so under them the hits agree better than under a
    fold's. An interval that was calibrated on the wider spread would be too narrow.
    """
    assert hits.source
    near, found = replace(hits.source[0], distance=live), []
    weighted, adjusted = method.weigh_vicinity(hits := near.first(hits.hits.counts))
    each = method.estimate(hits, weighted).each, Vicinity.of_each(near, adjusted, None)
    for vicinity, estimate, own, seen in zip(vicinities, estimates, *each, strict=True):
        if own.value is not None and estimate.value is not None:
            vicinity = vicinity._replace(numbers=seen.numbers + (estimate.value - own.value))
        found.append(vicinity)
    return found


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
