"""Compiled short cuts for large files. Each gives up on whatever is not plain."""

from array import array
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from likewise_server.arrays import Bytes, Floats, Ints, compiled
from likewise_server.files.table import SEPARATOR, Values
from likewise_server.files.values import cells, numbers

_QUOTE, _SPACE, _CR, _LF, _MINUS, _ZERO = b'" \r\n-0'
_WIDE = (0xC2, 0xE1, 0xE2, 0xE3)  # the bytes with which spaces beyond ASCII start
_GAP, _WHOLE, _FRACTION, _OTHER = range(4)
_POWERS = np.array([float(10**power) for power in range(23)])  # all exact
_EXACT = 2**53
_Bounds = NDArray[np.uint32]
_index = np.uintp  # with an unsigned index, numba skips its test for a negative one


def split(
    block: str, delimiter: str, width: int, first_line: int
) -> tuple[list[str], Sequence[int]] | None:
    """Each column's joined cells, and each row's line; None unless all rows are regular."""
    data = np.frombuffer((block if block.endswith("\n") else block + "\n").encode(), np.uint8)
    if len(data) >= 2**31:
        return None
    most = len(data) // width + 1
    bounds, lines = np.empty((most, width, 2), np.uint32), np.empty(most, np.int64)
    count = _find_cells(data, ord(delimiter), bounds, lines)
    if count <= 0:
        return None
    joined, ends = np.empty(len(data), np.uint8), np.zeros(width + 1, np.int64)
    _join_cells(data, bounds[:count], '""' in block, joined, ends)
    columns = [str(joined[ends[at] : ends[at + 1] - 1].data, "utf-8") for at in range(width)]
    return columns, array("q", (lines[:count] + first_line).tobytes())


def plain_numbers(batches: list[str], decimal: str | None) -> list[Values] | None:
    """A column of nothing but numbers and gaps; with no decimal mark, of whole numbers."""
    parsed = []
    for batch in batches:
        if (found := _numbers(batch, decimal)) is None:
            return None
        parsed.append(found)
    if all((kinds == _GAP).all() for kinds, _, _ in parsed):
        return None
    if not any((kinds == _FRACTION).any() for kinds, _, _ in parsed):
        return [_with_gaps(wholes, kinds) for kinds, wholes, _ in parsed]
    if any((np.abs(wholes) >= _EXACT).any() for _, wholes, _ in parsed):
        return None
    return [floats for _, _, floats in parsed]


def plain_ids(batch: str) -> Ints | None:
    """Whole numbers that spell exactly these cells."""
    if batch.encode().translate(None, b"0123456789\0"):
        return None
    found = _numbers(batch, None)
    return found[1] if found and (found[0] == _WHOLE).all() else None


def _numbers(batch: str, decimal: str | None) -> tuple[Bytes, Ints, Floats] | None:
    data = np.frombuffer((batch + SEPARATOR).encode(), np.uint8)
    count = len(data) - np.count_nonzero(data)
    kinds, wholes, floats = np.empty(count, np.uint8), np.zeros(count, np.int64), np.empty(count)
    _read_numbers(data, ord(decimal) if decimal else -1, _POWERS, kinds, wholes, floats)
    others = np.flatnonzero(kinds == _OTHER).tolist()
    texts = batch.split(SEPARATOR) if others else []
    for row in others:
        if texts[row] in cells.MISSING:
            kinds[row] = _GAP
            continue
        number = numbers.read(texts[row], decimal) if decimal else None
        is_float = number and not number.unit and isinstance(number.value, float)
        if not number or not is_float or cells.looks_like(texts[row]) != "number":
            return None
        kinds[row], floats[row] = _FRACTION, number.value
    return kinds, wholes, floats


def _with_gaps(wholes: Ints, kinds: Bytes) -> Values:
    if not (kinds == _GAP).any():
        return wholes
    # An int64 array cannot mark a gap. In the list, equal numbers share one object.
    distinct, codes = np.unique(wholes, return_inverse=True)
    filled = distinct.astype(object)[codes]
    filled[kinds == _GAP] = None
    return list(filled.tolist())


