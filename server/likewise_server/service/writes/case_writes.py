"""Creating and dropping case bases, and writing their cases."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np

from likewise_server.cases.batches import Batch, length
from likewise_server.cases.schema import Schema
from likewise_server.cases.table import Table
from likewise_server.engine import records
from likewise_server.engine.journal import Change, Journal, Reply, Request
from likewise_server.engine.state import CaseBase, State, checked_name
from likewise_server.errors import AlreadyExists, InvalidArgument, NotFound, show
from likewise_server.models.portable import Imported
from likewise_server.runtime.limits import current_limits
from likewise_server.service.training.importing import model_in, with_model
from likewise_server.service.writes.drafts import CaseWrite, Draft, encoded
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
    stated = Schema.parse(schema)
    if stated.extensible is None and not stated.attributes and not any(map(length, batches)):
        stated = stated.replace(extensible=True)
    new = CaseBase(uuid.uuid4().hex, checked_name(name, "case base"), origin, stated, stated)
    return journal.run(_Create(name, batches, new, model_in(schema)), request)


def write(
    journal: Journal,
    name: str,
    batches: Sequence[Batch],
    request: Request | None = None,
    mode: Mode = Mode.UPSERT,
    expected: Expected = NOTHING,
) -> Reply:
    return journal.run(_Store(name, batches, mode, expected=expected), request)


@dataclass
class _Create(CaseWrite):
    batches: Sequence[Batch]
    new: CaseBase
    model: Imported | None  # set if the schema was an exported model

    def case_base(self, state: State) -> CaseBase:
        if self.name in state.uids:
            raise AlreadyExists(f"There is already a case base {show(self.name)}.", "case_base")
        current_limits().check("case_bases", len(state.uids) + 1, "This would be case base {}")
        return self.new

    def prepare(self, before: CaseBase) -> None:
        schema, table = encoded(before, self.batches, is_new=True)
        if self.model and schema:
            self.model.check_suits(schema, "these cases")
            self.model = self.model.fitted_to(schema, table.column)
        self.draft = Draft(before, schema, table)

    def commit(self, before: CaseBase, base: CaseBase) -> Change:
        change = self.draft.change(base)
        made = [records.whole_case_base(base), *change.records]
        return replace(change, records=with_model(made, self.model) if self.model else made)


@dataclass
class _Store(CaseWrite):
    batches: Sequence[Batch]
    mode: Mode

    def prepare(self, before: CaseBase) -> None:
        schema, self._table = encoded(before, self.batches, merge=self.mode is Mode.UPDATE)
        self._check_ids(before)
        self.draft = Draft(before, schema, self._table)

    def commit(self, before: CaseBase, base: CaseBase) -> Change:
        change = self.draft.change(base)
        self._check_ids(base)
        return change

    def _check_ids(self, base: CaseBase) -> None:
        if self.mode is Mode.UPDATE:
            check_all_exist(base, self._table)
        elif self.mode is Mode.INSERT:
            check_none_exists(base, self._table)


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
    return journal.commit(
        name, request, lambda state: Change([records.dropped(state.case_base(name))])
    )
