"""On a disk that is really full, the server starts, reads, and can free space."""

import os
import shutil
import sqlite3
import subprocess
from contextlib import closing, suppress
from functools import partial

import numpy as np
import psutil
import pytest

import likewise
from likewise import Triplet
from likewise_server.errors import ResourceExhausted
from likewise_server.store.log import Record, Stream
from likewise_server.store.sqlite import SqliteStore
from support.database import run_sql
from support.waiting import eventually

pytestmark = pytest.mark.sqlite_only

MB = 1 << 20


@pytest.fixture
def disk(tmp_path):
    """A file system of 40 MB. Ask for it before `start_server`, so that it goes last."""
    (disk := tmp_path / "disk").mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=40m", "tmpfs", disk]
    if not psutil.LINUX or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("It needs the right to mount a tmpfs, which root lacks in most containers.")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def fill(disk):
    """As another program would, to the last byte."""
    with suppress(OSError), (disk / "filler").open("ab", buffering=0) as file:
        while True:
            file.write(bytes(MB))


def free(disk):
    return shutil.disk_usage(disk).free


def on_disk(folder):
    return b"".join(file.read_bytes() for file in folder.glob("likewise.db*"))


def notes(megabytes):
    """The cases and schema of a case base of that size."""
    texts = [os.urandom(5000).hex() for _ in range(100 * megabytes)]
    return {"x": list(range(len(texts))), "note": texts}, {"ignore": ["note"]}


