"""Searches with costly measures, which are those that have no term in the kernel.

The kernel counts each costly measure as 0, so its results are lower bounds. A costly measure is
then computed only for the cases whose bound leaves them a chance to be hits. An inverted index or
an HNSW graph gives a better bound than 0: its best matches are scored first, and every other case
is no nearer than the last of those.
"""

from typing import Any

import numpy as np

from likewise_server.kernels.arrays import Floats, Ints
from likewise_server.measures import terms as kinds
from likewise_server.measures.measure import Prepared
from likewise_server.measures.targets import Point
from likewise_server.measures.terms import Term
from likewise_server.measures.text import OnWords
from likewise_server.measures.tokens import OnTokens
from likewise_server.measures.vectors import OnVectors
from likewise_server.models.distance import Part
from likewise_server.models.forms import combine
from likewise_server.search import merge
from likewise_server.search.executors.probe import Found, Probe
from likewise_server.search.index import kernel
from likewise_server.search.index.matches import Holders, best_matches
from likewise_server.search.index.terms import each_keeps_to, packed

_FIRST_TRIES = 32
# If more than this share of the cases keep a chance, one pass over all values is quicker.
_BULK_SHARE = 1 / 16
# The same share for measures on tokens, where that pass reads only an inverted index.
_POSTINGS_SHARE = 1 / 64
_GRAPH_BREADTH = 64
_POSTINGS_BREADTH = 200


