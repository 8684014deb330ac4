"""Embeddings that a case base keeps, found by the digest of their text."""

import threading
from collections import defaultdict
from collections.abc import Iterable, Sequence
from hashlib import blake2b
from typing import Any
from weakref import WeakSet

import numpy as np

from likewise_server.cases.strings import Strings
from likewise_server.embeddings.recipes import Recipe
from likewise_server.kernels.arrays import Bools, Singles

DIGEST_BYTES = 16
_GROWTH = 4  # each run of a case base is so many times as long as the next, so there are few

_runs: defaultdict[Recipe, WeakSet["Run"]] = defaultdict(WeakSet)
_listing = threading.Lock()

obstacles: dict[Recipe, str] = {}  # why no more can be made or stored, until they can


class Run:
    """Some texts' embeddings. For as long as anything holds it, `everywhere` lists it.

    So a measure, which sees only texts, finds them: in the server and in the trainer.
    """

    def __init__(self, recipe: Recipe, digests: bytes, vectors: Singles) -> None:
        self.recipe, self.vectors = recipe, vectors
        self.digests = Strings(digests, DIGEST_BYTES * np.arange(len(vectors) + 1))
        with _listing:
            _runs[recipe].add(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return Run, (self.recipe, self.digests.data, self.vectors)

    def __len__(self) -> int:
        return len(self.vectors)


def everywhere(recipe: Recipe) -> list[Run]:
    with _listing:
        return [*_runs.get(recipe, ())]


def appended(runs: Sequence[Run], new: Run) -> tuple[Run, ...]:
    earlier = [*runs]
    while earlier and len(earlier[-1]) < _GROWTH * len(new):
        last = earlier.pop()
        vectors = np.concatenate([last.vectors, new.vectors])
        new = Run(new.recipe, last.digests.data + new.digests.data, vectors)
    return (*earlier, new)


def digest(text: bytes) -> bytes:
    return blake2b(text, digest_size=DIGEST_BYTES).digest()


def digests_of(pool: Strings) -> Strings:
    """Of its texts, as they are compared."""
    return pool.derived.get(
        "text digests", lambda: Strings.of([*map(digest, (pool.recomposed or pool).items())])
    )


def has(runs: Iterable[Run], digests: Strings) -> Bools:
    found = np.zeros(len(digests), np.bool_)
    for run in runs:
        found |= run.digests.find_all(digests) >= 0
    return found


def gather(runs: Sequence[Run], digests: Strings) -> tuple[Bools, Singles]:
    """Which of the texts the runs have, and a row for each text: zeros for those they lack."""
    found, runs = np.zeros(len(digests), np.bool_), [run for run in runs if len(run)]
    vectors = np.zeros((len(digests), runs[0].vectors.shape[1] if runs else 0), np.float32)
    for run in runs:
        rows = run.digests.find_all(digests)
        new = np.flatnonzero((rows >= 0) & ~found)
        vectors[new], found[new] = run.vectors[rows[new]], True
    return found, vectors
