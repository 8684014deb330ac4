"""Opens a path as a seekable file of bytes, and limits how far an archive may expand."""

import gzip
import hashlib
import re
import shutil
import sys
import unicodedata
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from likewise_server.errors import InvalidArgument

STDIN = Path("-")
BLOCK_BYTES = 1 << 20
FREE_BYTES = 100_000_000
MOST_EXPANSION = 100
"""An archive may expand to FREE_BYTES, or to this many times its own size if that is more."""


@contextmanager
def opened(path: Path, file: IO[bytes] | None = None) -> Iterator[IO[bytes]]:
    """Opens a file, or stdin for "-", as seekable bytes.

    A pipe's content, or a gzip file's unpacked content, is first copied to a temporary file. If
    `file` is given, it is read in place of `path`, which then serves only as a name in messages.
    """
    with ExitStack() as stack:
        if file is None:
            file = sys.stdin.buffer if path == STDIN else stack.enter_context(path.open("rb"))
        if path == STDIN or not file.seekable():
            pipe, file = file, stack.enter_context(TemporaryFile())
            shutil.copyfileobj(pipe, file)
        if start_of(file, 2) == b"\x1f\x8b":
            packed, file = file, stack.enter_context(TemporaryFile())
            _unpack(path, packed, file)
        file.seek(0)
        yield file


def start_of(file: IO[bytes], count: int) -> bytes:
    """Returns the file's first `count` bytes, and rewinds the file."""
    file.seek(0)
    start = file.read(count)
    file.seek(0)
    return start


def size_of(file: IO[bytes]) -> int:
    """Returns the file's size in bytes, and rewinds the file."""
    size = file.seek(0, 2)
    file.seek(0)
    return size


def plain_name(path: Path) -> Path:
    """The path without its .gz."""
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def name_for(path: Path) -> str:
    """The file's stem, made to fit the rule for the names of case bases."""
    stem = plain_name(path).stem
    unaccented = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", stem))
    return re.sub(r"[^A-Za-z0-9_-]+", "_", unaccented).strip("_").lstrip("_-") or "cases"


def check_expansion(path: Path, packed: int, unpacked: int, remedy: str) -> None:
    """Refuses an archive that would fill the memory or the disk."""
    if unpacked > max(FREE_BYTES, MOST_EXPANSION * packed):
        raise InvalidArgument(
            f"{label(path)} expands past the limit of {FREE_BYTES // 10**6} MB and "
            f"{MOST_EXPANSION} times its size. If you trust it, {remedy}."
        )


def label(path: Path) -> str:
    """The name by which messages refer to the file."""
    return "standard input" if path == STDIN else str(path)


def fingerprint(path: Path) -> str:
    """A hash of the file's content, which shows whether the file has changed."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _unpack(path: Path, packed: IO[bytes], into: IO[bytes]) -> None:
    try:
        with gzip.GzipFile(fileobj=packed, mode="rb") as archive:
            while block := archive.read(BLOCK_BYTES):
                into.write(block)
                check_expansion(path, packed.tell(), into.tell(), "unpack it first")
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InvalidArgument(
            f"{label(path)} is cut off or damaged ({error}). Copy or pack it again."
        ) from None
