"""A file's cases, in the columns that the readers produce."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from likewise_server.cases.meanings import unused_id_name
from likewise_server.errors import InvalidArgument, Message, Remedy
from likewise_server.files.decoding import fault
from likewise_server.files.opening import label

BATCH_ROWS = 8_192

SEPARATOR = "\0"
"""The cells of one batch of a column are joined into one string with this character.

That takes far less memory than an object for each cell.
"""

Values = list[Any] | NDArray[Any]
"""One batch of a column: a list with None for missing values, or an array with NaN for them."""


@dataclass
class Source:
    """Where a table's rows came from: the file, and each row's line number, batch by batch."""

    path: Path
    # What messages call a position: "row" or "record" in a format without lines.
    unit: str = "line"
    lines: list[Sequence[int]] = field(default_factory=list)
    # Remarks for the user on how the file was read.
    notes: list[Message] = field(default_factory=list)
    # The unit that the file gives for each column of numbers.
    units: dict[str, str] = field(default_factory=dict)
    # The decimal mark or the order of dates, for each column whose cells depend on it.
    notations: dict[str, str] = field(default_factory=dict)
    # The sheets, or myCBR concepts and case bases, that a user can choose from.
    sheets: list[str] = field(default_factory=list)

    def fault(self, line: int, text: str, remedy: Remedy | None = None) -> InvalidArgument:
        """Makes an error that names this file and the line at fault."""
        return fault(self.path, line, text, remedy, self.unit)

    def with_lines(self, batches: Sequence[Values]) -> Iterator[tuple[int, Any]]:
        """Yields each value of a column together with its line number."""
        for lines, batch in zip(self.lines, batches, strict=True):
            yield from zip(lines, python_values(batch), strict=True)

    def note(self, text: str, remedy: Remedy | None = None) -> None:
        self.notes.append(Message(f"{label(self.path)}: {text}", remedy))


@dataclass(frozen=True)
class FileTable:
    """Typed columns, cut into batches of rows. Every batch has every column."""

    source: Source
    columns: dict[str, list[Values]]
    # The schema that the user gave, with names respelt to match the columns.
    schema: dict[str, Any] = field(default_factory=dict)
    # True if the column named id says what each case is about. The server numbers such cases.
    is_history: bool = False

    def __len__(self) -> int:
        return sum(map(len, self.source.lines))

    @property
    def id_column(self) -> str:
        """The id column's name in a case base made from this table. The file may lack
        that column.
        """
        if self.is_history:
            return unused_id_name(self.columns)
        usual = next((name for name in self.columns if name.lower() == "id"), "id")
        return str(self.schema.get("id") or usual)

    def batches(self) -> list[dict[str, Values]]:
        """The batches, each a mapping from column name to values."""
        return [
            dict(zip(self.columns, batch, strict=True))
            for batch in zip(*self.columns.values(), strict=True)
        ] or [{name: [] for name in self.columns}]

    def whole_columns(self) -> dict[str, Values]:
        """Each column with its batches joined into one list or array."""
        return {name: _joined(batches) for name, batches in self.columns.items()}

    def rows(self) -> Iterator[tuple[int, dict[str, Any]]]:
        """Yields each row's line number, and the row's values without the missing ones."""
        for lines, batch in zip(self.source.lines, self.batches(), strict=False):
            for line, *row in zip(lines, *map(python_values, batch.values()), strict=True):
                yield line, {n: v for n, v in zip(batch, row, strict=True) if v is not None}


def python_values(values: Values) -> list[Any]:
    """Converts a batch to a list of Python values, with None for a missing value."""
    if isinstance(values, list):
        return values
    missing = np.isnan(values)
    return list((np.where(missing, np.array(None), values) if missing.any() else values).tolist())


def _joined(batches: list[Values]) -> Values:
    arrays = [batch for batch in batches if isinstance(batch, np.ndarray)]
    if len(arrays) == len(batches) and len({array.dtype for array in arrays}) == 1:
        return np.concatenate(arrays)
    return [value for batch in batches for value in python_values(batch)]
