"""Refuses a case with a value so long that other callers' queries would fail on it."""

from collections.abc import Iterator, Sequence

import numpy as np

from likewise_server.cases.schema import Schema
from likewise_server.cases.table import Table
from likewise_server.engine.state import CaseBase
from likewise_server.errors import InvalidArgument, show
from likewise_server.kernels.arrays import Ints
from likewise_server.measures.declared import Measures
from likewise_server.measures.measure import Aligning, Measure
from likewise_server.runtime.pacing import paced
from likewise_server.search.index.cases import Cases

_SHORT_QUERY = 1000  # the number of items in a query that must always be possible


def check_stored_lengths(schema: Schema, measures: Measures, base: CaseBase) -> None:
    """Checks the stored cases against the aligning measures that a new schema adds or changes."""
    known = [_alignment(measure) for measure in base.fit.measures.values()]
    new = {name: m for name, m in measures.items() if _alignment(m) not in known}
    cases = base.cases
    if cases.count and any(_measures_to_check(new, [segment.table for segment in cases.segments])):
        check_lengths(schema, new, cases.select(cases.matching()).table(), Cases())


def _alignment(measure: Measure) -> tuple[object, ...]:
    return measure.kind, measure.attributes, getattr(measure, "window", None)


def check_lengths(schema: Schema, measures: Measures, new: Table, stored: Cases) -> None:
    """Refuses `new` cases that are too long to align with each other or with the stored cases."""
    tables = [new, *(segment.table for segment in stored.segments)]
    for measure in _measures_to_check(measures, tables):
        (attribute,) = measure.attributes
        kept = np.setdiff1d(stored.matching(), stored.find(new.ids))
        own = _lengths(schema, attribute, [new])
        every = np.append(own, _lengths(schema, attribute, tables[1:])[kept])
        every = every[every >= 0]
        usual = int(np.quantile(every, 0.5, method="lower")) if len(every) else 0
        if excessive := _excessive_lengths(measure, own[own >= 0], every, usual):
            length = max(excessive, key=lambda length: abs(length - usual))
            raise _refusal(measure, new, int(np.argmax(own == length)), length)


def _measures_to_check(measures: Measures, tables: Sequence[Table]) -> Iterator[Aligning]:
    """Yields the aligning measures for which some value could be too long.

    A value has no more items than bytes, so its size nearly always rules that out without decoding
    it.
    """
    for measure in measures.values():
        if isinstance(measure, Aligning):
            sizes = [table.column(measure.attributes[0]).pool.longest for table in tables]
            if max(sizes, default=0) ** 2 > measure.most_steps:
                yield measure


def _excessive_lengths(measure: Aligning, own: Ints, every: Ints, usual: int) -> list[int]:
    """Returns the lengths in `own` that are too long to align with themselves or other cases.

    Queries by example, learning and clustering would fail on a case of such a length. There is one
    exception. If even the median case is too long to align with itself, the case base is meant for
    short queries, and a case need only align with a short query.
    """
    every = np.unique(every)
    queries, are_all_long = every[measure.aligns(every, every)], not measure.aligns(usual, usual)
    return [
        length
        for length in paced(np.unique(own).tolist())
        if not np.all(measure.aligns(queries, length))
        or not measure.aligns(min(length, _SHORT_QUERY) if are_all_long else length, length)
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
        f"{case} has {length:,} items in {show(measure.attributes[0])}. Aligning it with the other "
        f"cases, or with itself, {measure.too_many_steps()}",
        "cases",
    )
