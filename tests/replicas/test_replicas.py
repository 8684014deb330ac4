"""Servers that share a real PostgreSQL are one deployment."""

import asyncio
import os
import random
import socket
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psutil
import psycopg
import pytest
import trustme
from grpc_health.v1 import health_pb2, health_pb2_grpc

import likewise
from likewise import Triplet
from likewise.v1 import cases_pb2, likewise_pb2_grpc
from support.database import PASSWORD, Database, free_port, pgbouncer, run_sql
from support.waiting import eventually
from support.web import Api, metric
from support.wire import channel_to
from support.workload import SCHEMA, Workload, answers

pytestmark = pytest.mark.filterwarnings("ignore::likewise.StaleWarning")

ROUNDS = int(os.environ.get("KILL_ROUNDS", "2"))
ROWS = [{"id": n, "x": n % 17, "y": n % 5, "ink": "rgb"[n % 3]} for n in range(200)]


@pytest.fixture
def database():
    with closing(Database()) as database:
        yield database


@pytest.fixture
def start_replicas(database, start_server):
    """Starts them all at once, on ports that `start_server` can use again."""

    def start(url, count, *arguments):
        with ThreadPoolExecutor() as threads:
            starting = [
                threads.submit(start_server, url, "--port", free_port(), *arguments)
                for _ in range(count)
            ]
        return [each.result() for each in starting]

    return start


def caught_up(*replicas):
    """Waits until they all serve one revision, and no training is to come."""

    def revisions():
        return {metric(replica, "revision") for replica in replicas}

    def is_still():
        before = revisions()
        time.sleep(0.5)
        return len(before) == 1 and revisions() == before

    eventually(is_still)


def readiness(replica):
    with channel_to(replica.address) as channel:
        request = health_pb2.HealthCheckRequest(service="likewise.v1.Likewise")
        status = health_pb2_grpc.HealthStub(channel).Check(request).status
    return Api(replica).send(
        "GET", "/readyz"
    ).text, status == health_pb2.HealthCheckResponse.SERVING


@pytest.mark.timeout(60 * ROUNDS + 120)
def test_killing_replicas_and_the_database_amid_a_load_loses_nothing(
    database, start_replicas, start_server
):
    url, chance, is_over = database.create(), random.Random(10), threading.Event()
    replicas, loads = start_replicas(url, 3), {f"work{n}": Workload(seed=n) for n in range(2)}
    addresses, steps = [replica.address for replica in replicas], dict.fromkeys(loads, 0)

    def work(name):
        with likewise.connect(addresses, retry_for=120, timeout=120) as client:
            base, load = client.create(name, schema=SCHEMA), loads[name]
            while not is_over.is_set():
                load.step(base)
                for _ in replicas:  # round robin takes each in turn
                    assert base.count() == len(load.state["cases"])
                load.check_a_query(base)
                steps[name] += 1

    def let_it_work():
        before = dict(steps)
        eventually(
            lambda: any(c.done() for c in clients) or all(steps[n] > before[n] + 9 for n in steps)
        )
        time.sleep(chance.random() / 2)

    with ThreadPoolExecutor() as threads:
        clients = [threads.submit(work, name) for name in loads]
        try:
            for _ in range(ROUNDS):
                let_it_work()
                victim = replicas[place := chance.randrange(3)]
                victim.kill()
                let_it_work()
                database.kill()
                time.sleep(chance.random())
                database.start()
                replicas[place] = start_server(url, "--port", victim.address.rpartition(":")[2])
            let_it_work()
        finally:
            is_over.set()
    for client in clients:
        client.result()
    for name in loads:
        replicas[0].client[name].set_weights(weights := {"x": 0.5, "y": 0.25, "ink": 0.25})
        loads[name].state["pinned"] = weights
    caught_up(*replicas)
    for name, load in loads.items():
        first, *others = (answers(replica.client[name]) for replica in replicas)
        assert others == [first, first]
        for replica in replicas:
            load.check(replica.client[name])
    assert not any("call failed" in replica.log.read_text() for replica in replicas)