def write(store, uid, size=0, **body):
    arrays = {"a": np.frombuffer(uid.encode() * (size // len(uid)), np.uint8)}
    with store.staged(arrays) as staged, store.writing() as tables:
        tables.append([Record(Stream(uid), "write", body, arrays)], staged)


def drop(store, uid):
    with store.writing() as tables:
        tables.erase(Stream(uid))
        tables.forget_replies(uid)
        tables.append([Record(Stream(uid), "drop")])


def uids(store):
    with store.reading() as tables:
        return [record.stream.uid for record in tables.records(0) if record.kind == "write"]


def test_every_deletion_works_on_a_disk_that_another_program_has_filled(disk, start_server):
    server = start_server(disk / "data")
    rows = [{"id": n, "x": n, "who": f"person-{n:04}"} for n in range(2000)]
    people = server.client.create("people", rows, {"ignore": ["who"]})
    people.feedback([Triplet(1, 2, 3)], source="withdrawn")
    people.profile("team").feedback([Triplet(4, 5, 6)], source="disbanded")
    large, schema = notes(12)
    server.client.create("large", large, schema)
    with pytest.raises(likewise.ResourceExhausted, match="disk is full"):
        server.client.create("too-large", *notes(45))
    people.upsert([{"id": "fits"}])

    def is_gone(value):
        fill(disk)
        return value.encode() not in on_disk(server.data)

    fill(disk)
    assert people.delete([8]) == 1
    people.delete([7], erase=True)
    people.delete_feedback(source="withdrawn")
    people.drop_profile("team")
    eventually(lambda: not any(v in on_disk(server.data) for v in (b"person-0007", b"withdrawn")))
    assert is_gone("disbanded") and not is_gone("person-0009")
    assert server.stop() == 0

    fill(disk)
    client = start_server(disk / "data", "--workers", 2).client
    assert client["people"].count() == 1999 and client["large"].count() == 1200
    fill(disk)
    with pytest.raises(likewise.ResourceExhausted, match="disk is full"):
        client.create("refused", *notes(1))
    client.drop("large")
    assert client.create("accepted", *notes(4)).count() == 400
    eventually(lambda: large["note"][600].encode() not in on_disk(server.data))


def test_former_values_are_dropped_and_erased_on_a_full_disk(disk, start_server):
    server = start_server(disk / "data")
    rows, schema = notes(4)
    people = server.client.create("people", rows | {"id": rows["x"]}, schema)
    people.feedback([Triplet({"x": 0}, 398, 399)])  # for such a query, former values are kept
    fill(disk)
    assert people.delete(range(300)) == 300
    eventually(lambda: run_sql(server.data, "SELECT 1 FROM log WHERE kind = 'former'"))
    people.delete([0, 300], erase=True)
    assert people.count() == 99


def test_a_write_that_runs_out_of_room_gives_it_back(disk):
    with closing(SqliteStore(disk)) as store:
        write(store, "kept", MB)
        before = free(disk)
        for size in (before - MB, 80 * MB):  # only the second is refused before it begins
            with pytest.raises(ResourceExhausted):
                write(store, "refused", size)
            assert free(disk) >= before and b"refused" not in on_disk(disk)
        write(store, "next", 20 * MB)
        assert uids(store) == ["kept", "next"]


@pytest.mark.parametrize("is_stopped", [False, True])
@pytest.mark.parametrize("bulk", ["arrays", "body", "replies"])
def test_a_drop_needs_far_less_room_than_it_frees(disk, bulk, is_stopped):
    store = SqliteStore(disk)
    write(store, "doomed", 10 * MB * (bulk == "arrays"), text="doomed" * 2 * MB * (bulk == "body"))
    with store.writing() as tables:
        for _ in range(8000 * (bulk == "replies")):
            tables.remember("doomed", request := os.urandom(16).hex(), {"text": "doomed" * 100})
    write(store, "kept", 6 * MB)  # its pages have to move
    store.shrink()
    if is_stopped:
        store.close()
    fill(disk)
    with closing(SqliteStore(disk) if is_stopped else store) as store:
        with pytest.raises(ResourceExhausted):
            write(store, "refused", MB)
        drop(store, "doomed")
        with store.reading() as tables:
            assert bulk != "replies" or tables.reply("doomed", request) is None
        write(store, "next", 2 * MB)
        assert uids(store) == ["kept", "next"]
        assert store.shrink() and b"doomeddoomed" not in on_disk(disk)


def test_deletions_leave_the_room_that_a_drop_needs(disk):
    with closing(SqliteStore(disk)) as store:
        write(store, "doomed", 10 * MB)
        store.shrink()
        fill(disk)
        with pytest.raises(ResourceExhausted):
            while True:
                with store.writing() as tables:
                    tables.append([Record(Stream("other"), "forget", {"ids": [1] * 20_000})])
        drop(store, "doomed")
        write(store, "next", MB)


def test_a_checkpoint_waits_for_room_for_its_copy(disk):
    with closing(SqliteStore(disk)) as store:
        write(store, "erased", 10 * MB)
        with store.reading() as tables:
            head = tables.head
        copy = Record(Stream("erased"), "whole", arrays={"a": np.zeros(5 * MB, np.uint8)})
        store.shrink()
        fill(disk)
        with pytest.raises(ResourceExhausted):
            store.checkpoint(copy, head)
        assert uids(store) == ["erased"]
        os.truncate(disk / "filler", (disk / "filler").stat().st_size - 10 * MB)
        store.checkpoint(copy, head)
        assert b"erasederased" not in on_disk(disk)


@pytest.mark.parametrize("size", [3 * MB, 9 * MB])
def test_a_deletion_works_whenever_in_a_checkpoint_the_disk_was_filled(disk, monkeypatch, size):
    countdown = -1

    class Connection(sqlite3.Connection):
        def execute(self, statement, *parameters):
            nonlocal countdown
            is_a_moment = statement == "COMMIT" or "wal_checkpoint" in statement
            if is_a_moment and (countdown := countdown - 1) == 0:
                fill(disk)
            return super().execute(statement, *parameters)

    monkeypatch.setattr(sqlite3, "connect", partial(sqlite3.connect, factory=Connection))
    copy = Record(Stream("large"), "whole", arrays={"a": np.ones(size, np.uint8)})
    for moment in range(1, 11):
        with closing(SqliteStore(disk / "data")) as store:
            write(store, "large", 14 * MB)
            store.shrink()
            with store.reading() as tables:
                head, countdown = tables.head, moment
            with suppress(ResourceExhausted):
                store.checkpoint(copy, head)
            countdown = -1
            fill(disk)
            with store.writing() as tables:
                tables.append([Record(Stream("large"), "delete", {"ids": ["1"]})])
            drop(store, "large")
            write(store, "next", MB)
        shutil.rmtree(disk / "data")
        (disk / "filler").unlink()


def test_a_folder_with_no_reserve_and_not_a_byte_to_spare_is_read(disk):
    with closing(SqliteStore(disk)) as store:
        write(store, "kept", MB)
    (disk / "reserve").unlink()
    fill(disk)
    with closing(SqliteStore(disk)) as store:
        assert uids(store) == ["kept"]
        with pytest.raises(ResourceExhausted):
            write(store, "refused")
        (disk / "filler").unlink()
        write(store, "next")
    with closing(sqlite3.connect(disk / "likewise.db")) as db:
        assert db.execute("SELECT revision FROM head").fetchone() == (2,)


@pytest.mark.skipif(not psutil.LINUX, reason="It needs RLIMIT_FSIZE.")
def test_a_limit_that_the_free_space_does_not_show(start_server):
    server = start_server()
    server.client.create("doomed", *notes(6))
    process = psutil.Process(server.process.pid)
    process.rlimit(psutil.RLIMIT_FSIZE, (16 * MB, process.rlimit(psutil.RLIMIT_FSIZE)[1]))
    with pytest.raises(likewise.ResourceExhausted, match="disk is full"):
        server.client.create("refused", *notes(30))
    eventually(lambda: len(on_disk(server.data)) < 13 * MB)  # a checkpoint may be under way
    server.client.drop("doomed")
    assert server.client.create("accepted", *notes(8)).count() == 800


@pytest.mark.skipif(not psutil.LINUX, reason="It needs RLIMIT_FSIZE.")
def test_a_checkpoint_and_a_write_that_pass_such_a_limit_together_leave_nothing_behind(tmp_path):
    process, arrays = psutil.Process(), {"a": np.ones(6 * MB, np.uint8)}
    usual = process.rlimit(psutil.RLIMIT_FSIZE)
    with closing(SqliteStore(tmp_path)) as store:
        write(store, "doomed", 6 * MB)
        with store.reading() as tables:
            head = tables.head

        def refused_chunks():
            """The checkpoint comes when the write has taken nearly all the room."""
            yield from [bytes(4 * MB)] * 4
            monkeypatch.undo()
            with suppress(ResourceExhausted):
                store.checkpoint(Record(Stream("doomed"), "whole", arrays=arrays), head)
            yield from [bytes(4 * MB)] * 3

        process.rlimit(psutil.RLIMIT_FSIZE, (16 * MB, usual[1]))
        try:
            with pytest.MonkeyPatch.context() as monkeypatch, pytest.raises(ResourceExhausted):
                monkeypatch.setattr("likewise_server.store.store.pack", lambda _: refused_chunks())
                write(store, "refused")
            assert store.size() < 7 * MB
            drop(store, "doomed")
            write(store, "next", 12 * MB)
        finally:
            process.rlimit(psutil.RLIMIT_FSIZE, usual)
