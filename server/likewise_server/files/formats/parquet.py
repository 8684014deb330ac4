"""Reads and writes Parquet files."""

import json
import pickle
import re
from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np
import pyarrow as arrow
from pyarrow import parquet

from likewise_server.cases.structures import label as label_of
from likewise_server.errors import InvalidArgument, show
from likewise_server.files.decoding import Progress
from likewise_server.files.formats.records import Record, plain
from likewise_server.files.opening import check_expansion, label, size_of
from likewise_server.files.table import BATCH_ROWS, Source
from likewise_server.files.values.cells import to_json
from likewise_server.files.writing import CaseRows, Types

# Metadata that marks a column as JSON text. An export uses it for values that fit no single Parquet
# type, so that they are read back exactly.
_AS_JSON = {b"likewise": b"json"}
# For each frequency of pandas' periods: numpy's unit, a period's length, and the start of period 0.
_PERIODS: dict[str, tuple[Any, int, int]] = {unit: (unit, 1, 0) for unit in ("M", "D", "h", "s")}
_PERIODS |= {"Y-DEC": ("Y", 1, 0), "A-DEC": ("Y", 1, 0), "Q-DEC": ("M", 3, 0)}
_PERIODS |= {"W-SUN": ("D", 7, -10), "min": ("m", 1, 0)}


