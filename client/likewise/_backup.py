"""Writes a server's backup to a file, which appears only once it is whole."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from likewise._connection import File
from likewise._errors import InvalidArgument
from likewise._plans import Listing, rpc


def chunks(timeout: float | None) -> Listing[bytes]:
    return Listing(rpc("Backup", timeout), lambda reply: [reply.data])


@contextmanager
def whole_file(file: File) -> Iterator[IO[bytes]]:
    """Opens a temporary file that gets the given name once the block has succeeded.

    Only the file's owner can read it, since a backup holds every case.
    """
    path = Path(file)
    if not path.parent.is_dir() or (path.exists() and not path.is_file()):
        raise InvalidArgument(
            f"Cannot write the backup to {path}: name a file in a folder that exists."
        )
    handle, draft = tempfile.mkstemp(prefix=f".{path.name}.", dir=path.parent)
    try:
        with open(handle, "wb") as opened:
            yield opened
            opened.flush()
            os.fsync(handle)
        os.replace(draft, path)
    finally:
        Path(draft).unlink(missing_ok=True)
