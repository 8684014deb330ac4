"""Decides when the schema is inferred again and the measures are refitted, as the cases change.

A write does that itself if it is little work, or little beside the write. Otherwise it is left to
`background_refits.py`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from likewise_server.cases.inference import infer
from likewise_server.cases.meanings import FEWEST_CASES
from likewise_server.cases.retyping import retyped_table
from likewise_server.cases.schema import Schema
from likewise_server.cases.strings import Strings
from likewise_server.cases.table import Column, Table
from likewise_server.engine.journal import Outdated
from likewise_server.engine.state import CaseBase, Fit
from likewise_server.errors import InvalidArgument
from likewise_server.measures.declared import attributes_of
from likewise_server.measures.local import fitted
from likewise_server.runtime import log
from likewise_server.search.index.cases import Cases
from likewise_server.service.writes.fitting import CasesToFit, Refit, checked_measures
from likewise_server.service.writes.lengths import check_lengths
from likewise_server.store.log import Record

# A write refits a case base of up to this many bytes, or of up to this many times its own size.
_LITTLE_BYTES, _TIMES_THE_WRITE = 250_000, 4
_GROWTH, _TURNOVER, _MANY = 0.25, 0.5, 64
_DRIFT = 1.5  # A scale has drifted if it would change by this factor.


def has_outgrown(fit: Fit, counts: Mapping[str, int]) -> bool:
    """Whether an attribute's values have doubled since the fit or, if many, grown by a quarter."""
    if fit.value_counts is None:
        return False
    for name, count in counts.items():
        then = fit.value_counts.get(name, 0)
        if count - then >= max(min(then, _MANY), _GROWTH * then, 1) or then < FEWEST_CASES <= count:
            return True
    return False


def has_turned_over(fit: Fit, case_writes: int) -> bool:
    """Whether so many cases were written since the fit that they may have replaced half of its."""
    is_counted = fit.value_counts is not None
    return is_counted and case_writes - fit.case_writes >= max(_MANY, _TURNOVER * fit.case_count)


def unless_needless(base: CaseBase, refit: Refit) -> Refit:
    """Keeps the present measures if cases were only replaced, and by much the same cases.

    So a source that is written again and again does not make a new model version each time.
    """
    old, new = base.fit, refit.fit
    if refit.schema != base.schema or has_outgrown(old, new.value_counts or {}):
        return refit
    for before, after in zip(old.measures.values(), new.measures.values(), strict=True):
        has_scales = before.unit and after.unit and before.needs_fit == after.needs_fit
        ratio = (after.unit or 1) / (before.unit or 1)
        if before != after and not (has_scales and 1 / _DRIFT < ratio < _DRIFT):
            return refit
    return replace(refit, fit=replace(old, case_writes=new.case_writes))


def inferred_again(base: CaseBase, cases: CasesToFit) -> Schema:
    """The schema that the cases call for, if it agrees with what the user has stated."""
    try:
        checked_measures(schema := infer(base.stated, cases.schema, cases.column))
    except InvalidArgument as error:
        if not base.fits:
            raise
        # What the user stated relies on an earlier inference, such as a measure that a constraint
        # names. No write may fail for that, so the earlier inference stays.
        log.warning("the schema stays as it was", case_base=base.name, reason=str(error))
        return cases.schema
    return schema


