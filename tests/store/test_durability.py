"""What was acknowledged survives a crash, and what was not leaves no trace."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from queue import Queue

import grpc
import pytest

import likewise
from likewise import Triplet
from likewise.v1 import cases_pb2 as pb
from support.database import run_sql
from support.processes import all_ended, children_of
from support.random_cases import RandomCases
from support.waiting import eventually
from support.wire import numbers, stub_for


def everything(base):
    cases = list(base.scan())
    likes = [case["id"] for case in cases[:5]]
    answers = [base.retrieve_many(like=likes, model=model.version) for model in base.models()]
    return cases, answers, base.schema(), base.models(), base.list_feedback(), base.profiles()


def test_a_kill_amid_writes_loses_no_acknowledged_one_and_leaves_no_half(start_server):
    server, turns, acknowledged = start_server(), count(), {}
    server.client.create("turns", schema={"attributes": {"turn": "number"}})

    def size(turn):
        return [1, 40, 3000][turn % 3]

    def write(address):
        with likewise.connect(address, retry_for=0) as client, suppress(likewise.Unavailable):
            for turn in turns:
                acknowledged[turn] = client["turns"].upsert({"turn": [turn] * size(turn)})

    with ThreadPoolExecutor(2) as pool:
        writers = [pool.submit(write, server.address) for _ in range(2)]
        try:
            eventually(lambda: len(acknowledged) >= 30, seconds=30)
        finally:
            server.kill()
    assert [writer.exception() for writer in writers] == [None, None]
    server = start_server()
    stored = {case["id"]: case["turn"] for case in server.client["turns"].scan()}
    assert all(stored[id] == turn for turn, ids in acknowledged.items() for id in ids)
    assert all(cases == size(turn) for turn, cases in Counter(stored.values()).items())


def test_a_kill_loses_no_feedback_model_or_reply_and_leaves_no_process(start_server):
    server = start_server()
    server.client.create("dropped", {"x": [1]})
    server.client.drop("dropped")
    base = server.client.create("cars", {"x": [0, 9, 1], "y": [0, 1, 9]})
    request = pb.UpsertCasesRequest(case_base="cars", columns=[numbers("x", 4)], request_id="once")
    reply = stub_for(server.address).UpsertCases(request)
    base.delete(reply.ids)
    base.feedback([Triplet(1, 2, 3), Triplet({"y": 2}, 2, 3)], source="showroom")
    base.feedback([likewise.Pick(1, chosen, [2, 3]) for chosen in (2, [2], [])])
    trained = base.train()
    base.profile("dealers").set_weights({"x": 1})
    base.set_weights({"y": 1})
    base.activate(trained.version)
    before = everything(base)
    children = children_of(server)
    assert children
    server.kill()
    eventually(lambda: all_ended(children), seconds=30)

    server = start_server()
    assert stub_for(server.address).UpsertCases(request) == reply
    assert server.client.list() == ["cars"]
    assert everything(server.client["cars"]) == before
    assert server.client["cars"].upsert([{"x": 5}]) == ["5"]


@pytest.mark.filterwarnings("ignore::likewise.PinnedWarning")
def test_cutting_the_log_changes_no_answer(start_server):
    server, draw = start_server(), RandomCases(0, ["tied", "town", "day"])
    cases = [draw.case() | {"id": id, "tied": id % 3} for id in range(1, 101)]
    base = server.client.create("edited", cases, draw.schema)
    base.feedback([Triplet(1, 2, 3)], source="stays")
    (withdrawn,) = base.feedback([Triplet(1, 3, 2)], source="withdrawn")
    base.activate(base.train().version)
    base.delete_feedback(source="withdrawn")
    base.delete([2, 100])
    for _ in range(520):
        base.update([draw.change(draw.rng.randint(10, 99))])
    rewritten = server.client.create("rewritten")
    for turn in range(8):
        rewritten.upsert({"id": list(range(9000)), **{name: [turn] * 9000 for name in "abcd"}})

    def is_cut():
        ((records, size),) = run_sql(server.data, "SELECT count(*), sum(size) FROM log")
        kept = run_sql(server.data, "SELECT 1 FROM log WHERE body LIKE '%withdrawn%'")
        return records < 100 and size < 2_500_000 and not kept

    eventually(is_cut, seconds=30)
    base.delete([50])
    before = everything(base), everything(rewritten)
    server.kill()

    client = start_server().client
    base = client["edited"]
    assert (everything(base), everything(client["rewritten"])) == before
    assert base.upsert([{"tied": 1}])[0].startswith("retained-")  # the ids are still the user's
    assert base.feedback([Triplet(1, 3, 4)])[0] > withdrawn


@pytest.mark.parametrize("mode", [pb.IMPORT_MODE_UPSERT, pb.IMPORT_MODE_CREATE])
def test_an_import_that_ends_early_stores_nothing(client, name, mode):
    base, stub = client.create(name, {"x": [1]}), stub_for(client.address)
    target = name if mode == pb.IMPORT_MODE_UPSERT else f"{name}-new"
    part = pb.ImportCasesRequest(case_base=target, mode=mode, columns=[numbers("x", 2, 3)])
    with pytest.raises(grpc.RpcError) as refusal:
        stub.ImportCases(iter([part, part]))
    assert refusal.value.code() == grpc.StatusCode.INVALID_ARGUMENT
    stalled = Queue()
    stalled.put(part)
    with pytest.raises(grpc.RpcError):
        stub.ImportCases(iter(stalled.get, None), timeout=0.2)
    stalled.put(None)
    assert base.upsert([{"x": 4}]) == ["2"]
    assert f"{name}-new" not in client


@pytest.mark.sqlite_only
def test_a_folder_or_port_in_use_and_a_newer_store_are_refused(start_server, tmp_path):
    server = start_server()
    with pytest.raises(likewise.Unavailable, match=r"(?s)status 1.*in\s+use.*--data"):
        start_server()
    for option, address in [("--port", server.address), ("--http-port", server.http_address)]:
        port = address.rpartition(":")[2]
        with pytest.raises(likewise.Unavailable, match=rf"(?s)status 1.*{port}.*{option}"):
            start_server(tmp_path / "other", option, port)
    assert server.client.create("cars", {"x": [1]}).count() == 1
    assert server.stop() == 0

    run_sql(server.data, "PRAGMA user_version = 999")
    stored = (server.data / "likewise.db").read_bytes()
    with pytest.raises(likewise.Unavailable, match=r"(?s)status 1.*999.*Upgrade"):
        start_server()
    assert (server.data / "likewise.db").read_bytes() == stored
