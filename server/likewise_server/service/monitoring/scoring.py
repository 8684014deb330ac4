"""Scores solved cases as they arrive, in the background, on the snapshot from before each write.

Only the process that made a write scores it. The others get the scores from the log.
"""

import time
from collections import deque
from contextlib import suppress
from itertools import repeat
from typing import NamedTuple

import numpy as np

from likewise_server.engine import records
from likewise_server.engine.journal import Change, Journal
from likewise_server.engine.live_scores import MOST_SCORES, LiveScores, Score
from likewise_server.engine.state import CaseBase, State
from likewise_server.errors import FailedPrecondition, InvalidArgument, ResourceExhausted
from likewise_server.kernels.arrays import Ints
from likewise_server.learning.splits import FEWEST_CASES
from likewise_server.reuse.estimates import Estimate, finite
from likewise_server.reuse.held_out import affordable, fold_distances
from likewise_server.service.queries.given_cases import Given, usual_solution
from likewise_server.service.training.evaluating import evaluation_of

_COVERAGE = 0.9
_MOST_WAITING = 256  # Each write that waits keeps a snapshot in memory, so older ones are dropped.
# Scoring works for a short turn. If writes go on, it then rests `_REST` times as long, so that it
# hardly slows them.
_TURN_SECONDS, _REST = 0.1, 19
_HELD_OUT_CASES = 1000
# An error may be this many times the expected one, and above that by this share of the baseline's.
_TOLERATED, _NEGLIGIBLE = 1.25, 0.01


class _Expectation(NamedTuple):
    error: float
    tolerated: float


class Scorer:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._waiting: dict[str, deque[tuple[CaseBase, CaseBase]]] = {}
        self._rests_until = 0.0
        journal.on_commit(self._notice)

    def take_turn(self, uid: str) -> float | None:
        began, started = self._journal.state.by_uid.get(uid), time.monotonic()
        if not began:
            self._waiting.pop(uid, None)
            return None
        if not (waiting := self._waiting.get(uid)):
            return None
        if started < self._rests_until:
            return self._rests_until - started
        solution, guess, scores = began.predicted, None, list[Score]()
        while waiting and time.monotonic() < started + _TURN_SECONDS:
            before, after = waiting.popleft()
            # Embeddings or memory may be lacking, or the write may have changed a type.
            with suppress(FailedPrecondition, InvalidArgument, ResourceExhausted):
                if _is_ready(before, solution) and len(new := _newly_solved(before, after)):
                    guess = guess or usual_solution(before)
                    scores += _scored(before, after, new, guess)
        is_busy = self._journal.state.by_uid.get(uid, began).case_writes != began.case_writes
        if scores:
            self._store(began, LiveScores(solution, (*scores,), len(scores)))
        if is_busy:  # A first turn also calibrates, which must not put the next one off for long.
            now = time.monotonic()
            self._rests_until = now + _REST * min(now - started, 2 * _TURN_SECONDS)
        return 0 if waiting else None

    def _notice(self, before: CaseBase, after: CaseBase) -> None:
        """It runs under the write lock, so it only takes note."""
        has_solved = after.solved_writes > before.solved_writes
        has_written = after.case_writes > before.case_writes
        if has_solved and has_written and before.fits and before.cases.count >= FEWEST_CASES:
            waiting = self._waiting.setdefault(after.uid, deque(maxlen=_MOST_WAITING))
            waiting.append((before, after))

    def _store(self, began: CaseBase, scores: LiveScores) -> None:
        def decide(state: State) -> Change:
            base = state.by_uid.get(began.uid)
            is_same = base and base.incarnation is began.incarnation
            return Change([records.scored(base, scores)] if base and is_same else [])

        with suppress(ResourceExhausted):  # The disk is full.
            self._journal.commit(began.name, None, decide)


def _is_ready(base: CaseBase, solution: str) -> bool:
    return base.predicted == solution and base.solved_count >= FEWEST_CASES


def _newly_solved(before: CaseBase, after: CaseBase) -> Ints:
    """A sample of the cases that the write gave their first solution, as positions in `after`.

    A case that was solved already would be predicted from itself.
    """
    solution, segment = before.schema.solution or "", after.cases.segments[-1]
    rows = np.flatnonzero(
        segment.table.column(solution).present & segment.live(after.cases.revision)
    )
    earlier = before.cases.find(segment.table.ids.take(rows))
    is_new = earlier < 0
    is_new[~is_new] = ~before.cases.select(earlier[~is_new]).present(solution)
    new = after.cases.starts[-2] + rows[is_new]
    most = affordable(MOST_SCORES, before.cases, [before.distance(before.version())])
    return after.cases.oldest_first(np.random.default_rng(0).permutation(new)[:most])


def _scored(before: CaseBase, after: CaseBase, positions: Ints, guess: Estimate) -> list[Score]:
    if not (expected := _expectation(before)):
        return []
    given = Given.of(before, after.cases.select(positions).table(), guess)
    scores, held = given.scored(before.version(), _COVERAGE)
    each = zip(scores.each, given.baseline.each, held or repeat(None), strict=False)
    return [Score(*own, expected.error, expected.tolerated, time.time()) for own in each]


def _expectation(base: CaseBase) -> _Expectation | None:
    """The live model's error on held-out cases. It is measured once, or drift would raise it."""
    version = base.predicting(base.version())

    def measured() -> _Expectation | None:
        distances = fold_distances(base.distance(version))
        evaluation = evaluation_of(base, distances, version.model.fold_count, _HELD_OUT_CASES)
        if not evaluation:
            return None
        scores = evaluation.scores(distances)
        errors, count = np.array(scores.each), len(scores.errors)
        scale = errors.max() or 1
        # A few cases may all be easy by chance, so the margin grows as they get fewer.
        most = scores.error + 2 * scale * float((errors / scale).std() / np.sqrt(count))
        margin = evaluation.baseline.error * (_NEGLIGIBLE + 3 / count)
        return _Expectation(scores.error, finite(_TOLERATED * most + margin))

    key = "expected error", version.created, version.fit, base.predicted
    return base.shared.result(key, measured, bool)
