"""A file's cases, in the columns that the readers produce."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from likewise_server.errors import InvalidArgument, show
from likewise_server.files.cells import FORMS
from likewise_server.files.decoding import fault

BATCH_ROWS = 8_192

Values = list[Any] | NDArray[Any]
"""One column of one batch: Python values with None for missing, or numbers with NaN."""


@dataclass(frozen=True)
class Source:
    """Where the rows came from: the file, and each row's line, batch by batch."""

    path: Path
    lines: list[Sequence[int]]

    def fault(self, batch: int, row: int, message: str) -> InvalidArgument:
        """The error for something wrong in one row."""
        return fault(self.path, self.lines[batch][row], message)


@dataclass(frozen=True)
class Table:
    """Typed columns, cut into batches of rows. Every batch has every column."""

    source: Source
    columns: dict[str, list[Values]]

    def __len__(self) -> int:
        return sum(map(len, self.source.lines))

    def batches(self) -> list[dict[str, Values]]:
        """The batches, each a mapping from column name to values."""
        return [
            dict(zip(self.columns, batch, strict=True))
            for batch in zip(*self.columns.values(), strict=True)
        ] or [{name: [] for name in self.columns}]

    def whole_columns(self) -> dict[str, Values]:
        """Each column in one piece."""
        return {name: _joined(batches) for name, batches in self.columns.items()}


def as_list(values: Values) -> list[Any]:
    """Python values, with None for a missing one."""
    if isinstance(values, list):
        return values
    missing = np.isnan(values)
    return list((np.where(missing, np.array(None), values) if missing.any() else values).tolist())


def _joined(batches: list[Values]) -> Values:
    arrays = [batch for batch in batches if isinstance(batch, np.ndarray)]
    if len(arrays) == len(batches) and len({array.dtype for array in arrays}) == 1:
        return np.concatenate(arrays)
    return [value for batch in batches for value in as_list(batch)]


def misfit(name: str, value: object, form: str, *, declared: bool) -> str:
    """The message for a value that is not of its column's form."""
    problem = f"{name} is {show(value)}, but the column holds {FORMS[form].plural}."
    if declared:
        return f"{problem} Fix the cell, or change the attribute's type."
    return f"{problem} Fix the cell, or set {name}: category under attributes in a --schema file."
