"""Finds the attributes in which the latest cases or queries differ most from the other cases."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from likewise_server.engine.recent_queries import WATCHED_TYPES
from likewise_server.engine.state import CaseBase
from likewise_server.kernels.arrays import Ints
from likewise_server.measures.local import comparable_column
from likewise_server.service.monitoring.queries import asked_values

_MOST_NAMED, _EARLIER_CASES, _LATEST_QUERIES, _FEWEST = 5, 5000, 500, 20
_LEAST_SHIFT = 0.1
# Kolmogorov's statistic exceeds this in one of 1,500 attributes that are steady.
_BEYOND_CHANCE = 2


def moved_attributes(base: CaseBase) -> dict[str, float]:
    """Each with its shift from 0 to 1, the greatest first.

    The latest cases are as many as were scored on arrival. Time always moves, so it is left out.
    """
    schema, cases, calls = base.schema, base.cases, base.recent_queries.calls()
    ordered = cases.oldest_first(cases.matching())
    earlier, latest = np.split(ordered, [max(len(ordered) - len(base.live.scores), 0)])
    earlier = earlier[:: len(earlier) // _EARLIER_CASES + 1]

    def values(name: str, positions: Ints) -> Any:
        return comparable_column(schema.types[name], cases.select(positions).column(name))

    shifts = {}
    for name in {*schema.compared, schema.solution} - {schema.time, schema.group}:
        if name and schema.attributes[name] in WATCHED_TYPES and len(earlier):
            recent = [asked_values(calls, name)[-_LATEST_QUERIES:]]
            recent += [values(name, latest)] if len(latest) else []
            usual, is_label = values(name, earlier), bool(schema.types[name].unpack)
            shifts[name] = max(_shift(usual, each, is_label) for each in recent)
    most_first = sorted(shifts, key=lambda name: (-shifts[name], name))
    return {name: shifts[name] for name in most_first[:_MOST_NAMED] if shifts[name]}


def _shift(usual: Sequence[Any], recent: Sequence[Any], is_label: bool) -> float:
    """How much the share of values with some label, or below some number, changed at most.

    It is 0 if it could be chance. Labels that the usual values lack count as one.
    """
    kind = str if is_label else float
    old, new = ([v for v in each if isinstance(v, kind) and v == v] for each in (usual, recent))
    if min(len(old), len(new)) < _FEWEST:
        return 0
    if is_label:
        before = Counter[Any](old)
        now = Counter(label if label in before else None for label in new)
        shift = max(abs(before[each] / len(old) - now[each] / len(new)) for each in before | now)
    else:
        below = (np.sort(each).searchsorted(old + new, "right") / len(each) for each in (old, new))
        shift = float(np.abs(np.subtract(*below)).max())
    chance = _BEYOND_CHANCE * np.sqrt(1 / len(old) + 1 / len(new))
    return shift if shift > max(chance, _LEAST_SHIFT) else 0
