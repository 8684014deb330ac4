"""From a whole column of cells to typed values. Every format's text is typed here."""

import difflib
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from likewise_server.errors import InvalidArgument, Remedy, show
from likewise_server.files.settings import Settings
from likewise_server.files.table import Source, Values
from likewise_server.files.values import cells, dates, numbers
from likewise_server.files.values.missing import missing_remedy

STRAY_SHARE = 0.2
"""If at most this share of a column's cells differ from its main form, they are reported as typos.

With more, the column is read as text.
"""

SAMPLED_CELLS = 300
"""How many of each column's first cells are used to infer how the file writes numbers and dates."""

_POINTED = re.compile(r"-?\d+\.\d+")
_GROUPED = re.compile(r"\s*[-+]?[1-9]\d{0,2}\.\d{3}\s*")
_UNIT_SIGN = re.compile(r"[^-+\d.eE%\s]")


@dataclass(frozen=True)
class CellFormat:
    """How a file writes numbers and dates: as the user says, or else as the file suggests."""

    settings: Settings
    decimal: str | None = "."
    date_order: str | None = None
    # Whether 1.234 is read with a decimal point when `decimal` is unknown.
    plain_points: bool = False
    # True for a workbook, whose numeric cells are converted to text with decimal points.
    stored_points: bool = False
    assumed: bool = False  # True if `decimal` is only a default, which no cell has confirmed.
    # The cells that a workbook stores as text although they start like decimal numbers.
    written: frozenset[str] = frozenset()


class UnreadableCell(Exception):
    """A cell that cannot be read with certainty. `problem` continues the message "price
    is CELL, ".
    """

    def __init__(self, cell: object, problem: str, remedy: Remedy | None = None) -> None:
        super().__init__(problem)
        self.cell, self.remedy = cell, remedy

    def located(self, source: Source, name: str, batches: Sequence[Values]) -> InvalidArgument:
        """The error for the user, which names the first line that has this cell in the column."""
        line = next(
            line
            for line, value in source.with_lines(batches)
            if type(value) is type(self.cell) and value == self.cell
        )
        return source.fault(line, f"{name} is {show(self.cell)}, {self}", self.remedy)


def proven(only: Callable[[str], str | None], texts: Iterable[str]) -> Counter[str]:
    """Counts the cells that prove each decimal mark or date order. `only` says what a
    cell proves.
    """
    return Counter(filter(None, (only(text.strip()) for text in texts)))


def guess_form(counts: Mapping[str, int], typed: Mapping[str, int] | None = None) -> str:
    """Guesses a column's form.

    `counts` says how often each text cell occurs. `typed` counts, by form, the values that already
    have a type, such as JSON's numbers.
    """
    looks = Counter(typed or {})
    most = looks.total() + sum(counts.values())
    for cell, count in counts.items():
        looks[cells.looks_like(cell)] += count
        if looks["code"] or 2 * looks["text"] > most:
            return "text"
    del looks["missing"]
    if not looks.total():
        return "text"
    [(form, count)] = looks.most_common(1)
    strays = looks.total() - count
    if form == "boolean" and strays and not typed and not any(map(_is_misspelt_boolean, counts)):
        return "text"  # A column such as yes, no and maybe holds categories.
    allowed = 0 if form == "json" else max(1, STRAY_SHARE * looks.total())
    return form if strays <= allowed and strays < count else "text"


def cell_format_of(
    settings: Settings, samples: Iterable[list[str]], delimiter: str | None
) -> CellFormat:
    """Infers the decimal mark and the date order from a sample of each column and from the
    delimiter.

    `delimiter` is None for a workbook.
    """
    marks: Counter[str] = Counter()
    orders: Counter[str] = Counter()
    for sample in map(Counter, samples):
        form = guess_form(sample)
        marks += proven(numbers.only_mark, sample if form == "number" else ())
        slashed = (cell for cell in sample if "." not in cell[:3] and form == "datetime")
        orders += proven(dates.only_order, slashed)
    decimal = next(iter(marks)) if len(marks) == 1 else None
    if assumed := not marks and delimiter == ",":
        decimal = "."
    elif decimal == "," and delimiter in (",", None):
        decimal = None
    order = next(iter(orders)) if len(orders) == 1 else None
    is_workbook = delimiter is None
    plain_points = is_workbook or (delimiter != ";" and "," not in marks)
    return CellFormat(
        settings, settings.decimal or decimal, order, plain_points, is_workbook, assumed
    )


def read_cells(
    name: str, texts: Iterable[str], form: str, cell_format: CellFormat, *, declared: bool
) -> dict[str, Any]:
    """The value of each distinct cell. The first that cannot be read raises UnreadableCell."""
    if form == "text":
        return {cell: None if cell.strip() in cells.ERRORS else cells.text(cell) for cell in texts}
    texts = list(texts)
    decimal = decimal_mark(texts, cell_format) if form == "number" else "."
    order = _date_order(texts, cell_format) if form == "datetime" else None
    values, separator = {}, cell_format.settings.separator
    for cell in texts:
        try:
            serial = declared and form == "datetime" and dates.of_serial(cell.strip())
            values[cell] = serial or cells.parse(cell, form, decimal, order, separator)
        except ValueError:
            raise wrong_form(name, cell, form, declared=declared, decimal=decimal) from None
    if form != "number":
        return values
    _refuse_mixed_units(values, decimal)
    return as_one_kind(values)


