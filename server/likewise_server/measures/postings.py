"""An inverted index: for each token, the values that have it and how often."""

import heapq
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from likewise_server.cases.strings import Strings
from likewise_server.kernels.arrays import Floats, Ints, compiled, compiled_inline, compiled_step
from likewise_server.runtime.pacing import paced

if TYPE_CHECKING:
    from scipy.sparse import csc_array

# An estimate of the memory for a token's string, its number and its entry in a dict.
_BYTES_A_TOKEN = 120
# An earlier index is reused only if the new pool is at least this share of its size. For a smaller
# pool, tokenising again is quicker than picking values out of the index.
_LEAST_REUSE = 1 / 64
# One binary search in a token's postings costs about as much as adding up this many postings.
_STEPS_A_SEARCH = 40
# How many values are scored at a time. Their sums fit in the processor's fastest cache.
_WINDOW = 4096
_STRIDE = 16
# Weak tokens are skipped while together they can add at most this share of the score that a value
# must beat. Skipping more would leave too many values to check by binary search.
_WEAK = 0.5

Places = NDArray[np.int32]


@dataclass(frozen=True)
class Postings:
    """How often each token occurs in each value.

    The counts depend on the values alone, so they stay valid when a measure is fitted again.
    """

    # Each token's column in `counts`. The dict is in the order of the columns.
    tokens: dict[str, int]
    counts: "csc_array"  # A sparse matrix [value, token].

    @classmethod
    def of(cls, bags: Sequence[Any], tokens_of: Callable[[Any], Iterable[str]]) -> "Postings":
        entries = _Entries()
        entries.read(np.arange(len(bags)), map(tokens_of, bags))
        return entries.postings(len(bags))

    @classmethod
    def of_pool(
        cls,
        pool: Strings,
        tokens_of: Callable[[bytes], Iterable[str]],
        earlier: Iterable[tuple[Strings, "Postings"]],
    ) -> "Postings":
        """Indexes a pool.

        Values that an `earlier` pool has are copied from its index, not tokenised.
        """
        entries, unread = _Entries(), np.ones(len(pool), np.bool_)
        for source, postings in earlier:
            if len(pool) >= _LEAST_REUSE * len(source):
                there = source.find_all(pool)
                places = np.flatnonzero(unread & (there >= 0))
                entries.copy(places, postings, there[places])
                unread[places] = False
        places = np.flatnonzero(unread)
        entries.read(places, (tokens_of(pool.items([place])[0]) for place in places.tolist()))
        return entries.postings(len(pool))

    @property
    def nbytes(self) -> int:
        arrays = self.counts.data, self.counts.indices, self.counts.indptr
        return int(sum(part.nbytes for part in arrays)) + _BYTES_A_TOKEN * len(self.tokens)

    def sums(self, of_entries: Any = None) -> Floats:
        """For each value, the sum of `of_entries` over its entries in `counts`.

        By default each adds 1.
        """
        return np.bincount(self.counts.indices, of_entries, self.counts.shape[0]).astype(float)

    def weighted(self, weights: Floats) -> "Index":
        """Makes a searchable index. `weights` has a positive number for each entry of `counts`."""
        starts = self.counts.indptr.astype(np.int64)
        maxima = np.maximum.reduceat(weights, starts[:-1]) if len(weights) else np.zeros(0)
        places = self.counts.indices.astype(np.int32, copy=False)
        return Index(self.tokens, Lists(starts, places, weights, maxima))


class _Entries:
    """Collects the entries of a `Postings` matrix: a value's position, a token's number and a
    count.
    """

    def __init__(self) -> None:
        self._tokens: dict[str, int] = {}
        self._parts: list[tuple[Any, Any, Any]] = []

    def read(self, places: Ints, bags: Iterable[Iterable[str]]) -> None:
        tokens, numbers, counts, sizes = self._tokens, array("i"), array("f"), array("q")
        for bag in map(Counter, paced(bags)):
            numbers.extend([tokens.setdefault(token, len(tokens)) for token in bag])
            counts.extend(bag.values())
            sizes.append(len(bag))
        self._parts.append((places.astype(np.int32).repeat(sizes), numbers, counts))

    def copy(self, places: Ints, source: Postings, there: Ints) -> None:
        taken, tokens = source.counts[there], self._tokens
        sizes = np.diff(taken.indptr)
        used = compress(source.tokens, sizes.tolist())
        numbers = np.array([tokens.setdefault(token, len(tokens)) for token in used], np.int32)
        own = places.astype(np.int32)[taken.indices]
        self._parts.append((own, numbers.repeat(sizes[sizes > 0]), taken.data))

    def postings(self, value_count: int) -> Postings:
        from scipy.sparse import csc_array  # Imported here, because it is slow to import.

        places, numbers, counts = map(np.concatenate, zip(*self._parts, strict=True))
        matrix = csc_array((counts, (places, numbers)), (value_count, len(self._tokens)))
        matrix.sort_indices()
        return Postings(self._tokens, matrix)


