"""Sorts solved cases into the segments for which a report gives figures of their own."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import numpy as np

from likewise_server.cases.schema import Schema
from likewise_server.errors import InvalidArgument, show
from likewise_server.kernels.arrays import Ints

_MOST_NUMBERS = 20  # A number with more distinct values is cut into fifths.
_MOST_SEGMENTS = 1000


def attribute_for(by: str, schema: Schema) -> str:
    """The attribute that `by` names. Unless one is so named, "month" stands for the time."""
    if by == "month" and by not in schema.attributes and schema.time:
        return schema.time
    kind = schema.type_of(by, "by", "by")
    if not kind.is_single:
        raise InvalidArgument(f"by needs single values, but {show(by)} is a {kind.name}.", "by")
    return by


def segments_of(values: Sequence[Any], name: str, schema: Schema) -> list[tuple[Any, Ints]]:
    """Returns each segment's value and its rows, in order. A missing value is a segment too."""
    kind, rows, labels = schema.types[name], defaultdict(list), {}
    known = {row: kind.comparable(value) for row, value in enumerate(values) if value is not None}
    cuts = None
    if kind.name == "number" and len({*known.values()}) > _MOST_NUMBERS:
        cuts = np.quantile([*known.values()], [0.2, 0.4, 0.6, 0.8], method="higher")
    for row, comparable in known.items():
        key, label = comparable, values[row]
        if kind.name == "datetime":
            key = label = f"{datetime.fromtimestamp(comparable, UTC).date()}"[:7]
        elif cuts is not None:
            key = int(cuts.searchsorted(comparable, "right"))
        elif kind.name == "number":
            label = (
                int(comparable)
                if comparable.is_integer() and abs(comparable) < 2**53
                else comparable
            )
        rows[key].append(row)
        labels[key] = label
    if cuts is not None:
        ends = {key: [known[row] for row in own] for key, own in rows.items()}
        labels = {key: f"{min(own):.10g} to {max(own):.10g}" for key, own in ends.items()}
    if len(rows) > _MOST_SEGMENTS:
        raise InvalidArgument(
            f"by: {show(name)} has {len(rows):,} values, but there may be {_MOST_SEGMENTS:,}.", "by"
        )
    found = [(labels[key], np.array(rows[key])) for key in sorted(rows)]
    missing = [row for row in range(len(values)) if row not in known]
    return [*found, (None, np.array(missing))] if missing else found
