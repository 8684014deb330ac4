"""What people put around a table: titles and comments above it, sums and remarks below."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from likewise_server.errors import show
from likewise_server.files import cells, numbers
from likewise_server.files.decoding import count_lines
from likewise_server.files.table import SEPARATOR, Source

HEAD_ROWS = 100
"""The names must be among this many rows."""

_TOTAL_WORD = re.compile("total|totaal|summe|gesamt|итого|合計|合计")  # a quick first look

Row = tuple[int, list[str]]
"""A line's number, and its cells."""


def header_position(source: Source, rows: Sequence[Row]) -> int:
    """Which of a file's first rows, none of them empty, holds the column names."""
    if not rows:
        raise source.fault(1, "the file is empty. It needs a row of column names, then cases.")
    lengths = Counter(len(row) for _, row in reversed(rows) if not row[0].startswith("# "))
    length = lengths.most_common(1)[0][0] if lengths else len(rows[0][1])
    width = max(len(_filled(row)) for _, row in rows if len(row) == length)
    # Names stand out above numbers or dates. Above text, they look like any other row.
    typed = any(cells.looks_like(cell) != "text" for cell in _filled(rows[-1][1]))
    position = 0
    for this, following in pairwise(rows):
        if not _is_title(this, following, length, width, typed=typed):
            break
        position += 1
    if position:
        source.note(f"the names are on {source.unit} {rows[position][0]}; all above is left out.")
    return position


def _is_title(this: Row, following: Row, length: int, width: int, *, typed: bool) -> bool:
    (line, row), (next_line, next_row) = this, following
    filled = _filled(row)
    names_follow = all(cells.looks_like(cell) == "text" for cell in _filled(next_row))
    if row[0].startswith(("#", "//")) and (len(row) != length or len(filled) < width):
        return True
    if row[0].startswith("# "):
        return names_follow
    if len(filled) >= width or (width == 2 and not row[0].strip() and next_row[0].strip()):
        return False
    is_label = filled[0].rstrip().endswith(":")
    stands_apart = next_line > line + 1 and names_follow
    more_titles_follow = len(_filled(next_row)) <= len(filled) and len(filled) <= 2
    is_lone = len(filled) == 1 and width > 2
    is_short = 2 * len(filled) <= width and names_follow and typed
    more_titles_follow = more_titles_follow and len(row) != length
    return is_label or stands_apart or is_lone or is_short or more_titles_follow


def is_remark(line: int, row: list[str], line_before: int, width: int) -> bool:
    """Whether a last row is a lone cell of prose, such as "Source: ...", or a comment."""
    filled = _filled(row)
    if width < 2 or len(filled) != 1 or not row[0].strip():
        return False
    is_prose = ": " in row[0] or len(row[0].split()) > 2
    return row[0].startswith("# ") or (line > line_before + 1 and is_prose)


def drop_footer(source: Source, columns: list[list[str]]) -> None:
    """Takes remarks and sums off the end, and points out sums further up."""
    while sum(map(len, source.lines)) > 1:
        row = [batches[-1].rpartition(SEPARATOR)[2] for batches in columns]
        *_, before, line = [line for lines in source.lines[-2:] for line in lines[-2:]]
        above = (SEPARATOR.join(batches[-2:]).rsplit(SEPARATOR, 2)[-2] for batches in columns)
        before += sum(map(count_lines, above))
        if not is_remark(line, row, before, len(row)) and not _is_sums(source, line, row, columns):
            break
        source.note(f"{source.unit} {line} ({show(_filled(row)[0])}) is no case, and is left out.")
        source.lines[-1] = source.lines[-1][:-1]
        for batches in columns:
            batches[-1] = batches[-1].rpartition(SEPARATOR)[0]
        if not source.lines[-1]:
            for batches in columns:
                batches.pop()
            source.lines.pop()
    for lines, batch in zip(source.lines, columns[0], strict=True):
        if _TOTAL_WORD.search(batch.lower()):
            for line, cell in zip(lines, batch.split(SEPARATOR), strict=True):
                if cells.TOTAL.fullmatch(cell.strip()):
                    source.note(f"{source.unit} {line} ({show(cell)}) is read as a case.")
                    return


def _is_sums(source: Source, line: int, row: list[str], columns: list[list[str]]) -> bool:
    label, *others = _filled(row) or [""]
    if not cells.TOTAL.fullmatch(label.strip()):
        return False
    if any(cells.looks_like(cell) not in ("number", "missing") for cell in others):
        return False
    if any(cell.strip() and _sums_up(batches) for cell, batches in zip(row, columns, strict=True)):
        return True
    if SEPARATOR.join(columns[row.index(label)]).split(SEPARATOR).count(label) > 1:
        return False
    raise source.fault(
        line,
        f"{show(label)} looks like a row of sums, but does not add up. Remove the row; or if it "
        f"is a case, put an apostrophe in front: '{label.strip()}",
    )


def _sums_up(batches: list[str]) -> bool:
    """Whether the last cell is the sum or the mean of the others."""
    *above, last = SEPARATOR.join(batches).split(SEPARATOR)
    for mark in ".,":
        if total := numbers.read(last.strip(), mark):
            read = (numbers.read(cell.strip(), mark) for cell in above)
            values = [float(number.value) for number in read if number]
            expected = [sum(values), sum(values) / len(values)] if values else []
            if any(math.isclose(total.value, one, rel_tol=1e-3) for one in expected):
                return True
    return False


def _filled(row: list[str]) -> list[str]:
    return [cell for cell in row if cell.strip()]
