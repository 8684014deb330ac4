"""Sizes a reply from the stored cases, so that too large a one is refused before it is built."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from likewise_server.engine.memory import reserve
from likewise_server.engine.state import CaseBase
from likewise_server.kernels.arrays import Ints
from likewise_server.runtime.limits import current_limits
from likewise_server.search.queries import CheckedQueries
from likewise_server.search.request import Results

PAGE_BYTES = 3 << 20  # A page of a list ends early once it has so many bytes.

_NUMBER_BYTES = 8
_CONTRIBUTION_BYTES = 48  # one contribution to an explanation, without its two values
_NEGLIGIBLE_BYTES = 1 << 20
# Building a JSON reply takes about this many times the stored size of its text, and of its numbers.
_COPIES_OF_TEXT, _COPIES_OF_NUMBERS = 5, 12


def case_sizes(base: CaseBase, positions: Ints, names: Sequence[str]) -> tuple[Ints, Ints]:
    """Each case's bytes of text, including its id, and its other bytes, for these attributes."""
    text, other = np.zeros((2, len(positions)), np.int64)
    for segment, rows, places in base.cases.select(positions).parts:
        text[places] += segment.table.ids.sizes(rows)
        for name in names:
            if name in segment.table.slots and len((column := segment.table.column(name)).pool):
                is_text = base.schema.types[name].is_label
                (text if is_text else other)[places] += column.at(rows).sizes()
    return text, other + _NUMBER_BYTES * len(names)


class ReplySize:
    """Adds up a reply's size, and raises once it exceeds `reply_bytes` or the free memory.

    `explained` has the attributes that each hit's explanation shows.
    """

    def __init__(self, base: CaseBase, fields: Sequence[str], explained: Sequence[str] = ()):
        self._base, self._names, self._explained_count = base, [*fields, *explained], len(explained)
        self._text = self._other = 0

    def add_hits(self, results: Results, queries: CheckedQueries) -> None:
        hits, repeated = results.hits, 0
        if self._explained_count:  # Each hit's explanation repeats the query's values.
            fixed = _CONTRIBUTION_BYTES * self._explained_count
            sizes = [fixed + sum(_size(each.given) for each in query.anchors) for query in queries]
            repeated = int(hits.counts @ sizes)
        self.add(hits.positions, repeated)

    def add(self, positions: Ints, more: int = 0) -> None:
        limits, widest = current_limits(), self._base.cases.widest_case
        # Most replies are so small that a bound on their size will do.
        bound = len(positions) * (2 * widest + _NUMBER_BYTES * len(self._names)) + more
        if self._text + self._other + bound < min(_NEGLIGIBLE_BYTES, limits.reply_bytes // 100):
            self._text += bound
            return
        text, other = case_sizes(self._base, positions, self._names)
        self._text += int(text.sum())
        self._other += int(other.sum()) + more
        what = "Ask for fewer cases or fields. The reply would have {} or more bytes"
        limits.check("reply_bytes", self._text + self._other, what)
        if self._text + self._other >= _NEGLIGIBLE_BYTES:
            size = _COPIES_OF_TEXT * self._text + _COPIES_OF_NUMBERS * self._other
            reserve(size, "Ask for fewer cases or fields. The reply")


def _size(values: Mapping[str, Any]) -> int:
    return sum([_NUMBER_BYTES if type(v) is float else len(str(v)) for v in values.values()])
