"""Keeps a new case, unless the case base could have solved it already."""

import math
import secrets
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from likewise_server.cases.batches import id_text, is_blank
from likewise_server.cases.schema import Schema
from likewise_server.cases.strings import Strings
from likewise_server.cases.table import Table
from likewise_server.cases.twins import solution_keys
from likewise_server.engine import records
from likewise_server.engine.journal import Journal, Reply, Request
from likewise_server.engine.state import RETAINED_PREFIX, CaseBase
from likewise_server.errors import InvalidArgument
from likewise_server.search.pipeline import search
from likewise_server.search.request import Options, Query
from likewise_server.service.writes.case_writes import check_none_exists
from likewise_server.service.writes.drafts import Draft, commit_planned, encoded


def retain(
    journal: Journal,
    name: str,
    case: dict[str, Any],
    unless_within: float | None,
    profile: str,
    request: Request | None,
) -> Reply:
    """The reply has the new case's `id`, or that of the case that it is `covered_by`.

    If `unless_within` is None, the case is kept however near another is.
    """
    if unless_within is not None and not 0 <= unless_within < math.inf:
        raise InvalidArgument(
            f"unless_within is {unless_within}, but it must be finite and 0 or more.",
            "unless_within",
        )
    reply = commit_planned(journal, name, request, partial(_plan, case, unless_within, profile))
    if id_column := reply.pop("id_column", None):
        reply["id"] = id_text(case[id_column], id_column)
    return reply


def _plan(
    case: dict[str, Any], radius: float | None, profile: str, base: CaseBase
) -> tuple[Draft, Reply]:
    schema, table = encoded(base, [{name: [value] for name, value in case.items()}])
    described = schema.attributes.keys() - {schema.solution} if schema else ()
    if schema is None or not len(table) or all(is_blank(case.get(name)) for name in described):
        raise InvalidArgument(
            "The case has no value, other than a solution, to find it by.", "case"
        )
    if radius is not None and (near := _covering(base, schema, table, radius, profile)):
        return Draft(base, None, table.take(np.zeros(0, np.int64))), {"covered_by": near}
    check_none_exists(base, table)
    (own_id,) = table.ids.texts([0])
    # A generated id is never a number, which a source's next row may have.
    case_id = own_id or RETAINED_PREFIX + secrets.token_hex(8)
    table = replace(table, ids=Strings.of([case_id.encode()]))
    marks = [records.marked_retained(base, [own_id], True)] if own_id else []
    # The reply is stored for retries, so it must not hold a user's id, which may be personal.
    reply = {"id_column": schema.id_column} if own_id else {"id": case_id}
    return Draft(base, schema, table, also=marks), reply


def _covering(
    base: CaseBase, schema: Schema, table: Table, radius: float, profile: str
) -> str | None:
    """The id of the nearest case within the radius that has the same solution, or none like it."""
    # An attribute that gets its first value now has none in any case.
    if not base.cases.count or schema.attributes != base.schema.attributes:
        return None
    snapshot = base.snapshot(base.version(profile))
    snapshot = snapshot._replace(distance=snapshot.distance.between_cases())
    values = {name: table.column(name).values()[0] for name in schema.attributes}
    wanted = solution_keys(table, schema)
    options = Options(k=1, radius=radius, where=lambda each: solution_keys(each, schema) == wanted)
    hits = search(snapshot, [Query(values)], options).hits
    return next(iter(base.cases.select(hits.positions).ids()), None)
