"""A file's cases, in the columns that the readers produce."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from likewise_server.errors import InvalidArgument, Message, Remedy
from likewise_server.files.decoding import fault
from likewise_server.files.opening import label

BATCH_ROWS = 8_192

SEPARATOR = "\0"
"""Joins one batch of a column's cells into one string: far smaller than an object for each."""

Values = list[Any] | NDArray[Any]
"""One column of one batch: Python values with None for missing, or numbers with NaN."""


@dataclass
class Source:
    """Where the rows came from: the file, and each row's line, batch by batch."""

    path: Path
    unit: str = "line"  # or "row" or "record", where a format has no lines
    lines: list[Sequence[int]] = field(default_factory=list)
    notes: list[Message] = field(default_factory=list)  # what the user should know of the reading
    units: dict[str, str] = field(default_factory=dict)  # that the file gives its numbers
    sheets: list[str] = field(default_factory=list)  # the parts of the file that can be chosen

    def fault(self, line: int, text: str, remedy: Remedy | None = None) -> InvalidArgument:
        """The error for something wrong on one line."""
        return fault(self.path, line, text, remedy, self.unit)

    def note(self, text: str, remedy: Remedy | None = None) -> None:
        self.notes.append(Message(f"{label(self.path)}: {text}", remedy))


@dataclass(frozen=True)
class FileTable:
    """Typed columns, cut into batches of rows. Every batch has every column."""

    source: Source
    columns: dict[str, list[Values]]
    schema: dict[str, Any] = field(default_factory=dict)  # as given, but spelt as the columns are

    def __len__(self) -> int:
        return sum(map(len, self.source.lines))

    @property
    def id_column(self) -> str:
        """The one that a new case base would have, whether or not the file has it."""
        usual = next((name for name in self.columns if name.lower() == "id"), "id")
        return str(self.schema.get("id") or usual)

    def batches(self) -> list[dict[str, Values]]:
        """The batches, each a mapping from column name to values."""
        return [
            dict(zip(self.columns, batch, strict=True))
            for batch in zip(*self.columns.values(), strict=True)
        ] or [{name: [] for name in self.columns}]

    def whole_columns(self) -> dict[str, Values]:
        """Each column in one piece."""
        return {name: _joined(batches) for name, batches in self.columns.items()}

    def rows(self) -> Iterator[tuple[int, dict[str, Any]]]:
        """Each row's line, and the values that it has."""
        for lines, batch in zip(self.source.lines, self.batches(), strict=False):
            for line, *row in zip(lines, *map(python_values, batch.values()), strict=True):
                yield line, {n: v for n, v in zip(batch, row, strict=True) if v is not None}


def python_values(values: Values) -> list[Any]:
    """Python values, with None for a missing one."""
    if isinstance(values, list):
        return values
    missing = np.isnan(values)
    return list((np.where(missing, np.array(None), values) if missing.any() else values).tolist())


def _joined(batches: list[Values]) -> Values:
    arrays = [batch for batch in batches if isinstance(batch, np.ndarray)]
    if len(arrays) == len(batches) and len({array.dtype for array in arrays}) == 1:
        return np.concatenate(arrays)
    return [value for batch in batches for value in python_values(batch)]
