"""What the trees are to predict, and the additive effects' scores that they start from."""

import numpy as np

from likewise_server.kernels.arrays import Floats, Ints
from likewise_server.learning.solved_cases import SolvedCases
from likewise_server.learning.supervised.tree_inputs import chunks_of
from likewise_server.models.effects import Effects, class_name

_CASES_TO_CENTRE = 20_000


def targets_of(cases: SolvedCases, additive: Effects) -> Floats:
    """Each case's number, its logarithm or its class's place; NaN if it has none of these."""
    column = cases.table.column(cases.solution)
    if cases.is_numeric:
        numbers = column.numbers()
        return np.log(np.where(numbers > 0, numbers, np.nan)) if additive.logarithmic else numbers
    _, firsts, codes = np.unique(column.numbers(), return_index=True, return_inverse=True)
    places, kind = (
        {n: i for i, n in enumerate(additive.classes)},
        cases.schema.types[cases.solution],
    )
    return np.array([places.get(class_name(v, kind), np.nan) for v in column.at(firsts).values()])[
        codes
    ]


def additive_scores(cases: SolvedCases, additive: Effects) -> tuple[Floats, Floats]:
    """The effect of the time, and the sum of the others, as [case, output]."""
    market, rest = np.zeros((2, len(cases), len(additive.classes) or 1))
    is_time = np.array(additive.attributes) == cases.schema.time
    for rows, columns in chunks_of(cases, additive.attributes) if additive.effects else ():
        heights = np.nan_to_num(additive.at(columns))
        market[rows], rest[rows] = heights[is_time].sum(axis=0), heights[~is_time].sum(axis=0)
    if len(additive.classes) == 2:
        return 2 * market[:, 1:], 2 * rest[:, 1:]
    return market, rest


def centred(scores: Floats, targets: Floats, rows: Ints, is_numeric: bool) -> Floats:
    """Adds the constant that effects lack, since only their differences count in an adjustment."""
    if is_numeric:
        return scores + np.median(targets[rows] - scores[rows, 0])  # type: ignore[no-any-return]
    every = scores if scores.shape[1] > 1 else np.column_stack([0 * scores, scores])
    rows, offsets = rows[:_CASES_TO_CENTRE], np.zeros(every.shape[1])
    counts = np.bincount(targets[rows].astype(int), minlength=len(offsets)) + 0.5
    for _ in range(20):  # iterative scaling, until each class is predicted as often as it occurs
        logs = every[rows] + offsets
        expected = np.exp(logs - np.logaddexp.reduce(logs, axis=1, keepdims=True)).sum(axis=0)
        offsets += np.log(counts / (expected + 0.5))
    return scores + (offsets if scores.shape[1] > 1 else offsets[1] - offsets[0])
