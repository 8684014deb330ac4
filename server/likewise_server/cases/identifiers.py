"""Which columns only tell cases apart. In doubt, a column is compared."""

import re
from collections.abc import Sequence
from itertools import chain

import numpy as np

from likewise_server.cases.batches import Values, as_list

FEWEST_CASES = 20

_ID_NAME = re.compile(
    r"(.* )?(id|identifier|uuid|guid|key|code|ref|vin|sku|isbn|serial|no|nr)"
    r"|(serial|order|part|customer|account|invoice|ticket|case|record|row) (number|num)"
)
_COUNTER_NAME = re.compile(r"|row|rownames|index|idx|number|record|line|(unnamed|column)( \d+)?")
# These may run 1, 2, 3 and still mean something.
_SCALE_NAME = re.compile(
    r"[a-z]\d*|(.* )?(time|second|minute|hour|day|week|month|year|age|step|rank|ranking|level"
    r"|position|number|size|count|price|value)s?( .*)?"
)
_CODE = re.compile(r"(?=.*\d)[A-Za-z\d][A-Za-z\d_-]{3,}")
_QUANTITY = re.compile(r"[1-9]\d*[A-Za-z]{0,3}")  # such as 250ml


def is_identifier(name: str, type_name: str, parts: Sequence[Values], is_first: bool) -> bool:
    """Whether each case has a value of its own, which is a code, a row number or named as an id.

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
        sample = [value for part in parts for value in as_list(part[:: count // 1000 + 1])]
        fits = all(type(v) is str and (_is_code(v) or (named and " " not in v)) for v in sample)
        return fits and len(set(chain.from_iterable(map(as_list, parts)))) == count
    counts_rows = bool(_COUNTER_NAME.fullmatch(words))
    may_count = is_first and not _SCALE_NAME.fullmatch(words)
    if type_name != "number" or not (named or counts_rows or may_count):
        return False
    try:
        numbers = np.concatenate([np.asarray(part, float) for part in parts])
    except (TypeError, ValueError, OverflowError):  # some case lacks it
        return False
    if named:
        whole = np.isfinite(numbers).all() and (numbers == numbers.round()).all()
        return bool(whole) and len(np.unique(numbers)) == count
    starts = (0, 1) if counts_rows else (1,)
    return numbers[0] in starts and bool((np.diff(numbers) == 1).all())


def _is_code(text: str) -> bool:
    return bool(_CODE.fullmatch(text)) and not _QUANTITY.fullmatch(text)
