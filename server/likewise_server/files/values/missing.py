"""The cells that a user says stand for no value."""

import re
from collections.abc import Iterable
from typing import Any

from likewise_server.files.table import SEPARATOR, Values, python_values

_PLAIN = re.compile(r"(-?(?:0|[1-9]\d*)(?:\.\d*[1-9])?)(?:[.,]00?)?")


class Missing:
    """Letter case and spaces around a cell do not count, and -1 covers -1.0.

    >>> Missing(["-1", "on request"]).blanked([-1, 2, " On request", "-1.0", True])
    [None, 2, None, None, True]
    """

    def __init__(self, texts: Iterable[str]) -> None:
        self._texts = {text.strip().casefold() for text in texts}
        self._numbers = {number for text in self._texts if (number := _number(text)) is not None}

    def __bool__(self) -> bool:
        return bool(self._texts)

    def __contains__(self, value: Any) -> bool:
        if type(value) is not str:
            return type(value) in (int, float) and value in self._numbers
        text = value.strip().casefold()
        return text in self._texts or (bool(self._numbers) and _number(text) in self._numbers)

    def blanked(self, values: Values) -> list[Any]:
        return [None if value in self else value for value in python_values(values)]

    def blanked_cells(self, batch: str) -> str:
        cells = batch.split(SEPARATOR)
        blank = {cell for cell in set(cells) if cell in self}
        return SEPARATOR.join("" if cell in blank else cell for cell in cells) if blank else batch


def _number(text: str) -> float | None:
    """With at most zeros after its mark, so that no code such as 007 or 1,000 is taken for one."""
    found = _PLAIN.fullmatch(text)
    return float(found[1]) if found else None
