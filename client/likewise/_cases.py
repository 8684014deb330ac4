"""Plans that write and read cases."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from likewise import _case_bases
from likewise._columns import decode, decode_cases
from likewise._errors import InvalidArgument, warn_of_notes
from likewise._import import Import, Progress
from likewise._plans import Listing, Plan, Scope, as_dataclass, rpc_on
from likewise._rows import Rows
from likewise._values import Ids, Values, encode_map, id_texts, json_text
from likewise.v1 import cases_pb2 as pb

Expected = Iterable[Values] | None

_SMALL_WRITES = {
    pb.IMPORT_MODE_UPSERT: "UpsertCases",
    pb.IMPORT_MODE_UPDATE: "UpdateCases",
    pb.IMPORT_MODE_INSERT: "InsertCases",
}


_PAGE = 5000  # The server ends a page of large cases early.


@dataclass(frozen=True, slots=True)
class Synced:
    """How many cases a sync or an import has added, changed, deleted and left as they were.

    Of the stored values, `emptied` were removed, and `kept` were left alone by empty cells.
    """

    added: int
    changed: int
    deleted: int
    unchanged: int
    emptied: int = field(default=0, compare=False)
    kept: int = field(default=0, compare=False)


def upsert(
    self: Scope,
    rows: Rows,
    *,
    expected: Expected = None,
    progress: Progress | None = None,
    timeout: float | None = None,
) -> Plan[list[str]]:
    """Adds cases or replaces whole cases by id, all or none, and returns their ids.

    `expected` has cases as you saw them, each with its id. Unless each exists and has those values,
    the write raises FailedPrecondition. `progress` is called with the number of cases sent so far.
    """
    return _write(self, pb.IMPORT_MODE_UPSERT, rows, progress, timeout, expected)


def update(
    self: Scope,
    rows: Rows,
    *,
    expected: Expected = None,
    progress: Progress | None = None,
    timeout: float | None = None,
) -> Plan[list[str]]:
    """Merges values into cases that exist, all or none, and returns their ids.

    None clears an attribute; an attribute that a row leaves out stays as it is. `expected` is as
    for `upsert`.
    """
    return _write(self, pb.IMPORT_MODE_UPDATE, rows, progress, timeout, expected)


def insert(
    self: Scope, rows: Rows, *, progress: Progress | None = None, timeout: float | None = None
) -> Plan[list[str]]:
    """Adds cases and returns their ids. If any id is taken, raises AlreadyExists and adds none."""
    return _write(self, pb.IMPORT_MODE_INSERT, rows, progress, timeout)


def sync(
    self: Scope,
    rows: Rows,
    *,
    where: Values | None = None,
    dry_run: bool = False,
    allow_empty: bool = False,
    max_deleted: float | None = None,
    erase: bool = False,
    replace: bool = False,
    changed: str | None = None,
    progress: Progress | None = None,
    timeout: float | None = None,
) -> Plan[Synced]:
    """Makes the cases equal these rows, which need ids, in one write of any size.

    Retained cases stay, and so do the attributes that no row has, unless `replace`. Only cases that
    pass `where` may be deleted, and once more than 20 would go, only the share `max_deleted` of
    them: 0.5 by default. `erase` is as for `delete`. A `dry_run` counts, and changes nothing. No
    rows at all are refused, unless `allow_empty`. `changed` is as for `import_rows`.
    """
    call = rpc_on(
        self,
        "ImportCases",
        timeout,
        mode=pb.IMPORT_MODE_SYNC,
        where=json_text(where, "where"),
        dry_run=dry_run,
        allow_empty=allow_empty,
        max_deleted=max_deleted,
        erase=erase,
        replace=replace,
        changed=changed,
    )
    call.request = Import(call.request, rows, progress)
    warn_of_notes(done := (yield call).synced)
    return as_dataclass(Synced, done)


def import_rows(
    self: Scope,
    rows: Rows,
    *,
    dry_run: bool = False,
    clear_empty: bool = False,
    replace: bool = False,
    append: bool = False,
    only_new: bool = False,
    changed: str | None = None,
    progress: Progress | None = None,
    timeout: float | None = None,
) -> Plan[Synced]:
    """Adds cases, and merges values into those that exist, as `likewise import` does.

    A missing value leaves the stored one alone, unless `clear_empty`; `replace` replaces cases
    whole. Rows without ids need `append`. With `only_new`, a taken id raises AlreadyExists.
    If `changed` names the time of each row's last change, no older row replaces a newer case.
    """
    call = rpc_on(
        self,
        "ImportCases",
        timeout,
        mode=pb.IMPORT_MODE_MERGE,
        dry_run=dry_run,
        clear_empty=clear_empty,
        replace=replace,
        changed=changed,
        append=append,
        only_new=only_new,
    )
    call.request = Import(call.request, rows, progress)
    warn_of_notes(done := (yield call).synced)
    return as_dataclass(Synced, done)


def retain(
    self: Scope,
    case: Values,
    unless_within: float = 0.0,
    *,
    where: Values | None = None,
    timeout: float | None = None,
) -> Plan[str | None]:
    """Keeps a case and returns its id, or None if a case that near has the same solution.

    Without an id, it gets a random one that starts with "retained-". It never replaces a case.
    With `where`, only the cases that pass it, such as one customer's, can stand in for it.
    """
    call = rpc_on(
        self, "RetainCase", timeout, unless_within=unless_within, where=json_text(where, "where")
    )
    encode_map(case, call.request.case, "The case")
    warn_of_notes(reply := (yield call))
    return reply.id or None


def _write(
    scope: Scope,
    mode: "pb.ImportMode.ValueType",
    rows: Rows,
    progress: Progress | None,
    timeout: float | None,
    expected: Expected = None,
) -> Plan[list[str]]:
    fields = _expecting(expected)
    call = rpc_on(scope, "ImportCases", timeout, mode=mode, **fields)
    call.request = stream = Import(call.request, rows, progress)
    if len(stream.head) > 1:
        stream.remember_ids((yield from _case_bases.info(scope, timeout=timeout)).id_column)
        warn_of_notes(reply := (yield call))
        return stream.ids(reply)

    call = rpc_on(scope, _SMALL_WRITES[mode], timeout, **fields)
    for run in stream.head:
        call.request.columns.extend(run.columns)
        if not run.columns:  # Columns cannot say how many empty cases there are.
            call.request.cases.extend([pb.Case()] * run.count)
    warn_of_notes(reply := (yield call))
    if progress:
        progress(len(reply.ids))
    return list(reply.ids)


def _expecting(expected: Expected) -> dict[str, list[pb.Case]]:
    """The request's field `expected` as a keyword argument, or nothing if it is None."""
    if expected is None:
        return {}
    if isinstance(expected, Mapping) or not isinstance(expected, Iterable):
        raise InvalidArgument("expected takes a list of cases, each a dict with its id.")
    cases = []
    for number, values in enumerate(expected, 1):
        cases.append(pb.Case())
        encode_map(values, cases[-1].values, f"Expected case {number}")
    return {"expected": cases}


