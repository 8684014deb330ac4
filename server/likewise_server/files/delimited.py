"""From the lines of a CSV file to columns of cells."""

import csv
import re
from array import array
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from likewise_server.errors import show
from likewise_server.files.cells import unguard
from likewise_server.files.decoding import fault
from likewise_server.files.table import BATCH_ROWS, Source

SEPARATOR = "\0"
"""Joins one batch of a column's cells into one string: far smaller than an object for each."""

OTHER_DELIMITERS = {";": "semicolons", "\t": "tabs", "|": "bars"}
MAX_CELL_CHARACTERS = 2**30


def split(path: Path, lines: Iterator[str]) -> tuple[Source, dict[str, list[str]]]:
    """Each column's cells, as one joined string for each batch. Empty rows are left out."""
    start = []
    for text in lines:
        start.append(text)
        if text.strip():
            _refuse_other_delimiters(path, len(start), text)
            break
    records = _records(path, chain(start, lines))
    header_line, header = next(records, (1, []))
    names = _names(path, header_line, header)
    source = Source(path, [])
    columns: dict[str, list[str]] = {name: [] for name in names}
    width = len(names)
    while True:
        cells: list[str] = []
        row_lines = array("q")
        for line, row in records:
            if len(row) != width:
                raise fault(path, line, _ragged(row, names, header_line))
            cells += row
            row_lines.append(line)
            if len(row_lines) == BATCH_ROWS:
                break
        if not cells:
            return source, columns
        source.lines.append(row_lines)
        for position, batches in enumerate(columns.values()):
            batches.append(SEPARATOR.join(cells[position::width]))


def _records(path: Path, lines: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
    """The rows that hold anything, each with the line on which it starts."""
    csv.field_size_limit(MAX_CELL_CHARACTERS)
    reader = csv.reader(lines, strict=True, skipinitialspace=True)
    line = 1
    try:
        for row in reader:
            if any(row):
                yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        raise fault(
            path,
            line,
            f"a quoted cell does not end properly ({error}). "
            'Close its quotes, and write a quote inside it as "".',
        ) from None


def _refuse_other_delimiters(path: Path, line: int, header: str) -> None:
    unquoted = re.sub(r'"[^"]*"', "", header)
    for delimiter, name in OTHER_DELIMITERS.items():
        if unquoted.count(delimiter) > unquoted.count(","):
            raise fault(path, line, f"the cells are separated by {name}. Save it with commas.")


def _names(path: Path, line: int, header: list[str]) -> list[str]:
    if not header:
        raise fault(path, line, "the file is empty. It needs a row of column names, then cases.")
    positions: dict[str, int] = {}
    for position, cell in enumerate(header, 1):
        name = unguard(cell.strip())
        if not name:
            raise fault(
                path,
                line,
                f"column {position} has no name. The first row must name every column: "
                "name this one or remove it, and remove any title above the names.",
            )
        if name in positions:
            raise fault(
                path,
                line,
                f"columns {positions[name]} and {position} are both named {show(name)}. "
                "Rename one of them.",
            )
        positions[name] = position
    return list(positions)


def _ragged(row: list[str], names: list[str], header_line: int) -> str:
    counts = f"the number of cells is {len(row)}, but on line {header_line} it is {len(names)}."
    if len(row) < len(names):
        return f"{counts} Add the cells from {show(names[len(row)])} on; they may be empty."
    return (
        f"{counts} Column {len(names) + 1} would be {show(row[len(names)])}. Put quotes around "
        "a cell that holds a comma, and remove any title above the column names."
    )
