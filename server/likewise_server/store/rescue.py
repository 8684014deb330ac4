"""Frees a disk that a refused write has filled, in a folder of a release that kept no reserve.

The file then has no room to take the WAL, and the WAL none to take a deletion.
"""

import os
import sqlite3
import struct
from pathlib import Path

from likewise_server.store.disk_space import size_of
from likewise_server.store.sqlite_tables import SqliteTables

# Of SQLite's file format.
_WAL_HEADER_BYTES = 32
_FRAME_HEADER = struct.Struct(">II16x")  # its page, and for a commit, the count of pages after it


def rescue(db: sqlite3.Connection, path: Path) -> None:
    """`db` must be the file's only connection, and keep the WAL's index in memory."""
    (pages,), (page_size,) = (db.execute(f"PRAGMA page_{n}").fetchone() for n in ("count", "size"))
    path.with_name(f"{path.name}-shm").unlink(missing_ok=True)
    if (end := size_of(path) // page_size) < pages:
        # A copy that ran out of room has left pages at the file's end that the WAL has too.
        in_wal = _pages_in(path.with_name(f"{path.name}-wal"), pages, page_size)
        while end > 1 and end in in_wal:
            end -= 1
        os.truncate(path, end * page_size)
    # This takes little room, since the pages that a commit cuts off are never written.
    db.executescript("PRAGMA cache_spill = OFF; PRAGMA secure_delete = OFF; BEGIN IMMEDIATE")
    db.execute("DELETE FROM chunks WHERE NOT EXISTS (SELECT 1 FROM log WHERE blob = chunks.blob)")
    SqliteTables(db).vacuum(pages)
    db.execute("COMMIT")


def _pages_in(wal: Path, pages: int, page_size: int) -> set[int]:
    """Up to the first commit that leaves so many pages, which SQLite has thus found valid."""
    found = set()
    with wal.open("rb") as file:
        for start in range(_WAL_HEADER_BYTES, size_of(wal), _FRAME_HEADER.size + page_size):
            file.seek(start)
            page, pages_after = _FRAME_HEADER.unpack(file.read(_FRAME_HEADER.size))
            found.add(page)
            if pages_after == pages:
                return found
    return set()
