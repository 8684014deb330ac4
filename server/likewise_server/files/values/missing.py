"""The cells that a user says stand for no value."""

import re
import shlex
from collections.abc import Collection, Iterable
from typing import Any

from likewise_server.errors import Remedy, show, suggest
from likewise_server.files import names
from likewise_server.files.table import SEPARATOR, Source, Values, python_values

_PLAIN = re.compile(r"(-?(?:0|[1-9]\d*)(?:\.\d*[1-9])?)(?:[.,]00?)?")
_LONGEST_NAME = 1_000


class Missing:
    """The cells that mean "missing" in one column.

    Letter case and spacing are ignored, and -1 also matches -1.0.

    >>> Missing(["-1", "on request"]).blanked([-1, 2, " On request", "-1.0", True])
    [None, 2, None, None, True]
    """

    def __init__(self, texts: Iterable[str]) -> None:
        self._texts = set(map(_folded, texts))
        self._numbers = {number for text in self._texts if (number := _number(text)) is not None}

    def __bool__(self) -> bool:
        return bool(self._texts)

    def __contains__(self, value: Any) -> bool:
        if type(value) is not str:
            return type(value) in (int, float) and value in self._numbers
        text = _folded(value)
        return text in self._texts or (bool(self._numbers) and _number(text) in self._numbers)

    def blanked(self, values: Values) -> list[Any]:
        return [None if value in self else value for value in python_values(values)]

    def blanked_cells(self, batch: str) -> str:
        cells = batch.split(SEPARATOR)
        blank = {cell for cell in set(cells) if cell in self}
        return SEPARATOR.join("" if cell in blank else cell for cell in cells) if blank else batch


def missing_by_column(
    entries: Iterable[str], columns: Collection[str], id_column: str | None = None
) -> dict[str, Missing]:
    """Assigns the user's --missing entries to columns.

    An entry COLUMN=TEXT applies to that column. A plain TEXT applies to every column except the
    ids.

    >>> missing_by_column(["A=0", "b=1", "<=2"], ["a", "b"])["a"].blanked([0, 1, "<=2"])
    [None, 1, None]
    """
    parts = [_parts(entry, columns) for entry in entries]
    return {
        column: Missing(
            text for name, text in parts if name == column or (not name and column != id_column)
        )
        for column in columns
    }


def note_unknown_columns(source: Source, columns: Collection[str], entries: Iterable[str]) -> None:
    """Points out each entry that looks like COLUMN=TEXT, but names none of the file's columns."""
    for entry in entries:
        name, sign, _ = entry.partition("=")
        if sign and any(map(str.isalpha, name)) and _parts(entry, columns)[0] is None:
            source.note(
                f"there is no column {show(name)}, so only a cell that reads {show(entry)} is "
                f"taken for missing.{suggest(name, columns)}"
            )


def missing_remedy(lead: str, name: str, cell: object) -> Remedy:
    """A remedy that starts with `lead` and ends with the --missing option for this cell
    and column.
    """
    shown = show(cell)
    text = " ".join(cell.split())[: len(shown)] if isinstance(cell, str) else shown
    entry = shlex.quote(f"{name}={text}")
    return Remedy(lead + " {missing} {entry}.", name=name, cell=shown, entry=entry)


def _parts(entry: str, columns: Collection[str]) -> tuple[str | None, str]:
    """Splits an entry into the column that it names, or None, and the text. Both may
    contain "=".
    """
    for sign in reversed(list(re.finditer("=", entry[:_LONGEST_NAME]))):
        if sign.start() and (name := names.match(entry[: sign.start()], columns)) in columns:
            return name, entry[sign.end() :]
    return None, entry


def _folded(text: str) -> str:
    return " ".join(text.casefold().split())


def _number(text: str) -> float | None:
    """Parses a plain number, or returns None for text such as 007 or 1,000 that only
    resembles one.
    """
    found = _PLAIN.fullmatch(text)
    return float(found[1]) if found else None
