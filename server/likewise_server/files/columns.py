"""From a whole column of cells to typed values."""

import re
from collections import Counter
from collections.abc import Mapping
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from likewise_server.files import cells
from likewise_server.files.delimited import SEPARATOR
from likewise_server.files.table import Source, Values, misfit

STRAY_SHARE = 0.2
"""Up to this share of odd cells are typos in a column of another form; more make it text."""

_LEADING_ZERO = re.compile(rf"{SEPARATOR}[-+]?0[0-9]")
_EXACT_FLOATS = 2**53


def type_column(source: Source, name: str, batches: list[str], form: str | None) -> list[Values]:
    """The column's values in the given form, or else in the form that its cells suggest."""
    if form in (None, "number") and (numbers := _plain_numbers(batches)):
        return numbers
    counts: Counter[str] = Counter()
    for batch in batches:
        counts.update(batch.split(SEPARATOR))
    chosen = form or guess_form(counts)
    values = {}
    for cell in counts:  # in order of first appearance, so the first fault is the one reported
        try:
            values[cell] = cells.parse(cell, chosen)
        except ValueError:
            message = misfit(name, cell, chosen, declared=form is not None)
            raise source.fault(*_find(batches, cell), message) from None
    return [list(map(values.__getitem__, batch.split(SEPARATOR))) for batch in batches]


def type_ids(batches: list[str]) -> list[Values]:
    """An id column. Ids are text; whole numbers stand in for it where they spell the same."""
    typed: list[Values] = []
    for batch in batches:
        texts = batch.split(SEPARATOR)
        numbers = _numbers(batch)
        if numbers and numbers[0].dtype == np.int64 and _spells(numbers[0], texts):
            typed.append(numbers[0])
        else:
            typed.append([cells.parse(text, "text") for text in texts])
    return typed


def guess_form(counts: Mapping[str, int]) -> str:
    """The form of a column, from how often each of its cells occurs."""
    looks: Counter[str] = Counter()
    for cell, count in counts.items():
        looks[cells.looks_like(cell)] += count
    del looks["missing"]
    if not looks or "code" in looks:
        return "text"
    [(form, count)] = looks.most_common(1)
    strays = looks.total() - count
    allowed = 0 if form == "json" else max(1, STRAY_SHARE * looks.total())
    return form if strays <= allowed and strays < count else "text"


def _plain_numbers(batches: list[str]) -> list[Values] | None:
    """The fast path for a column of nothing but numbers and gaps; None if in any doubt."""
    parsed = []
    for batch in batches:
        if (numbers := _numbers(batch)) is None:
            return None
        parsed.append(numbers)
    if not any(len(values) for values, _ in parsed):
        return None
    if all(values.dtype == np.int64 for values, _ in parsed):
        return [_integers_with_gaps(values, present) for values, present in parsed]
    if any((np.abs(values.astype(float)) >= _EXACT_FLOATS).any() for values, _ in parsed):
        return None
    return [_floats_with_gaps(values, present) for values, present in parsed]


def _numbers(batch: str) -> tuple[NDArray[Any], NDArray[np.bool_]] | None:
    """The numbers of one batch, and which of its cells have one."""
    if (numbers := _gapless_numbers(batch)) is not None:
        return numbers, np.ones(len(numbers), dtype=bool)
    texts = batch.split(SEPARATOR)
    present = ~np.fromiter(map(cells.MISSING.__contains__, texts), dtype=bool)
    if not present.any():
        return np.empty(0, dtype=np.int64), present
    numbers = _gapless_numbers(SEPARATOR.join(compress(texts, present.tolist())))
    return None if numbers is None else (numbers, present)


def _gapless_numbers(batch: str) -> NDArray[Any] | None:
    marks = batch.encode().translate(None, b"0123456789+-" + SEPARATOR.encode())
    if not batch or marks.translate(None, b".eE") or _LEADING_ZERO.search(SEPARATOR + batch):
        return None
    try:
        return np.loadtxt([batch], np.float64 if marks else np.int64, delimiter=SEPARATOR, ndmin=1)
    except ValueError:
        return None


def _floats_with_gaps(values: NDArray[Any], present: NDArray[np.bool_]) -> Values:
    filled = np.full(len(present), np.nan)
    filled[present] = values
    return filled


def _integers_with_gaps(values: NDArray[Any], present: NDArray[np.bool_]) -> Values:
    if present.all():
        return values
    # An int64 array cannot mark a gap. In the list, equal numbers share one object.
    distinct, codes = np.unique(values, return_inverse=True)
    filled = np.full(len(present), None)
    filled[present] = distinct.astype(object)[codes]
    return list(filled)


def _spells(numbers: NDArray[Any], texts: list[str]) -> bool:
    return list(map(str, numbers.tolist())) == texts


def _find(batches: list[str], cell: str) -> tuple[int, int]:
    return next(
        (number, texts.index(cell))
        for number, batch in enumerate(batches)
        if cell in (texts := batch.split(SEPARATOR))
    )
