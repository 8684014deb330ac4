"""From a file's bytes to lines of text."""

import codecs
import hashlib
import io
from collections.abc import Callable, Iterator
from pathlib import Path

from likewise_server.errors import InvalidArgument

BLOCK_BYTES = 1 << 20
SAVE_AS_UTF8 = "Save the file as CSV or JSON Lines, in UTF-8."
SIGNATURES = {
    codecs.BOM_UTF16_LE: "UTF-16 text",
    codecs.BOM_UTF16_BE: "UTF-16 text",
    b"\x1f\x8b": "a gzip archive",
    b"PK\x03\x04": "a workbook or a zip archive",
    b"\xd0\xcf\x11\xe0": "a workbook",
    b"PAR1\x15": "a Parquet file",
}

Progress = Callable[[int], None]
"""Is told how much is done so far."""


def fault(path: Path, line: int, message: str) -> InvalidArgument:
    """The error for something wrong in a file."""
    return InvalidArgument(f"{path}, line {line}: {message}")


def fingerprint(path: Path) -> str:
    """A text that changes whenever the file's content does."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def decode(path: Path, progress: Progress | None = None) -> Iterator[str]:
    """The lines of a UTF-8 file, each with its line end. They never hold a NUL."""
    lines_read = bytes_read = 0
    with path.open("rb") as file:
        while block := file.read(BLOCK_BYTES) + file.readline():
            bytes_read += len(block)
            if progress:
                progress(bytes_read)
            if not lines_read:
                _refuse_other_formats(path, block)
                block = block.removeprefix(codecs.BOM_UTF8)
            lines = io.StringIO(_text(path, block, lines_read), newline="").readlines()
            lines_read += len(lines)
            yield from lines


def _refuse_other_formats(path: Path, start: bytes) -> None:
    for signature, name in SIGNATURES.items():
        if start.startswith(signature):
            raise fault(path, 1, f"this is {name}, which cannot be read. {SAVE_AS_UTF8}")


def _text(path: Path, block: bytes, lines_before: int) -> str:
    position = block.find(0)
    if position < 0:
        try:
            return block.decode()
        except UnicodeDecodeError as error:
            position = error.start
    lines = block[: position + 1].splitlines()
    raise fault(
        path,
        lines_before + len(lines),
        f"byte {len(lines[-1])} (0x{block[position]:02x}) is not UTF-8 text. {SAVE_AS_UTF8}",
    )
