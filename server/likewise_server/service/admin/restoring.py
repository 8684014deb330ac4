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
    """Checks that the backup loads, and then restores all of it or nothing."""
    if isinstance(location, Path):
        with folder.restoring(location) as trial:
            return _copy_verified(backup, trial)
    with (
        closing(open_database(location, for_restore=True)) as target,
        target.restoring(),
        target.writing() as tables,
        # The scratch folder is removed before the commit. If the process were killed after the
        # commit, no later restore would come to remove the folder.
        _scratch_folder(target.name) as scratch,
    ):
        target.check_unwritten(tables)
        counts = _copy_verified(backup, Path(scratch))
        with closing(SqliteStore(Path(scratch))) as source, source.reading() as copied:
            tables.copy_from(copied)
    return counts


def _scratch_folder(database: str) -> TemporaryDirectory[str]:
    """Makes a scratch folder, and removes any that a killed restore into this database left."""
    prefix = f"likewise-restoring-{hashlib.sha256(database.encode()).hexdigest()[:16]}-"
    for leftover in Path(gettempdir()).glob(f"{prefix}*"):
        shutil.rmtree(leftover, ignore_errors=True)
    return TemporaryDirectory(prefix=prefix)


def _copy_verified(backup: Path, trial: Path) -> CaseCounts:
    """Copies the backup into the folder `trial`, migrates the copy, and checks that it loads."""
    # These slow imports wait until the target is marked as being restored, so that a kill during
    # them is recognised as an unfinished restore.
    from likewise_server.engine.journal import Journal
    from likewise_server.measures.installed import load_plugins

    load_plugins()
    shutil.copyfile(backup, trial / folder.FILE_NAME)
    with closing(SqliteStore(trial, copy_of=backup)) as store:
        return {name: base.cases.count for name, base in Journal(store).state.by_name.items()}
