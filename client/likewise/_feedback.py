"""What users say about cases, and the plans that store, list and ask for it."""

import reprlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal

from likewise._columns import decode_cases
from likewise._errors import InvalidArgument, LeftOutWarning, PinnedWarning, warn
from likewise._models import intervals_of, weights_of
from likewise._plans import Plan, Scope, all_pages, message, rpc_on
from likewise._values import (
    Id,
    Values,
    decode_map,
    encode_map,
    id_text,
    id_texts,
    json_text,
    listed,
)
from likewise.v1 import feedback_pb2 as pb

_Answer = Literal["closer", "same", "skip"]

_ANSWERS: dict[_Answer, "pb.Answer.ValueType"] = {
    "closer": pb.ANSWER_CLOSER,
    "same": pb.ANSWER_SAME,
    "skip": pb.ANSWER_SKIP,
}
_ANSWER_NAMES = {number: name for name, number in _ANSWERS.items()}


@dataclass(frozen=True, kw_only=True)
class _Item:
    source: str | None = None
    # The server fills these in, so an item that comes back equals the one that was sent.
    time: datetime | str | None = field(default=None, compare=False, repr=False)
    seen: Mapping[str, Values] | None = field(default=None, compare=False, repr=False)
    id: int | None = field(default=None, compare=False)
    token: str | None = field(default=None, compare=False, repr=False)  # the token's name

    def __post_init__(self) -> None:
        """Turns an anchor that is a list of ids into the query that is like those cases."""
        if isinstance(anchor := getattr(self, "anchor", None), list | tuple):
            object.__setattr__(self, "anchor", {"$like": id_texts(anchor)})


@dataclass(frozen=True)
class Triplet(_Item):
    """The anchor (an id or a query) is more like `closer` than like `farther`."""

    anchor: Id | Values
    closer: Id
    farther: Id
    answer: _Answer = "closer"


@dataclass(frozen=True)
class Pick(_Item):
    """`chosen` was chosen among the hits `shown`, from the top, for the anchor.

    It is an id or a list of them, where `[]` says that none of the hits would do.
    """

    anchor: Id | Values
    chosen: Id | Sequence[Id]
    shown: Sequence[Id]


@dataclass(frozen=True)
class Ranking(_Item):
    """The cases in `order` go from the most to the least like the anchor."""

    anchor: Id | Values
    order: Sequence[Id]


@dataclass(frozen=True)
class Pair(_Item):
    """Two cases are similar, or are not."""

    a: Id
    b: Id
    similar: bool = True


@dataclass(frozen=True)
class Outcome(_Item):
    """`case` was tried on the anchor's problem, and `helped` or did not.

    A case that helps less often than other hits as near moves down, until its solution is edited.
    """

    anchor: Id | Values
    case: Id
    helped: bool


Item = Triplet | Pick | Ranking | Pair | Outcome


@dataclass(frozen=True, slots=True)
class LeftOut:
    """The feedback item at `index` named the cases `ids`, which no longer exist.

    `stored` says whether the item was stored all the same, without those cases.
    """

    index: int
    ids: list[str]
    stored: bool


class FeedbackIds(list[int]):
    """An id for each item, or 0 for one that was not stored, which `left_out` then explains.

    `pinned` says that the feedback changes nothing until `train()`.
    """

    def __init__(self, ids: Iterable[int], pinned: bool, left_out: Iterable[LeftOut] = ()):
        super().__init__(ids)
        self.pinned = pinned
        self.left_out = list(left_out)


@dataclass(frozen=True, slots=True)
class Question:
    """Is the anchor more like the left case or the right one?

    `cases` holds the three cases by id. `weights` and `intervals` are those that all feedback so
    far suggests, and `settled` says how settled they are, from 0 to 1. `is_enough` says that more
    answers would add little, and `advice` says in a sentence whether to go on.
    """

    anchor: str
    left: str
    right: str
    cases: dict[str, dict[str, Any]]
    settled: float
    weights: dict[str, float]
    intervals: dict[str, tuple[float, float]]
    feedback_count: int
    is_enough: bool = False
    advice: str = ""

    def answer(self, choice: Literal["left", "right", "same", "skip"]) -> Triplet:
        """The triplet that gives this answer, to be passed to `feedback`."""
        if choice == "left":
            return Triplet(self.anchor, self.left, self.right)
        if choice == "right":
            return Triplet(self.anchor, self.right, self.left)
        if choice in ("same", "skip"):
            return Triplet(self.anchor, self.left, self.right, choice)
        raise InvalidArgument(f'An answer is "left", "right", "same" or "skip", not {choice!r}.')


def feedback(
    self: Scope,
    items: Item | Iterable[Item],
    source: str | None = None,
    *,
    timeout: float | None = None,
) -> Plan[FeedbackIds]:
    """Stores feedback, and returns its ids. Training follows in the background.

    `source` applies to the items that have none of their own. One faulty item stores none. But a
    pick or a ranking is kept as far as it can be without the cases that are gone, with a warning.
    """
    call = rpc_on(self, "Feedback", timeout)
    for number, item in enumerate(listed(items), 1):
        try:
            call.request.items.append(_encode(item, source))
        except InvalidArgument as error:
            numbered = InvalidArgument(f"Feedback item {number}: {error}")
            numbered._item = number
            raise numbered from None
    reply = yield call
    if reply.pinned:
        warn(_pinned(self))
    left_out = [LeftOut(each.index, each.ids[:], each.stored) for each in reply.left_out]
    if left_out:
        warn(_gone(left_out))
    return FeedbackIds(reply.ids, reply.pinned, left_out)


def list_feedback(
    self: Scope, source: str | None = None, *, timeout: float | None = None
) -> Plan[list[Item]]:
    """The stored feedback, or that of one source, oldest first."""
    call = rpc_on(self, "ListFeedback", timeout, source=source)
    return all_pages(call, lambda reply: map(_decode, reply.items))


