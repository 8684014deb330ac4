"""Creating and dropping case bases, and writing their cases."""

import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import numpy as np

from likewise_server.cases import inference
from likewise_server.cases.batches import Batch, encode, length
from likewise_server.cases.schema import Schema
from likewise_server.cases.table import Table
from likewise_server.engine import records
from likewise_server.engine.journal import Change, Decide, Journal, Reply, Request
from likewise_server.engine.memory import check_room
from likewise_server.engine.state import CaseBase, State, checked_name
from likewise_server.errors import AlreadyExists, InvalidArgument, NotFound, show
from likewise_server.limits import current_limits
from likewise_server.service.writes import fitting
from likewise_server.service.writes.refitting import Refitting

_BYTES_A_CELL = 3 * 9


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
        if name in state.uids:
            raise AlreadyExists(f"There is already a case base {show(name)}.", "case_base")
        current_limits().check("case_bases", len(state.uids) + 1, "This would be case base {}")
        return base

    return journal.commit_prepared(
        name, request, partial(_writing, journal, target, batches, False)
    )


def write(
    journal: Journal,
    name: str,
    batches: Sequence[Batch],
    request: Request | None = None,
    merge: bool = False,
) -> Reply:
    """Upserts cases, or with `merge` updates them."""
    target = partial(State.case_base, name=name)
    return journal.commit_prepared(
        name, request, partial(_writing, journal, target, batches, merge)
    )


@contextmanager
def _writing(
    journal: Journal,
    target: Callable[[State], CaseBase],
    batches: Sequence[Batch],
    merge: bool,
    known: State,
) -> Iterator[Decide]:
    """Encodes, fits, orders and stages the cases, all outside the write lock."""
    before = target(known)
    schema, table = _encoded(before, batches, merge)
    if merge:
        _check_all_exist(before, table)
    refitting = None if schema is None else Refitting(before, schema, table)
    whole = before.cases.completed(table)
    arrays = records.arrays_to_write(table, whole, refitting.compared if refitting else ())
    unnamed = int(np.count_nonzero(np.diff(table.ids.offsets) == 0))
    greatest_id = int(table.ids.whole_numbers().max(initial=0))

    def decide(state: State) -> Change:
        base = target(state)
        fitting.check_same_schema(before, base)
        if merge:
            _check_all_exist(base, table)
        changes = [] if base.uid in state.by_uid else [records.whole_case_base(base)]
        first_id = max(base.next_id, greatest_id + 1)
        if unnamed and first_id + unnamed >= 10**18:
            raise InvalidArgument("The ids in use leave no numbers to generate. Give each an id.")
        changes += refitting.records(base) if refitting else []
        if len(table):
            changes.append(records.written(base, arrays, first_id, first_id + unnamed))
        reply = {
            "case_count": len(table),
            "first_generated_id": first_id if unnamed else 0,
            "id_column": (schema or base.schema).id_column,
        }
        return Change(changes, reply, staged)

    with journal.store.staged(arrays) as staged:
        yield decide


def _encoded(
    before: CaseBase, batches: Sequence[Batch], merge: bool
) -> tuple[Schema | None, Table]:
    before.check_usable()
    batches = [batch for batch in batches if length(batch)]
    schema = _schema_for(before, batches)
    # Indexing holds about three copies of the cells at once.
    check_room(
        _BYTES_A_CELL * sum(map(length, batches)) * len((schema or before.schema).attributes)
    )
    table = encode(schema or before.schema, batches, merge)
    check_room(3 * table.size)  # now that its text and vectors can be counted too
    return schema, table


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


def drop(journal: Journal, name: str, request: Request | None = None) -> Reply:
    def decide(state: State) -> Change:
        return Change([records.dropped(state.case_base(name))])

    return journal.commit(name, request, decide)
