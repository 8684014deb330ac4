"""From the text of a YAML file to records.

Values are built from the parser's events, because YAML's own typing takes Norway's NO for false,
010 for 8 and 1:30 for 90.
"""

import re
from collections.abc import Iterator
from typing import Any
from unicodedata import normalize

import yaml

from likewise_server.errors import show
from likewise_server.files.formats.records import MOST_DEPTH, Record, records_in
from likewise_server.files.table import Source

FREE_VALUES = 1_000_000
"""YAML aliases may expand a file to this many values, or to ten for each character if
that is more.
"""

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,17}")
_FRACTION = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False, ".nan": None}


def read(source: Source, blocks: Iterator[str]) -> Iterator[Record]:
    """The records of one document, or one record for each of several documents."""
    text = normalize("NFC", "".join(blocks))
    builder = _Builder(source, text)
    try:
        documents = builder.documents()
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        problem = f"this is not valid YAML: {getattr(error, 'problem', error)}. Mend it."
        raise source.fault(mark.line + 1 if mark else 1, problem) from None
    return records_in(source, documents[0] if len(documents) == 1 else documents, builder.lines)


class _Builder:
    def __init__(self, source: Source, text: str) -> None:
        self.lines: dict[int, int] = {}
        self._source = source
        self._events: Iterator[Any] = yaml.parse(text, _LOADER)
        # The value of each YAML anchor, and how many values an alias of it expands to.
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._count = 0
        self._most = max(FREE_VALUES, 10 * len(text))

    def documents(self) -> list[Any]:
        starts = (event for event in self._events if isinstance(event, yaml.DocumentStartEvent))
        values = [self._value(next(self._events), 0) for _ in starts]
        return [value for value in values if value is not None]

    def _value(self, event: Any, depth: int, key: str | None = None) -> Any:
        line, before = event.start_mark.line + 1, self._count
        if depth > MOST_DEPTH:
            raise self._source.fault(line, f"the YAML is nested more than {MOST_DEPTH} deep.")
        if isinstance(event, yaml.AliasEvent):
            return self._alias(str(event.anchor), line)
        self._count += 1
        if isinstance(event, yaml.ScalarEvent):
            value = _scalar(event, key)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(item, depth + 1) for item in self._until_end()]
        else:
            value = self._mapping(depth)
            self.lines[id(value)] = line
        if event.anchor:
            self._anchors[event.anchor] = value, self._count - before
        return value

    def _alias(self, anchor: str, line: int) -> Any:
        if anchor not in self._anchors:
            raise self._source.fault(line, f"*{anchor} names nothing complete above it. Mend it.")
        value, count = self._anchors[anchor]
        self._count += count
        if self._count > self._most:
            problem = f"aliases expand the file past the limit of {self._most:,} values."
            raise self._source.fault(line, f"{problem} Write the values out.")
        return value

    def _mapping(self, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        for key in self._until_end():
            line = key.start_mark.line + 1
            if not isinstance(key, yaml.ScalarEvent):
                raise self._source.fault(line, "a key must be a name. Write it as plain text.")
            if key.value in own:
                problem = f"the key {show(key.value)} occurs twice. Rename or remove one."
                raise self._source.fault(line, problem)
            own[key.value] = self._value(next(self._events), depth + 1, key.value)
        bases = own.get("<<")
        bases = bases if isinstance(bases, list) else [bases]
        if all(isinstance(base, dict) for base in bases):
            del own["<<"]
            return {name: value for base in [*reversed(bases), own] for name, value in base.items()}
        return own

    def _until_end(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event


def _scalar(event: yaml.ScalarEvent, key: str | None) -> Any:
    text = event.value
    if event.style or event.tag:
        return text.strip(" ")
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if _WHOLE.fullmatch(text):
        return int(text)
    # A field such as 1.10 may be an id or a version, so it stays text if a float would print
    # differently. It still becomes a number later if its column turns out to hold numbers.
    if _FRACTION.fullmatch(text) and (key in (None, "lat", "lon") or repr(float(text)) == text):
        return float(text)
    return text
