"""The solved cases in arrays, made once for all the folds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from likewise_server.kernels.arrays import Floats, Ints
from likewise_server.learning.inside_vectors import SolvedVectors, discriminant_maps
from likewise_server.learning.solved_cases import SolvedCases
from likewise_server.learning.supervised.features import Feature, feature_of
from likewise_server.measures.declared import attributes_of
from likewise_server.measures.measure import Measure
from likewise_server.models.effects import class_name, readable

_HUGE = 1e90  # sums of squares of larger numbers could overflow
WITH_EFFECTS = ("number", "datetime", "boolean", "category", "ordinal")


@dataclass(frozen=True)
class Sample:
    cases: SolvedCases
    features: list[Feature]  # one for each measure
    numbers: dict[str, Floats]  # the attributes that can have an effect; NaN if missing
    # For each category: its labels, and each case's index or -1.
    labels: dict[str, tuple[list[str], Ints]]
    columns: dict[str, Sequence[Any]]  # the numbers and categories, as `Effects.at` reads them
    solutions: Floats  # each case's number over `unit`, or the place of its class in `classes`
    unit: float
    classes: list[str]  # empty for numbers
    # By the measure's index. These cover all the solved cases that were given, which may be more
    # than the sample has.
    vectors: dict[int, SolvedVectors]

    @classmethod
    def of(cls, cases: SolvedCases, vectors: dict[int, SolvedVectors]) -> "Sample":
        schema, table = cases.schema, cases.table
        features = [feature_of(measure, schema, table) for measure in cases.measures.values()]
        columns, numbers, labels = {}, {}, {}
        for name in attributes_of(cases.measures):
            if schema.attributes[name] not in WITH_EFFECTS:
                continue
            columns[name] = values = readable(table.column(name).values(), schema.types[name])
            if schema.types[name].unpack:
                labels[name] = _coded(values)
            elif not (np.abs(floats := np.array(values, float)) > _HUGE).any():
                numbers[name] = floats
        column, unit, classes = table.column(cases.solution), 1.0, list[str]()
        if cases.is_numeric:
            unit = float(np.abs(column.numbers()).max()) or 1.0
            solutions = column.numbers() / unit
        else:
            solution_type = schema.types[cases.solution]
            classes, codes = _coded([class_name(v, solution_type) for v in column.values()])
            solutions = codes.astype(float)
        if unit > _HUGE:
            numbers, labels = {}, {}
        return cls(cases, features, numbers, labels, columns, solutions, unit, classes, vectors)

    def with_maps(self, rows: Ints) -> tuple["Sample", dict[int, Measure]]:
        """Learns maps inside vectors from the folds of `rows`.

        Returns the sample with the mapped distances, and the mapped measures by index.
        """
        features, measures = [*self.features], dict[int, Measure]()
        for place, vectors in self.vectors.items():
            if mapped := vectors.mapped(discriminant_maps, np.unique(self.cases.folds[rows])):
                codes = np.where(np.isnan(features[place].values), np.nan, np.arange(len(self)))
                table = vectors.held_out_table(mapped, len(self))
                features[place] = features[place]._replace(values=codes, table=table)
                measures[place] = mapped.measure
        return replace(self, features=features), measures

    @cached_property
    def groups(self) -> Ints:
        return np.unique(self.cases.groups, return_inverse=True)[1]

    def group_counts(self, codes: Ints, rows: Ints, label_count: int) -> Ints:
        """How many groups have each label. A label of one group only would give that group away."""
        rows = rows[codes[rows] >= 0]
        pairs = np.unique(self.groups[rows] * label_count + codes[rows])
        return np.bincount(pairs % max(label_count, 1), minlength=label_count)

    def __len__(self) -> int:
        return len(self.solutions)


def _coded(values: Sequence[Any]) -> tuple[list[str], Ints]:
    labels = sorted(set(values) - {None})
    places = {label: place for place, label in enumerate(labels)}
    return labels, np.array([places.get(value, -1) for value in values], np.int64)