def delete(
    self: Scope,
    ids: Ids | None = None,
    where: Values | None = None,
    *,
    erase: bool = False,
    expected: Expected = None,
    timeout: float | None = None,
) -> Plan[int]:
    """Deletes the cases that match `ids` and `where`, and returns how many there were.

    `erase` also deletes the feedback that shows them, and takes their values off the disk.
    `expected` is as for `upsert`.
    """
    if ids is None and where is None:
        raise InvalidArgument("Say which cases to delete: give ids, where, or both.")
    texts = None if ids is None else id_texts(ids)
    if texts == []:  # On the wire, no ids would leave the filter to act alone.
        return 0
    call = rpc_on(
        self,
        "DeleteCases",
        timeout,
        erase=erase,
        ids=texts,
        where=json_text(where, "where"),
        **_expecting(expected),
    )
    reply: pb.DeleteCasesResponse = yield call
    return reply.case_count


def get(
    self: Scope, ids: Ids, *, timeout: float | None = None
) -> Plan[list[dict[str, Any] | None]]:
    """The cases with these ids, in the same order, with None for an id that is absent."""
    texts = id_texts(ids)
    columns = (yield rpc_on(self, "GetCases", timeout, ids=texts)).columns
    found = dict(zip(decode(columns[0]), decode_cases(columns), strict=True)) if columns else {}
    return [found.get(text) for text in texts]


def scan(
    self: Scope, where: Values | None = None, *, timeout: float | None = None
) -> Listing[dict[str, Any]]:
    """Iterates over the cases in the order of their creation, a page at a time."""
    call = rpc_on(self, "ListCases", timeout, where=json_text(where, "where"), page_size=_PAGE)
    return Listing(call, lambda reply: decode_cases(reply.columns))


def count(self: Scope, where: Values | None = None, *, timeout: float | None = None) -> Plan[int]:
    """The number of cases, or of those that pass `where`."""
    call = rpc_on(self, "ListCases", timeout, where=json_text(where, "where"), count_only=True)
    reply: pb.ListCasesResponse = yield call
    return reply.total_size
