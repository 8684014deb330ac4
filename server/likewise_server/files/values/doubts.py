"""Notes on columns that were read in one way, but may have been meant in another."""

import re
from collections.abc import Collection, Iterable, Mapping
from itertools import islice

from likewise_server.errors import Message, Remedy, show
from likewise_server.files.settings import Settings
from likewise_server.files.table import SEPARATOR
from likewise_server.files.values import cells, dates

_FEW_LABELS = 200
_MEASURED = re.compile(r"-?\d+([.,]\d+)? [^\d\s]{1,5}")
_BARE_EXPONENT = re.compile(r"(?<![^\0 ])\d+[eE]\d+(?![^\0 ])")


def about(
    name: str, counts: Mapping[str, int], form: str, settings: Settings, *, declared: bool
) -> Message | None:
    """The doubt, if any, about reading these cells in this form."""
    if form == "datetime" and not settings.date_order:
        return _about_dates(name, counts)
    if form == "number" and not declared:
        return about_numbers(name, [SEPARATOR.join(counts)])
    if form == "text" and not declared:
        return _about_spellings(name, counts) or _about_digits(name, counts)
    return None


def about_numbers(name: str, batches: Iterable[str]) -> Message | None:
    """For batches of joined cells. Programs write 1.2e+04, so 12E3 may be a code."""
    for batch in batches:
        if ("e" in batch or "E" in batch) and (code := _BARE_EXPONENT.search(batch)):
            return Message(
                f"{name} has {show(code[0])}, which is read as the number {float(code[0]):g}.",
                Remedy(
                    "If it is a code, set {name}: category under attributes in {schema}.", name=name
                ),
            )
    return None


def _about_dates(name: str, texts: Collection[str]) -> Message | None:
    example = None
    for cell in map(str.strip, texts):
        if cell in cells.MISSING:
            continue
        if not dates.is_open(cell) or not (year_first := dates.read(cell, "ymd")):
            return None
        if year_first != dates.read(cell, "dmy"):
            example = example or cell
    if not example:
        return None
    return Message(
        f"{name} has dates such as {show(example)}, which are read with the year last.",
        Remedy("If it comes first, give {date_order} ymd."),
    )


def _about_spellings(name: str, texts: Collection[str]) -> Message | None:
    spellings: dict[str, str] = {}
    for cell in filter(None, map(cells.text, texts if len(texts) <= _FEW_LABELS else ())):
        if (twin := spellings.setdefault(cell.casefold(), cell)) != cell:
            return Message(
                f"{name} has both {show(twin)} and {show(cell)}, which count as different."
            )
    return None


def _about_digits(name: str, counts: Mapping[str, int]) -> Message | None:
    """A column of text is doubtful if most of its cells, or of its distinct ones, are numbers."""
    looks = {cell: cells.looks_like(cell) for cell in islice(counts, _FEW_LABELS)}
    present = [cell for cell, look in looks.items() if look != "missing"]
    if all(map(str.isdigit, present)) and len(set(map(len, present))) == 1:
        return None  # digits of one width are codes, such as postcodes
    numeric = [c for c in present if looks[c] == "number" or _MEASURED.fullmatch(c.strip())]
    is_frequent = 2 * sum(counts[c] for c in numeric) > sum(counts[c] for c in present)
    if not is_frequent and 2 * len(numeric) <= len(present):
        return None
    odd = next((c for c in counts if cells.looks_like(c) not in ("number", "missing")), None)
    if not odd:
        return None
    return Message(
        f"{name} is read as categories, not numbers, because of cells such as {show(odd.strip())}."
    )