class Lists(NamedTuple):
    """The index as arrays for the kernels: all tokens' postings, one token after another.

    A posting is a value's position and a weight. Each token's postings are sorted by position.
    """

    starts: Ints  # Where each token's postings start, followed by the end of the last token's.
    places: Places
    weights: Floats
    maxima: Floats  # Each token's greatest weight.


class Index(NamedTuple):
    """An inverted index with weights.

    A query gives a factor for each of its tokens. A value's score is the sum, over those tokens, of
    the factor times the value's weight for the token.
    """

    tokens: dict[str, int]
    lists: Lists

    @property
    def nbytes(self) -> int:
        """The bytes that the index takes in addition to the arrays that it shares with its
        `Postings`.
        """
        return self.lists.weights.nbytes + 2 * self.lists.maxima.nbytes

    def scores(self, query: Mapping[str, float], places: Ints) -> Floats:
        return scores_at(self.lists, *self.known(query), places)

    def holders(self, tokens: Iterable[str], most: int) -> Ints | None:
        """The positions of the values that have any of the tokens, or None if they may exceed
        `most`.
        """
        numbers, _ = self.known(dict.fromkeys(tokens, 1.0))
        starts, ends = self.lists.starts[numbers], self.lists.starts[numbers + 1]
        if (ends - starts).sum() > most:
            return None
        each = [self.lists.places[start:end] for start, end in zip(starts, ends, strict=True)]
        return np.unique(np.concatenate([np.zeros(0, np.int64), *each]))

    def known(self, query: Mapping[str, float]) -> tuple[Ints, Floats]:
        """The numbers of those of the query's tokens that the index has, and their factors."""
        known = [token for token in query if token in self.tokens]
        numbers = np.array([self.tokens[token] for token in known], np.int64)
        return numbers, np.array([query[token] for token in known], float)


@compiled
def scores_at(lists: Lists, tokens: Ints, factors: Floats, wanted: Ints) -> Floats:
    """The scores of the values at the positions `wanted`.

    It either searches the postings for each wanted value or adds up all postings in their span,
    whichever is cheaper. Both ways add the terms in the query's order, so values with the same
    tokens get exactly the same score.
    """
    starts, places, weights, _ = lists
    scores, low, high, postings = np.zeros(len(wanted)), 1 << 62, 0, 0
    for place in wanted:
        low, high = min(low, place), max(high, place + 1)
    for token in tokens:
        postings += starts[token + 1] - starts[token]
    searches = len(wanted) * len(tokens) * _STEPS_A_SEARCH <= postings + max(high - low, 0)
    sums = np.zeros(0 if searches else high - low)
    for number, token in enumerate(tokens):
        start, end = starts[token], starts[token + 1]
        if searches:
            for i, place in enumerate(wanted):
                at = _first_from(places, start, end, place)
                if at < end and places[at] == place:
                    scores[i] += factors[number] * weights[at]
        else:
            start, end = _first_from(places, start, end, low), _first_from(places, start, end, high)
            _add(places[start:end], weights[start:end], factors[number], low, sums, 0.0)
    for i in range(0 if searches else len(wanted)):
        scores[i] = sums[wanted[i] - low]
    return scores


class Sweep(NamedTuple):
    """A pass over the values by MaxScore (Turtle and Flood, 1995), a window of them at a time.

    The weakest tokens have the longest postings. Once these tokens together cannot lift a value
    among the best, their postings are no longer read in full. They are only searched for the values
    that stronger tokens have found. The first four arrays have the tokens from the weakest on.
    """

    bounds: Floats  # the most that the tokens up to this one can add to a score
    factors: Floats
    cursors: Ints
    ends: Ints
    sums: Floats
    places: Ints  # the values that `advance` has found
    scores: Floats  # and their scores, but for rounding


