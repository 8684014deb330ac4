"""Corrects the measures that an earlier release fitted wrongly, before any query is served.

The fits change in place, so every model keeps its number and what it has learned.
"""

import math
import re
from collections.abc import Callable
from dataclasses import replace

from likewise_server.cases.table import Column
from likewise_server.engine import records
from likewise_server.engine.journal import Change, Journal, Write
from likewise_server.engine.state import CaseBase, Fit
from likewise_server.errors import Error
from likewise_server.measures.declared import measures_of
from likewise_server.measures.embeddings import Embedding
from likewise_server.measures.local import fitted
from likewise_server.measures.measure import Measure
from likewise_server.measures.scales import Scaled
from likewise_server.measures.text import OnWords
from likewise_server.runtime import log
from likewise_server.service.writes import fitting

# A scale this many times too large was fitted on a wild value. One such value stretches a scale at
# least this much, even among two million cases.
_STRETCHED = 100
# Earlier releases found other words in text that is not ASCII, or has names such as a_b or C#.
_SPLIT_ANEW = re.compile(rb"[\x80-\xff_#]|\+\+|[a-z][A-Z]|[A-Z\d][A-Z][a-z]{2}")


def upgrade(journal: Journal) -> None:
    """Upgrades each case base in one commit. A failed upgrade is tried again at the next start."""
    for base in journal.state.by_uid.values():
        if base.awaits_upgrade:
            try:
                journal.run(_Upgrade(base.name))
            except Error as error:  # such as a full disk, on which the server must still start
                log.error("cannot upgrade yet", case_base=base.name, reason=str(error))


class _Upgrade(Write):
    def prepare(self, before: CaseBase) -> None:
        self._fits, self._is_complete = dict[int, Fit](), True
        column = before.cases.select(before.cases.matching()).column
        for fit in before.fits_in_use().values() if before.awaits_upgrade else ():
            measures = dict(fit.measures)
            for name in measures:
                try:
                    measures[name] = _corrected(before, fit, name, column)
                except Error as error:  # such as an embedding model that cannot be fetched
                    log.error("cannot upgrade yet", case_base=self.name, reason=str(error))
                    self._is_complete = False
            if measures != fit.measures:
                self._fits[fit.number] = replace(fit, measures=measures)
        self._is_corrected = bool(self._fits)
        if before.fits and before.fit.value_counts is None:
            # The values are counted from now on, so that the upgrade itself changes no scale.
            counts = before.cases.value_counts(before.schema.attributes)
            writes = before.case_writes
            latest = self._fits.get(before.fit.number, before.fit)
            self._fits[latest.number] = replace(latest, value_counts=counts, case_writes=writes)

    def commit(self, before: CaseBase, base: CaseBase) -> Change:
        if not base.awaits_upgrade:  # another process has done the upgrade
            return Change()
        fitting.check_same_fit(before, base)
        changes = [records.fitted(base, base.schema, fit) for fit in self._fits.values()]
        if self._is_corrected:
            changes += fitting.retraining(base, base.schema)
        return Change([*changes, records.upgraded(base)] if self._is_complete else changes)


def _corrected(base: CaseBase, fit: Fit, name: str, column: Callable[[str], Column]) -> Measure:
    measure = fit.measures[name]
    if isinstance(measure, Embedding):
        return _with_own_recipe(measure)
    # Leave an imported fit (with a number below 0) alone, since it was made on other cases.
    if fit.number < 0 or measure.needs_fit or not fit.suits(base.schema) or base.fit.absent:
        return measure
    columns = [column(attribute) for attribute in measure.attributes]
    if isinstance(measure, OnWords) and _SPLIT_ANEW.search(columns[0].pool.data):
        return fitted(measure, base.schema, columns)
    declared = measures_of(base.schema).get(name)
    if isinstance(measure, Scaled) and type(declared) is type(measure) and declared.needs_fit:
        again = fitted(measure.changed(scale=declared.scale), base.schema, columns)
        if not again.needs_fit and measure.divisor > _STRETCHED * (again.unit or math.inf):
            return again
    return measure


def _with_own_recipe(measure: Embedding) -> Embedding:
    """Refits an embedding measure whose recipe has no model revision.

    If the new recipe differs only in having a revision, the stored embeddings are valid and the
    measure is kept.
    """
    if measure.recipe.revision:
        return measure
    again = measure.fit(())
    return measure if again.recipe._replace(revision=None) == measure.recipe else again
