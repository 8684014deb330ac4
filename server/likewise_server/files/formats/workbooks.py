"""From a sheet of an Excel or OpenDocument workbook to a grid of cells."""

import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from datetime import date, time, timedelta
from itertools import chain, islice
from pathlib import Path
from typing import IO, cast
from xml.parsers.expat import ExpatError

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from likewise_server.cases.grammar import durations
from likewise_server.errors import InvalidArgument, Remedy, listing, show
from likewise_server.files import names
from likewise_server.files.formats.grid import Grid
from likewise_server.files.formats.margins import HEAD_ROWS, Row
from likewise_server.files.formats.sheet_xml import (
    MergedRows,
    Spellers,
    column_number,
    merged_rows_in,
    part_of_sheet,
    spellers_in,
)
from likewise_server.files.opening import BLOCK_BYTES, check_expansion, label, size_of
from likewise_server.files.settings import Settings
from likewise_server.files.table import Source
from likewise_server.files.values.columns import TEXT_MARK

MOST_CELLS = 50_000_000
"""The limit on a sheet's rows times its columns.

A sheet is read as one rectangle, so a single distant cell could otherwise use up the memory.
"""

_DAMAGE = CalamineError, zipfile.BadZipFile, zlib.error, ExpatError, EOFError, RuntimeError
_REFERENCE = re.compile(rb"""\sr=["']([A-Z]{1,3})(\d{1,9})["']""")
_MARKED = re.compile(r"[.,]\d")
# A formula with no result. One whose result is an empty text has the type "str".
_UNCOMPUTED = re.compile(
    rb"""<c r="(\w+)"(?![^>]*t="str")[^>]*><f[^<]*(?:</f>)?(?:<v ?/>|<v></v>)?</c>"""
)
_ERROR_CELL = re.compile(rb"""\st=["']e["']|:value-type=["']error["']""")


def split(source: Source, file: IO[bytes], settings: Settings) -> Grid:
    """Reads a sheet into a grid of the cells under the header, as the text that CSV would hold."""
    source.unit = "row"
    try:
        if is_zip := zipfile.is_zipfile(file):
            _check_size(source.path, file)
            _note_errors(source, file)
        file.seek(0)
        sheet = _sheet(source, CalamineWorkbook.from_filelike(file), settings.sheet)
        spellers = spellers_in(file, sheet) if is_zip else None
        merged = merged_rows_in(file, sheet)
        if is_zip:
            _refuse_uncomputed(source, file, sheet.name)
    except _DAMAGE as error:
        raise InvalidArgument(
            f"{label(source.path)} is cut off, damaged, locked or no workbook ({error}). "
            "Save it again as .xlsx, .ods or CSV; if it is a zip archive, unpack it."
        ) from None
    rows = _rows(sheet, spellers or {})
    head = list(islice(rows, HEAD_ROWS))
    grid, taken = Grid.under(source, head, None, settings)
    grid.add_rows(_filled_down(source, chain(head[taken:], rows), merged))
    grid.hides_percentages = spellers is None
    return grid


def _check_size(path: Path, file: IO[bytes]) -> None:
    size = size_of(file)
    with zipfile.ZipFile(file) as archive:
        members = archive.infolist()
        check_expansion(path, size, sum(one.file_size for one in members), "save it as CSV")
        # Reading a member to its end also makes zipfile check the size that the archive states.
        for member in members:
            height, letters = 0, {b"A"}
            for block in _blocks(archive, member):
                if found := _REFERENCE.findall(block):
                    columns, rows = zip(*found, strict=True)
                    height = max(height, *map(int, set(rows)))
                    letters.update(columns)
            if height * max(column_number(each.decode()) for each in letters) > MOST_CELLS:
                raise InvalidArgument(
                    f"{label(path)} has a sheet that spans more than the limit of {MOST_CELLS:,} "
                    "cells. Delete the cells far from the table, or save it as CSV."
                )


