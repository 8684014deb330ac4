"""From a file's bytes to text."""

import codecs
import io
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO

from likewise_server.errors import InvalidArgument, Remedy, show
from likewise_server.files.opening import BLOCK_BYTES, label, opened, size_of, start_of

WESTERN = "cp1252"
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
_UTF8_LETTER = re.compile(rb"[\xc2-\xc5][\x80-\xbf]|\xe2[\x80-\x84][\x80-\xbf]")
# Western words have few accents in a row. Cyrillic, Greek or Japanese ones have nothing else.
_OTHER_SCRIPT = re.compile(rb"[\x80-\xff]{4}")
_REMEDY = Remedy("Save the file as UTF-8, or name its encoding, as in {encoding} cp1251.")

Progress = Callable[[int], None]
"""Is told how much is done so far."""


def fault(
    path: Path, line: int, text: str, remedy: Remedy | None = None, unit: str = "line"
) -> InvalidArgument:
    """The error for something wrong in a file."""
    return InvalidArgument(f"{label(path)}, {unit} {line}: {text}", remedy=remedy)


def read_text(path: Path) -> str:
    """All of a small file."""
    with opened(path) as file:
        return "".join(decode(path, file, encoding_of(file)))


def encoding_of(file: IO[bytes]) -> str:
    """UTF-8, UTF-16 or UTF-32; or Windows-1252, if nothing in the file speaks against it."""
    start = start_of(file, 1024)
    for mark, encoding in _MARKS.items():
        if start.startswith(mark):
            return encoding
    for offset, encoding in ((1, "utf-16-le"), (0, "utf-16-be")):
        if start[offset::2].count(0) > len(start) / 4 + 4 * start[1 - offset :: 2].count(0):
            return encoding
    try:
        for _ in codecs.iterdecode(_blocks(file), "utf-8"):
            pass
    except UnicodeDecodeError as error:
        cut_off = error.reason == "unexpected end of data" and len(error.object) > 1
        doubts = (_UTF8_LETTER.search(b) or _OTHER_SCRIPT.search(b) for b in _blocks(file))
        if not cut_off and not any(doubts):
            return WESTERN
    return "utf-8"


def decode(
    path: Path, file: IO[bytes], encoding: str, progress: Progress | None = None
) -> Iterator[str]:
    """The text in blocks of whole lines, which never hold a NUL. Progress is in percent."""
    try:
        "".encode(encoding)
        decoder = codecs.getincrementaldecoder(encoding)("surrogateescape")
    except (LookupError, UnicodeError):
        raise InvalidArgument(f"There is no encoding {show(encoding)}.", remedy=_REMEDY) from None
    size, lines_before, rest = size_of(file), 0, ""
    for number, block in enumerate(_blocks(file)):
        done = file.tell()
        try:
            text = rest + decoder.decode(block, final=done == size)
        except UnicodeError:
            problem = f"from here on, the text is cut off or is not {encoding.upper()}."
            raise fault(path, lines_before + 1, problem, _REMEDY) from None
        text = text if number else text.lstrip("\ufeff")
        _refuse_binary(path, text, encoding, lines_before)
        end = len(text) if done == size else max(text.rfind("\n"), text.rfind("\r", 0, -1)) + 1
        text, rest = text[:end], text[end:]
        lines_before += count_lines(text)
        if progress:
            progress(100 * done // size)
        if text:
            yield text


def lines_of(blocks: Iterable[str]) -> Iterator[str]:
    """Each line with its line end."""
    for block in blocks:
        yield from io.StringIO(block, newline="")


def count_lines(text: str) -> int:
    """The number of line ends, of any kind."""
    return text.count("\n") + (text.count("\r") - text.count("\r\n") if "\r" in text else 0)


def _blocks(file: IO[bytes]) -> Iterator[bytes]:
    file.seek(0)
    return iter(lambda: file.read(BLOCK_BYTES), b"")


def _refuse_binary(path: Path, text: str, encoding: str, lines_before: int) -> None:
    if "\0" not in text and text.isascii():
        return
    if odd := re.search("[\0\udc80-\udcff]", text):
        line = lines_before + count_lines(text[: odd.start()]) + 1
        problem = f"the byte 0x{ord(odd[0]) & 0xFF:02x} is not {encoding.upper()} text."
        raise fault(path, line, problem, _REMEDY)
