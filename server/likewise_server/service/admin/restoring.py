"""Turns a backup into a data folder, or fills a database with it."""

import hashlib
import shutil
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

from likewise_server.store import folder
from likewise_server.store.opening import Location, open_database
from likewise_server.store.sqlite import SqliteStore

CaseCounts = dict[str, int]


def restore(backup: Path, location: Location) -> CaseCounts:
    """The backup is loaded whole first, and arrives whole or not at all."""
    if isinstance(location, Path):
        with folder.restoring(location) as trial:
            return _copy_verified(backup, trial)
    with (
        closing(open_database(location, for_restore=True)) as target,
        target.restoring(),
        target.writing() as tables,
        # This goes before the commit, after which no restore would come to remove it.
        _scratch_folder(target.name) as scratch,
    ):
        target.check_unwritten(tables)
        counts = _copy_verified(backup, Path(scratch))
        with closing(SqliteStore(Path(scratch))) as source, source.reading() as copied:
            tables.copy_from(copied)
    return counts


def _scratch_folder(database: str) -> TemporaryDirectory[str]:
    """It replaces any that a killed restore into this database has left."""
    prefix = f"likewise-restoring-{hashlib.sha256(database.encode()).hexdigest()[:16]}-"
    for leftover in Path(gettempdir()).glob(f"{prefix}*"):
        shutil.rmtree(leftover, ignore_errors=True)
    return TemporaryDirectory(prefix=prefix)


def _copy_verified(backup: Path, trial: Path) -> CaseCounts:
    """Makes a data folder of a copy of the backup, which is migrated and seen to load."""
    # These take a while to import, and by now a kill leaves its mark on the store.
    from likewise_server.engine.journal import Journal
    from likewise_server.measures.installed import load_plugins

    load_plugins()
    shutil.copyfile(backup, trial / folder.FILE_NAME)
    with closing(SqliteStore(trial, copy_of=backup)) as store:
        return {name: base.cases.count for name, base in Journal(store).state.by_name.items()}
