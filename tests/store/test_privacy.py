"""No other user of the machine can read the files that hold cases."""

import os
import shutil
import stat
import sys
from contextlib import closing

import pytest

import likewise
from likewise_server.service.admin.restoring import restore
from likewise_server.store.sqlite import SqliteStore

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="It has no file modes.")

PRIVATE = dict.fromkeys(["likewise.db", "likewise.db-wal", "likewise.db-shm"], 0o600)


@pytest.fixture
def folder(tmp_path):
    """It exists already, and all may read it."""
    usual = os.umask(0o022)
    (tmp_path / "data").mkdir(0o755)
    yield tmp_path / "data"
    os.umask(usual)


def modes(folder, pattern="likewise.db*"):
    return {file.name: stat.S_IMODE(file.stat().st_mode) for file in folder.glob(pattern)}


def test_a_new_store_its_backup_and_its_restored_copy(folder, tmp_path):
    with likewise.open(folder) as client:
        client.create("people", {"age": [30]})
        client.backup(tmp_path / "backup")
        assert modes(folder) == PRIVATE and modes(tmp_path, "backup") == {"backup": 0o600}
    with closing(SqliteStore(folder)) as store, closing(store.backup()) as blocks:
        next(blocks)
        assert [*modes(folder, "backup-*").values()] == [0o600]
    (tmp_path / "restored").mkdir(0o755)
    restore(tmp_path / "backup", tmp_path / "restored")
    assert modes(tmp_path / "restored") == {"likewise.db": 0o600}


def test_a_store_that_all_could_read_becomes_private_when_it_is_opened(folder, tmp_path):
    with likewise.open(tmp_path / "live") as client:
        client.create("people", {"age": [30]})
        for name in PRIVATE:  # as a kill leaves them
            shutil.copyfile(tmp_path / "live" / name, folder / name)
    assert modes(folder) == dict.fromkeys(PRIVATE, 0o644)
    with likewise.open(folder) as client:
        assert modes(folder) == PRIVATE and client["people"].count() == 1
