"""Types one column from its distinct cells, and notes any doubts. Every file format uses this."""

import re
from collections.abc import Callable, Collection, Mapping
from datetime import date
from functools import partial
from typing import Any, NamedTuple

from likewise_server.cases.grammar import dates, markers
from likewise_server.cases.meanings import may_be_code
from likewise_server.files.table import Source
from likewise_server.files.values import amounts, cells, columns, doubts
from likewise_server.files.values.columns import CellFormat
from likewise_server.files.values.odd_cells import OddCells, wrong_form

_WHOLE_FLOAT = re.compile(r"\s*((0|[1-9]\d*)\.0)?\s*")
_ZONED = re.compile(r"(.*:\d\d(?: ?[AP]M)?) (?![AP]M)([A-Z]{2,5})( \d{4})?")


class Declared(NamedTuple):
    """What a schema says of a column."""

    form: str | None = None
    unit: str | None = None
    # Whether the schema gives the column a measure. The measure may expect text, so no unit is then
    # guessed.
    has_measure: bool = False


def typed(
    source: Source,
    name: str,
    counts: Mapping[str, int],
    form: str,
    declared: Declared,
    cell_format: CellFormat,
) -> tuple[str, Mapping[str, Any]]:
    """Returns the column's final form and the value of each distinct cell, or raises `OddCells`.

    The form changes from text to number if the cells turn out to be amounts with a unit.
    """
    doubt, is_declared = None, declared.form is not None
    if form == "text" and not any(declared):
        are_amounts, doubt = amounts.are_amounts(name, counts)
        form = "number" if are_amounts else form
    if form == "text":
        values = {c: None if c.strip() in markers.ERRORS else cells.text(c) for c in counts}
        # The server takes such numbers for codes or classes, so they must match those it has.
        if is_declared and (may_be_code(name) or counts.keys() <= {"0.0", "1.0", ""}):
            values |= without_zero_fractions(counts)
    elif form == "number":
        values = amounts.read(
            source, name, counts, cell_format, declared.unit, declared=is_declared
        )
    elif form == "datetime":
        order = columns.date_order(counts, cell_format)
        read = partial(_date, order=order, latest=dates.latest_for(name), declared=is_declared)
        values = _parsed(name, counts, form, read, declared=is_declared)
        if notation := dates.notation_of(counts, order):
            source.notations[name] = notation
    else:
        read = partial(cells.parse, form=form, separator=cell_format.settings.separator)
        values = _parsed(name, counts, form, read, declared=is_declared)
    if doubt := doubt or doubts.about(
        name, counts, form, cell_format.settings, declared=is_declared
    ):
        source.note(*doubt)
    return form, values


def without_zero_fractions(texts: Collection[str]) -> dict[str, str]:
    """Maps 17.0 to 17 if all the cells are such, as pandas writes whole numbers beside a gap."""
    if not all(map(_WHOLE_FLOAT.fullmatch, texts)):
        return {}
    return {cell: cell.strip().removesuffix(".0") for cell in texts if cell.strip()}


def _parsed(
    name: str, texts: Collection[str], form: str, read: Callable[[str], Any], *, declared: bool
) -> dict[str, Any]:
    values, odd = {}, []
    for cell in texts:
        try:
            values[cell] = read(cell)
        except ValueError:
            odd.append(cell)
    if not odd:
        return values
    zoned = form == "datetime" and _ZONED.fullmatch(odd[0].strip())
    if zoned and any(dates.read(zoned[1] + (zoned[3] or ""), order) for order in dates.ORDERS):
        problem = f"but {zoned[2]} names no one time zone. Write an offset such as -06:00 for it."
        raise OddCells(odd[:1], problem)
    raise wrong_form(name, odd, form, declared=declared)


def _date(cell: str, order: str | None, latest: date, *, declared: bool) -> date | None:
    if (cell := cell.strip()) in markers.MISSING:
        return None
    # Without an order, the only dates left open are those like 1/1/2020, where either will do.
    found = (declared and dates.of_number(cell)) or dates.read(cell, order or "dmy", latest)
    if not found:
        raise ValueError(cell)
    return found
