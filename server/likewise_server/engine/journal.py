"""The one way to change state: commit records to the store, then apply them to memory."""

import sys
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

from likewise_server.engine.applying import applied
from likewise_server.engine.state import CaseBase, State
from likewise_server.errors import Error, InvalidArgument
from likewise_server.runtime import deadlines, log
from likewise_server.runtime.limits import current_limits
from likewise_server.runtime.turns import Turns
from likewise_server.search.index.cases import Cases
from likewise_server.store.log import Head, Record, Staged
from likewise_server.store.store import Store
from likewise_server.store.tables import Tables

Reply = dict[str, Any]

_MOST_ATTEMPTS = 3


@dataclass(frozen=True)
class Change:
    """The records that a write has decided to commit, and its reply.

    `staged` holds arrays that were put in the store before the lock was taken. They belong to the
    last record that has arrays.
    """

    records: Sequence[Record] = ()
    reply: Reply = field(default_factory=dict)
    staged: Staged | None = None
    is_remembered: bool = True  # whether the reply is stored, to answer a retry


class Request(NamedTuple):
    """Tells a retry from a new write, by the client's request id and a digest of the content."""

    id: str
    digest: int


class Outdated(Exception):
    """Raised when another write has invalidated a write's preparation, which is then redone."""


@dataclass
class Write:
    """A change of one case base whose slow work is done before the write lock is taken."""

    name: str

    def case_base(self, state: State) -> CaseBase:
        return state.case_base(self.name)

    def prepare(self, before: CaseBase) -> None:
        """Does the slow work, and keeps the results for `commit`. A retry calls this again."""

    def arrays(self) -> Mapping[str, Any]:
        """The prepared arrays that are to be put in the store before the lock is taken."""
        return {}

    def commit(self, before: CaseBase, base: CaseBase) -> Change:
        """Runs under the lock. Raises `Outdated` if work on `before` does not hold for `base`."""
        raise NotImplementedError