class Reader:
    """Reads a Parquet file's records, and the orders and JSON columns that its types declare."""

    def __init__(self, source: Source, file: IO[bytes]) -> None:
        self._source = source
        source.unit = "row"
        size = size_of(file)
        try:
            self._file = parquet.ParquetFile(file)
        except (arrow.ArrowException, OSError) as error:
            raise self._damaged(error) from None
        facts, schema = self._file.metadata, self._file.schema_arrow
        stated = sum(facts.row_group(at).total_byte_size for at in range(facts.num_row_groups))
        unpacked = max(stated, facts.num_rows * facts.num_columns)
        check_expansion(source.path, size, unpacked, "save it as CSV")
        for name in schema.names:
            if schema.names.count(name) > 1:
                raise source.fault(1, f"two columns are named {show(name)}. Rename one of them.")
        self.json_columns = [field.name for field in schema if field.metadata == _AS_JSON]
        self._names = [name for name in schema.names if not name.startswith("__index_level_")]
        self._index = _range_index(schema, facts.num_rows)
        self._periods = {field.name: _frequency(field) for field in schema}
        self._categoricals = _categoricals(schema)
        # The columns whose values `records` gives as text that is still to be typed.
        self.spelled = [
            *self.json_columns,
            *(f.name for f in schema if arrow.types.is_duration(f.type)),
        ]
        # The categories of each ordered dictionary column. `records` fills this in as it reads.
        self.orders: dict[str, list[Any]] = {}

    def records(self, progress: Progress | None) -> Iterator[Record]:
        done, names = 0, [*self._index, *self._names]
        try:
            for batch in self._file.iter_batches(BATCH_ROWS):
                columns = [list(index[done : done + len(batch)]) for index in self._index.values()]
                columns += [self._values(name, batch[name]) for name in self._names]
                for number, row in enumerate(zip(*columns, strict=True), done + 1):
                    yield number, dict(zip(names, row, strict=True))
                done += len(batch)
                if progress:
                    progress(100 * done // self._file.metadata.num_rows)
        except (arrow.ArrowException, OSError, ValueError, OverflowError) as error:
            raise self._damaged(error) from None

    def _values(self, name: str, column: Any) -> list[Any]:
        types = arrow.types
        if frequency := self._periods[name]:
            return self._starts(name, getattr(column, "storage", column), frequency)
        if types.is_timestamp(column.type):
            zone = column.type.tz and "UTC"
            return list(column.cast(arrow.timestamp("us", zone), safe=False).to_pylist())
        # Convert through text, so that 19.99 does not become 19.9899997711.
        if types.is_float32(column.type):
            column = column.cast(arrow.string()).cast(arrow.float64())
        if types.is_dictionary(column.type) and column.type.ordered:
            known = self.orders.get(name, [])
            self.orders[name] = list(dict.fromkeys(known + column.dictionary.to_pylist()))
        values: list[Any] = column.to_pylist(maps_as_pydicts="strict")
        if name in self.json_columns:
            return [value and json.loads(value) for value in values]
        if not (types.is_integer(column.type) or types.is_floating(column.type)):
            return [plain(self._source, name, value, name in self.spelled) for value in values]
        if name not in self._categoricals:
            return values
        # Parquet stores a Categorical of numbers as plain numbers, and loses all but their order.
        if self._categoricals[name]:
            labels = {*self.orders.get(name, []), *map(label_of, {*values} - {None})}
            self.orders[name] = sorted(labels, key=float)
        return [None if value is None else label_of(value) for value in values]

    def _starts(self, name: str, numbers: Any, frequency: str) -> list[Any]:
        """The start of each of pandas' periods, which are numbered from 1970."""
        if frequency not in _PERIODS:
            raise InvalidArgument(
                f"{label(self._source.path)}: {name} holds periods of the kind {show(frequency)}. "
                "Turn them into times with to_timestamp()."
            )
        unit, length, first = _PERIODS[frequency]
        return [
            None if number is None else np.datetime64(first + length * number, unit).item()
            for number in numbers.to_pylist()
        ]

    def _damaged(self, error: Exception) -> InvalidArgument:
        return InvalidArgument(
            f"{label(self._source.path)} is cut off or damaged ({error}). Write it again."
        )


def _frequency(field: Any) -> str | None:
    """The frequency of a column of pandas' periods, or None for any other column."""
    # Arrow knows the type only in a process that has loaded pandas. Otherwise it gives metadata.
    if getattr(field.type, "extension_name", None) == "pandas.period":
        return str(field.type.freq)
    metadata = field.metadata or {}
    if metadata.get(b"ARROW:extension:name") != b"pandas.period":
        return None
    found = re.search(rb'"freq": ?"([\w-]+)"', metadata.get(b"ARROW:extension:metadata", b""))
    return found[1].decode() if found else "unknown"


def _categoricals(schema: Any) -> dict[str, bool]:
    """Whether each column that was a Categorical in pandas is ordered."""
    try:
        described = schema.pandas_metadata["columns"]
        found = (each for each in described if each["pandas_type"] == "categorical")
        return {each["field_name"]: bool(each["metadata"]["ordered"]) for each in found}
    except (TypeError, ValueError, KeyError):
        return {}


def _range_index(schema: Any, row_count: int) -> dict[str, range]:
    """The values of a named pandas RangeIndex, which pandas saves in the metadata and not as a
    column.
    """
    try:
        [index] = schema.pandas_metadata["index_columns"]
        name, numbers = index["name"], range(index["start"], index["stop"], index["step"])
        # A tool that filters the rows may leave stale metadata. The index is then ignored, as
        # pandas ignores it.
        is_current = len(numbers) == row_count
    except (TypeError, ValueError, KeyError, OverflowError):
        # The file is not from pandas, or has another kind of index.
        return {}
    is_column = is_current and name is not None and str(name) not in schema.names
    return {str(name): numbers} if is_column else {}


def write(file: IO[bytes], types: Types, rows: CaseRows) -> int:
    """Writes the rows as Parquet and returns their number.

    A column's Parquet type depends on all its values, so the rows first go to a temporary file.
    """
    kinds: dict[str, set[str]] = {name: set() for name in types}
    rows, sizes = iter(rows), []
    with TemporaryFile() as waiting:
        while batch := list(islice(rows, BATCH_ROWS)):
            columns = {name: [row.get(name) for row in batch] for name in types}
            for name, values in columns.items():
                kinds[name].update(_kind(value) for value in values if value is not None)
            pickle.dump(columns, waiting)
            sizes.append(len(batch))
        waiting.seek(0)
        schema = arrow.schema([_field(name, found) for name, found in kinds.items()])
        with parquet.ParquetWriter(file, schema) as writer:
            for _ in sizes:
                columns = pickle.load(waiting)
                for name in (field.name for field in schema if field.metadata):
                    columns[name] = [None if v is None else to_json(v) for v in columns[name]]
                writer.write_table(arrow.table(columns, schema=schema))
    return sum(sizes)


def _kind(value: Any) -> str:
    if isinstance(value, list):
        return " ".join(["list", *sorted(set(map(_kind, value)))])
    if isinstance(value, datetime) and value.tzinfo:
        return "zoned"
    return "long" if type(value) is int and abs(value) >= 2**53 else type(value).__name__


def _field(name: str, kinds: set[str]) -> Any:
    holders = [
        ({"str"}, arrow.string()),
        ({"bool"}, arrow.bool_()),
        ({"int", "long"}, arrow.int64()),
        ({"int", "float"}, arrow.float64()),
        ({"date"}, arrow.date32()),
        ({"datetime"}, arrow.timestamp("us")),
        ({"zoned"}, arrow.timestamp("us", "UTC")),
        ({"list", "list str"}, arrow.list_(arrow.string())),
        ({"list", "list int"}, arrow.list_(arrow.int64())),
        ({"list", "list float"}, arrow.list_(arrow.float64())),
    ]
    for held, arrow_type in holders:
        if kinds <= held:
            return arrow.field(name, arrow_type)
    return arrow.field(name, arrow.string(), metadata=_AS_JSON)
