"""Writes cases as CSV or JSON Lines, in forms that `reading` reads back."""

import csv
import gzip
import io
import math
import os
import secrets
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, TextIO

from likewise_server.errors import InvalidArgument, show
from likewise_server.files.values.cells import TOTAL, form_of, label_of_sums, spell, to_json

_ROWS_AT_ONCE = 5000

CaseRows = Iterable[Mapping[str, Any]]
Types = Mapping[str, str]
"""The type of each column to write, the id first."""


def write_csv(file: TextIO, types: Types, rows: CaseRows, header: bool = True) -> int:
    """Writes the rows, with no cell that a spreadsheet would run, and returns their number."""
    forms = {name: form_of(kind) for name, kind in types.items()}
    if header:
        _write_rows(file, [[spell(name)] for name in forms])
    count, remaining = 0, iter(rows)
    while some := [*islice(remaining, _ROWS_AT_ONCE)]:
        columns = [_cells([row.get(name) for row in some], form) for name, form in forms.items()]
        _write_rows(file, columns, escapes_sums=True)
        count += len(some)
    return count


def write_json_lines(file: TextIO, types: Types, rows: CaseRows) -> int:
    """Writes one object for each row, with null for a missing value, and returns their number."""
    count = 0
    for row in rows:
        file.write(to_json({name: row.get(name) for name in types}) + "\n")
        count += 1
    return count


@contextmanager
def replacing(path: Path) -> Iterator[TextIO]:
    """Like `replacing_bytes`, but for UTF-8 text. It is compressed if the name ends in .gz."""
    with replacing_bytes(path) as file, ExitStack() as stack:
        stream: Any = file
        if path.suffix.lower() == ".gz":
            stream = stack.enter_context(gzip.GzipFile("", "wb", 6, file, mtime=0))
        text = io.TextIOWrapper(stream, encoding="utf-8", newline="")
        stack.callback(text.detach)
        yield text


@contextmanager
def replacing_bytes(path: Path) -> Iterator[IO[bytes]]:
    """Yields a temporary file that replaces `path` when the block ends, or is removed on an error.

    A new file is readable only by its owner, like the store. A file that is replaced keeps its
    mode.
    """
    if path.exists() and not path.is_file():  # a pipe or a device must not be replaced
        with path.open("wb") as file:
            yield file
        return
    check_folder(path)
    target = path.resolve()
    draft = target.with_name(f".{target.name}.{secrets.token_hex(4)}")
    try:
        with open(draft, "xb", opener=partial(os.open, mode=0o600)) as file:
            if target.exists():
                draft.chmod(target.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def check_folder(path: Path) -> None:
    if not path.resolve().parent.is_dir():
        raise InvalidArgument(f"Cannot write {path}: there is no folder {path.parent}.")


def _cells(values: list[Any], form: str) -> list[str]:
    """Spells a column's values. Numbers and texts that repeat take a short cut."""
    kinds = {*map(type, values)} - {type(None)}
    if kinds <= {int, float} and math.isfinite(sum(filter(None, values), 0.0)):
        return ["" if value is None else repr(value) for value in values]
    if kinds == {str}:
        return [*map({text: spell(text, form) for text in {*values}}.__getitem__, values)]
    return [spell(value, form) for value in values]


def _write_rows(file: TextIO, columns: list[list[str]], escapes_sums: bool = False) -> None:
    plain, quoting = csv.writer(file), csv.writer(file, quoting=csv.QUOTE_ALL)
    distinct = {*chain.from_iterable(columns)}
    # Most tables have no cell that calls for a look at each row.
    if not _needs_care("".join(distinct)) and not any(
        map(TOTAL.fullmatch, map(str.strip, distinct))
    ):
        return plain.writerows(zip(*columns, strict=True))
    for cells in map(list, zip(*columns, strict=True)):
        if "\0" in (text := "".join(cells)):
            raise InvalidArgument(
                f"Case {show(cells[0])} holds a NUL character, which CSV cannot carry. "
                "Export JSON Lines instead."
            )
        # Escape the label, or the reader would take this case for a row of sums.
        if escapes_sums and (label := label_of_sums(cells)):
            cells[cells.index(label)] = f"'{label}"
        (quoting if _needs_care(text) else plain).writerow(cells)


def _needs_care(text: str) -> bool:
    """A row with another common delimiter is quoted whole, so that a program that guesses the
    delimiter does not split there. One with a NUL is refused.
    """
    return ";" in text or "\t" in text or "|" in text or "\0" in text
