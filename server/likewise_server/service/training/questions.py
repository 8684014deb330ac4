"""Choosing the next question for a profile."""

import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from likewise_server.engine.feedback_items import Item
from likewise_server.engine.state import CaseBase
from likewise_server.errors import FailedPrecondition, InvalidArgument, show
from likewise_server.kernels.arrays import Floats, Ints
from likewise_server.learning.learner import Asked, learner_named
from likewise_server.learning.questions import Question
from likewise_server.learning.screening import screened
from likewise_server.measures.declared import are_quick
from likewise_server.measures.targets import Missing
from likewise_server.models.distance import Distance
from likewise_server.runtime import deadlines
from likewise_server.search.gaps import gaps_to
from likewise_server.search.index.embedded import check_ready
from likewise_server.search.pipeline import search
from likewise_server.search.request import Options, Query, Snapshot
from likewise_server.service.queries import reads
from likewise_server.service.training.training_sets import TrainingSets, built_on_base

_PROFILES_REMEMBERED = 64
# The number of recent questions that are not asked again, even if they are still unanswered.
_OPEN_QUESTIONS = 1000
_SEARCH_SECONDS = 0.04  # the time allowed for searches; two anchors are always searched
_PANEL, _PANEL_IF_SLOW = (8, 300), (4, 40)  # the numbers of anchors and of cases in `Pool.panel`
_PANEL_MEASURES = 1000  # limits anchors * measures, since each takes a Python call

_Key = tuple[str | None, frozenset[str]]


class NextQuestion(NamedTuple):
    cases: reads.Columns  # the anchor, the left and the right case
    asked: Asked
    feedback_count: int


@dataclass
class _QuestionHistory:
    """What is remembered between one profile's questions. Losing it does no harm."""

    lock: threading.Lock = field(default_factory=threading.Lock)
    panel: tuple[object, list[Floats]] | None = None  # a key for the fit and sample, and the panel
    open: deque[_Key] = field(default_factory=lambda: deque(maxlen=_OPEN_QUESTIONS))
    answered: set[_Key] = field(default_factory=set)
    feedback: Sequence[Item] = ()

    def catch_up(self, feedback: Sequence[Item]) -> None:
        known = len(self.feedback)
        if feedback[known - 1 : known] != self.feedback[known - 1 :]:  # some feedback was deleted
            self.answered, known = set(), 0
        self.answered.update((item.anchor, frozenset(item.cases)) for item in feedback[known:])
        self.feedback = feedback


class QuestionSelector:
    def __init__(self, training_sets: TrainingSets) -> None:
        self._training_sets = training_sets
        self._history_of = lru_cache(_PROFILES_REMEMBERED)(lambda key: _QuestionHistory())
        self._lock = threading.Lock()

    def ask(self, base: CaseBase, profile_name: str, where: Any) -> NextQuestion:
        profile = base.profile(profile_name)
        with self._lock:  # or two first calls could each make a history
            history = self._history_of((base.incarnation, profile.name))
        pool = _QuestionPool(base, where, history)
        if len(pool) < 3 or not base.fit.measures:
            raise FailedPrecondition(
                f"A question needs three cases that can be compared, but case base "
                f"{show(base.name)} has {len(pool)}{' that pass the filter' if where else ''}."
            )
        check_ready(base.name, base.cases, base.fit.measures)
        learner, random = learner_named(profile.learner), np.random.default_rng()
        # Two experts who ask at the same time must get different questions.
        with deadlines.holding(history.lock):
            history.catch_up(profile.feedback)
            training_set = screened(self._training_sets.of(base, profile)).training_set
            if (live := built_on_base(base, profile)) and (start := live.base_model()):
                training_set = replace(training_set, start=start)
            asked = learner.ask(training_set, pool, random)
            if asked.question is None and history.open:
                history.open.clear()  # no new question is left, so repeat the unanswered questions
                asked = learner.ask(training_set, pool, random)
            if asked.question is None:
                raise FailedPrecondition(
                    f"No new question is left: the cases of {show(base.name)} are too few or too "
                    "alike."
                )
            history.open.append(pool.key(asked.question))
        cases = reads.whole_cases(base, np.array(asked.question))
        return NextQuestion(cases, asked, profile.answer_count)


class _QuestionPool:
    """The `Pool` of a snapshot's cases that pass a filter, each known by its position."""

    def __init__(self, base: CaseBase, where: Any, history: _QuestionHistory) -> None:
        self._base, self._history = base, history
        passes = reads.filter_of(base, where)
        self._positions = base.cases.matching(passes)
        # Cached, since a question takes many searches.
        self._where = cache(passes) if passes else None

    def __len__(self) -> int:
        return len(self._positions)

    def anchors(self, random: Generator) -> Iterator[int]:
        deadline = time.monotonic() + _SEARCH_SECONDS
        for count, anchor in enumerate(self.sample(40, random).tolist()):
            if count >= 2 and time.monotonic() > deadline:
                return
            yield anchor

    def sample(self, count: int, random: Generator) -> Ints:
        return self._positions[random.choice(len(self), min(count, len(self)), replace=False)]

    def nearest(self, anchor: int, weights: Floats, count: int) -> Ints:
        base = self._base
        (like,) = base.cases.select(np.array([anchor])).ids()
        snapshot = Snapshot(base.name, base.cases, self._distance(weights))
        try:
            results = search(snapshot, [Query({}, [like])], Options(k=count, where=self._where))
        except InvalidArgument:  # a case with no compared value has no neighbours
            return np.zeros(0, np.int64)
        return results.hits.positions

    def local(self, anchor: int, cases: Ints) -> Floats:
        base, distance = self._base, self._distance(np.array(self._base.fit.start.weights))
        (case,) = reads.as_rows(reads.whole_cases(base, np.array([anchor])))
        parts = distance.parts(base.schema.comparable(case), include_missing=True)
        local = gaps_to(distance, parts, base.cases.select(cases)).local
        local[:, [isinstance(part.target, Missing) for part in parts]] = np.nan
        return local

    def panel(self) -> list[Floats]:
        fit = self._base.fit
        anchors, size = _PANEL if are_quick(fit.measures) else _PANEL_IF_SLOW
        anchors = min(anchors, max(_PANEL_MEASURES // len(fit.measures), 2))
        cases = self.sample(size, np.random.default_rng(0))
        drawn_from = fit.number, cases.tobytes()
        if not self._history.panel or self._history.panel[0] != drawn_from:
            panel = [self.local(anchor, cases[cases != anchor]) for anchor in cases[:anchors]]
            self._history.panel = drawn_from, panel
        return self._history.panel[1]

    def is_new(self, question: Question) -> bool:
        key = self.key(question)
        return key not in self._history.answered and key not in self._history.open

    def key(self, question: Question) -> _Key:
        anchor, *others = self._base.cases.select(np.array(question)).ids()
        return anchor, frozenset(others)

    def _distance(self, weights: Floats) -> Distance:
        fit = self._base.fit
        return Distance(self._base.schema, fit.measures, fit.start.with_weights(weights))
