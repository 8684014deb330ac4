"""Formats values, counts and amounts for people to read."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from typing import Self

from likewise_server.files.values.cells import to_json


def counted(count: int, noun: str) -> str:
    """A count with its noun, such as "1 case" or "2,930 cases"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def brief(value: object) -> str:
    """Formats a value for a table's cell."""
    if value is None:
        return "-"
    if isinstance(value, float):
        return f"{value:.0f}" if 1e6 <= abs(value) < 1e15 else f"{value:.6g}"
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, dict) and isinstance(value.get("$in"), list):
        return " or ".join(map(brief, value["$in"]))
    if isinstance(value, dict) and value and {*value} <= {"$gte", "$lte"}:
        return "..".join(brief(value[end]) if end in value else "" for end in ("$gte", "$lte"))
    return value if isinstance(value, str) else to_json(value)


@dataclass(frozen=True)
class Rounding:
    """A format that numbers share if they are shown together, so that they can be added up.

    >>> Rounding.of([129_500.4, 98_000]).shown(9_400.2, "+")
    '+9,400'
    >>> Rounding.of([2.5, 31.25]).shown(2.5)
    '2.50'
    """

    spec: str

    @classmethod
    def of(cls, values: Iterable[object]) -> Self:
        """A format that shows four digits of the greatest number, or more if the numbers
        are close.
        """
        numbers = [value for value in values if isinstance(value, int | float)] or [0]
        size = max(map(abs, numbers)) or 1
        if not 1e-4 <= size < 1e12:
            return cls(".5g")
        scale = min(size, 100 * (max(numbers) - min(numbers)))
        return cls(
            f",.{max(0, 3 - math.floor(math.log10(scale if scale > size / 1e6 else size)))}f"
        )

    def shown(self, value: object, sign: str = "") -> str:
        is_number = isinstance(value, int | float) and not isinstance(value, bool)
        return format(value, f"{sign}z{self.spec}") if is_number else brief(value)
