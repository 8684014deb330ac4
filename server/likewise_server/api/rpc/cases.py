"""The calls on case bases and their cases."""

import io
import json
from collections.abc import Iterator
from itertools import count
from typing import Any

from likewise.v1 import cases_pb2 as pb
from likewise_server.api.access import ANYONE, caller
from likewise_server.api.rpc import paging
from likewise_server.api.rpc.retries import digest_of, identity
from likewise_server.api.values import (
    optional,
    read_batch,
    read_json,
    read_values,
    write_columns,
    write_value,
)
from likewise_server.cases.batches import Batch, as_list, batch_of, id_text, is_blank, length
from likewise_server.cases.import_rules import ImportMode, ImportRules
from likewise_server.cases.scalars import date_text
from likewise_server.engine.journal import Reply, Request
from likewise_server.engine.memory import check_memory
from likewise_server.engine.state import CaseBase
from likewise_server.errors import InvalidArgument, show
from likewise_server.service.queries import reads, summaries
from likewise_server.service.service import Service
from likewise_server.service.writes import (
    case_writes,
    deleting,
    embedding,
    importing,
    notes,
    reshaping,
    retaining,
)
from likewise_server.service.writes.case_writes import Mode
from likewise_server.service.writes.expectations import Expected

_MODES = {pb.IMPORT_MODE_UPDATE: Mode.UPDATE, pb.IMPORT_MODE_INSERT: Mode.INSERT}


