"""Writes a server's backup to a file, which appears only once it is whole."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from likewise._connection import File
from likewise._errors import InvalidArgument
from likewise._plans import Listing, Rpc
from likewise.v1 import likewise_pb2 as pb


def chunks(timeout: float | None) -> Listing[bytes]:
    return Listing(Rpc("Backup", pb.BackupRequest(), timeout), lambda reply: [reply.data])


@contextmanager
def whole_file(file: File) -> Iterator[IO[bytes]]:
    """Only its owner can read it, since it holds every case."""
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