@compiled
def _find_cells(data: Bytes, delimiter: int, bounds: _Bounds, lines: Ints) -> int:
    """Fills in where each cell starts and ends. Gives the number of rows, or -1."""
    at = row = column = line = first_line = 0
    width, filled = bounds.shape[1], False
    while at < len(data):
        while data[at] == _SPACE:
            at += 1
        start = at
        if data[at] == _QUOTE:
            start = at = at + 1
            while data[at] != _QUOTE or data[at + 1] == _QUOTE:
                at += 2 if data[at] == _QUOTE else 1
                if at == len(data) or (data[at - 1] == _CR and data[at] != _LF):
                    return -1
                line += data[at - 1] == _LF
            end, at = at, at + 1
        else:
            while True:
                byte = data[_index(at)]
                if byte == delimiter or (byte <= _QUOTE and byte in (_LF, _CR, _QUOTE)):
                    break
                at += 1
            end = at
        if column == width:
            return -1
        bounds[row, column, 0], bounds[row, column, 1] = start, end
        filled = filled or (end > start and data[start] > _SPACE and data[start] not in _WIDE)
        column += 1
        if data[at] == _CR and data[at + 1] == _LF:
            at += 1
        if data[at] == _LF:
            if filled and column == width:
                lines[row] = first_line
                row += 1
            elif column > 1 or end > start:
                return -1
            line += 1
            column, filled, first_line = 0, False, line
        elif data[at] != delimiter:
            return -1
        at += 1
    return row


@compiled
def _join_cells(data: Bytes, bounds: _Bounds, doubled: bool, joined: Bytes, ends: Ints) -> None:
    size = 0
    for column in range(bounds.shape[1]):
        for row in range(len(bounds)):
            skip = False
            for at in range(bounds[row, column, 0], bounds[row, column, 1]):
                joined[_index(size)] = data[at]
                size += not skip
                skip = doubled and not skip and data[at] == _QUOTE
            joined[_index(size)] = 0
            size += 1
        ends[column + 1] = size


@compiled
def _read_numbers(
    data: Bytes, mark: int, powers: Floats, kinds: Bytes, wholes: Ints, floats: Floats
) -> None:
    at = 0
    for row in range(len(kinds)):
        negative = data[at] == _MINUS
        at += negative
        start, point, value, plain = at, -1, 0, True
        while data[_index(at)]:
            digit = data[_index(at)] - _ZERO
            if 0 <= digit <= 9 and value < 10**17:
                value = value * 10 + digit
            elif data[at] == mark and point < 0:
                point = at
            else:
                plain = False
            at += 1
        before = (at if point < 0 else point) - start
        after = 0 if point < 0 else at - point - 1
        kinds[row], floats[row] = _OTHER, np.nan
        if at == start and not negative:
            kinds[row] = _GAP
        elif plain and before and (before == 1 or data[start] != _ZERO) and after < len(powers):
            if point < 0:
                kinds[row], wholes[row] = _WHOLE, -value if negative else value
                floats[row] = wholes[row]
            else:
                quotient = _divide(value, powers[after])
                floats[row] = -quotient if negative else quotient
                kinds[row] = _OTHER if np.isnan(quotient) else _FRACTION
        at += 1


@compiled
def _divide(value: int, power: float) -> float:
    """The float nearest to value / power, or NaN if it is too close to a tie to be sure."""
    high = float(value)
    quotient = high / power
    if value < _EXACT:  # one operation on exact operands rounds correctly
        return quotient
    # Dekker's product gives the rounding error of quotient * power, and so the remainder.
    product = quotient * power
    a, b = _upper_half(quotient), _upper_half(power)
    c, d = quotient - a, power - b
    error = a * b - product + a * d + c * b + c * d
    rest = (high - product - error + (value - int(high))) / power
    doubt = quotient * 1e-25
    lower, upper = quotient + (rest - doubt), quotient + (rest + doubt)
    return lower if lower == upper else np.nan


@compiled
def _upper_half(number: float) -> float:
    scaled = number * (2**27 + 1)
    return scaled - (scaled - number)


def warm_up() -> None:
    split("1,2\n", ",", 2, 1)
    plain_ids("1")
