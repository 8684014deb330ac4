"""The audits of a case base, under a profile's model. They change nothing."""

from typing import Any

import numpy as np

from likewise_server.audit import duplicates, redundancy, suspects
from likewise_server.audit.neighbourhoods import Neighbourhoods
from likewise_server.audit.suspects import Suspect
from likewise_server.engine.state import CaseBase
from likewise_server.errors import InvalidArgument
from likewise_server.runtime.limits import current_limits
from likewise_server.search.request import Options
from likewise_server.search.validation import check_options
from likewise_server.service.queries import reads
from likewise_server.service.queries.outcomes import unhelpful
from likewise_server.service.queries.prediction import solution_of


class Audit:
    """The audits of the cases that pass `where`."""

    def __init__(self, base: CaseBase, where: Any, profile: str, model: int | None) -> None:
        self._base, self.version = base, base.version(profile, model)
        self._snapshot, self._profile = base.snapshot(self.version), profile
        self._has_outcomes = bool(base.profile(profile).outcomes or base.profile().outcomes)
        self._positions = base.cases.matching(reads.filter_of(base, where))

    def duplicates(self, radius: float) -> list[duplicates.Group]:
        check_options(Options(radius=radius))
        return duplicates.duplicates(Neighbourhoods(self._snapshot, self._positions), radius)

    def suspects(self, limit: int) -> list[Suspect]:
        if limit < 1:
            raise InvalidArgument(f"limit is {limit}, but it must be at least 1.", "limit")
        failing = self._unhelpful()
        if not self._base.schema.solution and self._has_outcomes:
            return failing[:limit]
        near = self._solved()
        hit_count = suspects.NEIGHBOURS * min(limit, len(near.positions))
        current_limits().check("reply_hits", hit_count, "The suspects could have {} neighbours")
        found = {each.id: each for each in suspects.suspects(near, limit)}
        for each in failing:
            if other := found.get(each.id):
                each = other._replace(
                    score=max(each.score, other.score), tried=each.tried, helped=each.helped
                )
            found[each.id] = each
        return sorted(found.values(), key=lambda each: -each.score)[:limit]

    def _unhelpful(self) -> list[Suspect]:
        """The cases that are more likely faulty than not, by their outcomes."""
        base, passing = self._base, self._base.cases.marked(self._positions)
        found = {
            position: each
            for position, each in unhelpful(base, self._profile).items()
            if passing[position] and each.chance > 0.5 and each.tried - each.helped > 1
        }
        solutions = base.cases.select(np.array([*found], np.int64)).values(
            base.schema.solution or ""
        )
        listed = (
            Suspect(each.id, solution, None, each.chance, [], each.tried, each.helped)
            for each, solution in zip(found.values(), solutions, strict=True)
        )
        return sorted(listed, key=lambda each: (-each.score, each.id))

    def redundant(self) -> redundancy.Redundant:
        return redundancy.redundant(self._snapshot, self._solved())

    def _solved(self) -> Neighbourhoods:
        is_solved = self._base.cases.has_all([solution_of(self._base)])
        return Neighbourhoods(self._snapshot, self._positions[is_solved[self._positions]])
