"""Arrays from which the local distances between any two cases of a sample are quickly computed."""

from collections.abc import Sequence
from typing import Any, Final, NamedTuple

import numpy as np

from likewise_server.cases.scalars import unpack_label
from likewise_server.cases.schema import Schema
from likewise_server.cases.table import Column, Table
from likewise_server.kernels.arrays import Floats, Ints, Singles, compiled, compiled_inline
from likewise_server.learning.solved_cases import SolvedCases
from likewise_server.measures import sphere
from likewise_server.measures.local import local_distances
from likewise_server.measures.measure import Aligning, Measure, Prepared
from likewise_server.measures.numbers import Linear
from likewise_server.measures.places import GreatCircle
from likewise_server.measures.runs import lengths_of
from likewise_server.measures.symbols import Equal
from likewise_server.measures.vectors import OnVectors

GAP: Final = 0  # the local distance is the absolute difference of two values
DIFFERENT: Final = 1  # the values are codes, and the local distance is 1 if they differ
TABLE: Final = 2  # the values are codes, and a table has the distance from each to each
# The values are codes, and a table has each one's three coordinates in space. Between places that
# are near enough to be neighbours, the straight line is as long as the great circle.
CHORD: Final = 3

_FARTHEST = 1e6  # values are clipped here, since a more extreme outlier teaches no more
_TABLE_CELLS = 40_000_000  # in all tables together
_TABLE_SECONDS = 20
_SECONDS_A_CALL, _SECONDS_A_SLOW_CALL, _SECONDS_AT_MOST_STEPS = 5e-6, 2e-4, 0.5
_SIZED_CASES = 100
_FEWEST_CASES = 40


class Feature(NamedTuple):
    kind: int
    values: Floats  # for each case; NaN if it is missing
    missing: float
    table: Singles = np.zeros((0, 0), np.float32)


class Features(NamedTuple):
    """Several features, as the kernels read them."""

    kinds: Ints
    values: Singles  # [feature, case]
    missing: Singles
    tables: Singles  # the features' tables, flattened and concatenated
    starts: Ints
    widths: Ints

    @classmethod
    def of(cls, features: Sequence[Feature]) -> "Features":
        return cls(
            np.array([feature.kind for feature in features]),
            np.clip([f.values for f in features], -_FARTHEST, _FARTHEST).astype(np.float32),
            np.minimum([feature.missing for feature in features], _FARTHEST).astype(np.float32),
            np.concatenate([feature.table.ravel() for feature in features]),
            np.cumsum([0, *(feature.table.size for feature in features)]),
            np.array([len(feature.table) for feature in features]),
        )


def feature_of(measure: Measure, schema: Schema, table: Table) -> Feature:
    columns = [table.column(attribute) for attribute in measure.attributes]
    if type(measure) is Linear:
        numbers = columns[0].numbers()
        known = numbers[columns[0].present]
        centre = np.quantile(known, 0.5, method="lower") if len(known) else 0.0
        with np.errstate(over="ignore"):
            return Feature(GAP, (numbers - centre) / measure.divisor, measure.missing)
    firsts, codes = _distinct(columns)
    if compares_codes(measure, schema):
        return Feature(DIFFERENT, codes, measure.missing)
    distinct = [column.at(firsts) for column in columns]
    if type(measure) is GreatCircle and len(firsts):
        points = sphere.points(np.array(_queries(measure, schema, distinct))) / measure.divisor
        centred = (points - np.median(points, axis=0)).clip(-_FARTHEST, _FARTHEST)
        return Feature(CHORD, codes, measure.missing, centred.astype(np.float32))
    rows = [
        local_distances(measure, schema, q, distinct) for q in _queries(measure, schema, distinct)
    ]
    distances = np.minimum(rows, _FARTHEST).astype(np.float32).reshape(len(rows), len(rows))
    return Feature(TABLE, codes, measure.missing, distances)


def compares_codes(measure: Measure, schema: Schema) -> bool:
    unpack = schema.types[measure.attributes[0]].unpack
    return type(measure) is Equal and not measure.ignore_case and unpack in (None, unpack_label)


def affordable_count(cases: SolvedCases) -> int:
    """The most cases for which the measures that need a table fit in memory and in time."""
    sizes, seconds = [], []
    for measure in cases.measures.values():
        if type(measure) not in (Linear, GreatCircle) and not compares_codes(measure, cases.schema):
            firsts, _ = _distinct([cases.table.column(name) for name in measure.attributes])
            sizes.append(len(firsts))
            seconds.append(_seconds_a_pair(measure, cases, firsts))
        if isinstance(measure, OnVectors):  # a learned map needs tables of distances too
            sizes += [len(cases)] * 2
            seconds += [0.0] * 2
    count = len(cases)
    while count > _FEWEST_CASES:
        cells = np.minimum(sizes, count) ** 2
        if cells.sum() <= _TABLE_CELLS and cells @ seconds <= _TABLE_SECONDS:
            break
        count = count * 3 // 4
    return count


