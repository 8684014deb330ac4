"""A sample of the latest queries, which is kept in memory to see whether they fit the cases."""

import threading
import time
from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from likewise_server.kernels.arrays import Floats

MOST_QUERIES = 2000
WATCHED_TYPES = ("number", "boolean", "category", "ordinal")
_PAUSE_SECONDS = 0.01  # Once that many wait to be counted, only one call in this time is kept.


class Asked(NamedTuple):
    """Some queries of one call. It refers to no snapshot, which would keep old cases in memory."""

    version: Any  # the `Version` that answered them
    weights: Floats  # [query, measure]
    nearest: Floats  # the distance of each one's first hit, or NaN
    values: Mapping[str, Sequence[Any]]  # of the numbers and the labels, as measures compare them


class RecentQueries:
    def __init__(self) -> None:
        self._lock, self._calls = threading.Lock(), deque[Asked]()
        self._size = self._uncounted = 0  # in queries, and in calls
        self.added_at = 0.0

    def wants_more(self) -> bool:
        is_full = self._size >= MOST_QUERIES and self._uncounted == len(self._calls)
        return not is_full or time.monotonic() > self.added_at + _PAUSE_SECONDS

    def add(self, asked: Asked) -> None:
        with self._lock:
            self._calls.append(asked)
            self._size += len(asked.nearest)
            while self._size - len(self._calls[0].nearest) >= MOST_QUERIES:
                self._size -= len(self._calls.popleft().nearest)
            self._uncounted = min(self._uncounted + 1, len(self._calls))
            self.added_at = time.monotonic()

    def calls(self) -> list[Asked]:
        with self._lock:
            return [*self._calls]

    def take_uncounted(self) -> list[Asked]:
        with self._lock:
            count, self._uncounted = self._uncounted, 0
            return [*self._calls][len(self._calls) - count :]

    def put_back(self, calls: Sequence[Asked]) -> None:
        """Marks calls as uncounted again, after their counting ran out of time."""
        with self._lock:
            self._uncounted = min(self._uncounted + len(calls), len(self._calls))
