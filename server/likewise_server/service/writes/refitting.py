"""Decides whether a write must refit the measures."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from likewise_server.cases.schema import Schema
from likewise_server.cases.strings import Strings
from likewise_server.cases.table import Column, Table
from likewise_server.engine.journal import Outdated
from likewise_server.engine.state import CaseBase
from likewise_server.measures.declared import Measures, attributes_of
from likewise_server.measures.local import fitted
from likewise_server.search.index.cases import Cases
from likewise_server.service.writes.fitting import (
    check_same_fit,
    checked_measures,
    fit_measures,
    refit,
)
from likewise_server.service.writes.lengths import check_lengths
from likewise_server.store.log import Record


class Refitting:
    """Refits the measures if writing `table` calls for that. The constructor does the slow work.

    `gone` has the ids of the cases that the same write deletes.
    """

    def __init__(self, base: CaseBase, schema: Schema, table: Table, gone: Strings) -> None:
        self._before, self._schema, self._table, self._gone = base, schema, table, gone
        self._measures: Measures | None = None
        is_same = base.fits and schema == base.schema
        declared = base.fit.measures if is_same else checked_measures(schema)
        self.compared = attributes_of(declared)
        check_lengths(schema, declared, table, base.cases)
        self._count, is_due = self._outlook(base)
        if is_due or _makes_fit_possible(base, table):
            measures, old = self._fitted(), base.fit.measures if base.fits else {}
            # The values may still all be equal, if the write replaced every case with the old
            # value. Then no measure gains a scale, and the new fit is not needed.
            if is_due or any(m.needs_fit and not measures[n].needs_fit for n, m in old.items()):
                self._measures = measures

    def records(self, base: CaseBase) -> list[Record]:
        """Returns the refit's records, under the write lock.

        The fit may miss cases that were written while it was made, which is acceptable.
        """
        if self._measures is not None:
            check_same_fit(self._before, base)
            return refit(base, self._schema, self._measures, self._count)
        if base.cases is not self._before.cases and (
            self._outlook(base)[1] or _only_values(base) != _only_values(self._before)
        ):
            raise Outdated
        return []

    def _outlook(self, base: CaseBase) -> tuple[int, bool]:
        """The number of cases after the write, and whether a refit is then due."""
        count = base.cases.count + int(np.count_nonzero(base.cases.find(self._table.ids) < 0))
        count -= len(self._gone)
        is_new = not base.fits or self._schema != base.schema
        return count, is_new or count >= max(1, 2 * base.fit.case_count)

    def _fitted(self) -> Measures:
        cases = self._before.cases
        touched = cases.find(Strings.concat([self._table.ids, self._gone]))
        untouched = cases.select(np.setdiff1d(cases.matching(), touched, True))
        table = cases.completed(self._table)
        return fit_measures(
            self._schema,
            lambda name: Column.concat([untouched.column(name), table.column(name)]),
            self._before,
        )


def _makes_fit_possible(base: CaseBase, table: Table) -> bool:
    """Whether the write brings a second distinct value to a measure that has no scale yet.

    The stored cases all have the same value, so one of them is enough to compare with.
    """
    for measure in base.fit.measures.values():
        if measure.needs_fit and all(table.column(a).present.any() for a in measure.attributes):
            known = _first_with(base.cases, measure.attributes)
            columns = [
                Column.concat([t.column(a) for t in (*known, table)]) for a in measure.attributes
            ]
            if not fitted(measure, base.schema, columns).needs_fit:
                return True
    return False


def _only_values(base: CaseBase) -> list[list[Any]]:
    """For each measure that could not be fitted, the one value that the cases have, if any."""
    return [
        [t.column(a).values() for t in _first_with(base.cases, m.attributes) for a in m.attributes]
        for m in base.fit.measures.values()
        if m.needs_fit
    ]


def _first_with(cases: Cases, attributes: Sequence[str]) -> list[Table]:
    """One live case that has the attributes, if there is any."""
    for segment in cases.segments:
        # Try the first rows alone, which nearly always suffices.
        for rows in (slice(256), slice(None)):
            has = segment.deleted_at[rows] > cases.revision
            for attribute in attributes:
                has &= segment.table.column(attribute).at(rows).present
            if has.any():
                return [segment.table.take(np.flatnonzero(has)[:1])]
    return []
