"""Creates or restores the SQLite file of a data folder. Only the file's owner may read it."""

import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from likewise_server.errors import Error, FailedPrecondition
from likewise_server.store.disk_space import RESERVE
from likewise_server.store.folder_lock import locked
from likewise_server.store.log import FORMAT_VERSION
from likewise_server.store.store import occupied, unfinished_restore

FILE_NAME = "likewise.db"
MARKER = "likewise.txt"  # This file shows that the folder has held a store.
PRIVATE = 0o600  # the mode of every file that holds cases

_RESTORE_FOLDER = "restoring-backup"  # A subfolder that exists only while a restore is unfinished.
TABLES = f"""
PRAGMA auto_vacuum = INCREMENTAL;
BEGIN;
CREATE TABLE head (revision INTEGER NOT NULL);
INSERT INTO head VALUES (0);
CREATE TABLE log (
    revision INTEGER PRIMARY KEY, uid TEXT NOT NULL, profile TEXT NOT NULL, kind TEXT NOT NULL,
    blob TEXT, blob_size INTEGER NOT NULL, size INTEGER NOT NULL, crc INTEGER NOT NULL,
    body TEXT NOT NULL
);
CREATE INDEX log_streams ON log (uid, profile, kind, size);
CREATE INDEX log_blobs ON log (blob);
CREATE TABLE chunks (
    blob TEXT, number INTEGER, crc INTEGER NOT NULL, data BLOB NOT NULL, PRIMARY KEY (blob, number)
);
CREATE TRIGGER chunks_go_with_their_record AFTER DELETE ON log
    BEGIN DELETE FROM chunks WHERE blob = old.blob; END;
CREATE TABLE replies (
    case_base TEXT, request TEXT, time REAL NOT NULL, reply TEXT NOT NULL,
    PRIMARY KEY (case_base, request)
);
CREATE INDEX replies_by_time ON replies (time);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


def create_if_new(path: Path) -> None:
    """Creates the database file in a new folder, and refuses a folder that has lost its file.

    The file is built under another name and then renamed. So a crash never leaves an empty
    database, and an empty or missing one always means damage.
    """
    marker = path.with_name(MARKER)
    if not path.exists():
        if marker.exists() or path.with_name(f"{path.name}-wal").exists():
            raise FailedPrecondition(
                f"{path} is missing, but the folder has held a store. Restore a backup, or delete "
                "the folder to start with no cases."
            )
        draft = path.with_suffix(".new")
        draft.unlink(missing_ok=True)
        draft.touch(PRIVATE)
        with closing(sqlite3.connect(draft, isolation_level=None)) as db:
            db.executescript(TABLES)
        draft.rename(path)
        sync_folder(path.parent)
    with suppress(OSError):  # The marker is optional, so that a full disk does not stop reads.
        if not marker.exists():
            marker.write_text(
                "This is a Likewise data folder. Copy it with: likewise backup FILE\n"
            )


def make_private(path: Path) -> None:
    """Makes the database and its side files readable by their owner alone.

    SQLite copies the database's mode to the WAL and its index only when it creates them, so
    existing side files need their own chmod.
    """
    for ending in ("", "-wal", "-shm"):
        with suppress(OSError):  # The file may be absent, or may belong to another user.
            path.with_name(f"{path.name}{ending}").chmod(PRIVATE)


@contextmanager
def restoring(folder: Path) -> Iterator[Path]:
    """Yields a temporary folder to restore a backup into, then moves that store into `folder`.

    No server starts on `folder` until the restore has finished.
    """
    with locked(folder):
        if _is_written(folder):
            raise occupied(folder, "Move it away, or choose another --data.")
        (staging := folder / _RESTORE_FOLDER).mkdir(0o700, exist_ok=True)
        sync_folder(folder)
        for leftover in staging.iterdir():
            leftover.unlink()

        try:
            yield staging
        except (Error, OSError):
            # A refused restore is cleaned up. An interrupted restore leaves its subfolder, which
            # tells a server that the restore must be run again.
            shutil.rmtree(staging)
            raise
        with (staging / FILE_NAME).open("rb+") as file:
            os.fsync(file.fileno())
        # Remove the side files of the empty store that is being replaced.
        for ending in ("-wal", "-shm"):
            (folder / f"{FILE_NAME}{ending}").unlink(missing_ok=True)
        for name in (FILE_NAME, MARKER, RESERVE):
            # On a full disk, the marker and the reserve may not have been written.
            with suppress(FileNotFoundError):
                (staging / name).replace(folder / name)
        sync_folder(folder)
        shutil.rmtree(staging)


def check_restored(folder: Path) -> None:
    """Refuses a folder whose restore was interrupted before the store was in place.

    If the store did arrive, this removes the subfolder that the restore left behind.
    """
    if (folder / _RESTORE_FOLDER).is_dir():
        if not _is_written(folder):
            raise unfinished_restore(folder, "delete the folder")
        shutil.rmtree(folder / _RESTORE_FOLDER)


def _is_written(folder: Path) -> bool:
    """Whether the folder holds a store that has been written to. An unreadable store counts too."""
    if not (folder / FILE_NAME).exists():
        return (folder / f"{FILE_NAME}-wal").exists()
    with suppress(sqlite3.Error), closing(sqlite3.connect(folder / FILE_NAME)) as db:
        query = "SELECT revision FROM head UNION ALL SELECT count(*) FROM log"
        return db.execute(query).fetchall() != [(0,), (0,)]
    return True


def sync_folder(folder: Path) -> None:
    """Flushes a folder to disk, so that a rename in it survives a power cut.

    It does nothing on systems that cannot open a folder, such as Windows.
    """
    with suppress(OSError):
        handle = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)
