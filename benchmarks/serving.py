"""From the SDK to a server and back. The client reads every value that it gets."""

import multiprocessing
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection
from typing import Any

import faiss
import numpy as np
import pandas as pd

import likewise
from benchmarks import peers
from benchmarks.report import Row, duration, faster, medians, within
from benchmarks.tables import as_numbers, diamonds, flights, queries_near

_SECONDS = 10
_PROCESSES = multiprocessing.get_context("spawn")


def run() -> Iterator[Row]:
    faiss.omp_set_num_threads(1)
    with likewise.testing.server() as client:
        yield from _diamonds(client)
        table = flights()
        cases, queries = client.create("flights", table), queries_near(table, 1000)
        time.sleep(3)  # for the checkpoint that follows an import
        yield from _flights(cases, table, queries)
        for rate in (100, 200):
            yield _under_load(client.address, cases, queries, rate)


def read(hits: Any) -> None:
    for hit in hits:
        _ = hit.id, hit.distance, list(hit.case.values())


def _diamonds(client: likewise.Client) -> Iterator[Row]:
    table = diamonds()
    cases, queries = (
        client.create("diamonds", table.assign(id=range(len(table)))),
        queries_near(table, 3000),
    )
    time.sleep(2)
    (ours,) = medians((lambda q: read(cases.retrieve(q)), queries))
    if not (found := peers.cbrkit_run(table, queries[:3])):
        yield Row(
            "diamonds, 10 whole cases",
            duration(ours),
            "cbrkit: set CBRKIT_PYTHON to a Python 3.13",
            "not run",
        )
        return
    cases.update_schema(
        {"measures": {name: {"scale": "range"} for name in table.select_dtypes("number")}}
    )
    for query, ranking in zip(queries, found[1], strict=False):
        if {int(hit.id) for hit in cases.retrieve(query)} != set(ranking):
            raise SystemExit(f"cbrkit finds other neighbours for {query}")
    yield faster("diamonds, 10 whole cases", ours, "cbrkit", found[0], 1000)


def _flights(cases: likewise.CaseBase, table: pd.DataFrame, queries: list[dict]) -> Iterator[Row]:
    numbers = as_numbers(table)
    index, vectors = (
        peers.flat_index(numbers),
        numbers[:: len(numbers) // 1000][:1000] + np.float32(0.01),
    )
    ours, theirs = medians(
        (lambda q: read(cases.retrieve(q)), queries),
        (lambda v: index.search(v[None], 10), vectors[:100]),
    )
    yield faster("flights, 10 whole cases", ours, "faiss in-process", theirs, 2)
    with ThreadPoolExecutor(2) as threads:  # quicker for faiss than its own two threads
        ours, theirs = medians(
            (lambda _: [read(hits) for hits in cases.retrieve_many(queries, fields=[])], range(10)),
            (
                lambda _: list(threads.map(lambda half: _alone(index, half), np.split(vectors, 2))),
                range(5),
            ),
        )
    yield faster(
        "flights, 1,000 queries at once, ids only, two threads",
        ours,
        "faiss in-process",
        theirs,
        10,
    )
    radius = cases.retrieve(queries[0], k=10_000, fields=[])[-1].distance
    many, ranged = medians(
        (lambda q: read(cases.retrieve(q, k=1000)), queries[:25]),
        (lambda _: read(cases.retrieve(queries[0], radius=radius)), range(5)),
    )
    yield Row("flights, k = 1,000 whole cases", duration(many), "", "")
    yield Row("flights, a range query with 10,000 whole cases", duration(ranged), "", "")


def _alone(index: faiss.IndexFlat, vectors: np.ndarray) -> None:
    faiss.omp_set_num_threads(1)  # which holds for each thread by itself
    index.search(vectors, 10)


def _under_load(address: str, cases: likewise.CaseBase, queries: list[dict], rate: int) -> Row:
    def p99() -> float:
        """Counted from when each call was due, so that a stall delays the calls behind it too."""
        start, waits = time.perf_counter(), []
        for call in range(rate * _SECONDS):
            due = start + call / rate
            time.sleep(max(due - time.perf_counter(), 0))
            read(cases.retrieve(queries[call % len(queries)]))
            waits.append(time.perf_counter() - due)
        return float(np.quantile(waits, 0.99))

    quiet, (ours, theirs) = p99(), _PROCESSES.Pipe()
    writer = _PROCESSES.Process(target=_write_steadily, args=(address, queries, theirs))
    writer.start()
    ours.recv()
    loaded = p99()
    writer.join()
    time.sleep(3)  # for the last round of training
    work = f"flights, p99 at {rate} calls a second, with 50 upserts and 5 answers a second"
    return within(work, loaded, "the quiet p99", quiet, 5)


def _write_steadily(address: str, rows: list[dict], started: Connection) -> None:
    cases, start = likewise.connect(address)["flights"], time.perf_counter()
    started.send(True)
    for write in range(50 * (_SECONDS + 1)):
        time.sleep(max(start + write / 50 - time.perf_counter(), 0))
        cases.upsert([{**rows[write % len(rows)], "id": write + 1}])
        if write % 10 == 0:
            cases.feedback([likewise.Triplet(write + 1, write + 2, write + 5000)])
