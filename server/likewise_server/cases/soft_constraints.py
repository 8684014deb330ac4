"""Soft constraints: a range or a list of alternatives that a query gives in place of one value."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from likewise_server.cases.scalars import is_missing
from likewise_server.cases.types import UNKNOWN, AttributeType
from likewise_server.errors import InvalidArgument, listing, show
from likewise_server.kernels.arrays import Bools, Floats

_ENDS = ("$gte", "$lte")
_REST_OF_DAY = 86_400 - 1e-6  # Measures compare times as seconds.


@dataclass(frozen=True)
class SoftConstraint:
    """A list of alternatives, or the range from `low` to `high`.

    A range of an ordinal attribute is stored as alternatives: the values that lie in the range.
    """

    # The alternatives in the form that measures compare, or a range's one or two given ends.
    values: tuple[Any, ...]
    low: float = math.inf
    high: float = -math.inf

    @property
    def is_range(self) -> bool:
        return self.low <= self.high

    def spans(self, numbers: Floats) -> Bools:
        return (self.low <= numbers) & (numbers <= self.high)

    def nearest(self, numbers: Floats) -> Floats:
        """For each of the numbers, the nearest number that satisfies this constraint."""
        if self.is_range:
            return np.where(numbers > self.high, self.values[-1], np.maximum(numbers, self.low))
        own = np.sort(self.values)
        return own[np.searchsorted(own[:-1] / 2 + own[1:] / 2, numbers)]


def values_of(asked: Any) -> tuple[Any, ...]:
    return asked.values if isinstance(asked, SoftConstraint) else (asked,)


def is_soft_constraint(given: Any, attribute_type: AttributeType) -> bool:
    if type(given) is not dict or attribute_type.name in ("json", UNKNOWN):
        return False
    return all(key.startswith("$") for key in given)


def soft_constraint_of(
    given: Mapping[str, Any],
    subject: str,
    attribute_type: AttributeType,
    order: list[str] | None,
    comparable: Callable[[Any], Any],
) -> SoftConstraint:
    """Parses {"$in": [...]} or {"$gte": ..., "$lte": ...} from a query.

    `subject` begins an error message, and `comparable` checks and converts a single value.
    """

    def refusal(reason: str) -> InvalidArgument:
        return InvalidArgument(f"{subject} is {show(given)}, but {reason}.", "query")

    if [*given] == ["$in"]:
        listed = given["$in"]
        if not isinstance(listed, list) or not listed or any(map(is_missing, listed)):
            raise refusal("$in takes a list of one or more values")
        if any(is_soft_constraint(value, attribute_type) for value in listed):
            raise refusal("an alternative is one value, and cannot be a range")
        return SoftConstraint(tuple(map(comparable, listed)))
    if given.keys() - {*_ENDS}:
        raise refusal("a query takes either $in, or $gte and $lte. Other tests are for a filter")
    low, high = (None if is_missing(given.get(end)) else comparable(given[end]) for end in _ENDS)
    ends = tuple(end for end in (low, high) if end is not None)
    if not ends:
        raise refusal("that range is empty. Give $gte, $lte or both")
    if attribute_type.name in ("number", "datetime"):
        # A date as the upper end takes in its whole day. Later times are still measured from the
        # day's start, so that the next date is one day away.
        if high is not None and attribute_type.is_whole_day(given["$lte"]):
            ends, high = (*ends[:-1], max(ends)), high + _REST_OF_DAY
        constraint = SoftConstraint(
            ends, -math.inf if low is None else low, math.inf if high is None else high
        )
        if constraint.is_range:
            return constraint
    elif order is None:
        raise refusal(
            f"a range is for numbers, datetimes and ordinals, not a {attribute_type.name}"
        )
    elif not {*ends} <= {*order}:
        raise refusal(f"its order has only {listing(order)}")
    elif labels := order[order.index(low or order[0]) : order.index(high or order[-1]) + 1]:
        return SoftConstraint(tuple(labels))
    raise refusal("that range is upside down: $gte is its lower end")