def test_a_client_spreads_its_calls_and_sees_its_own_writes(database, start_replicas):
    first, second = start_replicas(database.create(), 2)
    port = second.address.rpartition(":")[2]
    addresses = [first.address, f"localhost:{port}", f"127.0.0.1:{free_port()}"]
    with likewise.connect(addresses) as client:
        base = client.create("cars", ROWS, SCHEMA)
        for count in range(len(ROWS) + 1, len(ROWS) + 40):
            base.upsert([{"x": 1}])
            assert base.count() == base.count() == count
        assert client.revision == base.retrieve(like=1).revision
    for replica in (first, second):
        assert metric(replica, 'calls_total{method="UpsertCases",status="OK"}') > 10

    async def count():
        async with likewise.connect_async(",".join(addresses)) as twin:
            await twin["cars"].upsert({"x": [1] * 50_000})
            return [await twin["cars"].count() for _ in range(4)]

    assert asyncio.run(count()) == [len(ROWS) + 39 + 50_000] * 4

    asked, paged, cursor = {"like": [5, 6], "where": {"ink": {"$exists": True}}}, [], None
    for replica in (first, second) * 3:
        page = replica.client["cars"].retrieve(**asked, after=cursor)
        paged, cursor = paged + page, page.cursor
        replica.client["cars"].upsert([{"x": 5}])
    assert paged == first.client["cars"].retrieve(**asked, k=60, model=page.model_version)

    write = {"cases": [{"x": 2}] * 20_000, "request_id": "\0" + "once" * 2000}
    reply = Api(first)("POST", "case-bases/cars/cases", write)
    header = {"Likewise-Revision": str(reply["revision"])}
    assert Api(second)("GET", "case-bases/cars", headers=header)["revision"] >= reply["revision"]
    assert Api(second)("POST", "case-bases/cars/cases", write) == reply
    assert (
        Api(second).refusal("GET", "case-bases", headers={"Likewise-Revision": "x"})["code"] == 400
    )


def test_several_addresses_with_tls(start_server, tmp_path):
    authority, ca, pair = trustme.CA(), tmp_path / "ca.pem", tmp_path / "pair.pem"
    authority.cert_pem.write_to_path(ca)
    authority.issue_cert("localhost").private_key_and_cert_chain_pem.write_to_path(pair)
    port = start_server(None, "--tls-cert", pair, "--tls-key", pair).address.rpartition(":")[2]
    with likewise.connect([f"localhost:{free_port()}", f"localhost:{port}"], ca=ca) as client:
        assert client.list() == []


def test_without_the_database_reads_go_on_and_then_all_catch_up(database, start_replicas):
    first, second = start_replicas(database.create(), 2)
    first.client.create("cars", ROWS, SCHEMA)
    eventually(lambda: "cars" in second.client)
    hits = second.client["cars"].retrieve(like=1)
    impatient = likewise.connect(second.address, retry_for=0)["cars"]
    ends = [database.kill, lambda: database.signal("suspend")]
    beginnings = [database.start, lambda: database.signal("resume")]
    for turn, (end, begin) in enumerate(zip(ends, beginnings, strict=True)):
        end()
        with pytest.raises(likewise.Unavailable, match="database"):
            impatient.delete([1])
        eventually(lambda: readiness(second) == ("not ready: it has lost the database\n", False))
        assert metric(second, "store_lost") == 1
        assert Api(second).send("GET", "/healthz").ok
        assert list(impatient.retrieve(like=1)) == list(hits)
        begin()
        first.client["cars"].upsert([{"id": "new", "x": 1000 + turn}])
        eventually(lambda x=1000 + turn: impatient.count(where={"x": x}))
        eventually(lambda: readiness(second) == ("ok\n", True))
    assert PASSWORD not in first.log.read_text() + second.log.read_text()


