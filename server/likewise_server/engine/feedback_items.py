"""Feedback as it is stored: what was said, with the values that the user saw."""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from random import Random
from typing import Any, ClassVar, Literal

from likewise_server.cases.scalars import date_text, is_missing
from likewise_server.search.request import LIKE

Answer = Literal["closer", "same", "skip"]
Choices = list[tuple[int, Sequence[int]]]
"""Each is the place in `cases` of a nearer case, and those of the farther ones."""

# So that one long list cannot outvote all other feedback, or fill the learning window.
_MOST_RANKED, _MOST_PICKED, _MOST_RIVALS = 11, 5, 19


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

    def choices(self) -> Choices:
        return [] if self.answer == "skip" else [(0, [1])]


@dataclass(frozen=True, slots=True)
class Pick:
    """The case that was chosen among the hits shown; or several, or none."""

    kind: ClassVar = "pick"
    cases: tuple[str, ...]  # in the order shown
    chosen: str | tuple[str, ...]  # in the form in which it was given

    @property
    def picked(self) -> tuple[str, ...]:
        return (self.chosen,) if isinstance(self.chosen, str) else self.chosen

    def choices(self) -> Choices:
        """Each chosen hit against those that were not. A choice among a random few is unbiased."""
        chosen = [self.cases.index(case) for case in self.picked]
        rivals = self._some(sorted({*range(len(self.cases))} - {*chosen}), _MOST_RIVALS)
        return [(place, rivals) for place in self._some(chosen, min(_MOST_PICKED, len(rivals)))]

    def _some(self, places: list[int], most: int) -> list[int]:
        return places if len(places) <= most else Random(repr(self)).sample(places, most)


@dataclass(frozen=True, slots=True)
class Ranking:
    """Cases in order, the nearest to the anchor first."""

    kind: ClassVar = "ranking"
    cases: tuple[str, ...]

    def choices(self) -> Choices:
        places = _spread(range(len(self.cases)), _MOST_RANKED)
        return [(near, [far]) for near, far in pairwise(places)]


@dataclass(frozen=True, slots=True)
class Pair:
    """Whether one other case is similar to the anchor."""

    kind: ClassVar = "pair"
    other: str
    similar: bool

    @property
    def cases(self) -> tuple[str, ...]:
        return (self.other,)

    def choices(self) -> Choices:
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
    token: str = ""  # the name of the token that it came with, if any

    @property
    def query(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """The anchor's own values, and by id those of the cases that it is like."""
        values = json.loads(self.seen[0])
        return values, values.pop(LIKE, {})

    @property
    def anchors(self) -> list[dict[str, Any]]:
        """The values that its cases were compared with: several, if it is like several cases."""
        values, examples = self.query
        return [example | values for example in examples.values()] or [values]

    @property
    def seen_by_id(self) -> dict[str, str]:
        """Each case that it names, with its values as JSON text."""
        ids = (self.anchor, *self.cases)
        shown = {id_: seen for id_, seen in zip(ids, self.seen, strict=True) if id_ is not None}
        if f'"{LIKE}":' in self.seen[0]:
            shown |= {id_: json.dumps(values) for id_, values in self.query[1].items()}
        return shown

    @property
    def cases(self) -> tuple[str, ...]:
        return self.judgement.cases

    @property
    def is_answer(self) -> bool:
        return not isinstance(self.judgement, Triplet) or self.judgement.answer != "skip"


def query_text(values: Mapping[str, Any], examples: Mapping[str, Any]) -> str:
    """Beside examples, a missing value leaves theirs out, and so it is kept."""
    stored = {name: None if is_missing(value) else value for name, value in values.items()}
    if examples:
        stored[LIKE] = examples
    else:
        stored = {name: value for name, value in stored.items() if value is not None}
    return json.dumps(stored, separators=(",", ":"), default=date_text)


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
        rows.append([i.id, kind, i.anchor, i.cases, answer, i.source, i.time, places, i.token])
    return {"items": rows, "seen": list(seen)}


def items_from_json(stored: Mapping[str, Any]) -> tuple[Item, ...]:
    seen = [sys.intern(values) for values in stored["seen"]]
    items = []
    # Format 1 has no token.
    for id_, kind, anchor, cases, answer, source, time, places, *token in stored["items"]:
        judgement = _stored_judgement(kind, tuple(cases), answer)
        values = tuple(seen[place] for place in places)
        items.append(Item(id_, anchor, judgement, source, time, values, *token))
    return tuple(items)


def _stored_answer(judgement: Judgement) -> str | tuple[str, ...]:
    """A stored row has the same fields for every kind: the kind, the cases and this."""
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
            return Pick(cases, answer if isinstance(answer, str) else tuple(answer))
        case Ranking.kind:
            return Ranking(cases)
        case Pair.kind:
            return Pair(cases[0], answer == "similar")
    raise ValueError(f"unknown kind of feedback: {kind}")
