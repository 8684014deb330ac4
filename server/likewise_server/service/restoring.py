"""Turns a backup into a data folder."""

import os
import shutil
import tempfile
from contextlib import closing
from pathlib import Path

from likewise_server.errors import FailedPrecondition
from likewise_server.measures.installed import load_plugins
from likewise_server.service.journal import Journal
from likewise_server.store.folder import MARKER, sync_folder
from likewise_server.store.sqlite import FILE_NAME, SqliteStore


def restore(backup: Path, folder: Path) -> dict[str, int]:
    """The backup is loaded whole before it becomes the folder's store. Gives the case counts."""
    if (folder / FILE_NAME).exists() or (folder / f"{FILE_NAME}-wal").exists():
        raise FailedPrecondition(
            f"{folder} already holds a store. Move it away, or choose another --data."
        )
    folder.mkdir(0o700, parents=True, exist_ok=True)
    load_plugins()
    with tempfile.TemporaryDirectory(dir=folder, prefix="restoring-") as trial:
        copy = shutil.copyfile(backup, Path(trial, FILE_NAME))
        try:
            with closing(SqliteStore(Path(trial))) as store:
                bases = Journal(store).state.by_name
        except FailedPrecondition as error:
            raise FailedPrecondition(str(error).replace(str(copy), str(backup))) from None
        with copy.open("rb+") as file:
            os.fsync(file.fileno())
        for path in (copy, copy.with_name(MARKER)):
            path.rename(folder / path.name)
    sync_folder(folder)
    return {name: base.cases.count for name, base in bases.items()}
