"""The exact top 10 in the engine, with no server around it, on one thread."""

import time
from collections.abc import Iterator

import faiss
import numpy as np
import pandas as pd
from sklearn.neighbors import KDTree

from benchmarks import peers
from benchmarks.report import Row, faster, medians, within
from benchmarks.tables import Engine, as_numbers, batch_of, diamonds, flights, noise, queries_near

_QUERIES = 500
_CHECKED = 10


def run() -> Iterator[Row]:
    faiss.omp_set_num_threads(1)
    table = flights()
    _check_against_faiss_and_kdtree(as_numbers(table.select_dtypes("number").drop(columns="year")))
    yield from _Contest("flights, 14 numbers", table.select_dtypes("number")).beside_faiss(30)
    contest = _Contest("flights, all 19 columns", table)
    yield from contest.beside_faiss(30)
    yield from contest.beside_the_rest()
    yield from _filtered(table)
    yield from _noise()
    yield from _Contest("diamonds, first 1,000", diamonds()[:1000]).beside_faiss(None)


def _check_against_faiss_and_kdtree(numbers: np.ndarray) -> None:
    """On numbers with equal weights, which they too can answer, all three must agree."""
    table = pd.DataFrame(numbers, dtype=float).add_prefix("x")
    engine = Engine(batch_of(table), {"measures": {name: {"scale": 1} for name in table}})
    queries = queries_near(table, _CHECKED)
    vectors = pd.DataFrame(queries).to_numpy(np.float32)
    ours = [engine.nearest(engine.distance, query).distances * table.shape[1] for query in queries]
    tree = KDTree(numbers, metric="manhattan")
    for theirs, _ in (peers.flat_index(numbers).search(vectors, 10), tree.query(vectors, 10)):
        if not np.allclose(ours, theirs, rtol=1e-4):
            raise SystemExit("faiss or KDTree finds neighbours at other distances")


class _Contest:
    def __init__(self, name: str, table: pd.DataFrame, schema: dict | None = None) -> None:
        self.name, self.table, self.random = name, table, np.random.default_rng(0)
        self.engine = Engine(batch_of(table), schema)
        self.columns = peers.columns_for_scans(table, self.engine.schema.attributes)
        self.scan, self.numbers = peers.numpy_scan(self.columns), as_numbers(table)
        near = self.numbers[self.random.integers(len(table), size=_QUERIES // 10), None]
        self.vectors = near + self.random.normal(0, 0.05, near.shape).astype(np.float32)
        self.queries = queries_near(table, _QUERIES)

    def jobs(self, skewed: bool = False, attributes: int | None = None) -> list[peers.Job]:
        """Each has its own weights, which are in place before it runs, as a live model's are."""
        jobs, count = [], len(self.engine.measures)
        for query in self.queries:
            weights = self.random.dirichlet([0.3] * count) if skewed else self.random.random(count)
            names = self.random.permutation(list(query))[:attributes]
            asked = {name: query[name] for name in names}
            jobs.append((self.engine.weighted(weights, asked), asked))
        for job in jobs[:_CHECKED]:
            if self.engine.rows(self.engine.nearest(*job)) != self.scan(job):
                raise SystemExit(f"{self.name}: the engine and a float64 scan differ on {job[1]}")
        return jobs

    def beside_faiss(self, target: float | None) -> Iterator[Row]:
        index, work = peers.flat_index(self.numbers), [("dense weights", self.jobs(), target)]
        if target:
            work += [
                ("skewed weights", self.jobs(skewed=True), 10),
                ("3 attributes", self.jobs(attributes=3), 10),
            ]
        for label, jobs, goal in work:
            ours, theirs = medians(
                (self._ours, jobs), (lambda v: index.search(v, 10), self.vectors)
            )
            yield faster(f"{self.name}, {label}", ours, "faiss", theirs, goal)

    def beside_the_rest(self) -> Iterator[Row]:
        jobs, duck = self.jobs(), peers.duckdb_scan(self.columns)
        if duck(jobs[0]) != self.scan(jobs[0]):
            raise SystemExit("DuckDB and the float64 scan differ")
        began = time.perf_counter()
        tree = KDTree(self.numbers, leaf_size=40, metric="manhattan")
        rebuild = time.perf_counter() - began
        ours, *others = medians(
            (self._ours, jobs),
            (lambda v: tree.query(v, 10), self.vectors),
            (self.scan, jobs[:15]),
            (duck, jobs[:15]),
        )
        names = ["KDTree, fixed weights", "numpy scan", "DuckDB", "KDTree, rebuilt for new weights"]
        for peer, theirs in zip(names, [*others, rebuild + others[0]], strict=True):
            yield faster(f"{self.name}, dense weights", ours, peer, theirs)

    def _ours(self, job: peers.Job) -> None:
        self.engine.nearest(*job)


def _filtered(table: pd.DataFrame) -> Iterator[Row]:
    """However little passes a filter, it should cost no more than a scan of the table."""
    table = table.assign(lot=np.random.default_rng(1).random(len(table)))
    contest = _Contest("flights", table, {"ignore": ["lot"]})
    engine, jobs = contest.engine, contest.jobs()[:100]
    index = peers.flat_index(contest.numbers[:, :-1])
    vectors = np.ascontiguousarray(contest.vectors[..., :-1])
    for name, role in (("arr_delay", "a compared"), ("lot", "an ignored")):
        for share in (0.001, 0.1, 0.9):
            edge = float(table[name].quantile(1 - share))
            where = {name: {"$gte": edge}}
            if engine.rows(engine.nearest(*jobs[0], where=where)) != contest.scan(
                jobs[0], table[name] >= edge
            ):
                raise SystemExit(f"the engine and a float64 scan differ under {where}")
            ours, whole = medians(
                (lambda job, where=where: engine.nearest(*job, where=where), jobs),
                (lambda v: index.search(v, 10), vectors),
            )
            work = f"flights, a filter on {role} attribute passing {share:.1%}"
            yield faster(work, ours, "faiss, with no filter", whole, 1)


def _noise() -> Iterator[Row]:
    contest = _Contest("uniform noise, 1M x 16", noise(1_000_000))
    contest.queries = noise(100, seed=1).to_dict("records")
    index, table = peers.flat_index(contest.numbers), contest.numbers.ravel()
    ours, theirs, reading = medians(
        (lambda job: contest.engine.nearest(*job), contest.jobs()),
        (lambda v: index.search(v, 10), contest.vectors),
        (lambda _: table.max(), range(25)),
    )
    yield faster(contest.name, ours, "faiss", theirs, 3)
    yield within(contest.name, ours, "reading the float32 table once", reading, 1.5)
