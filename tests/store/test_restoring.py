"""A restore that is killed keeps servers away, and can be run again."""

import os
import signal
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from likewise_server.engine.journal import Journal
from likewise_server.errors import FailedPrecondition
from likewise_server.service.admin.restoring import restore
from likewise_server.service.writes import case_writes
from likewise_server.store.opening import open_store
from support.database import Database
from support.waiting import eventually

MOMENTS = {
    "folder": ["shutil.copyfile", "likewise_server.engine.journal.applied", "pathlib.Path.replace"],
    "database": ["shutil.copyfile", "shutil.rmtree"],
}


@pytest.fixture(scope="module")
def database():
    with closing(Database()) as database:
        yield database


@pytest.fixture(params=MOMENTS)
def target(request, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    is_folder = request.param == "folder"
    place = tmp_path / "data" if is_folder else request.getfixturevalue("database").create()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    return place


@pytest.fixture
def backup(tmp_path):
    with closing(open_store(tmp_path / "source")) as store:
        case_writes.create(Journal(store), "pens", None, [{"x": [1, 2]}])
        (file := tmp_path / "backup.db").write_bytes(b"".join(store.backup()))
    return file


def kill_restore(moment, backup, target):
    script = Path(__file__).with_name("killed_while_restoring.py")
    flag = "--data" if isinstance(target, Path) else "--store"
    killed = subprocess.run(
        [sys.executable, script, moment, "restore", backup, flag, target],
        env=os.environ | {"TMPDIR": tempfile.gettempdir()},
        timeout=120,
    )
    assert killed.returncode == -signal.SIGKILL


def served(target):
    with closing(open_store(target)) as store:
        return list(Journal(store).state.by_name)


def restored(backup, target):
    """A database takes a moment to notice that a process has gone."""
    try:
        return restore(backup, target)
    except FailedPrecondition as error:
        if "in use" not in str(error):
            raise
    return None


@pytest.mark.parametrize(
    ("target", "moment"), [(t, m) for t in MOMENTS for m in MOMENTS[t]], indirect=["target"]
)
def test_a_killed_restore_is_not_served_and_can_be_run_again(target, moment, backup, tmp_path):
    kill_restore(moment, backup, target)
    with pytest.raises(FailedPrecondition, match="Run the restore again"):
        served(target)
    assert eventually(lambda: restored(backup, target)) == {"pens": 2}
    assert not [*tmp_path.rglob("*restoring*")]
    assert served(target) == ["pens"]


@pytest.mark.parametrize("target", ["folder"], indirect=True)
def test_a_restore_that_is_killed_as_it_tidies_up_has_arrived(target, backup):
    kill_restore("shutil.rmtree", backup, target)
    assert served(target) == ["pens"] and not [*target.glob("restoring*")]


def test_a_store_that_has_had_no_write_is_restored_into_unless_it_is_in_use(target, backup):
    with closing(open_store(target)), pytest.raises(FailedPrecondition, match="in use"):
        restore(backup, target)
    assert served(target) == []
    assert eventually(lambda: restored(backup, target)) == {"pens": 2}
    with pytest.raises(FailedPrecondition, match="already holds a store"):
        restore(backup, target)
    assert served(target) == ["pens"]


def test_a_refused_restore_does_not_keep_servers_away(target, backup, tmp_path):
    backup.write_bytes(backup.read_bytes()[:5000])
    with pytest.raises(FailedPrecondition, match="damaged"):
        restore(backup, target)
    with pytest.raises(FileNotFoundError):
        eventually(lambda: restored(tmp_path / "absent.db", target))
    assert served(target) == [] and not [*tmp_path.rglob("*restoring*")]
