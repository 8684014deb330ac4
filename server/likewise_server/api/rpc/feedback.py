"""The calls on feedback, and the one that picks the next question."""

import json

from likewise.v1 import feedback_pb2 as pb
from likewise_server.api.rpc import paging
from likewise_server.api.rpc.models import write_weights
from likewise_server.api.rpc.retries import identity
from likewise_server.api.values import read_json, read_values, write_columns, write_values
from likewise_server.engine.feedback_items import (
    Answer,
    Item,
    Judgement,
    Pair,
    Pick,
    Ranking,
    Triplet,
)
from likewise_server.errors import InvalidArgument
from likewise_server.service.service import Service
from likewise_server.service.writes import feedback
from likewise_server.service.writes.feedback import Statement

_ANSWERS: dict[Answer, pb.Answer.ValueType] = {
    "closer": pb.ANSWER_CLOSER,
    "same": pb.ANSWER_SAME,
    "skip": pb.ANSWER_SKIP,
}
_ANSWER_NAMES = {number: name for name, number in _ANSWERS.items()}


class FeedbackCalls:
    def __init__(self, service: Service) -> None:
        self._journal, self._question_selector = service.journal, service.question_selector

    def Feedback(self, request: pb.FeedbackRequest) -> pb.FeedbackResponse:
        statements = [_statement(item, number) for number, item in enumerate(request.items, 1)]
        reply = feedback.add(
            self._journal, request.case_base, request.profile, statements, identity(request)
        )
        ids = range(reply["first_id"], reply["first_id"] + len(statements))
        return pb.FeedbackResponse(ids=ids, pinned=reply["pinned"], revision=reply["revision"])

    def ListFeedback(self, request: pb.ListFeedbackRequest) -> pb.ListFeedbackResponse:
        state, after = self._journal.state, paging.number_after(request)
        source = request.source if request.HasField("source") else None
        items = state.case_base(request.case_base).profile(request.profile).feedback
        remaining = (item for item in items if item.id > after and source in (None, item.source))
        page, token = paging.first_page(
            request, remaining, lambda item: item.id, lambda item: sum(map(len, item.seen))
        )
        response = pb.ListFeedbackResponse(next_page_token=token, revision=state.revision)
        for item in page:
            _write_item(response.items.add(), item)
        return response

    def DeleteFeedback(self, request: pb.DeleteFeedbackRequest) -> pb.DeleteFeedbackResponse:
        source = request.source if request.HasField("source") else None
        name, profile, ids = request.case_base, request.profile, request.ids[:]
        reply = feedback.delete(self._journal, name, profile, ids, source, identity(request))
        return pb.DeleteFeedbackResponse(**reply)

    def NextQuestion(self, request: pb.NextQuestionRequest) -> pb.NextQuestionResponse:
        state = self._journal.state
        base, where = state.case_base(request.case_base), read_json(request.where, "where")
        cases, asked, feedback_count = self._question_selector.ask(base, request.profile, where)
        response = pb.NextQuestionResponse(
            settled=asked.settled, feedback_count=feedback_count, revision=state.revision
        )
        response.anchor, response.left, response.right = cases[base.schema.id_column]
        write_columns(response.cases, cases)
        write_weights(
            response.weights, base.fit.measures, asked.learned.model, asked.learned.intervals
        )
        return response


def _statement(item: pb.FeedbackItem, number: int) -> Statement:
    def invalid(reason: str) -> InvalidArgument:
        return InvalidArgument(f"Feedback item {number}: {reason}", "items")

    judgement: Judgement
    match kind := item.WhichOneof("kind"):
        case "triplet":
            answer = item.triplet.answer or pb.ANSWER_CLOSER
            if answer not in _ANSWER_NAMES:
                raise invalid(f"there is no answer {answer}.")
            judgement = Triplet(item.triplet.closer, item.triplet.farther, _ANSWER_NAMES[answer])
        case "pick":
            judgement = Pick(tuple(item.pick.shown), item.pick.chosen)
        case "ranking":
            judgement = Ranking(tuple(item.ranking.order))
        case "pair":
            if not item.pair.HasField("similar"):
                raise invalid("the pair does not say whether it is similar.")
            judgement = Pair(item.pair.b, item.pair.similar)
        case None:
            raise invalid("it has no triplet, pick, ranking or pair.")
    said = getattr(item, kind)
    anchor, query = (
        (said.a, {}) if kind == "pair" else (said.anchor or None, read_values(said.query))
    )
    try:
        time = item.time.ToMicroseconds() if item.HasField("time") else None
    except ValueError:
        raise invalid("its time is not in the years 1 to 9999.") from None
    seen = {case_id: read_values(case.values) for case_id, case in item.seen.items()}
    return Statement(anchor, query, judgement, item.source, time, seen)


def _write_item(message: pb.FeedbackItem, item: Item) -> None:
    message.id, message.source = item.id, item.source
    message.time.FromMicroseconds(item.time)
    anchor = item.anchor or ""
    match item.judgement:
        case Triplet(closer, farther, answer):
            message.triplet.CopyFrom(
                pb.Triplet(anchor=anchor, closer=closer, farther=farther, answer=_ANSWERS[answer])
            )
        case Pick(shown, chosen):
            message.pick.CopyFrom(pb.Pick(anchor=anchor, shown=shown, chosen=chosen))
        case Ranking(order):
            message.ranking.CopyFrom(pb.Ranking(anchor=anchor, order=order))
        case Pair(other, similar):
            message.pair.CopyFrom(pb.Pair(a=anchor, b=other, similar=similar))
    said = getattr(message, item.judgement.kind)
    for case_id, seen in zip((item.anchor, *item.cases), item.seen, strict=True):
        write_values(
            said.query if case_id is None else message.seen[case_id].values, json.loads(seen)
        )
