"""Deleting and erasing cases."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from likewise_server.cases.filters import Filter, compile_filter
from likewise_server.cases.strings import Strings
from likewise_server.cases.table import Table
from likewise_server.engine import records
from likewise_server.engine.journal import Change, Journal, Outdated, Reply, Request, Write
from likewise_server.engine.state import CaseBase, State
from likewise_server.errors import InvalidArgument
from likewise_server.kernels.arrays import Bools, Ints
from likewise_server.service.writes.erasing import Erasure, labels_named
from likewise_server.service.writes.expectations import NOTHING, Expected


def delete(
    journal: Journal,
    name: str,
    ids: Sequence[str],
    where: Any,
    request: Request | None = None,
    erase: bool = False,
    expected: Expected = NOTHING,
) -> Reply:
    if _is_empty(where):
        raise InvalidArgument(
            "An empty filter would delete every case. Drop the case base instead."
        )
    named = Strings.of([case_id.encode() for case_id in ids])
    if erase:
        journal.catch_up()
    return journal.run((_Erase if erase else _Delete)(name, named, where, expected), request)


@dataclass
class _Delete(Write):
    ids: Strings
    where: Any
    expected: Expected

    def case_base(self, state: State) -> CaseBase:
        self.expected.check(base := state.case_base(self.name))
        return base

    def commit(self, before: CaseBase, base: CaseBase) -> Change:
        gone = base.cases.select(_selected(base, self.ids, self.where)).id_strings()
        return Change([records.deleted(base, gone)] if len(gone) else [], {"case_count": len(gone)})


class _Erase(_Delete):
    def prepare(self, before: CaseBase) -> None:
        if self.where is None or not before.fits:
            self._erasure = Erasure.of_ids(before, self.ids)
        else:
            passes = _filter(before, self.ids, self.where)
            labels = [] if len(self.ids) else labels_named(self.where, before.schema)
            self._erasure = Erasure.of_filter(before, passes, labels)

    def commit(self, before: CaseBase, base: CaseBase) -> Change:
        erasure, selected = self._erasure, _selected(base, self.ids, self.where)
        # Prepare again if a case to be erased no longer matches. A case that has only begun to
        # match since `prepare` is left alone, as if it were written after the erasure.
        if not np.isin(base.cases.find(erasure.live_ids), selected).all():
            raise Outdated
        changes = [*erasure.profile_records(base), *erasure.case_records(base)]
        return Change(changes, {"case_count": len(erasure.live_ids)})


def _is_empty(where: Any) -> bool:
    """Whether the filter passes every case for lack of a test, as {} and {"$and": [{}]} do."""
    joins = {"$and": all, "$or": any}
    return isinstance(where, dict) and all(
        key in joins and isinstance(parts, list) and parts and joins[key](map(_is_empty, parts))
        for key, parts in where.items()
    )


def _selected(base: CaseBase, ids: Strings, where: Any) -> Ints:
    if where is not None and base.fits:
        return base.cases.matching(_filter(base, ids, where))
    positions = np.unique(base.cases.find(ids))
    return positions[positions >= 0]


def _filter(base: CaseBase, ids: Strings, where: Any) -> Filter:
    """Passes the cases that pass `where` and, if any ids are given, have one of them."""
    passes = compile_filter(where, base.schema)

    def passes_with_id(table: Table) -> Bools:
        return passes(table) & (ids.find_all(table.ids) >= 0)

    return passes_with_id if len(ids) else passes