class CaseCalls:
    def __init__(self, service: Service) -> None:
        self._journal = service.journal

    def CreateCaseBase(self, request: pb.CreateCaseBaseRequest) -> pb.CreateCaseBaseResponse:
        schema = read_json(request.schema, "schema")
        reply = case_writes.create(self._journal, request.case_base, schema, (), identity(request))
        base = self._journal.state.case_base(request.case_base)
        return pb.CreateCaseBaseResponse(
            case_base=_described(base), revision=reply["revision"], notes=notes.on_schema(base)
        )

    def GetCaseBase(self, request: pb.GetCaseBaseRequest) -> pb.GetCaseBaseResponse:
        if request.await_embeddings:
            embedding.await_progress(self._journal, request.case_base)
        state = self._journal.state
        described = _described(state.case_base(request.case_base))
        return pb.GetCaseBaseResponse(case_base=described, revision=state.revision)

    def ListCaseBases(self, request: pb.ListCaseBasesRequest) -> pb.ListCaseBasesResponse:
        state = self._journal.state
        remaining = sorted(
            name for name in state.by_name if name > request.page_token and caller.get().sees(name)
        )
        names, token = paging.first_page(request, remaining, str)
        described = [_described(state.by_name[name]) for name in names]
        return pb.ListCaseBasesResponse(
            case_bases=described, next_page_token=token, revision=state.revision, caller=_caller()
        )

    def DescribeAttributes(
        self, request: pb.DescribeAttributesRequest
    ) -> pb.DescribeAttributesResponse:
        state = self._journal.state
        found, sampled = summaries.of_case_base(base := state.case_base(request.case_base))
        response = pb.DescribeAttributesResponse(sampled_count=sampled, revision=state.revision)
        for each in found:
            message = response.attributes.add(name=each.name, type=each.type, missing=each.missing)
            if unit := base.schema.units.get(each.name):
                message.unit = unit
            write_value(message.least, each.least)
            write_value(message.greatest, each.greatest)
            for value in each.common:
                write_value(message.common.add(), value)
        return response

    def UpdateCaseBase(self, request: pb.UpdateCaseBaseRequest) -> pb.UpdateCaseBaseResponse:
        if request.refit or request.schema:
            changes = read_json(request.schema, "schema")
            expected = read_json(request.expected, "expected")
            reshaping.update(self._journal, request.case_base, changes, identity(request), expected)
        state = self._journal.state
        base = state.case_base(request.case_base)
        return pb.UpdateCaseBaseResponse(
            case_base=_described(base),
            revision=state.revision,
            notes=notes.on_schema(base) if request.schema else (),
        )

    def DeleteCaseBase(self, request: pb.DeleteCaseBaseRequest) -> pb.DeleteCaseBaseResponse:
        reply = case_writes.drop(self._journal, request.case_base, identity(request))
        return pb.DeleteCaseBaseResponse(**reply)

    def UpsertCases(self, request: pb.UpsertCasesRequest) -> pb.UpsertCasesResponse:
        return pb.UpsertCasesResponse(**self._write(request, Mode.UPSERT))

    def UpdateCases(self, request: pb.UpdateCasesRequest) -> pb.UpdateCasesResponse:
        return pb.UpdateCasesResponse(**self._write(request, Mode.UPDATE))

    def InsertCases(self, request: pb.InsertCasesRequest) -> pb.InsertCasesResponse:
        return pb.InsertCasesResponse(**self._write(request, Mode.INSERT))

    def _write(self, request: Any, mode: Mode) -> dict[str, Any]:
        name, batch = request.case_base, read_batch(request.columns, request.cases)
        once, expected = identity(request), _expected(request)
        reply = case_writes.write(self._journal, name, [batch], once, mode, expected)
        warnings = notes.on_write(self._journal.state, name, [batch])
        return {"ids": _ids(batch, reply), "revision": reply["revision"], "notes": warnings}

    def SyncCases(self, request: pb.SyncCasesRequest) -> pb.SyncCasesResponse:
        batches = [read_batch(request.columns, request.cases)]
        return self._import(request, "sync", batches, identity(request))

    def _import(
        self, request: Any, mode: ImportMode, batches: list[Batch], once: Request | None
    ) -> pb.SyncCasesResponse:
        name, rules, expected = request.case_base, _rules(request, mode), _expected(request)
        reply = importing.import_cases(self._journal, name, batches, rules, once, expected)
        return pb.SyncCasesResponse(**reply)

    def RetainCase(self, request: pb.RetainCaseRequest) -> pb.RetainCaseResponse:
        name, case = request.case_base, dict(sorted(read_values(request.case).items()))
        radius = None if request.always else request.unless_within
        once, where = identity(request), read_json(request.where, "where")
        reply = retaining.retain(self._journal, name, case, radius, where, request.profile, once)
        warnings = notes.on_write(self._journal.state, name, [batch_of([case])])
        return pb.RetainCaseResponse(**reply, notes=warnings)

    def ImportCases(self, requests: Iterator[pb.ImportCasesRequest]) -> pb.ImportCasesResponse:
        first, batches, complete, digest = None, [], False, 0
        for request in requests:
            if complete:
                raise InvalidArgument("The import goes on after its last message.", "last")
            first, complete = first or request, request.last
            if first.mode == pb.IMPORT_MODE_CREATE:
                caller.get().authorise("CreateCaseBase", first.case_base)
            check_memory()
            batches.append(read_batch(request.columns))
            digest = digest_of(request, digest)
        if first is None or not complete:
            raise InvalidArgument("The import ended with no `last`, so nothing was stored.", "last")
        name, once = first.case_base, identity(first, digest)
        if first.mode not in pb.ImportMode.values() or (
            first.schema and first.mode != pb.IMPORT_MODE_CREATE
        ):
            raise InvalidArgument("The mode is unknown, or takes no schema.", "mode")
        if first.mode in (pb.IMPORT_MODE_SYNC, pb.IMPORT_MODE_MERGE):
            merging: ImportMode = "insert" if first.only_new else "upsert"
            is_sync = first.mode == pb.IMPORT_MODE_SYNC
            synced = self._import(first, "sync" if is_sync else merging, batches, once)
            written = synced.added + synced.changed
            return pb.ImportCasesResponse(
                case_count=written, revision=synced.revision, synced=synced
            )
        if first.only_new or _rules(first, "upsert") != ImportRules():
            raise InvalidArgument("Such options are for a sync or a merge alone.", "mode")
        if first.mode == pb.IMPORT_MODE_CREATE:
            if first.expected:
                raise InvalidArgument("A new case base has no cases to expect.", "expected")
            schema = read_json(first.schema, "schema")
            return pb.ImportCasesResponse(
                **importing.import_new(self._journal, name, schema, batches, once)
            )
        mode = _MODES.get(first.mode, Mode.UPSERT)
        reply = case_writes.write(self._journal, name, batches, once, mode, _expected(first))
        return pb.ImportCasesResponse(
            **reply, notes=notes.on_write(self._journal.state, name, batches)
        )

    def DeleteCases(self, request: pb.DeleteCasesRequest) -> pb.DeleteCasesResponse:
        where = read_json(request.where, "where")
        name, ids = request.case_base, request.ids[:]
        once, expected = identity(request), _expected(request)
        reply = deleting.delete(self._journal, name, ids, where, once, request.erase, expected)
        return pb.DeleteCasesResponse(**reply)

    def GetCases(self, request: pb.GetCasesRequest) -> pb.GetCasesResponse:
        state = self._journal.state
        response = pb.GetCasesResponse(revision=state.revision)
        write_columns(response.columns, reads.get(state.case_base(request.case_base), request.ids))
        return response

    def ListCases(self, request: pb.ListCasesRequest) -> pb.ListCasesResponse:
        state = self._journal.state
        base, where = state.case_base(request.case_base), read_json(request.where, "where")
        if request.count_only:
            return pb.ListCasesResponse(
                total_size=reads.count(base, where), revision=state.revision
            )
        page = reads.page(base, where, paging.number_after(request), paging.page_size(request))
        token = "" if page.resume_after is None else str(page.resume_after)
        response = pb.ListCasesResponse(
            next_page_token=token, total_size=page.total, revision=state.revision
        )
        if request.format:
            response.text = _as_file(base, page.columns, request.format, not request.page_token)
        else:
            write_columns(response.columns, page.columns)
        return response


