"""Applies the log's records to the state in memory."""

from collections.abc import Iterable
from dataclasses import replace

from likewise_server.engine import profile_records, records
from likewise_server.engine.state import CaseBase, State
from likewise_server.store.log import Head, Record, Stream


def applied(state: State, changes: Iterable[Record], head: Head) -> tuple[State, set[Stream]]:
    """Applies whole commits. Returns the new state, and the streams that the records changed."""
    bases, uids, streams, refitted = dict(state.by_uid), state.uids, set(), set()
    for record in changes:
        _apply(bases, record)
        streams.add(record.stream)
        if record.kind in ("fit", "retype"):
            refitted.add(record.stream.uid)
        elif record.kind in ("case_base", "drop"):
            uids = {}
    for uid in refitted & bases.keys():
        bases[uid] = replace(bases[uid], fits=bases[uid].fits_in_use())
    return State(head, bases, uids or {base.name: uid for uid, base in bases.items()}), streams


def previewed(base: CaseBase, changes: Iterable[Record]) -> CaseBase:
    """Returns the case base as it will be after these records, which are not yet committed.

    They must be records about profiles. Records about cases mark rows in place, so they cannot be
    applied a second time.
    """
    bases = {base.uid: base}
    for record in changes:
        _apply(bases, record)
    return bases[base.uid]


def _apply(bases: dict[str, CaseBase], record: Record) -> None:
    uid, name = record.stream
    # The case base may not exist yet during a replay, because a checkpoint of its cases can come
    # later in the log than the records of its profiles.
    base = bases.get(uid) or CaseBase(uid)
    if name:
        profiles = dict(base.profiles)
        profiles.pop(name, None)
        if record.kind != "drop":
            profiles[name] = profile_records.APPLIERS[record.kind](base.profile(name), record.body)
        before = profile_records.counters(base)
        counters = {key: max(n, record.body.get(key, 0)) for key, n in before.items()}
        bases[uid] = replace(base, profiles=profiles, **counters)
    elif record.kind == "drop":
        bases.pop(uid, None)
    else:
        bases[uid] = records.APPLIERS[record.kind](base, record)
