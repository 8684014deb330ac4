"""Deleting and erasing cases."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from likewise_server.arrays import Ints
from likewise_server.cases.filters import compile_filter
from likewise_server.cases.strings import Strings
from likewise_server.engine import records
from likewise_server.engine.journal import Change, Decide, Journal, Outdated, Reply, Request
from likewise_server.engine.state import CaseBase, State
from likewise_server.errors import InvalidArgument
from likewise_server.service.writes import fitting
from likewise_server.service.writes.erasing import Erasure


def delete(
    journal: Journal,
    name: str,
    ids: Sequence[str],
    where: Any,
    request: Request | None = None,
    erase: bool = False,
) -> Reply:
    if where == {}:
        raise InvalidArgument(
            "An empty filter would delete every case. Drop the case base instead."
        )

    def delete_now(state: State) -> Change:
        base = state.case_base(name)
        positions = _selected(base, ids, where)
        changes = (
            [records.deleted(base, base.cases.select(positions).id_strings())]
            if len(positions)
            else []
        )
        return Change(changes, {"case_count": len(positions)})

    if erase:
        journal.catch_up()
        return journal.commit_prepared(name, request, partial(_erasing, name, ids, where))
    return journal.commit(name, request, delete_now)


@contextmanager
def _erasing(name: str, ids: Sequence[str], where: Any, known: State) -> Iterator[Decide]:
    before = known.case_base(name)
    chosen = _selected(before, ids, where)
    chosen_ids = before.cases.select(chosen).id_strings()
    # By id, also a case that was deleted earlier, and lives on in feedback.
    every_id = {*chosen_ids.texts(range(len(chosen))), *(ids if where is None else ())}
    erasure = Erasure(before, chosen, every_id)
    words = erasure.lost_words()
    erasure.records(before)

    def decide(state: State) -> Change:
        base = state.case_base(name)
        fitting.check_same_fit(before, base)
        # A case that has come to match since counts as written after the erasure.
        if not np.isin(base.cases.find(chosen_ids), _selected(base, ids, where)).all():
            raise Outdated
        changes = [records.erased(base, chosen_ids, words), *erasure.records(base)]
        return Change(changes, {"case_count": len(chosen)})

    yield decide


def _selected(base: CaseBase, ids: Sequence[str], where: Any) -> Ints:
    positions = np.unique(base.cases.find(Strings.of([case_id.encode() for case_id in ids])))
    if where is not None and base.fits:
        passing = base.cases.matching(compile_filter(where, base.schema))
        positions = np.intersect1d(positions, passing) if ids else passing
    return positions[positions >= 0]
