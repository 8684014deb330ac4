"""Merges segments, so that they stay few and hold few deleted rows. It runs in the background."""

from collections.abc import Collection, Sequence

import numpy as np

from likewise_server.search.index.cases import TAIL_ROWS, Cases
from likewise_server.search.index.segment import Segment

# A segment absorbs the later ones once they hold a 16th as many cases, so a case is copied about
# 16 times for each 16-fold growth, and a million cases lie in about three segments.
_FAN_OUT = 16
_MOST_DEAD = 0.15


def due_for_merge(cases: Cases, compared: Collection[str]) -> Sequence[Segment]:
    """The run of segments that should become one, if any."""
    segments = cases.segments
    if segments and len(segments[-1]) < TAIL_ROWS:
        segments = segments[:-1]  # The small last segment is left to the writes, which replace it.
    live = [int(np.count_nonzero(segment.live(cases.revision))) for segment in segments]
    for first, segment in enumerate(segments):
        outgrown = sum(live[first + 1 :]) * _FAN_OUT >= max(live[first], 1)
        worn = live[first] < (1 - _MOST_DEAD) * len(segment)
        if outgrown or worn or segment.split_on != frozenset(compared):
            return segments[first:]
    return ()


def merged(segments: Sequence[Segment], revision: int, compared: Collection[str]) -> Segment | None:
    """One segment of the cases that are live at the revision; None if there are none."""
    cases = Cases(tuple(segments), revision)
    live = cases.select(cases.matching())
    return Segment.of(live.table(), live.created(), compared) if live.count else None
