"""Imports rows: as a new case base, or by comparing them with its cases and writing what differs.

The command line, `serve`, the upload and `sync` all come here, so that they keep the same rules.
"""

import time
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from likewise_server.cases.batches import Batch, length
from likewise_server.cases.cells import MISSING, OMITTED
from likewise_server.cases.filters import compile_filter
from likewise_server.cases.import_rules import DEFAULT_MAX_DELETED, FREELY_DELETED, ImportRules
from likewise_server.cases.schema import Schema
from likewise_server.cases.strings import NO_STRINGS, Strings
from likewise_server.cases.table import Table
from likewise_server.engine import records
from likewise_server.engine.journal import Change, Journal, Reply, Request
from likewise_server.engine.state import CaseBase
from likewise_server.errors import FailedPrecondition, InvalidArgument, Remedy, show
from likewise_server.kernels.arrays import Bools, Ints
from likewise_server.runtime.pacing import paced
from likewise_server.search.index.cases import Cases
from likewise_server.service.writes import notes
from likewise_server.service.writes.case_writes import check_all_exist, check_none_exists, create
from likewise_server.service.writes.drafts import CaseWrite, Draft, encoded
from likewise_server.service.writes.erasing import Erasure
from likewise_server.service.writes.expectations import NOTHING, Expected
from likewise_server.service.writes.fitting import check_same_cases

COUNTS = ("added", "changed", "deleted", "unchanged", "emptied", "kept")


def import_new(
    journal: Journal,
    name: str,
    schema: object,
    batches: Sequence[Batch],
    request: Request | None = None,
    origin: str = "",
) -> Reply:
    """Creates a case base from the rows. The reply's `notes` warn of doubtful values."""
    reply = create(journal, name, schema, batches, request, origin)
    return {**reply, "notes": notes.on_write(journal.state, name, batches)}


def import_cases(
    journal: Journal,
    name: str,
    batches: Sequence[Batch],
    rules: ImportRules,
    request: Request | None = None,
    expected: Expected = NOTHING,
) -> Reply:
    """Imports rows into a case base. The reply has the `COUNTS`, and `notes` with warnings."""
    rules.check()
    if rules.mode == "sync" and not rules.allow_empty and not any(map(length, batches)):
        raise InvalidArgument(
            "The sync has no rows, so it would delete every case that it may. If that is meant, "
            "give allow_empty.",
            "cases",
        )
    write, state = _Import(name, batches, rules, expected=expected), journal.catch_up()
    if rules.dry_run:
        write.prepare(write.case_base(state))
        reply = {**write.reply, "revision": state.revision}
    else:
        reply = journal.run(write, request)
    doubts = notes.on_write(journal.state, name, batches)
    return {**reply, "notes": [*reply.get("notes", ()), *doubts]}


@dataclass
class _Import(CaseWrite):
    batches: Sequence[Batch]
    rules: ImportRules

    def prepare(self, before: CaseBase) -> None:
        self.draft, self.reply = _draft_import(self.batches, self.rules, before)

    def commit(self, before: CaseBase, base: CaseBase) -> Change:
        check_same_cases(before, base)
        return replace(self.draft.change(base), reply=self.reply)


def _draft_import(
    batches: Sequence[Batch], rules: ImportRules, base: CaseBase
) -> tuple[Draft, Reply]:
    schema, table = encoded(base, batches, merge=True, is_new=rules.mode in ("insert", "upsert"))
    attributes = (schema or base.schema).attributes
    if _lacks_ids(base, schema or base.schema, table, rules):
        _refuse_unless_stored(base, table)
        counts = dict.fromkeys(COUNTS, 0) | {"unchanged": len(table)}
        return Draft.of_nothing(base), counts
    positions = base.cases.find(table.ids)
    was_blank = table.tags == MISSING
    _mark_what_stays(table, positions, rules)
    older = np.flatnonzero(
        _are_older(base, table, positions, rules.changed) if rules.changed else ()
    )
    table.tags[:, older] = OMITTED
    is_same, values = _compared(base.cases, table, positions, was_blank, attributes)
    gone, doubts = NO_STRINGS, list[str]()
    if rules.mode == "sync":
        gone, doubts = _to_delete(base, schema, positions, rules, has_rows=bool(len(table)))
    if len(older):
        doubts.append(
            f"{len(older):,} of the rows were older than their cases, which stay as they are."
        )
    added, unchanged = int(np.count_nonzero(positions < 0)), int(np.count_nonzero(is_same))
    reply = {
        "added": added,
        "changed": len(table) - unchanged - added,
        "deleted": len(gone),
        "unchanged": unchanged,
        "emptied": values["emptied"],
        "kept": values["kept"],
        "notes": doubts,
    }
    if rules.dry_run:  # a dry run skips the slow work of a draft
        return Draft.of_nothing(base), reply
    adopted = _adopted(base, table) if rules.mode == "sync" else []
    if unchanged:
        # Concat drops the strings of the unchanged rows.
        table = Table.concat([table.take(np.flatnonzero(~is_same))])
    erasure = Erasure.of_ids(base, gone) if rules.erase and len(gone) else None
    also = [records.marked_retained(base, adopted, False)] if adopted else []
    return Draft(base, schema, table, gone, erasure, also), reply


