"""Runs a measure on stored cases, with the rules for missing values."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from likewise_server.arrays import Bools, Floats, Ints
from likewise_server.cases.schema import Schema
from likewise_server.cases.table import Column
from likewise_server.measures.measure import Measure
from likewise_server.measures.terms import FARTHEST

# What measures see of a case or a query: its values by attribute, without the missing ones.
Comparable = Mapping[str, Any]


def value_of(measure: Measure, case: Comparable) -> Any:
    """What the measure reads of one case; None if that is missing."""
    return case.get(measure.attributes[0])


def _distinct(
    measure: Measure, schema: Schema, columns: Sequence[Column]
) -> tuple[Bools, Any, Ints | None]:
    """Which rows have a value; those values; and if they are pooled, each row's place in them."""
    present = columns[0].present
    column = columns[0].at(present)
    unpack = schema.types[measure.attributes[0]].unpack
    if unpack is None:
        return present, column.numbers(), None
    codes, places = np.unique(column.cells, return_inverse=True)
    return present, [unpack(item) for item in column.pool.items(codes.tolist())], places


def fitted(measure: Measure, schema: Schema, columns: Sequence[Column]) -> Measure:
    _, values, places = _distinct(measure, schema, columns)
    return measure.fit(values if places is None else [values[place] for place in places.tolist()])


def local_distances(
    measure: Measure, schema: Schema, query: Any, columns: Sequence[Column]
) -> Floats:
    """From the query to each row of the measure's columns, computed once for each value."""
    present, values, places = _distinct(measure, schema, columns)
    local = np.full(len(present), measure.missing)
    if len(values):
        distances = np.minimum(measure.distances(query, values), FARTHEST)
        local[present] = distances if places is None else distances[places]
    return local


def paired_distances(
    measure: Measure, schema: Schema, queries: Sequence[Comparable], cases: Sequence[Comparable]
) -> Floats:
    """From each query to the case in the same place; NaN where the query has no value."""
    firsts = [value_of(measure, query) for query in queries]
    seconds = [value_of(measure, case) for case in cases]
    local = np.array([np.nan if first is None else measure.missing for first in firsts])
    both = [i for i, first in enumerate(firsts) if first is not None and seconds[i] is not None]
    if both:
        form: Any = list if schema.types[measure.attributes[0]].unpack else np.array
        distances = measure.paired(
            form([firsts[i] for i in both]), form([seconds[i] for i in both])
        )
        local[both] = np.minimum(distances, FARTHEST)
    return local
