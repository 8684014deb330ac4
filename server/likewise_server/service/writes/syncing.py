"""Makes a case base's cases equal those of a source, and writes only the difference."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from likewise_server.arrays import Bools, Ints
from likewise_server.cases.batches import Batch, length
from likewise_server.cases.filters import compile_filter
from likewise_server.cases.schema import Schema
from likewise_server.cases.table import Table
from likewise_server.engine.journal import Journal, Reply, Request
from likewise_server.engine.state import CaseBase
from likewise_server.errors import InvalidArgument, show
from likewise_server.pacing import paced
from likewise_server.search.index.cases import Cases
from likewise_server.service.writes.drafts import Draft, commit_planned, encoded


class Sync(NamedTuple):
    where: Any = None  # only the cases that pass it may be deleted
    dry_run: bool = False
    allow_empty: bool = False


def sync(
    journal: Journal, name: str, batches: Sequence[Batch], asked: Sync, request: Request | None
) -> Reply:
    """The reply counts the cases that are added, changed, deleted and unchanged."""
    if not asked.allow_empty and not any(map(length, batches)):
        raise InvalidArgument(
            "The sync has no rows, so it would delete every case that it may. If that is meant, "
            "give allow_empty.",
            "cases",
        )
    plan = partial(_plan, batches, asked.where)
    if asked.dry_run:
        state = journal.catch_up()
        return {**plan(state.case_base(name))[1], "revision": state.revision}
    return commit_planned(journal, name, request, plan)


def _plan(batches: Sequence[Batch], where: Any, base: CaseBase) -> tuple[Draft, Reply]:
    (schema, table), cases = encoded(base, batches), base.cases
    _check_all_have_ids(schema or base.schema, table)
    deletable = cases.matching(
        compile_filter(where, schema) if where is not None and schema else None
    )
    positions = cases.find(table.ids)
    gone = deletable[~cases.marked(positions[positions >= 0])[deletable]]
    differing = np.flatnonzero(~_are_stored(cases, table, positions))
    added = int(np.count_nonzero(positions < 0))
    counts = {
        "added": added,
        "changed": len(differing) - added,
        "deleted": len(gone),
        "unchanged": len(table) - len(differing),
    }
    if counts["unchanged"]:
        table = Table.concat([table.take(differing)])  # which leaves out the others' strings
    return Draft(base, schema, table, cases.select(gone).id_strings()), counts


def _check_all_have_ids(schema: Schema, table: Table) -> None:
    for row in np.flatnonzero(np.diff(table.ids.offsets) == 0)[:1]:
        raise InvalidArgument(
            f"Case number {row + 1} has no {show(schema.id_column)}, but a sync matches the rows "
            "to the cases by their ids.",
            "cases",
        )


def _are_stored(cases: Cases, table: Table, positions: Ints) -> Bools:
    """For each row, whether the case at its position has just its values."""
    same = positions >= 0
    for segment, start in zip(cases.segments, cases.starts, strict=False):
        rows = np.flatnonzero((positions >= start) & (positions < start + len(segment)))
        stored = positions[rows] - start
        for name in paced(table.names if len(rows) else ()):
            column = segment.table.column(name).at(stored)
            same[rows[~table.column(name).at(rows).equals(column)]] = False
    return same
