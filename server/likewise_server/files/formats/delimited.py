"""From the text of a CSV file to a grid of cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice

from likewise_server.errors import InvalidArgument
from likewise_server.files.decoding import count_lines, lines_of
from likewise_server.files.formats.grid import Grid
from likewise_server.files.formats.margins import HEAD_ROWS, Row
from likewise_server.files.settings import Settings
from likewise_server.files.table import Source
from likewise_server.files.values.cells import looks_like

DELIMITERS = "\t;,|"
"""The delimiters that are detected.

If two fit equally well the earlier wins, because a comma is more likely than a tab to be part of a
cell.
"""

MAX_CELL_CHARACTERS = 2**30
_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\t]*(?=[\r\n])', re.IGNORECASE)


def split(source: Source, blocks: Iterator[str], settings: Settings) -> Grid:
    """Splits CSV text into a grid of the cells under the header. Empty rows are left out."""
    csv.field_size_limit(MAX_CELL_CHARACTERS)
    start, delimiter = list(islice(blocks, 2)), settings.delimiter
    text = "".join(start)
    if declared := _SEP_LINE.match(text):
        delimiter, text = delimiter or declared[1], text[declared.end() :]
    delimiter = delimiter or _delimiter(source, text)
    head = _head(source, text, delimiter)
    if not head:
        # If a stray quote is why no row was found, this raises an error that says so.
        any(_rows(source, [text], delimiter, 1))
    if delimiter == "\t" and _is_from_write_table(text, head):
        head[0][1].insert(0, "")
    grid, taken = Grid.under(source, head, delimiter, settings)
    line, row = head[taken - 1] if taken else (0, [])
    lines_done = line + sum(map(count_lines, row))
    body = text[sum(map(len, islice(lines_of([text]), lines_done))) :]
    blocks = chain([body], blocks)
    if len(start) > 1 and delimiter.isascii() and delimiter != " ":
        blocks, lines_done = _add_regular_blocks(grid, blocks, delimiter, lines_done)
    grid.add_rows(_rows(source, blocks, delimiter, lines_done + 1))
    return grid


def _is_from_write_table(text: str, head: list[Row]) -> bool:
    """Whether each row starts with a quoted name for which the header has no cell, as from R."""
    rows = [row for _, row in head]
    if len(rows) < 3 or len(rows[0]) < 2 or not re.match(r'"[^\n]*"\r?\n"', text):
        return False
    is_titled = all(looks_like(cell) == "text" for cell in rows[1])
    return not is_titled and all(len(row) == len(rows[0]) + 1 and row[-1] for row in rows[1:])


def _add_regular_blocks(
    grid: Grid, blocks: Iterator[str], delimiter: str, lines_done: int
) -> tuple[Iterator[str], int]:
    """Adds blocks to the grid with Arrow's fast reader, up to the first block that it cannot read.

    Returns the remaining blocks, which the csv module must read, and the number of lines done.
    """
    from likewise_server.files.formats import arrow

    for block in filter(None, blocks):
        if not (found := arrow.split(block, delimiter, len(grid.names))):
            return chain([block], blocks), lines_done
        columns, count = found
        grid.add_batch(columns, range(lines_done + 1, lines_done + 1 + count))
        lines_done += count
    return blocks, lines_done


def _delimiter(source: Source, text: str) -> str:
    name, *below = [row for _, row in _head(source, text, ";")] or [[""]]
    alone = all(len(row) == 1 and looks_like(row[0]) in ("number", "missing") for row in below)
    if alone and re.fullmatch(r"[^,\t|]*", ";".join(name)) and any("," in row[0] for row in below):
        return ";"  # The file has one column of numbers, and its commas are not delimiters.
    return max(DELIMITERS, key=lambda delimiter: _fit(source, text, delimiter))


def _fit(source: Source, text: str, delimiter: str) -> tuple[int, bool]:
    """Scores a delimiter by how many of the first lines it cuts into rows of the same width.

    A row counts as unsplit if the delimiter tears a quoted cell apart. The score counts lines and
    not rows, because a wrong delimiter turns a cell with line breaks into several rows. The second
    part of the score makes the comma win if no delimiter fits.
    """
    others = re.escape(DELIMITERS.replace(delimiter, ""))
    opening, closing = f'[{others}]"[^"]*\\Z', f'\\A[^"]*"[{others}]'
    head = _head(source, text, delimiter)
    # A closing quote shows a torn cell only if some cell has an opening quote. Otherwise it is
    # taken for an inch mark.
    is_opened = any(re.search(opening, cell) for _, row in head for cell in row if '"' in cell)
    torn = re.compile(f"{opening}|{closing}" if is_opened else opening)
    lines: Counter[int] = Counter()  # The number of lines for each width of row.
    for line, row in head:
        span = min(1 + sum(map(count_lines, row)), head[0][0] + HEAD_ROWS - line)
        is_torn = any(torn.search(cell) for cell in row if cell.count('"') % 2)
        lines[1 if is_torn else len(row)] += max(span, 0)
    single = lines.pop(1, 0)
    most = max(lines.values(), default=0)
    return (most, True) if most > single / 4 else (0, delimiter == ",")


def _head(source: Source, text: str, delimiter: str) -> list[Row]:
    head: list[Row] = []
    # Stop at a broken quote, which a wrong delimiter or the cut at the text's end can cause.
    with suppress(InvalidArgument):
        for row in islice(_rows(source, [text], delimiter, 1), HEAD_ROWS):
            head.append(row)
    return head


def _rows(source: Source, blocks: Iterable[str], delimiter: str, first_line: int) -> Iterator[Row]:
    """The rows that hold anything, each with the line on which it starts."""
    lines = lines_of(blocks)
    reader = csv.reader(
        _without_padding(lines, delimiter), delimiter=delimiter, strict=True, skipinitialspace=True
    )
    line = first_line
    try:
        for row in reader:
            if any(map(str.strip, row)):
                yield line, row
            line = first_line + reader.line_num
    except csv.Error as error:
        raise source.fault(
            line,
            f"a quoted cell does not end properly ({error}). Close its quotes, and write a quote "
            'inside it as "". If this is the end of the file, it may be cut off.',
        ) from None


def _without_padding(lines: Iterable[str], delimiter: str) -> Iterator[str]:
    """Removes spaces after a closing quote, which the strict CSV reader would refuse."""
    padded = re.compile(rf'("[^"]*(?:""[^"]*)*")(?: +(?=[{re.escape(delimiter)}\r\n]|\Z))?')
    inside = False
    for line in lines:
        is_odd = line.count('"') % 2 == 1
        yield padded.sub(r"\1", line) if '" ' in line and not inside and not is_odd else line
        inside ^= is_odd
