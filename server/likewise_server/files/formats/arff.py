"""From the text of an ARFF file, as Weka and OpenML write it, to records and their types."""

import re
import shlex
from collections.abc import Iterator
from datetime import datetime

from likewise_server.cases.grammar.dates import strptime_format
from likewise_server.errors import show
from likewise_server.files.decoding import lines_of
from likewise_server.files.formats.records import Record
from likewise_server.files.table import Source

START = re.compile(r"(\s*%.*[\r\n])*\s*@relation\b", re.IGNORECASE)

_ATTRIBUTE = re.compile(r"""@attribute\s+('(?:\\.|[^'])*'|"[^"]*"|[^\s{]+)\s*(.*)""", re.IGNORECASE)
# The attribute type for each ARFF type. A string has none, so that the server can infer whether it
# holds text or categories.
_TYPES = {
    "numeric": "number",
    "real": "number",
    "integer": "number",
    "date": "datetime",
    "string": "",
}


class Reader:
    def __init__(self, source: Source, blocks: Iterator[str]) -> None:
        numbered = ((number, line.strip()) for number, line in enumerate(lines_of(blocks), 1))
        self._source = source
        self._lines = ((number, line) for number, line in numbered if line and line[0] != "%")
        self.types: dict[str, str] = {}
        # Each date attribute's format: the Java pattern from the header, and the same for strptime.
        self._date_formats: dict[str, tuple[str, str]] = {}
        self._zeros: list[str] = []  # Each attribute's value in a sparse row that does not list it.
        for number, line in self._lines:
            if line.lower().startswith("@data"):
                return
            if not line.lower().startswith("@relation"):
                self._declare(number, line)
        raise source.fault(1, "there is no @data. The file may be cut off.")

    def records(self) -> Iterator[Record]:
        for number, line in self._lines:
            values = self._sparse(number, line) if line[0] == "{" else self._items(number, line)
            if len(values) != len(self.types):
                counts = f"{len(values)} values, but {len(self.types)} attributes"
                raise self._source.fault(number, f"there are {counts}. Mend the row.")
            values_or_none = (None if value == "?" else value for value in values)
            record = dict(zip(self.types, values_or_none, strict=True))
            for name in self._date_formats:
                record[name] = (text := record[name]) and self._iso_date(number, name, text)
            yield number, record

    def _iso_date(self, number: int, name: str, text: str) -> str:
        java, python = self._date_formats[name]
        try:
            moment = datetime.strptime(text, python)
        except ValueError:
            problem = f"{name} is {show(text)}, but the header says {show(java)}. Mend the value."
            raise self._source.fault(number, problem) from None
        return (moment if re.search("%[HI]", python) else moment.date()).isoformat()

    def _declare(self, number: int, line: str) -> None:
        parts = _ATTRIBUTE.fullmatch(line)
        kind = parts[2].lower().split()[0] if parts and parts[2] else ""
        if not parts or not (kind in _TYPES or kind.startswith("{")):
            problem = f"{show(line)} is no attribute of numbers, labels, strings or dates."
            raise self._source.fault(number, f"{problem} Mend or remove it.")
        if (name := " ".join(self._items(number, parts[1]))) in self.types:
            raise self._source.fault(number, f"{show(name)} is declared twice. Rename one.")
        labels = self._items(number, parts[2][1:].rpartition("}")[0]) if kind[0] == "{" else []
        if kind == "date" and (java := " ".join(self._items(number, parts[2])[1:])):
            self._date_formats[name] = java, strptime_format(java)
        self.types[name] = _TYPES.get(kind, "category")
        self._zeros.append(labels[0] if labels else "0" if self.types[name] == "number" else "?")

    def _sparse(self, number: int, line: str) -> list[str]:
        items, values = self._items(number, line.strip("{}"), spaces=True), self._zeros[:]
        try:
            for position, value in zip(items[::2], items[1::2], strict=True):
                values[int(position)] = value
        except (ValueError, IndexError):
            raise self._source.fault(number, "a sparse row is like {0 red, 3 1.5}.") from None
        return values

    def _items(self, number: int, line: str, *, spaces: bool = False) -> list[str]:
        """Splits a line into items, which are separated by commas or else by white space."""
        if "," in line and not spaces and not re.search("['\"%]", line):
            return [item.strip() for item in line.removesuffix(",").split(",")]
        lexer = shlex.shlex(line, posix=True)
        lexer.whitespace, lexer.whitespace_split = ", \t", True
        lexer.commenters, lexer.escapedquotes = "%", "'\""
        try:
            return list(lexer)
        except ValueError:
            raise self._source.fault(number, "a quoted value does not end. Close it.") from None
