"""Feedback as it is stored: what was said, with the values that the user saw."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, ClassVar, Literal

Answer = Literal["closer", "same", "skip"]
Preferences = list[tuple[int, int]]
"""Each is the places in `cases` of a nearer case and a farther one."""

_MOST_PREFERENCES = 10  # so that one long list cannot outvote all other feedback


@dataclass(frozen=True, slots=True)
class Triplet:
    """Which of two cases is closer to the anchor, unless they are the same or it was skipped."""

    kind: ClassVar = "triplet"
    closer: str
    farther: str
    answer: Answer

    @property
    def cases(self) -> tuple[str, ...]:
        return self.closer, self.farther

    def preferences(self) -> Preferences:
        return [] if self.answer == "skip" else [(0, 1)]


@dataclass(frozen=True, slots=True)
class Pick:
    """The case that was chosen among the hits shown."""

    kind: ClassVar = "pick"
    cases: tuple[str, ...]  # in the order shown
    chosen: str

    def preferences(self) -> Preferences:
        # Hits further down may never have been read, and would only confirm the ranking.
        chosen = self.cases.index(self.chosen)
        rivals = [place for place in range(min(chosen + 2, len(self.cases))) if place != chosen]
        return [(chosen, rival) for rival in _spread(rivals, _MOST_PREFERENCES)]


@dataclass(frozen=True, slots=True)
class Ranking:
    """Cases in order, the nearest to the anchor first."""

    kind: ClassVar = "ranking"
    cases: tuple[str, ...]

    def preferences(self) -> Preferences:
        return list(pairwise(_spread(range(len(self.cases)), _MOST_PREFERENCES + 1)))


@dataclass(frozen=True, slots=True)
class Pair:
    """Whether one other case is similar to the anchor."""

    kind: ClassVar = "pair"
    other: str
    similar: bool

    @property
    def cases(self) -> tuple[str, ...]:
        return (self.other,)

    def preferences(self) -> Preferences:
        return []  # a pair can only be compared with other pairs


Judgement = Triplet | Pick | Ranking | Pair


@dataclass(frozen=True, slots=True)
class Item:
    """A judgement of some cases against an anchor, with who made it and what they saw."""

    id: int
    anchor: str | None  # None if the anchor is a query
    judgement: Judgement
    source: str
    time: int  # microseconds from 1970
    seen: tuple[str, ...]  # the values of the anchor and then of each case, as JSON text

    @property
    def cases(self) -> tuple[str, ...]:
        return self.judgement.cases

    def preferences(self) -> Preferences:
        return self.judgement.preferences()


def _spread(places: Sequence[int], most: int) -> Sequence[int]:
    """At most so many of the places, evenly from the first to the last."""
    if len(places) <= most:
        return places
    return [places[step * (len(places) - 1) // (most - 1)] for step in range(most)]


def items_to_json(items: Iterable[Item]) -> dict[str, Any]:
    """Many items show the same cases, so each case's values are written once."""
    seen: dict[str, int] = {}
    rows = []
    for i in items:
        places = [seen.setdefault(values, len(seen)) for values in i.seen]
        kind, answer = i.judgement.kind, _stored_answer(i.judgement)
        rows.append([i.id, kind, i.anchor, i.cases, answer, i.source, i.time, places])
    return {"items": rows, "seen": list(seen)}


def items_from_json(stored: Mapping[str, Any]) -> tuple[Item, ...]:
    seen = [sys.intern(values) for values in stored["seen"]]
    items = []
    for id_, kind, anchor, cases, answer, source, time, places in stored["items"]:
        judgement = _stored_judgement(kind, tuple(cases), answer)
        items.append(Item(id_, anchor, judgement, source, time, tuple(seen[p] for p in places)))
    return tuple(items)


def _stored_answer(judgement: Judgement) -> str:
    """A stored row has the same fields for every kind: the kind, the cases and this text."""
    match judgement:
        case Triplet():
            return judgement.answer
        case Pick():
            return judgement.chosen
        case Ranking():
            return ""
        case Pair():
            return "similar" if judgement.similar else "dissimilar"


def _stored_judgement(kind: str, cases: tuple[str, ...], answer: Any) -> Judgement:
    match kind:
        case Triplet.kind:
            return Triplet(cases[0], cases[1], answer)
        case Pick.kind:
            return Pick(cases, answer)
        case Ranking.kind:
            return Ranking(cases)
        case Pair.kind:
            return Pair(cases[0], answer == "similar")
    raise ValueError(f"unknown kind of feedback: {kind}")