class RefitInWrite:
    """Refits if writing `table` calls for that. The constructor does the slow work.

    `table` has the types of `typed`, and `gone` the ids of the cases that the same write deletes.
    Afterwards `table` has the types of the new schema. So has `whole`, which also has the stored
    values that `table` omits.
    """

    def __init__(self, base: CaseBase, typed: Schema, table: Table, gone: Strings) -> None:
        self._before, self._typed, self._table, self._gone = base, typed, table, gone
        self._refit: Refit | None = None
        cases = base.cases.retyped(base.schema, typed)
        whole = cases.completed(table)
        if base.fits and typed == base.schema:
            check_lengths(typed, base.fit.measures, table, cases)
        is_due = self._is_due(base)
        if is_due or _makes_fit_possible(base, table):
            refit, old = self._refitted(cases, whole), base.fit.measures if base.fits else {}
            # The values may still all be equal, if the write replaced every case with the old
            # value. Then no measure gains a scale, and the new fit is not needed.
            lacking = [name for name, measure in old.items() if measure.needs_fit]
            if is_due or not all(refit.fit.measures.get(n, old[n]).needs_fit for n in lacking):
                self._refit = unless_needless(base, refit) if base.fits else refit
        schema = self._refit.schema if self._refit else typed
        self.compared = attributes_of((self._refit or base).fit.measures)
        self.table = retyped_table(table, typed, schema)
        self.whole = self.table if whole is table else retyped_table(whole, typed, schema)

    def records(self, base: CaseBase) -> list[Record]:
        """Returns the refit's records, under the write lock.

        The fit may miss cases that were written while it was made, which is acceptable.
        """
        if self._refit:
            return self._refit.records(self._before, base)
        if base.cases is not self._before.cases and (
            self._is_due(base) or _only_values(base) != _only_values(self._before)
        ):
            raise Outdated
        return []

    def _is_little_work(self, base: CaseBase) -> bool:
        stored = sum(segment.table.size for segment in base.cases.segments)
        return stored <= max(_LITTLE_BYTES, _TIMES_THE_WRITE * self._table.size)

    def _is_due(self, base: CaseBase) -> bool:
        table, cases = self._table, base.cases
        if not base.fits or self._typed != base.schema or _ends_two_classes(base, table):
            return True
        if not self._is_little_work(base):
            return False
        if has_turned_over(base.fit, base.case_writes + len(table)):
            return True
        # Counting is spared for the attributes that are not due even if every case has a value.
        most = cases.count + len(table)
        names = [name for name in base.schema.attributes if has_outgrown(base.fit, {name: most})]
        names = [name for name in names if table.column(name).present.any()]
        return bool(names) and has_outgrown(base.fit, self._counts(cases, names))

    def _counts(self, cases: Cases, names: Sequence[str]) -> dict[str, int]:
        """How many cases will have a value for each of the attributes, after the write."""
        counts, whole = cases.value_counts(names), cases.completed(self._table)
        touched = cases.find(Strings.concat([whole.ids, self._gone]))
        replaced = cases.select(touched[touched >= 0])
        for name in names:
            counts[name] += int(whole.column(name).present.sum())
            counts[name] -= int(replaced.column(name).present.sum())
        return counts

    def _refitted(self, stored: Cases, whole: Table) -> Refit:
        base, typed = self._before, self._typed
        touched = stored.find(Strings.concat([whole.ids, self._gone]))
        untouched = stored.select(np.setdiff1d(stored.matching(), touched, True))

        def column(name: str) -> Column:
            if not untouched.count:
                return whole.column(name)
            return Column.concat([untouched.column(name), whole.column(name)])

        # In a large case base, a write fits only what it must, such as a new attribute's measure.
        is_whole = not base.fits or self._is_little_work(base) or _ends_two_classes(base, whole)
        writes = base.case_writes + len(whole) if is_whole else base.fit.case_writes
        counts = self._counts(stored, [*typed.attributes])
        cases = CasesToFit(typed, column, untouched.count + len(whole), counts, writes)
        schema = inferred_again(base, cases) if is_whole else typed
        if not base.fits or typed != base.schema:
            check_lengths(schema, checked_measures(schema), self._table, stored)
        return Refit.of(base, base.stated, schema, cases, whole=is_whole)


def _ends_two_classes(base: CaseBase, table: Table) -> bool:
    """Whether the write brings a third value to a solution that was taken for the classes 0 and 1.

    That cannot wait for the next refit, since predictions would be votes until then.
    """
    name = base.schema.solution or ""
    if base.schema.attributes.get(name) != "category" or base.stated.has_type_for(name):
        return False

    def are_classes(each: Table) -> bool:
        pool = each.column(name).pool
        return pool.longest <= 1 and {*pool.items()} <= {b"0", b"1"}

    return all(are_classes(s.table) for s in base.cases.segments) and not are_classes(table)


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
