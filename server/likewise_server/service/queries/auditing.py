"""The audits of a case base, under a profile's model. They change nothing."""

from typing import Any

from likewise_server.audit import duplicates, redundancy, suspects
from likewise_server.audit.neighbourhoods import Neighbourhoods
from likewise_server.engine.state import CaseBase
from likewise_server.errors import InvalidArgument
from likewise_server.runtime.limits import current_limits
from likewise_server.search.request import Options
from likewise_server.search.validation import check_options
from likewise_server.service.queries import reads
from likewise_server.service.queries.prediction import solution_of


class Audit:
    """The audits of the cases that pass `where`."""

    def __init__(self, base: CaseBase, where: Any, profile: str, model: int | None) -> None:
        self._base, self.version = base, base.version(profile, model)
        self._snapshot = base.snapshot(self.version)
        self._positions = base.cases.matching(reads.filter_of(base, where))

    def duplicates(self, radius: float) -> list[duplicates.Group]:
        check_options(Options(radius=radius))
        return duplicates.duplicates(Neighbourhoods(self._snapshot, self._positions), radius)

    def suspects(self, limit: int) -> list[suspects.Suspect]:
        if limit < 1:
            raise InvalidArgument(f"limit is {limit}, but it must be at least 1.", "limit")
        near = self._solved()
        hit_count = suspects.NEIGHBOURS * min(limit, len(near.positions))
        current_limits().check("reply_hits", hit_count, "The suspects could have {} neighbours")
        return suspects.suspects(near, limit)

    def redundant(self) -> redundancy.Redundant:
        return redundancy.redundant(self._snapshot, self._solved())

    def _solved(self) -> Neighbourhoods:
        is_solved = self._base.cases.has_all([solution_of(self._base)])
        return Neighbourhoods(self._snapshot, self._positions[is_solved[self._positions]])
