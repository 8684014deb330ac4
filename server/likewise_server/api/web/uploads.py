"""The calls that take a file, which only HTTP has."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO, Any

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from likewise_server.api.values import read_json
from likewise_server.cases.import_rules import ImportRules
from likewise_server.cases.schema import Schema, describe
from likewise_server.engine.journal import Request
from likewise_server.engine.memory import check_memory
from likewise_server.errors import AlreadyExists, Error, InvalidArgument, OptionWords, show, suggest
from likewise_server.files.importing import Target, read_for_import
from likewise_server.files.opening import BLOCK_BYTES, name_for
from likewise_server.files.settings import DESCRIPTIONS, Settings, setting
from likewise_server.files.table import FileTable, python_values
from likewise_server.service.admin import inspection
from likewise_server.service.admin.decisions import decisions
from likewise_server.service.queries import reads, summaries
from likewise_server.service.service import Service
from likewise_server.service.writes import importing

_SHOWN_CASES = 5
_RULES = TypeAdapter(ImportRules)
_OPTION_NAMES = TypeAdapter(dict[str, str])
_ROLES = ("solution", "time", "group")
_SWITCHES = ("dry_run", "clear_empty", "replace", "append", "allow_empty", "erase")


def fields_of(call: str) -> list[str]:
    """The names of the fields in the call's form, apart from `file`."""
    own = ["mode", *_SWITCHES, "max_deleted", "request_id"]
    return [*(own if call == "AddFile" else ["schema", *_ROLES]), *DESCRIPTIONS, "option_names"]


@dataclass(frozen=True)
class Upload:
    call: str
    case_base: str | None
    file_name: str
    content: IO[bytes]
    options: dict[str, str]

    def table(self, target: Target | None = None) -> FileTable:
        """Reads the file for the existing case base `target`, or else under the form's schema."""
        for name in self.options.keys() - fields_of(self.call):
            hint = suggest(name, ["file", *fields_of(self.call)])
            raise InvalidArgument(f"The form has no field {show(name)}.{hint}")
        schema = read_json(self.options.get("schema", ""), "schema")
        Schema.parse(schema)  # This refuses a malformed schema, which the readers would not expect.
        roles = {role: self.options[role] for role in _ROLES if self.options.get(role)}
        schema = (schema or {}) | roles
        settings = Settings(**{name: self._setting(name) for name in DESCRIPTIONS})
        check_memory()
        path, rules = Path(self.file_name), self.rules()
        with self.in_own_words():
            return read_for_import(path, target, schema, settings, rules, None, self.content)

    def rules(self) -> ImportRules:
        given = {name: text for name, text in self.options.items() if text}
        mode = given.get("mode", "insert")
        fields = {name: given[name] for name in (*_SWITCHES, "max_deleted") if name in given}
        try:
            # To upload a file is to ask for its rows, so those without ids are added by default.
            return _RULES.validate_python({"mode": mode, "append": mode != "sync", **fields})
        except ValidationError as error:
            field = str(error.errors()[0]["loc"][0])
            raise InvalidArgument(f"The form: {describe(error, ())}", field) from None

    def identity(self) -> Request | None:
        """Tells a retry from a new write."""
        if not (given := self.options.get("request_id")):
            return None
        digest = zlib.crc32(repr(sorted(self.options.items())).encode())
        while block := self.content.read(BLOCK_BYTES):
            digest = zlib.crc32(block, digest)
        self.content.seek(0)
        return Request(f"{self.call} {given}", digest)

    def _setting(self, name: str) -> Any:
        try:
            return setting(name, self.options.get(name) or None)
        except ValueError as error:
            raise InvalidArgument(
                f"{name} is {show(self.options[name])}, but {error}", name
            ) from None

    @contextmanager
    def in_own_words(self) -> Iterator[None]:
        words = self._option_words()
        try:
            yield
        except Error as error:
            raise error.worded(words) from None

    def notes(self, table: FileTable) -> list[str]:
        words = self._option_words()
        return [note.worded(words) for note in table.source.notes]

    def _option_words(self) -> OptionWords:
        """What messages call each option: the caller's `option_names`, or else the form's field."""
        try:
            own = _OPTION_NAMES.validate_json(self.options.get("option_names") or "{}")
        except ValidationError:
            raise InvalidArgument(
                "option_names takes a JSON object of texts.", "option_names"
            ) from None
        names = {"schema": "the schema", "id": "as the id"} | own
        return lambda option: names.get(option, show(option))


class InspectedColumn(BaseModel):
    name: str
    type: str
    missing: float = Field(description="The share of the cases that have no value.")
    least: Any = Field(description="Of a number or datetime.")
    greatest: Any = Field(description="Of a number or datetime.")
    common: list[Any] = Field(description="The most common values in the first 8,192 cases.")
    share: float | None = Field(description="Its part of the mean distance between cases.")
    constant: bool = Field(description="All cases have one value.")
    unique: bool = Field(description="It hardly repeats, like a name or a row number.")
    outliers: int = Field(description="Values so far out that the others all look alike.")


