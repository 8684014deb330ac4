"""The calls on feedback, and the one that picks the next question."""

import json
from itertools import count

from likewise.v1 import feedback_pb2 as pb
from likewise_server.api.access import ANYONE, Role, caller
from likewise_server.api.rpc import paging
from likewise_server.api.rpc.models import write_weights
from likewise_server.api.rpc.retries import identity
from likewise_server.api.values import optional, read_json, read_values, write_columns, write_values
from likewise_server.engine.feedback_items import (
    Answer,
    Item,
    Judgement,
    Outcome,
    Pair,
    Pick,
    Ranking,
    Triplet,
)
from likewise_server.engine.state import DEFAULT_PROFILE
from likewise_server.errors import InvalidArgument
from likewise_server.runtime import log
from likewise_server.search.request import LIKE, Query
from likewise_server.service.service import Service
from likewise_server.service.training import verdicts
from likewise_server.service.training.sources import Source
from likewise_server.service.writes import feedback
from likewise_server.service.writes.feedback import Statement

_LOGGED_IDS = 20
_ANSWERS: dict[Answer, pb.Answer.ValueType] = {
    "closer": pb.ANSWER_CLOSER,
    "same": pb.ANSWER_SAME,
    "skip": pb.ANSWER_SKIP,
}
_ANSWER_NAMES = {number: name for name, number in _ANSWERS.items()}


class FeedbackCalls:
    def __init__(self, service: Service) -> None:
        self._journal, self._question_selector = service.journal, service.question_selector
        self._comparer = service.comparer

    def Feedback(self, request: pb.FeedbackRequest) -> pb.FeedbackResponse:
        statements = [_statement(item, number) for number, item in enumerate(request.items, 1)]
        reply = feedback.add(
            self._journal, request.case_base, request.profile, statements, identity(request)
        )
        response = pb.FeedbackResponse(pinned=reply["pinned"], revision=reply["revision"])
        for index, places, is_stored in reply.get("left_out", ()):
            ids = statements[index].ids
            response.left_out.add(index=index, ids=[ids[n] for n in places], stored=is_stored)
        dropped = {each.index for each in response.left_out if not each.stored}
        numbers = count(reply["first_id"])
        response.ids.extend(0 if n in dropped else next(numbers) for n in range(len(statements)))
        return response

    def ListFeedback(self, request: pb.ListFeedbackRequest) -> pb.ListFeedbackResponse:
        state, after = self._journal.state, paging.number_after(request)
        source = optional(request, "source")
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
        source = optional(request, "source")
        name, profile, ids = request.case_base, request.profile, request.ids[:]
        who = caller.get()
        only_of = who.name if who.role < Role.TEACH else None
        reply = feedback.delete(
            self._journal, name, profile, ids, source, identity(request), only_of
        )
        if reply["item_count"]:
            log.info(
                "feedback deleted",
                case_base=name,
                profile=profile or DEFAULT_PROFILE,
                count=reply["item_count"],
                ids=ids[:_LOGGED_IDS],
                source=source,
                caller=who.name,
            )
        return pb.DeleteFeedbackResponse(**reply)

    def ListSources(self, request: pb.ListSourcesRequest) -> pb.ListSourcesResponse:
        state, after = self._journal.state, request.page_token
        if after[:1] not in ("", "="):
            raise paging.foreign_token()
        found = self._comparer.sources(state.case_base(request.case_base), request.profile).each
        # A source's name may be empty but a page token may not, so a token is "=" and the name.
        remaining = (source for source in found if f"={source.name}" > after)
        page, token = paging.first_page(request, remaining, lambda source: f"={source.name}")
        return pb.ListSourcesResponse(
            sources=map(source_message, page), next_page_token=token, revision=state.revision
        )

    def NextQuestion(self, request: pb.NextQuestionRequest) -> pb.NextQuestionResponse:
        state = self._journal.state
        base, where = state.case_base(request.case_base), read_json(request.where, "where")
        cases, asked, feedback_count = self._question_selector.ask(base, request.profile, where)
        response = pb.NextQuestionResponse(
            settled=asked.settled, feedback_count=feedback_count, revision=state.revision
        )
        response.is_enough, response.advice = verdicts.on_progress(
            base, asked.settled, feedback_count
        )
        response.anchor, response.left, response.right = cases[base.schema.id_column]
        write_columns(response.cases, cases)
        learned = asked.learned
        write_weights(response.weights, base, base.fit.measures, learned.model, learned.intervals)
        return response


