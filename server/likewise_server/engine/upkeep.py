"""Background tasks: merging segments in memory, and cutting the log on disk."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from typing import Any

from likewise_server.engine import profile_records, records
from likewise_server.engine.journal import Journal
from likewise_server.engine.memory import release_freed, reserved_for_task
from likewise_server.engine.state import CaseBase, Profile, State
from likewise_server.errors import FailedPrecondition, InvalidArgument, ResourceExhausted
from likewise_server.measures.embeddings import Embedding
from likewise_server.measures.measure import Prepared
from likewise_server.measures.terms import SET_SIZE
from likewise_server.runtime import deadlines
from likewise_server.search.index.compaction import due_for_merge, merged
from likewise_server.search.index.embedded import is_ready
from likewise_server.search.index.segment import Segment
from likewise_server.store.log import Backlog, Stream
from likewise_server.store.store import Store

# A restart replays at most about this many records for a profile or a small case base.
_MOST_RECORDS = 500
_SPARE_BYTES = 1 << 20
_RETRY_SECONDS = 1


def merge_segments(journal: Journal, uid: str) -> float | None:
    """Does one merge if it is due. Returns 0 afterwards, since another merge may then be due."""
    base = journal.state.by_uid.get(uid)
    if not base:
        return None
    prepare(base, base.cases.segments)
    if not (sources := due_for_merge(base.cases, base.compared)):
        return None
    revision = base.cases.revision
    with _reserved_for_copy(base, sources) as fits:
        if fits:
            segment = merged(sources, revision, base.compared)
            # Now, so that no query has to index the new segment.
            prepare(base, [segment] if segment else [])
            journal.rearrange(uid, lambda cases: cases.with_merged(sources, segment, revision))
    return 0 if fits else _RETRY_SECONDS


def prepare(base: CaseBase, segments: Sequence[Segment]) -> None:
    """Builds the inverted indexes and matrices that the live models search, so no query has to."""
    for _, measure in base.live_measures():
        name = measure.attributes[0]
        if not isinstance(measure, Prepared) or not measure.accepts([base.schema.attributes[name]]):
            continue
        if isinstance(measure, Embedding) and not is_ready(base.cases, measure):
            continue
        unpack: Any = base.schema.types[name].unpack
        for pool in (segment.table.column(name).pool for segment in segments):
            # A query will report the same error.
            with suppress(FailedPrecondition, InvalidArgument):
                if len(pool) > SET_SIZE:
                    measure.prepared(pool, unpack)
    for segment in segments:
        for pool in segment.table.pools:
            pool.forget_sources()


def cut_log(journal: Journal, uid: str) -> float | None:
    """Replaces a case base's long runs of records with checkpoints, and frees their space."""
    store, is_done = journal.store, True
    if _streams_to_cut(journal, uid):
        with store.lock("checkpoints") as is_ours:
            if not is_ours:
                return _RETRY_SECONDS  # another process has the lock, but may die before it is done
            # Look again, since another process may have cut some streams before the lock was free.
            for stream in _streams_to_cut(journal, uid):
                deadlines.check()
                try:
                    is_done &= _cut(store, journal.state, stream)
                except ResourceExhausted:  # the disk is full now, but space may be freed later
                    is_done = False
    return None if store.shrink() and is_done else _RETRY_SECONDS


def _streams_to_cut(journal: Journal, uid: str) -> list[Stream]:
    with journal.store.reading() as tables:
        backlogs = tables.backlogs(uid)
    base = journal.state.by_uid.get(uid)
    return [s for s, backlog in backlogs.items() if base and _is_due(base, s.profile, backlog)]


def _is_due(base: CaseBase, profile: str, backlog: Backlog) -> bool:
    if not profile:
        return _cases_need_checkpoint(base, backlog)
    return profile in base.profiles and _profile_needs_checkpoint(base.profiles[profile], backlog)


def _cut(store: Store, state: State, stream: Stream) -> bool:
    """Writes the stream's checkpoint. False if there is not enough memory yet."""
    base = state.by_uid.get(stream.uid)
    if base and stream.profile in base.profiles:
        store.checkpoint(
            profile_records.whole_profile(base, base.profiles[stream.profile]), state.head
        )
    elif base and not stream.profile:
        with _reserved_for_copy(
            base, () if records.is_compact(base) else base.cases.segments
        ) as fits:
            if not fits:
                return False
            store.checkpoint(records.whole_case_base(base), state.head)
        release_freed()
    return True


def _reserved_for_copy(base: CaseBase, segments: Sequence[Segment]) -> AbstractContextManager[bool]:
    """Reserves memory to index the live cases again, which takes about twice their size."""
    revision = base.cases.revision
    return reserved_for_task(int(2 * sum(s.size * s.live(revision).mean() for s in segments)))


def _cases_need_checkpoint(base: CaseBase, backlog: Backlog) -> bool:
    """A checkpoint's cost grows with the cases, so a large case base waits longer for one."""
    cases = base.cases
    is_called_for = "erase" in backlog.sizes or "retype" in backlog.sizes
    if is_called_for or backlog.records > max(_MOST_RECORDS, cases.count // 200):
        return True
    held = sum(segment.table.size for segment in cases.segments) + cases.embeddings_size
    live = held * cases.count // max(cases.starts[-1], 1)
    written = backlog.sizes.get("write", 0) + backlog.sizes.get("fit", 0)
    deleted = "delete" in backlog.sizes
    # A restart must index the cases of "write" records, but a checkpoint's cases are already in
    # order. So cut the log when it has many writes, or is mostly deleted cases.
    return written > live // 4 + _SPARE_BYTES or (
        deleted and sum(backlog.sizes.values()) > 2 * live + _SPARE_BYTES
    )


def _profile_needs_checkpoint(profile: Profile, backlog: Backlog) -> bool:
    """Whether the profile has many records, or deleted feedback that should leave the disk."""
    most = max(_MOST_RECORDS, len(profile.feedback) // 20)
    return backlog.records > most or "forget" in backlog.sizes
