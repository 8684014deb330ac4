"""Limits the calls under way. One call too many is refused at once, so that threads stay free."""

import threading
from collections.abc import Hashable

from likewise_server.runtime.limits import current_limits


class Places:
    """The places for calls under way: as many as the limit named `limit`, and `spare` more.

    The spare places keep one busy case base from shutting out the others. A lane is the reads on
    one case base, or all its other calls. A call gets a spare place only if its lane has few calls.
    Half of the spare places are for reads alone.
    """

    def __init__(self, limit: str, what: str, spare: int = 0) -> None:
        self._limit, self._what, self._spare = limit, what, spare
        self._lanes: dict[Hashable, int] = {}
        self._lock = threading.Lock()
        self.taken = 0

    def take(self, is_read: bool) -> bool:
        """Takes a place before the request is decoded. Returns whether it is a spare place."""
        limits = current_limits()
        most = getattr(limits, self._limit)
        with self._lock:
            if self.taken >= most + (self._spare if is_read else self._spare // 2):
                raise limits.refusal(self._limit, self._what.format(self.taken + 1))
            self.taken += 1
            return bool(self.taken > most)

    def give_back(self) -> None:
        with self._lock:
            self.taken -= 1

    def enter_lane(self, case_base: str | None, is_read: bool, is_spare: bool) -> None:
        """Counts the call in its lane. Refuses a call with a spare place if the lane is busy."""
        lane = case_base, is_read
        with self._lock:
            count = self._lanes.get(lane, 0)
            if is_spare and count >= max(self._spare // (2 if is_read else 8), 1):
                raise current_limits().refusal(self._limit, self._what.format(self.taken))
            self._lanes[lane] = count + 1

    def leave_lane(self, case_base: str | None, is_read: bool) -> None:
        lane = case_base, is_read
        with self._lock:
            if count := self._lanes.pop(lane) - 1:
                self._lanes[lane] = count
