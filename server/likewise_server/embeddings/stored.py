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
# Runs are merged until each is at least this many times as long as the next, so that they stay few.
_GROWTH = 4

_runs: defaultdict[Recipe, WeakSet["Run"]] = defaultdict(WeakSet)
_listing = threading.Lock()

# For each recipe whose embeddings cannot be made or stored at present, the reason.
obstacles: dict[Recipe, str] = {}


class Run:
    """A batch of embeddings, with the digests of their texts.

    `everywhere` lists each run for as long as any object refers to it. That is how a measure, which
    is given only texts, finds their embeddings in both the server and the trainer's process.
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
    """The digest of each of a pool's texts, in its composed form."""
    return pool.derived.get(
        "text digests", lambda: Strings.of([*map(digest, (pool.recomposed or pool).items())])
    )


def has(runs: Iterable[Run], digests: Strings) -> Bools:
    found = np.zeros(len(digests), np.bool_)
    for run in runs:
        found |= run.digests.find_all(digests) >= 0
    return found


def gather(runs: Sequence[Run], digests: Strings) -> tuple[Bools, Singles]:
    """Looks texts up by digest.

    Returns which were found, and their vectors with zeros for the others.
    """
    found, runs = np.zeros(len(digests), np.bool_), [run for run in runs if len(run)]
    vectors = np.zeros((len(digests), runs[0].vectors.shape[1] if runs else 0), np.float32)
    for run in runs:
        rows = run.digests.find_all(digests)
        new = np.flatnonzero((rows >= 0) & ~found)
        vectors[new], found[new] = run.vectors[rows[new]], True
    return found, vectors
