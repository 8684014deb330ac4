"""From a file's bytes to text."""

import io
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO

from likewise_server.errors import InvalidArgument, Remedy, show
from likewise_server.files.opening import BLOCK_BYTES, label, opened, size_of, start_of

# The encodings that detection may choose. With a longer list, a small Western file is often
# mistaken for another script.
_DETECTED = ["ascii", "utf-8", "utf-8-sig", "cp1252", "cp932", "gb18030", "cp949"]
_DETECTED += [f"utf-{bits}{order}" for bits in (16, 32) for order in ("", "-le", "-be")]
_REMEDY = Remedy("Save the file as UTF-8, or name its encoding, as in {encoding} cp1251.")

Progress = Callable[[int], None]
"""A callback that is given the amount of work done so far."""


def fault(
    path: Path, line: int, text: str, remedy: Remedy | None = None, unit: str = "line"
) -> InvalidArgument:
    """Makes an error that names the file and the line at fault."""
    return InvalidArgument(f"{label(path)}, {unit} {line}: {text}", remedy=remedy)


def read_text(path: Path) -> str:
    """Reads a whole small file as text, in the encoding that is detected."""
    with opened(path) as file:
        return "".join(decode(path, file, encoding_of(file)))


def encoding_of(file: IO[bytes]) -> str:
    """Detects a file's encoding: one of Unicode's, or else a Western or East Asian one."""
    import chardet

    data = start_of(file, size_of(file))
    found = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_DETECTED)
    # chardet names no encoding for binary data. `decode` then refuses it.
    return found["encoding"] or "utf-8"


def decode(
    path: Path, file: IO[bytes], encoding: str, progress: Progress | None = None
) -> Iterator[str]:
    """Yields the file's text in blocks of whole lines, and refuses NULs and undecodable bytes.

    `progress` is given the percentage that has been read.
    """
    size, lines_before = size_of(file), 0
    try:
        reader = io.TextIOWrapper(file, encoding, "surrogateescape", newline="")
    except LookupError:
        raise InvalidArgument(f"There is no encoding {show(encoding)}.", remedy=_REMEDY) from None
    try:
        while text := reader.read(BLOCK_BYTES) + reader.readline():
            _refuse_binary(path, text, encoding, lines_before)
            if progress:
                progress(100 * file.tell() // size)
            yield text if lines_before else text.lstrip("\ufeff")
            lines_before += count_lines(text)
    except UnicodeError:
        problem = f"from here on, the text is cut off or is not {encoding.upper()}."
        raise fault(path, lines_before + 1, problem, _REMEDY) from None
    finally:
        if not file.closed:
            reader.detach()  # Otherwise the reader would close the file when it is freed.


def lines_of(blocks: Iterable[str]) -> Iterator[str]:
    """Yields the lines of the blocks, each with its line end."""
    for block in blocks:
        yield from io.StringIO(block, newline="")


def count_lines(text: str) -> int:
    """Counts line ends, whether they are LF, CR or CRLF."""
    return text.count("\n") + (text.count("\r") - text.count("\r\n") if "\r" in text else 0)


def _refuse_binary(path: Path, text: str, encoding: str, lines_before: int) -> None:
    if "\0" not in text and text.isascii():
        return
    if odd := re.search("[\0\udc80-\udcff]", text):
        line = lines_before + count_lines(text[: odd.start()]) + 1
        problem = f"the byte 0x{ord(odd[0]) & 0xFF:02x} is not {encoding.upper()} text."
        raise fault(path, line, problem, _REMEDY)