def _lacks_ids(base: CaseBase, schema: Schema, table: Table, rules: ImportRules) -> bool:
    """Checks the ids against the mode. True if the rows need matching but have no ids at all."""
    if rules.mode == "insert":
        check_none_exists(base, table)
    if rules.mode == "update":
        check_all_exist(base, table)
    unnamed = np.flatnonzero(np.diff(table.ids.offsets) == 0)
    if not len(unnamed) or (rules.mode != "sync" and (rules.append or not base.cases.count)):
        return False
    if rules.mode != "sync" and len(unnamed) == len(table):
        return True
    raise InvalidArgument(
        f"Case number {unnamed[0] + 1} has no {show(schema.id_column)}, but the rows are matched "
        "to the cases by their ids.",
        "cases",
    )


def _refuse_unless_stored(base: CaseBase, table: Table) -> None:
    """Refuses rows without ids, unless they equal the stored cases in order of creation.

    Matching by order is safe only when nothing differs.
    """
    cases = base.cases
    if len(table) == cases.count:
        positions = cases.oldest_first(cases.matching())
        if _compared(cases, table, positions, table.tags == MISSING, ())[0].all():
            return
    raise FailedPrecondition(
        f"The rows differ from the cases of {show(base.name)}, and have no column "
        f"{show(base.schema.id_column)}, so they cannot be matched to the cases or their feedback. "
        "Nothing was imported.",
        remedy=Remedy(
            "{append} would add {rows} to the {cases}; a new case base would start without "
            "feedback. To change cases and keep it, export them, edit that file and import it. "
            "To start again, drop the case base first.",
            rows=f"{len(table):,} new case" + "s" * (len(table) != 1),
            cases=f"{cases.count:,}",
        ),
    )


def _are_older(base: CaseBase, table: Table, positions: Ints, name: str) -> Bools:
    if base.schema.attributes.get(name, "unknown") not in ("number", "datetime", "unknown"):
        raise InvalidArgument(f"{show(name)} is neither a number nor a datetime.", "changed")
    if len(table) and name not in table.names:
        raise InvalidArgument(f"The rows have no column {show(name)}.", "changed")
    found, given = np.zeros(len(table), np.bool_), table.column(name).numbers()
    # A stored time that lies days ahead was a mistake, which a row must be able to correct.
    most = time.time() + 86_400 if base.schema.attributes.get(name) == "datetime" else np.inf
    for rows, stored in base.cases.columns_at(positions, name):
        found[rows] = (given[rows] < stored.numbers()) & (stored.numbers() < most)
    return found


def _mark_what_stays(table: Table, positions: Ints, rules: ImportRules) -> None:
    """Tags the cells whose stored values stay as omitted, and those to be emptied as missing."""
    for tags in table.tags:
        is_omitted = tags == OMITTED
        if rules.replace or (rules.mode == "sync" and not is_omitted.all()):
            tags[is_omitted] = MISSING
        elif rules.mode != "sync" and not rules.clear_empty:
            tags[tags == MISSING] = OMITTED
        tags[(tags == OMITTED) & (positions < 0)] = MISSING


def _compared(
    cases: Cases, table: Table, positions: Ints, was_blank: Bools, attributes: Collection[str]
) -> tuple[Bools, Counter[str]]:
    """Returns whether each row equals its stored case, and counts values `emptied` or `kept`."""
    is_same, values = positions >= 0, Counter[str]()
    for slot, name in enumerate(paced(table.names)):
        for rows, stored in cases.columns_at(positions, name):
            given = table.column(name).at(rows)
            stays = given.tags == OMITTED
            is_same[rows[~(stays | given.equals(stored))]] = False
            if name in attributes:  # a location's hidden coordinate columns are not counted
                values["emptied"] += int((stored.present & (given.tags == MISSING)).sum())
                values["kept"] += int((stored.present & stays & was_blank[slot, rows]).sum())
    return is_same, values


def _to_delete(
    base: CaseBase, schema: Schema | None, positions: Ints, rules: ImportRules, *, has_rows: bool
) -> tuple[Strings, list[str]]:
    """The ids that a sync deletes, and for a dry run, why the sync would be refused."""
    cases = base.cases
    where = compile_filter(rules.where, schema) if rules.where is not None and schema else None
    passing = cases.matching(where)
    absent = cases.select(passing[~cases.marked(positions[positions >= 0])[passing]]).id_strings()
    gone = absent.take(np.flatnonzero(~base.are_retained(absent)))
    deletable = len(passing) - (len(absent) - len(gone))
    # A caller who allows a sync with no rows has asked for all the cases to be deleted.
    usual = DEFAULT_MAX_DELETED if has_rows else 1.0
    share = usual if rules.max_deleted is None else rules.max_deleted
    if len(gone) <= FREELY_DELETED or len(gone) / deletable <= share:
        return gone, []
    excess = (
        f"The sync would delete {len(gone):,} of {deletable:,} cases, as a truncated export would, "
        f"but max_deleted allows {100 * share:g}% of them."
    )
    remedy = "If that is meant, give max_deleted=1, or --max-deleted 1 on the command line."
    if rules.dry_run:
        return gone, [f"{excess} It would be refused. {remedy}"]
    raise FailedPrecondition(f"{excess} Nothing was changed. {remedy}", "max_deleted")


def _adopted(base: CaseBase, table: Table) -> list[str]:
    """Returns the retained cases that the rows now include, which a later sync may delete."""
    return [case_id for case_id in base.retained if table.ids.find(case_id.encode()) >= 0]
