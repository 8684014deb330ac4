"""Time against size, on samples of the flights' 14 numbers. It draws build/plots/sizes.png."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import faiss
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.neighbors import KDTree

from benchmarks import peers
from benchmarks.report import Row, faster, medians
from benchmarks.tables import Engine, as_numbers, batch_of, flights, queries_near

SIZES = [300, 1000, 3000, 10_000, 30_000, 100_000, 336_776]


def run() -> Iterator[Row]:
    faiss.omp_set_num_threads(1)
    whole, curves = flights().select_dtypes("number"), defaultdict(list)
    for size in SIZES:
        for name, seconds in _times(whole.sample(size, random_state=0)).items():
            curves[name].append(seconds)
    yield faster(
        f"{SIZES[0]} flights", curves["Likewise"][0], "faiss", curves["faiss, no weights"][0]
    )
    figure = Figure(figsize=(7, 4.2), layout="constrained")
    axes = figure.subplots()
    for name, seconds in curves.items():
        axes.loglog(
            SIZES,
            1000 * np.array(seconds),
            marker=".",
            label=name,
            lw=3 if name == "Likewise" else 1.2,
        )
    axes.set(
        xlabel="cases", ylabel="milliseconds a query", title="Exact top 10 on flights, one thread"
    )
    axes.grid(alpha=0.3)
    figure.legend(loc="outside lower center", ncols=3)
    Path("build/plots").mkdir(parents=True, exist_ok=True)
    figure.savefig("build/plots/sizes.png", dpi=100)


def _times(table: pd.DataFrame) -> dict[str, float]:
    engine, random, numbers = Engine(batch_of(table)), np.random.default_rng(0), as_numbers(table)
    jobs = [
        (engine.weighted(random.random(table.shape[1]), q), q) for q in queries_near(table, 200)
    ]
    vectors = numbers[:100, None] + random.normal(0, 0.05, (100, 1, table.shape[1])).astype(
        np.float32
    )
    columns = peers.columns_for_scans(table, engine.schema.attributes)
    index, tree = peers.flat_index(numbers), KDTree(numbers, leaf_size=40, metric="manhattan")
    contestants = {
        "Likewise": (lambda job: engine.nearest(*job), jobs),
        "faiss, no weights": (lambda v: index.search(v, 10), vectors),
        "KDTree, fixed weights": (lambda v: tree.query(v, 10), vectors),
        "numpy scan": (peers.numpy_scan(columns), jobs[:15]),
        "DuckDB": (peers.duckdb_scan(columns), jobs[:15]),
    }
    return dict(zip(contestants, medians(*contestants.values()), strict=True))
