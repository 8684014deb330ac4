"""Groups of cases that are joined by short distances: single linkage, with no matrix of pairs."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from likewise_server.audit.neighbourhoods import Nearest, Neighbourhoods
from likewise_server.kernels.arrays import Bools, Ints
from likewise_server.reuse.methods import is_numeric
from likewise_server.runtime.pacing import paced

_K = 16


class Group(NamedTuple):
    ids: list[str]  # the oldest first
    disagrees: bool


def duplicates(near: Neighbourhoods, radius: float) -> list[Group]:
    """Those that disagree on the solution first, by how far if it is a number; then the largest."""
    cases, labels = near.cases, _Linkage(near, radius).labels()
    shared = np.bincount(labels[near.positions], minlength=len(labels))[labels] > 1
    members = cases.oldest_first(near.positions[shared[near.positions]])
    if not len(members):
        return []
    ids, keys = cases.select(members).ids(), near.solution_keys[members].tolist()
    has_numbers = near.distance.schema.solution and is_numeric(near.distance)
    numbers = (near.solutions[members] if has_numbers else np.zeros(len(members))).tolist()
    groups: dict[int, list[int]] = {}
    for place, label in enumerate(paced(labels[members].tolist())):
        groups.setdefault(label, []).append(place)
    found = []
    for places in paced(groups.values()):
        solved = [place for place in places if keys[place]]
        disagrees, own = len({keys[p] for p in solved}) > 1, [numbers[p] for p in solved] or [0]
        rank = not disagrees, min(own) - max(own), -len(places)
        found.append((rank, Group([ids[place] for place in places], disagrees)))
    return [group for _, group in sorted(found, key=lambda ranked: ranked[0])]


class _Linkage:
    """A case is joined to a hit within the radius, if it has a value wherever the hit has one.

    Otherwise a case with hardly any values, which is near many, would join them all.
    """

    def __init__(self, near: Neighbourhoods, radius: float) -> None:
        self._near, self._radius = near, radius
        self._has = np.packbits(near.has, axis=1)
        self._labels = np.arange(len(near.has))
        self._pending: list[Ints] = []  # pairs to join, as [2, pair]
        self._pending_count = 0

    def labels(self) -> Ints:
        """For each position, a number that only its group has."""
        originals = self._join_copies()
        findable = self._near.cases.marked(originals)
        asking = self._join_to_nearest(self._near.of(originals, _K, self._radius, findable))
        # A case with k hits may have more. Outside its group, each round halves such groups.
        while len(asking):
            asking = self._join_to_nearest(self._outside_their_groups(asking, findable))
        return self._labels

    def _join_copies(self) -> Ints:
        """Gives one case of each set of copies, so that a thousand cost one search."""
        positions = self._near.positions
        hashes = self._near.cases.fingerprints(self._near.attributes)[positions]
        _, firsts, sets = np.unique(hashes, return_index=True, return_inverse=True)
        self._labels[positions] = positions[firsts][sets]
        return np.sort(positions[firsts])

    def _outside_their_groups(self, asking: Ints, findable: Bools) -> Iterator[Nearest]:
        labels, has = self._labels, self._has
        kinds = np.unique(
            np.column_stack([labels[asking], has[asking]]), axis=0, return_inverse=True
        )[1]
        order = np.argsort(kinds.ravel(), kind="stable")
        for alike in np.split(asking[order], np.bincount(kinds.ravel()).cumsum()[:-1]):
            among = findable & (labels != labels[alike[0]]) & ~(has & ~has[alike[0]]).any(axis=1)
            if among.any():
                yield from self._near.of(alike, _K, self._radius, among)

    def _join_to_nearest(self, searches: Iterator[Nearest]) -> Ints:
        """Gives the cases that had as many hits as were asked for."""
        full = [np.zeros(0, np.int64)]
        for cases, positions, _ in searches:
            full.append(cases[positions[:, -1] >= 0])
            joins = (positions >= 0) & ~(self._has[positions] & ~self._has[cases, None]).any(axis=2)
            self._pending.append(np.array([cases[joins.nonzero()[0]], positions[joins]]))
            self._pending_count += int(joins.sum())
            if self._pending_count > len(self._labels):
                self._join_pending()
        self._join_pending()
        return np.concatenate(full)

    def _join_pending(self) -> None:
        from scipy.sparse import coo_array, csgraph  # here, as it would slow every start

        if self._pending_count:
            pairs, size = self._labels[np.hstack(self._pending)], len(self._labels)
            graph = coo_array((np.ones(pairs.shape[1], np.bool_), tuple(pairs)), (size, size))
            self._labels = csgraph.connected_components(graph, directed=False)[1][self._labels]
        self._pending, self._pending_count = [], 0
