"""Plans that audit a case base, and what they find. None of them changes anything."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from likewise._plans import Plan, Scope, rpc_on
from likewise._values import Values, decode, json_text
from likewise.v1 import audit_pb2 as pb


class Duplicates(list[str]):
    """The ids of one group, the oldest first. It `disagrees` if they differ in their solution."""

    def __init__(self, ids: Iterable[str], disagrees: bool):
        super().__init__(ids)
        self.disagrees = disagrees

    def __repr__(self) -> str:
        return f"Duplicates({super().__repr__()}, disagrees={self.disagrees})"


@dataclass(frozen=True, slots=True)
class Neighbour:
    """A solved case near a suspect."""

    id: str
    distance: float
    solution: Any


@dataclass(frozen=True, slots=True)
class Suspect:
    """A case that has one `solution`, where its `neighbours` have `suggested` another.

    `score`, from 0 to 1, is how strongly they contradict it. It is no probability.

    A case that does not help is a suspect too: it was `tried` so often, and `helped` so often. If
    only that speaks against it, nothing is suggested and it has no neighbours.
    """

    id: str
    solution: Any
    suggested: Any
    score: float
    neighbours: list[Neighbour]
    tried: int = 0
    helped: int = 0


class Redundant(list[str]):
    """The ids that can all go together, of `solved_count` solved cases.

    `held_out_count` cases were predicted with the `error` from all the others, with `error_without`
    from those that were not redundant, and with `baseline_error` from no neighbours at all.
    `metric` is "mae" or "error_rate".
    """

    def __init__(self, reply: pb.FindRedundantResponse):
        super().__init__(reply.ids)
        self.metric, self.error, self.error_without = reply.metric, reply.error, reply.error_without
        self.baseline_error = reply.baseline_error
        self.held_out_count, self.solved_count = reply.held_out_count, reply.solved_count


def duplicates(
    self: Scope,
    radius: float = 0.0,
    *,
    where: Values | None = None,
    model: int | None = None,
    timeout: float | None = None,
) -> Plan[list[Duplicates]]:
    """The groups of cases that are joined by distances up to the radius.

    Those that disagree on the solution come first, by how far if it is a number; then the largest.
    """
    text = json_text(where, "where")
    reply = yield rpc_on(self, "FindDuplicates", timeout, where=text, model=model, radius=radius)
    return [Duplicates(group.ids, group.disagrees) for group in reply.groups]


def suspects(
    self: Scope,
    limit: int = 100,
    *,
    where: Values | None = None,
    model: int | None = None,
    timeout: float | None = None,
) -> Plan[list[Suspect]]:
    """The cases whose solution their neighbours or outcomes contradict, the most doubtful first."""
    text = json_text(where, "where")
    call = rpc_on(self, "FindSuspects", timeout, where=text, model=model, limit=limit)
    return [
        Suspect(
            one.id,
            decode(one.solution),
            decode(one.suggested),
            one.score,
            [Neighbour(near.id, near.distance, decode(near.solution)) for near in one.neighbours],
            one.tried,
            one.helped,
        )
        for one in (yield call).suspects
    ]


def redundant(
    self: Scope,
    *,
    where: Values | None = None,
    model: int | None = None,
    timeout: float | None = None,
) -> Plan[Redundant]:
    """The solved cases that can all go together without making predictions worse."""
    text = json_text(where, "where")
    return Redundant((yield rpc_on(self, "FindRedundant", timeout, where=text, model=model)))