class Refinement:
    def __init__(self, probe: Probe, terms: list[Term | None], k: int, radius: float) -> None:
        self._probe, self._k, self._radius = probe, k, radius
        self._table = probe.segment.table
        self._costly = [place for place, term in enumerate(terms) if term is None]
        self._terms = [
            term or self._flat(p, 0.0) for term, p in zip(terms, probe.parts, strict=True)
        ]
        self._scored = np.zeros(len(self._table), np.bool_)
        self._best: Found = np.zeros(0), np.zeros(0, np.int64)

    def run(self, exact: bool) -> Found:
        count, first_tries = len(self._table), max(_FIRST_TRIES, 2 * self._k)
        share = _POSTINGS_SHARE if self._on_tokens() else _BULK_SHARE
        seeded = self._seed_from_postings()
        seeded |= not exact and self._seed_from_graphs()
        # With no other measure and no filter, nothing could rule a case out.
        is_filtered = len(self._probe.allowed) or len(self._probe.rules.terms)
        if seeded or len(self._costly) < len(self._terms) or is_filtered:
            if self._settled_by(first_tries):
                return self._best
            limit = int(count * share) + first_tries
            lower_bounds, rows = self._probe.least_bounds(self._terms, limit, self._radius)
            if len(rows) < limit:
                self._score_while_promising(lower_bounds, rows)
                return self._best
        self._tabulate()
        if not self._costly:
            return self._probe.by_kernel(self._terms, self._k, self._radius)
        if not self._settled_by(first_tries):
            self._settled_by(count + 1)
        return self._best

    def _settled_by(self, limit: int) -> bool:
        """Scores up to `limit` cases with the least bounds. True if no other case can be a hit."""
        lower_bounds, rows = self._probe.least_bounds(self._terms, limit, self._radius)
        self._score_while_promising(lower_bounds, rows)
        if len(rows) < limit or lower_bounds[-1] > self._radius:
            return True
        created, (_, best) = self._probe.segment.created, self._best
        is_tied = len(best) == self._k and lower_bounds[-1] == self._radius
        return bool(is_tied and created[rows[-1]] >= created[best[-1]])

    def _score_while_promising(self, lower_bounds: Floats, rows: Ints) -> None:
        fresh = ~self._scored[rows]
        lower_bounds, rows = lower_bounds[fresh], rows[fresh]
        slow = not all(self._probe.parts[place].measure.tabulated_up_to for place in self._costly)
        start, size = 0, self._k if slow else max(256, self._k)
        while start < (
            end := min(start + size, int(lower_bounds.searchsorted(self._radius, "right")))
        ):
            self._score(rows[start:end])
            start, size = end, size + size // 2 + 1

    def _score(self, rows: Ints) -> None:
        probe = self._probe
        records, parameters = packed(probe.parts, self._terms)
        local = kernel.local_matrix(probe.segment.rows, rows, records, parameters)
        for place in self._costly:
            _, _, measure, target, _ = probe.parts[place]
            columns = [self._table.column(name).at(rows) for name in measure.attributes]
            local[place] = target.distances(measure, probe.schema, columns)
        distances = np.empty(len(rows))
        combine(probe.form, records, local, distances)
        self._scored[rows] = True
        within = distances <= self._radius
        within &= merge.come_after(probe.after, distances, probe.segment.created[rows])
        distances = np.concatenate([self._best[0], distances[within]])
        rows = np.concatenate([self._best[1], rows[within]])
        order = np.lexsort((probe.segment.created[rows], distances))[: self._k]
        self._best = distances[order], rows[order]
        if len(order) == self._k:
            self._radius = float(self._best[0][-1])

    def _tabulate(self) -> None:
        """Computes each costly measure that allows it for all the distinct values of its column.

        For a measure on vectors, it computes lower bounds instead.
        """
        for place in self._costly[:]:
            part = self._probe.parts[place]
            measure, pool = part.measure, self._table.column(part.measure.attributes[0]).pool
            if isinstance(measure, OnVectors) and isinstance(part.target, Point):
                lower_bounds = measure.lower_bounds(part.target.value, self._prepared(measure))
                self._terms[place] = self._probe.lookup(part, lower_bounds)
            elif measure.tabulated_up_to and len(pool) and not measure.attributes[1:]:
                self._terms[place] = self._probe.lookup(part)
                self._costly.remove(place)

    def _seed_from_postings(self) -> bool:
        """Scores the cases that share a token with the query, or the best of them if many do.

        Returns whether any measure was seeded in this way.
        """
        seeded, most = False, int(len(self._table) * _POSTINGS_SHARE)
        for place, measure, query in self._on_tokens():
            prepared, breadth = self._prepared(measure), _POSTINGS_BREADTH + 2 * self._k
            if (holders := measure.holders(query, prepared, most)) is not None:
                self._seed(place, holders, 1.0)
            elif isinstance(measure, OnWords) and breadth < most:
                probe, (attribute,) = self._probe, measure.attributes
                texts = Holders.of(probe.segment, attribute, probe.revision, probe.allowed)
                rows, _, bound = best_matches(measure, query, prepared, texts, breadth, probe.rules)
                values = np.unique(self._table.column(attribute).cells[rows])
                self._seed(place, values, measure.of_scores(np.array([bound])).item())
            else:
                continue
            seeded = True
        return seeded

    def _on_tokens(self) -> list[tuple[int, OnTokens, Any]]:
        return [
            (place, part.measure, part.target.value)
            for place in self._costly
            if isinstance((part := self._probe.parts[place]).measure, OnTokens)
            and isinstance(part.target, Point)
        ]

    def _seed_from_graphs(self) -> bool:
        """Scores each HNSW graph's nearest vectors, and assumes that no other vector is nearer."""
        probe, seeded = self._probe, False
        for place in self._costly:
            part = probe.parts[place]
            measure, breadth = part.measure, max(_GRAPH_BREADTH, 2 * self._k)
            if not (isinstance(measure, OnVectors) and isinstance(part.target, Point)):
                continue
            if breadth > len(self._table) * _BULK_SHARE:
                break
            if found := measure.candidates(part.target.value, self._prepared(measure), breadth):
                self._seed(place, *found)
                seeded = True
        return seeded

    def _seed(self, place: int, values: Ints, lower_bound: float) -> None:
        """Scores the cases that have these pooled values for the measure of the part at `place`.

        Every other case gets `lower_bound` as its bound for that measure.
        """
        probe, part = self._probe, self._probe.parts[place]
        rows = self._table.rows_with(part.measure.attributes[0], values)
        keep = probe.segment.deleted_at[rows] > probe.revision
        keep &= probe.allowed[rows] if len(probe.allowed) else True
        if len(probe.rules.terms):
            keep &= each_keeps_to(probe.segment.rows, rows, probe.rules)
        if len(rows := rows[keep & ~self._scored[rows]]):
            self._score(rows)
        self._terms[place] = self._flat(part, lower_bound)

    def _prepared(self, measure: Prepared) -> Any:
        (attribute,) = measure.attributes
        unpack: Any = self._probe.schema.types[attribute].unpack
        return measure.prepared(self._table.column(attribute).pool, unpack)

    def _flat(self, part: Part, lower_bound: float) -> Term:
        return Term(kinds.FLAT, self._table.slots[part.measure.attributes[0]], lower_bound)
