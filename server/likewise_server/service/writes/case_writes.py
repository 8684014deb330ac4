"""Creating and dropping case bases, and writing their cases."""

import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from enum import Enum, auto
from functools import partial

import numpy as np

from likewise_server.cases.batches import Batch
from likewise_server.cases.schema import Schema
from likewise_server.cases.table import Table
from likewise_server.engine import records
from likewise_server.engine.journal import Change, Decide, Journal, Reply, Request
from likewise_server.engine.state import CaseBase, State, checked_name
from likewise_server.errors import AlreadyExists, InvalidArgument, NotFound, show
from likewise_server.models.portable import Imported
from likewise_server.runtime.limits import current_limits
from likewise_server.service.training.importing import model_in, with_model
from likewise_server.service.writes.drafts import Draft, encoded
from likewise_server.service.writes.expectations import NOTHING, Expected


class Mode(Enum):
    UPSERT = auto()  # adds cases, or replaces them whole
    UPDATE = auto()  # merges values into cases that exist
    INSERT = auto()  # only adds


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

    prepare = partial(_writing, journal, target, batches, Mode.UPSERT, model=model_in(schema))
    return journal.commit_prepared(name, request, prepare)


def write(
    journal: Journal,
    name: str,
    batches: Sequence[Batch],
    request: Request | None = None,
    mode: Mode = Mode.UPSERT,
    expected: Expected = NOTHING,
) -> Reply:
    def target(state: State) -> CaseBase:
        expected.check(base := state.case_base(name))
        return base

    return journal.commit_prepared(name, request, partial(_writing, journal, target, batches, mode))


@contextmanager
def _writing(
    journal: Journal,
    target: Callable[[State], CaseBase],
    batches: Sequence[Batch],
    mode: Mode,
    known: State,
    model: Imported | None = None,
) -> Iterator[Decide]:
    """Encodes, fits, orders and stages the cases, all outside the write lock."""
    before = target(known)
    schema, table = encoded(before, batches, merge=mode is Mode.UPDATE)
    _check_ids(before, table, mode)
    if model and schema:
        model.check_suits(schema, "these cases")
        model = model.fitted_to(schema, table.column)

    def decide(state: State) -> Change:
        base = target(state)
        change = change_of(base)
        _check_ids(base, table, mode)
        creation = [] if base.uid in state.by_uid else [records.whole_case_base(base)]
        made = [*creation, *change.records]
        return replace(change, records=with_model(made, model) if model else made)

    with Draft(before, schema, table).staged(journal) as change_of:
        yield decide


def _check_ids(base: CaseBase, table: Table, mode: Mode) -> None:
    if mode is Mode.UPDATE:
        check_all_exist(base, table)
    elif mode is Mode.INSERT:
        check_none_exists(base, table)


def check_none_exists(base: CaseBase, table: Table) -> None:
    if len(taken := np.flatnonzero(base.cases.find(table.ids) >= 0)):
        (first,) = table.ids.texts(taken[:1].tolist())
        more = f", and {len(taken) - 1:,} more of these ids" if len(taken) > 1 else ""
        raise AlreadyExists(
            f"Case base {show(base.name)} already has the id {show(first)}{more}. "
            "Nothing was stored.",
            "cases",
        )


def check_all_exist(base: CaseBase, table: Table) -> None:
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
