"""How soon other replicas serve a change, and what a second worker adds."""

import statistics
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any

import grpc
import psutil

import likewise
from benchmarks.report import Row, duration, medians
from benchmarks.tables import diamonds, queries_near
from likewise._server_process import ServerProcess
from likewise.v1 import cases_pb2, retrieval_pb2
from likewise.v1.likewise_pb2_grpc import LikewiseStub
from support.database import Database

_TARGET_SECONDS = 0.05
_CONNECTIONS = 16
_TURNS, _TURN_SECONDS = 3, 4
_OPTIONS = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]

_Start = Callable[..., ServerProcess]


def run() -> Iterator[Row]:
    for part in (_replicas, _workers):
        with tempfile.TemporaryDirectory() as folder, ExitStack() as running:
            yield from part(partial(_start, Path(folder), running), Path(folder), running)


def _start(folder: Path, running: ExitStack, store: Path | str, *arguments: str) -> ServerProcess:
    server = ServerProcess(store, folder / "log", arguments)
    running.callback(server.stop)
    return server


def _replicas(start: _Start, folder: Path, running: ExitStack) -> Iterator[Row]:
    url, table = running.enter_context(closing(Database())).create(), diamonds()
    first, *others = (start(url) for _ in range(3))
    client = likewise.connect(first.address)
    shared = client.create("diamonds", table)
    alone = likewise.connect(start(folder / "data").address).create("diamonds", table)
    stubs = [LikewiseStub(grpc.insecure_channel(other.address, _OPTIONS)) for other in others]
    rows = [[{**row, "id": n + 1}] for n, row in enumerate(queries_near(table, 200))]
    shared.feedback([likewise.Triplet(n, n + 1, n + 9000) for n in range(1, 31)])
    time.sleep(5)  # for the checkpoint that follows an import, and the first training

    def delay(change: Callable[[Any], object], given: Any) -> float:
        """It asks without naming a revision, so that no replica catches up for its sake."""
        change(given)
        acknowledged, revision = time.perf_counter(), client.revision
        request = cases_pb2.ListCasesRequest(case_base="diamonds", count_only=True)
        for stub in stubs:
            while stub.ListCases(request).revision < revision:
                time.sleep(0.001)
        waited = time.perf_counter() - acknowledged
        time.sleep(0.05)
        return waited

    for what, change, inputs in (
        ("a write", shared.upsert, rows),
        ("a newly trained model", shared.train, ["bayes"] * 50),
    ):
        delays = [delay(change, given) for given in inputs]
        median, worst = statistics.median(delays), statistics.quantiles(delays, n=20)[-1]
        work = f"{what}, from its reply until two other replicas serve it"
        figures = f"{duration(median)}; 95th percentile {duration(worst)}"
        yield Row(work, figures, "", "", duration(_TARGET_SECONDS), median <= _TARGET_SECONDS)
    ours, theirs = medians((shared.upsert, rows), (alone.upsert, rows))
    work, peer = "one upsert after another, three replicas", f"on SQLite: {duration(theirs)}"
    yield Row(work, duration(ours), peer, f"{ours / theirs:.2f}x")


def _workers(start: _Start, folder: Path, _: ExitStack) -> Iterator[Row]:
    table = diamonds()
    servers = [start(folder / f"{count}", "--workers", f"{count}") for count in (1, 2)]
    for server in servers:
        likewise.connect(server.address).create("diamonds", table)
    requests = [_request(query) for query in queries_near(table, 1000)]
    time.sleep(5)
    turns = [[_load(server, requests) for server in servers] for _ in range(_TURNS)]
    # Each server's turn with the median rate.
    one, two = (sorted(own)[_TURNS // 2] for own in zip(*turns, strict=True))
    for name, server, (rate, theirs, ours) in zip(
        ("one worker", "two workers"), servers, (one, two), strict=True
    ):
        cores = f"the server on {theirs:.2f} cores, the load generator on {ours:.2f}"
        ratio = f"{rate / one[0]:.2f}x"
        yield Row(f"diamonds, 10 whole cases, {name}", f"{rate:,.0f} calls a second", cores, ratio)
        memory = sum(process.memory_full_info().pss for process in _family(server))
        yield Row(f"memory of all processes, {name}", f"{memory / 1e6:.0f} MB", "", "")


def _request(query: dict[str, Any]) -> bytes:
    values = {
        name: cases_pb2.Value(text=v) if isinstance(v, str) else cases_pb2.Value(number=v)
        for name, v in query.items()
    }
    request = retrieval_pb2.RetrieveRequest(case_base="diamonds", query=values, columnar=True)
    return request.SerializeToString()


def _load(server: ServerProcess, requests: list[bytes]) -> tuple[float, float, float]:
    """Calls a second, and the cores that the server and this process took for them.

    Each connection has one call under way. Replies are not decoded, to leave the server the cores.
    """
    counts, is_over = [0] * _CONNECTIONS, threading.Event()

    def call(place: int) -> None:
        with grpc.insecure_channel(server.address, _OPTIONS) as channel:
            retrieve = channel.unary_unary("/likewise.v1.Likewise/Retrieve")
            for request in cycle(requests[place::_CONNECTIONS]):
                if is_over.is_set():
                    return
                retrieve(request)
                counts[place] += 1

    def reading() -> list[float]:
        spent = sum(sum(process.cpu_times()[:2]) for process in _family(server))
        return [sum(counts), spent, time.process_time(), time.perf_counter()]

    threads = [threading.Thread(target=call, args=(place,)) for place in range(_CONNECTIONS)]
    for thread in threads:
        thread.start()
    time.sleep(0.5)
    before = reading()
    time.sleep(_TURN_SECONDS)
    calls, theirs, ours, seconds = (b - a for a, b in zip(before, reading(), strict=True))
    is_over.set()
    for thread in threads:
        thread.join()
    return calls / seconds, theirs / seconds, ours / seconds


def _family(server: ServerProcess) -> list[psutil.Process]:
    parent = psutil.Process(server.process.pid)
    return [parent, *parent.children(recursive=True)]
