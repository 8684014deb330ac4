"""Chooses the attribute to ask for next: the one that best separates the likely cases.

Pairs are drawn among the nearest cases. A measure is useful if it puts pairs with different
solutions farther apart than other pairs, as in Relief (Kira and Rendell, 1992). If the schema has
no solution, a measure is useful if it puts all pairs far apart.
"""

from collections.abc import Collection

import numpy as np

from likewise_server.kernels.arrays import Bools, Floats, Ints
from likewise_server.measures.declared import are_quick
from likewise_server.measures.local import distances_between
from likewise_server.models.distance import Distance
from likewise_server.search.index.cases import Selection

CASES = 1000

_PAIRS, _PAIRS_IF_SLOW = 4000, 200
# A case is drawn in proportion to (its rank + _HEAD) ** -_DECAY. So the nearest cases matter most,
# and farther cases decide only where the nearest all agree.
_HEAD, _DECAY = 20, 1.5


def by_usefulness(
    distance: Distance, cases: Selection, distances: Floats, known: Collection[str]
) -> list[str]:
    """Returns the compared attributes that are not yet `known`, the most useful first.

    `cases` must be sorted by `distances`, the nearest first.
    """
    open_measures = {
        n: m
        for n, m in distance.measures.items()
        if {*m.attributes} - {*known} and not m.is_preference
    }
    useful = {a: 0.0 for m in open_measures.values() for a in m.attributes if a not in known}
    if cases.count > 1:
        firsts, seconds = _pairs(distances, _PAIRS if are_quick(open_measures) else _PAIRS_IF_SLOW)
        contrast = _contrast(distance, cases, firsts, seconds)
        weights = dict(zip(distance.measures, distance.model.weights, strict=True))
        for name, measure in open_measures.items():
            columns = [cases.column(attribute) for attribute in measure.attributes]
            has = np.all([column.present for column in columns], axis=0)
            both = has[firsts] & has[seconds]
            local = distances_between(
                measure, distance.schema, columns, firsts[both], seconds[both]
            )
            for attribute in useful.keys() & measure.attributes:
                useful[attribute] += weights[name] * _gain(local, contrast, both)
    return sorted(useful, key=lambda attribute: -useful[attribute])


def _pairs(distances: Floats, count: int) -> Ints:
    """Draws pairs of cases, as [end, pair]. Cases at equal distances are drawn equally often."""
    chances = (distances.searchsorted(distances, "right") + _HEAD) ** -_DECAY
    pairs = np.random.default_rng(0).choice(len(distances), (2, count), p=chances / chances.sum())
    return pairs[:, pairs[0] != pairs[1]]


def _contrast(distance: Distance, cases: Selection, firsts: Ints, seconds: Ints) -> Floats | None:
    """How much each pair's solutions differ. None if there is no solution or no variation."""
    if (solution := distance.schema.solution) is None:
        return None
    column = cases.column(solution)
    values = column.numbers()
    if distance.schema.attributes[solution] in ("number", "datetime"):
        ranks = np.sort(values).searchsorted(values)  # ranks, so that no outlier dominates
        contrast = np.abs(ranks[firsts] - ranks[seconds]).astype(float)
    else:
        contrast = (values[firsts] != values[seconds]).astype(float)
    contrast[~(column.present[firsts] & column.present[seconds])] = np.nan
    return contrast if len(np.unique(contrast[~np.isnan(contrast)])) > 1 else None


def _gain(local: Floats, contrast: Floats | None, both: Bools) -> float:
    """Scores one measure by how its local distances vary with the pairs' `contrast`.

    `local` covers only the pairs marked in `both`, where both cases have a value.
    """
    if contrast is None:
        return float(local.sum())
    solved = ~np.isnan(own := contrast[both])
    return float(local[solved] @ (own[solved] - own[solved].mean())) if solved.any() else 0.0
