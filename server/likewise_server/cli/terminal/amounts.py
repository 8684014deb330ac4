"""Formats numbers that are shown together with the same decimals, so that they can be added up."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from likewise_server.cli.terminal.output import brief


@dataclass(frozen=True)
class Rounding:
    """A number format that a group of numbers shares.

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
