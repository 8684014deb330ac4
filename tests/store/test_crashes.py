"""Nothing is lost to kill -9, a full disk or a damaged store, and a backup is the same store."""

import os
import random
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

import likewise
from likewise.v1 import cases_pb2
from support.processes import all_ended
from support.waiting import eventually
from support.web import Api, metric
from support.wire import numbers, stub_for
from support.workload import SCHEMA, Workload, answers

ROUNDS = int(os.environ.get("KILL_ROUNDS", "3"))


@pytest.mark.timeout(60 * ROUNDS + 60)
def test_kill_9_at_random_moments_loses_nothing_acknowledged(start_server):
    work, moments, server = (
        Workload(seed=1),
        random.Random(2),
        start_server(None, "--no-lazy-trainer"),
    )
    server.client.create("work", schema=SCHEMA)
    for _ in range(ROUNDS):
        children = psutil.Process(server.process.pid).children(recursive=True)
        threading.Timer(moments.uniform(0.05, 2), server.process.kill).start()
        with (
            pytest.raises(likewise.Unavailable),
            likewise.connect(server.address, retry_for=0) as client,
        ):
            while True:
                work.step(client["work"])
        server.kill()
        server = start_server(None, "--no-lazy-trainer")
        work.check(server.client["work"])
        assert children and all_ended(children)
    assert len(work.state["cases"]) > 10
    work.check_a_query(server.client["work"])


@pytest.mark.sqlite_only
def test_a_full_disk_fails_writes_clearly_while_reads_go_on_and_then_it_recovers(start_server):
    server = start_server()
    cases, process = (
        server.client.create("c", [{"x": 0, "text": "a"}]),
        psutil.Process(server.process.pid),
    )
    unlimited = process.rlimit(psutil.RLIMIT_FSIZE)
    process.rlimit(psutil.RLIMIT_FSIZE, (400_000, unlimited[1]))  # no file may grow past this
    stored = 1
    with pytest.raises(likewise.ResourceExhausted, match="disk is full"):
        for x in range(1, 1000):
            stored += len(cases.upsert([{"x": x, "text": f"{x}" * 20_000}]))
    assert cases.count() == stored and cases.retrieve({"x": 0})[0].id == "1"
    process.rlimit(psutil.RLIMIT_FSIZE, unlimited)
    cases.upsert([{"x": -1}])
    server.kill()
    assert start_server().client["c"].count() == stored + 1


def test_sigterm_lets_a_call_finish_and_leaves_no_child(start_server):
    server = start_server(None, "--no-lazy-trainer")
    server.client.create("c", [{"x": 0}])
    children = psutil.Process(server.process.pid).children(recursive=True)

    def slow_import():
        yield cases_pb2.ImportCasesRequest(case_base="c", columns=[numbers("x", 1)])
        eventually(lambda: metric(server, "calls_in_flight"))
        server.process.send_signal(signal.SIGTERM)
        eventually(lambda: "it is stopping" in Api(server).send("GET", "/readyz").text)
        time.sleep(0.3)  # A server that did not wait for the call would end in this time.
        yield cases_pb2.ImportCasesRequest(columns=[numbers("x", 2)], last=True)

    assert stub_for(server.address).ImportCases(slow_import()).case_count == 2
    assert server.process.wait(20) == 0
    eventually(lambda: all_ended(children), seconds=20)


def test_a_client_that_vanishes_in_mid_import_leaves_nothing(client, name):
    cases, sent = client.create(name, [{"x": 0}]), threading.Event()
    cancelled = threading.Event()

    def parts():
        yield cases_pb2.ImportCasesRequest(case_base=name, columns=[numbers("x", 1)])
        sent.set()
        cancelled.wait(60)

    call = stub_for(client.address).ImportCases.future(parts())
    sent.wait()
    call.cancel()
    cancelled.set()
    assert cases.upsert([{"x": 5}]) == ["2"]
    assert cases.count() == 2


@pytest.fixture(scope="module")
def backup(tmp_path_factory):
    """A backup that was taken amid writes, and what the server answered apart from those."""
    file, work = tmp_path_factory.mktemp("backup") / "backup.db", Workload(seed=3)
    with likewise.testing.server() as client, ThreadPoolExecutor() as threads:
        base, busy = client.create("work", schema=SCHEMA), client.create("busy", [{"x": 0}])
        for _ in range(60):
            work.step(base)
        base.set_weights({"x": 1, "ink": 1})
        writing = threads.submit(lambda: [busy.upsert([{"x": 1}] * 7) for _ in range(100)])
        client.backup(file)
        writing.result()
        return file, answers(base)


def test_a_restored_backup_gives_identical_answers(backup, command, start_server, tmp_path):
    assert "Restored 2 case bases" in command(f"restore {backup[0]} --data {tmp_path / 'new'}").out
    assert (
        "already holds a store" in command(f"restore {backup[0]} --data {tmp_path / 'new'}", 1).err
    )
    server = start_server(tmp_path / "new")
    assert answers(server.client["work"]) == backup[1]
    assert server.client["busy"].count() % 7 == 1
    assert "Wrote" in command(f"backup {tmp_path / 'again.db'} --server {server.address}").out


def flipped(data):
    place = data.index(b'"measures"') + 2
    return data[:place] + b"X" + data[place + 1 :]


DAMAGE = {
    "emptied": lambda data: b"",
    "cut short": lambda data: data[: len(data) // 2],
    "no database": lambda data: b"x" * len(data),
    "a changed byte": flipped,
    "a wiped page": lambda data: data[:12288] + bytes(4096) + data[16384:],
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_backup_is_not_restored(backup, command, tmp_path, damage):
    (tmp_path / "bad.db").write_bytes(DAMAGE[damage](backup[0].read_bytes()))
    assert "bad.db is damaged" in command("restore bad.db --data new", 1).err
    assert not (tmp_path / "new" / "likewise.db").exists()


@pytest.mark.sqlite_only
@pytest.mark.parametrize("content", [b"", None])
def test_a_store_that_is_emptied_or_gone_never_starts_empty(
    backup, command, start_server, tmp_path, content
):
    command(f"restore {backup[0]} --data data")
    store = tmp_path / "data" / "likewise.db"
    store.unlink() if content is None else store.write_bytes(content)
    with pytest.raises(likewise.Unavailable, match=r"is damaged|is missing"):
        start_server(store.parent)


@pytest.mark.sqlite_only
def test_rewriting_does_not_grow_the_store_and_erasing_takes_values_off_the_disk(start_server):
    server = start_server()
    rows = [{"id": n, "x": n, "who": f"person-{n:04}", "note": f"{n}" * 300} for n in range(2000)]
    cases = server.client.create("c", rows, {"ignore": ["who", "note"]})

    def on_disk():
        return b"".join(file.read_bytes() for file in server.data.glob("likewise.db*"))

    size = len(b"".join(row["note"].encode() for row in rows))
    for _ in range(20):
        cases.upsert(rows)
    eventually(lambda: len(on_disk()) < 3 * size, seconds=20)
    cases.feedback([likewise.Triplet(7, 8, 9), likewise.Triplet(1, 2, 3)])
    cases.profile("team").feedback([likewise.Triplet(5, 6, 7)])
    cases.delete([7])
    assert cases.list_feedback()[0].seen["7"]["who"] == "person-0007"
    cases.delete([7], erase=True)
    assert [item.anchor for item in cases.list_feedback()] == ["1"]
    assert cases.profile("team").list_feedback() == []
    eventually(lambda: b"person-0007" not in on_disk(), seconds=20)
    assert b"person-0008" in on_disk()
