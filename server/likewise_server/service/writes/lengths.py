"""Refuses a case with a value so long that other callers' queries would fail on it."""

from collections.abc import Iterator, Sequence

import numpy as np

from likewise_server.arrays import Ints
from likewise_server.cases.schema import Schema
from likewise_server.cases.table import Table
from likewise_server.errors import InvalidArgument, show
from likewise_server.measures.declared import Measures
from likewise_server.measures.measure import Aligning
from likewise_server.pacing import paced
from likewise_server.search.index.cases import Cases

_MODEST_QUERY = 1000  # items


def check_stored_lengths(schema: Schema, measures: Measures, stored: Cases) -> None:
    """For a schema that is to take the place of another."""
    if stored.count and any(_in_doubt(measures, [segment.table for segment in stored.segments])):
        check_lengths(schema, measures, stored.select(stored.matching()).table(), Cases())


def check_lengths(schema: Schema, measures: Measures, new: Table, stored: Cases) -> None:
    """For `new` cases, beside each other and the stored ones that they do not replace."""
    tables = [new, *(segment.table for segment in stored.segments)]
    for measure in _in_doubt(measures, tables):
        (attribute,) = measure.attributes
        kept = np.setdiff1d(stored.matching(), stored.find(new.ids))
        own = _lengths(schema, attribute, [new])
        every = np.append(own, _lengths(schema, attribute, tables[1:])[kept])
        if spoilers := _spoilers(measure, own[own >= 0], every[every >= 0]):
            usual = np.quantile(every[every >= 0], 0.5, method="lower")
            length = max(spoilers, key=lambda length: abs(length - usual))
            raise _refusal(measure, new, int(np.argmax(own == length)), length)


def _in_doubt(measures: Measures, tables: Sequence[Table]) -> Iterator[Aligning]:
    """No value has more items than bytes, and nearly always that settles it."""
    for measure in measures.values():
        if isinstance(measure, Aligning):
            sizes = [table.column(measure.attributes[0]).pool.longest for table in tables]
            if max(sizes, default=0) ** 2 > measure.most_steps:
                yield measure


def _spoilers(measure: Aligning, own: Ints, every: Ints) -> list[int]:
    """The lengths that would fail a query like another case, or nearly any query.

    Long cases for short queries are fine, so one that is too long for itself is no such query.
    """
    every = np.unique(every)
    queries = every[measure.aligns(every, every)]
    return [
        length
        for length in paced(np.unique(own).tolist())
        if not np.all(measure.aligns(queries, length))
        or not (measure.aligns(length, length) or measure.aligns(_MODEST_QUERY, length))
    ]


def _lengths(schema: Schema, attribute: str, tables: Sequence[Table]) -> Ints:
    """For each row, the number of items in its value; -1 if it has none."""
    parts, unpack = [np.zeros(0, np.int64)], schema.types[attribute].unpack
    assert unpack
    for table in tables:
        cells, _, pool = column = table.column(attribute)
        items = pool.derived.get(
            ("lengths", unpack),
            lambda: np.array([*(len(unpack(item)) for item in pool.items()), -1]),  # noqa: B023
        )
        parts.append(items[np.where(column.present, cells, -1)])
    return np.concatenate(parts)


def _refusal(measure: Aligning, table: Table, row: int, length: int) -> InvalidArgument:
    (case_id,) = table.ids.texts([row])
    case = f"Case {show(case_id)}" if case_id else f"Case number {row + 1}"
    return InvalidArgument(
        f"{case} has {length:,} items in {show(measure.attributes[0])}. Aligning a query like the "
        f"other cases with it {measure.too_many_steps()}",
        "cases",
    )
