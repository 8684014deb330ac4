"""What a whole column of cells holds, and how its file writes numbers and dates."""

import difflib
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace

from likewise_server.cases.grammar import amounts, dates, markers
from likewise_server.cases.meanings import may_be_code, only_look_like_dates
from likewise_server.errors import Remedy
from likewise_server.files.settings import Settings
from likewise_server.files.values import cells
from likewise_server.files.values.odd_cells import OddCells

STRAY_SHARE = 0.2
"""If at most this share of a column's cells differ from its main form, they are reported as typos.

With more, the column is read as text.
"""

SAMPLED_CELLS = 300
"""How many of each column's first cells are used to infer how the file writes numbers and dates."""

TEXT_MARK = " "
"""A workbook's text cell that has a decimal mark ends in this, which tells it from a number."""

VERSION_NAME = re.compile(r"(?<![a-z])version", re.IGNORECASE)
_UNIT_SIGN = re.compile(r"[^-+\d.eE%\s]")
# A class such as 1B or A2. I and O are more likely mistyped digits, and K and M multipliers.
_CLASS = re.compile(r"\d{1,3}[A-HJLNP-Z]?|[A-HJLNP-Z]\d{1,2}")


@dataclass(frozen=True)
class CellFormat:
    """How a file writes numbers and dates: as the user says, or else as the file suggests."""

    settings: Settings
    decimal: str | None = "."
    date_order: str | None = None
    # Whether 1.234 is read with a decimal point when `decimal` is unknown.
    plain_points: bool = False
    # A workbook's numbers have decimal points, so `decimal` is only that of its text cells.
    is_workbook: bool = False
    assumed: bool = False  # True if `decimal` is only a default, which no cell has confirmed.

    def is_stored_number(self, cell: str) -> bool:
        return self.is_workbook and not cell.endswith(TEXT_MARK)

    def under(self, notation: str | None) -> "CellFormat":
        """The format of a column whose notation in the schema settles what the file leaves open."""
        if notation not in amounts.MARKS:
            order = "ymd" if notation == "ymd" else self.date_order or notation
            return replace(self, date_order=order)
        if self.assumed and notation == "comma":
            # This may be an export, which has points whatever the notation is, so neither is sure.
            return replace(self, decimal=None, plain_points=False, assumed=False)
        return replace(self, decimal=self.decimal or amounts.MARKS[notation], assumed=False)


def guess_form(
    counts: Mapping[str, int], typed: Mapping[str, int] | None = None, name: str = ""
) -> str:
    """Guesses the form of the column `name`.

    `counts` says how often each text cell occurs. `typed` counts, by form, the values that already
    have a type, such as JSON's numbers.
    """
    filled = (cell for cell in map(str.strip, counts) if cell not in markers.MISSING)
    if not typed and len(counts) < len(markers.MISSING) and {*filled} in ({"t", "f"}, {"T", "F"}):
        return "boolean"  # PostgreSQL and R write these.
    looks = Counter(typed or {})
    most = looks.total() + sum(counts.values())
    for cell, count in counts.items():
        looks["zero" if amounts.is_zero_rooms(cell, name) else cells.looks_like(cell)] += count
        if looks["code"] or 2 * looks["text"] > most:
            return "text"
    del looks["missing"]
    if zeros := looks.pop("zero", 0):
        looks["number" if looks["number"] else "text"] += zeros
    if looks["labels"]:
        # Single words in braces, such as GUIDs, are no lists.
        is_list = looks["json"] or any("," in cell or "'" in cell for cell in counts)
        return "labels" if is_list and {*looks} <= {"labels", "json"} else "text"
    if not looks.total():
        return "text"
    [(form, count)] = looks.most_common(1)
    strays = looks.total() - count
    if form == "boolean" and strays and not typed and not any(map(_is_misspelt_boolean, counts)):
        return "text"  # A column such as yes, no and maybe holds categories.
    if form == "number" and _are_labels(name, counts, has_strays=bool(strays), is_text=not typed):
        return "text"
    if form == "datetime" and not typed and only_look_like_dates(name, counts):
        return "text"
    allowed = 0 if form == "json" else max(1, STRAY_SHARE * looks.total())
    return form if strays <= allowed and strays < count else "text"


