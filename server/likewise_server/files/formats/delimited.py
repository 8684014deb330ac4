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
"""Where two fit equally well, the earlier wins: cells hold commas more often than tabs."""

MAX_CELL_CHARACTERS = 2**30
_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\t]*(?=[\r\n])', re.IGNORECASE)


def split(source: Source, blocks: Iterator[str], settings: Settings) -> Grid:
    """The cells under the header. Empty rows are left out."""
    csv.field_size_limit(MAX_CELL_CHARACTERS)
    start, delimiter = list(islice(blocks, 2)), settings.delimiter
    text = "".join(start)
    if declared := _SEP_LINE.match(text):
        delimiter, text = delimiter or declared[1], text[declared.end() :]
    delimiter = delimiter or _delimiter(source, text)
    head = _head(source, text, delimiter)
    if not head:
        any(_rows(source, [text], delimiter, 1))  # raises if a stray quote is the cause
    grid, taken = Grid.under(source, head, delimiter, settings)
    line, row = head[taken - 1] if taken else (0, [])
    lines_done = line + sum(map(count_lines, row))
    body = text[sum(map(len, islice(lines_of([text]), lines_done))) :]
    blocks = chain([body], blocks)
    if len(start) > 1 and delimiter.isascii() and delimiter != " ":
        blocks, lines_done = _add_regular_blocks(grid, blocks, delimiter, lines_done)
    grid.add_rows(_rows(source, blocks, delimiter, lines_done + 1))
    return grid


def _add_regular_blocks(
    grid: Grid, blocks: Iterator[str], delimiter: str, lines_done: int
) -> tuple[Iterator[str], int]:
    """Gives the blocks that are left for the csv module, from the first irregular one on."""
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
        return ";"  # one column, whose commas are part of its numbers
    return max(DELIMITERS, key=lambda delimiter: _fit(source, text, delimiter))


def _fit(source: Source, text: str, delimiter: str) -> tuple[int, bool]:
    """How many of the first lines the delimiter cuts into rows of one width, with whole quotes.

    Lines count, not rows: a wrong delimiter makes more rows, out of cells that hold line ends.
    """
    others = re.escape(DELIMITERS.replace(delimiter, ""))
    opening, closing = f'[{others}]"[^"]*\\Z', f'\\A[^"]*"[{others}]'
    head = _head(source, text, delimiter)
    # A quote that closes what none has opened is an inch mark.
    is_opened = any(re.search(opening, cell) for _, row in head for cell in row if '"' in cell)
    torn = re.compile(f"{opening}|{closing}" if is_opened else opening)
    lines: Counter[int] = Counter()  # by the width of their rows
    for line, row in head:
        span = min(1 + sum(map(count_lines, row)), head[0][0] + HEAD_ROWS - line)
        is_torn = any(torn.search(cell) for cell in row if cell.count('"') % 2)
        lines[1 if is_torn else len(row)] += max(span, 0)
    single = lines.pop(1, 0)
    most = max(lines.values(), default=0)
    return (most, True) if most > single / 4 else (0, delimiter == ",")


def _head(source: Source, text: str, delimiter: str) -> list[Row]:
    head: list[Row] = []
    with suppress(InvalidArgument):  # a wrong delimiter, or the end of the text, breaks quotes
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
    """Drops spaces after a closing quote, which the strict reader would refuse."""
    padded = re.compile(rf'("[^"]*(?:""[^"]*)*")(?: +(?=[{re.escape(delimiter)}\r\n]|\Z))?')
    inside = False
    for line in lines:
        is_odd = line.count('"') % 2 == 1
        yield padded.sub(r"\1", line) if '" ' in line and not inside and not is_odd else line
        inside ^= is_odd
