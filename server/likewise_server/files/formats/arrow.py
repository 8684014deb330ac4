"""Fast paths for large files, with Arrow's CSV reader and casts.

The parsing functions return None for input that is not plain, and the caller then uses the slower
general code.
"""

import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from likewise_server.cases.grammar import markers
from likewise_server.files.decoding import count_lines
from likewise_server.files.table import SEPARATOR, Values
from likewise_server.kernels.arrays import Ints

_EXACT = 2**53
_MISSING = pa.array(sorted(markers.MISSING))
_MINUS, _ZERO, _NINE = b"-09"


def split(block: str, delimiter: str, width: int) -> tuple[list[str], int] | None:
    """Splits a block of CSV into one joined string for each column, and counts the rows.

    Returns None unless every line is exactly one row of `width` cells that is not blank.
    """
    if '"' in block and _has_odd_quotes(block, delimiter):
        return None
    data, names = block.encode(), [*map(str, range(width))]
    try:
        table = csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
            csv.ParseOptions(delimiter=delimiter),
            csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        return None
    columns = [column.combine_chunks() for column in table.columns]
    count = count_lines(block) + (block[-1] not in "\r\n")
    if len(table) != count or block[0] == "\ufeff" or _has_blank_row(columns):
        return None
    return [*map(_joined, columns)], count


def _has_odd_quotes(block: str, delimiter: str) -> bool:
    """Whether any quote is not part of a properly quoted cell. Arrow would accept such a quote."""
    within = f"[^{re.escape(delimiter)}\r\n]"
    return '"' in re.sub(f'"(?<!{within}")[^"]*+(?:""[^"]*+)*+"(?!{within})', "", block)


def _has_blank_row(columns: list[Any]) -> bool:
    rows = pa.array(np.arange(len(columns[0])))
    for column in columns:
        rows = rows.filter(pc.equal(pc.utf8_trim_whitespace(column.take(rows)), ""))
        if not len(rows):
            return False
    return True


def _joined(column: Any) -> str:
    whole = pa.ListArray.from_arrays([0, len(column)], column)
    return str(pc.binary_join(whole, SEPARATOR)[0].as_py())


def plain_numbers(batches: list[str], decimal: str | None) -> list[Values] | None:
    """Parses a column that holds only plain numbers and missing values, or else returns None.

    If `decimal` is None, the decimal mark is unknown and only whole numbers are accepted.
    """
    parsed = []
    for batch in batches:
        if (numbers := _numbers(batch, decimal)) is None:
            return None
        parsed.append(numbers)
    if all(numbers.null_count == len(numbers) for numbers in parsed):
        return None
    if all(numbers.type == pa.int64() for numbers in parsed):
        return [*map(_wholes, parsed)]
    try:  # The cast fails if a whole number is too large for a float to hold exactly.
        return [numbers.cast(pa.float64()).to_numpy(zero_copy_only=False) for numbers in parsed]
    except pa.ArrowInvalid:
        return None


def plain_ids(batch: str) -> Ints | None:
    """Parses ids as integers, or returns None unless every integer prints exactly as its cell."""
    if batch.encode().translate(None, b"0123456789\0"):
        return None
    numbers = _numbers(batch, None)
    return None if numbers is None or numbers.null_count else numbers.to_numpy()


def _numbers(batch: str, decimal: str | None) -> Any:
    """Parses a batch of cells as an Arrow array of int64 or float64, or returns None."""
    if decimal == ",":
        batch = batch.translate({ord(","): ".", ord("."): ","})
    data = batch.encode()
    texts = _cells(batch)
    if not _are_bare(data):
        texts = pc.ascii_trim_whitespace(texts)
        texts = pc.if_else(pc.is_in(texts, _MISSING), None, texts)
        data = _joined(texts.fill_null("1")).encode()
        if not _are_bare(data):
            return None
    try:
        if not any(mark in data for mark in b".eE"):
            return texts.cast(pa.int64())
        numbers = texts.cast(pa.float64()) if decimal else None
    except pa.ArrowInvalid:
        return None
    if numbers is None or (greatest := pc.max(pc.abs(numbers)).as_py()) < _EXACT:
        return numbers
    large = texts.filter(pc.greater_equal(pc.abs(numbers), float(_EXACT)))
    has_long_whole = pc.any(pc.match_substring_regex(large, r"^-?\d+$")).as_py()
    return None if has_long_whole or greatest == np.inf else numbers


def _cells(batch: str) -> Any:
    return pc.split_pattern(pa.array([batch], pa.string()), SEPARATOR).values


def _are_bare(data: bytes) -> bool:
    """Whether all the cells look like numbers, and none like a code such as 007 or +4930123."""
    if data.translate(None, b"0123456789\0-+.eE"):
        return False
    padded = np.frombuffer(b"\0" + data + b"\0\0\0", np.uint8)
    starts = np.flatnonzero(padded[:-3] == 0) + 1
    starts += padded[starts] == _MINUS
    first, second = padded[starts], padded[starts + 1]
    is_padded = (first == _ZERO) & (second >= _ZERO) & (second <= _NINE)
    return bool(((first >= _ZERO) & (first <= _NINE) & ~is_padded).all())


def _wholes(numbers: Any) -> Values:
    if not numbers.null_count:
        return numbers.to_numpy()  # type: ignore[no-any-return]
    # An int64 array cannot hold a missing value, so return a list. Equal numbers in the list share
    # one object, to save memory.
    encoded = numbers.dictionary_encode(null_encoding="encode")
    return _taken(encoded.dictionary.to_pylist(), encoded)


def shared_cells(batch: str, shared: dict[str, str]) -> list[str]:
    """Splits a batch into cells.

    To save memory, equal cells become the one string kept in `shared`.
    """
    encoded = _cells(batch).dictionary_encode()
    distinct = encoded.dictionary.to_pylist()
    return _taken([*map(shared.setdefault, distinct, distinct)], encoded)


def _taken(distinct: list[Any], encoded: Any) -> list[Any]:
    return np.array(distinct, object)[encoded.indices.to_numpy()].tolist()  # type: ignore[no-any-return]
