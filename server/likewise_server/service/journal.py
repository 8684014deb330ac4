"""The one way to change state: commit records to the store, then apply them to memory."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from likewise_server.errors import InvalidArgument
from likewise_server.limits import LIMITS
from likewise_server.search.cases import Cases
from likewise_server.service.records import apply
from likewise_server.service.state import State
from likewise_server.store.log import Record, Staged, Store

Reply = dict[str, Any]


@dataclass(frozen=True)
class Change:
    """What a write decided. `staged` holds the arrays of its one record that has any."""

    records: Sequence[Record] = ()
    reply: Reply = field(default_factory=dict)
    staged: Staged | None = None


class Request(NamedTuple):
    """What tells a retry from a new write: the client's id, and a digest of what it sent."""

    id: str
    digest: int


class Journal:
    """Holds the latest `state`, which a reader takes once and uses for its whole request."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.state = State()
        self._writing = threading.Lock()
        self._changed = threading.Condition()
        self._catch_up()

    def commit(
        self, name: str, request: Request | None, decide: Callable[[State], Change]
    ) -> Reply:
        """Runs `decide` on the latest state under the write lock, unless the request was done.

        `name` is the case base's. The reply gains the `revision` after the write.
        """
        with self._writing:
            with self.store.transaction() as transaction:
                if transaction.revision > self.state.revision:
                    self._catch_up()
                if request and (earlier := transaction.reply(name, request.id)) is not None:
                    if earlier.pop("digest") != request.digest:
                        raise InvalidArgument(
                            "request_id was used for another write.", "request_id"
                        )
                    return earlier
                change = decide(self.state)
                _check_profiles(self.state, change.records)
                committed = []
                for record in change.records:
                    if record.kind == "drop":
                        transaction.erase(record.stream)
                        if not record.stream.profile:
                            transaction.forget_replies(name)
                    staged = change.staged if record.arrays else None
                    committed.append(transaction.append(record, staged))
                reply = {**change.reply, "revision": transaction.revision}
                if request:
                    transaction.remember(name, request.id, {**reply, "digest": request.digest})
            state = self.state
            for record in committed:
                state = apply(state, record)
            _count_swaps(self.state, state, committed)
            self._publish(state)
            return reply

    def rearrange(self, uid: str, arrange: Callable[[Cases], Cases]) -> None:
        """Changes how a case base's cases are laid out, which no reader can tell."""
        with self._writing:
            if base := self.state.by_uid.get(uid):
                base = replace(base, cases=arrange(base.cases))
                self.state = replace(self.state, by_uid={**self.state.by_uid, uid: base})

    def wait(self, revision: int, timeout: float) -> State:
        """The state once it is past that revision, or when the time is up."""
        with self._changed:
            self._changed.wait_for(lambda: self.state.revision > revision, timeout)
        return self.state

    def _catch_up(self) -> None:
        state = self.state
        for record in self.store.records(state.revision):
            state = apply(state, record)
        self._publish(state)

    def _publish(self, state: State) -> None:
        with self._changed:
            self.state = state
            self._changed.notify_all()


def _check_profiles(state: State, records: Sequence[Record]) -> None:
    """Any record about a new profile creates it."""
    for uid, profile in {record.stream for record in records}:
        if (base := state.by_uid.get(uid)) and profile and profile not in base.profiles:
            LIMITS.check("profiles", len(base.profiles) + 1, "This would be profile {}")


def _count_swaps(before: State, after: State, records: Sequence[Record]) -> None:
    for uid, profile in {record.stream for record in records if record.kind == "models"}:
        old, new = before.by_uid.get(uid), after.by_uid[uid]
        if old and old.fits and old.profile(profile).live != new.profile(profile).live:
            new.activity["swaps"] += 1
