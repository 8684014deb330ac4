"""Builds each attribute's columns of the design matrix, and turns coefficients into an effect."""

from dataclasses import dataclass

import numpy as np

from likewise_server.kernels.arrays import Floats, Ints, Singles
from likewise_server.learning.supervised.sample import Sample
from likewise_server.models.effects import Effect

_SEGMENTS = 10
_MOST_LABELS = 200
_MOST_COLUMNS = 1000  # the time to fit grows with the cube of the number of columns


@dataclass(frozen=True)
class Basis:
    attribute: str
    values: Floats  # each case's number, or the place of its label
    knots: Floats  # empty for a category
    labels: list[str]
    shapes: Floats  # [knot or label, column]: each column's height there
    design: Singles  # [case, column], centred; a last column may mark the missing values
    groups: Ints  # each column's group; the columns of a group share a prior variance

    def effect(
        self, coefficients: Floats, to_outputs: Floats, rows: Ints, residuals: Floats | None
    ) -> Effect:
        """Turns the fitted coefficients into an effect.

        `residuals` are given only for a numeric solution, whose effect is extrapolated beyond the
        range of the cases.
        """
        knots, heights = self.knots, self.shapes @ coefficients[: self.shapes.shape[1]]
        trend = 0.0
        if residuals is not None and len(knots):
            known = ~np.isnan(self.values[rows])
            knots, heights, trend = _extended(
                knots, heights[:, 0], self.values[rows][known], residuals[known]
            )
        return Effect(
            attribute=self.attribute,
            knots=knots.tolist(),
            labels=self.labels,
            heights=(heights @ to_outputs).tolist(),
            trend=trend * to_outputs[0, 0],
        )


def bases_for(sample: Sample, rows: Ints) -> list[Basis]:
    """Returns a basis for each attribute.

    If they have too many columns, only the attributes that correlate most with the solution are
    kept.
    """
    segments = min(_SEGMENTS, max(len(rows) // 10, 1))
    found = [
        *(_of_numbers(name, values, rows, segments) for name, values in sample.numbers.items()),
        *(_of_labels(name, sample, rows) for name in sample.labels),
    ]
    bases = [basis for basis in found if basis]
    targets = sample.solutions[rows, None]
    if sample.classes:
        targets = 1.0 * (targets == np.arange(len(sample.classes)))
    targets = targets - targets.mean(axis=0)
    order = np.argsort([-((targets.T @ basis.design[rows]) ** 2).sum() for basis in bases])
    widths = np.cumsum([bases[place].design.shape[1] for place in order])
    most_columns = _MOST_COLUMNS / max(len(sample.classes) - 1, 1) ** 0.4
    return [bases[place] for place in np.sort(order[widths <= most_columns])]


def _of_numbers(name: str, values: Floats, rows: Ints, segments: int) -> Basis | None:
    """Builds a number's basis: a straight line, and a ramp between each two knots.

    The knots exclude the few most extreme values.
    """
    known = np.sort(values[rows][~np.isnan(values[rows])])
    if len(known) < 2:
        return None
    extremes = len(known) // 200 + (len(known) >= 30)
    places = np.linspace(0, len(known) - 1, segments + 1).clip(extremes, len(known) - 1 - extremes)
    knots = np.unique(known[places.round().astype(int)])
    if len(knots) < 2 or np.diff(knots).min() < 1e-90:
        return None
    blocks = [((knots - knots[0]) / (knots[-1] - knots[0]))[:, None]]
    if len(knots) > 2:
        blocks.append(np.tri(len(knots), len(knots) - 1, -1))
    designs = [np.column_stack([np.interp(values, knots, shape) for shape in b.T]) for b in blocks]
    return _basis(name, values, rows, knots, [], blocks, designs)


def _of_labels(name: str, sample: Sample, rows: Ints) -> Basis | None:
    """An offset for each label that more than one group of cases has."""
    labels, codes = sample.labels[name]
    counts = sample.group_counts(codes, rows, len(labels))
    common = np.argsort(-counts, kind="stable")[:_MOST_LABELS]
    common = np.sort(common[counts[common] > 1])
    if not len(common) or np.count_nonzero(counts) < 2:
        return None
    values = np.where(codes < 0, np.nan, codes)
    design = np.where(codes[:, None] < 0, np.nan, codes[:, None] == common)
    kept = [labels[code] for code in common]
    return _basis(name, values, rows, np.zeros(0), kept, [np.eye(len(kept))], [design])


def _basis(
    name: str,
    values: Floats,
    rows: Ints,
    knots: Floats,
    labels: list[str],
    blocks: list[Floats],
    designs: list[Floats],
) -> Basis:
    """Scales each block of columns to a total variance of 1. A missing value gets the mean."""
    is_missing = np.isnan(values)
    for place, design in enumerate(designs):
        centred = np.nan_to_num(design - np.nanmean(design[rows], axis=0))
        size = np.sqrt((centred[rows] ** 2).mean(axis=0).sum()) + 1e-9
        blocks[place], designs[place] = blocks[place] / size, centred / size
    if is_missing[rows].any():
        marks = is_missing - is_missing[rows].mean()
        designs.append(marks[:, None] / (3 * marks[rows].std()))
    groups = np.repeat(np.arange(len(designs)), [design.shape[1] for design in designs])
    columns = np.hstack(designs).astype(np.float32)
    return Basis(name, values, knots, labels, np.hstack(blocks), columns, groups)


def _extended(
    knots: Floats, heights: Floats, values: Floats, residuals: Floats
) -> tuple[Floats, Floats, float]:
    """Returns the knots, the heights and the overall slope with which an effect is extrapolated.

    If the extreme cases contradict that slope, as a mistyped mileage would, the effect stays level
    out to the most extreme value.
    """
    inside = np.clip(values, knots[0], knots[-1])
    centred = inside - inside.mean()
    trend = float(centred @ np.interp(inside, knots, heights) / (centred @ centred))
    for end, extreme in ((0, values.min()), (len(knots), values.max())):
        beyond = values > knots[-1] if end else values < knots[0]
        rest, rises = residuals[beyond], trend * (values - inside)[beyond]
        if np.abs(rest - rises).sum() > np.abs(rest).sum():
            knots = np.append(knots, extreme) if end else np.append(extreme, knots)
            heights = np.pad(heights, (0, 1) if end else (1, 0), "edge")
    return knots, heights[:, None], trend
