"""Keeps the earlier values of edited and deleted cases while a query in feedback describes them.

If such a case is erased later, its earlier values are needed to find and delete that query.
"""

import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from likewise_server.cases.schema import Schema
from likewise_server.cases.table import Table
from likewise_server.engine import records
from likewise_server.engine.journal import Change, Journal, Outdated, Write
from likewise_server.engine.state import CaseBase
from likewise_server.errors import NotFound, ResourceExhausted
from likewise_server.runtime.pacing import paced
from likewise_server.service.queries.reads import as_rows
from likewise_server.service.writes import fitting
from likewise_server.service.writes.descriptions import Descriptions
from likewise_server.service.writes.remaining import RemainingCases

_CASES_AT_ONCE = 10_000
# Pruning may read all the cases, so the next run waits this many times as long as the last took.
_REST = 20
_RETRY_SECONDS = 5


class Pruner:
    """A background task that drops the former cases that no query describes."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._resting_until: dict[str, float] = {}

    def take_turn(self, uid: str) -> float | None:
        base, began = self._journal.state.by_uid.get(uid), time.monotonic()
        if (rest := self._resting_until.get(uid, 0) - began) > 0:
            return rest
        self._resting_until.pop(uid, None)
        if not base or not base.former.unpruned:
            return None
        try:
            with suppress(NotFound):  # the case base was dropped meanwhile
                self._journal.run(_Prune(base.name))
        except ResourceExhausted:  # the disk is full
            return _RETRY_SECONDS
        rest = _REST * (time.monotonic() - began)
        self._resting_until[uid] = time.monotonic() + rest
        return rest


class _Prune(Write):
    def prepare(self, before: CaseBase) -> None:
        self._kept = _described(before)

    def commit(self, before: CaseBase, base: CaseBase) -> Change:
        fitting.check_same_fit(before, base)
        if (later := base.former.since(before.former)) is None:
            raise Outdated
        return Change([records.former_cases_kept(base, [self._kept], [later])])


def rows_of(table: Table, schema: Schema) -> Iterator[dict[str, Any]]:
    """Yields each case's values without its id, decoding them in chunks to save memory."""
    for start in range(0, len(table), _CASES_AT_ONCE):
        rows = slice(start, start + _CASES_AT_ONCE)
        yield from as_rows({n: table.column(n).at(rows).values() for n in schema.attributes})


def _described(base: CaseBase) -> Table:
    former, remaining = base.former.table(), RemainingCases(base)
    items = (item for profile in base.profiles.values() for item in profile.feedback)
    queries = {item.seen[0]: item for item in items if item.anchor is None}
    is_described = np.zeros(len(former), np.bool_)
    for start in range(0, len(former), _CASES_AT_ONCE):
        rows = np.arange(start, min(start + _CASES_AT_ONCE, len(former)))
        cases = Descriptions(base.schema, rows_of(former.take(rows), base.schema), remaining)
        for item in paced(queries.values()):
            is_described[rows[[*cases.described_by(item.query[0])]]] = True
    return former.take(np.flatnonzero(is_described))
