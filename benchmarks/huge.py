"""Ten million cases of uniform noise. It needs about 10 GB, so it runs only when named."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.report import Row, duration, medians, times
from benchmarks.scaling import columns_of, running, settle, settled_bytes
from benchmarks.tables import noise


def run() -> Iterator[Row]:
    table, queries = columns_of(noise(10_000_000)), noise(25, seed=1).to_dict("records")
    with tempfile.TemporaryDirectory() as folder:
        with running(Path(folder, "data")) as (client, process, _):
            idle = settled_bytes(process)
            (importing,) = times(lambda name: client.create(name, table), ["huge"])
            settle(process)
        with running(Path(folder, "data")) as (client, process, restart):
            (query,) = medians((client["huge"].retrieve, queries))
            memory = process.memory_info().rss - idle
    for work, seconds in (("import", importing), ("restart to ready", restart), ("a query", query)):
        yield Row(f"10M x 16, {work}", duration(seconds), "", "")
    yield Row("10M x 16, memory above an idle server", f"{memory / 1e9:.1f} GB", "", "")
