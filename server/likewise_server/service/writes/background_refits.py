"""The background task that infers and refits for the case bases whose writes have not done so."""

import time

from likewise_server.engine.journal import Change, Journal, Write
from likewise_server.engine.state import CaseBase
from likewise_server.errors import FailedPrecondition, InvalidArgument, NotFound, ResourceExhausted
from likewise_server.runtime import log
from likewise_server.service.writes.fitting import CasesToFit, Refit
from likewise_server.service.writes.refitting import (
    has_outgrown,
    has_turned_over,
    inferred_again,
    unless_needless,
)

_LOCKED_SECONDS, _FULL_SECONDS = 1, 5
# Inference reads all the cases, so the next run waits this many times as long as the last took.
_REST = 20


class BackgroundRefits:
    """Infers the schema after writes. It makes a new fit only if that differs, or if one is due."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        # By uid: the `case_writes` that the last run saw, and the time until which it rests.
        self._last: dict[str, tuple[int, float]] = {}

    def take_turn(self, uid: str) -> float | None:
        base, began = self._journal.state.by_uid.get(uid), time.monotonic()
        if not base or not base.fits or base.fit.absent or base.fit.value_counts is None:
            self._last.pop(uid, None)
            return None
        seen, resting_until = self._last.get(uid, (0, 0))
        if base.case_writes in (seen, base.fit.case_writes):
            return None
        if began < resting_until:
            return resting_until - began
        with self._journal.store.lock(f"refit {uid}") as is_ours:
            if not is_ours:
                return _LOCKED_SECONDS  # another process has it, but may die before it is done
            write = _RefitIfDue(base.name)
            try:
                self._journal.run(write)
            except NotFound:  # the case base was dropped meanwhile
                return None
            except ResourceExhausted:
                return _FULL_SECONDS
            except (FailedPrecondition, InvalidArgument) as error:  # such as a plug-in's failure
                log.error("cannot refit", case_base=base.name, reason=str(error))
        self._last[uid] = base.case_writes, time.monotonic() + _REST * write.seconds_to_infer
        return None


class _RefitIfDue(Write):
    seconds_to_infer = 0.0

    def prepare(self, before: CaseBase) -> None:
        began, cases = time.thread_time(), CasesToFit.of(before)
        schema, self._refit = inferred_again(before, cases), None
        self.seconds_to_infer = time.thread_time() - began
        is_whole = has_turned_over(before.fit, cases.case_writes)
        if is_whole or schema != before.schema or has_outgrown(before.fit, cases.value_counts):
            refit = Refit.of(before, before.stated, schema, cases, whole=is_whole)
            self._refit = unless_needless(before, refit)

    def commit(self, before: CaseBase, base: CaseBase) -> Change:
        return Change(self._refit.records(before, base) if self._refit else [])
