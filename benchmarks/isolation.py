"""A quiet case base's reads and one-row writes, while another caller burdens the same server."""

import multiprocessing
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import cycle
from multiprocessing.synchronize import Event
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import likewise
from benchmarks.burdens import BURDENS
from benchmarks.report import Row, within
from benchmarks.tables import diamonds, queries_near
from likewise._server_process import ServerProcess

_SECONDS, _SETTLING_SECONDS = 12, 3
_PAUSE = 0.005  # after each of the quiet caller's calls
_TARGET = 5
_CONTEXT = multiprocessing.get_context("spawn")


def run() -> Iterator[Row]:
    for name in BURDENS:
        yield from beside(name)


def beside(burden: str) -> Iterator[Row]:
    """Each burden has a new server, which is measured idle first."""
    with TemporaryDirectory() as folder:
        limit = ["--limit", f"memory_bytes={BURDENS[burden].memory}"]
        server = ServerProcess(Path(folder, "data"), Path(folder, "log"), limit)
        try:
            with likewise.connect(server.address) as client:
                calls = _quiet_calls(client)
                _p99s(calls, _SETTLING_SECONDS)  # the import's checkpoint would flatter the ratios
                idle = _p99s(calls)
                started = _CONTEXT.Event()
                other = _CONTEXT.Process(target=_burden, args=(burden, server.address, started))
                other.start()
                try:
                    assert started.wait(600), f"{burden} did not begin"
                    busy = _p99s(calls)
                    assert other.is_alive(), f"{burden} failed"
                finally:
                    other.kill()
        finally:
            server.stop()
    for kind, own, base in zip(("read", "write"), busy, idle, strict=True):
        yield within(f"p99 of a {kind} beside {burden}", own, "idle", base, _TARGET)


def _quiet_calls(client: likewise.Client) -> list[Callable[[], object]]:
    table = diamonds()
    cases = client.create("quiet", table)
    cases.train()  # so that the trainer has started
    queries: Iterator[dict[str, Any]] = cycle(queries_near(table, 500))
    rows = cycle(table.head(500).to_dict("records"))
    return [lambda: cases.retrieve(next(queries)), lambda: cases.upsert([next(rows)])]


def _p99s(calls: list[Callable[[], object]], seconds: float = _SECONDS) -> list[float]:
    spent, end = [], time.monotonic() + seconds
    while time.monotonic() < end:
        for call in calls:
            began = time.perf_counter()
            call()
            spent.append(time.perf_counter() - began)
            time.sleep(_PAUSE)
    return list(np.quantile(np.reshape(spent, (-1, len(calls))), 0.99, axis=0))


def _burden(name: str, address: str, started: Event) -> None:
    with likewise.connect(address) as client:
        again = BURDENS[name].prepare(client)
        started.set()
        while True:  # until it is killed
            with suppress(likewise.DeadlineExceeded, likewise.ResourceExhausted):
                again()
