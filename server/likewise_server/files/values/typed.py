"""Types one column from its distinct cells, and notes any doubts. Every file format uses this."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from likewise_server.files.table import Source
from likewise_server.files.values import amounts, columns, doubts
from likewise_server.files.values.columns import CellFormat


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
    """Returns the column's final form and the value of each distinct cell, or raises
    `UnreadableCell`.

    The form changes from text to number if the cells turn out to be amounts with a unit.
    """
    doubt = None
    may_have_units = declared.form == "number" or (form == "text" and not any(declared))
    if declared.unit or (may_have_units and not all(map(_ends_in_digit, counts))):
        unit, values, doubt = amounts.read(name, counts, cell_format, declared.unit)
        if unit:
            source.units[name] = unit
            if doubt:
                source.note(*doubt)
            return "number", values
    is_declared = declared.form is not None
    values = columns.read_cells(name, counts, form, cell_format, declared=is_declared)
    if form == "number" and (currency := amounts.currency_of(counts)):
        source.units[name] = currency
    if doubt := doubt or doubts.about(
        name, counts, form, cell_format.settings, declared=is_declared
    ):
        source.note(*doubt)
    return form, values


def _ends_in_digit(cell: str) -> bool:
    return not cell or cell[-1].isdigit()
