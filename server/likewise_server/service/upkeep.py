"""Background chores: merging segments in memory, and cutting the log on disk."""

from likewise_server.search.merging import due_for_merge, merged
from likewise_server.service import records
from likewise_server.service.journal import Journal
from likewise_server.service.memory import release_freed
from likewise_server.service.state import CaseBase, Profile, State
from likewise_server.store.log import Backlog, Stream
from likewise_server.store.store import Store

# A restart replays at most about this many records for a profile or a small case base.
_MOST_RECORDS = 500
_SPARE_BYTES = 1 << 20


def merge_segments(journal: Journal) -> bool:
    """True if it merged any, since that may call for another merge."""
    return sum(_merge(journal, base) for base in journal.state.by_uid.values()) > 0


def _merge(journal: Journal, base: CaseBase) -> bool:
    sources, revision = due_for_merge(base.cases, base.compared), base.cases.revision
    if sources:
        segment = merged(sources, revision, base.compared)
        journal.rearrange(base.uid, lambda cases: cases.with_merged(sources, segment, revision))
    return bool(sources)


def cut_log(journal: Journal) -> bool:
    """True if it should run again although nothing has changed."""
    store = journal.store
    if _streams_to_cut(journal):
        with store.lock("checkpoints") as is_ours:
            if not is_ours:
                return True  # its holder may die
            for stream in _streams_to_cut(journal):  # its last holder may have cut some
                _cut(store, journal.state, stream)
    return not store.shrink()


def _streams_to_cut(journal: Journal) -> list[Stream]:
    with journal.store.reading() as tables:
        backlogs = tables.backlogs()
    bases = journal.state.by_uid
    return [
        stream
        for stream, backlog in backlogs.items()
        if (base := bases.get(stream.uid)) and _is_due(base, stream.profile, backlog)
    ]


def _is_due(base: CaseBase, profile: str, backlog: Backlog) -> bool:
    if not profile:
        return _outgrown(base, backlog)
    return profile in base.profiles and _outdated(base.profiles[profile], backlog)


def _cut(store: Store, state: State, stream: Stream) -> None:
    if not (base := state.by_uid.get(stream.uid)):
        return
    if profile := base.profiles.get(stream.profile):
        store.checkpoint(records.whole_profile(base, profile), state.head)
    elif not stream.profile:
        store.checkpoint(records.whole_case_base(base), state.head)
        release_freed()


def _outgrown(base: CaseBase, backlog: Backlog) -> bool:
    """A checkpoint costs as much as the cases are many, so a large base waits longer for one."""
    cases = base.cases
    if backlog.records > max(_MOST_RECORDS, cases.count // 200) or "erase" in backlog.sizes:
        return True
    held = sum(segment.table.size for segment in cases.segments)
    live = held * cases.count // max(cases.starts[-1], 1)
    written, deleted = backlog.sizes.get("write", 0), "delete" in backlog.sizes
    # A restart must index what was written, but finds a checkpoint's cases already in order.
    return written > live // 4 + _SPARE_BYTES or (
        deleted and sum(backlog.sizes.values()) > 2 * live + _SPARE_BYTES
    )


def _outdated(profile: Profile, backlog: Backlog) -> bool:
    """Deleted feedback should leave the disk too, and soon."""
    most = max(_MOST_RECORDS, len(profile.feedback) // 20)
    return backlog.records > most or "forget" in backlog.sizes
