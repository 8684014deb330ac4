"""Notes on columns that were read in one way, but may have been meant in another."""

import re
import shlex
from collections.abc import Collection, Iterable, Mapping
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from likewise_server.cases.grammar import dates, markers
from likewise_server.cases.scalars import caseless
from likewise_server.errors import Message, Remedy, show
from likewise_server.files.settings import Settings
from likewise_server.files.table import SEPARATOR, Values
from likewise_server.files.values import cells
from likewise_server.files.values.missing import missing_remedy

_FEW_LABELS = 200
_MOST_LABELS = 20_000
_SEPARATOR = re.compile(r"(?<=\w)\s*([!/+&#~^*:\\\n]{1,2})\s*(?=\w)")
_SENTINELS = [-1, *(-(10**digits - 1) for digits in range(1, 8))]
_SENTINELS += [10**digits - 1 for digits in range(2, 10)]
_DATE_NAME = re.compile(
    r"date|datum|fecha|created|updated|closed|resolved|opened|born|birth|\b(dob|due|day|time"
    r"|timestamp|sold|since|start|end|on|at)\b"
)
_YEARS = range(1941, 2065)
_MEASURED = re.compile(r"-?\d+([.,]\d+)? (?![A-Z][a-z]{2})[^\d\s]{1,5}")
_UNSIGNED = re.compile(r"e\d")  # A quick test of a whole batch, before the slower pattern below.
_BARE_EXPONENT = re.compile(r"(?<![^\0 ])\d+[eE]\d+(?![^\0 ])")


def about(
    name: str, counts: Mapping[str, int], form: str, settings: Settings, *, declared: bool
) -> Message | None:
    """A note for the user if reading the column in this form may not be what was meant."""
    if form == "datetime" and not settings.date_order:
        return _about_dates(name, counts)
    if form == "number" and not declared:
        return about_numbers(name, [SEPARATOR.join(counts)])
    if form == "labels" and not settings.separator:
        return _about_separator(name, counts)
    if form == "text" and not declared:
        return (
            _about_spellings(name, counts)
            or _about_digits(name, counts)
            or _about_lists(name, counts)
            or _about_gaps(name, counts)
        )
    return None


def about_numbers(name: str, batches: Iterable[str]) -> Message | None:
    """Notes a cell such as 12E3, which may be a code, since programs write exponents as 1.2e+04.

    Each batch is a string of joined cells.
    """
    for batch in batches:
        has_bare = "E" in batch or ("e" in batch and _UNSIGNED.search(batch))
        if has_bare and (code := _BARE_EXPONENT.search(batch)):
            return Message(
                f"{name} has {show(code[0])}, which is read as the number {float(code[0]):g}.",
                Remedy(
                    "If it is a code, set {name}: category under attributes in {schema}.", name=name
                ),
            )
    return None


def about_values(name: str, batches: list[Values]) -> Message | None:
    """Notes an undeclared column of numbers that may hold dates, or a code for unknown such as
    -999.
    """
    numbers = np.concatenate([np.asarray(batch, float) for batch in batches])
    if not len(numbers := numbers[~np.isnan(numbers)]):
        return None
    least, greatest = numbers.min(), numbers.max()
    for end in {least, greatest}.intersection(_SENTINELS):
        rest = numbers[numbers != end]
        is_apart = len(rest) > 1 and (
            3 * np.abs(rest).max() < abs(end) or (end < 0 <= rest.min() and rest.max() > 1)
        )
        if is_apart:
            return Message(
                f"{name} has {end:.0f}, apart from all its other values. It may mean unknown.",
                missing_remedy("If so, give", name, int(end)),
            )
    if least == 0 and _is_far_from_zero(numbers[numbers != 0]):
        return Message(
            f"{name} has 0, far below all its other values. It may mean unknown.",
            missing_remedy("If so, give", name, 0),
        )
    words = re.sub(r"_|(?<=[a-z])(?=[A-Z])", " ", name).lower()
    first, last = (dates.of_number(f"{end:.0f}") for end in (least, greatest))
    are_dates = first and last and first.year in _YEARS and last.year in _YEARS
    if are_dates and greatest < 5 * least and _DATE_NAME.search(words):
        return Message(
            f"{name} is read as numbers, but may hold dates: {least:.0f} is {first}.",
            Remedy("If so, set {name}: datetime under attributes in {schema}.", name=name),
        )
    return None


def _is_far_from_zero(numbers: NDArray[np.float64]) -> bool:
    """Whether the numbers vary as areas or years do, and none of them comes near to 0."""
    if len(numbers) < 5 or (least := numbers.min()) < 10:
        return False
    distinct = np.unique(numbers)
    # Steps such as 0, 50, 100 and 150 reach 0 in their stride.
    return len(distinct) >= 5 and least > max(3 * np.median(np.diff(distinct)), numbers.mean() / 10)


def _about_dates(name: str, texts: Collection[str]) -> Message | None:
    example = None
    for cell in map(str.strip, texts):
        if cell in markers.MISSING:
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
    for cell in filter(None, map(cells.text, texts if len(texts) <= _MOST_LABELS else ())):
        words = caseless(cell).split()
        if len(words) < 5 and (twin := spellings.setdefault("".join(words), cell)) != cell:
            remedy = "Spell them alike"
            if caseless(twin) == caseless(cell):
                remedy += ", or set {name}: {{kind: equal, ignore_case: true}} under measures in "
                remedy += "{schema}"
            return Message(
                f"{name} has both {show(twin)} and {show(cell)}, which count as different.",
                Remedy(f"{remedy}.", name=name),
            )
    return None


def _about_separator(name: str, texts: Collection[str]) -> Message | None:
    """Notes a column of sets that has none of the usual separators, but may use another one."""
    if any(mark in cell for cell in texts for mark in ";|,[{"):
        return None
    for cell in texts:
        if found := _SEPARATOR.search(cell):
            return Message(
                f"{name} has {show(cell.strip())}, which is read as one item.",
                Remedy("If it is several, give {separator} {mark}.", mark=shlex.quote(found[1])),
            )
    return None


def _about_gaps(name: str, texts: Collection[str]) -> Message | None:
    """Notes a category that is spelt as R or a database spells a missing value."""
    gap = next((cell for cell in ("NA", "NULL", "null", "NaN", "#N/A") if cell in texts), None)
    # Among codes of two letters, NA is Namibia or North America.
    if not gap or (gap == "NA" and all(len(cell) in (0, 2) for cell in texts)):
        return None
    return Message(
        f"{name} has {show(gap)}, which is read as a category.",
        missing_remedy("If it stands for no value, give", name, gap),
    )


def _about_lists(name: str, texts: Collection[str]) -> Message | None:
    """Notes a column of categories in which one cell looks like a list of other cells,
    such as a;b.
    """
    for cell in islice(texts, _MOST_LABELS):
        items = [item.strip() for item in re.split("[;|!]", cell)]
        if items[1:] and all(items) and any(item in texts for item in items):
            return Message(
                f"{name} has {show(cell.strip())}, which is read as one category.",
                Remedy("If it is a list, set {name}: set under attributes in {schema}.", name=name),
            )
    return None


def _about_digits(name: str, counts: Mapping[str, int]) -> Message | None:
    """Notes a column that is read as text although most of its cells, or distinct cells, are
    numbers.
    """
    looks = {cell: cells.looks_like(cell) for cell in islice(counts, _FEW_LABELS)}
    present = [cell for cell, look in looks.items() if look != "missing"]
    if all(map(str.isdigit, present)) and len(set(map(len, present))) == 1:
        return None  # Digits that all have the same width are codes, such as postcodes.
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