def _note_errors(source: Source, file: IO[bytes]) -> None:
    """Notes how many cells hold errors such as #DIV/0!.

    Calamine returns such a cell as empty, so the errors are counted in the XML.
    """
    count = 0
    with zipfile.ZipFile(file) as archive:
        for name in archive.namelist():
            if name.startswith("xl/worksheets/") or name == "content.xml":
                count += sum(len(_ERROR_CELL.findall(block)) for block in _blocks(archive, name))
    if count:
        source.note(
            f"the workbook has errors such as #DIV/0! in {count:,} of its cells. "
            "Any in the table are read as missing."
        )


def _refuse_uncomputed(source: Source, file: IO[bytes], title: str) -> None:
    """Refuses formulas that a program wrote, and that no spreadsheet has computed since."""
    with zipfile.ZipFile(file) as archive:
        part = part_of_sheet(archive, title)
        for block in _blocks(archive, part) if part in archive.namelist() else ():
            if found := _UNCOMPUTED.search(block):
                raise InvalidArgument(
                    f"{label(source.path)}: cell {found[1].decode()} has a formula, but the file "
                    "does not hold its result. Open the file in a spreadsheet, and save it again."
                )


def _blocks(archive: zipfile.ZipFile, member: zipfile.ZipInfo | str) -> Iterator[bytes]:
    with archive.open(member) as part:
        while block := part.read(BLOCK_BYTES) + part.readline(1000):
            yield block


def _sheet(source: Source, workbook: CalamineWorkbook, wanted: str | None) -> CalamineSheet:
    titles = source.sheets = workbook.sheet_names
    if wanted is not None:
        numbered = {str(number): title for number, title in enumerate(titles, 1)}
        title = names.match(wanted, titles)
        if (title := title if title in titles else numbered.get(wanted, "")) not in titles:
            raise InvalidArgument(
                f"{label(source.path)} has no sheet {show(wanted)}. It has {listing(titles)}."
            )
        return workbook.get_sheet_by_name(title)
    shown = [
        one.name for one in workbook.sheets_metadata if one.visible == SheetVisibleEnum.Visible
    ]
    sheets = [workbook.get_sheet_by_name(title) for title in shown or titles]
    filled = [sheet for sheet in sheets if sheet.height]
    tables = [sheet for sheet in filled if sheet.height > 1 and sheet.width > 1] or filled
    if len(tables) > 1:
        raise InvalidArgument(
            f"{label(source.path)} has tables on the sheets "
            f"{listing(sheet.name for sheet in tables)}.",
            remedy=Remedy("Choose one with {sheet}.", titles),
        )
    if len(filled) > 1:
        source.note(f"read the sheet {show(tables[0].name)}.", Remedy("{sheet} chooses another."))
    if not tables:
        raise source.fault(1, "the workbook is empty. It needs a row of names, then cases.")
    return tables[0]


def _rows(sheet: CalamineSheet, spellers: Spellers) -> Iterator[Row]:
    """Yields the rows that are not empty, as text."""
    for number, values in enumerate(sheet.to_python(skip_empty_area=False), 1):
        row = list(map(_cell, values))
        for column, spell in spellers.get(number, {}).items():
            if column <= len(values) and type(value := values[column - 1]) in (int, float):
                row[column - 1] = spell(cast(float, value))
        if any(map(str.strip, row)):
            yield number, row


def _filled_down(source: Source, rows: Iterable[Row], merged: MergedRows) -> Iterator[Row]:
    """Gives the value of a merged cell to every row that the cell spans."""
    spans: dict[
        int, tuple[int, str]
    ] = {}  # For each column, a merged cell's last row and its text.
    for number, row in rows:
        for column, last in merged.get(number, {}).items():
            if column <= len(row):
                spans[column] = last, row[column - 1]
        for column, (last, text) in spans.items():
            if number <= last:
                row[column - 1] = text
        yield number, row
    if spans:
        source.note("a cell that is merged over several rows is read as the value of each.")


def _cell(value: object) -> str:
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() and abs(value) < 2**53 else repr(value)
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        return durations.spell(value)
    text = str(value).replace("\0", "")
    return text + TEXT_MARK if _MARKED.search(text) else text
