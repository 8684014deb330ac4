"""Storing and deleting feedback."""

import json
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any

import numpy as np

from likewise_server.cases.soft_constraints import values_of
from likewise_server.engine import profile_records
from likewise_server.engine.feedback_items import (
    Item,
    Judgement,
    Outcome,
    Pair,
    Pick,
    Ranking,
    Triplet,
    query_text,
)
from likewise_server.engine.journal import Change, Journal, Reply, Request, Write
from likewise_server.engine.memory import check_memory
from likewise_server.engine.state import CaseBase, State
from likewise_server.errors import Error, InvalidArgument, PermissionDenied, show
from likewise_server.measures.measure import Aligning
from likewise_server.models.model import rescaled
from likewise_server.runtime.limits import current_limits
from likewise_server.runtime.pacing import paced
from likewise_server.search.request import Query
from likewise_server.service.queries import reads
from likewise_server.service.training.training_sets import locals_of
from likewise_server.service.writes import fitting
from likewise_server.service.writes.leaving_out import without


@dataclass(frozen=True)
class Statement:
    """A feedback item as it arrives, before it is checked and numbered."""

    anchor: str | None
    query: Query
    judgement: Judgement
    source: str = ""
    time: int | None = None
    seen: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    token: str = ""

    @property
    def anchor_ids(self) -> Sequence[str]:
        return self.query.like if self.anchor is None else [self.anchor]

    @property
    def ids(self) -> list[str]:
        return [*self.anchor_ids, *self.judgement.cases]


def add(
    journal: Journal,
    name: str,
    profile_name: str,
    statements: Sequence[Statement],
    request: Request | None = None,
) -> Reply:
    check_memory()
    journal.catch_up()  # so that the items record the cases' latest values
    return journal.run(_AddFeedback(name, profile_name, statements), request)


@dataclass
class _AddFeedback(Write):
    profile: str
    statements: Sequence[Statement]

    def prepare(self, before: CaseBase) -> None:
        """Checks the items, and reads the values of their cases."""
        statements = self.statements
        before.profile(self.profile)  # refuses an invalid profile name
        all_ids = {id_ for said in statements for id_ in said.ids}
        wanted = {id_ for said in statements for id_ in said.ids if id_ not in said.seen}
        current = {
            case.pop(before.schema.id_column): _json(case)
            for case in paced(reads.as_rows(reads.get(before, list(wanted))))
        }
        # Unknown ids are treated as deleted cases and left out, unless no id at all is known. Then
        # the ids are probably wrong, and the caller gets an error.
        may_leave_out = bool(current) or any(said.seen for said in statements)
        named = [*all_ids] if len(before.erased_ids) else []
        erased = {*compress(named, np.isin(before.digests_of(named), before.erased_ids))}
        self._items: list[Item] = []
        # This lists positions and not ids, because an erasure does not reach the stored reply.
        self._left_out: list[Any] = []
        for index, said in enumerate(paced(statements)):
            try:
                _check(said)
                if erased and (places := _showing_erased(before, said, erased)):
                    self._left_out.append([index, places, False])
                    continue
                unknown = {id_ for id_ in said.ids if id_ not in current and id_ not in said.seen}
                kept: Statement | None = said
                if (
                    unknown
                    and may_leave_out
                    and isinstance(said.judgement, Pick | Ranking | Outcome)
                ):
                    gone = [place for place, id_ in enumerate(said.ids) if id_ in unknown]
                    has_anchor = unknown.isdisjoint(said.anchor_ids)
                    rest = without(said.judgement, unknown) if has_anchor else None
                    kept = replace(said, judgement=rest) if rest else None
                    self._left_out.append([index, gone, bool(kept)])
                if kept:
                    self._items.append(_item(before, kept, current))
            except Error as error:
                raise error.about_item("Feedback item", index + 1, "items") from None
        self._items = _with_distances(before, self._items)

    def commit(self, before: CaseBase, base: CaseBase) -> Change:
        fitting.check_same_fit(before, base)
        profile, first_id = base.profile(self.profile), base.last_item + 1
        items = [replace(item, id=number) for number, item in enumerate(self._items, first_id)]
        reply = {"first_id": first_id, "pinned": profile.pinned, "left_out": self._left_out}
        return Change(
            [profile_records.feedback_added(base, profile, items)] if items else [], reply
        )


def _with_distances(base: CaseBase, items: list[Item]) -> list[Item]:
    """Gives each outcome the distance of its case."""
    said = {n: item.judgement for n, item in enumerate(items) if type(item.judgement) is Outcome}
    if not said or not base.fit.measures:
        return items
    local = locals_of(base.schema, base.fit.measures, [replace(items[n], id=n) for n in said])
    gaps = np.vstack([*local.values()])[:, : len(base.fit.measures)]
    weights = rescaled(np.array(base.fit.start.weights), ~np.isnan(gaps))
    for (n, outcome), distance in zip(
        said.items(), (np.nan_to_num(gaps) * weights).sum(axis=1).tolist(), strict=True
    ):
        items[n] = replace(items[n], judgement=replace(outcome, distance=distance))
    return items