def test_a_replica_that_is_cut_off_is_avoided_and_says_that_it_may_be_stale(database, start_server):
    in_touch = start_server(url := database.create())
    in_touch.client.create("cars", ROWS, SCHEMA)
    with pgbouncer(url, pool_mode="session") as pooled:
        cut_off = start_server(pooled)
        assert "likewise-stale" not in Api(cut_off).send("GET", "/v1/case-bases").headers
    reason, addresses = "it has lost the database", [cut_off.address, in_touch.address]
    eventually(lambda: metric(cut_off, "store_lost"))
    in_touch.client["cars"].delete([7], erase=True)

    def counts():
        """Each client is new, so it has no revision to demand. Most calls go in bundles."""
        with likewise.connect(addresses, retry_for=0) as client, ThreadPoolExecutor(8) as threads:
            cars = client["cars"]
            return {*threads.map(lambda _: len(cars.retrieve({"x": 7}, k=999)), range(16))}

    async def async_counts():
        async with likewise.connect_async(addresses, retry_for=0) as client:
            calls = [client["cars"].retrieve({"x": 7}, k=999) for _ in range(16)]
            return {*map(len, await asyncio.gather(*calls))}

    with warnings.catch_warnings(action="error", category=likewise.StaleWarning):
        for _ in range(10):
            assert counts() == asyncio.run(async_counts()) == {len(ROWS) - 1}
        with likewise.connect(addresses) as client:
            assert client["cars"].get([7]) == client["cars"].get([7]) == [None]
            began = time.monotonic()
            assert in_touch.stop() == 0 and time.monotonic() - began < 5  # despite health checks

    for ask in (counts, lambda: asyncio.run(async_counts())):
        with pytest.warns(likewise.StaleWarning) as caught:
            assert ask() == {len(ROWS)}
        assert sum(each.category is likewise.StaleWarning for each in caught) == 16
    assert Api(cut_off).send("GET", "/v1/case-bases/cars").headers["likewise-stale"] == reason
    refusal = Api(cut_off).refusal("GET", "case-bases", headers={"Likewise-If-Stale": "refuse"})
    assert refusal["code"] == 503 and reason in refusal["message"]
    with channel_to(cut_off.address) as channel:
        request = cases_pb2.GetCasesRequest(case_base="cars", ids=["7"])
        _, call = likewise_pb2_grpc.LikewiseStub(channel).GetCases.with_call(request)
        assert ("likewise-stale", reason) in call.trailing_metadata()


@pytest.mark.filterwarnings("ignore::likewise.PinnedWarning")
def test_a_replica_that_lags_says_so_and_gets_past_the_cut_log(database, start_replicas):
    first, second = start_replicas(url := database.create(), 2)
    base = first.client.create("cars", ROWS, SCHEMA)
    first.client.create("doomed", ROWS)
    base.set_weights({"x": 1, "y": 2})
    caught_up(first, second)
    time.sleep(1)  # until it has done its chores, and holds no lock
    psutil.Process(second.process.pid).suspend()
    first.client.drop("doomed")
    base.feedback([Triplet(1, 2, 3), Triplet(4, 5, 6)])
    base.upsert([{"id": 7, "x": 99}])
    base.delete([1], erase=True)
    eventually(lambda: not run_sql(url, "SELECT 1 FROM log WHERE kind IN ('write', 'feedback')"))
    # A record that it cannot read holds it back.
    run_sql(url, "UPDATE log SET crc = crc + 1 WHERE kind = 'profile'")
    psutil.Process(second.process.pid).resume()
    eventually(lambda: "it lags by" in readiness(second)[0])
    assert metric(second, "lag_revisions") > 0 and metric(second, "lag_seconds") > 5
    assert second.client.list() == ["cars", "doomed"]
    run_sql(url, "UPDATE log SET crc = crc - 1 WHERE kind = 'profile'")
    caught_up(first, second)
    assert answers(second.client["cars"]) == answers(base) and second.client.list() == ["cars"]
    assert metric(second, "lag_seconds") == 0 and readiness(second) == ("ok\n", True)


def test_a_write_that_was_given_up_on_does_not_land_later(database, start_server):
    replica = start_server(url := database.create())
    replica.client.create("cars", ROWS, SCHEMA)
    with closing(psycopg.connect(url)) as other:  # as a replica that is frozen amid a write
        other.execute("SELECT * FROM likewise.head FOR UPDATE")
        with pytest.raises(likewise.DeadlineExceeded):
            replica.client.drop("cars", timeout=0.3)
        eventually(lambda: not metric(replica, "calls_in_flight"), 10)
    assert "cars" in replica.client


def test_replicas_follow_a_database_that_went_back_in_time(database, start_replicas):
    first, second = start_replicas(url := database.create(), 2)
    base = first.client.create("cars", ROWS, SCHEMA)
    eventually(lambda: "cars" in second.client)
    database.kill()
    database.copy("earlier")
    database.start()
    base.upsert([{"id": "lost"}])
    eventually(lambda: second.client["cars"].get(["lost"])[0])
    psutil.Process(second.process.pid).suspend()
    database.kill()
    database.start("earlier")
    base.upsert([{"id": "kept"}])  # the same revision again
    psutil.Process(second.process.pid).resume()
    for replica in (first, second):
        eventually(lambda cases=replica.client["cars"]: cases.get(["kept"])[0])
        assert replica.client["cars"].get(["lost"]) == [None]

    # Nor does anything remain of commits that a replica had only begun to apply.
    database.kill()
    database.copy("later")
    psutil.Process(second.process.pid).suspend()
    database.start("earlier")
    base.delete([1])
    base.upsert([{"id": "unreadable"}])
    run_sql(url, "UPDATE log SET crc = crc + 1 WHERE revision = (SELECT revision FROM head)")
    psutil.Process(second.process.pid).resume()
    eventually(lambda: "cannot follow the log" in second.log.read_text())
    database.kill()
    database.start("later")
    second.client["cars"].upsert([{"id": "last"}])
    assert second.client["cars"].get([1]) != [None]


