"""Writes cases as CSV or JSON Lines, in forms that `reading` reads back."""

import csv
import gzip
import io
import os
import secrets
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any, TextIO

from likewise_server.errors import InvalidArgument, show
from likewise_server.files.values.cells import form_of, label_of_sums, spell, to_json

CaseRows = Iterable[Mapping[str, Any]]
Types = Mapping[str, str]
"""The type of each column to write, the id first."""


def write_csv(file: TextIO, types: Types, rows: CaseRows, header: bool = True) -> int:
    """Writes the rows, with no cell that a spreadsheet would run, and returns their number."""
    forms = {name: form_of(kind) for name, kind in types.items()}
    if header:
        _write_row(file, [spell(name) for name in forms])
    count = 0
    for row in rows:
        cells = [spell(row.get(name), form) for name, form in forms.items()]
        if "\0" in "".join(cells):
            raise InvalidArgument(
                f"Case {show(cells[0])} holds a NUL character, which CSV cannot carry. "
                "Export JSON Lines instead."
            )
        # Escape the label, or the reader would take this case for a row of sums.
        if label := label_of_sums(cells):
            cells[cells.index(label)] = f"'{label}"
        _write_row(file, cells)
        count += 1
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


def _write_row(file: TextIO, cells: list[str]) -> None:
    # Quote every cell if the row contains another common delimiter, so that a program that guesses
    # the delimiter does not split there.
    text = "".join(cells)
    risky = ";" in text or "\t" in text or "|" in text
    csv.writer(file, quoting=csv.QUOTE_ALL if risky else csv.QUOTE_MINIMAL).writerow(cells)