@compiled
def sweep_of(lists: Lists, tokens: Ints, factors: Floats) -> Sweep:
    count, total = len(tokens), 0.0
    bounds, ranked_factors = np.empty(count), np.empty(count)
    cursors, ends = np.empty(count, np.int64), np.empty(count, np.int64)
    ranked = [(factors[t] * lists.maxima[tokens[t]], t) for t in range(count)]
    heapq.heapify(ranked)
    for rank in range(count):
        most, t = heapq.heappop(ranked)
        total += most
        bounds[rank], ranked_factors[rank] = total, factors[t]
        cursors[rank], ends[rank] = lists.starts[tokens[t]], lists.starts[tokens[t] + 1]
    sums, places, scores = np.zeros(_WINDOW), np.empty(_WINDOW, np.int64), np.empty(_WINDOW)
    return Sweep(bounds, ranked_factors, cursors, ends, sums, places, scores)


@compiled_step
def advance(lists: Lists, sweep: Sweep, least: float) -> int:
    """Finds the next window's values that may score above `least`, which must never fall.

    Returns how many there are, or -1 at the end.
    """
    (_, places, weights, _), (bounds, factors, cursors, ends, sums, open_, scores) = lists, sweep
    weak, low = 0, 1 << 62
    while weak < len(bounds) and bounds[weak] <= least * _WEAK:
        weak += 1
    for rank in range(weak, len(bounds)):
        low = min(low, places[cursors[rank]]) if cursors[rank] < ends[rank] else low
    if low == 1 << 62:
        return -1
    needed, passing = max(least - (bounds[weak - 1] if weak else 0.0), 0.0), 0
    for rank in range(weak, len(bounds)):
        start, factor = cursors[rank], factors[rank]
        end = cursors[rank] = _first_from(places, start, ends[rank], low + _WINDOW)
        passing += _add(places[start:end], weights[start:end], factor, low, sums, needed)
    left = _take_above(sums, needed, low, open_, scores) if passing else 0
    sums[:] = 0
    for rank in range(weak - 1, -1, -1):
        kept, needed = 0, least - (bounds[rank - 1] if rank else 0.0)
        for i in range(left):
            at = cursors[rank] = _first_from(places, cursors[rank], ends[rank], open_[i])
            has = at < ends[rank] and places[at] == open_[i]
            score = scores[i] + (factors[rank] * weights[at] if has else 0.0)
            open_[kept], scores[kept] = open_[i], score
            kept += score > needed
        left = kept
    return left


@compiled_step
def _take_above(sums: Floats, needed: float, low: int, places: Ints, scores: Floats) -> int:
    """Copies the sums above `needed` and their positions into `scores` and `places`, and counts
    them.

    Few sums are that high, so it first tests a whole stride of them at once.
    """
    count = 0
    for start in range(0, _WINDOW, _STRIDE):
        stride, passing = sums[start : start + _STRIDE], 0
        for i in range(_STRIDE):
            passing += stride[i] > needed
        for i in range(_STRIDE if passing else 0):
            places[count], scores[count] = low + start + i, stride[i]
            count += stride[i] > needed
    return count


@compiled_step
def _add(
    places: Places, weights: Floats, factor: float, low: int, sums: Floats, needed: float
) -> int:
    """Adds one token's postings to `sums`, and returns how many of the changed sums exceed
    `needed`.
    """
    passing = 0
    for i in range(len(places)):
        at = np.uint64(places[i] - low)
        sums[at] = total = sums[at] + factor * weights[i]
        passing += total > needed
    return passing


@compiled_inline
def _first_from(places: Places, start: int, end: int, wanted: int) -> int:
    """The first index from `start` at which `places` is at least `wanted`, or `end` if there is
    none.

    This is a galloping search, which is quickest when the answer is near `start`.
    """
    step = 1
    while start + step < end and places[start + step] < wanted:
        start, step = start + step, 2 * step
    end = min(start + step, end)
    while start < end:
        middle = (start + end) // 2
        start, end = (middle + 1, end) if places[middle] < wanted else (start, middle)
    return start