class Journal:
    """Holds the latest `state`, which a reader takes once and uses for its whole request."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.state = State()
        self.is_reloading = False
        # The head that the latest catch-up tried to reach. Applying a record marks replaced cases
        # in place, so even a failed catch-up has changed memory. Memory is therefore valid only
        # while the log still contains this head.
        self._attempted = Head()
        self._announce: Callable[[int], None] = lambda revision: None
        self._listeners: list[Callable[[Iterable[str]], None]] = []
        self._committed: Callable[[CaseBase, CaseBase], None] = lambda before, after: None
        self._writing, self._applying = Turns(), threading.Lock()
        self._changed = threading.Condition()
        self._each_case_base = Turns(places=sys.maxsize)
        with store.reading() as tables:
            self._follow(tables)

    def commit(
        self, name: str, request: Request | None, decide: Callable[[State], Change]
    ) -> Reply:
        """Runs `decide` on the latest state under the write lock, unless the request is a retry.

        `name` is the name of the case base. The reply gains the `revision` after the write.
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
                # A write whose caller has given up must not commit, since it could undo what that
                # caller has written since.
                deadlines.check()
                committed = _write(tables, name, change)
                reply = {**change.reply, "revision": tables.head.revision}
                if request and change.is_remembered:
                    tables.remember(name, request.id, {**reply, "digest": request.digest})
                # Hold `_applying` past the commit, or the follower could apply the same records.
                after_commit.enter_context(deadlines.holding(self._applying))
            before = self.state.find(name)
            self._apply(self.state, committed, tables.head)
            if before and (after := self.state.by_uid.get(before.uid)):
                self._committed(before, after)
            return reply

    def run(self, write: Write, request: Request | None = None) -> Reply:
        """Prepares and commits the write, and tries again for as long as it is `Outdated`.

        From the second attempt on, the case base's other writes wait while this one prepares, or
        they could outdate it for ever. Other processes cannot be made to wait in that way, so the
        last attempt prepares once more under the store's lock if it has to.
        """
        turn = partial(self._each_case_base.taken, write.name)
        attempt = 1
        while True:
            with suppress(Outdated), ExitStack() as held:
                if attempt > 1:
                    held.enter_context(turn())
                decide = self._prepared(write, attempt, held)
                if attempt == 1:
                    held.enter_context(turn())
                return self.commit(write.name, request, decide)
            attempt += 1

    def _prepared(self, write: Write, attempt: int, held: ExitStack) -> Callable[[State], Change]:
        known = self.state
        try:
            write.prepare(before := write.case_base(known))
            arrays = write.arrays()
            staged = held.enter_context(self.store.staged(arrays)) if arrays else None
        except Error as refusal:
            return partial(_refuse, refusal, write.name, known if attempt == 1 else None)

        def decide(state: State) -> Change:
            base = write.case_base(state)
            try:
                return replace(write.commit(before, base), staged=staged)
            except Outdated:
                if attempt < _MOST_ATTEMPTS:
                    raise
            write.prepare(base)
            return write.commit(base, base)

        return decide

    def catch_up(self, is_enough: Callable[[State], bool] = lambda state: False) -> State:
        """Applies what other processes have committed, and returns the new state.

        The store is not read if `is_enough` accepts the current state.
        """
        if self.store.is_shared and not is_enough(self.state):
            with deadlines.holding(self._applying):
                if not is_enough(self.state):
                    with self.store.reading() as tables:
                        self._follow(tables)
        return self.state

    def announce_to(self, listener: Callable[[int], None]) -> None:
        """Calls the listener with the current revision, and with each later revision before any
        reader can see it.
        """
        with self._applying:
            self._announce = listener
            listener(self.state.revision)

    def on_change(self, listener: Callable[[Iterable[str]], None]) -> None:
        """Tells the listener the uids of all case bases now, and then of those that change."""
        with self._applying:
            self._listeners.append(listener)
            listener(self.state.by_uid)

    def on_commit(self, listener: Callable[[CaseBase, CaseBase], None]) -> None:
        """Gives the listener a case base before and after each commit of this process."""
        self._committed = listener

    def rearrange(self, uid: str, arrange: Callable[[Cases], Cases]) -> None:
        """Changes how a case base's cases are laid out in memory. No answer changes as a result."""
        with self._applying:
            if base := self.state.by_uid.get(uid):
                base = replace(base, cases=arrange(base.cases))
                self.state = replace(self.state, by_uid={**self.state.by_uid, uid: base})

    def wait(self, head: Head, timeout: float) -> State:
        """Waits until the state's head differs from `head` or the time is up. Returns the state."""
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
        """Applies the records and publishes the state once, so no reader sees half a commit."""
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


def _refuse(refusal: Error, name: str, known: State | None, state: State) -> Change:
    """Raises, under the write lock, the error with which `prepare` refused a write.

    The error waits for the lock for two reasons. The write may be a retry, which gets its earlier
    reply. Or the state `known`, on which `prepare` ran, may be out of date.
    """
    if known and known.find(name) is not state.find(name):
        raise Outdated
    raise refusal


def _earlier_reply(tables: Tables, name: str, request: Request) -> Reply | None:
    earlier = tables.reply(name, request.id)
    if earlier and earlier.pop("digest") != request.digest:
        raise InvalidArgument("request_id was used for another write.", "request_id")
    return earlier


def _write(tables: Tables, name: str, change: Change) -> list[Record]:
    for record in change.records:
        if record.kind in ("drop", "profile"):  # these replace all earlier records of their stream
            tables.erase(record.stream)
            if not record.stream.profile:
                tables.forget_replies(name)
    return tables.append(change.records, change.staged)


def _check_profiles(state: State, records: Sequence[Record]) -> None:
    """Checks the limit on profiles, since any record that names a new profile creates it."""
    for uid, profile in {record.stream for record in records}:
        if (base := state.by_uid.get(uid)) and profile and profile not in base.profiles:
            current_limits().check("profiles", len(base.profiles) + 1, "This would be profile {}")
