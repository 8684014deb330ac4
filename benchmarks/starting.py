"""From `likewise serve` to the first answer: after an install, and at any later start."""

import os
import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import likewise
from benchmarks.report import Row, duration
from benchmarks.tables import diamonds
from likewise._server_process import ServerProcess

_LATER_STARTS = 7


def run() -> Iterator[Row]:
    with TemporaryDirectory() as folder:
        diamonds().to_csv(file := Path(folder, "diamonds.csv"), index=False)
        cache = Path(folder, "kernels")
        first = _timed(cache, lambda client: client["diamonds"].retrieve(like=1), str(file))
        yield Row("the first start, to a query's hits in a CSV of 53,940", duration(first), "", "")
        later = statistics.median(_timed(cache, likewise.Client.list) for _ in range(_LATER_STARTS))
        yield Row("a later start with no cases, to the first answer", duration(later), "", "")


def _timed(cache: Path, ask: Callable[[likewise.Client], object], *files: str) -> float:
    settings = {"NUMBA_CACHE_DIR": str(cache), "PYTHONDONTWRITEBYTECODE": ""}
    with patch.dict(os.environ, settings), TemporaryDirectory() as folder:
        began = time.perf_counter()
        server = ServerProcess(Path(folder, "data"), Path(folder, "log"), files)
        try:
            with likewise.connect(server.address) as client:
                ask(client)
            return time.perf_counter() - began
        finally:
            server.stop()
