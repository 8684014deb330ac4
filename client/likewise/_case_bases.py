"""Plans that create, describe, list and drop case bases."""

import json
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from likewise._errors import DeadlineExceeded, SharedSchemaWarning, warn, warn_of_notes
from likewise._import import Import, Progress
from likewise._orders import orders_in, with_orders
from likewise._plans import Plan, Scope, all_pages, as_dataclass, rpc, rpc_on
from likewise._rows import Rows
from likewise._values import Values, decode, json_text
from likewise.v1 import cases_pb2 as pb


@dataclass(frozen=True, slots=True)
class EmbeddingProgress:
    """Of the `total` cases that have a text for one measure, `done` have its embedding stored."""

    model: str
    revision: str
    done: int
    total: int


@dataclass(frozen=True, slots=True)
class CaseBaseInfo:
    """A case base as it was at the time of the call.

    `answer_count` is the number of feedback items that are not skips.
    """

    name: str
    schema: dict[str, Any]
    id_column: str
    case_count: int
    model_version: int
    feedback_count: int
    answer_count: int = field(default=0, compare=False)
    embeddings: dict[str, EmbeddingProgress] = field(default_factory=dict, compare=False)


@dataclass(frozen=True, slots=True)
class Attribute:
    """What the values of one attribute are like. `missing` is a share of the cases."""

    type: str
    missing: float
    least: Any
    greatest: Any
    common: list[Any]
    unit: str | None = None


def _info(described: pb.CaseBase) -> CaseBaseInfo:
    embeddings = {
        e.measure: EmbeddingProgress(e.model, e.model_revision, e.done_count, e.total_count)
        for e in described.embeddings
    }
    schema = json.loads(described.schema or "{}")
    return as_dataclass(CaseBaseInfo, described, schema=schema, embeddings=embeddings)


def create(
    name: str, rows: Rows, schema: Values | None, progress: Progress | None, timeout: float | None
) -> Plan[None]:
    if (orders := orders_in(rows)) and isinstance(schema, Mapping | None):
        schema = with_orders(schema or {}, orders)
    fields = {"case_base": name, "schema": json_text(schema, "schema")}
    if rows is None:
        call = rpc("CreateCaseBase", timeout, **fields)
    else:
        call = rpc("ImportCases", timeout, mode=pb.IMPORT_MODE_CREATE, **fields)
        call.request = Import(call.request, rows, progress)
    warn_of_notes((yield call))


def names(self: object, *, timeout: float | None = None) -> Plan[list[str]]:
    """The names of the case bases, in order."""
    call = rpc("ListCaseBases", timeout)
    return all_pages(call, lambda reply: [described.name for described in reply.case_bases])


def drop(self: object, name: str, *, timeout: float | None = None) -> Plan[None]:
    """Deletes a case base with its cases, feedback and models."""
    yield rpc("DeleteCaseBase", timeout, case_base=name)


def info(self: Scope, *, timeout: float | None = None) -> Plan[CaseBaseInfo]:
    """The case base's schema, counts and live model version."""
    reply = yield rpc_on(self, "GetCaseBase", timeout)
    return _info(reply.case_base)


def wait_for_embeddings(
    self: Scope, *, progress: Progress | None = None, timeout: float | None = None
) -> Plan[CaseBaseInfo]:
    """Waits until every text is embedded, for as long as that takes unless `timeout` is given.

    `progress` is told the number of those that are done.
    """
    began = time.monotonic()
    while True:
        found = _info((yield rpc_on(self, "GetCaseBase", None, await_embeddings=True)).case_base)
        done = sum(each.done for each in found.embeddings.values())
        total = sum(each.total for each in found.embeddings.values())
        if progress:
            progress(done)
        if done == total:
            return found
        if timeout is not None and time.monotonic() - began > timeout:
            raise DeadlineExceeded(f"After {timeout} s, {done:,} of {total:,} texts are embedded.")


def schema(self: Scope, *, timeout: float | None = None) -> Plan[dict[str, Any]]:
    """The schema, with everything that was inferred filled in."""
    return (yield from info(self, timeout=timeout)).schema


def describe(self: Scope, *, timeout: float | None = None) -> Plan[dict[str, Attribute]]:
    """Each attribute's range or most common values, from a sample of up to 5,000 cases."""
    reply = yield rpc_on(self, "DescribeAttributes", timeout)
    return {
        each.name: Attribute(
            each.type,
            each.missing,
            decode(each.least),
            decode(each.greatest),
            [decode(value) for value in each.common],
            each.unit or None,
        )
        for each in reply.attributes
    }


def update_schema(
    self: Scope, changes: Values, *, expected: Values | None = None, timeout: float | None = None
) -> Plan[CaseBaseInfo]:
    """Changes the schema while it serves. Cases and feedback stay, and models are retrained.

    `attributes` and `measures` are merged by name, where None removes a measure. Any other key
    replaces what you stated. All profiles share the schema, so through one of them this warns.
    `expected` is a part of the schema as you saw it: a change there raises FailedPrecondition.
    """
    if self._profile not in ("", "default"):
        text = f'This changes the schema of "{self.name}" for every profile, not only for'
        warn(SharedSchemaWarning(f'{text} "{self._profile}".'))
    fields = {"schema": json_text(changes, "schema"), "expected": json_text(expected, "expected")}
    warn_of_notes(reply := (yield rpc_on(self, "UpdateCaseBase", timeout, **fields)))
    return _info(reply.case_base)


def refit(self: Scope, *, timeout: float | None = None) -> Plan[CaseBaseInfo]:
    """Infers the schema and fits the scales from today's cases, as a new model version."""
    reply = yield rpc_on(self, "UpdateCaseBase", timeout, refit=True)
    return _info(reply.case_base)
