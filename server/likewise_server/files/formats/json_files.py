"""From the text of a JSON or JSON Lines file to records."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from typing import Any

from likewise_server.errors import show
from likewise_server.files.decoding import count_lines, lines_of
from likewise_server.files.formats.records import Record, records_in
from likewise_server.files.table import Source
from likewise_server.files.values.cells import tidy_json

_SPACE = re.compile(r"\s*")


def read(source: Source, blocks: Iterator[str], *, by_line: bool) -> Iterator[Record]:
    """Yields the records of a JSON list, of JSON Lines, or of a JSON object that contains them."""
    blocks = map(tidy_json, blocks)
    start = next(blocks, "")
    first, _, rest = start.lstrip().replace("\r", "\n").partition("\n")
    if first.startswith("{") and _is_whole(first) and (by_line or rest.strip()):
        for number, line in enumerate(lines_of(chain([start], blocks)), 1):
            if line.strip():
                yield number, _whole(source, line, number)
        return
    text = "".join(chain([start], blocks))
    if first.startswith("["):
        yield from _items(source, text)
    elif text.strip():
        yield from records_in(source, _whole(source, text, 1), {})


def _is_whole(line: str) -> bool:
    try:
        json.loads(line)
    except (ValueError, RecursionError):
        return False
    return True


def _whole(source: Source, text: str, line: int) -> Any:
    value, end = _value(source, text.rstrip(), _skip(text, 0), line)
    _expect_end(source, text, end, line)
    return value


def _items(source: Source, text: str) -> Iterator[Record]:
    """Parses a JSON list item by item, to learn each item's line and to hold few items in
    memory.
    """
    at, line, counted = _skip(text, _skip(text, 0) + 1), 1, 0
    while not text.startswith("]", at):
        line, counted = line + count_lines(text[counted:at]), at
        item, end = _value(source, text, at, line, line_at=at)
        yield line, item
        at = _skip(text, end)
        if text.startswith(",", at):
            at = _skip(text, at + 1)
        elif not text.startswith("]", at):
            raise _broken(source, text, at, 1, "Expecting ',' or ']'")
    _expect_end(source, text, at + 1, 1)


def _value(source: Source, text: str, at: int, line: int, line_at: int = 0) -> tuple[Any, int]:
    """Parses the JSON value that starts at index `at`, and returns it with the index of its end.

    `line` is the line number at index `line_at`, for error messages.
    """
    try:
        return _DECODER.raw_decode(text, at)
    except json.JSONDecodeError as error:
        raise _broken(source, text, error.pos, 1 if line_at else line, error.msg) from None
    except RecursionError:
        raise source.fault(line, "the JSON is nested too deeply.") from None
    except ValueError as error:
        raise source.fault(line, str(error)) from None


def _expect_end(source: Source, text: str, at: int, line: int) -> None:
    if (at := _skip(text, at)) < len(text):
        raise _broken(source, text, at, line, "Expecting nothing more")


def _broken(source: Source, text: str, at: int, first_line: int, cause: str) -> Exception:
    column = at - max(text.rfind("\n", 0, at), text.rfind("\r", 0, at))
    return source.fault(
        first_line + count_lines(text[:at]),
        f"the JSON breaks at column {column} ({cause}). Mend it; at the end of the file, "
        "see whether that is cut off.",
    )


def _skip(text: str, at: int) -> int:
    spaces = _SPACE.match(text, at)
    return spaces.end() if spaces else at


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        [(name, _)] = Counter(name for name, _ in pairs).most_common(1)
        raise ValueError(f"the key {show(name)} occurs twice. Rename or remove one.")
    return record


_DECODER = json.JSONDecoder(object_pairs_hook=_object)