def _expected(request: Any) -> Expected:
    return Expected([read_values(case.values) for case in getattr(request, "expected", ())])


def _rules(request: pb.SyncCasesRequest | pb.ImportCasesRequest, mode: ImportMode) -> ImportRules:
    return ImportRules(
        mode,
        dry_run=request.dry_run,
        append=getattr(request, "append", False),
        clear_empty=getattr(request, "clear_empty", False),
        replace=request.replace,
        changed=getattr(request, "changed", ""),
        where=read_json(request.where, "where"),
        allow_empty=request.allow_empty,
        max_deleted=optional(request, "max_deleted"),
        erase=request.erase,
    )


def _caller() -> pb.Caller:
    who = caller.get()
    name = "" if who is ANYONE else who.name
    return pb.Caller(name=name, role=who.role.name.lower(), refused=who.refused)


def _as_file(base: CaseBase, columns: reads.Columns, kind: str, is_first: bool) -> str:
    from likewise_server.files import writing

    file, types, rows = io.StringIO(), reads.types_of(base), reads.as_rows(columns)
    if kind == "csv":
        writing.write_csv(file, types, rows, header=is_first)
    elif kind == "jsonl":
        writing.write_json_lines(file, types, rows)
    else:
        raise InvalidArgument(f'format is {show(kind)}, but it must be "csv" or "jsonl".', "format")
    return file.getvalue()


def _described(base: CaseBase) -> pb.CaseBase:
    return pb.CaseBase(
        uid=base.uid,
        name=base.name,
        schema=json.dumps(reads.schema_of(base), ensure_ascii=False, default=date_text),
        id_column=base.schema.id_column,
        case_count=base.cases.count,
        model_version=base.profile().live or 0,
        feedback_count=sum(len(profile.feedback) for profile in base.profiles.values()),
        answer_count=sum(profile.answer_count for profile in base.profiles.values()),
        embeddings=[
            pb.EmbeddingProgress(
                measure=name,
                model=recipe.model,
                model_revision=recipe.revision or "",
                done_count=done,
                total_count=total,
            )
            for name, (recipe, (done, total)) in base.embedding_progress.items()
        ],
    )


def _ids(batch: Batch, reply: Reply) -> list[str]:
    given = as_list(batch.get(reply["id_column"], [None] * length(batch)))
    generated = count(reply["first_generated_id"])
    # A reply that an older release stored has no prefix.
    prefix = reply.get("generated_id_prefix", "")
    return [
        f"{prefix}{next(generated)}" if is_blank(id_) else id_text(id_, "An id") for id_ in given
    ]
