"""How one value is stored: a 64-bit cell, and a tag that says what was written.

The tags' numbers are part of the store's format.
"""

import json
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any, Final

import numpy as np

MISSING: Final = 0
OMITTED: Final = 1  # in an update: keep the value that the case has

# The cell is the value itself.
FLOAT: Final = 2
INTEGER: Final = 3
BOOLEAN: Final = 4

# The cell counts microseconds from 1970 in UTC.
ZONED_TIME: Final = 8
NAIVE_TIME: Final = 9
DATE: Final = 10
ZONED_TIME_TEXT: Final = 11
NAIVE_TIME_TEXT: Final = 12
DATE_TEXT: Final = 13

# The cell is a position in the column's pool of distinct byte strings.
TEXT: Final = 16
INTEGER_LABEL: Final = 17  # a category written as 4 equals one written as "4"
FLOAT_LABEL: Final = 18
BOOLEAN_LABEL: Final = 19
JSON: Final = 20
FLOAT_LIST: Final = 21

FIRST_PRESENT: Final = FLOAT
FIRST_TIME: Final = ZONED_TIME
FIRST_POOLED: Final = TEXT

# For each tag, the one that stands for all the ways of writing such a value.
MEANINGS: Final = np.arange(256, dtype=np.uint8)
MEANINGS[[ZONED_TIME_TEXT, NAIVE_TIME_TEXT, DATE_TEXT]] = ZONED_TIME, NAIVE_TIME, DATE
MEANINGS[[INTEGER_LABEL, FLOAT_LABEL, BOOLEAN_LABEL]] = TEXT

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)
_NAIVE_EPOCH = EPOCH.replace(tzinfo=None)


def _zoned(cell: int) -> datetime:
    return EPOCH + cell * MICROSECOND


def _naive(cell: int) -> datetime:
    return _NAIVE_EPOCH + cell * MICROSECOND


# From a cell, or from the pooled bytes that it points to, back to what was written.
DECODERS: dict[int, Callable[[Any], Any]] = {
    MISSING: lambda cell: None,
    FLOAT: lambda cell: np.int64(cell).view(np.float64).item(),
    INTEGER: int,
    BOOLEAN: bool,
    ZONED_TIME: _zoned,
    NAIVE_TIME: _naive,
    DATE: lambda cell: _zoned(cell).date(),
    ZONED_TIME_TEXT: lambda cell: _naive(cell).isoformat() + "Z",
    NAIVE_TIME_TEXT: lambda cell: _naive(cell).isoformat(),
    DATE_TEXT: lambda cell: _zoned(cell).date().isoformat(),
    TEXT: bytes.decode,
    INTEGER_LABEL: int,
    FLOAT_LABEL: float,
    BOOLEAN_LABEL: lambda item: item == b"true",
    JSON: json.loads,
    FLOAT_LIST: lambda item: np.frombuffer(item, np.float64).tolist(),
}
