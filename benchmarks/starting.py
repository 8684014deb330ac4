"""From `likewise serve` to the first answer: after an install, and at any later start.

The peer is the checkout that PEER_CHECKOUT names, such as one of the last release.
"""

import os
import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import likewise
from benchmarks.report import Row, duration, within
from benchmarks.tables import diamonds
from likewise._server_process import ServerProcess

_LATER_STARTS = 7


def run() -> Iterator[Row]:
    checkouts = [Path(__file__).parents[1], *map(Path, filter(None, [os.getenv("PEER_CHECKOUT")]))]
    with TemporaryDirectory() as folder:
        for count in (1000, 53_940):
            diamonds()[:count].to_csv(file := Path(folder, "diamonds.csv"), index=False)
            caches = {each: Path(folder, f"{count}-{n}") for n, each in enumerate(checkouts)}
            first = [_timed(*each, _query, str(file)) for each in caches.items()]
            yield _row(f"the first start, to a query's hits in a CSV of {count:,}", first, 1 / 3)
        turns = [
            [_timed(*each, likewise.Client.list) for each in caches.items()]
            for _ in range(_LATER_STARTS)
        ]
        later = [*map(statistics.median, zip(*turns, strict=True))]
        yield _row("a later start with no cases, to the first answer", later, 1 / 2)


def _query(client: likewise.Client) -> None:
    client["diamonds"].retrieve(like=1)


def _timed(
    checkout: Path, cache: Path, ask: Callable[[likewise.Client], object], *files: str
) -> float:
    settings = {
        "NUMBA_CACHE_DIR": str(cache),
        "PYTHONPATH": os.pathsep.join(str(checkout / part) for part in ("client", "server")),
        "PYTHONDONTWRITEBYTECODE": "",
    }
    with patch.dict(os.environ, settings), TemporaryDirectory() as folder:
        began = time.perf_counter()
        server = ServerProcess(Path(folder, "data"), Path(folder, "log"), files)
        try:
            with likewise.connect(server.address) as client:
                ask(client)
            return time.perf_counter() - began
        finally:
            server.stop()


def _row(work: str, seconds: list[float], target: float) -> Row:
    if seconds[1:]:
        return within(work, seconds[0], "PEER_CHECKOUT", seconds[1], round(target, 2))
    return Row(work, duration(seconds[0]), "set PEER_CHECKOUT", "not run")
