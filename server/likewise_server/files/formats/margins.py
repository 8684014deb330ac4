"""What people put around a table: titles and comments above it, sums and remarks below."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from likewise_server.cases.grammar import markers, numbers, units
from likewise_server.errors import Remedy, show
from likewise_server.files.decoding import count_lines
from likewise_server.files.names import fold
from likewise_server.files.table import SEPARATOR, Source
from likewise_server.files.values import cells

HEAD_ROWS = 100
"""The header must be among this many rows at the start of a file."""

# A quick test of a whole batch, before `cells.TOTAL` is tried on each cell.
_TOTAL_WORD = re.compile("total|totaal|summe|gesamt|итого|合計|合计")
_REMARK = re.compile(r"#\s|(sources?|notes?|quellen?|fuente|fonte|bron)\s?:", re.IGNORECASE)
_UNITS_LABEL = re.compile(r"units?|einheit(en)?|[-./: ymdhs]{8,}", re.IGNORECASE)
_COMPOUND_UNIT = re.compile(r"[/°²³^µ]|^deg(ree)?s?[ _]?\w", re.IGNORECASE)
_ROW_COUNT = re.compile(r"\(\d+ (rows?( affected)?|Zeilen?|lignes?|filas?)\)\s*")
_LONGEST_UNIT = 16
_NEAR_ROWS = 100
_MOST_CLOSING = 12

Row = tuple[int, list[str]]
"""A line's number, and its cells."""


def header_position(source: Source, rows: Sequence[Row]) -> int:
    """The index of the header among a file's first rows. Empty rows must already be left out."""
    if not rows:
        raise source.fault(1, "the file is empty. It needs a row of column names, then cases.")
    lengths = Counter(len(row) for _, row in reversed(rows) if not row[0].startswith("# "))
    length = lengths.most_common(1)[0][0] if lengths else len(rows[0][1])
    width = max(len(_filled(row)) for _, row in rows if len(row) == length)
    # Whether the table has numbers or dates. Only then does a row of text stand out as the header.
    typed = any(cells.looks_like(cell) != "text" for cell in _filled(rows[-1][1]))
    position = _after_preamble(rows, width) if typed else 0
    for this, following in pairwise(rows[position:]):
        if not _is_title(this, following, length, width, typed=typed):
            break
        position += 1
    if position:
        source.note(f"the names are on {source.unit} {rows[position][0]}; all above is left out.")
    return position


def _after_preamble(rows: Sequence[Row], width: int) -> int:
    """The index of a full row of names under short rows and an empty line, as banks write, or 0."""
    for position, ((before, above), (line, row)) in enumerate(pairwise(rows), 1):
        if 2 * len(_filled(above)) > width:
            break
        looks = [*map(cells.looks_like, _filled(row))]
        if line > before + 1 + sum(map(count_lines, above)) and looks == ["text"] * width:
            return position
    return 0


def first_case_position(source: Source, rows: Sequence[Row], names: list[str]) -> int:
    """Which of a file's first rows is the first case, when the user has given the column names.

    Comments and titles are skipped, and so is a header that repeats the given names.
    """
    if not rows:
        raise source.fault(1, "the file is empty.")
    position = 0
    for _, row in rows[:-1]:
        if not (row[0].startswith(("#", "//")) and len(row) != len(names)) and not (
            row[0].startswith("# ") or len(_filled(row)) == 1 == len(row) < len(names)
        ):
            break
        position += 1
    line, row = rows[position]
    if len(row) < len(names) or _filled(row[len(names) :]):
        raise source.fault(
            line,
            f"there are {len(row)} cells, but {len(names)} names.",
            Remedy("Give {columns} one for each."),
        )
    if [*map(fold, row[: len(names)])] == [*map(fold, names)]:
        return position + 1
    if position:
        source.note(f"the cases start on {source.unit} {line}; all above is left out.")
    looks = [[cells.looks_like(cell) for cell in each] for _, each in rows[position : position + 2]]
    if set(looks[0]) == {"text"} and "number" in looks[-1]:
        source.note(f"{source.unit} {line} looks like a header, but is read as a case.")
    return position


def starts_with_remark(source: Source, rows: Sequence[Row], width: int) -> bool:
    """Whether the first row under the header is a line of dashes, or a lone sentence."""
    if rows and _is_rule(rows[0][1]):
        source.note(f"{source.unit} {rows[0][0]} only underlines the names, and is left out.")
        return True
    if len(rows) < 2 or width < 3:
        return False
    (line, (first, *rest)), below = rows[0], [row for _, row in rows[1:]]
    # A spreadsheet pads the row with empty cells. Only its length then tells it from a case.
    lengths = [len(row[0]) for row in below if _filled(row[1:])]
    is_apart = not rest or 2 * max(lengths, default=len(first)) < len(first)
    if is_lone := len(first.split()) > 7 and not _filled(rest) and is_apart:
        source.note(f"{source.unit} {line} ({show(first)}) is no case, and is left out.")
    return is_lone


def _is_rule(row: list[str]) -> bool:
    """Whether the row is drawn with dashes. Cells such as - and -- alone are missing values."""
    return "---" in (joined := "|".join(row)) and not joined.strip("-+:| ")


