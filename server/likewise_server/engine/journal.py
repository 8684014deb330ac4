"""The one way to change state: commit records to the store, then apply them to memory."""

import sys
import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from likewise_server.engine.records import applied
from likewise_server.engine.state import State
from likewise_server.errors import Error, InvalidArgument
from likewise_server.runtime import deadlines, log
from likewise_server.runtime.limits import current_limits
from likewise_server.runtime.turns import Turns
from likewise_server.search.index.cases import Cases
from likewise_server.store.log import Head, Record, Staged
from likewise_server.store.store import Store
from likewise_server.store.tables import Tables

Reply = dict[str, Any]


@dataclass(frozen=True)
class Change:
    """What a write decided. `staged` holds the arrays of the last record that has any."""

    records: Sequence[Record] = ()
    reply: Reply = field(default_factory=dict)
    staged: Staged | None = None
    is_remembered: bool = True  # its reply is stored, to answer a retry


class Request(NamedTuple):
    """What tells a retry from a new write: the client's id, and a digest of what it sent."""

    id: str
    digest: int


Decide = Callable[[State], Change]


class Outdated(Exception):
    """What a write has prepared no longer holds, so it must be prepared again."""


class Journal:
    """Holds the latest `state`, which a reader takes once and uses for its whole request."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.state = State()
        self.is_reloading = False
        # The head that the latest catch-up set out for. Records mark replaced cases in place, so
        # even one that failed has changed memory, which is valid only while the log has this head.
        self._attempted = Head()
        self._announce: Callable[[int], None] = lambda revision: None
        self._listeners: list[Callable[[Iterable[str]], None]] = []
        self._writing, self._applying = Turns(), threading.Lock()
        self._changed = threading.Condition()
        self._each_case_base = Turns(places=sys.maxsize)
        with store.reading() as tables:
            self._follow(tables)

    def commit(self, name: str, request: Request | None, decide: Decide) -> Reply:
        """Runs `decide` on the latest state under the write lock, unless the request is a retry.

        `name` is the case base's. The reply gains the `revision` after the write.
        """
        with self._writing.taken(name), ExitStack() as after_commit:
            # Wait for the follower before taking the store's lock, which blocks other processes.
            with deadlines.holding(self._applying):
                pass
            with self.store.writing() as tables:
                with deadlines.holding(self._applying):
                    self._follow(tables)
                if request and (earlier := _earlier_reply(tables, name, request)):
                    return earlier
                change = decide(self.state)
                _check_profiles(self.state, change.records)
                deadlines.check()  # or a late write could undo what its caller has done since
                committed = _write(tables, name, change)
                reply = {**change.reply, "revision": tables.head.revision}
                if request and change.is_remembered:
                    tables.remember(name, request.id, {**reply, "digest": request.digest})
                # Hold this past the commit, so that the follower does not apply the records too.
                after_commit.enter_context(deadlines.holding(self._applying))
            self._apply(self.state, committed, tables.head)
            return reply

    def commit_prepared(
        self,
        name: str,
        request: Request | None,
        prepare: Callable[[State], AbstractContextManager[Decide]],
    ) -> Reply:
        """For a write with slow work, which `prepare` does outside the lock.

        It gives the `decide` that checks inside the lock that the work is not `Outdated`. If it is,
        the case base's other such writes wait for the next attempt, or they could outdate them all.
        """
        is_first = True
        while True:
            turn = self._each_case_base.taken(name)
            with suppress(Outdated), ExitStack() as prepared:
                if not is_first:
                    prepared.enter_context(turn)
                known = self.state
                try:
                    decide = prepared.enter_context(prepare(known))
                except Error as refusal:
                    decide = _refusing(refusal, name, known if is_first else None)
                with turn if is_first else nullcontext():
                    return self.commit(name, request, decide)
            is_first = False

    def catch_up(self, is_enough: Callable[[State], bool] = lambda state: False) -> State:
        """The state with all that other processes have committed, unless it `is_enough` already."""
        if self.store.is_shared and not is_enough(self.state):
            with deadlines.holding(self._applying):
                if not is_enough(self.state):
                    with self.store.reading() as tables:
                        self._follow(tables)
        return self.state

    def announce_to(self, listener: Callable[[int], None]) -> None:
        """Tells the listener the revision now, and each later one before a reader can see it."""
        with self._applying:
            self._announce = listener
            listener(self.state.revision)

    def on_change(self, listener: Callable[[Iterable[str]], None]) -> None:
        """Tells the listener the uids of all case bases now, and then of those that change."""
        with self._applying:
            self._listeners.append(listener)
            listener(self.state.by_uid)

    def rearrange(self, uid: str, arrange: Callable[[Cases], Cases]) -> None:
        """Changes how a case base's cases are laid out, which no reader can tell."""
        with self._applying:
            if base := self.state.by_uid.get(uid):
                base = replace(base, cases=arrange(base.cases))
                self.state = replace(self.state, by_uid={**self.state.by_uid, uid: base})

    def wait(self, head: Head, timeout: float) -> State:
        """The state once it has left that head, or when the time is up."""
        with self._changed:
            self._changed.wait_for(lambda: self.state.head != head, timeout)
        return self.state

    def _follow(self, tables: Tables) -> None:
        state = self.state
        if tables.head == state.head == self._attempted:
            return
        if tables.holds(self._attempted):
            self._attempted = tables.head
        else:
            log.warning("reloading: the log does not go on from here", revision=state.revision)
            state, self.is_reloading = State(), True
        self._apply(state, tables.records(state.revision), tables.head)
        self.is_reloading = False

    def _apply(self, before: State, records: Iterable[Record], head: Head) -> None:
        """Only whole commits are published, since the records of one belong together."""
        state, streams = applied(before, records, head)
        for uid, profile in streams:
            old, new = before.by_uid.get(uid), state.by_uid.get(uid)
            if old and old.fits and new and profile in new.profiles:
                new.activity["swaps"] += old.profile(profile).live != new.profile(profile).live
        self._announce(head.revision)
        with self._changed:
            self.state, self._attempted = state, head
            self._changed.notify_all()
        for listener in self._listeners:
            listener({stream.uid for stream in streams})


def _refusing(refusal: Error, name: str, known: State | None) -> Decide:
    """A refusal goes through the lock too: the write may be a retry, or the state `known` old."""

    def decide(state: State) -> Change:
        if known and known.find(name) is not state.find(name):
            raise Outdated
        raise refusal

    return decide


def _earlier_reply(tables: Tables, name: str, request: Request) -> Reply | None:
    earlier = tables.reply(name, request.id)
    if earlier and earlier.pop("digest") != request.digest:
        raise InvalidArgument("request_id was used for another write.", "request_id")
    return earlier


def _write(tables: Tables, name: str, change: Change) -> list[Record]:
    for record in change.records:
        if record.kind in ("drop", "profile"):  # each takes the place of its stream's records
            tables.erase(record.stream)
            if not record.stream.profile:
                tables.forget_replies(name)
    return tables.append(change.records, change.staged)


def _check_profiles(state: State, records: Sequence[Record]) -> None:
    """Any record about a new profile creates it."""
    for uid, profile in {record.stream for record in records}:
        if (base := state.by_uid.get(uid)) and profile and profile not in base.profiles:
            current_limits().check("profiles", len(base.profiles) + 1, "This would be profile {}")
