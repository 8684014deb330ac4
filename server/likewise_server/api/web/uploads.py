"""The calls that take a file, which only HTTP has."""

import zlib
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO, Any

from pydantic import BaseModel, Field

from likewise_server.api.values import read_json
from likewise_server.cases.schema import Schema
from likewise_server.engine.journal import Request
from likewise_server.engine.memory import check_room
from likewise_server.errors import AlreadyExists, InvalidArgument, listing, show, suggest
from likewise_server.files.opening import BLOCK_BYTES, name_for
from likewise_server.files.reading import for_more_cases, read_table
from likewise_server.files.settings import DESCRIPTIONS, Settings, setting
from likewise_server.files.table import FileTable, python_values
from likewise_server.service.admin import inspection
from likewise_server.service.queries import reads, summaries
from likewise_server.service.service import Service
from likewise_server.service.writes import case_writes, notes
from likewise_server.service.writes.case_writes import Mode

_SHOWN_CASES = 5
_MODES = {mode.name.lower(): mode for mode in Mode}


def fields_of(call: str) -> list[str]:
    """Of its form, but for the file."""
    return [*(["mode", "request_id"] if call == "AddFile" else ["schema"]), *DESCRIPTIONS]


@dataclass(frozen=True)
class Upload:
    call: str
    case_base: str | None
    file_name: str
    content: IO[bytes]
    options: dict[str, str]

    def table(self, schema: dict[str, Any] | None = None) -> FileTable:
        """Read under that schema, or else under the form's."""
        for name in self.options.keys() - fields_of(self.call):
            hint = suggest(name, ["file", *fields_of(self.call)])
            raise InvalidArgument(f"The form has no field {show(name)}.{hint}")
        if schema is None:
            schema = read_json(self.options.get("schema", ""), "schema")
            Schema.parse(schema)  # the readers count on its shape
        settings = Settings(**{name: self._setting(name) for name in DESCRIPTIONS})
        check_room()
        try:
            return read_table(Path(self.file_name), schema, None, settings, self.content)
        except InvalidArgument as error:
            raise error.worded(_as_form_field) from None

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


def _as_form_field(option: str) -> str:
    """The form's words for an option in a remedy. It has no field for the id: the schema has."""
    return {"schema": "the schema", "id": "as the id"}.get(option, show(option))


def _notes(table: FileTable) -> list[str]:
    return [note.worded(_as_form_field) for note in table.source.notes]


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


class InspectFileResponse(BaseModel):
    """What a case base made of the file would be."""

    name: str = Field(description="A name for it, from the file's.")
    case_count: int
    schema_: dict[str, Any] = Field(alias="schema", description="With all that was inferred.")
    id_column: str | None = Field(description="Null if the cases would be numbered from 1.")
    columns: list[InspectedColumn]
    cases: list[dict[str, Any]] = Field(description="The first few.")
    notes: list[str] = Field(description="What the reader decided on its own.")
    sheets: list[str] = Field(description="What the field `sheet` may be.")


class ImportFileResponse(BaseModel):
    """The case base is on disk, with all of the file's cases."""

    case_count: int
    id_column: str
    notes: list[str] = Field(description="What the reader decided on its own.")
    revision: int = Field(description="The store's revision after the write.")


class AddFileResponse(BaseModel):
    """All of the file's cases are on disk."""

    case_count: int = Field(description="The cases that were added or replaced.")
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
            notes=_notes(table) + found.notes + ([found.lead] if found.leading else []),
            sheets=table.source.sheets,
        )

    def ImportFile(self, upload: Upload) -> ImportFileResponse:
        """Creates a case base from a file, whole or not at all."""
        name = upload.case_base or ""
        if name in self._journal.state.by_name:  # before the slow part
            raise AlreadyExists(f"There is already a case base {show(name)}.")
        table = upload.table()
        reply = case_writes.create(self._journal, name, table.schema or None, table.batches())
        doubts = notes.on_write(self._journal.state, name, table.batches())
        return ImportFileResponse(**reply, notes=_notes(table) + doubts)

    def AddFile(self, upload: Upload) -> AddFileResponse:
        """Adds a file's cases to a case base, all or none. A row without an id is a new case."""
        base = self._journal.state.case_base(upload.case_base or "")
        if (mode := _MODES.get(word := upload.options.get("mode") or "insert")) is None:
            raise InvalidArgument(f"mode is {show(word)}, not one of {listing(_MODES)}.", "mode")
        if upload.options.get("number_rows") == "true" and base.cases.count:
            raise InvalidArgument("The rows' numbers would be taken for ids.", "number_rows")
        once = upload.identity()
        table = upload.table(for_more_cases(reads.schema_of(base), base.schema.id_column))
        reply = case_writes.write(self._journal, base.name, table.batches(), once, mode)
        doubts = notes.on_write(self._journal.state, base.name, table.batches())
        return AddFileResponse(**reply, notes=_notes(table) + doubts)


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