def delete_feedback(
    self: Scope,
    ids: int | Iterable[int] | None = None,
    source: str | None = None,
    *,
    timeout: float | None = None,
) -> Plan[int]:
    """Deletes the items that match `ids` and `source`, and returns how many there were."""
    if ids is None and source is None:
        raise InvalidArgument("Say which feedback to delete: give ids, source, or both.")
    numbers = None if ids is None else listed(ids)
    if numbers == []:  # On the wire, no ids would leave the source to act alone.
        return 0
    call = rpc_on(self, "DeleteFeedback", timeout, ids=numbers, source=source)
    reply: pb.DeleteFeedbackResponse = yield call
    if reply.pinned and reply.item_count:
        warn(_pinned(self))
    return reply.item_count


def ask(
    self: Scope, where: Values | None = None, *, timeout: float | None = None
) -> Plan[Question]:
    """The question whose answer would teach the most, among the cases that pass `where`."""
    reply = yield rpc_on(self, "NextQuestion", timeout, where=json_text(where, "where"))
    ids = (reply.anchor, reply.left, reply.right)
    return Question(
        *ids,
        cases=dict(zip(ids, decode_cases(reply.cases), strict=True)),
        settled=reply.settled,
        weights=weights_of(reply.weights),
        intervals=intervals_of(reply.weights),
        feedback_count=reply.feedback_count,
        is_enough=reply.is_enough,
        advice=reply.advice,
    )


def _pinned(scope: Scope) -> Warning:
    text = f'The live model of "{scope.name}" is pinned, so it stays as it is until train().'
    return PinnedWarning(text)


def _gone(left_out: list[LeftOut]) -> Warning:
    gone = reprlib.repr(list(dict.fromkeys(case for each in left_out for case in each.ids)))
    kept = sum(each.stored for each in left_out)
    text = f"There are no cases {gone}. Items stored without them: {kept:,}."
    return LeftOutWarning(f"{text} Items not stored: {len(left_out) - kept:,}.")


def _encode(item: Item, source: str | None) -> pb.FeedbackItem:
    said: dict[str, Any]
    match item:
        case Triplet(anchor, closer, farther, answer):
            if not isinstance(answer, str) or answer not in _ANSWERS:
                raise InvalidArgument(f'answer is "closer", "same" or "skip", not {answer!r}.')
            ids = {"closer": id_text(closer), "farther": id_text(farther)}
            said = {"triplet": _anchored(pb.Triplet, anchor, answer=_ANSWERS[answer], **ids)}
        case Pick(anchor, chosen, shown):
            is_one = isinstance(chosen, str | bytes | Mapping) or not isinstance(chosen, Iterable)
            picked = (
                {"chosen": id_text(chosen)} if is_one else {"all_chosen": {"ids": id_texts(chosen)}}
            )
            said = {"pick": _anchored(pb.Pick, anchor, shown=id_texts(shown), **picked)}
        case Ranking(anchor, order):
            said = {"ranking": _anchored(pb.Ranking, anchor, order=id_texts(order))}
        case Pair(a, b, similar):
            if similar not in (True, False):
                raise InvalidArgument(f"similar is True or False, not {similar!r}.")
            said = {"pair": message(pb.Pair, a=id_text(a), b=id_text(b), similar=bool(similar))}
        case Outcome(anchor, case, helped):
            if helped not in (True, False):
                raise InvalidArgument(f"helped is True or False, not {helped!r}.")
            fields = {"case": id_text(case), "helped": bool(helped)}
            said = {"outcome": _anchored(pb.CaseOutcome, anchor, **fields)}
        case _:
            kinds = "Triplet, Pick, Ranking, Pair or Outcome"
            raise InvalidArgument(f"{reprlib.repr(item)} is no {kinds}.")
    sent = message(pb.FeedbackItem, source=source if item.source is None else item.source, **said)
    if item.time is not None:
        sent.time.FromDatetime(_moment(item.time))
    for case_id, values in (item.seen or {}).items():
        encode_map(values, sent.seen[id_text(case_id)].values, f"The case {case_id!r} in seen")
    return sent


def _anchored(kind: Any, anchor: Any, **fields: Any) -> Any:
    if not hasattr(anchor, "items"):
        return message(kind, anchor=id_text(anchor), **fields)
    said = message(kind, **fields)
    encode_map(anchor, said.query, "The anchor")
    return said


def _moment(time: datetime | str) -> datetime:
    try:
        return datetime.fromisoformat(str(time))
    except ValueError:
        raise InvalidArgument(f"time is a datetime or ISO 8601 text, not {time!r}.") from None


def _decode(sent: pb.FeedbackItem) -> Item:
    about: dict[str, Any] = {
        "source": sent.source or None,
        "time": sent.time.ToDatetime(UTC),
        "seen": {case_id: decode_map(case.values) for case_id, case in sent.seen.items()},
        "id": sent.id,
        "token": sent.token or None,
    }
    kind = sent.WhichOneof("kind") or "triplet"
    said = getattr(sent, kind)
    if kind == "pair":
        return Pair(said.a, said.b, said.similar, **about)
    anchor = decode_map(said.query) or said.anchor
    if kind == "pick":
        chosen = said.all_chosen.ids[:] if said.HasField("all_chosen") else said.chosen
        return Pick(anchor, chosen, said.shown[:], **about)
    if kind == "outcome":
        return Outcome(anchor, said.case, said.helped, **about)
    if kind == "ranking":
        return Ranking(anchor, said.order[:], **about)
    answer = _ANSWER_NAMES.get(said.answer, "closer")
    return Triplet(anchor, said.closer, said.farther, answer, **about)