def test_one_replica_trains_and_another_takes_over(database, start_replicas):
    replicas = start_replicas(url := database.create(), 2, "--no-lazy-trainer")
    base = replicas[0].client.create("cars", ROWS, SCHEMA)
    eventually(lambda: "cars" in replicas[1].client)
    for turn in range(1, 4):
        base.feedback([Triplet(turn, turn + 17, turn + 1)])
        eventually(lambda n=turn: replicas[1].client["cars"].model().feedback_count == n)
    caught_up(*replicas)
    assert sum(metric(r, 'trainings_total{result="accepted"}') for r in replicas) == 3
    assert sum(metric(r, 'trainings_total{result="dropped"}') for r in replicas) == 0

    # With the training processes halted, whichever begins the next round keeps its lock.
    trainers = [psutil.Process(replica.process.pid).children() for replica in replicas]
    for process in (*trainers[0], *trainers[1]):
        process.suspend()
    base.feedback([Triplet(9, 26, 10)])
    holders = "SELECT client_port FROM pg_locks JOIN pg_stat_activity USING (pid) "
    holders += "WHERE locktype = 'advisory' AND granted"
    time.sleep(1)
    ((port,),) = eventually(lambda: run_sql(url, holders))
    ports = [
        {c.laddr.port for c in psutil.Process(r.process.pid).net_connections()} for r in replicas
    ]
    holder = 0 if port in ports[0] else 1
    replicas[holder].kill()
    for process in (*trainers[0], *trainers[1]):
        process.resume()
    eventually(lambda: replicas[1 - holder].client["cars"].model().feedback_count == 4)


def test_a_deployment_moves_between_the_stores(database, start_server, command, tmp_path):
    source, load = start_server(tmp_path / "first"), Workload(seed=5)
    base = source.client.create("work", schema=SCHEMA)
    for _ in range(40):
        load.step(base)
    base.set_weights({"x": 1, "ink": 1})
    source.client.create("large", {"x": list(range(700_000))})  # in several chunks
    expected = answers(base)
    url = database.create("ENCODING 'SQL_ASCII' TEMPLATE template0")  # as under the C locale
    for place, flag in ((url, "--store"), (tmp_path / "last", "--data")):
        command(f"backup moved.db --server {source.address}")
        printed = command(f"restore moved.db {flag} {place}").out
        assert "Restored 2 case bases" in printed and PASSWORD not in printed
        assert "already holds a store" in command(f"restore moved.db {flag} {place}", 1).err
        source = start_server(place)
        assert answers(source.client["work"]) == expected
        assert source.client["large"].count(where={"x": {"$gte": 10}}) == 699_990


def test_a_store_that_cannot_be_used_is_refused_with_the_cause(database, start_server, command):
    with socket.socket() as idle:
        idle.bind(("127.0.0.1", 0))
        absent = f"postgresql://me:{PASSWORD}@127.0.0.1:{idle.getsockname()[1]}/cases"
        refusals = {
            absent: "Connection refused",
            f"postgresql://me:a@{PASSWORD}@127.0.0.1/cases": "write @ as %40",
            f"postgresql://me:%{PASSWORD}@127.0.0.1/cases": "not a valid URL",
            "mysql://127.0.0.1/cases": "takes a postgresql:// URL",
            f"{absent} --data folder": "not both",
        }
        for store, cause in refusals.items():
            error = command(f"restore none.db --store {store}", 1).err
            assert cause in " ".join(error.split()) and PASSWORD not in error
    server = start_server(url := database.create())
    server.client.create("cars", ROWS)
    server.stop()
    run_sql(url, "DELETE FROM log WHERE kind = 'write'")
    with pytest.raises(likewise.Unavailable, match=r"last\s+record"):
        start_server(url)
    run_sql(url, "UPDATE head SET format = 999")
    with pytest.raises(likewise.Unavailable, match=r"(?s)999.*Upgrade"):
        start_server(url)
