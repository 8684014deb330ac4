"""How many calls may be under way. One too many is shed at once, so that threads stay free."""

import threading
from collections.abc import Hashable

from likewise_server.runtime.limits import current_limits


class Places:
    """As many as a limit says, and `spare` more for callers who have not taken many of those.

    Calls are in one lane if they are on one case base, and are all reads or all not. Half of the
    spare places are for reads alone.
    """

    def __init__(self, limit: str, what: str, spare: int = 0) -> None:
        self._limit, self._what, self._spare = limit, what, spare
        self._lanes: dict[Hashable, int] = {}
        self._lock = threading.Lock()
        self.taken = 0

    def take(self, is_read: bool) -> bool:
        """Before the request is decoded. True if the place is a spare one."""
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
        """Once the case base is known. A call keeps a spare place only if its lane is quiet."""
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
