"""Finds in a workbook's XML what calamine does not give: number formats and merged cells."""

import posixpath
import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from functools import partial
from typing import IO
from xml.parsers import expat
from zipfile import ZipFile, is_zipfile

from python_calamine import CalamineSheet

from likewise_server.files.opening import BLOCK_BYTES

Spellers = dict[int, dict[int, Callable[[float], str]]]
"""Maps a row and then a column, both counted from 1, to what spells the cell's number as it is
shown. Only formats that change the meaning are listed: percentages, and codes padded with zeros.
"""

MergedRows = dict[int, dict[int, int]]
"""Maps the row and then the column of a merged cell, counted from 1, to the last row it spans."""

_BUILT_IN_FORMATS = {"9": "0%", "10": "0.00%"}
_PADDING = re.compile(r"[_*].|\[[^\]]*\]")
_LITERAL = re.compile(r'"[^"]*"|\\.')
_REFERENCE = re.compile(r"([A-Z]{1,3})(\d{1,9})")


def spellers_in(file: IO[bytes], sheet: CalamineSheet) -> Spellers | None:
    """Finds such cells in a zipped workbook. Returns None for .xlsb, which is not XML."""
    with ZipFile(file) as archive:
        if "xl/workbook.xml" in archive.namelist():
            return _in_excel(archive, sheet.name)
        if "content.xml" in archive.namelist():
            found: Spellers = {}
            for rows, columns, attributes in _open_document_cells(archive, sheet):
                for row in rows if attributes.get("value-type") == "percentage" else ():
                    found.setdefault(row, {}).update(dict.fromkeys(columns, _as_percentage))
            return found
    return None


def merged_rows_in(file: IO[bytes], sheet: CalamineSheet) -> MergedRows:
    """Finds the cells that are merged over several rows. Those of .xlsb cannot be found."""
    found: MergedRows = {}
    for (top, left), (bottom, _) in (ranges := sheet.merged_cell_ranges) or ():
        if bottom > top:
            found.setdefault(top + 1, {})[left + 1] = bottom + 1
    if ranges is None and is_zipfile(file):
        with ZipFile(file) as archive:
            for rows, columns, attributes in _open_document_cells(archive, sheet):
                if (span := _count(attributes.get("number-rows-spanned"), 1)) > 1:
                    found.setdefault(rows.start, {})[columns.start] = rows.start + span - 1
    return found


def column_number(letters: str) -> int:
    """The number of the spreadsheet column with those letters, counted from 1.

    >>> column_number("A"), column_number("AB")
    (1, 28)
    """
    return sum((ord(letter) - 64) * 26**place for place, letter in enumerate(reversed(letters)))


def _in_excel(archive: ZipFile, title: str) -> Spellers:
    found: Spellers = {}
    if not (spellers := _spellers_by_style(archive)):
        return found
    row = column = 0
    for tag, attributes in _elements(archive, part_of_sheet(archive, title)):
        # A row or a cell that does not state its position follows the one before it.
        if tag == "row":
            row, column = _count(attributes.get("r"), row + 1), 0
        elif tag == "c":
            stated = _REFERENCE.fullmatch(attributes.get("r", ""))
            row, column = (
                (int(stated[2]), column_number(stated[1])) if stated else (row, column + 1)
            )
            if speller := spellers.get(attributes.get("s", "0")):
                found.setdefault(row, {})[column] = speller
    return found


def _spellers_by_style(archive: ZipFile) -> dict[str, Callable[[float], str]]:
    formats, section = dict(_BUILT_IN_FORMATS), ""
    styles: list[str] = []
    for tag, attributes in _elements(archive, "xl/styles.xml"):
        if tag in ("numFmts", "cellStyleXfs", "cellXfs", "dxfs"):
            section = tag
        elif (section, tag) == ("numFmts", "numFmt"):
            formats[attributes.get("numFmtId", "")] = attributes.get("formatCode", "")
        elif (section, tag) == ("cellXfs", "xf"):
            styles.append(attributes.get("numFmtId", "0"))
    codes = (_PADDING.sub("", formats.get(style, "")) for style in styles)
    return {str(place): each for place, code in enumerate(codes) if (each := _speller(code))}


def _speller(code: str) -> Callable[[float], str] | None:
    if "%" in _LITERAL.sub("", code):
        return _as_percentage
    if code.replace('"', "").endswith("%"):  # A sign in quotes is only printed.
        return partial(_as_percentage, factor=1)
    if re.fullmatch("0{4,20}", code):  # as for the postcode 02134
        return lambda number: f"{number:0{len(code)}.0f}" if number % 1 == 0 else repr(number)
    return None


def _as_percentage(number: float, factor: int = 100) -> str:
    # Use Decimal, because 0.07 * 100 is not exactly 7 in floats.
    return f"{(Decimal(repr(number)) * factor).normalize():f}%"


def part_of_sheet(archive: ZipFile, title: str) -> str:
    """The name of the member of an .xlsx file that holds the sheet, if there is one."""
    links = {
        attributes.get("Id"): attributes.get("Target", "")
        for _, attributes in _elements(archive, "xl/_rels/workbook.xml.rels")
    }
    for tag, attributes in _elements(archive, "xl/workbook.xml"):
        if tag == "sheet" and attributes.get("name") == title:
            path = posixpath.join("/xl", links.get(attributes.get("id"), ""))
            return posixpath.normpath(path)[1:]
    return ""


def _open_document_cells(
    archive: ZipFile, sheet: CalamineSheet
) -> Iterator[tuple[range, range, dict[str, str]]]:
    """Yields the rows and the columns that each cell's element stands for, and its attributes."""
    height, width = (last + 1 for last in sheet.end or (-1, -1))
    is_wanted, rows, columns = False, range(1, 1), range(1, 1)
    for tag, attributes in _elements(archive, "content.xml"):
        if tag == "table":
            is_wanted, rows = attributes.get("name") == sheet.name, range(1, 1)
        elif is_wanted and tag == "table-row":
            rows = _following(rows, attributes.get("number-rows-repeated"), height)
            columns = range(1, 1)
        elif is_wanted and tag in ("table-cell", "covered-table-cell"):
            columns = _following(columns, attributes.get("number-columns-repeated"), width)
            yield rows, columns, attributes


def _following(before: range, repeats: str | None, last: int) -> range:
    """The rows or columns that a repeated XML element covers after `before`, up to number
    `last`.
    """
    return range(before.stop, min(before.stop + _count(repeats, 1), last + 1))


def _count(text: str | None, default: int) -> int:
    return int(text) if text and text.isdecimal() and len(text) < 10 else default


def _elements(archive: ZipFile, part: str) -> Iterator[tuple[str, dict[str, str]]]:
    """Yields each XML element's tag and attributes, without namespaces, from a member of the zip.

    It yields nothing if the zip lacks that member.
    """
    names = {name.lower(): name for name in archive.namelist()}
    if part.lower() not in names:
        return
    started: list[tuple[str, dict[str, str]]] = []
    parser = expat.ParserCreate()
    parser.StartElementHandler = lambda tag, attributes: started.append((tag, attributes))
    with archive.open(names[part.lower()]) as content:
        while block := content.read(BLOCK_BYTES):
            parser.Parse(block)
            for tag, attributes in started:
                yield _local(tag), {_local(name): value for name, value in attributes.items()}
            started.clear()


def _local(name: str) -> str:
    return name.rpartition(":")[2]
