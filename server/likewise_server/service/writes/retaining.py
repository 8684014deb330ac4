"""Keeps a new case, unless the case base could have solved it already."""

import math
import secrets
from dataclasses import dataclass, replace
from typing import Any

from likewise_server.cases.batches import id_text, is_blank
from likewise_server.cases.filters import Filter, compile_filter, named_values
from likewise_server.cases.schema import Schema
from likewise_server.cases.strings import Strings
from likewise_server.cases.table import Table
from likewise_server.cases.twins import solution_keys
from likewise_server.engine import records
from likewise_server.engine.journal import Change, Journal, Reply, Request
from likewise_server.engine.state import RETAINED_PREFIX, CaseBase
from likewise_server.errors import InvalidArgument
from likewise_server.kernels.arrays import Bools
from likewise_server.search.pipeline import search
from likewise_server.search.request import Options, Query
from likewise_server.service.writes.case_writes import check_none_exists
from likewise_server.service.writes.drafts import CaseWrite, Draft, encoded
from likewise_server.service.writes.fitting import check_same_cases


def retain(
    journal: Journal,
    name: str,
    case: dict[str, Any],
    unless_within: float | None,
    where: Any,
    profile: str,
    request: Request | None,
) -> Reply:
    """The reply has the new case's `id`, or that of the case that it is `covered_by`.

    If `unless_within` is None, the case is kept however near another is. Only the cases that pass
    `where` can cover it.
    """
    if unless_within is not None and not 0 <= unless_within < math.inf:
        raise InvalidArgument(
            f"unless_within is {unless_within}, but it must be finite and 0 or more.",
            "unless_within",
        )
    if len(named := named_values(where)) == 1:
        # Without its customer, a case could be neither found nor erased by that filter.
        case = case | {n: value for n, value in named[0].items() if is_blank(case.get(n))}
    journal.catch_up()
    reply = journal.run(_Retain(name, case, unless_within, where, profile), request)
    if id_column := reply.pop("id_column", None):
        reply["id"] = id_text(case[id_column], id_column)
    return reply


@dataclass
class _Retain(CaseWrite):
    """Retains one case.

    The stored reply names the id column and not a user's id, because an erasure does not reach
    stored replies. `retain` fills the id in.
    """

    case: dict[str, Any]
    radius: float | None
    where: Any
    profile: str

    def prepare(self, before: CaseBase) -> None:
        schema, table = encoded(before, [{name: [value] for name, value in self.case.items()}])
        described = schema.attributes.keys() - {schema.solution} if schema else ()
        if not schema or not len(table) or all(is_blank(self.case.get(n)) for n in described):
            raise InvalidArgument(
                "The case has no value, other than a solution, to find it by.", "case"
            )
        passes = compile_filter({} if self.where is None else self.where, schema)
        if near := _covering(before, schema, table, self.radius, passes, self.profile):
            self.draft, self._reply = Draft.of_nothing(before), {"covered_by": near}
            return
        check_none_exists(before, table)
        (own_id,) = table.ids.texts([0])
        # A generated id is never a plain number, which could collide with a later row's id.
        case_id = own_id or RETAINED_PREFIX + secrets.token_hex(8)
        table = replace(table, ids=Strings.of([case_id.encode()]))
        marks = [records.marked_retained(before, [own_id], True)] if own_id else []
        self.draft = Draft(before, schema, table, also=marks)
        self._reply = {"id_column": schema.id_column} if own_id else {"id": case_id}

    def commit(self, before: CaseBase, base: CaseBase) -> Change:
        check_same_cases(before, base)
        change = self.draft.change(base)
        return replace(change, reply=self._reply, is_remembered=bool(change.records))


def _covering(
    base: CaseBase, schema: Schema, table: Table, radius: float | None, passes: Filter, profile: str
) -> str | None:
    """Returns the id of the nearest case within `radius` that has the same solution, or None.

    Two cases with no solution count as having the same solution.
    """
    # If the new case changes the schema's attributes, it has a value that no stored case has, so
    # none covers it.
    if radius is None or not base.cases.count or schema.attributes != base.schema.attributes:
        return None
    snapshot = base.snapshot(base.version(profile))
    snapshot = snapshot._replace(distance=snapshot.distance.between_cases())
    values = {name: table.column(name).values()[0] for name in schema.attributes}
    wanted = solution_keys(table, schema)

    def may_cover(each: Table) -> Bools:
        return passes(each) & (solution_keys(each, schema) == wanted)  # type: ignore[no-any-return]

    options = Options(k=1, radius=radius, where=may_cover)
    hits = search(snapshot, [Query(values)], options).hits
    return next(iter(base.cases.select(hits.positions).ids()), None)
