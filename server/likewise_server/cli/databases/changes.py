"""Finds the latest edit that a case base has, so that `--changed` can skip older rows."""

import time
from collections import deque
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any

from likewise_server.errors import InvalidArgument, show

if TYPE_CHECKING:
    import likewise

# A transaction may commit long after the time that it wrote into a row. So rows are read again
# until the case base has been past them for this long.
_OVERLAP_SECONDS = 300


class Changes:
    """It goes by the stored cases, so it also holds after a restart or a restore of either side."""

    def __init__(self) -> None:
        self._marks = deque[tuple[float, Any]]()

    def since(self, cases: "likewise.CaseBase", column: str) -> Any:
        """A number or a datetime, or None if all rows must be read."""
        if (latest := _latest(cases, column)) is None:
            self._marks.clear()
            return None
        self._marks.append((now := time.monotonic(), latest))
        while len(self._marks) > 1 and self._marks[1][0] < now - _OVERLAP_SECONDS:
            self._marks.popleft()
        return min(mark for _, mark in self._marks)


def _latest(cases: "likewise.CaseBase", column: str) -> Any:
    described = cases.describe().get(column)
    if not described or described.type == "unknown":
        return None
    if described.type not in ("number", "datetime"):
        raise InvalidArgument(f"--changed needs a number or a time, and {show(column)} is neither.")
    if described.greatest is None:
        return None
    # That is the greatest of a sample, so a few cases may be later.
    later = [case[column] for case in cases.scan(where={column: {"$gt": described.greatest}})]
    if described.type == "number":
        # Rows that each count their own edits stay below the number of rows, and must all be read.
        latest = max([described.greatest, *later])
        return latest if latest >= cases.count() else None
    moment = max(
        (datetime.fromisoformat(str(v)) for v in [described.greatest, *later]), key=_in_utc
    )
    # One row with a time in the future would hide all other changes. Local times may look so.
    ahead = timedelta(minutes=1) if moment.tzinfo else timedelta(hours=14)
    return _in_utc(moment) if _in_utc(moment) < _in_utc(datetime.now(UTC)) + ahead else None


def _in_utc(moment: datetime) -> datetime:
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
