"""What a user might pick instead, each at its best settings."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import duckdb
import faiss
import numpy as np
import pandas as pd

from likewise_server.models.distance import Distance

Job = tuple[Distance, dict[str, Any]]


def flat_index(numbers: np.ndarray) -> faiss.IndexFlat:
    """It has no weights, so it does less work than we do: a new weight means a new table."""
    index = faiss.IndexFlat(numbers.shape[1], faiss.METRIC_L1)
    index.add(numbers)
    return index


def columns_for_scans(table: pd.DataFrame, types: dict[str, str]) -> dict[str, np.ndarray]:
    """Numbers as they are, times in seconds, and categories as text."""
    columns = {}
    for name, column in table.items():
        if types[name] == "datetime":
            column = pd.to_datetime(column).dt.as_unit("s").astype("int64")
        columns[name] = column.to_numpy(object if types[name] == "category" else float)
    return columns


def _codes(column: np.ndarray) -> tuple[np.ndarray, dict[str, int]]:
    """Categories as small numbers, which compare faster than text."""
    codes, labels = pd.factorize(column)
    return codes.astype(np.int16), {label: code for code, label in enumerate(labels)}


def numpy_scan(columns: dict[str, np.ndarray]) -> Callable[..., list[int]]:
    """The float64 reference, against which the engine's neighbours are checked."""
    coded = {name: _codes(c) for name, c in columns.items() if c.dtype == object}
    gaps = {name: np.flatnonzero(np.isnan(c)) for name, c in columns.items() if name not in coded}

    def scan(job: Job, passing: np.ndarray | None = None) -> list[int]:
        distance, query = job
        total = np.zeros(len(next(iter(columns.values()))))
        for _, name, measure, (value,), weight in distance.parts(distance.schema.comparable(query)):
            if name in coded:
                codes, labels = coded[name]
                total += weight * (codes != labels[value])
            else:
                local = columns[name] - value
                np.abs(local, out=local)
                local *= weight / measure.unit
                local[gaps[name]] = weight
                total += local
        total = total.round(12) if passing is None else np.where(passing, total.round(12), np.inf)
        near = np.flatnonzero(total <= np.partition(total, 9)[9])
        return near[np.argsort(total[near], kind="stable")][:10].tolist()

    return scan


def duckdb_scan(columns: dict[str, np.ndarray]) -> Callable[[Job], list[int]]:
    database = duckdb.connect(config={"threads": 1})
    labels = {name: _codes(c) for name, c in columns.items() if c.dtype == object}
    frame = (
        pd.DataFrame(columns | {name: codes for name, (codes, _) in labels.items()})
        .rename_axis("row")
        .reset_index()
    )
    database.register("frame", frame)
    database.execute("CREATE TABLE cases AS SELECT * FROM frame")

    def scan(job: Job) -> list[int]:
        distance, query = job
        terms, values = [], []
        for _, name, measure, (value,), weight in distance.parts(distance.schema.comparable(query)):
            local = (
                f'("{name}" != ?)::DOUBLE'
                if measure.unit is None
                else f'abs("{name}" - ?) / {measure.unit!r}::DOUBLE'
            )
            terms.append(f"{weight!r}::DOUBLE * coalesce({local}, 1)")
            values.append(labels[name][1][value] if name in labels else value)
        order = f"round({' + '.join(terms)}, 12), row"
        return [
            row
            for (row,) in database.execute(
                f"SELECT row FROM cases ORDER BY {order} LIMIT 10", values
            ).fetchall()
        ]

    return scan


_CBRKIT = """
import json, statistics, sys, time
import cbrkit
cases, queries, spans = json.load(open(sys.argv[1]))
measures = {
    name: cbrkit.sim.numbers.linear(max=span) if span else cbrkit.sim.generic.equality()
    for name, span in spans.items()
}
similarity = cbrkit.sim.attribute_value(measures, aggregator=cbrkit.sim.aggregator("fmean"))
retriever = cbrkit.retrieval.dropout(cbrkit.retrieval.build(similarity), limit=10)
cases, spent, rankings = dict(enumerate(cases)), [], []
for query in queries:
    began = time.perf_counter()
    rankings.append(list(cbrkit.retrieval.apply_query(cases, query, retriever).ranking))
    spent.append(time.perf_counter() - began)
print(json.dumps([statistics.median(spent), rankings]))
"""


def cbrkit_run(
    table: pd.DataFrame, queries: Sequence[dict]
) -> tuple[float, list[list[int]]] | None:
    """Its median seconds and its hits, with range scales. None without a Python 3.13 for it."""
    python = os.environ.get("CBRKIT_PYTHON") or shutil.which("python3.13")
    if not python or subprocess.run([python, "-V"], capture_output=True).returncode:
        return None
    spans = {n: float(c.max() - c.min()) if c.dtype.kind in "if" else 0 for n, c in table.items()}
    with tempfile.TemporaryDirectory() as folder:
        given = Path(folder, "given.json")
        given.write_text(json.dumps([table.to_dict("records"), queries, spans]))
        uv = [
            sys.executable,
            "-m",
            "uv",
            "run",
            "--native-tls",
            "--quiet",
            "--no-project",
            "--isolated",
        ]
        command = [*uv, "--python", python, "--with", "cbrkit", "python", "-c", _CBRKIT, given]
        seconds, rankings = json.loads(subprocess.check_output(command, cwd=folder))
    return seconds, rankings