def _showing_erased(base: CaseBase, said: Statement, erased: set[str]) -> list[int]:
    """Returns the positions in `said.ids` of erased cases.

    A new case that has since taken an erased id does not count, provided that the feedback saw that
    new case's values.
    """
    cases = reads.as_rows(reads.get(base, [id_ for id_ in said.ids if id_ in erased]))
    stored = {case[base.schema.id_column]: json.loads(_json(case)) for case in cases}

    def is_as_stored(case_id: str) -> bool:
        seen = json.loads(_json(said.seen.get(case_id, {})))
        return case_id in stored and all(stored[case_id].get(n) == v for n, v in seen.items())

    return [n for n, id_ in enumerate(said.ids) if id_ in erased and not is_as_stored(id_)]


def _item(base: CaseBase, statement: Statement, current: Mapping[str, str]) -> Item:
    """Builds the item to store, with the values that were seen. `commit` gives it its id."""
    seen = []
    for case_id in statement.ids:
        if case_id in statement.seen and base.fits:
            base.schema.comparable(
                statement.seen[case_id], f"Case {show(case_id)}", allows_soft=False
            )
            seen.append(_json(statement.seen[case_id]))
        elif case_id in current:
            seen.append(current[case_id])
        else:
            reads.positions_of(base, [case_id], "items")  # raises NotFound
    if statement.anchor is None:
        values, like, *_ = statement.query
        examples = dict(zip(like, map(json.loads, seen), strict=False))
        for given in [{**example, **values} for example in examples.values()] or [{**values}]:
            query = base.schema.comparable(given, "The anchor")
            base.distance(base.version()).parts(query)  # refuses a query with nothing to compare
        seen[: len(like)] = [query_text(values, examples)]
    moment = time.time_ns() // 1000 if statement.time is None else statement.time
    anchor, judgement, source = statement.anchor, statement.judgement, statement.source
    item = Item(0, anchor, judgement, source, moment, (*seen,), statement.token)
    _check_alignments(base, item)
    return item


def _check_alignments(base: CaseBase, item: Item) -> None:
    """Refuses an anchor too long to align with its cases, which would fail every training."""
    longest = max(map(len, item.seen))  # a cheap bound, as a value's JSON is longer than the value
    for measure in base.fit.measures.values():
        if isinstance(measure, Aligning) and longest**2 > measure.most_steps:
            (name,) = measure.attributes
            anchors, cases = (
                [base.schema.comparable(values).get(name, ()) for values in side]
                for side in (item.anchors, map(json.loads, item.seen[1:]))
            )
            length = max(len(value) for asked in anchors for value in values_of(asked))
            measure.check_steps(length, max(map(len, cases)))


def _check(statement: Statement) -> None:
    kind, cases = statement.judgement.kind, statement.judgement.cases
    values, like, *_ = statement.query
    statement.query.check_size(current_limits())
    if statement.anchor is not None and (values or like):
        raise InvalidArgument("give the anchor either as an id or as a query, not both.")
    if statement.anchor is None and not (values or like):
        raise InvalidArgument("the anchor is empty. Give a case's id, or a query.")
    if "" in statement.ids:
        raise InvalidArgument(f"one of the {kind}'s ids is empty.")
    match statement.judgement:
        case Triplet(closer, farther) if closer == farther:
            raise InvalidArgument(f"closer and farther are the same case, {show(closer)}.")
        case Pair(other) if other == statement.anchor:
            raise InvalidArgument(f"a pair needs two different cases, not {show(other)} twice.")
        case Pick(shown) as pick:
            if pick.chosen == "" and "" not in shown:
                raise InvalidArgument("a pick needs the chosen case, or an empty list for none.")
            for chosen in sorted({*pick.picked} - {*shown}):
                raise InvalidArgument(f"the chosen case {show(chosen)} is not among those shown.")
            if not shown:
                raise InvalidArgument("a pick needs the cases that were shown.")
            if len({*pick.picked}) < len(pick.picked):
                raise InvalidArgument("a case is chosen twice.")
        case Ranking(order) if len(order) < 2:
            raise InvalidArgument("a ranking needs at least two cases.")
    current_limits().check("item_cases", len(cases), f"the {kind} has {{}} cases")
    if len(set(cases)) < len(cases):
        repeated = next(case for case in cases if cases.count(case) > 1)
        raise InvalidArgument(f"the {kind} has the case {show(repeated)} twice.")


def _json(values: Mapping[str, Any]) -> str:
    return query_text(values, {})


def delete(
    journal: Journal,
    name: str,
    profile_name: str,
    ids: Sequence[int],
    source: str | None,
    request: Request | None = None,
    only_of: str | None = None,
) -> Reply:
    """Deletes feedback by id or source.

    With `only_of`, only items that this token sent are deleted.
    """
    wanted = set(ids)

    def decide(state: State) -> Change:
        base = state.case_base(name)
        profile = base.profile(profile_name)
        matching = [
            item
            for item in profile.feedback
            if (item.id in wanted if wanted else source is not None)
            and source in (None, item.source)
        ]
        deleted = [i.id for i in matching if only_of is None or (i.token and i.token == only_of)]
        if wanted and (others := {item.id for item in matching}.difference(deleted)):
            raise PermissionDenied(
                f"The token {show(only_of)} may delete only its own feedback, which item "
                f"{min(others)} is not. Nothing was deleted."
            )
        reply = {"item_count": len(deleted), "pinned": profile.pinned}
        return Change(profile_records.forgotten(base, profile, deleted) if deleted else [], reply)

    return journal.commit(name, request, decide)
