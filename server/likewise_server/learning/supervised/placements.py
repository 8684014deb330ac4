"""Extra features that place an attribute's values on a line by their effect on the solution.

Two categories lie close if their cases have similar solutions. A number's scale is stretched where
its effect changes fast. If such a feature gets enough weight, it is blended with the attribute's
measure into a single new measure.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from likewise_server.kernels.arrays import Floats, Ints
from likewise_server.learning.supervised.features import GAP, Feature, compares_codes
from likewise_server.learning.supervised.sample import Sample
from likewise_server.measures.measure import Measure
from likewise_server.measures.numbers import Linear
from likewise_server.measures.positions import Piecewise, Positions
from likewise_server.measures.scales import typical_gap
from likewise_server.measures.terms import SET_SIZE
from likewise_server.models.effects import Effect, Effects

_STRAIGHT = 0.995  # a placement that correlates more than this with its number adds nothing
# Shrinks a label's mean solution, as if the label had this many more cases at the overall mean.
_SHRINKAGE = 10


class Placement(NamedTuple):
    place: int  # the index of the measure that this placement belongs to
    feature: Feature
    # Builds the blended measure, given this feature's share of the measure's weight.
    blended: Callable[[float], Measure]
    is_straight: bool = False  # whether it is nearly linear, and so repeats its measure


def placements(sample: Sample, rows: Ints, effects: Effects) -> Iterator[Placement]:
    by_attribute = {effect.attribute: effect for effect in effects.effects}
    for place, measure in enumerate(sample.cases.measures.values()):
        name, found = measure.attributes[0], None
        if type(measure) is Linear and name in by_attribute:
            found = _of_numbers(place, measure, by_attribute[name], sample.numbers[name], rows)
        elif name in sample.labels and compares_codes(measure, sample.cases.schema):
            found = _of_labels(place, measure, sample, rows, effects.logarithmic)
        if found:
            yield found


def _of_numbers(
    place: int, measure: Linear, effect: Effect, values: Floats, rows: Ints
) -> Placement | None:
    knots = np.array(effect.knots)
    climbed = np.append(0, np.abs(np.diff(effect.heights, axis=0)).sum(axis=1).cumsum())
    positions = np.interp(values, knots, climbed)
    scale = typical_gap(positions[rows][~np.isnan(positions[rows])])
    span = knots[-1] - knots[0]
    steps = np.diff(knots) / measure.divisor
    if len(knots) < 3 or not scale or not 1e-6 < steps.min() <= steps.max() < 1e6:
        return None

    def blended(share: float) -> Measure:
        # The plain measure keeps a share, so different numbers stay apart.
        share = min(share, 0.999)
        xs = np.concatenate([[knots[0] - span], knots, [knots[-1] + span]])
        ys = (1 - share) * (xs - knots[0]) / measure.divisor
        ys += share * np.pad(climbed, 1, "edge") / scale
        points = list(zip(xs.tolist(), ys.tolist(), strict=True))
        return Piecewise(attributes=measure.attributes, missing=measure.missing, points=points)

    known = rows[~np.isnan(values[rows])]
    is_straight = np.corrcoef(values[known] / span, positions[known] / scale)[0, 1] > _STRAIGHT
    return Placement(place, Feature(GAP, positions / scale, measure.missing), blended, is_straight)


def _of_labels(
    place: int, measure: Measure, sample: Sample, rows: Ints, logarithmic: bool
) -> Placement | None:
    labels, codes = sample.labels[measure.attributes[0]]
    rows = rows[codes[rows] >= 0]
    counts = np.bincount(codes[rows], minlength=len(labels))
    is_shared = sample.group_counts(codes, rows, len(labels)) > 1
    if not 3 <= is_shared.sum() <= SET_SIZE:
        return None
    listed, solutions = np.flatnonzero(is_shared), sample.solutions[rows]
    sums = np.zeros((len(labels), max(len(sample.classes), 1)))
    if sample.classes:
        np.add.at(sums, (codes[rows], solutions.astype(int)), 1)
    else:
        np.add.at(sums[:, 0], codes[rows], np.log(solutions) if logarithmic else solutions)
    means = (sums - counts[:, None] * sums.sum(axis=0) / len(rows)) / (counts + _SHRINKAGE)[:, None]
    # With several classes, use the one direction in which the labels differ most.
    direction = np.linalg.svd(means[listed] * counts[listed, None] ** 0.5, False)[2][0]
    positions = means @ direction * is_shared
    if not (scale := typical_gap(positions[codes[rows]])):
        return None

    def blended(share: float) -> Measure:
        share = min(share, 0.999)
        own = {labels[code]: round(float(share * positions[code] / scale), 6) for code in listed}
        return Positions(
            attributes=measure.attributes, missing=measure.missing, positions=own, least=1 - share
        )

    values = np.where(codes < 0, np.nan, positions[codes] / scale)
    return Placement(place, Feature(GAP, values, measure.missing), blended)
