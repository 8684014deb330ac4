"""Workers behind one port are one server."""

import os
import signal
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from types import SimpleNamespace

import psutil
import pytest

import likewise
from likewise import Triplet
from likewise_server.errors import FailedPrecondition
from likewise_server.hosting.listening import Listening
from likewise_server.hosting.server import Setup
from likewise_server.hosting.supervisor import Supervisor
from support.processes import all_ended
from support.waiting import eventually
from support.web import Api, metric

pytestmark = pytest.mark.skipif(not psutil.LINUX, reason="Workers need Linux.")

CALLS = 'calls_total{method="ListCases",status="OK"}'
FROZEN_SECONDS = 4  # in place of a server's 20


def workers_of(server):
    """The children that listen on the gRPC port."""
    port, found = int(server.address.rpartition(":")[2]), []
    for child in psutil.Process(server.process.pid).children():
        with suppress(psutil.NoSuchProcess):
            sockets = child.net_connections()
            found += [child] * any(s.laddr.port == port and not s.raddr for s in sockets)
    return found


def clients_of_every_worker(server):
    """A connection stays with the worker that the system gave it to."""
    port, clients = int(server.address.rpartition(":")[2]), []

    def is_connected(worker):
        return any(s.laddr.port == port and s.raddr for s in worker.net_connections())

    while not all(map(is_connected, workers_of(server))):
        clients.append(likewise.connect(server.address))
        clients[-1].list()
    return clients


def test_workers_are_one_server_and_a_dead_one_is_replaced(start_server, tmp_path):
    (tmp_path / "cars.csv").write_text("x,y\n" + "".join(f"{n},{n % 7}\n" for n in range(50)))
    server = start_server(None, tmp_path / "cars.csv", "--workers", 2)
    clients, api = clients_of_every_worker(server), Api(server)
    assert len(workers_of(server)) == metric(server, "workers") == 2
    for count in range(51, 81):  # by a client that the others know nothing of
        api("POST", "case-bases/cars/cases", {"cases": [{"x": count}]})
        assert [client["cars"].count() for client in clients] == [count] * len(clients)
    assert metric(server, CALLS) == 30 * len(clients)
    assert metric(server, 'cases{case_base="cars"}') == 80

    clients[0]["cars"].feedback([Triplet(1, 2, 30)])
    eventually(lambda: all(client["cars"].model().version == 2 for client in clients))
    eventually(lambda: metric(server, 'trainings_total{result="accepted"}') == 1)
    assert metric(server, 'swaps_total{case_base="cars"}') == 1

    # What a worker has acknowledged is seen although it dies before the other has applied it.
    victim, survivor = workers_of(server)
    survivor.suspend()
    Api(server)("POST", "case-bases/cars/cases", {"cases": [{"x": 1}] * 99_920})
    victim.kill()
    eventually(lambda: "a worker died" in server.log.read_text())
    threading.Timer(0.05, survivor.resume).start()
    assert 'case_count":100000' in Api(server).send("GET", "case-bases/cars").text
    assert [client["cars"].count() for client in clients] == [100_000] * len(clients)
    eventually(lambda: metric(server, "worker_restarts_total") == 1)
    eventually(lambda: metric(server, "workers") == 2)
    assert metric(server, CALLS) == 31 * len(clients)
    assert {client["cars"].count() for client in clients_of_every_worker(server)} == {100_000}

    with pytest.raises(likewise.Unavailable, match="--port"):
        start_server(tmp_path / "other", "--workers", 2, "--port", server.address.split(":")[1])
    family = psutil.Process(server.process.pid).children(recursive=True)
    assert server.stop() == 0
    eventually(lambda: all_ended(family), seconds=20)


@pytest.fixture
def impatient_server(tmp_path):
    """Two workers, with a supervisor in this process that soon takes a worker to be frozen."""
    setup = Setup(tmp_path, Listening("127.0.0.1", 0, 0), 120, "info", lazy_trainer=True)
    with Supervisor(setup, 2, frozen_seconds=FROZEN_SECONDS) as supervisor:
        supervisor.start()
        address = supervisor.listening.addresses["address"]
        with likewise.connect(address) as client:
            yield SimpleNamespace(
                address=address, client=client, data=tmp_path, process=psutil.Process()
            )


@pytest.mark.sqlite_only
def test_a_worker_that_is_frozen_in_mid_write_is_replaced(impatient_server):
    server, is_frozen = impatient_server, threading.Event()
    cars, workers = server.client.create("cars", {"x": [1]}), workers_of(server)

    def write():
        while not is_frozen.is_set():
            cars.upsert([{"x": 2}], timeout=60)
            yield

    def freeze_the_writer():
        """Gives the worker, if it has caught one with the lock."""
        for worker in workers:
            worker.suspend()
            with closing(sqlite3.connect(server.data / "likewise.db", 1)) as db:
                try:
                    db.execute("BEGIN IMMEDIATE")
                except sqlite3.OperationalError:
                    return worker
            worker.resume()
        return None

    with ThreadPoolExecutor() as threads:
        writes = threads.submit(list, write())
        try:
            frozen, since = eventually(freeze_the_writer), time.monotonic()
        finally:
            is_frozen.set()
        acknowledged = len(writes.result())
    assert cars.upsert([{"x": 3}]) and time.monotonic() - since < FROZEN_SECONDS + 10
    assert cars.count() == acknowledged + 2
    assert [all_ended([worker]) for worker in workers] == [w is frozen for w in workers]


def test_the_port_is_taken_before_any_worker_listens(tmp_path):
    setup = Setup(tmp_path, Listening("127.0.0.1", 0, 0), 1, "info")
    with Supervisor(setup, 2) as supervisor, pytest.raises(FailedPrecondition, match="--port"):
        supervisor.listening.check()


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_workers_end_with_their_supervisor(start_server, number):
    server = start_server(None, "--workers", 2, "--no-lazy-trainer")
    server.client.create("cars", {"x": [1, 2]})
    family = psutil.Process(server.process.pid).children(recursive=True)
    for process in family if number == signal.SIGINT else ():  # as Ctrl+C does
        process.send_signal(number)
    os.kill(server.process.pid, number)
    eventually(lambda: all_ended(family), seconds=20)
    assert "Traceback" not in server.log.read_text()
    assert start_server().client["cars"].count() == 2
