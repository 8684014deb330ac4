"""What an attribute's values are like: their range, or the most common of them."""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from likewise_server.cases.scalars import composed, is_missing
from likewise_server.cases.schema import Schema
from likewise_server.engine.state import CaseBase
from likewise_server.search.index.cases import Selection

_MOST_CASES = 5000
_MOST_CELLS = 500_000
_MOST_COMMON = 100


class Summary(NamedTuple):
    name: str
    type: str
    missing: float
    least: Any = None
    greatest: Any = None
    common: Sequence[Any] = ()


def of_case_base(base: CaseBase) -> tuple[list[Summary], int]:
    """A summary of each attribute, and the number of cases that were sampled for it."""
    positions, names = base.cases.matching(), base.schema.attributes
    most = min(_MOST_CASES, _MOST_CELLS // max(len(names), 1))
    if len(positions) > most:
        oldest_first = base.cases.oldest_first(positions)
        positions = np.random.default_rng(0).choice(oldest_first, most, replace=False)
    sample = base.cases.select(positions)
    return [_of_sample(base.schema, name, sample) for name in names], len(positions)


def _of_sample(schema: Schema, name: str, sample: Selection) -> Summary:
    missing = 1 - float(sample.column(name).present.mean()) if sample.count else 0.0
    return summarised(schema, name, missing, lambda: sample.values(name))


def summarised(
    schema: Schema, name: str, missing: float, read: Callable[[], Sequence[Any]]
) -> Summary:
    """`read` gives the values, and is not called for a type that has no summary."""
    summary = Summary(name, schema.attributes[name], missing)
    if summary.type not in ("number", "datetime", "category", "ordinal", "boolean", "set"):
        return summary
    values = [value for value in read() if not is_missing(value)]
    if summary.type in ("number", "datetime"):
        key = schema.types[name].comparable if summary.type == "datetime" else float
        least, greatest = min(values, key=key, default=None), max(values, key=key, default=None)
        return summary._replace(least=least, greatest=greatest)
    items = chain(*values) if summary.type == "set" else values
    counts = Counter(composed(item) if isinstance(item, str) else item for item in items)
    ordered = sorted(counts, key=lambda value: (-counts[value], str(value)))
    return summary._replace(common=ordered[:_MOST_COMMON])
