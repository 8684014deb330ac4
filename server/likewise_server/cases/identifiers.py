"""Detects identifier columns, which are not compared. A doubtful column is compared."""

import re
from collections.abc import Sequence

import numpy as np

from likewise_server.cases.batches import Values, as_list, is_blank
from likewise_server.kernels.arrays import Floats

FEWEST_CASES = 20
_MOST_GAPS = 0.1

_ID_NAME = re.compile(
    r"(.* )?(id|identifier|uuid|guid|key|code|ref|vin|sku|isbn|serial|no|nr)|id .*"
    r"|(serial|order|part|customer|account|invoice|ticket|case|record|row) (number|num)"
)
_COUNTER_NAME = re.compile(r"|row|rownames|index|idx|number|record|line|(unnamed|column)( \d+)?")
_CODE = re.compile(r"(?=.*\d)[A-Za-z\d][A-Za-z\d_-]{3,}")
# A quantity such as 250ml, which would otherwise pass for a code.
_QUANTITY = re.compile(r"[1-9]\d*[A-Za-z]{0,3}")


def is_identifier(name: str, type_name: str, parts: Sequence[Values], is_first: bool) -> bool:
    """Whether a column is an identifier.

    Nearly every case must have a value, and no value may repeat. The values must also look like
    codes, or the column's name must suggest an id or a row number.

    >>> is_identifier("OrderID", "number", [list(range(0, 90, 3))], False)
    True
    >>> is_identifier("price", "number", [list(range(0, 90, 3))], False)
    False
    """
    count = sum(map(len, parts))
    if count < FEWEST_CASES:
        return False
    words = " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))
    named = bool(_ID_NAME.fullmatch(words))
    if type_name == "category":
        sample = _present([part[:: count // 1000 + 1] for part in parts])
        if not all(type(v) is str and (_is_code(v) or (named and " " not in v)) for v in sample):
            return False
        values = _present(parts)
        return len(set(values)) == len(values) >= (1 - _MOST_GAPS) * count
    if type_name != "number" or not (named or (is_first and _COUNTER_NAME.fullmatch(words))):
        return False
    try:
        numbers = np.concatenate(
            [np.asarray(_present([p]) if isinstance(p, list) else p, float) for p in parts]
        )
    except (TypeError, ValueError, OverflowError):
        # A value is not a number. Encoding the cases will refuse the write later.
        return False
    numbers = numbers[np.isfinite(numbers)]
    if not named:
        return len(numbers) == count and counts_rows(numbers)
    whole = bool((numbers == numbers.round()).all())
    return whole and len(np.unique(numbers)) == len(numbers) >= (1 - _MOST_GAPS) * count


def counts_rows(numbers: Floats) -> bool:
    """Whether the numbers count up by one from 0 or 1, and are enough to be taken for row
    numbers.
    """
    enough = len(numbers) >= FEWEST_CASES
    return enough and numbers[0] in (0, 1) and bool((np.diff(numbers) == 1).all())


def _present(parts: Sequence[Values]) -> list[object]:
    return [value for part in parts for value in as_list(part) if not is_blank(value)]


def _is_code(text: str) -> bool:
    return bool(_CODE.fullmatch(text)) and not _QUANTITY.fullmatch(text)
