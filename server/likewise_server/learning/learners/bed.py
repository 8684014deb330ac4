"""The Bayes Ensemble Distance: the mean, over dimensions, of the chance that a pair is dissimilar.

This departs from the published method (a poster) where that method would fail. Differences are
standardised first, since a dimension's quality depends on its unit. The covariance matrices of
similar and dissimilar pairs hold means, not sums, so the numbers of pairs do not matter. A
dimension is dropped if its estimate would fall as the difference grows. A case's distance to itself
is subtracted.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from likewise_server.errors import listing
from likewise_server.kernels.arrays import Floats
from likewise_server.learning.inside_vectors import ensemble_maps, solved_vectors
from likewise_server.learning.learner import Learned, Learner, Registration, learner, register
from likewise_server.learning.pairs import MOST_CASES, Pairs, ranked_right
from likewise_server.learning.training_set import TrainingSet
from likewise_server.measures.measure import Measure
from likewise_server.measures.projections import bayes_estimates
from likewise_server.models.ensemble import Ensemble, projected_squares
from likewise_server.models.model import Gaps, Model, normalised
from likewise_server.models.shapes import Shapes

# The generalised transform adds this share of the mean variance to the diagonal of the similar
# pairs' covariance, which keeps that matrix invertible.
_RIDGE = 0.1
# The least variance of the similar pairs, as a share of the dissimilar pairs' variance.
_LEAST_VARIANCE = 1e-3
_POINTS = 24
# A transformed model cannot use the index. So it is chosen only if its held-out score is higher by
# this much.
_WORTH_A_SCAN = 0.003
# Dropping axes must raise the held-out score by this much. The minor axes hardly affect that score,
# but they tell the nearest cases apart.
_WORTH_FEWER_AXES = 0.01


@dataclass(frozen=True)
class Variant(Learner):
    transform: Literal["none", "poster", "generalised"] = "none"
    combination: Literal["plain", "weighted", "product"] = "weighted"
    # The published method's d*. By default, every axis that separates similar from dissimilar pairs
    # is kept.
    most_axes: int | None = None

    def fit(self, training_set: TrainingSet) -> Learned:
        return _learned(self.of_pairs(training_set.as_pairs(), training_set.start), training_set)

    def of_pairs(self, pairs: Pairs, start: Model) -> Model:
        """Fits a model. Returns `start` if nothing separates similar from dissimilar pairs."""
        if pairs.similar.all() or not pairs.similar.any():
            return start
        local = np.minimum(pairs.gaps.local, 1e50)
        units = np.sqrt((local[~pairs.similar] ** 2).mean(axis=0))
        units = np.where(units > 0, units, np.inf)  # a measure that never differs says nothing
        kinds = [
            Gaps(local[k] / units, pairs.gaps.signs[k]) for k in (pairs.similar, ~pairs.similar)
        ]
        axes = self._axes(*map(_covariance, kinds))
        similar, dissimilar = (projected_squares(gaps, axes).mean(axis=0) for gaps in kinds)
        similar = np.maximum(similar, _LEAST_VARIANCE * dissimilar)
        qualities = np.maximum(dissimilar - similar, 0)
        useful = qualities > 1e-9
        if not useful.any():
            return start
        if self.transform == "none":
            return self._curves(
                units, np.where(useful, similar, 1), np.where(useful, dissimilar, 1)
            )
        axes = axes[:, useful]
        reliance = (axes / np.linalg.norm(axes, axis=0)) ** 2 @ qualities[useful]
        return Ensemble(
            weights=normalised(reliance + 1e-9),
            axes=(axes / units[:, None]).tolist(),
            similar=similar[useful].tolist(),
            dissimilar=dissimilar[useful].tolist(),
            qualities=qualities[useful].tolist(),
        )

    def _axes(self, similar: Floats, dissimilar: Floats) -> Floats:
        from scipy.linalg import eigh  # slow to import

        identity = np.eye(len(similar))
        if self.transform == "none":
            return identity
        ridge = _RIDGE * np.trace(similar) / len(similar) + 1e-9
        metric = identity if self.transform == "poster" else similar + ridge * identity
        return eigh(dissimilar - similar, metric)[1][:, ::-1][:, : self.most_axes]  # type: ignore[no-any-return]

    def _curves(self, units: Floats, similar: Floats, dissimilar: Floats) -> Shapes:
        """Builds the untransformed model, where each estimate is a curve of one local distance."""
        steepness = np.maximum(1 / similar - 1 / dissimilar, 1e-6) / 2
        # Each curve ends where its estimate is within 0.1% of 1. Its points are densest near 0,
        # where it bends.
        reach = np.sqrt((7 + np.log(dissimilar / similar) / 2) / steepness)
        steps = np.linspace(0, 1, _POINTS)[:, None] ** 1.5 * reach
        estimates = bayes_estimates(steps**2, similar, dissimilar)
        if self.combination == "product":
            estimates = np.log(estimates)
        heights = estimates - estimates[0]
        if self.combination == "weighted":
            heights *= dissimilar - similar
        # End each curve with a very slight slope, so that cases beyond it are still ranked.
        gaps, heights = np.vstack([steps, 2 * reach]), np.vstack([heights, 1.001 * heights[-1]])
        return Shapes.of((gaps * np.where(np.isinf(units), 1, units)).T, heights.T)


def _covariance(gaps: Gaps) -> Floats:
    signed = gaps.local * gaps.signs
    covariance = signed.T @ signed / len(signed)
    np.fill_diagonal(covariance, (gaps.local**2).mean(axis=0))
    return covariance


for position, (name, description, variant) in enumerate(
    [
        ("bed_plain", "bed with no transform and equal weights.", Variant(combination="plain")),
        ("bed_weighted", "bed with no transform.", Variant()),
        ("bed_transformed", "bed with the published transform; scans.", Variant("poster")),
        ("bed_generalised", "bed with a generalised transform; scans.", Variant("generalised")),
        ("naive_bayes", "A baseline for bed.", Variant(combination="product")),
    ],
    start=200,
):
    register(Registration(name, description, variant, position, "pairs", compared=False))


@learner(
    "bed",
    "The Bayes Ensemble Distance, with the transform that validates best.",
    position=8,
    solved_cases="pairs",
    compared_by_error=True,
)
class Bed(Learner):
    """Chooses the transform, and how many of its axes to keep, by validation."""

    def fit(self, training_set: TrainingSet) -> Learned:
        training_set, replacements = _with_vectors_transformed(training_set)
        pairs, count = training_set.as_pairs(), len(training_set.start.weights)
        sizes = [None, *(size for size in (16, 4) if size < count)]
        variants = [
            Variant(),
            *(Variant(t, most_axes=n) for t in ("generalised", "poster") for n in sizes),
        ]
        scores = np.array(
            [held_out_score(variant, pairs, training_set.start) for variant in variants]
        )
        scores[0] += _WORTH_A_SCAN
        scores -= [_WORTH_FEWER_AXES * (variant.most_axes is not None) for variant in variants]
        best = variants[int(scores.argmax())]
        model = best.of_pairs(pairs, training_set.start)
        choice = "no transform"
        if isinstance(model, Ensemble):
            choice = f"the {best.transform} transform, to {len(model.qualities)} axes"
        if mapped := [name for name, own in replacements.items() if own]:
            model = model.with_replacements([*replacements.values()])
            choice += f" among the measures, and transformed the dimensions of {listing(mapped)}"
        return _learned(model, training_set, f" It chose {choice}.")


def _with_vectors_transformed(
    training_set: TrainingSet,
) -> tuple[TrainingSet, dict[str, Measure | None]]:
    """Gives each measure on vectors its own transform, if that helps on the solved cases."""
    if (cases := training_set.solved) is None:
        return training_set, {}
    names, mapped = [*cases.measures], dict[str, Measure]()
    for place, vectors in solved_vectors(cases):
        if found := vectors.mapped(ensemble_maps):
            mapped[names[place]] = found.measure
    solved = replace(cases, measures={**cases.measures, **mapped})
    return replace(training_set, solved=solved), {name: mapped.get(name) for name in names}


def _learned(model: Model, training_set: TrainingSet, choice: str = "") -> Learned:
    source = "the feedback" if training_set.solved is None else "the solutions"
    if model is training_set.start:
        return Learned(model, note=f"Nothing in {source} tells similar pairs from dissimilar ones.")
    solved_count = min(len(training_set.solved or ()), MOST_CASES)
    return Learned(model, None, f"It learned from {source}.{choice}", solved_count)


def held_out_score(variant: Variant | None, pairs: Pairs, start: Model) -> float:
    """Returns how often a held-out similar pair is nearer than a dissimilar pair.

    If `variant` is None, the model `start` is scored.
    """
    scores = []
    for training, held_out in pairs.folds():
        model = variant.of_pairs(training, start) if variant else start
        scores += ranked_right(model, held_out)
    return float(np.mean(scores)) if scores else 0.5