def _are_labels(name: str, texts: Iterable[str], *, has_strays: bool, is_text: bool) -> bool:
    """Whether a column of mostly numbers holds labels: 1B, 98103-1234, or the version 3.10."""
    filled = (cell for cell in map(str.strip, texts) if cell not in markers.MISSING)
    if VERSION_NAME.search(name):
        return any("." in cell for cell in filled)
    if has_strays and may_be_code(name):
        return all(any(map(str.isdigit, cell)) for cell in filled)
    return has_strays and is_text and all(map(_CLASS.fullmatch, filled))


def _is_misspelt_boolean(cell: str) -> bool:
    word = cell.strip().lower()
    is_stray = cells.looks_like(cell) not in ("boolean", "missing")
    return is_stray and bool(
        difflib.get_close_matches(word, ["true", "false", "yes", "no"], 1, 0.65)
    )


def cell_format_of(
    settings: Settings, samples: Iterable[list[str]], delimiter: str | None
) -> CellFormat:
    """Infers the decimal mark and the date order from a sample of each column and from the
    delimiter.

    `delimiter` is None for a workbook.
    """
    marks: Counter[str] = Counter()
    orders: Counter[str] = Counter()
    # Where dates are written 31.12.2020, 215.000 is mostly a whole number.
    has_dotted_dates = False
    for sample in map(Counter, samples):
        form = guess_form(sample)
        if form == "number":
            marks += amounts.proven_marks(c for c in sample if delimiter or c.endswith(TEXT_MARK))
        elif form == "datetime":
            orders += dates.proven_orders(cell for cell in sample if "." not in cell[:3])
            has_dotted_dates |= any("." in cell[:3] and cell[:1].isdigit() for cell in sample)
    decimal = next(iter(marks)) if len(marks) == 1 else None
    if assumed := not marks and delimiter == "," and not has_dotted_dates:
        decimal = "."
    elif decimal == "," and delimiter == ",":
        decimal = None
    order = next(iter(orders)) if len(orders) == 1 else None
    plain_points = delimiter not in (";", None) and "," not in marks and not has_dotted_dates
    return CellFormat(
        settings, settings.decimal or decimal, order, plain_points, delimiter is None, assumed
    )


def decimal_mark(texts: Iterable[str], cell_format: CellFormat) -> str:
    """The decimal mark of a column of numbers. Raises `OddCells` if nothing settles it."""
    if cell_format.settings.decimal:
        return cell_format.settings.decimal
    marked = [cell for cell in texts if "." in cell or "," in cell]
    marked = [cell for cell in marked if not cell_format.is_stored_number(cell)]
    is_sure = cell_format.decimal == "." and not (
        cell_format.assumed and _UNIT_SIGN.search("".join(marked))
    )
    if is_sure and not any("," in cell or cell.count(".") > 1 for cell in marked):
        return "."
    if votes := amounts.proven_marks(marked):
        return votes.most_common(1)[0][0]
    if cell_format.decimal and not cell_format.assumed:
        return cell_format.decimal
    for cell in filter(amounts.marks_of, marked):
        may_be_english = cell_format.assumed if "," in cell else cell_format.plain_points
        if not (may_be_english and amounts.suggests_point(cell)):
            point, comma = (amounts.read(cell, mark) for mark in ".,")
            raise OddCells(
                [cell],
                f"which is {point and point.value} with a decimal point and "
                f"{comma and comma.value} with a decimal comma.",
                Remedy("Say which with {decimal} point or {decimal} comma."),
            )
    return "."


def date_order(texts: Collection[str], cell_format: CellFormat) -> str | None:
    """The order of a column of dates, if it needs one. Raises `OddCells` if nothing settles it."""
    if cell_format.settings.date_order or cell_format.date_order == "ymd":
        return cell_format.settings.date_order or "ymd"
    unsure = [cell for cell in texts if dates.is_open(cell.strip())]
    if votes := dates.proven_orders(unsure):
        return votes.most_common(1)[0][0]
    unsure = [cell for cell in unsure if not dates.read(cell.strip(), None)]
    if not unsure or cell_format.date_order:
        return cell_format.date_order if unsure else None
    for cell in unsure:
        if dates.read(cell.strip(), "dmy") != dates.read(cell.strip(), "mdy"):
            raise OddCells(
                [cell],
                "and nothing in the file tells whether the day or the month comes first.",
                Remedy("Say which with {date_order} dmy or {date_order} mdy."),
            )
    return None  # Every date reads the same in both orders.
