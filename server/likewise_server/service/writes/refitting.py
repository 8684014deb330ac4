"""Decides when the schema is inferred again and the measures are refitted, as the cases grow.

A write does that itself if it is little work, or little beside the write. Otherwise it is left to
the background.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from likewise_server.cases.inference import infer
from likewise_server.cases.meanings import FEWEST_CASES
from likewise_server.cases.retyping import retyped_columns, retyped_table
from likewise_server.cases.schema import Schema
from likewise_server.cases.strings import Strings
from likewise_server.cases.table import Column, Columns, Table
from likewise_server.engine.journal import Change, Journal, Outdated, Write
from likewise_server.engine.state import CaseBase, Fit
from likewise_server.errors import FailedPrecondition, InvalidArgument, NotFound, ResourceExhausted
from likewise_server.measures.declared import attributes_of
from likewise_server.measures.local import fitted
from likewise_server.runtime import log
from likewise_server.search.index.cases import Cases
from likewise_server.service.writes.fitting import Refit, checked_measures
from likewise_server.service.writes.lengths import check_lengths
from likewise_server.store.log import Record

# A write refits a case base of up to this many bytes, or of up to this many times its own size.
_LITTLE_BYTES, _TIMES_THE_WRITE = 250_000, 4
# A refit is due when an attribute's values have doubled or, once they are many, grown by a quarter.
_GROWTH, _LEAST_GROWTH = 0.25, 64
# Between refits, the background looks for a change of schema each time values grow by this share.
_GROWTH_TO_LOOK = 0.02
_RETRY_SECONDS = 5


def is_due(fit: Fit, counts: Mapping[str, int]) -> bool:
    """Whether some attribute has gained so many values since the fit that a new one is due."""
    if fit.value_counts is None:
        return False
    for name, count in counts.items():
        then = fit.value_counts.get(name, 0)
        is_grown = count - then >= max(min(then, _LEAST_GROWTH), _GROWTH * then, 1)
        if is_grown or then < FEWEST_CASES <= count:
            return True
    return False


class Refitting:
    """Refits if writing `table` calls for that. The constructor does the slow work.

    `table` has the types of `typed`, and `gone` the ids of the cases that the same write deletes.
    Afterwards `schema` is the case base's schema, and `table` and `whole` have its types. `whole`
    also has the stored values that `table` omits.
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
            if is_due or not all(refit.measures.get(n, old[n]).needs_fit for n in lacking):
                self._refit = refit
        self.schema = self._refit.schema if self._refit else typed
        self.compared = attributes_of((self._refit or base.fit).measures)
        self.table = retyped_table(table, typed, self.schema)
        self.whole = self.table if whole is table else retyped_table(whole, typed, self.schema)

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

    def _is_due(self, base: CaseBase) -> bool:
        table, cases = self._table, base.cases
        if not base.fits or self._typed != base.schema or _ends_two_classes(base, table):
            return True
        stored = sum(segment.table.size for segment in cases.segments)
        if stored > max(_LITTLE_BYTES, _TIMES_THE_WRITE * table.size):
            return False
        # Counting is spared for the attributes that are not due even if every case has a value.
        most = cases.count + len(table)
        names = [name for name in base.schema.attributes if is_due(base.fit, {name: most})]
        if not (names := [name for name in names if table.column(name).present.any()]):
            return False
        counts, whole = cases.value_counts(names), cases.completed(table)
        touched = cases.find(Strings.concat([table.ids, self._gone]))
        replaced = cases.select(touched[touched >= 0])
        for name in names:
            counts[name] += whole.column(name).present.sum() - replaced.column(name).present.sum()
        return is_due(base.fit, counts)

    def _refitted(self, cases: Cases, whole: Table) -> Refit:
        base, typed = self._before, self._typed
        touched = cases.find(Strings.concat([whole.ids, self._gone]))
        untouched = cases.select(np.setdiff1d(cases.matching(), touched, True))

        def column(name: str) -> Column:
            if not untouched.count:
                return whole.column(name)
            return Column.concat([untouched.column(name), whole.column(name)])

        schema = inferred_again(base, typed, column)
        if not base.fits or typed != base.schema:
            check_lengths(schema, checked_measures(schema), self._table, cases)
        count = untouched.count + len(whole)
        return Refit.of(base, base.stated, schema, retyped_columns(column, typed, schema), count)


class Refitter:
    """The background task that does the refits that writes have left to it."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._looked_at: dict[str, Mapping[str, int]] = {}  # the counts of values, by uid
        self._counted_at: dict[str, int] = {}  # the revision of the cases, by uid

    def take_turn(self, uid: str) -> float | None:
        base = self._journal.state.by_uid.get(uid)
        if not base or not base.fits or base.fit.absent or base.fit.value_counts is None:
            self._looked_at.pop(uid, None)
            self._counted_at.pop(uid, None)
            return None
        if self._counted_at.get(uid) == base.cases.revision:  # only feedback or models changed
            return None
        counts = base.cases.value_counts(base.schema.attributes)
        earlier = Counter(self._looked_at.get(uid)) | Counter(base.fit.value_counts)
        has_grown = any(count > (1 + _GROWTH_TO_LOOK) * earlier[n] for n, count in counts.items())
        if not has_grown and not is_due(base.fit, counts):
            self._counted_at[uid] = base.cases.revision
            return None
        with self._journal.store.lock(f"refit {uid}") as is_ours:
            if not is_ours:
                return 1  # another process has the lock, but may die before it is done
            try:
                self._journal.run(_RefitIfDue(base.name))
            except NotFound:  # the case base was dropped meanwhile
                return None
            except (FailedPrecondition, InvalidArgument, ResourceExhausted) as error:
                log.error("cannot refit", case_base=base.name, reason=str(error))
                return _RETRY_SECONDS if isinstance(error, ResourceExhausted) else None
        self._looked_at[uid] = counts
        return None


class _RefitIfDue(Write):
    def prepare(self, before: CaseBase) -> None:
        cases, old, self._refit = before.cases, before.schema, None
        column = cases.select(cases.matching()).column
        schema = inferred_again(before, old, column)
        if schema != old or is_due(before.fit, cases.value_counts(old.attributes)):
            retyped = retyped_columns(column, old, schema)
            self._refit = Refit.of(before, before.stated, schema, retyped, cases.count)

    def commit(self, before: CaseBase, base: CaseBase) -> Change:
        return Change(self._refit.records(before, base) if self._refit else [])


def inferred_again(base: CaseBase, typed: Schema, column: Columns) -> Schema:
    """The schema that the cases call for. The `column`s have the types of `typed`."""
    try:
        checked_measures(schema := infer(base.stated, typed, column))
    except InvalidArgument:
        if not base.fits:
            raise
        # What the user stated relies on an earlier inference, such as a measure that a constraint
        # names. No write may fail for that, so the earlier inference stays.
        return typed
    return schema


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
