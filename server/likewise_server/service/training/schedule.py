"""Which profile is trained next in the background, and for how long a case base keeps the turn."""

import time
from collections import defaultdict
from dataclasses import dataclass

from likewise_server.engine.journal import Journal
from likewise_server.engine.state import DEFAULT_PROFILE, CaseBase, Profile
from likewise_server.runtime import deadlines, log
from likewise_server.service.training.drift import Drift
from likewise_server.service.training.trainer import Trainer, is_due
from likewise_server.service.training.training_sets import TrainingSets

DEBOUNCE_SECONDS = 0.05

_TURN_SECONDS = 0.25
_LONGEST_BACKOFF_SECONDS = 60


@dataclass
class _Round:
    """A round of training that is due for a profile. It may take several turns and attempts."""

    due_at: float  # the round that has been due for longest is next
    spent: float = 0  # the seconds spent on local distances in earlier turns
    failures: int = 0


class Schedule:
    """Decides what to train next. It has no lock, so only the background thread may use it."""

    def __init__(self, journal: Journal, trainer: Trainer, training_sets: TrainingSets) -> None:
        self._journal, self._trainer, self._training_sets = journal, trainer, training_sets
        self._drift = Drift(training_sets, journal.state)
        self._rounds: defaultdict[str, dict[str, _Round]] = defaultdict(dict)  # by uid and profile

    def take_turn(self, uid: str) -> float | None:
        """Trains a case base for one turn. Returns the seconds until it has more work, or None."""
        if not (base := self._journal.state.by_uid.get(uid)):
            self._drift.forget(uid)
        now, known = time.monotonic(), self._rounds.pop(uid, {})
        rounds = {name: known.get(name) or _Round(now) for name in self._due(base)}
        if not rounds:
            return None
        self._rounds[uid], end = rounds, now + _TURN_SECONDS
        for name in sorted(rounds, key=lambda name: rounds[name].due_at):
            if rounds[name].due_at > now or time.monotonic() > end:
                break
            if self._attempt(uid, name, rounds[name], end):
                del rounds[name]
        # A profile that was just trained may be due again, if its model came out stale.
        next_due = min((each.due_at for each in rounds.values()), default=now)
        return max(next_due - time.monotonic(), 0)

    def _due(self, base: CaseBase | None) -> list[str]:
        """Returns the profiles that are due, the default first, since the others start from it."""
        if not base or not base.fits or base.fit.absent:
            return []
        due = [
            n for n, p in base.profiles.items() if is_due(base, p) or self._drift.is_due(base, p)
        ]
        if due and not base.has_enough_embeddings:
            return []  # training waits; the next record of embeddings triggers another turn
        return sorted(due, key=lambda name: name != DEFAULT_PROFILE)

    def _attempt(self, uid: str, name: str, round_: _Round, end: float) -> bool:
        """Works on the round until the time `end`. Returns True once the round is over."""
        base = self._journal.state.by_uid.get(uid)
        if not base or name not in base.profiles:
            return True
        try:
            if not self._prepare(base, base.profiles[name], round_, end):
                return False  # the round stays first in line, so profiles finish one by one
            if self._trainer.train_if_due(uid, name, round_.spent):
                return True
            # Someone else is training this profile. Look again soon, in case they fail.
            round_.due_at = time.monotonic() + DEBOUNCE_SECONDS
        except Exception as error:
            deadlines.check()  # if the server is stopping, this raises and logs no failure
            log.exception("training failed", case_base=base.name, profile=name)
            self._trainer.note_failure(uid, name, error)
            backoff = min(0.25 * 2 ** min(round_.failures, 10), _LONGEST_BACKOFF_SECONDS)
            round_.due_at, round_.spent = time.monotonic() + backoff, 0
            round_.failures += 1
        return False

    def _prepare(self, base: CaseBase, profile: Profile, round_: _Round, end: float) -> bool:
        """Computes the feedback's local distances until the time `end`. True once all are known."""
        began = time.monotonic()
        with self._trainer.preparing(round_.spent):
            if is_prepared := self._training_sets.prepare(base, profile, end):
                self._drift.check(base, profile)
        round_.spent += time.monotonic() - began
        return is_prepared