def source_message(source: Source) -> pb.Source:
    name, answers, reliability, discounted = source
    return pb.Source(name=name, count=answers, reliability=reliability, discounted=discounted)


def _statement(item: pb.FeedbackItem, number: int) -> Statement:
    def invalid(reason: str) -> InvalidArgument:
        return InvalidArgument(reason, "items").about_item("Feedback item", number)

    judgement: Judgement
    match kind := item.WhichOneof("kind"):
        case "triplet":
            answer = item.triplet.answer or pb.ANSWER_CLOSER
            if answer not in _ANSWER_NAMES:
                raise invalid(f"there is no answer {answer}.")
            judgement = Triplet(item.triplet.closer, item.triplet.farther, _ANSWER_NAMES[answer])
        case "pick":
            has_list = item.pick.HasField("all_chosen")
            if has_list and item.pick.chosen:
                raise invalid("give chosen or all_chosen, not both.")
            chosen = tuple(item.pick.all_chosen.ids) if has_list else item.pick.chosen
            judgement = Pick(tuple(item.pick.shown), chosen)
        case "ranking":
            judgement = Ranking(tuple(item.ranking.order))
        case "pair":
            if not item.pair.HasField("similar"):
                raise invalid("the pair does not say whether it is similar.")
            judgement = Pair(item.pair.b, item.pair.similar)
        case "outcome":
            if not item.outcome.HasField("helped"):
                raise invalid("the outcome does not say whether the case helped.")
            judgement = Outcome(item.outcome.case, item.outcome.helped)
        case None:
            raise invalid("it has no triplet, pick, ranking, pair or outcome.")
    said = getattr(item, kind)
    anchor, query = (
        (said.a, {}) if kind == "pair" else (said.anchor or None, read_values(said.query))
    )
    try:
        time = item.time.ToMicroseconds() if item.HasField("time") else None
    except ValueError:
        raise invalid("its time is not in the years 1 to 9999.") from None
    seen = {case_id: read_values(case.values) for case_id, case in item.seen.items()}
    token = "" if caller.get() is ANYONE else caller.get().name
    return Statement(anchor, Query.of(query), judgement, item.source, time, seen, token)


def _write_item(message: pb.FeedbackItem, item: Item) -> None:
    message.id, message.source, message.token = item.id, item.source, item.token
    message.time.FromMicroseconds(item.time)
    anchor = item.anchor or ""
    match item.judgement:
        case Triplet(closer, farther, answer):
            message.triplet.CopyFrom(
                pb.Triplet(anchor=anchor, closer=closer, farther=farther, answer=_ANSWERS[answer])
            )
        case Pick(shown, str(chosen)):
            message.pick.CopyFrom(pb.Pick(anchor=anchor, shown=shown, chosen=chosen))
        case Pick(shown) as pick:
            several = pb.Chosen(ids=pick.picked)
            message.pick.CopyFrom(pb.Pick(anchor=anchor, shown=shown, all_chosen=several))
        case Ranking(order):
            message.ranking.CopyFrom(pb.Ranking(anchor=anchor, order=order))
        case Pair(other, similar):
            message.pair.CopyFrom(pb.Pair(a=anchor, b=other, similar=similar))
        case Outcome(case, helped):
            message.outcome.CopyFrom(pb.CaseOutcome(anchor=anchor, case=case, helped=helped))
    if item.anchor is None:
        values, examples = item.query
        query = values | ({LIKE: [*examples]} if examples else {})
        write_values(getattr(message, item.judgement.kind).query, query)
    for case_id, seen in item.seen_by_id.items():
        write_values(message.seen[case_id].values, json.loads(seen))
