"""Columns of numbers, bare or with units: 1,234.5, 8GB, 1,37 kg, $12."""

from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any

from likewise_server.cases.grammar import amounts, markers, units
from likewise_server.cases.grammar.numbers import Number
from likewise_server.errors import Message, Remedy, listing, show
from likewise_server.files.table import Source
from likewise_server.files.values import cells, columns
from likewise_server.files.values.columns import STRAY_SHARE, CellFormat
from likewise_server.files.values.missing import missing_remedy
from likewise_server.files.values.odd_cells import OddCells, wrong_form

_FEWEST_BESIDE_WORDS = 10


def are_amounts(name: str, counts: Mapping[str, int]) -> tuple[bool, Message | None]:
    """Whether a column that is not mostly bare numbers holds amounts, and if not, a note on why."""
    filled = {cell: count for cell, count in counts.items() if cell.strip() not in markers.MISSING}
    named, others = amounts.units_in(filled)
    bare = [cell for cell in filled if amounts.unit_of(cell) == ""] if named.pop("", 0) else []
    unit = units.shared(named, name)
    if not named:
        return False, None
    words = _stray_words(others, named)
    odd = [cell for cell in bare if cell.strip() != "0"] + [
        cell
        for cell in others
        if not (
            cell in words or _lacks_amount(cell, named) or amounts.is_zero_rooms(cell, name, unit)
        )
    ]
    if unit and units.may_not_be_metres(name, unit, filled):
        return False, Message(
            f"{name} is read as categories, since its m may be metres, minutes or millions.",
            Remedy("Set {name}: m or {name}: min under units in {schema}.", name=name),
        )
    if unit and not odd:
        return True, None
    return False, _why_not(name, named, Counter({cell: counts[cell] for cell in odd}))


def read(
    source: Source,
    name: str,
    counts: Mapping[str, int],
    cell_format: CellFormat,
    unit: str | None,
    *,
    declared: bool,
) -> dict[str, Any]:
    """Reads a column as numbers, and records its unit and notation. `counts` has its cells.

    If `unit` is given, every cell must convert to it. Otherwise the cells' commonest unit is used.
    """
    filled = [cell for cell in counts if cell.strip() not in markers.MISSING]
    mark = columns.decimal_mark(filled, cell_format)
    found: dict[str, Number] = {}
    named, others = Counter[str](), Counter[str]()
    for cell in filled:
        if number := amounts.read(cell, "." if cell_format.is_stored_number(cell) else mark, unit):
            found[cell] = number
            named[number.unit] += counts[cell]
        else:
            others[cell] = counts[cell]
    del named[""]
    bare = [cell for cell, number in found.items() if number.value and not number.unit]
    if not unit and (not bare or all(map(_is_sign, named))):
        unit = units.shared(named, name)
        if not unit or (unit == "%" and bare):
            _refuse_mixed_signs(found)
    zeros = [cell for cell in others if amounts.is_zero_rooms(cell, name, unit)]
    words = [cell for cell in _stray_words(others, named) if unit and cell not in zeros]
    odd = {c for c in others if not (c in zeros or c in words or _lacks_amount(c, named))}
    values = {cell: amounts.in_unit(number, unit) for cell, number in found.items()}
    unfit = [cell for cell, value in values.items() if value is None]
    if odd or (unfit and not unit):
        odd.update(unfit)
        raise wrong_form(
            name, [c for c in filled if c in odd], "number", declared=declared, decimal=mark
        )
    if unfit:
        raise OddCells(unfit, f"but the column is in {show(unit)}. Mend the cell.")
    # A workbook's cell that has lost its format gives 0.4 for 40%.
    if "%" in named and (shares := [cell for cell in bare if abs(found[cell].value) <= 1]):
        problem = "but other cells have %, so it may be a share or a percentage. Give it % too."
        raise OddCells(shares, problem)
    if unit:
        source.units[name] = unit
        _note_conversions(source, name, named, unit)
    spelled = (cell for cell in found if not cell_format.is_stored_number(cell))
    if notation := amounts.notation_of(spelled, mark):
        source.notations[name] = notation
    if zeros:
        source.note(f"{name} has {show(zeros[0].strip())}, which is read as 0.")
    if words:
        source.note(
            f"{name} is read as numbers, and {listing(map(str.strip, words))} as missing.",
            Remedy("To keep words, set {name}: category under attributes in {schema}.", name=name),
        )
    return _as_one_kind(dict.fromkeys(counts) | values | dict.fromkeys(zeros, 0))


def _is_sign(unit: str) -> bool:
    return unit == "%" or units.is_currency(unit)


def _lacks_amount(cell: str, named: Collection[str]) -> bool:
    """Whether the cell is a unit with a missing amount, such as "null kg" or "kg"."""
    return any(cell.strip().removesuffix(unit).strip() in markers.MISSING for unit in named)


def _stray_words(others: Counter[str], named: Counter[str]) -> list[str]:
    """The few cells without a digit, such as "Loft", among many amounts that all name a unit."""
    are_few = max(_FEWEST_BESIDE_WORDS, others.total() / STRAY_SHARE) <= named.total()
    if not are_few or any(map(_is_sign, named)):
        return []
    words = (cell for cell in others if not any(map(str.isdigit, cell)))
    return [cell for cell in words if not _lacks_amount(cell, named)]


def _as_one_kind(values: dict[str, Any]) -> dict[str, Any]:
    """Converts a column's integers to floats if it also has floats, unless that would round an
    integer.
    """
    wholes = [cell for cell, value in values.items() if type(value) is int]
    if float in map(type, values.values()) and all(abs(values[cell]) < 2**53 for cell in wholes):
        values |= {cell: float(values[cell]) for cell in wholes}
    return values


def _refuse_mixed_signs(found: Mapping[str, Number]) -> None:
    """Refuses a column that mixes currencies, or percentages with bare numbers such as 0.27."""
    first: dict[str, str] = {}
    for cell, number in found.items():
        if number.value or number.unit:
            first.setdefault(number.unit, cell)
    mixed = [cell for unit, cell in first.items() if _is_sign(unit) or (not unit and "%" in first)]
    if mixed[1:]:
        problem = f"but an earlier cell is {show(mixed[0])}. Write the column in one unit."
        raise OddCells(mixed[1:], problem)


def _note_conversions(source: Source, name: str, named: Collection[str], unit: str) -> None:
    factors = {own: units.converted(1, own, unit) for own in named}
    told = [
        f"1 {own} as {factor:g} {unit}"
        for own, factor in factors.items()
        if factor not in (1, None) or (own == "m" != unit)
    ]
    if told:
        source.note(f"{name} is converted to {unit}, with {', '.join(told)}.")


def _why_not(name: str, named: Counter[str], others: Counter[str]) -> Message | None:
    """A note on why a column that looks like amounts is read as text.

    There is no note if many different words follow the numbers, as in street addresses.
    """
    if not (len(named) <= 2 or all(map(units.is_unit, named))):
        return None
    [(unit, _)] = named.most_common(1)
    if not any(map(units.is_unit, named)):
        # A word with a capital is more likely a name, as in 12 Broadway.
        if others or unit.istitle() or not all(units.converted(1, word, unit) for word in named):
            return None
        return Message(
            f"{name} is read as text, since {show(unit)} is no known unit.",
            Remedy(
                "If it is one, set {name}: {unit} under units in {schema}.", name=name, unit=unit
            ),
        )
    if not units.shared(named, name):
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
