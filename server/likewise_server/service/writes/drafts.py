"""Holds a write of cases after its slow preparation, until it is committed under the lock."""

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from likewise_server.cases import value_types
from likewise_server.cases.batches import Batch, encode, length
from likewise_server.cases.schema import Schema
from likewise_server.cases.strings import NO_STRINGS, Strings
from likewise_server.cases.table import Table
from likewise_server.engine import applying, records
from likewise_server.engine.journal import Change, Write
from likewise_server.engine.memory import check_memory
from likewise_server.engine.state import RETAINED_PREFIX, CaseBase, State
from likewise_server.service.writes import fitting
from likewise_server.service.writes.erasing import Erasure
from likewise_server.service.writes.expectations import NOTHING, Expected
from likewise_server.service.writes.refitting import RefitInWrite
from likewise_server.store.log import Record

_BYTES_A_CELL = 3 * 9


def encoded(
    base: CaseBase, batches: Sequence[Batch], merge: bool = False, is_new: bool = False
) -> tuple[Schema | None, Table]:
    """Encodes the batches as a table, and returns the schema whose types the table has.

    The schema is None if it has no attributes and there are no cases to infer them from.
    """
    base.check_usable()
    batches = [batch for batch in batches if length(batch)]
    schema = _schema_for(base, batches, is_new)
    # Indexing holds about three copies of the cells at once.
    check_memory(
        _BYTES_A_CELL * sum(map(length, batches)) * len((schema or base.schema).attributes)
    )
    table = encode(schema or base.schema, batches, merge)
    check_memory(3 * table.size)  # check again, now that the size of texts and vectors is known
    return schema, table


def _schema_for(base: CaseBase, batches: Sequence[Batch], is_new: bool) -> Schema | None:
    if base.fits:
        cases = base.cases
        return value_types.for_later_write(
            base.schema, batches, lambda name: cases.select(cases.matching()).column(name)
        )
    has_any = batches or base.stated.attributes
    return value_types.for_first_write(base.stated, batches, is_new=is_new) if has_any else None


class Draft:
    """A write prepared on the case base `before`: the cases in `table`, and the ids `gone`.

    The ids in `gone` are deleted or, with an `erasure`, erased. The records in `also` are committed
    with the rest.
    """

    def __init__(
        self,
        before: CaseBase,
        schema: Schema | None,
        table: Table,
        gone: Strings = NO_STRINGS,
        erasure: Erasure | None = None,
        also: Sequence[Record] = (),
    ) -> None:
        self._before, self._table, self._gone = before, table, gone
        self._erasure, self._also = erasure, also
        self._id_column = (schema or before.schema).id_column
        self._refitting = done = (
            None if schema is None else RefitInWrite(before, schema, table, gone)
        )
        self.arrays: Mapping[str, Any] = {}
        if done and len(table):
            self.arrays = records.arrays_to_write(done.table, done.whole, done.compared)
        self._unnamed = int(np.count_nonzero(np.diff(table.ids.offsets) == 0))
        self._greatest_id = int(table.ids.whole_numbers().max(initial=0))

    @classmethod
    def of_nothing(cls, before: CaseBase) -> "Draft":
        return cls(before, None, Table.of(NO_STRINGS, {}))

    def change(self, base: CaseBase) -> Change:
        """Returns the records to commit. It runs under the write lock, on the latest `base`."""
        fitting.check_same_schema(self._before, base)
        changes = self._erasure.profile_records(base) if self._erasure else []
        # A refit copies the live models, so it must see them with the erasure already applied.
        if self._refitting:
            changes += self._refitting.records(applying.previewed(base, changes))
        if self._erasure:
            changes += self._erasure.case_records(base)
        elif len(self._gone):
            changes.append(records.deleted(base, self._gone))
        prefix, first_id, next_id = self._numbering(base)
        if len(self._table):
            changes.append(records.written(base, self.arrays, first_id, next_id, prefix))
        reply = {
            "case_count": len(self._table),
            "generated_id_prefix": prefix,
            "first_generated_id": first_id if self._unnamed else 0,
            "id_column": self._id_column,
        }
        return Change([*changes, *self._also], reply)

    def _numbering(self, base: CaseBase) -> tuple[str, int, int]:
        """The prefix and the first number for cases without an id, and the next free number."""
        free = max(base.next_id, self._greatest_id + 1)
        if not self._unnamed:
            return "", free, free
        # If the user chooses the ids, a plain number could collide with one of their later rows.
        if base.has_own_ids_with(self._table.ids) or base.stated.id_column.lower() != "id":
            return f"{RETAINED_PREFIX}{secrets.token_hex(8)}-", 1, free
        return "", free, free + self._unnamed


@dataclass
class CaseWrite(Write):
    """A write of cases. Its `prepare` leaves them in `draft`."""

    expected: Expected = field(default=NOTHING, kw_only=True)
    draft: Draft = field(init=False)

    def case_base(self, state: State) -> CaseBase:
        self.expected.check(base := state.case_base(self.name))
        return base

    def arrays(self) -> Mapping[str, Any]:
        return self.draft.arrays
