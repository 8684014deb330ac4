"""Calls that are within every limit, and yet ask much of a server."""

import time
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from typing import NamedTuple

import numpy as np

import likewise
from benchmarks.tables import noise

Again = Callable[[], object]
Prepare = Callable[[likewise.Client], Again]


class Burden(NamedTuple):
    prepare: Prepare  # makes its case bases, and gives the call to repeat
    memory: str


BURDENS: dict[str, Burden] = {}
_random = np.random.default_rng(0)


def burden(name: str, memory: str = "8G") -> Callable[[Prepare], None]:
    return lambda prepare: BURDENS.update({name: Burden(prepare, memory)})


def _series(cases: int, points: int) -> list[dict[str, list[float]]]:
    return [{"curve": row.tolist()} for row in _random.normal(size=(cases, points))]


def _texts(cases: int, words: int) -> list[str]:
    return [" ".join(f"w{n}" for n in _random.integers(30_000, size=words)) for _ in range(cases)]


_SERIES = {"attributes": {"curve": "series"}}
_SCALED_SERIES = _SERIES | {"measures": {"curve": {"kind": "dtw", "scale": 1000}}}


@burden("comparisons of learners that time out")
def _comparisons(client: likewise.Client) -> Again:
    cases = client.create("other", noise(2000, 6).assign(y=np.arange(2000.0)), {"solution": "y"})
    return lambda: cases.compare_learners(timeout=0.05)


@burden("Levenshtein on 100,000 characters")
def _levenshtein(client: likewise.Client) -> Again:
    query, *texts = (text[:100_000] for text in _texts(41, 16_000))
    cases = client.create("other", {"text": texts}, {"measures": {"text": "levenshtein"}})
    return lambda: cases.retrieve({"text": query}, timeout=0.5)


@burden("fits of 30 series of 3,000 points")
def _fits(client: likewise.Client) -> Again:
    rows, numbers = _series(30, 3000), count()
    return lambda: client.create(f"other-{next(numbers)}", rows, _SERIES)


@burden("100 picks on such series")
def _picks(client: likewise.Client) -> Again:
    cases = client.create("other", _series(30, 3000), _SCALED_SERIES)
    drawn = [(_random.permutation(30)[:11] + 1).tolist() for _ in range(100)]
    cases.feedback([likewise.Pick(ids[0], chosen=ids[-1], shown=ids[1:]) for ids in drawn])
    return lambda: time.sleep(1)


@burden("batches of 40,000 queries")
def _batches(client: likewise.Client) -> Again:
    cases, queries = client.create("other", noise(100_000)), noise(40_000, seed=1)
    return lambda: cases.retrieve_many(queries, fields=[], timeout=600)


@burden("feedback on 1,000 profiles")
def _profiles(client: likewise.Client) -> Again:
    cases, numbers = client.create("other", noise(1000, 8)), count()
    return lambda: cases.profile(f"p{next(numbers) % 1000}").feedback([likewise.Triplet(1, 2, 3)])


@burden("10,000 queries on cases of 20 KB", memory="600M")
def _large_replies(client: likewise.Client) -> Again:
    rows = [{"x": n, "blob": f"{n:04}" * 5000} for n in range(1000)]
    cases = client.create("other", rows, {"ignore": ["blob"]})
    return lambda: cases.retrieve_many({"x": _random.uniform(0, 1000, 10_000)})


@burden("clusters of 1,000 x 500", memory="600M")
def _clusters(client: likewise.Client) -> Again:
    cases = client.create("other", noise(1000, 500))
    return lambda: cases.cluster(5)


@burden("refits of 3 MB of text")
def _refits(client: likewise.Client) -> Again:
    cases = client.create("other", {"text": _texts(1000, 450)}, {"attributes": {"text": "text"}})
    return lambda: (cases.upsert({"text": _texts(1, 5)}), cases.refit(), cases.retrieve(like=1))


@burden("writes of a series of 600,000 points")
def _long_series(client: likewise.Client) -> Again:
    cases, rows = client.create("other", _series(30, 100), _SERIES), _series(1, 600_000)

    def refused() -> None:
        with suppress(likewise.InvalidArgument):
            cases.upsert(rows)

    return refused


@burden("imports of 500,000 x 16")
def _imports(client: likewise.Client) -> Again:
    table = noise(500_000)
    return lambda: (client.create("other", table), client.drop("other"))


@burden("2,673 case bases")
def _tenants(client: likewise.Client) -> Again:
    for number in range(2673):
        client.create(f"other-{number}", {"x": [1, 2]})
    return lambda: (client[f"other-{_random.integers(2673)}"].upsert({"x": [3]}), time.sleep(0.02))
