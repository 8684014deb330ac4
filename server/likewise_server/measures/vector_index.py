"""A pool's vectors: faiss rules cases out in float32, and those left are scored in float64."""

import threading
from functools import cached_property
from typing import Any

import numpy as np

from likewise_server.kernels.arrays import Floats, Ints, Singles, compiled, compiled_sum

COSINE, EUCLIDEAN, MANHATTAN = range(3)

_FEWEST_FOR_GRAPH = 2000  # With fewer vectors, a scan is as quick as an HNSW graph.
_LINKS = 16
_BUILD_BREADTH = 64
# Only one graph is built at a time, so that a core stays free for queries.
_building = threading.Lock()


class Vectors:
    """A pool's vectors, which never change. Their faiss indexes are built on first use."""

    def __init__(self, values: Floats, metric: int) -> None:
        self.values, self._metric = values, metric
        # A pool's own arrays are read-only, and numba would compile the kernels again for writable
        # arrays.
        self.values.flags.writeable = False
        self._graph: Any = None
        self._requested = threading.Lock()

    @property
    def nbytes(self) -> int:
        """The bytes that this object takes.

        Values that are a view of the pool's bytes do not count.
        """
        singles = self.values.nbytes // 2
        own = self.values.nbytes * self.values.flags.owndata + singles * ("_singles" in vars(self))
        return own + (singles + 8 * _LINKS * len(self.values)) * (self._graph is not None)

    def exact(self, query: Floats, places: Ints) -> Floats:
        return _distances(self.values, np.array(query), places, self._metric)

    def all_from(self, queries: Floats) -> Floats:
        """All distances as a matrix [query, vector].

        One matrix product computes them, which is less exact than `exact` but good enough for
        learning.
        """
        if self._metric == COSINE:
            return np.maximum(1 - of_unit_length(queries) @ of_unit_length(self.values).T, 0)
        if self._metric == MANHATTAN:
            return self._one_by_one(queries)
        queries, values = (each - self.values.mean(axis=0) for each in (queries, self.values))
        squares = (queries**2).sum(axis=1)[:, None] + (values**2).sum(axis=1)
        return np.sqrt(np.maximum(squares - 2 * queries @ values.T, 0))  # type: ignore[no-any-return]

    def _one_by_one(self, queries: Floats) -> Floats:
        places = np.arange(len(self.values))
        return np.reshape([self.exact(query, places) for query in queries], (-1, len(places)))

    def lower_bounds(self, query: Floats) -> Floats:
        """A lower bound on the distance to every vector, from one pass of faiss."""
        import faiss

        count, length = self.values.shape
        if self._metric == COSINE and not query @ query:
            return np.zeros(count)
        shrunk, scores = self._shrunk(query[None])[0], np.empty(count, np.float32)
        scan = {
            COSINE: faiss.fvec_inner_products_ny,
            EUCLIDEAN: faiss.fvec_L2sqr_ny,
            MANHATTAN: lambda out, q, rows, *_: faiss.pairwise_extra_distances(
                length, 1, q, count, rows, faiss.METRIC_L1, 0, out
            ),
        }[self._metric]
        scan(*map(faiss.swig_ptr, (scores, shrunk, self._singles)), length, count)
        rough = self._as_distances(scores)
        # Subtract a margin for rounding. Each float32 operation errs by at most 2^-24 of its
        # operands' size.
        size = 1.0 if self._metric == COSINE else float(np.abs(shrunk).sum()) * self._size
        lower_bounds = rough - (length + 8) * 2.0**-22 * (rough + size) - 1e-18 * self._size
        return np.maximum(np.nan_to_num(lower_bounds, posinf=0.0), 0)  # type: ignore[no-any-return]

    def candidates(self, query: Floats, count: int) -> tuple[Ints, float] | None:
        """The positions of about the `count` nearest vectors, and the distance of the farthest of
        them.

        Returns None while there is no HNSW graph. The first call starts building one, if there are
        enough vectors.
        """
        if self._graph is None:
            if len(self.values) >= _FEWEST_FOR_GRAPH and self._requested.acquire(blocking=False):
                threading.Thread(target=self.build_graph, name="hnsw", daemon=True).start()
            return None
        import faiss

        breadth = faiss.SearchParametersHNSW()
        breadth.efSearch = count
        scores, places = self._graph.search(self._shrunk(query[None]), count, params=breadth)
        found = places[0] >= 0  # faiss pads the result with -1 if it finds too few.
        return places[0][found], float(self._as_distances(scores[0][found]).max(initial=0))

    def build_graph(self) -> None:
        import faiss

        metric = [faiss.METRIC_INNER_PRODUCT, faiss.METRIC_L2, faiss.METRIC_L1][self._metric]
        graph = faiss.IndexHNSWFlat(self.values.shape[1], _LINKS, metric)
        graph.hnsw.efConstruction = _BUILD_BREADTH
        with _building:
            faiss.omp_set_num_threads(1)
            graph.add(self._singles)
        self._graph = graph

    @cached_property
    def _size(self) -> float:
        if self._metric == COSINE:
            return 1.0
        return max(float(self.values.max()), -float(self.values.min())) or 1.0

    @cached_property
    def _singles(self) -> Singles:
        parts = np.array_split(self.values, len(self.values) // 4096 + 1)
        return np.concatenate([self._shrunk(part) for part in parts])

    def _shrunk(self, vectors: Floats) -> Singles:
        """Converts vectors to float32 for faiss.

        For the cosine they are scaled to length 1. Otherwise they are scaled to fit the range of
        float32.
        """
        if self._metric != COSINE:
            return np.clip(vectors / self._size, -1e15, 1e15).astype(np.float32)
        return of_unit_length(vectors).astype(np.float32)

    def _as_distances(self, scores: Singles) -> Floats:
        wide = scores.astype(np.float64)
        if self._metric == COSINE:
            return 1 - wide
        return (np.sqrt(wide) if self._metric == EUCLIDEAN else wide) * self._size


def of_unit_length(rows: Floats) -> Floats:
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None]
    return rows / np.where(lengths > 0, lengths, 1)


@compiled
def _distances(vectors: Floats, query: Floats, places: Ints, metric: int) -> Floats:
    distances, query_length = np.empty(len(places)), np.sqrt(_sums(query, query, COSINE)[0])
    for i, place in enumerate(places):
        total, squares = _sums(query, vectors[place], metric)
        if metric != COSINE:
            distances[i] = np.sqrt(total) if metric == EUCLIDEAN else total
        elif squares == 0 or query_length == 0:
            distances[i] = 0.0 if squares == query_length else 1.0
        else:
            cosine = total / query_length / np.sqrt(squares)
            distances[i] = 0.0 if cosine > 1 - 1e-15 else 1 - cosine
    return distances


@compiled_sum
def _sums(query: Floats, vector: Floats, metric: int) -> tuple[float, float]:
    total, squares = 0.0, 0.0
    if metric == COSINE:
        for i in range(len(query)):
            total += query[i] * vector[i]
            squares += vector[i] * vector[i]
    else:
        for i in range(len(query)):
            gap = abs(query[i] - vector[i])
            total += gap * gap if metric == EUCLIDEAN else gap
    return total, squares
