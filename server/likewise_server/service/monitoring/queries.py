"""Counts the recent queries that are novel, or that have a category which no case has.

That is done when the metrics are read, so a query only has to leave a note.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np

from likewise_server.cases.scalars import is_missing
from likewise_server.engine.recent_queries import Asked
from likewise_server.engine.state import CaseBase
from likewise_server.errors import DeadlineExceeded, Error, Unavailable
from likewise_server.measures.local import comparable_column
from likewise_server.reuse.novelty import UNUSUAL_NOVELTY
from likewise_server.runtime import deadlines
from likewise_server.search.request import Options
from likewise_server.service.queries.spacing import Spacing

_SECONDS = 0.25  # A scrape waits no longer than this. What is left is counted by the next one.


def count_queries(bases: Iterable[CaseBase]) -> None:
    with suppress(Unavailable), deadlines.within(_SECONDS, Unavailable("")):
        # The latest first, so that a backlog of idle case bases does not hold up a busy one.
        for base in sorted(bases, key=lambda each: -each.recent_queries.added_at):
            if calls := base.recent_queries.take_uncounted():
                try:
                    novel, unknown = _novel_count(base, calls), _unknown_count(base, calls)
                except DeadlineExceeded:
                    base.recent_queries.put_back(calls)
                    raise
                except Error:  # The schema has changed since the queries.
                    continue
                base.activity["watched_queries"] += sum(len(call.nearest) for call in calls)
                base.activity["novel_queries"] += novel
                base.activity["unknown_category_queries"] += unknown


def asked_values(calls: Sequence[Asked], name: str) -> list[Any]:
    return [*chain.from_iterable(c.values.get(name, [None] * len(c.nearest)) for c in calls)]


def _novel_count(base: CaseBase, calls: Sequence[Asked]) -> int:
    by_version, count = defaultdict(list), 0
    for call in calls:
        if call.version.fit in base.fits and call.version.model.has_distance:
            by_version[call.version.number, call.version.model.weights].append(call)
    for own in by_version.values():
        nearest = np.concatenate([call.nearest for call in own])
        used = np.vstack([call.weights for call in own])[~np.isnan(nearest)] > 0
        spacing = Spacing.of(base, own[0].version, Options())
        novelties = spacing.novelties_at(used, nearest[~np.isnan(nearest)])
        count += int((novelties >= UNUSUAL_NOVELTY).sum())
    return count


def _unknown_count(base: CaseBase, calls: Sequence[Asked]) -> int:
    """A new thing's group is expected to be unknown, so it does not count."""
    schema, places = base.schema, set[int]()
    for name in {*chain.from_iterable(call.values for call in calls)} - {schema.group}:
        if schema.attributes.get(name) != "category":
            continue
        labels = {n: v for n, v in enumerate(asked_values(calls, name)) if not is_missing(v)}
        unknown = {*labels.values()}
        for segment in base.cases.segments:
            deadlines.check()
            if unknown:
                column = segment.table.column(name).at(segment.live(base.cases.revision))
                distinct = column.at(np.unique(column.cells, return_index=True)[1])
                unknown -= {*comparable_column(schema.types[name], distinct)}
        places |= {place for place, label in labels.items() if label in unknown}
    return len(places)
