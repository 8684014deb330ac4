"""What one call through a server costs its caller and the server, and many at once."""

import asyncio
import multiprocessing
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import grpc
import psutil

import likewise
from benchmarks.report import Row, medians, within
from benchmarks.serving import read
from benchmarks.tables import diamonds, queries_near
from likewise._server_process import ServerProcess

_PROCESSES = multiprocessing.get_context("spawn")
_ROUNDS = 5
_CALLERS = 32


def run() -> Iterator[Row]:
    table = diamonds()
    queries = queries_near(table, 3000)
    with tempfile.TemporaryDirectory() as folder:
        server = ServerProcess(Path(folder, "data"), Path(folder, "log"), ["--lazy-trainer"])
        try:
            with likewise.connect(server.address) as client:
                cases = client.create("diamonds", table)
                time.sleep(3)
                yield from _beside_an_empty_call(cases, queries, server.process.pid)
                yield from _options(cases, queries)
                yield from _many_callers(client.address, queries)
                yield _by_like(cases, table[:1000].to_dict("records"))
        finally:
            server.stop()


def _beside_an_empty_call(cases: likewise.CaseBase, queries: list[dict], pid: int) -> Iterator[Row]:
    def retrieve(query: dict) -> None:
        read(cases.retrieve(query))

    with bare_server() as (empty_call, bare_pid):
        nothing = [b""] * len(queries)
        ours, empty = medians((retrieve, queries), (empty_call, nothing))
        yield within("one call, diamonds", ours, "an empty grpcio call", empty, 2)
        rounds = [
            (_cpu(pid, retrieve, queries[:1500]), _cpu(bare_pid, empty_call, nothing[:1500]))
            for _ in range(_ROUNDS)
        ]
    ours, empty = map(statistics.median, zip(*rounds, strict=True))
    yield within("the server's CPU for it", ours, "for an empty call", empty, 1.6)


def _cpu(pid: int, call: Callable[[Any], object], inputs: Sequence[Any]) -> float:
    process = psutil.Process(pid)
    before = sum(process.cpu_times()[:2])
    for given in inputs:
        call(given)
    return (sum(process.cpu_times()[:2]) - before) / len(inputs)


def _options(cases: likewise.CaseBase, queries: list[dict]) -> Iterator[Row]:
    forms: dict[str, tuple[Callable[[dict], dict], float]] = {
        "one filter for all queries": (lambda q: {"where": {"price": {"$lt": 5000}}}, 1.15),
        "a filter on a category": (lambda q: {"where": {"cut": q["cut"]}}, 1.15),
        "a new filter for each query": (lambda q: {"where": {"price": {"$lt": q["price"]}}}, 1.15),
        "`explain`": (lambda q: {"explain": True}, 1.5),
    }
    for name, (options_for, target) in forms.items():
        ours, plain = medians(
            (lambda q, make=options_for: read(cases.retrieve(q, **make(q))), queries),
            (lambda q: read(cases.retrieve(q)), queries),
        )
        yield within(f"one call with {name}", ours, "a plain one", plain, target)


def _many_callers(address: str, queries: list[dict]) -> Iterator[Row]:
    def by_threads(count: int) -> float:
        def work(own: list[dict]) -> None:
            for query in own:
                read(cases.retrieve(query))

        with likewise.connect(address) as client, ThreadPoolExecutor(count) as threads:
            cases, began = client["diamonds"], time.perf_counter()
            shares = [queries[i : i + 200] for i in range(count)] if count > 1 else [queries[:1000]]
            list(threads.map(work, shares))
            return (time.perf_counter() - began) / sum(map(len, shares))

    async def by_tasks() -> float:
        async def work(own: list[dict]) -> None:
            for query in own:
                read(await cases.retrieve(query))

        async with likewise.connect_async(address) as client:
            cases, began = client["diamonds"], time.perf_counter()
            await asyncio.gather(*(work(queries[i : i + 200]) for i in range(_CALLERS)))
            return (time.perf_counter() - began) / (200 * _CALLERS)

    rounds = [
        (by_threads(1), by_threads(_CALLERS), asyncio.run(by_tasks())) for _ in range(_ROUNDS)
    ]
    one, *many = map(statistics.median, zip(*rounds, strict=True))
    for kind, each in zip(("threads", "tasks"), many, strict=True):
        yield Row(
            f"calls a second, {_CALLERS} {kind} of one client",
            f"{1 / each:,.0f}",
            f"one thread: {1 / one:,.0f}",
            f"{one / each:.1f}x",
            "6x",
            one / each >= 6,
        )


def _by_like(cases: likewise.CaseBase, rows: list[dict]) -> Row:
    ids = [str(number) for number in range(1, len(rows) + 1)]
    by_like, by_values = medians(
        (lambda _: cases.retrieve_many(like=ids, fields=[]), range(25)),
        (lambda _: cases.retrieve_many(rows, fields=[]), range(25)),
    )
    return within("a batch of 1,000 by `like`, ids only", by_like, "by values", by_values, 1.5)


@contextmanager
def bare_server() -> Iterator[Any]:
    ours, theirs = _PROCESSES.Pipe()
    process = _PROCESSES.Process(target=_serve_nothing, args=(theirs,))
    process.start()
    with grpc.insecure_channel(
        f"127.0.0.1:{ours.recv()}", [("grpc.enable_http_proxy", 0)]
    ) as channel:
        yield channel.unary_unary("/bare.Bare/Empty"), process.pid
    ours.send("stop")
    process.join()


def _serve_nothing(pipe: Connection) -> None:
    server = grpc.server(ThreadPoolExecutor(4))
    handler = grpc.unary_unary_rpc_method_handler(lambda request, context: b"")
    server.add_generic_rpc_handlers(
        [grpc.method_handlers_generic_handler("bare.Bare", {"Empty": handler})]
    )
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    pipe.send(port)
    pipe.recv()
    server.stop(0)
