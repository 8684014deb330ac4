"""Targets: what a query asks of one measure. Search reaches a measure only through a target."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np

from likewise_server.cases.schema import Schema
from likewise_server.cases.soft_constraints import SoftConstraint
from likewise_server.cases.table import Column, Table
from likewise_server.kernels.arrays import Floats
from likewise_server.measures.local import (
    local_distances,
    pool_distances,
    signs_of,
    soft_constraint_distances,
)
from likewise_server.measures.measure import Measure
from likewise_server.measures.terms import CONSTANT, SET_SIZE, Term


class Target(Protocol):
    def distances(self, measure: Measure, schema: Schema, columns: Sequence[Column]) -> Floats:
        """The local distance to each row of the measure's columns."""

    def signs(self, measure: Measure, column: Column) -> Floats | float:
        """1 for each row whose number lies above the target, -1 below it, and 0 otherwise."""

    def term(self, measure: Measure, table: Table) -> Term | None:
        """The target's description for the compiled search kernel, or None if it cannot
        run there.
        """

    def tabulated(self, measure: Measure, schema: Schema, column: Column) -> Floats:
        """The local distance to each of the distinct values in a column's pool."""


class Point(NamedTuple):
    """The target of a query that gives one value, in the form that the measure compares."""

    value: Any

    def distances(self, measure: Measure, schema: Schema, columns: Sequence[Column]) -> Floats:
        return local_distances(measure, schema, self.value, columns)

    def signs(self, measure: Measure, column: Column) -> Floats | float:
        return signs_of(measure, self.value, column.numbers())

    def term(self, measure: Measure, table: Table) -> Term | None:
        return measure.term(self.value, table)

    def tabulated(self, measure: Measure, schema: Schema, column: Column) -> Floats:
        value, pool = self.value, column.pool
        # Cache the distances from a category that the pool has. Most queries name such a category,
        # and a small pool has few, so the cache stays small.
        if type(value) is not str or len(pool) > SET_SIZE or pool.find(value.encode()) < 0:
            return pool_distances(measure, schema, value, pool, np.arange(len(pool)))
        rows: dict[str, Floats] = pool.derived.for_owner(measure, ("rows", measure.kind), dict)
        if value not in rows:
            rows[value] = pool_distances(measure, schema, value, pool, np.arange(len(pool)))
        return rows[value]


class AnyOf(NamedTuple):
    """The target of a query that gives a range or alternatives."""

    constraint: SoftConstraint

    def distances(self, measure: Measure, schema: Schema, columns: Sequence[Column]) -> Floats:
        numbers = None
        if self.constraint.is_range:
            numbers = np.where(columns[0].present, columns[0].numbers(), np.nan)
        from_value = partial(local_distances, measure, schema, columns=columns)
        return soft_constraint_distances(measure, self.constraint, numbers, from_value)

    def signs(self, measure: Measure, column: Column) -> Floats | float:
        return signs_of(measure, self.constraint, column.numbers())

    def term(self, measure: Measure, table: Table) -> Term | None:
        choices = []
        for value in self.constraint.values:
            if not (term := measure.term(value, table)):
                return None
            choices.append(term)
        # The kernel cannot handle a range on a cyclic measure, where the range may wrap around.
        if self.constraint.is_range and measure.cycle:
            return None
        return choices[0]._replace(
            choices=(*choices,), between=(self.constraint.low, self.constraint.high)
        )

    def tabulated(self, measure: Measure, schema: Schema, column: Column) -> Floats:
        return soft_constraint_distances(
            measure,
            self.constraint,
            None,
            lambda value: Point(value).tabulated(measure, schema, column),
        )


class Missing:
    """The target for a measure that counts although the query has no value for it.

    Every case is at the measure's `missing` distance.
    """

    def distances(self, measure: Measure, schema: Schema, columns: Sequence[Column]) -> Floats:
        return np.full(len(columns[0].cells), measure.missing)

    def signs(self, measure: Measure, column: Column) -> float:
        return 0.0

    def term(self, measure: Measure, table: Table) -> Term:
        return Term(CONSTANT)

    def tabulated(self, measure: Measure, schema: Schema, column: Column) -> Floats:
        return np.full(len(column.pool), measure.missing)


def target_of(asked: Any) -> Target:
    if asked is None:
        return Missing()
    return AnyOf(asked) if isinstance(asked, SoftConstraint) else Point(asked)
