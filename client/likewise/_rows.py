"""Reads rows in any form that the SDK takes, and cuts them into runs that fit a message."""

import reprlib
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, islice
from numbers import Real
from typing import Any

from likewise import _columns, _values
from likewise._errors import InvalidArgument
from likewise.v1.cases_pb2 import Column

# Dicts, a dict of columns, a pandas or polars DataFrame, or an Arrow table.
Rows = Any

_RUN_BYTES = 1_500_000
_MAX_RUN_BYTES = 2_500_000
_FIRST_RUN_ROWS = 1_000
_MAX_RUN_ROWS = 50_000

# A reader takes the number of rows read so far and the most to read now. It returns how many it has
# read, and their values by column.
_Reader = Callable[[int, int], tuple[int, dict[str, list[Any]]]]


@dataclass(slots=True)
class Run:
    """Consecutive rows, in columns."""

    count: int
    columns: list[Column]
    size: int


def runs(rows: Rows) -> Iterator[Run]:
    read = _reader(rows)
    start, wanted = 0, _FIRST_RUN_ROWS
    while True:
        count, entries = read(start, wanted)
        if not count:
            return
        size = 1
        for run in _encode(entries, start, count):
            size += run.size
            yield run
        start += count
        wanted = max(1, min(_MAX_RUN_ROWS, count * _RUN_BYTES // size))


def all_columns(rows: Rows) -> list[Column]:
    """All the rows at once, for a request that cannot be streamed."""
    count, entries = _reader(rows)(0, sys.maxsize)
    if count and not entries:
        raise InvalidArgument("Row 1 is empty. Give it at least one value.")
    return [_columns.encode(name, column, 0) for name, column in entries.items()]


def can_be_read_again(rows: Rows) -> bool:
    """Whether a retry can iterate over the rows a second time."""
    # An iterable without a length may hand the same exhausted cursor to every loop.
    return hasattr(rows, "__len__") and not isinstance(rows, Iterator)


def _encode(entries: dict[str, list[Any]], start: int, count: int) -> Iterator[Run]:
    columns = [_columns.encode(name, column, start) for name, column in entries.items()]
    size = sum(column.ByteSize() for column in columns)
    if size <= _MAX_RUN_BYTES or count == 1:
        yield Run(count, columns, size)
        return
    del columns
    step = max(1, count * _RUN_BYTES // size)
    for at in range(0, count, step):
        part = {name: column[at : at + step] for name, column in entries.items()}
        yield from _encode(part, start + at, min(step, count - at))


def columns_of(rows: Rows) -> Mapping[str, Any]:
    """A table's columns; none if the rows come in another form."""
    if isinstance(rows, Mapping):
        return rows
    if getattr(getattr(rows, "dtype", None), "names", None):  # a numpy array of records
        return {name: rows[name] for name in rows.dtype.names}
    if hasattr(rows, "column_names"):  # Arrow
        return {name: rows[name] for name in _distinct(rows.column_names)}
    if hasattr(rows, "iloc") and hasattr(rows, "columns"):  # pandas
        named = [name for name in rows.index.names if name is not None]
        columns = {name: rows[name].array for name in _distinct(rows.columns)}
        index = {name: rows.index.get_level_values(name) for name in named if name not in columns}
        return index | columns
    if hasattr(rows, "get_columns"):  # polars
        return {column.name: column for column in rows.get_columns()}
    return {}


def _reader(rows: Rows) -> _Reader:
    if hasattr(rows, "read_next_batch"):  # a stream of Arrow batches
        return _dict_reader(row for batch in rows for row in _batch_rows(batch))
    if hasattr(rows, "collect_schema") and hasattr(rows, "collect"):  # a lazy polars frame
        return _reader(rows.collect())
    if columns := columns_of(rows):
        return _column_reader(columns)
    if isinstance(rows, str | bytes) or not isinstance(rows, Iterable):
        raise InvalidArgument(
            f"Rows are dicts, a dict of columns, a DataFrame or an Arrow table, "
            f"not {reprlib.repr(rows)}."
        )
    return _dict_reader(iter(rows))


def _distinct(names: Iterable[str]) -> Iterable[str]:
    for name, count in Counter(names).items():
        if count > 1:
            raise InvalidArgument(f"The table has {count} columns named {name!r}. Rename them.")
    return names


def _column_reader(columns: Mapping[str, Any]) -> _Reader:
    for name, column in columns.items():
        is_list = isinstance(column, list | tuple | range) or _values.is_array(column)
        if not is_list or getattr(column, "ndim", 1) == 0:
            raise InvalidArgument(
                f"A dict is read as columns, but {name!r} is {reprlib.repr(column)}, not a list. "
                f"To give one row, put its dict in a list."
            )
    lengths = {len(column): name for name, column in columns.items()}
    if len(lengths) > 1:
        found = ", ".join(f"{name!r} has {length}" for length, name in lengths.items())
        raise InvalidArgument(f"Columns must have the same number of entries, but {found}.")
    total = max(lengths, default=0)

    def read(start: int, wanted: int) -> tuple[int, dict[str, list[Any]]]:
        stop = min(total, start + wanted)
        return stop - start, {name: _slice(column, start, stop) for name, column in columns.items()}

    return read


def _slice(column: Any, start: int, stop: int) -> list[Any]:
    part = getattr(column, "iloc", column)[start:stop]
    values = list(_values.from_array(part) if _values.is_array(part) else part)
    values = _values.shortest(values, part)
    return list(map(label, values)) if _is_categorical(column) else values


def _is_categorical(column: Any) -> bool:
    """Whether the column is a category of pandas or Arrow. Those of polars are text already."""
    dtype = getattr(column, "dtype", None)
    arrow_type = getattr(dtype, "pyarrow_dtype", None) or getattr(column, "type", None)
    return getattr(dtype, "name", None) == "category" or hasattr(arrow_type, "index_type")


def label(value: Any) -> Any:
    """Turns a category that is a number into text, or the server would take it for a quantity."""
    if type(value).__name__ == "Period":
        return str(value)
    if isinstance(value, bool) or not isinstance(value, Real) or value != value:
        return value
    return str(value).removesuffix(".0")


def _batch_rows(batch: Any) -> Iterator[dict[str, Any]]:
    columns = [_slice(column, 0, len(batch)) for column in batch.columns]
    names = list(_distinct(batch.schema.names))
    return (dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True))


def _dict_reader(rows: Iterator[Any]) -> _Reader:
    def read(start: int, wanted: int) -> tuple[int, dict[str, list[Any]]]:
        dicts = [_copy(row, number) for number, row in enumerate(islice(rows, wanted), start + 1)]
        names = dict.fromkeys(chain.from_iterable(dicts))
        omitted = _columns.OMITTED
        return len(dicts), {name: [row.get(name, omitted) for row in dicts] for name in names}

    return read


def _copy(row: Any, number: int) -> dict[str, Any]:
    # A generator may fill the same dict anew for each row.
    if hasattr(row, "_asdict"):  # a named tuple, as from itertuples()
        return dict(row._asdict())
    if not hasattr(row, "keys"):
        raise InvalidArgument(f"Row {number} must be a dict of values, not {reprlib.repr(row)}.")
    return dict(row)
