"""From `likewise serve FILE` to the first answer, beside pandas.read_csv, and how that grows."""

import json
import statistics
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.report import Row, duration, times, within
from likewise_server.files.reading import read_table

ROWS = 1_000_000
ROUNDS = 3


def run(rows: int = ROWS) -> Iterator[Row]:
    with TemporaryDirectory() as folder:
        tiny, tenth, whole = (_write(Path(folder), count) for count in (100, rows // 10, rows))
        _serve(tenth)  # compiles the kernels, if this is their first run
        samples = []
        for _ in range(ROUNDS):
            alone = times(pd.read_csv, [whole]) + times(read_table, [whole])
            samples.append([*alone, *_serve(tiny), *_serve(tenth), *_serve(whole)])
    pandas, reading, *served = map(statistics.median, zip(*samples, strict=True))
    size = f"{rows:,} x 16"
    yield within(f"serve a CSV of {size}, to the first answer", served[4], "read_csv", pandas, 10)
    peer = f"read_csv: {duration(pandas)}"
    yield Row("of that, reading and typing", duration(reading), peer, f"{reading / pandas:.2f}x")
    for what, spell, (start, small, large) in (
        ("time", duration, served[0::2]),
        ("peak memory", lambda size: f"{size / 1e6:,.0f} MB", served[1::2]),
    ):
        growth = (large - start) / (small - start)
        yield Row(
            f"{what} for {size}, above the {spell(start)} of 100 rows",
            spell(large - start),
            f"a tenth of the rows: {spell(small - start)}",
            f"{growth:.1f}x",
            "about 10x (at most 12x)",
            0 < growth <= 12,
        )


def _write(folder: Path, rows: int) -> Path:
    """An id, four columns each of short and long fractions and whole numbers, three categories."""
    random = np.random.default_rng(0)
    columns = {"id": np.arange(rows)}
    for number in range(4):
        columns[f"short{number}"] = random.normal(100, 30, rows).round(2)
        columns[f"long{number}"] = random.random(rows)
        columns[f"whole{number}"] = random.integers(0, 10_000, rows)
    for count in (5, 50, 500):
        columns[f"kind{count}"] = random.choice([f"kind {n}x" for n in range(count)], rows)
    path = folder / f"rows{rows}.csv"
    pd.DataFrame(columns).to_csv(path, index=False)
    return path


def _serve(path: Path) -> tuple[float, float]:
    """The seconds and the peak bytes, from a small process: a child inherits its parent's peak."""
    command = [sys.executable, "-c", _MEASURE, str(path)]
    seconds, peak = json.loads(subprocess.check_output(command))
    return seconds, peak * (1 if sys.platform == "darwin" else 1024)


_MEASURE = """
import json, pathlib, resource, subprocess, sys, tempfile, time
import likewise

path = pathlib.Path(sys.argv[1])
with tempfile.TemporaryDirectory() as data:
    serve = [sys.executable, "-m", "likewise_server", "serve", path, "--data", data, "--json"]
    started = time.perf_counter()
    with subprocess.Popen(
        [*serve, "--port=0", "--http-port=0"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as server:
        try:
            with likewise.connect(json.loads(server.stdout.readline())["address"]) as client:
                client[path.stem].retrieve(like="0")
                seconds = time.perf_counter() - started
        finally:
            server.terminate()
print([seconds, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss])
"""
