"""A mixed load in which every answer is checked and memory must stay flat:  make soak"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

import psutil

import likewise
from likewise._server_process import ServerProcess
from support.workload import SCHEMA, Workload


def main(minutes):
    with tempfile.TemporaryDirectory() as folder:
        server = ServerProcess(Path(folder, "data"), Path(folder, "log"))
        try:
            samples = soak(server, minutes)
        finally:
            server.stop()
        assert '"error"' not in server.log.read_text()
    # The first fifth is for caches and pools to fill.
    early, late = (
        statistics.median(samples[n * len(samples) // 5 :][: len(samples) // 5]) for n in (1, 4)
    )
    print(f"{len(samples):,} steps; memory {early / 1e6:.0f} MB early and {late / 1e6:.0f} MB late")
    assert late < 1.1 * early


def soak(server, minutes):
    base, work = likewise.connect(server.address).create("work", schema=SCHEMA), Workload(seed=0)
    process, end, samples = psutil.Process(server.process.pid), time.monotonic() + 60 * minutes, []
    while time.monotonic() < end:
        work.step(base)
        work.check_a_query(base)
        if len(samples) % 100 == 99:
            work.check(base)
            base.ask()
        samples.append(process.memory_info().rss)
    return samples


if __name__ == "__main__":
    main(float(sys.argv[1]) if sys.argv[1:] else 10)
