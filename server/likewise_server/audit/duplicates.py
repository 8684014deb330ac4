"""Finds groups of duplicates by single linkage, without computing a matrix of all pairs."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from likewise_server.audit.neighbourhoods import Nearest, Neighbourhoods
from likewise_server.kernels.arrays import Bools, Ints
from likewise_server.reuse.methods import is_numeric
from likewise_server.runtime.pacing import paced

_K = 16


class Group(NamedTuple):
    ids: list[str]  # The cases' ids, from oldest to newest.
    disagrees: bool


def duplicates(near: Neighbourhoods, radius: float) -> list[Group]:
    """The groups of cases that are linked by distances of at most `radius`.

    Groups that disagree on the solution come first, and for a numeric solution the widest
    disagreement leads. After that, larger groups come first.
    """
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
    """Links each case to its hits within the radius, and finds the connected groups.

    A case is linked to a hit only if the case has a value wherever the hit has one. Otherwise a
    case with hardly any values, which is near many cases, would join them all into one group.
    """

    def __init__(self, near: Neighbourhoods, radius: float) -> None:
        self._near, self._radius = near, radius
        self._has = np.packbits(near.has, axis=1)
        self._labels = np.arange(len(near.has))
        # Links that are not yet merged into `_labels`. Each array has two rows, with a column for
        # each pair.
        self._pending: list[Ints] = []
        self._pending_count = 0

    def labels(self) -> Ints:
        """For each position, a label that exactly the cases of its group share."""
        originals = self._join_copies()
        findable = self._near.cases.marked(originals)
        asking = self._join_to_nearest(self._near.of(originals, _K, self._radius, findable))
        # A case that got all k hits may have more neighbours, so it searches again outside its own
        # group. Each round at least halves the number of groups that still find some.
        while len(asking):
            asking = self._join_to_nearest(self._outside_their_groups(asking, findable))
        return self._labels

    def _join_copies(self) -> Ints:
        """Groups exact copies, and returns one case of each group, so that the copies need one
        search.
        """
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
        """Links the cases to their hits.

        Returns the cases that got all k hits, and so may have more.
        """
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
        # Imported here, because importing SciPy would slow every start.
        from scipy.sparse import coo_array, csgraph

        if self._pending_count:
            pairs, size = self._labels[np.hstack(self._pending)], len(self._labels)
            graph = coo_array((np.ones(pairs.shape[1], np.bool_), tuple(pairs)), (size, size))
            self._labels = csgraph.connected_components(graph, directed=False)[1][self._labels]
        self._pending, self._pending_count = [], 0
