"""Beside PostgreSQL with pgvector, as servers: exact, and with its HNSW index.

PGVECTOR_BIN names the folder of a PostgreSQL's programs that has the extension, as conda-forge's
`postgresql` and `pgvector` do. It gets the table as faiss does, as a vector beside the columns.
"""

import os
import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import psycopg

import likewise
from benchmarks.report import Row, duration, faster, times
from benchmarks.serving import read
from benchmarks.tables import as_numbers, diamonds, flights, queries_near
from support.database import Database

_CLIENTS = 32
_QUERIES = 200
_ROUNDS, _SECONDS = 3, 1
_SETTINGS = "-c maintenance_work_mem=1GB -c jit=off"

Ask = Callable[[int, int], object]  # is given a client's number and a query's


def run() -> Iterator[Row]:
    if not (programs := os.getenv("PGVECTOR_BIN")):
        yield Row("pgvector", "", "set PGVECTOR_BIN", "not run")
        return
    database = Database(Path(programs, "initdb"), "-c", "shared_buffers=1GB")
    with closing(database), likewise.testing.server() as client:
        for name, table in (("diamonds", diamonds()), ("flights", flights())):
            with ExitStack() as opened:
                url = database.create()
                peer = _Pgvector(
                    [
                        opened.enter_context(
                            psycopg.connect(
                                url, autocommit=True, prepare_threshold=0, options=_SETTINGS
                            )
                        )
                        for _ in range(_CLIENTS)
                    ],
                    table,
                )
                yield from _contest(name, table, client.create(name, table), peer)


class _Pgvector:
    def __init__(self, connections: list[psycopg.Connection], table: pd.DataFrame) -> None:
        self._connections, self._db, numbers = connections, connections[0], as_numbers(table)
        self._columns, random = ", ".join(f'"{name}"' for name in table), np.random.default_rng(0)
        near = numbers[random.integers(len(table), size=_QUERIES)]
        self._queries = near + random.normal(0, 0.05, near.shape)
        self._weights = np.ones(numbers.shape[1])
        kinds = ", ".join(
            f'"{name}" {"float8" if column.dtype.kind in "if" else "text"}'
            for name, column in table.items()
        )
        self._db.execute("CREATE EXTENSION vector")
        self._db.execute(f"CREATE TABLE cases ({kinds}, v vector({numbers.shape[1]}))")
        with self._db.cursor().copy("COPY cases FROM STDIN (FORMAT csv)") as copy:
            copy.write(table.assign(v=[*map(_vector, numbers)]).to_csv(index=False, header=False))
        self._db.execute("VACUUM ANALYZE cases")

    def ask(self, client: int, query: int, column: str = "v") -> list[Any]:
        """Whole rows, each with its distance last."""
        statement = (
            f"SELECT {self._columns}, {column} <+> %(query)s::vector AS apart "
            "FROM cases ORDER BY apart LIMIT 10"
        )
        vector = _vector(self._queries[query % _QUERIES] * self._weights)
        return self._connections[client].execute(statement, {"query": vector}).fetchall()

    def ask_weighted(self, query: int) -> list[Any]:
        return self.ask(0, query, f"(v * '{_vector(self._weights)}'::vector)")

    def weigh(self, weights: np.ndarray) -> None:
        """With an index, the weights have to be in the stored vectors."""
        self._weights = weights
        self._db.execute("UPDATE cases SET v = v * %s::vector", [_vector(weights)])
        self._db.execute("VACUUM FULL ANALYZE cases")

    def index(self) -> None:
        self._db.execute("CREATE INDEX ON cases USING hnsw (v vector_l1_ops)")


def _vector(numbers: np.ndarray) -> str:
    return str(numbers.tolist())


def _contest(
    name: str, table: pd.DataFrame, cases: likewise.CaseBase, peer: _Pgvector
) -> Iterator[Row]:
    queries, weights = (
        queries_near(table, _QUERIES),
        np.random.default_rng(1).random(table.shape[1]),
    )

    def ours(client: int, query: int) -> None:
        read(cases.retrieve(queries[query % _QUERIES]))

    def swap(_: object) -> None:
        cases.set_weights(dict(zip(cases.model().weights, weights, strict=False)))
        ours(0, 0)

    time.sleep(3)  # for the checkpoint that follows an import
    swapping = statistics.median(times(swap, range(5)))
    (rewriting,) = times(peer.weigh, [weights])
    scanning = statistics.median(times(peer.ask_weighted, range(20)))
    yield faster(
        f"{name}, new weights and a query", swapping, "exact, weights in the query", scanning
    )
    yield from _rates(name, ours, "exact", peer.ask)
    farthest = [peer.ask(0, query)[-1][-1] for query in range(_QUERIES)]
    (indexing,) = times(lambda _: peer.index(), [None])
    recall = np.mean([[row[-1] <= far for row in peer.ask(0, q)] for q, far in enumerate(farthest)])
    yield from _rates(name, ours, f"HNSW, recall@10 {recall:.3f}", peer.ask)
    peer_text = f"HNSW, rewritten in {duration(rewriting)} and indexed"
    yield faster(f"{name}, new weights and a query", swapping, peer_text, rewriting + indexing)


def _rates(name: str, ours: Ask, peer: str, theirs: Ask) -> Iterator[Row]:
    for clients in (1, _CLIENTS):
        turns = [(_rate(ours, clients), _rate(theirs, clients)) for _ in range(_ROUNDS)]
        own, other = map(statistics.median, zip(*turns, strict=True))
        work = f"{name}, calls a second, {clients} client{'s' * (clients > 1)}"
        ratio = faster(work, 1 / own, peer, 1 / other).ratio
        yield Row(work, f"{own:,.0f}", f"{peer}: {other:,.0f}", ratio)


def _rate(ask: Ask, clients: int) -> float:
    def for_a_while(client: int) -> int:
        calls = 0
        while time.perf_counter() < began + _SECONDS:
            ask(client, client + calls)
            calls += 1
        return calls

    with ThreadPoolExecutor(clients) as threads:
        began = time.perf_counter()
        return sum(threads.map(for_a_while, range(clients))) / (time.perf_counter() - began)
