"""Turns a backup into a data folder, or fills a database with it."""

import os
import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from likewise_server.engine.journal import Journal
from likewise_server.errors import FailedPrecondition
from likewise_server.measures.installed import load_plugins
from likewise_server.store.folder import MARKER, sync_folder
from likewise_server.store.opening import Location, open_store
from likewise_server.store.sqlite import FILE_NAME, SqliteStore
from likewise_server.store.tables import Tables

CaseCounts = dict[str, int]


def restore(backup: Path, location: Location) -> CaseCounts:
    """The backup is loaded whole first, and arrives whole or not at all."""
    load_plugins()
    if isinstance(location, Path):
        return _into_folder(backup, location)
    # A database that is refused must keep its format, since an older release may be serving it.
    with closing(open_store(location, migrates=False)) as target:
        with target.reading() as tables:
            _check_empty(tables, target.name)
        with (
            _verified_copy(backup, None) as (trial, counts),
            closing(SqliteStore(trial)) as source,
            source.reading() as copied,
            target.writing() as tables,
        ):
            _check_empty(tables, target.name)
            tables.copy_from(copied)
    return counts


def _into_folder(backup: Path, folder: Path) -> CaseCounts:
    if (folder / FILE_NAME).exists() or (folder / f"{FILE_NAME}-wal").exists():
        raise FailedPrecondition(
            f"{folder} already holds a store. Move it away, or choose another --data."
        )
    folder.mkdir(0o700, parents=True, exist_ok=True)
    with _verified_copy(backup, folder) as (trial, counts):
        with (trial / FILE_NAME).open("rb+") as file:
            os.fsync(file.fileno())
        for name in (FILE_NAME, MARKER):
            (trial / name).rename(folder / name)
    sync_folder(folder)
    return counts


@contextmanager
def _verified_copy(backup: Path, within: Path | None) -> Iterator[tuple[Path, CaseCounts]]:
    """A temporary data folder with a copy of the backup that is migrated and seen to load."""
    with TemporaryDirectory(dir=within, prefix="restoring-") as trial:
        shutil.copyfile(backup, Path(trial, FILE_NAME))
        with closing(SqliteStore(Path(trial), copy_of=backup)) as store:
            counts = {n: base.cases.count for n, base in Journal(store).state.by_name.items()}
        yield Path(trial), counts


def _check_empty(tables: Tables, name: str) -> None:
    if tables.head.revision:
        raise FailedPrecondition(f"{name} already holds a store. Restore into a new database.")