class Decision(BaseModel):
    finding: str
    alternative: str = Field(description='What undoing it gives, such as "For no time".')
    undoing: dict[str, Any] = Field(description="The part of a schema that undoes it.")


class Leak(BaseModel):
    finding: str
    attributes: list[str] = Field(description="Those to ignore, if a new case will not have them.")


class InspectFileResponse(BaseModel):
    """What a case base made of the file would be."""

    name: str = Field(description="A name for it, from the file's.")
    case_count: int
    schema_: dict[str, Any] = Field(alias="schema", description="With all that was inferred.")
    id_column: str | None = Field(description="Null if the cases would be numbered from 1.")
    columns: list[InspectedColumn]
    cases: list[dict[str, Any]] = Field(description="The first few.")
    notes: list[str] = Field(description="What the reader decided on its own.")
    decisions: list[Decision] = Field(description="What the columns were taken to mean.")
    leaks: list[Leak] = Field(description="What seems to give the solution away.")
    sheets: list[str] = Field(description="What the field `sheet` may be.")


class ImportFileResponse(BaseModel):
    """The case base is on disk, with all of the file's cases."""

    case_count: int
    id_column: str
    notes: list[str] = Field(description="What the reader decided on its own.")
    revision: int = Field(description="The store's revision after the write.")


class AddFileResponse(BaseModel):
    """All of the file's cases are on disk, unless it was a dry run."""

    case_count: int = Field(description="The file's cases.")
    added: int = Field(description="The cases whose id was new.")
    changed: int = Field(description="The cases that had other values.")
    deleted: int = Field(description="The cases that a sync deleted.")
    unchanged: int = Field(description="The cases that the file has just as they were stored.")
    emptied: int = Field(description="The stored values that were emptied.")
    kept: int = Field(description="The stored values that the file's empty cells left alone.")
    notes: list[str] = Field(description="What the reader decided on its own.")
    revision: int = Field(description="The store's revision after the write.")


class UploadCalls:
    def __init__(self, service: Service) -> None:
        self._journal = service.journal

    def InspectFile(self, upload: Upload) -> InspectFileResponse:
        """Infers a file's schema and describes its columns. Nothing is stored."""
        table = upload.table()
        found = inspection.inspect(table.schema or None, table.batches())
        schema = Schema.parse(found.schema)
        return InspectFileResponse(
            name=name_for(Path(upload.file_name))[:128],
            case_count=found.case_count,
            schema=found.schema,
            id_column=schema.id_column if schema.id_column in table.columns else None,
            columns=[_described(column, found, schema, table) for column in found.columns],
            cases=[case for _, case in islice(table.rows(), _SHOWN_CASES)],
            notes=upload.notes(table) + found.notes + ([found.lead] if found.leading else []),
            decisions=[
                Decision(**each._asdict())
                for each in decisions(found.schema, table.schema, table.batches())
            ],
            leaks=[
                Leak(attributes=[*leak.attributes], finding=leak.finding(schema.solution or ""))
                for leak in inspection.leaks_of(found)
            ],
            sheets=table.source.sheets,
        )

    def ImportFile(self, upload: Upload) -> ImportFileResponse:
        """Creates a case base from a file, whole or not at all."""
        name = upload.case_base or ""
        if name in self._journal.state.by_name:  # before the slow part
            raise AlreadyExists(f"There is already a case base {show(name)}.")
        table = upload.table()
        reply = importing.import_new(self._journal, name, table.schema or None, table.batches())
        return ImportFileResponse(**reply | {"notes": upload.notes(table) + reply["notes"]})

    def AddFile(self, upload: Upload) -> AddFileResponse:
        """Imports a file into a case base, all or none. A row without an id is a new case."""
        base, once = self._journal.state.case_base(upload.case_base or ""), upload.identity()
        target = Target(base.name, reads.schema_of(base), base.schema.id_column, base.cases.count)
        table, rules = upload.table(target), upload.rules()
        with upload.in_own_words():
            reply = importing.import_cases(self._journal, base.name, table.batches(), rules, once)
        notes = upload.notes(table) + reply["notes"]
        return AddFileResponse(**reply | {"case_count": len(table), "notes": notes})


def _described(
    column: inspection.ColumnStatistics,
    found: inspection.Inspection,
    schema: Schema,
    table: FileTable,
) -> InspectedColumn:
    name, first_batch = column.name, table.columns.get(column.name, [])[:1]
    summary = summaries.summarised(
        schema,
        name,
        column.missing,
        lambda: [v for batch in first_batch for v in python_values(batch)],
    )
    exact = column.range if summary.type == "number" else None
    least, greatest = exact or (summary.least, summary.greatest)
    return InspectedColumn(
        name=name,
        type=summary.type,
        missing=column.missing,
        least=least,
        greatest=greatest,
        common=list(summary.common),
        share=found.share_of(name),
        constant=column.constant,
        unique=column.unique,
        outliers=sum(far.cases for far in found.outliers if found.reads[far.measure] == (name,)),
    )
