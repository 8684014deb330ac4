"""Search on a local Dask cluster, in cases that are too many for its workers' memory."""

import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client

import likewise
from benchmarks.report import Row, duration
from benchmarks.tables import noise

_PARTITIONS, _ROWS = 48, 250_000
_LIMIT_BYTES = 1_000_000_000
_QUERIES = 200


def run() -> Iterator[Row]:
    with likewise.open() as client:
        sample = client.create("sample", noise(20_000))
        first = sample.export_model()
        sample.set_weights({f"x{number}": number + 1 for number in range(16)})
        second = sample.export_model()
    with TemporaryDirectory() as folder:
        for number in range(_PARTITIONS):
            rows = noise(_ROWS, seed=number).assign(id=np.arange(_ROWS) + number * _ROWS)
            rows.to_parquet(Path(folder, f"{number:03}.parquet"))
        one, two = (_measured(folder, workers, first, second) for workers in (1, 2))
    size = one.pop("size")
    yield Row(
        f"{_PARTITIONS * _ROWS // 10**6}M x 16 in {_PARTITIONS} partitions, indexed",
        f"{size / 1e9:.1f} GB",
        f"a worker's memory limit: {_LIMIT_BYTES / 1e9:.1f} GB",
        f"{size / _LIMIT_BYTES:.1f}x",
        "3x or more",
        size >= 3 * _LIMIT_BYTES,
    )
    for work, alone in one.items():
        ratio = f"{alone / two[work]:.2f}x faster"
        yield Row(f"{work}, two workers", duration(two[work]), f"one: {duration(alone)}", ratio)


def _measured(folder: str, workers: int, first: dict, second: dict) -> dict[str, float]:
    queries, seconds = noise(_QUERIES, seed=_PARTITIONS), {}

    def timed(work, make):
        began = time.perf_counter()
        made = make()
        seconds[work] = time.perf_counter() - began
        return made

    with Client(
        n_workers=workers,
        threads_per_worker=1,
        memory_limit=_LIMIT_BYTES,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
    ) as cluster:
        index = timed("indexing", lambda: likewise.dask.index(dd.read_parquet(folder), first))
        seconds["size"] = sum(cluster.nbytes().values())
        index.retrieve_many(queries[:1])  # loads the kernels
        timed(f"{_QUERIES} queries", lambda: index.retrieve_many(queries))
        timed("one query", lambda: index.retrieve_many(queries[:1]))
        hits = timed(
            "a new model, and one query",
            lambda: index.with_model(second).retrieve_many(queries[:1]),
        )
        _check(hits, folder, queries[:1], second)
        cluster.restart()
        small = likewise.dask.index(dd.read_parquet(folder).partitions[:2], first)
        small.retrieve_many(queries[:1])
        timed("one query in 2 partitions, none spilled", lambda: small.retrieve_many(queries[:1]))
    return seconds


def _check(hits, folder: str, query, model: dict) -> None:
    """Against a plain scan of the files."""
    factors = {name: m["weight"] / m["scale"] for name, m in model["measures"].items()}
    nearest = []
    for file in sorted(Path(folder).iterdir()):
        rows = pd.read_parquet(file).set_index("id")
        nearest.append((rows - query.iloc[0]).abs().mul(factors).sum(axis=1).nsmallest(10))
    assert list(hits.id) == [*map(str, pd.concat(nearest).nsmallest(10).index)]
