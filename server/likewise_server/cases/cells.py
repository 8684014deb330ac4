"""How one value is stored: as a 64-bit cell, and a one-byte tag that says how to read the cell.

The tags' numbers are part of the store's format, so they must not change.
"""

import json
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any, Final

import numpy as np

MISSING: Final = 0
OMITTED: Final = 1  # Only in an update: keep the value that the case already has.

# With these tags, the cell is the value itself.
FLOAT: Final = 2
INTEGER: Final = 3
BOOLEAN: Final = 4

# With these tags, the cell counts microseconds since 1970 in UTC. A tag that ends in _TEXT marks a
# time that was given as ISO 8601 text, and is returned as text.
ZONED_TIME: Final = 8
NAIVE_TIME: Final = 9
DATE: Final = 10
ZONED_TIME_TEXT: Final = 11
NAIVE_TIME_TEXT: Final = 12
DATE_TEXT: Final = 13

# With these tags, the cell is a position in the column's pool of distinct byte strings.
TEXT: Final = 16
# A category that was given as 4. It equals "4", but is returned as a number.
INTEGER_LABEL: Final = 17
FLOAT_LABEL: Final = 18
BOOLEAN_LABEL: Final = 19
JSON: Final = 20
FLOAT_LIST: Final = 21

FIRST_PRESENT: Final = FLOAT
FIRST_TIME: Final = ZONED_TIME
FIRST_POOLED: Final = TEXT

# Maps each tag to the tag that it is compared as, such as DATE_TEXT to DATE.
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


# For each tag, the function that turns a cell, or its bytes in the pool, back into the user's
# value.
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