def _seconds_a_pair(measure: Measure, cases: SolvedCases, distinct: Ints) -> float:
    """Estimates the seconds that one local distance takes, from the kind of measure.

    Nothing is timed, so that the sample has the same size on every machine.
    """
    columns = [cases.table.column(name).at(distinct[:_SIZED_CASES]) for name in measure.attributes]
    if not len(distinct) or isinstance(measure, Prepared) or not len(columns[0].pool):
        return 0.0  # such a measure is vectorised, so memory limits the sample before time does
    if not isinstance(measure, Aligning):
        return _SECONDS_A_CALL if measure.tabulated_up_to else _SECONDS_A_SLOW_CALL
    length = lengths_of(_queries(measure, cases.schema, columns)).mean()
    aligning = float(_SECONDS_AT_MOST_STEPS * measure.steps(length, length) / measure.most_steps)
    return aligning if measure.tabulated_up_to else aligning + _SECONDS_A_CALL


def _distinct(columns: Sequence[Column]) -> tuple[Ints, Floats]:
    """The first row that has each distinct value, and each row's code; NaN if it has none."""
    rows = np.flatnonzero(np.all([column.present for column in columns], axis=0))
    keys = np.column_stack([column.numbers()[rows] for column in columns])
    _, firsts, inverse = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    codes = np.full(len(columns[0].cells), np.nan)
    codes[rows] = inverse.ravel()
    return rows[firsts], codes


def _queries(measure: Measure, schema: Schema, columns: Sequence[Column]) -> list[Any]:
    values = [
        list(map(schema.types[name].comparable, column.values()))
        for name, column in zip(measure.attributes, columns, strict=True)
    ]
    return values[0] if len(values) == 1 else list(zip(*values, strict=True))


def warm_up() -> None:
    rows, features = np.arange(2), Features.of([Feature(GAP, np.zeros(2), 1.0)])
    between(features, rows, nearest(features, np.ones(1), rows, rows, rows, 1))


def nearest(
    features: Features, weights: Floats, anchors: Ints, among: Ints, groups: Ints, count: int
) -> Ints:
    """Returns each anchor's `count` nearest cases of other groups in `among`, the nearest first."""
    values, found = np.ascontiguousarray(features.values[:, among]), []
    for chunk in np.array_split(anchors, len(anchors) // 128 + 1):
        distances = _distances(features, weights.astype(np.float32), chunk, values)
        distances[groups[chunk, None] == groups[among]] = np.inf
        near = np.argpartition(distances, count - 1, axis=1)[:, :count]
        order = np.take_along_axis(distances, near, axis=1).argsort(axis=1, kind="stable")
        found.append(among[np.take_along_axis(near, order, axis=1)])
    return np.vstack(found)


@compiled
def between(features: Features, anchors: Ints, neighbours: Ints) -> Singles:
    """Local distances [feature, anchor, neighbour]; 0 where the anchor has no value."""
    count, width = neighbours.shape
    local = np.zeros((len(features.kinds), count, width), np.float32)
    values = np.empty(width, np.float32)
    for feature in range(len(local)):
        for row in range(count):
            for place in range(width):
                values[place] = features.values[feature, neighbours[row, place]]
            _add(features, feature, anchors[row], values, np.float32(1), local[feature, row])
    return local


@compiled
def _distances(features: Features, weights: Singles, anchors: Ints, values: Singles) -> Singles:
    distances = np.zeros((len(anchors), values.shape[1]), np.float32)
    for row in range(len(anchors)):
        for feature in range(len(weights)):
            _add(features, feature, anchors[row], values[feature], weights[feature], distances[row])
    return distances


@compiled_inline
def _add(
    features: Features, feature: int, anchor: int, values: Singles, weight: Any, sums: Singles
) -> None:
    """Adds one feature's weighted local distances from the anchor to the values."""
    query, missing = features.values[feature, anchor], weight * features.missing[feature]
    if query != query:
        return
    if features.kinds[feature] == GAP:
        for i in range(len(sums)):
            sums[i] += weight * abs(values[i] - query) if values[i] == values[i] else missing
    elif features.kinds[feature] == DIFFERENT:
        for i in range(len(sums)):
            differs = weight if values[i] != query else np.float32(0)
            sums[i] += differs if values[i] == values[i] else missing
    elif features.kinds[feature] == CHORD:
        points = features.tables[features.starts[feature] :]
        x, y, z = points[3 * int(query) : 3 * int(query) + 3]
        for i in range(len(sums)):
            if values[i] == values[i]:
                at = 3 * int(values[i])
                square = (
                    (points[at] - x) ** 2 + (points[at + 1] - y) ** 2 + (points[at + 2] - z) ** 2
                )
                sums[i] += weight * np.sqrt(square)
            else:
                sums[i] += missing
    else:
        row = features.tables[features.starts[feature] + int(query) * features.widths[feature] :]
        for i in range(len(sums)):
            sums[i] += weight * row[int(values[i])] if values[i] == values[i] else missing
