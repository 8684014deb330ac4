"""Creating and dropping case bases, and writing their cases."""

import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from likewise_server.cases import inference
from likewise_server.cases.batches import Batch, encode, length
from likewise_server.cases.filters import compile_filter
from likewise_server.cases.schema import Schema
from likewise_server.cases.strings import Strings
from likewise_server.cases.table import Table
from likewise_server.engine import records
from likewise_server.engine.journal import Change, Journal, Reply, Request
from likewise_server.engine.memory import check_room
from likewise_server.engine.state import CaseBase, State, checked_name
from likewise_server.errors import AlreadyExists, Error, InvalidArgument, NotFound, show
from likewise_server.limits import current_limits
from likewise_server.service.writes import fitting
from likewise_server.store.log import Record

_BYTES_A_CELL = 3 * 9


class _SchemaChanged(Exception):
    """The schema changed between the encoding of a write and its commit."""


class _EncodedWrite(NamedTuple):
    base: CaseBase  # as it was when the cases were encoded
    schema: Schema | None  # after the write; None while it still waits for cases
    table: Table


def create(
    journal: Journal,
    name: str,
    schema: object,
    batches: Sequence[Batch] = (),
    request: Request | None = None,
    origin: str = "",
) -> Reply:
    """Creates the case base with its first cases, or does nothing."""
    base = CaseBase(uuid.uuid4().hex, checked_name(name, "case base"), origin, Schema.parse(schema))

    def target(state: State) -> CaseBase:
        if name in state.by_name:
            raise AlreadyExists(f"There is already a case base {show(name)}.", "case_base")
        current_limits().check("case_bases", len(state.by_name) + 1, "This would be case base {}")
        return base

    return _commit(journal, request, _encoded(base, batches, False), target, False)


def write(
    journal: Journal,
    name: str,
    batches: Sequence[Batch],
    request: Request | None = None,
    merge: bool = False,
) -> Reply:
    """Upserts cases, or with `merge` updates them."""
    while True:
        encoded = _encoded_for(journal, name, batches, merge)
        with suppress(_SchemaChanged):
            return _commit(journal, request, encoded, lambda state: state.case_base(name), merge)


def _encoded_for(
    journal: Journal, name: str, batches: Sequence[Batch], merge: bool
) -> _EncodedWrite:
    """The commit catches up with a shared store anyway, so only a refusal has to do so here."""
    known = journal.state
    try:
        return _encoded(known.case_base(name), batches, merge)
    except Error:
        # Another replica may have just created the case base, or changed its schema.
        latest = journal.catch_up()
        if latest.head == known.head:
            raise
    return _encoded(latest.case_base(name), batches, merge)


def _encoded(before: CaseBase, batches: Sequence[Batch], merge: bool) -> _EncodedWrite:
    before.check_usable()
    batches = [batch for batch in batches if length(batch)]
    schema = _schema_for(before, batches)
    # Indexing holds about three copies of the cells at once.
    check_room(
        _BYTES_A_CELL * sum(map(length, batches)) * len((schema or before.schema).attributes)
    )
    table = encode(schema or before.schema, batches, merge)
    check_room(3 * table.size)  # now that its text and vectors can be counted too
    return _EncodedWrite(before, schema, table)


def _commit(
    journal: Journal,
    request: Request | None,
    encoded: _EncodedWrite,
    target: Callable[[State], CaseBase],
    merge: bool,
) -> Reply:
    """Stages the cases outside the write lock, then commits them with one record."""
    before, schema, table = encoded
    arrays = table.to_arrays()
    unnamed = int(np.count_nonzero(np.diff(table.ids.offsets) == 0))

    def decide(state: State) -> Change:
        base = target(state)
        if (base.uid, base.schema, bool(base.fits)) != (
            before.uid,
            before.schema,
            bool(before.fits),
        ):
            raise _SchemaChanged
        if merge:
            _check_all_exist(base, table)
        changes = [] if base.uid in state.by_uid else [records.whole_case_base(base)]
        first_id = max(base.next_id, int(table.ids.whole_numbers().max(initial=0)) + 1)
        if unnamed and first_id + unnamed >= 10**18:
            raise InvalidArgument("The ids in use leave no numbers to generate. Give each an id.")
        if schema is not None:
            changes += fitting.refit_for_write(base, schema, table)
        if len(table):
            changes.append(records.written(base, arrays, first_id, first_id + unnamed))
        reply = {
            "case_count": len(table),
            "first_generated_id": first_id if unnamed else 0,
            "id_column": (schema or base.schema).id_column,
        }
        return Change(changes, reply, staged)

    with journal.store.staged(arrays) as staged:
        return journal.commit(before.name, request, decide)


def _schema_for(base: CaseBase, batches: Sequence[Batch]) -> Schema | None:
    """The schema once the batches are written; None while it still waits for cases."""
    declared = base.schema
    if base.fits:
        return inference.settle(declared, batches)
    return inference.infer(declared, batches) if batches or declared.attributes else None


def _check_all_exist(base: CaseBase, table: Table) -> None:
    for row in np.flatnonzero(base.cases.find(table.ids) < 0)[:1]:
        (case_id,) = table.ids.texts([row])
        if not case_id:
            column = show(base.schema.id_column)
            raise InvalidArgument(f"Case number {row + 1} of the update has no {column}.", "cases")
        raise NotFound(
            f"Case base {show(base.name)} has no case {show(case_id)} to update.",
            "cases",
        )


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

    def decide(state: State) -> Change:
        base = state.case_base(name)
        positions = np.unique(base.cases.find(Strings.of([case_id.encode() for case_id in ids])))
        if where is not None and base.fits:
            passing = base.cases.matching(compile_filter(where, base.schema))
            positions = np.intersect1d(positions, passing) if ids else passing
        selected = base.cases.select(positions[positions >= 0])
        selected_ids = Strings.concat([s.table.ids.take(rows) for s, rows, _ in selected.parts])
        changes = [records.deleted(base, selected_ids, erase)] if selected.count or erase else []
        if erase:  # also a case that was deleted earlier, and lives on in feedback
            changes += _feedback_deletions(base, {*selected.ids(), *(ids if where is None else ())})
        return Change(changes, {"case_count": selected.count})

    return journal.commit(name, request, decide)


def _feedback_deletions(base: CaseBase, ids: set[str]) -> list[Record]:
    """Feedback means nothing without the values that were seen, so its items go whole."""
    return [
        record
        for profile in base.profiles.values()
        if (items := [i.id for i in profile.feedback if not ids.isdisjoint((i.anchor, *i.cases))])
        for record in records.forgotten(base, profile, items)
    ]


def drop(journal: Journal, name: str, request: Request | None = None) -> Reply:
    def decide(state: State) -> Change:
        return Change([records.dropped(state.case_base(name))])

    return journal.commit(name, request, decide)
