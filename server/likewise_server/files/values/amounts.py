"""Columns of numbers with units: 8GB, 1,37 kg, $12."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from likewise_server.cases import units
from likewise_server.errors import Message, Remedy, listing, show
from likewise_server.files.values import cells, columns, numbers
from likewise_server.files.values.columns import STRAY_SHARE, CellFormat, UnreadableCell
from likewise_server.files.values.missing import missing_remedy


class Amounts(NamedTuple):
    """The result of reading a column as numbers with a unit.

    If `unit` is None, the column does not hold such numbers, and `doubt` may have a note that says
    why.
    """

    unit: str | None = None
    values: Mapping[str, Any] = {}  # The number for each distinct cell.
    doubt: Message | None = None


def read(
    name: str, counts: Mapping[str, int], cell_format: CellFormat, unit: str | None
) -> Amounts:
    """Reads a column as numbers with a unit. `counts` says how often each distinct cell occurs.

    If `unit` is given, every cell must convert to it. Otherwise the cells' commonest unit is used,
    provided that they all convert to it.
    """
    parts: dict[str, tuple[str, str]] = {}
    others, most_others = Counter[str](), sum(counts.values()) / 2
    for cell, count in counts.items():
        if found := _split(cell):
            parts[cell] = found
        elif cell.strip() not in cells.MISSING:
            others[cell] = count
            if (most_others := most_others - count) < 0 and not unit:
                return Amounts()
    named = Counter[str]()
    for cell, (_, own) in parts.items():
        named[own] += counts[cell]
    # Accept two kinds of cell that did not split: a bare 0, and a missing amount such as "null kg"
    # or "kg".
    for cell in list(others):
        rest = next(
            (cell.strip().removesuffix(own) for own in named if cell.strip().endswith(own)), cell
        )
        if cell.strip() == "0" or rest.strip() in cells.MISSING:
            parts[cell] = rest.strip(), ""
            del others[cell]
    if not unit and (others or not (unit := units.shared(named))):
        return Amounts(doubt=_why_not(name, named, others))
    _refuse_other_currency(others, unit)
    parts |= {cell: (cell, "") for cell in others}
    values = _values(name, counts, parts, cell_format, unit)
    if "%" in named:
        _refuse_shares_among_percentages({cell: values[cell] for cell in others})
    return Amounts(unit, values, _conversions(name, named, unit))


def currency_of(texts: Iterable[str]) -> str | None:
    """The first currency or percent sign in the cells of a column of numbers, or None."""
    marked = (cell.strip() for cell in texts if not (cell[:1].isdigit() and cell[-1].isdigit()))
    found = (numbers.read(cell, ".") or numbers.read(cell, ",") for cell in marked)
    return next((number.unit for number in found if number and number.unit), None)


def _split(cell: str) -> tuple[str, str] | None:
    """Splits a cell into its amount and unit.

    Money is excluded, since the m in $1.5m is not metres.
    """
    parts = units.split(cell)
    is_number = parts and cells.looks_like(parts[0]) == "number" and not currency_of([parts[0]])
    return parts if is_number else None


def _refuse_other_currency(texts: Iterable[str], unit: str) -> None:
    for cell in texts if units.is_unit(unit) else ():
        if (currency := currency_of([cell])) and not numbers.may_be_one_currency(currency, unit):
            raise _in_other_unit(cell, unit)


def _refuse_shares_among_percentages(bare: Mapping[str, Any]) -> None:
    """Refuses a number up to 1 that has no % in a column of percentages.

    It may be a share: a workbook's cell that has lost its format gives 0.4 for 40%.
    """
    for cell, value in bare.items():
        if value and abs(value) <= 1:
            raise UnreadableCell(
                cell, "but other cells have %, so it may be a share or a percentage. Give it % too."
            )


def _in_other_unit(cell: str, unit: str) -> UnreadableCell:
    return UnreadableCell(cell, f"but the column is in {show(unit)}. Mend the cell.")


def _values(
    name: str,
    counts: Mapping[str, int],
    parts: Mapping[str, tuple[str, str]],
    cell_format: CellFormat,
    unit: str,
) -> dict[str, Any]:
    if cell_format.written:
        written = {parts[cell][0] for cell in cell_format.written if cell in parts}
        cell_format = replace(cell_format, written=cell_format.written | written)
    bare = [amount for amount, _ in parts.values()]
    try:
        amounts = columns.read_cells(name, bare, "number", cell_format, declared=True)
    except UnreadableCell as unreadable:
        unreadable.cell = next(cell for cell in parts if parts[cell][0] == unreadable.cell)
        raise
    values: dict[str, Any] = dict.fromkeys(counts)
    for cell, (amount, own) in parts.items():
        if amounts[amount] is not None:
            values[cell] = units.converted(amounts[amount], own or unit, unit)
            if values[cell] is None:
                raise _in_other_unit(cell, unit)
    return columns.as_one_kind(values)


def _conversions(name: str, named: Mapping[str, int], unit: str) -> Message | None:
    factors = {own: units.converted(1, own, unit) for own in named}
    told = [
        f"1 {own} as {factor:g} {unit}"
        for own, factor in factors.items()
        if factor not in (1, None)
    ]
    return Message(f"{name} is converted to {unit}, with {', '.join(told)}.") if told else None


def _why_not(name: str, named: Counter[str], others: Counter[str]) -> Message | None:
    """A note on why a column that looks like amounts is read as text.

    There is no note if many different words follow the numbers, as in street addresses.
    """
    if not named or not (len(named) <= 2 or all(map(units.is_unit, named))):
        return None
    [(unit, _)] = named.most_common(1)
    if not any(map(units.is_unit, named)):
        if others or not all(units.converted(1, word, unit) for word in named):
            return None
        return Message(
            f"{name} is read as text, since {show(unit)} is no known unit.",
            Remedy(
                "If it is one, set {name}: {unit} under units in {schema}.", name=name, unit=unit
            ),
        )
    if not units.shared(named):
        return Message(
            f"{name} is read as categories, since its units do not convert: {listing(named)}.",
            Remedy("To compare it as numbers, write it in one unit."),
        )
    if others.total() > max(1, 2 * STRAY_SHARE * named.total()):
        return None
    cell = next(iter(others)).strip()
    return Message(
        f"{name} is read as categories, not numbers in {unit}, because of cells such as "
        f"{show(cell)}.",
        Remedy(
            "Give it its unit, or set {name}: {unit} under units in {schema}.", name=name, unit=unit
        )
        if cells.looks_like(cell) == "number"
        else missing_remedy("If it stands for no value, give", name, cell),
    )
