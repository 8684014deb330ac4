"""Refuses a write if what its caller read has changed since, so that no update is lost."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from likewise_server.cases.batches import batch_of, encode
from likewise_server.cases.cells import OMITTED
from likewise_server.cases.schema import MERGED_BY_NAME, Schema
from likewise_server.cases.table import Table
from likewise_server.engine.state import CaseBase
from likewise_server.errors import FailedPrecondition, InvalidArgument, show, suggest


class Expected:
    """Cases as the caller saw them. Each has its id, and any of its values."""

    def __init__(self, cases: Sequence[Mapping[str, Any]]) -> None:
        self._cases = cases
        self._encoded: tuple[Schema, Table] | None = None

    def check(self, base: CaseBase) -> None:
        """Raises an error if a case differs from what was expected.

        The first call encodes the cases and is slow, so make it before taking the write lock.
        """
        if not self._cases:
            return
        table = self._table(base)
        positions = base.cases.find(table.ids)
        for row in np.flatnonzero(positions < 0)[:1]:
            raise _conflict(f"There is no case {show(table.ids.texts([row])[0])} any more")
        for name in table.slots.keys() & base.schema.attributes.keys():
            for rows, stored in base.cases.columns_at(positions, name):
                seen = table.column(name).at(rows)
                differing = np.flatnonzero((seen.tags != OMITTED) & ~seen.equals(stored))
                values = (column.at(differing).values() for column in (seen, stored))
                for row, then, now in zip(rows[differing], *values, strict=True):
                    if then != now:  # JSON may spell one list or object in several ways
                        case = f"Case {show(table.ids.texts([row])[0])}"
                        raise _conflict(f"{case}: {show(name)} {_differs(now, then)}")

    def _table(self, base: CaseBase) -> Table:
        if not base.fits:
            raise _conflict(f"Case base {show(base.name)} has no cases")
        if self._encoded is None or self._encoded[0] is not base.schema:
            try:
                table = encode(base.schema, [batch_of(self._cases)], merge=True)
            except InvalidArgument as error:
                raise InvalidArgument(f"In expected: {error}", "expected") from None
            for row in np.flatnonzero(np.diff(table.ids.offsets) == 0)[:1]:
                column = show(base.schema.id_column)
                raise InvalidArgument(
                    f"In expected: case number {row + 1} has no {column}.", "expected"
                )
            self._encoded = base.schema, table
        return self._encoded[1]


NOTHING = Expected(())


def check_schema(expected: object, schema: Mapping[str, Any]) -> None:
    """`expected` is a part of the schema as the caller saw it, with None for what was absent."""
    if not isinstance(expected, Mapping | None):
        raise InvalidArgument(f"expected is a part of a schema, not {show(expected)}.", "expected")
    for key, seen in (expected or {}).items():
        if key not in Schema.model_fields:
            hint = suggest(key, Schema.model_fields)
            raise InvalidArgument(f"In expected: a schema has no {show(key)}.{hint}", "expected")
        pairs = [(show(key), seen, schema.get(key))]
        if key in MERGED_BY_NAME and isinstance(seen, Mapping):
            stored = schema.get(key) or {}
            pairs = [(f"{show(n)} in {show(key)}", v, stored.get(n)) for n, v in seen.items()]
        for place, then, now in pairs:
            # A schema omits empty lists, so empty equals absent.
            if (then or None) != (now or None):
                raise _conflict(f"In the schema, {place} {_differs(now, then)}")


def _differs(now: object, then: object) -> str:
    now, then = ("empty" if value is None else show(value) for value in (now, then))
    return f"is now {now}, but {then} was expected"


def _conflict(what: str) -> FailedPrecondition:
    return FailedPrecondition(f"{what}. Nothing was changed.", "expected")
