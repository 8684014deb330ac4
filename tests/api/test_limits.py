"""Past a limit, a refusal names it. Within the limits, large work succeeds."""

import dataclasses
import re
import threading
import time
from pathlib import Path

import grpc
import numpy as np
import psutil
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

import likewise
from likewise._server_process import ServerProcess
from likewise.v1 import cases_pb2
from likewise_server.runtime.limits import Limits
from support.web import metric
from support.wire import channel_to, numbers, stub_for

pytestmark = pytest.mark.fresh_process

TIGHT = (
    "k=20,batch_queries=5,range_hits=3,reply_hits=50,attributes=4,value_bytes=100,vector_length=3,"
    "filter_depth=3,depth=12,item_cases=3,case_bases=2,profiles=2,watchers=1,calls_in_flight=3,"
    "message_bytes=64K,memory_bytes=1G"
)


@pytest.fixture(scope="module")
def tight(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tight")
    server = ServerProcess(folder / "data", folder / "log", ["--limit", TIGHT])
    with likewise.connect(server.address) as client:
        client.create("few", [{"x": x, "word": "a", "note": {"a": 1}} for x in range(30)])
        yield client
    server.stop()


def nested(depth, key):
    return {key: nested(depth - 1, key)} if depth else {"x": 1}


@pytest.mark.parametrize(
    ("limit", "call"),
    [
        ("k", lambda c: c["few"].retrieve({"x": 1}, k=21)),
        ("batch_queries", lambda c: c["few"].retrieve_many([{"x": 1}] * 6, k=1)),
        ("reply_hits", lambda c: c["few"].retrieve_many([{"x": 1}] * 3, k=20)),
        ("attributes", lambda c: c.create("wide", [dict.fromkeys("abcde", 1)])),
        (
            "attributes",
            lambda c: c["few"].update_schema({"attributes": {"a": "text", "b": "text"}}),
        ),
        ("value_bytes", lambda c: c["few"].upsert([{"word": "a" * 101}])),
        ("value_bytes", lambda c: c["few"].upsert([{"id": "a" * 101}])),
        ("value_bytes", lambda c: c["few"].retrieve({"word": "a" * 101})),
        ("vector_length", lambda c: c.create("long", [{"v": [1.0] * 4}])),
        ("filter_depth", lambda c: c["few"].count(where=nested(4, "$not"))),
        ("depth", lambda c: c["few"].upsert([{"note": nested(12, "a")}])),
        ("item_cases", lambda c: c["few"].feedback([likewise.Ranking(1, [2, 3, 4, 5])])),
    ],
)
def test_a_refusal_names_the_limit_and_stores_nothing(tight, limit, call):
    with pytest.raises(likewise.ResourceExhausted, match=f"limit {limit} is"):
        call(tight)
    assert (tight.list(), tight["few"].count()) == (["few"], 30)


def test_a_range_says_when_it_met_its_limit(tight):
    hits = tight["few"].retrieve({"x": 0}, radius=100)
    assert (len(hits), hits.truncated) == (3, True)


def test_too_large_a_message_is_refused_with_its_size(tight):
    request = cases_pb2.UpsertCasesRequest(case_base="few", columns=[numbers("x", *range(9000))])
    with pytest.raises(grpc.RpcError, match=r"larger than max.*65536"):
        stub_for(tight.address).UpsertCases(request)


def test_case_bases_profiles_and_watchers_are_counted(tight):
    second = tight.create("second", [{"x": 1}])
    second.profile("a").set_weights({"x": 1})
    watching = second.watch_models()
    next(watching)
    for limit, call in [
        ("case_bases", lambda: tight.create("third")),
        ("profiles", lambda: second.profile("b").set_weights({"x": 1})),
        ("watchers", lambda: next(second.watch_models())),
    ]:
        with pytest.raises(likewise.ResourceExhausted, match=f"limit {limit} is"):
            call()
    watching.close()
    tight.drop("second")


def test_under_overload_calls_are_shed_and_health_still_answers(tight):
    release, stub = threading.Event(), stub_for(tight.address)

    def stalled():
        yield cases_pb2.ImportCasesRequest(case_base="few")
        release.wait(30)

    imports = [stub.ImportCases.future(stalled()) for _ in range(3)]
    try:
        with pytest.raises(likewise.ResourceExhausted, match="limit calls_in_flight is 3"):
            for _ in range(1000):  # until the imports are in; one that was shed itself goes again
                tight["few"].count()
                imports = [stub.ImportCases.future(stalled()) if i.done() else i for i in imports]
        reply = health_pb2_grpc.HealthStub(channel_to(tight.address)).Check(
            health_pb2.HealthCheckRequest(), timeout=5
        )
        assert reply.status == reply.SERVING
    finally:
        release.set()
    assert all(call.exception() for call in imports)
    assert tight["few"].count() == 30


def test_a_write_that_would_not_fit_in_memory_is_refused_and_reads_go_on(start_server):
    client = start_server(None, "--limit", "memory_bytes=500M").client
    small = client.create("small", [{"x": 1}])
    with pytest.raises(likewise.ResourceExhausted, match="limit memory_bytes is"):
        client.create("large", {f"x{n}": np.zeros(250_000) for n in range(50)})
    with pytest.raises(likewise.ResourceExhausted, match="limit memory_bytes is"):
        client.create("wordy", [{"text": f"{n:03}" * 350_000} for n in range(80)])
    assert client.list() == ["small"] and small.retrieve({"x": 1})


def test_a_merge_that_would_not_fit_in_memory_is_put_off(start_server):
    server = start_server()
    server.client.create("small", {"x": [1.0, 2.0]}).retrieve({"x": 1})  # which loads the kernels
    idle = psutil.Process(server.process.pid).memory_info().rss
    server.client.create("wide", {f"x{n}": np.arange(100_000.0) for n in range(100)})
    limit = idle + 2 * int(metric(server, 'case_bytes{case_base="wide"}'))
    server.stop()

    server = start_server(None, "--limit", f"memory_bytes={limit}")
    cases, process = server.client["wide"], psutil.Process(server.process.pid)
    cases.delete(where={"x0": {"$lt": 20_000}})  # enough to call for a merge
    peak = max(time.sleep(0.01) or process.memory_info().rss for _ in range(200))
    assert peak < limit and cases.retrieve({"x0": 0})[0].case["x0"] == 20_000


def test_a_reply_of_50_mb_just_comes(client, name):
    rows = [{"x": n, "blob": f"{n:05}" * 20_000} for n in range(520)]
    cases = client.create(name, rows, {"ignore": ["blob"]})
    assert [hit.case["blob"] for hit in cases.retrieve({"x": 0}, k=520)] == [
        r["blob"] for r in rows
    ]
    client.drop(name)


def test_the_manual_has_every_limit_with_its_default():
    page = (Path(__file__).parents[2] / "docs/reference/operations.md").read_text("utf-8")
    stated = dict(re.findall(r"^\| `(\w+)` \| (80%|[\d,]+M?)", page, re.MULTILINE))
    values = {
        n: 0 if v == "80%" else int(v.strip("M").replace(",", "")) << 20 * v.count("M")
        for n, v in stated.items()
    }
    assert values == dataclasses.asdict(Limits())
