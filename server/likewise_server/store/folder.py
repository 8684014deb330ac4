"""A data folder: the making or restoring of its SQLite file, which only its owner may read."""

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
MARKER = "likewise.txt"  # says that the folder has held a store
PRIVATE = 0o600  # the mode of every file that holds cases

_TRIAL = "restoring-backup"  # a folder within, for as long as a restore is unfinished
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
    """A store appears whole or not at all, so one that is empty or gone has been damaged."""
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
    with suppress(OSError):  # a full disk must not stop reads
        if not marker.exists():
            marker.write_text(
                "This is a Likewise data folder. Copy it with: likewise backup FILE\n"
            )


def make_private(path: Path) -> None:
    """SQLite gives the WAL and its index the database's mode, but only when it creates them."""
    for ending in ("", "-wal", "-shm"):
        with suppress(OSError):  # the file may be absent, or belong to another user of the group
            path.with_name(f"{path.name}{ending}").chmod(PRIVATE)


@contextmanager
def restoring(folder: Path) -> Iterator[Path]:
    """A data folder to fill, whose store then becomes this one's. Until then, no server starts."""
    with locked(folder):
        _check_unwritten(folder)
        (trial := folder / _TRIAL).mkdir(0o700, exist_ok=True)
        sync_folder(folder)
        for leftover in trial.iterdir():
            leftover.unlink()
        _remove_trials(folder, but=trial)
        try:
            yield trial
        except (Error, OSError):  # a refusal, unlike an interruption, leaves nothing to finish
            _remove_trials(folder)
            raise
        with (trial / FILE_NAME).open("rb+") as file:
            os.fsync(file.fileno())
        for ending in ("-wal", "-shm"):  # of a store that has had no write
            (folder / f"{FILE_NAME}{ending}").unlink(missing_ok=True)
        for name in (FILE_NAME, MARKER, RESERVE):
            with suppress(FileNotFoundError):  # a full disk may have left no room for the last two
                (trial / name).replace(folder / name)
        sync_folder(folder)
        _remove_trials(folder)


def check_restored(folder: Path) -> None:
    """Refuses a folder that a restore was about to fill. After one that did, it tidies up."""
    if _trials(folder):
        if not _is_written(folder):
            raise unfinished_restore(folder, "delete the folder")
        _remove_trials(folder)


def _trials(folder: Path) -> list[Path]:
    """Older releases left them too, under a random name of eight characters."""
    found = [*folder.glob(_TRIAL), *folder.glob("restoring-????????")]
    return [path for path in found if path.is_dir()]


def _remove_trials(folder: Path, but: Path | None = None) -> None:
    for trial in _trials(folder):
        if trial != but:
            shutil.rmtree(trial)


def _check_unwritten(folder: Path) -> None:
    if _is_written(folder):
        raise occupied(folder, "Move it away, or choose another --data.")


def _is_written(folder: Path) -> bool:
    """Whether it has a store that has had a write, or may have."""
    if not (folder / FILE_NAME).exists():
        return (folder / f"{FILE_NAME}-wal").exists()
    with suppress(sqlite3.Error), closing(sqlite3.connect(folder / FILE_NAME)) as db:
        query = "SELECT revision FROM head UNION ALL SELECT count(*) FROM log"
        return db.execute(query).fetchall() != [(0,), (0,)]
    return True


def sync_folder(folder: Path) -> None:
    """Makes a rename last through a power cut, where the system lets a folder be opened."""
    with suppress(OSError):
        handle = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)
