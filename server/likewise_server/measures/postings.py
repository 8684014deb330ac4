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

_BYTES_A_TOKEN = 120  # its string, its number and its place in a dict
_LEAST_REUSE = 1 / 64  # of an index's values; fewer are quicker to read again than to pick out
_STEPS_A_SEARCH = 40  # a binary search of one token's postings costs as much as adding so many
_WINDOW = 4096  # values whose sums are added up together, within the processor's nearest cache
_STRIDE = 16
_WEAK = 0.5  # of the least best score; with more left unread, too many values would need searches
_ROUNDING = 1 + 1e-12  # the most by which the order of a sum's terms can change it

Places = NDArray[np.int32]


@dataclass(frozen=True)
class Postings:
    """It depends on the values alone, so it outlives every fit."""

    tokens: dict[str, int]  # their numbers, in order
    counts: "csc_array"  # [value, token]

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
        """Only the values that the earlier pools lack are read."""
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
        """For each value, the sum of a number for each of its entries; by default, of 1."""
        return np.bincount(self.counts.indices, of_entries, self.counts.shape[0]).astype(float)

    def weighted(self, weights: Floats) -> "Index":
        """With a weight above 0 for each entry, in the order of `counts`."""
        starts = self.counts.indptr.astype(np.int64)
        maxima = np.maximum.reduceat(weights, starts[:-1]) if len(weights) else np.zeros(0)
        places = self.counts.indices.astype(np.int32, copy=False)
        return Index(self.tokens, Lists(starts, places, weights, maxima))


class _Entries:
    """Each is a value's place, a token's number and its count."""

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
        from scipy.sparse import csc_array  # slow to import

        places, numbers, counts = map(np.concatenate, zip(*self._parts, strict=True))
        matrix = csc_array((counts, (places, numbers)), (value_count, len(self._tokens)))
        matrix.sort_indices()
        return Postings(self._tokens, matrix)


class Lists(NamedTuple):
    """What the kernels read: each token's postings end to end, by rising place."""

    starts: Ints  # of each token's, and then the end
    places: Places
    weights: Floats
    maxima: Floats  # of each token's weights


class Index(NamedTuple):
    """A query gives a factor for each token. A value's score is the sum of factor x weight."""

    tokens: dict[str, int]
    lists: Lists

    @property
    def nbytes(self) -> int:
        """Beyond those of its `Postings`."""
        return self.lists.weights.nbytes + 2 * self.lists.maxima.nbytes

    def scores(self, query: Mapping[str, float], places: Ints) -> Floats:
        return _scores(self.lists, *self._known(query), places)

    def best(self, query: Mapping[str, float], count: int) -> tuple[Ints, Floats]:
        """Up to so many best values. Their scores end in one that no other value passes."""
        return _best(self.lists, *self._known(query), count)

    def holders(self, tokens: Iterable[str], most: int) -> Ints | None:
        """The values that have any of the tokens; None if there may be more than `most`."""
        numbers, _ = self._known(dict.fromkeys(tokens, 1.0))
        starts, ends = self.lists.starts[numbers], self.lists.starts[numbers + 1]
        if (ends - starts).sum() > most:
            return None
        each = [self.lists.places[start:end] for start, end in zip(starts, ends, strict=True)]
        return np.unique(np.concatenate([np.zeros(0, np.int64), *each]))

    def _known(self, query: Mapping[str, float]) -> tuple[Ints, Floats]:
        known = [token for token in query if token in self.tokens]
        numbers = np.array([self.tokens[token] for token in known], np.int64)
        return numbers, np.array([query[token] for token in known], float)


def warm_up() -> None:
    """Without `Postings`, so that a start need not import SciPy."""
    one = np.ones(1)
    index = Index({"a": 0}, Lists(np.arange(2), np.zeros(1, np.int32), one, one))
    index.scores({"a": 1.0}, index.best({"a": 1.0}, 1)[0])


