"""A case base that takes most of a machine with 24 GB, so it runs only when named. Linux only."""

import re
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.report import Row, duration, medians
from benchmarks.scaling import columns_of, running, settle, settled_bytes
from benchmarks.tables import noise

_BATCHES, _BATCH_CASES = 5, 5_000_000


def run() -> Iterator[Row]:
    count, queries = _BATCHES * _BATCH_CASES, noise(25, seed=_BATCHES).to_dict("records")
    with tempfile.TemporaryDirectory() as folder:
        with running(Path(folder, "data")) as (client, process, _):
            idle, began = settled_bytes(process), time.perf_counter()
            cases = client.create("largest")
            for seed in range(_BATCHES):
                cases.upsert(columns_of(noise(_BATCH_CASES, seed=seed)))
            importing = time.perf_counter() - began
            settle(process)
            status = Path(f"/proc/{process.pid}/status").read_text()
            peak = int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024 - idle
        with running(Path(folder, "data")) as (client, process, restart):
            (query,) = medians((client["largest"].retrieve, queries))
            resting = process.memory_info().rss - idle
    size = f"{count // 10**6}M x 16"
    for work, seconds in (("import", importing), ("restart to ready", restart), ("a query", query)):
        yield Row(f"{size}, {work}", duration(seconds), "", "")
    for when, used in (("after the restart", resting), ("at its peak", peak)):
        figure = f"{used / 1e9:.1f} GB, {used / count:.0f} bytes a case"
        yield Row(f"{size}, memory above an idle server {when}", figure, "", "")
