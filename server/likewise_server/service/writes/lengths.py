"""Refuses a case with a value so long that it could not be compared with the others."""

from collections.abc import Iterator, Sequence

import numpy as np

from likewise_server.arrays import Ints
from likewise_server.cases.schema import Schema
from likewise_server.cases.table import Table
from likewise_server.errors import InvalidArgument, show
from likewise_server.measures.declared import Measures
from likewise_server.measures.measure import Aligning
from likewise_server.search.index.cases import Cases


def check_stored_lengths(schema: Schema, measures: Measures, stored: Cases) -> None:
    """For a schema that is to take the place of another."""
    if stored.count and any(_in_doubt(measures, [segment.table for segment in stored.segments])):
        check_lengths(schema, measures, stored.select(stored.matching()).table(), Cases())


def check_lengths(schema: Schema, measures: Measures, new: Table, stored: Cases) -> None:
    """Each of the `new` cases must align with itself, and with all that it does not replace."""
    tables = [new, *(segment.table for segment in stored.segments)]
    for measure in _in_doubt(measures, tables):
        (attribute,) = measure.attributes
        own = _lengths(schema, attribute, [new])
        kept = np.setdiff1d(stored.matching(), stored.find(new.ids))
        others = _lengths(schema, attribute, tables[1:])[kept]
        if not _align(measure, others):  # an older release let one in, which is not their fault
            others = others[:0]
        if not _align(measure, both := np.append(own, others)):
            usual = np.median(both[both >= 0])
            row = int(np.where(own >= 0, np.abs(own - usual) + 1e-9 * own, -1).argmax())
            raise _refusal(measure, new, row, int(own[row]))


def _in_doubt(measures: Measures, tables: Sequence[Table]) -> Iterator[Aligning]:
    """No value has more items than bytes, and nearly always that settles it."""
    for measure in measures.values():
        if isinstance(measure, Aligning):
            sizes = [table.column(measure.attributes[0]).pool.longest for table in tables]
            if not measure.aligns_all(0, max(sizes, default=0)):
                yield measure


def _align(measure: Aligning, lengths: Ints) -> bool:
    known = lengths[lengths >= 0]
    return not len(known) or measure.aligns_all(int(known.min()), int(known.max()))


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
