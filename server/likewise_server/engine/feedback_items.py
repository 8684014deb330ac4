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
"""Each choice is the index in `cases` of a nearer case, with the indexes of the farther cases."""

# These limits keep one long list from outvoting all other feedback, or from filling the window of
# feedback that a learner is given.
_MOST_RANKED, _MOST_PICKED, _MOST_RIVALS = 11, 5, 19


@dataclass(frozen=True, slots=True)
class Triplet:
    """Says which of two cases is closer to the anchor.

    `answer` may instead say that they are equally close, or that the question was skipped.
    """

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
    """The hits that were shown, and the one, several or none that the user chose."""

    kind: ClassVar = "pick"
    cases: tuple[str, ...]  # in the order shown
    chosen: str | tuple[str, ...]  # one id or a tuple of ids, as the caller gave it

    @property
    def picked(self) -> tuple[str, ...]:
        return (self.chosen,) if isinstance(self.chosen, str) else self.chosen

    def choices(self) -> Choices:
        """Sets each chosen hit against the hits that were not chosen.

        A long list is cut to a random sample, which does not bias what is learned.
        """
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
        return []  # a pair becomes a comparison only when it is matched with another pair


@dataclass(frozen=True, slots=True)
class Outcome:
    """Whether a case helped with the anchor's problem."""

    kind: ClassVar = "outcome"
    case: str
    helped: bool
    # From the anchor, under the starting weights, so that learning does not move the scale.
    distance: float = 0.0

    @property
    def cases(self) -> tuple[str, ...]:
        return (self.case,)

    def choices(self) -> Choices:
        return []  # as for a pair


Judgement = Triplet | Pick | Ranking | Pair | Outcome


@dataclass(frozen=True, slots=True)
class Item:
    """A judgement of some cases against an anchor, with who made it and what they saw."""

    id: int
    anchor: str | None  # None if the anchor is a query
    judgement: Judgement
    source: str
    time: int  # microseconds from 1970
    seen: tuple[str, ...]  # the values of the anchor and then of each case, as JSON text
    token: str = ""  # the name of the access token that sent the item, if any

    @property
    def query(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """Returns the anchor's own values, and the values of its example cases (`like`) by id."""
        values = json.loads(self.seen[0])
        return values, values.pop(LIKE, {})

    @property
    def anchors(self) -> list[dict[str, Any]]:
        """The values that the item's cases were compared with: one set for each example case."""
        values, examples = self.query
        return [example | values for example in examples.values()] or [values]

    @property
    def seen_by_id(self) -> dict[str, str]:
        """Maps the id of each case that the item names to the values that were seen, as JSON."""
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
    """Returns a query as the JSON text that a feedback item stores.

    Missing values are dropped unless the query has example cases. There, a missing value means
    "ignore the examples' value", so it must be kept.
    """
    stored = {name: None if is_missing(value) else value for name, value in values.items()}
    if examples:
        stored[LIKE] = examples
    else:
        stored = {name: value for name, value in stored.items() if value is not None}
    return json.dumps(stored, separators=(",", ":"), default=date_text)


def _spread(places: Sequence[int], most: int) -> Sequence[int]:
    """Returns at most `most` of the places, evenly spaced from the first to the last."""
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
    # Rows of store format 1 have no token, so `token` is an empty list for them.
    for id_, kind, anchor, cases, answer, source, time, places, *token in stored["items"]:
        judgement = _stored_judgement(kind, tuple(cases), answer)
        values = tuple(seen[place] for place in places)
        items.append(Item(id_, anchor, judgement, source, time, values, *token))
    return tuple(items)


def _stored_answer(judgement: Judgement) -> str | tuple[Any, ...]:
    """Returns the "answer" field of a stored row, which every kind of judgement has."""
    match judgement:
        case Triplet():
            return judgement.answer
        case Pick():
            return judgement.chosen
        case Ranking():
            return ""
        case Pair():
            return "similar" if judgement.similar else "dissimilar"
        case Outcome():
            return judgement.helped, judgement.distance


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
        case Outcome.kind:
            return Outcome(cases[0], *answer)
    raise ValueError(f"unknown kind of feedback: {kind}")