def units_in(source: Source, rows: Sequence[Row]) -> list[str]:
    """Returns each column's unit if `rows[0]`, the row under the header, is a row of units.

    Otherwise it returns an empty list.
    """
    if len(rows) < 2:
        return []
    (line, row), below = rows[0], [row for _, row in rows[1:]]
    found, is_sure = [], False
    for position, cell in enumerate(map(str.strip, row)):
        unit = cell[1:-1].strip() if cell[:1] + cell[-1:] in ("[]", "()") else cell
        looks = {cells.looks_like(each[position]) for each in below if position < len(each)}
        is_numbers = looks - {"missing"} == {"number"}
        if unit in ("", "-") or (not is_numbers and (unit != cell or _UNITS_LABEL.fullmatch(unit))):
            found.append("")
        elif looks - {"missing"} == {"datetime"} and unit.isalpha() and unit.isupper():
            found.append("")  # A time zone such as UTC, above a column of dates.
        elif is_numbers and len(unit) <= _LONGEST_UNIT and cells.looks_like(unit) == "text":
            found.append(unit)
            is_sure |= unit != cell or units.is_unit(unit) or bool(_COMPOUND_UNIT.search(unit))
        else:
            return []
    if not is_sure:
        return []  # No cell is clearly a unit, so the row is more likely a case with a typo.
    source.note(f"{source.unit} {line} has the columns' units, and is no case.")
    return found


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
    """Whether a row at the table's end is a comment, or a lone cell of prose such as
    "Source: ...".
    """
    filled = _filled(row)
    if width < 2 or len(filled) != 1 or not row[0].strip():
        return False
    is_prose = ": " in row[0] or len(row[0].split()) > 2
    is_marked = row[0].startswith("# ") or _ROW_COUNT.fullmatch(row[0])
    return bool(is_marked) or (line > line_before + 1 and is_prose)


def without_closing_lines(source: Source, rows: Iterable[Row], width: int) -> Iterator[Row]:
    """Leaves out the lines of text that end a report, if an empty line sets them apart.

    `drop_footer` deals with a single such line.
    """
    held: list[Row] = []
    last: Row | None = None
    for this in rows:
        gap = this[0] - last[0] - 1 if last else 0
        is_apart = held or (gap and last and gap > sum(map(count_lines, last[1])))
        if is_apart and width > 2 and len(held) < _MOST_CLOSING and not _filled(this[1][1:]):
            held.append(this)
            continue
        yield from held
        held.clear()
        yield (last := this)
    if held[1:] and any(len(row[0].split()) > 2 for _, row in held):
        line, row = held[0]
        source.note(f"{source.unit} {line} ({show(row[0])}) and all below are left out.")
    else:
        yield from held


def drop_footer(source: Source, columns: list[list[str]]) -> None:
    """Removes remarks and rows of sums from the table's end, and notes similar rows that
    are kept.
    """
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
    _note_total(source, columns[0])
    _note_remark(source, columns)
    if source.lines and _ends_in_bare_sums(columns):
        source.note(
            f"{source.unit} {source.lines[-1][-1]} holds the sums of its columns, but is read as a "
            "case. If it is none, remove it."
        )


def _note_remark(source: Source, columns: list[list[str]]) -> None:
    """Points out the first row that looks like a comment, or like "Source: ..."."""
    for lines, *batches in zip(source.lines, *columns, strict=True):
        first, *others = [batch for batch in batches if batch.strip(SEPARATOR)] or [""]
        if "#" not in first and ": " not in first:
            continue
        split = (batch.split(SEPARATOR) for batch in (first, *others))
        for line, cell, *rest in zip(lines, *split, strict=True):
            is_lone = (cell.startswith("#") or ": " in cell) and rest and not _filled(rest)
            if is_lone or _REMARK.match(cell):
                source.note(
                    f"{source.unit} {line} ({show(cell)}) looks like a remark, but is read as a "
                    "case. If it is none, remove it."
                )
                return


def _ends_in_bare_sums(columns: list[list[str]]) -> bool:
    """Whether the last row has no label, and each of its numbers is the sum of the column above."""
    tails = [SEPARATOR.join(c[-2:]).rsplit(SEPARATOR, _NEAR_ROWS)[-_NEAR_ROWS:] for c in columns]
    filled = [
        at for at, tail in enumerate(tails) if tail and tail[-1].strip() not in markers.MISSING
    ]
    if not filled or len(columns) < 2 or len(tails[0]) < 3:
        return False
    # A sum is at least as large as the sum of the last few rows. That test rules out most tables
    # without reading whole columns.
    for at in filled:
        if not any(abs(last) >= 0.999 * abs(sum(above)) for above, last in _figures(tails[at])):
            return False
    return any(tails[at][-1].strip() != "0" for at in filled) and all(
        _sums_up(columns[at], or_mean=False) for at in filled
    )


def _note_total(source: Source, labels: list[str]) -> None:
    for lines, batch in zip(source.lines, labels, strict=True):
        if _TOTAL_WORD.search(batch.lower()):
            for line, cell in zip(lines, batch.split(SEPARATOR), strict=True):
                if cells.TOTAL.fullmatch(cell.strip()):
                    source.note(f"{source.unit} {line} ({show(cell)}) is read as a case.")
                    return


def _is_sums(source: Source, line: int, row: list[str], columns: list[list[str]]) -> bool:
    if not (label := cells.label_of_sums(row)):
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


def _sums_up(batches: list[str], *, or_mean: bool = True) -> bool:
    """Whether the last cell is the sum, or the mean, of the others."""
    return any(
        math.isclose(last, sum(above) / divisor, rel_tol=1e-3)
        for above, last in _figures(SEPARATOR.join(batches).split(SEPARATOR))
        for divisor in (1, len(above) if or_mean else 1)
    )


def _figures(texts: list[str]) -> Iterator[tuple[list[float], float]]:
    """For each decimal mark that can read the last cell, yields the numbers above and
    that number.
    """
    for mark in ".,":
        if last := numbers.read(texts[-1].strip(), mark):
            read = (numbers.read(cell.strip(), mark) for cell in texts[:-1])
            if above := [float(number.value) for number in read if number]:
                yield above, last.value


def _filled(row: list[str]) -> list[str]:
    return [cell for cell in row if cell.strip()]
