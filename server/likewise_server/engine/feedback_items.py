"""Feedback as it is stored: what was said, with the values that the user saw."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal

Kind = Literal["triplet", "pick", "ranking", "pair"]

_MOST_PREFERENCES = 10  # so that one long list cannot outvote all other feedback


@dataclass(frozen=True, slots=True)
class Item:
    """An anchor, the cases that were judged against it, and the answer.

    kind      cases            answer
    triplet   closer, farther  "closer", "same" or "skip"
    pick      those shown      the chosen case's id
    ranking   in order         ""
    pair      the other case   "similar" or "dissimilar"
    """

    id: int
    kind: Kind
    anchor: str | None  # None if the anchor is a query
    cases: tuple[str, ...]
    answer: str
    source: str
    time: int  # microseconds from 1970
    seen: tuple[str, ...]  # the values of the anchor and then of each case, as JSON text

    def preferences(self) -> list[tuple[int, int]]:
        """The places in `cases` of each (nearer, farther) that the item implies."""
        if self.kind == "pick":
            # Hits further down may never have been read, and would only confirm the ranking.
            chosen = self.cases.index(self.answer)
            rivals = [place for place in range(min(chosen + 2, len(self.cases))) if place != chosen]
            return [(chosen, rival) for rival in _spread(rivals, _MOST_PREFERENCES)]
        if self.kind == "triplet" and self.answer == "skip":
            return []
        return list(pairwise(_spread(range(len(self.cases)), _MOST_PREFERENCES + 1)))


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
        rows.append([i.id, i.kind, i.anchor, i.cases, i.answer, i.source, i.time, places])
    return {"items": rows, "seen": list(seen)}


def items_from_json(stored: Mapping[str, Any]) -> tuple[Item, ...]:
    seen = [sys.intern(values) for values in stored["seen"]]
    return tuple(
        Item(id_, kind, anchor, tuple(cases), answer, source, time, tuple(seen[p] for p in places))
        for id_, kind, anchor, cases, answer, source, time, places in stored["items"]
    )