def as_one_kind(values: dict[str, Any]) -> dict[str, Any]:
    """Converts a column's integers to floats if it also has floats, unless that would round an
    integer.
    """
    wholes = [cell for cell, value in values.items() if type(value) is int]
    if float in map(type, values.values()) and all(abs(values[cell]) < 2**53 for cell in wholes):
        values |= {cell: float(values[cell]) for cell in wholes}
    return values


def wrong_form(
    name: str, value: object, form: str, *, declared: bool, decimal: str = "."
) -> UnreadableCell:
    """Makes the error for a cell that does not have its column's form."""
    lead = (
        "Fix the cell, change the attribute's type, or give"
        if declared
        else "Fix the cell, or set {name}: category under attributes in {schema}. If it stands for "
        "no value, give"
    )
    remedy = missing_remedy(lead, name, value)
    return UnreadableCell(value, f"but the column holds {cells.described(form, decimal)}.", remedy)


def _is_misspelt_boolean(cell: str) -> bool:
    word = cell.strip().lower()
    is_stray = cells.looks_like(cell) not in ("boolean", "missing")
    return is_stray and bool(difflib.get_close_matches(word, cells.BOOLEANS, 1, 0.65))


def decimal_mark(texts: list[str], cell_format: CellFormat) -> str:
    if cell_format.settings.decimal:
        return cell_format.settings.decimal
    marked = [cell for cell in texts if "." in cell or "," in cell]
    # A workbook's real numbers do not show which mark its text cells use. So a text cell such as
    # 1.234 is ambiguous unless another text cell settles it.
    if not proven(numbers.only_mark, cell_format.written):
        for cell in filter(_GROUPED.fullmatch, sorted(cell_format.written.intersection(marked))):
            raise _ambiguous(cell)
    is_sure = cell_format.decimal == "." and not (
        cell_format.assumed and _UNIT_SIGN.search("".join(marked))
    )
    if is_sure and not any("," in cell or cell.count(".") > 1 for cell in marked):
        return "."
    if votes := proven(numbers.only_mark, marked):
        mark = votes.most_common(1)[0][0]
        if mark == "," and cell_format.stored_points:
            for cell in filter(_POINTED.fullmatch, marked):
                raise UnreadableCell(
                    cell, "but other cells have a decimal comma.", Remedy("Give {decimal} comma.")
                )
        return mark
    if cell_format.decimal and not cell_format.assumed:
        return cell_format.decimal
    for cell in marked:
        point, comma = (numbers.read(cell.strip(), mark) for mark in ".,")
        if point and comma and not _suggests_point(cell.strip(), point.unit, cell_format):
            raise _ambiguous(cell)
    return "."


def _ambiguous(cell: str) -> UnreadableCell:
    point, comma = (numbers.read(cell.strip(), mark) for mark in ".,")
    return UnreadableCell(
        cell,
        f"which is {point and point.value} with a decimal point and {comma and comma.value} with a "
        "decimal comma.",
        Remedy("Say which with {decimal} point or {decimal} comma."),
    )


def _suggests_point(cell: str, unit: str, cell_format: CellFormat) -> bool:
    """Whether to use a decimal point for a cell, such as 1.234 or 1,234, that both marks can read.

    Money seldom has three decimals, so €1.234 does not suggest a point. A leading currency, as in
    $1,234, suggests English notation.
    """
    is_money = unit not in ("", "%")
    if "," in cell:
        return cell_format.assumed and not (is_money and cell.rstrip("-)").endswith(unit))
    return cell_format.plain_points and not is_money


def _date_order(texts: list[str], cell_format: CellFormat) -> str | None:
    if cell_format.settings.date_order:
        return cell_format.settings.date_order
    unsure = [c for c in texts if not dates.ISO.fullmatch(c) and dates.is_open(c.strip())]
    if votes := proven(dates.only_order, unsure):
        return votes.most_common(1)[0][0]
    unsure = [cell for cell in unsure if not dates.read(cell.strip(), None)]
    if not unsure or cell_format.date_order:
        return cell_format.date_order if unsure else None
    for cell in unsure:
        if dates.read(cell.strip(), "dmy") != dates.read(cell.strip(), "mdy"):
            raise UnreadableCell(
                cell,
                "and nothing in the file tells whether the day or the month comes first.",
                Remedy("Say which with {date_order} dmy or {date_order} mdy."),
            )
    return "dmy"  # Every date reads the same in both orders, so either will do.


def _refuse_mixed_units(values: Mapping[str, Any], decimal: str) -> None:
    """Refuses a column that mixes currencies, or percentages with bare numbers such as 0.27.

    Bare numbers are allowed among amounts of a single currency.
    """
    if all(cell[-1].isdigit() and cell[0].isdigit() for cell, value in values.items() if value):
        return
    first: dict[str, str] = {}
    for cell, value in values.items():
        if value and (number := numbers.read(cell.strip(), decimal)):
            first.setdefault(number.unit, cell)
    units = [unit for unit in first if unit or "%" in first]
    if len(units) > 1:
        raise UnreadableCell(
            first[units[1]],
            f"but an earlier cell is {show(first[units[0]])}. Write the column in one unit.",
        )
