"""What grows with the number of cases: writes, swaps, restarts and memory, through a server."""

import statistics
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

import likewise
from benchmarks.report import Row, duration, medians, times, within
from benchmarks.tables import diamonds, noise, queries_near
from likewise._server_process import ServerProcess


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        yield from _a_million(Path(folder))
        yield from _worn_and_wide(Path(folder, "worn"))


@contextmanager
def running(folder: Path) -> Iterator[tuple[likewise.Client, psutil.Process, float]]:
    """A server's client and process, and the seconds that it took to be ready."""
    began = time.perf_counter()
    server = ServerProcess(folder, folder.with_suffix(".log"))
    try:
        seconds = time.perf_counter() - began
        with likewise.connect(server.address) as client:
            yield client, psutil.Process(server.process.pid), seconds
    finally:
        server.stop()


def settle(process: psutil.Process) -> None:
    """Waits for merges and checkpoints to end."""
    for _ in range(300):
        if process.cpu_percent(1.5) < 5:
            return


def settled_bytes(process: psutil.Process) -> int:
    """Its memory once it is quiet: a server is ready before it has loaded its kernels."""
    settle(process)
    return process.memory_info().rss


def columns_of(table: pd.DataFrame) -> dict[str, np.ndarray]:
    return {name: column.to_numpy() for name, column in table.items()}


def _a_million(folder: Path) -> Iterator[Row]:
    table, queries = noise(1_000_000), noise(200, seed=1).to_dict("records")
    table.to_csv(folder / "noise.csv", index=False)
    reading = statistics.median(times(pd.read_csv, [folder / "noise.csv"] * 3))
    with running(folder / "data") as (client, process, empty_start):
        idle = settled_bytes(process)
        large = client.create("large", columns_of(table))
        imported = settled_bytes(process)
    with running(folder / "data") as (client, process, seconds):
        yield within("restart to ready, 1M x 16", seconds, "pandas.read_csv", reading, 2)
        yield Row("start to ready, no cases", duration(empty_start), "", "")
        large, size = client["large"], table.to_numpy().nbytes
        large.retrieve(queries[0])
        for when, used in (("an import", imported), ("a restart", process.memory_info().rss)):
            ratio, work = (used - idle) / size, f"memory above an idle server after {when}, 1M x 16"
            peer = f"the float64 table: {size / 1e6:.0f} MB"
            yield Row(
                work,
                f"{(used - idle) / 1e6:.0f} MB",
                peer,
                f"{ratio:.2f}x",
                "within 3x",
                ratio <= 3,
            )
        firsts, others, random = [], [], np.random.default_rng(0)
        for first, other in zip(queries[:40], queries[40:], strict=False):
            large.set_weights(dict(zip(table, random.random(16), strict=True)))
            firsts += times(large.retrieve, [first])
            others += times(large.retrieve, [other])
        first, other = map(statistics.median, (firsts, others))
        yield within("the first query after a swap, 1M x 16", first, "the next query", other, 2)
        small = client.create("small", columns_of(table[:10_000]))
        settle(process)
        rows = [[{**row, "id": 7 * number + 1}] for number, row in enumerate(queries)]
        ours, fewer = medians((large.upsert, rows), (small.upsert, rows))
        yield within("one upsert, 1M x 16", ours, "one at 10,000", fewer, 1.5)


def _worn_and_wide(folder: Path) -> Iterator[Row]:
    table = diamonds()[:30_000].assign(id=range(30_000))
    queries = queries_near(table.drop(columns="id"), 1000)
    with running(folder) as (client, process, _):
        worn, fresh = client.create("worn", table), client.create("fresh", table)
        for row in table.sample(frac=1 / 3, random_state=0).to_dict("records"):
            worn.upsert([row])
        ours, theirs = medians((worn.retrieve, queries), (fresh.retrieve, queries))
        work = "30,000 diamonds, after a third were rewritten one by one"
        yield within(work, ours, "a fresh index", theirs, 2)
        wide = client.create("wide", columns_of(noise(100_000, 100)))
        settle(process)
        (seconds,) = medians((wide.retrieve, noise(50, 100, seed=1).to_dict("records")))
        yield Row("uniform noise, 100,000 x 100", duration(seconds), "", "")
