"""The exact top 10 in the engine, beside faiss's flat L1 index, on one thread each."""

from collections.abc import Iterator
from typing import Any

import faiss
import numpy as np
import pandas as pd

from benchmarks.report import Row, faster, medians
from benchmarks.tables import Engine, batch_of, flights, queries_near
from likewise_server.models.distance import Distance

_QUERIES = 500
_CHECKED = 20


def run() -> Iterator[Row]:
    faiss.omp_set_num_threads(1)
    table = flights()
    yield from _beside_faiss("flights, 14 numbers", table.select_dtypes("number"))
    yield from _beside_faiss("flights, all 19 columns", table)


def _beside_faiss(name: str, table: pd.DataFrame) -> Iterator[Row]:
    engine, random = Engine(batch_of(table)), np.random.default_rng(0)
    numbers = _numbers(table, engine)
    # faiss has no categories or missing values, so it scans a numeric table of the same shape.
    index = faiss.IndexFlat(table.shape[1], faiss.METRIC_L1)
    index.add(numbers.fillna(0).to_numpy(np.float32))
    vectors = numbers.dropna().sample(_QUERIES // 5).to_numpy(np.float32)[:, None, :]
    queries = queries_near(table, _QUERIES)
    work = [(engine.weighted(random.random(table.shape[1])), query) for query in queries]
    for distance, query in work[:_CHECKED]:
        if engine.rows(engine.nearest(distance, query)) != _scan(table, numbers, distance, query):
            raise SystemExit(f"{name}: the engine and a float64 scan differ on {query}")
    ours, theirs = medians(
        (lambda job: engine.nearest(*job), work), (lambda v: index.search(v, 10), vectors)
    )
    yield faster(f"{name}, new weights for each query", ours, "faiss", theirs, target=10)


def _numbers(table: pd.DataFrame, engine: Engine) -> pd.DataFrame:
    """Numbers as they are, times in seconds, and categories as codes."""
    columns = {}
    for name, column in table.items():
        if engine.schema.attributes[name] == "datetime":
            column = pd.to_datetime(column).dt.as_unit("s").astype("int64")
        elif engine.schema.attributes[name] == "category":
            column = column.astype("category").cat.codes.where(column.notna())
        columns[name] = column.astype(float)
    return pd.DataFrame(columns)


def _scan(
    table: pd.DataFrame, numbers: pd.DataFrame, distance: Distance, query: dict[str, Any]
) -> list[int]:
    total = np.zeros(len(table))
    for _, name, measure, value, weight in distance.parts(distance.schema.comparable(query)):
        if measure.kind == "equal":
            local = (table[name] != value).to_numpy(float)
        else:
            local = np.nan_to_num(np.abs(numbers[name].to_numpy() - value) / measure.unit, nan=1)
        total += weight * local
    return np.argsort(total.round(12), kind="stable")[:10].tolist()
