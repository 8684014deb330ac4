"""Runs a measure on stored cases, with the rules for missing values and for measures that fail."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from itertools import groupby
from typing import Any

import numpy as np

from likewise_server.cases.schema import Schema
from likewise_server.cases.soft_constraints import SoftConstraint
from likewise_server.cases.strings import Strings
from likewise_server.cases.table import Column
from likewise_server.cases.types import AttributeType
from likewise_server.errors import InvalidArgument, listing
from likewise_server.kernels.arrays import Bools, Floats, Ints
from likewise_server.measures.measure import Measure, Prepared
from likewise_server.measures.runs import blamed, distances_in_runs, in_runs, paired_in_runs
from likewise_server.runtime import deadlines
from likewise_server.runtime.pacing import paced

# A case or a query in the form that measures compare: its values by attribute, without missing
# ones.
Comparable = Mapping[str, Any]


def value_of(measure: Measure, case: Comparable) -> Any:
    """The case's value for a measure, or a tuple if it reads several. None if any value
    is missing.
    """
    if len(measure.attributes) == 1:
        return case.get(measure.attributes[0])
    values = tuple(case.get(attribute) for attribute in measure.attributes)
    return None if any(value is None for value in values) else values


def asked_of(measure: Measure, query: Comparable) -> Any:
    """What a query asks of the measure: a value, a `SoftConstraint`, or None for nothing."""
    value = value_of(measure, query)
    if measure.attributes[1:] and value and any(isinstance(part, SoftConstraint) for part in value):
        raise InvalidArgument(
            f"A measure reads {listing(measure.attributes)} together, so they take no range or "
            "alternatives. To compare each alone, give each a measure in the schema.",
            "query",
        )
    return measure.in_place_of(value)


def fitted(measure: Measure, schema: Schema, columns: Sequence[Column]) -> Measure:
    values = _values(measure, schema, columns, _present(columns))
    with blamed(measure):
        return measure.fit(values)


def local_distances(
    measure: Measure, schema: Schema, query: Any, columns: Sequence[Column]
) -> Floats:
    """The local distance from the query to each row.

    A pooled value is computed once, however many rows have it.
    """
    present = _present(columns)
    local = np.full(len(present), measure.missing)
    if len(columns) == 1 and len(columns[0].pool):
        codes, places = np.unique(columns[0].cells[present], return_inverse=True)
        local[present] = pool_distances(measure, schema, query, columns[0].pool, codes)[places]
    else:
        values = _values(measure, schema, columns, present)
        local[present] = distances_in_runs(measure, query, values)
    return local


def pool_distances(measure: Measure, schema: Schema, query: Any, pool: Strings, at: Ints) -> Floats:
    unpack: Any = schema.types[measure.attributes[0]].unpack
    return in_runs(
        measure,
        len(at),
        lambda run: measure.pooled(query, pool, unpack, at[run]),
        lambda: (len(query), pool.sizes(at)),
    )


def paired_distances(
    measure: Measure, schema: Schema, queries: Sequence[Comparable], cases: Sequence[Comparable]
) -> Floats:
    """The local distance from `queries[i]` to `cases[i]` for each i. NaN if the query has
    no value.
    """
    firsts = [asked_of(measure, query) for query in queries]
    seconds = [value_of(measure, case) for case in cases]
    local = np.array([np.nan if first is None else measure.missing for first in firsts])
    both = [i for i, first in enumerate(firsts) if first is not None and seconds[i] is not None]
    is_pooled = len(measure.attributes) > 1 or schema.types[measure.attributes[0]].unpack
    form: Any = list if is_pooled else np.array
    plain = [i for i in both if not isinstance(firsts[i], SoftConstraint)]
    local[plain] = paired_in_runs(
        measure, *(form([s[i] for i in plain]) for s in (firsts, seconds))
    )
    for _, run in groupby(sorted({*both} - {*plain}), lambda i: id(firsts[i])):
        places = [*run]
        values = form([seconds[i] for i in places])
        from_value = partial(distances_in_runs, measure, values=values)
        local[places] = soft_constraint_distances(measure, firsts[places[0]], values, from_value)
    return local


def soft_constraint_distances(
    measure: Measure, constraint: SoftConstraint, values: Any, from_value: Callable[[Any], Floats]
) -> Floats:
    """The distance from a soft constraint to each value: the least from any value that satisfies
    it.

    `from_value` computes the distances from one query value. `values` is needed only for a range.
    """
    if not constraint.is_range:
        return reduce(np.minimum, map(from_value, paced(constraint.values)))
    from_low, from_high = from_value(constraint.values[0]), from_value(constraint.values[-1])
    if measure.cycle and constraint.values[1:]:
        is_inside = (values - constraint.low) % measure.cycle <= constraint.high - constraint.low
        return np.where(is_inside, 0.0, np.minimum(from_low, from_high))
    return np.where(
        constraint.spans(values), 0.0, np.where(values < constraint.low, from_low, from_high)
    )


def distances_between(
    measure: Measure, schema: Schema, columns: Sequence[Column], firsts: Ints, seconds: Ints
) -> Floats:
    """The local distance from row `firsts[i]` to row `seconds[i]` for each i.

    If either row lacks a value, the pair is at the measure's `missing` distance.
    """
    present = _present(columns)
    both = present[firsts] & present[seconds]
    local = np.full(len(both), measure.missing)
    if isinstance(measure, Prepared) and len(columns) == 1 and len(columns[0].pool):
        local[both] = _within_pool(measure, schema, columns[0], firsts[both], seconds[both])
        return local
    values, places = _values(measure, schema, columns, present), np.cumsum(present) - 1
    queries, cases = (
        values[rows] if isinstance(values, np.ndarray) else [values[row] for row in rows.tolist()]
        for rows in (places[firsts[both]], places[seconds[both]])
    )
    local[both] = paired_in_runs(measure, queries, cases)
    return local


def _within_pool(
    measure: Prepared, schema: Schema, column: Column, firsts: Ints, seconds: Ints
) -> Floats:
    """`distances_between` for a `Prepared` measure.

    It makes one call for each distinct first value.
    """
    unpack: Any = schema.types[measure.attributes[0]].unpack
    local, order = np.empty(len(firsts)), np.argsort(column.cells[firsts])
    codes, starts = np.unique(column.cells[firsts[order]], return_index=True)
    for item, pairs in zip(
        column.pool.items(codes.tolist()), np.split(order, starts[1:]), strict=False
    ):
        others = column.cells[seconds[pairs]]
        local[pairs] = pool_distances(measure, schema, unpack(item), column.pool, others)
        deadlines.check()
    return local


def signs_of(measure: Measure, queries: Any, cases: Any) -> Floats | float:
    """1 where a case's number is above the query's, and -1 where it is below.

    The sign is 0 if the numbers are equal, if one is missing, or if the measure is not `signed`.
    """
    if not measure.signed:
        return 0.0
    if isinstance(queries, SoftConstraint):
        queries = queries.nearest(cases)
    elif isinstance(queries, list):
        pairs = zip(queries, np.asarray(cases, float), strict=True)
        queries = [
            query.nearest(case) if isinstance(query, SoftConstraint) else query
            for query, case in pairs
        ]
    queries, cases = np.asarray(queries, float), np.asarray(cases, float)  # None becomes NaN
    return 1.0 * (cases > queries) - (cases < queries)  # type: ignore[no-any-return]


def _present(columns: Sequence[Column]) -> Bools:
    present = columns[0].present
    for column in columns[1:]:
        present &= column.present
    return present


def comparable_column(attribute_type: AttributeType, column: Column) -> Floats | list[Any]:
    """Stored values in the form that measures compare. A missing one is NaN or None."""
    if not (unpack := attribute_type.unpack):
        return column.numbers()
    codes, places = np.unique(np.where(column.present, column.cells, -1), return_inverse=True)
    distinct = [None] * int((codes < 0).sum())
    distinct += map(unpack, column.pool.items(codes[len(distinct) :].tolist()))
    return [*map(distinct.__getitem__, places.tolist())]


def _values(measure: Measure, schema: Schema, columns: Sequence[Column], rows: Bools) -> Any:
    """The values of the given rows in the form that the measure compares. None may be missing."""
    pairs = zip(measure.attributes, columns, strict=True)
    each = [comparable_column(schema.types[name], column.at(rows)) for name, column in pairs]
    return each[0] if len(each) == 1 else list(zip(*each, strict=True))
