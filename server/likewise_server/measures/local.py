"""Runs a measure on stored cases, with the rules for missing values and for measures that fail."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from likewise_server import deadlines
from likewise_server.arrays import Bools, Floats, Ints
from likewise_server.cases.schema import Schema
from likewise_server.cases.strings import Strings
from likewise_server.cases.table import Column
from likewise_server.errors import Error, FailedPrecondition, show
from likewise_server.measures.measure import Measure, Prepared
from likewise_server.measures.terms import FARTHEST

# What measures see of a case or a query: its values by attribute, without the missing ones.
Comparable = Mapping[str, Any]

_RUN_SECONDS = 0.02  # between looks at the deadline


def value_of(measure: Measure, case: Comparable) -> Any:
    """What the measure reads of one case; None if any of that is missing."""
    if len(measure.attributes) == 1:
        return case.get(measure.attributes[0])
    values = tuple(case.get(attribute) for attribute in measure.attributes)
    return None if any(value is None for value in values) else values


def fitted(measure: Measure, schema: Schema, columns: Sequence[Column]) -> Measure:
    values = _values(measure, schema, columns, _present(columns))
    with _blamed(measure):
        return measure.fit(values)


def local_distances(
    measure: Measure, schema: Schema, query: Any, columns: Sequence[Column]
) -> Floats:
    """From the query to each row of the measure's columns, computed once for each value."""
    present = _present(columns)
    local = np.full(len(present), measure.missing)
    if len(columns) == 1 and len(columns[0].pool):
        codes, places = np.unique(columns[0].cells[present], return_inverse=True)
        local[present] = pool_distances(measure, schema, query, columns[0].pool, codes)[places]
    else:
        values = _values(measure, schema, columns, present)
        local[present] = _in_runs(
            measure, len(values), lambda r: measure.distances(query, values[r])
        )
    return local


def pool_distances(measure: Measure, schema: Schema, query: Any, pool: Strings, at: Ints) -> Floats:
    unpack: Any = schema.types[measure.attributes[0]].unpack
    return _in_runs(measure, len(at), lambda run: measure.pooled(query, pool, unpack, at[run]))


def paired_distances(
    measure: Measure, schema: Schema, queries: Sequence[Comparable], cases: Sequence[Comparable]
) -> Floats:
    """From each query to the case in the same place; NaN where the query has no value."""
    firsts = [value_of(measure, query) for query in queries]
    seconds = [value_of(measure, case) for case in cases]
    local = np.array([np.nan if first is None else measure.missing for first in firsts])
    both = [i for i, first in enumerate(firsts) if first is not None and seconds[i] is not None]
    is_pooled = len(measure.attributes) > 1 or schema.types[measure.attributes[0]].unpack
    form: Any = list if is_pooled else np.array
    firsts, seconds = (form([side[i] for i in both]) for side in (firsts, seconds))
    local[both] = _in_runs(
        measure, len(both), lambda run: measure.paired(firsts[run], seconds[run])
    )
    return local


def distances_between(
    measure: Measure, schema: Schema, columns: Sequence[Column], firsts: Ints, seconds: Ints
) -> Floats:
    """Between pairs of rows. If either lacks a value, they are at the `missing` distance."""
    present = _present(columns)
    values, places = _values(measure, schema, columns, present), np.cumsum(present) - 1
    both = present[firsts] & present[seconds]
    queries, cases = (
        values[rows] if isinstance(values, np.ndarray) else [values[row] for row in rows.tolist()]
        for rows in (places[firsts[both]], places[seconds[both]])
    )
    local = np.full(len(both), measure.missing)
    local[both] = _in_runs(
        measure, len(cases), lambda run: measure.paired(queries[run], cases[run])
    )
    return local


def signs_of(measure: Measure, queries: Any, cases: Any) -> Floats | float:
    """Whether each case's number is above or below the query's; 0 if that is not known."""
    if not measure.signed:
        return 0.0
    queries, cases = np.asarray(queries, float), np.asarray(cases, float)  # None becomes NaN
    return 1.0 * (cases > queries) - (cases < queries)  # type: ignore[no-any-return]


def _present(columns: Sequence[Column]) -> Bools:
    present = columns[0].present
    for column in columns[1:]:
        present &= column.present
    return present


def _values(measure: Measure, schema: Schema, columns: Sequence[Column], rows: Bools) -> Any:
    """What the measure sees of those rows, none of which lacks a value."""
    each: list[Any] = []
    for attribute, column in zip(measure.attributes, columns, strict=True):
        if unpack := schema.types[attribute].unpack:
            codes, places = np.unique(column.cells[rows], return_inverse=True)
            distinct = [unpack(item) for item in column.pool.items(codes.tolist())]
            each.append([distinct[place] for place in places.tolist()])
        else:
            each.append(column.at(rows).numbers())
    return each[0] if len(each) == 1 else list(zip(*each, strict=True))


def _in_runs(measure: Measure, count: int, compute: Callable[[slice], Any]) -> Floats:
    """Checked distances, in runs that grow while they are quick, so that a deadline is kept."""
    distances = np.empty(count)
    start, size = (
        0,
        1 if not measure.tabulated_up_to else (4096 if isinstance(measure, Prepared) else 128),
    )
    while start < count:
        run, began = slice(start, min(start + size, count)), time.monotonic()
        with _blamed(measure):
            found = np.asarray(compute(run), float)
            if found.shape != (run.stop - start,):
                raise ValueError(f"it gave {found.size} distances for {run.stop - start} values")
            if not found.min() >= 0:
                raise ValueError(f"it gave the distance {found.min()}")
        distances[run], start = found, run.stop
        if start < count:
            deadlines.check()
            speed = size / max(time.monotonic() - began, 1e-6)
            size = max(1, min(8 * size, int(speed * _RUN_SECONDS)))
    return np.minimum(distances, FARTHEST)


@contextmanager
def _blamed(measure: Measure) -> Iterator[None]:
    """A plug-in's failure ends one request, and names the plug-in. A built-in's is our bug."""
    try:
        yield
    except (Error, MemoryError):
        raise
    except Exception as error:
        if type(measure).__module__.startswith(f"{__package__}."):
            raise
        raise FailedPrecondition(
            f"The measure {show(measure.kind)} on {show(measure.attributes[0])} failed: "
            f"{type(error).__name__}: {error}"
        ) from error