@compiled
def _scores(lists: Lists, tokens: Ints, factors: Floats, wanted: Ints) -> Floats:
    """Either way, the terms are added in the query's order, so equal bags have equal scores."""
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


@compiled
def _best(lists: Lists, tokens: Ints, factors: Floats, count: int) -> tuple[Ints, Floats]:
    """MaxScore (Turtle and Flood, 1995), a window of values at a time.

    Once the weakest tokens together cannot lift a value among the best, their postings, which are
    the longest, are no longer read. They are only searched for the values that other tokens bring.
    """
    starts, places, weights, maxima = lists
    bounds = np.empty(len(tokens))
    cursors, ends = np.empty(len(tokens), np.int64), np.empty(len(tokens), np.int64)
    ranked = [(factors[t] * maxima[tokens[t]], t) for t in range(len(tokens))]
    heapq.heapify(ranked)
    ranked_factors, total = np.empty(len(tokens)), 0.0
    for rank in range(len(tokens)):  # the weakest first, with the most that those so far can add
        most, t = heapq.heappop(ranked)
        total += most
        bounds[rank], ranked_factors[rank] = total, factors[t]
        cursors[rank], ends[rank] = starts[tokens[t]], starts[tokens[t] + 1]
    sums, open_, scores = np.zeros(_WINDOW), np.empty(_WINDOW, np.int64), np.empty(_WINDOW)
    best, least, weak = [(0.0, 0) for _ in range(0)], 0.0, 0
    while True:
        low = 1 << 62
        for rank in range(weak, len(tokens)):
            low = min(low, places[cursors[rank]]) if cursors[rank] < ends[rank] else low
        if low == 1 << 62:
            break
        needed, passing = max(least - (bounds[weak - 1] if weak else 0.0), 0.0), 0
        for rank in range(weak, len(tokens)):
            start, factor = cursors[rank], ranked_factors[rank]
            end = cursors[rank] = _first_from(places, start, ends[rank], low + _WINDOW)
            passing += _add(places[start:end], weights[start:end], factor, low, sums, needed)
        left = _take_above(sums, needed, low, open_, scores) if passing else 0
        sums[:] = 0
        for rank in range(weak - 1, -1, -1):
            kept, needed = 0, least - (bounds[rank - 1] if rank else 0.0)
            for i in range(left):
                at = cursors[rank] = _first_from(places, cursors[rank], ends[rank], open_[i])
                has = at < ends[rank] and places[at] == open_[i]
                score = scores[i] + (ranked_factors[rank] * weights[at] if has else 0.0)
                open_[kept], scores[kept] = open_[i], score
                kept += score > needed
            left = kept
        for i in range(left):
            if scores[i] > least:
                heapq.heappush(best, (scores[i], open_[i]))
                if len(best) > count:
                    least = heapq.heappop(best)[0]
        while weak < len(tokens) and bounds[weak] <= least * _WEAK:
            weak += 1
    found, exact = np.empty(len(best), np.int64), np.full(len(best) + 1, least * _ROUNDING)
    for i in range(len(best)):
        found[i] = best[i][1]
    for i, score in enumerate(_scores(lists, tokens, factors, found)):
        exact[i] = score
    return found, exact


@compiled_step
def _take_above(sums: Floats, needed: float, low: int, places: Ints, scores: Floats) -> int:
    """Lists the sums that pass. They are rare, so it looks in strides."""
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
    """Gives the number of those sums that now pass."""
    passing = 0
    for i in range(len(places)):
        at = np.uint64(places[i] - low)
        sums[at] = total = sums[at] + factor * weights[i]
        passing += total > needed
    return passing


@compiled_inline
def _first_from(places: Places, start: int, end: int, wanted: int) -> int:
    """The first position from `start` whose place is not below that one. Near ones are quickest."""
    step = 1
    while start + step < end and places[start + step] < wanted:
        start, step = start + step, 2 * step
    end = min(start + step, end)
    while start < end:
        middle = (start + end) // 2
        start, end = (middle + 1, end) if places[middle] < wanted else (start, middle)
    return start
