"""Erases what else reveals erased cases: feedback on them, and their words and labels in models."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self, TypeVar

import numpy as np

from likewise_server.cases.batches import batch_of, encode
from likewise_server.cases.cells import MISSING, OMITTED
from likewise_server.cases.filters import Filter, named_values
from likewise_server.cases.schema import Schema
from likewise_server.cases.strings import Strings
from likewise_server.cases.table import Table
from likewise_server.engine import profile_records, records
from likewise_server.engine.feedback_items import Item
from likewise_server.engine.journal import Outdated
from likewise_server.engine.state import CaseBase, Profile, Version
from likewise_server.kernels.arrays import Bools, Ints
from likewise_server.runtime.pacing import paced
from likewise_server.service.training.pruning import VERSIONS_KEPT
from likewise_server.service.writes import fitting
from likewise_server.service.writes.descriptions import Descriptions, valid_values
from likewise_server.service.writes.former_cases import rows_of
from likewise_server.service.writes.remaining import RemainingCases
from likewise_server.store.log import Record

_T = TypeVar("_T")
_Sighting = tuple[str, str]  # a case's id, and its values as feedback saw them, in JSON


class Erasure:
    """One erasure. The constructor does the slow work outside the write lock, and caches its
    results so that repeating the steps under the lock is quick.
    """

    def __init__(
        self,
        base: CaseBase,
        positions: Ints,
        ids: set[str],
        sightings: set[_Sighting],
        passes: Filter | None = None,
        labels: Sequence[Mapping[str, bytes]] = (),
    ) -> None:
        """Prepares to erase the cases at `positions`, and every trace of the cases with `ids`.

        For cases that stay, it erases the feedback that shows the `sightings`, and the former
        values that the filter `passes` accepts. It also erases the feedback on queries that have
        all of any one set of `labels`.
        """
        self._base, self._positions, self._passes = base, positions, passes
        self.live_ids = base.cases.select(positions).id_strings()
        self._ids = ids | {*self.live_ids.texts(range(len(positions)))}
        self._id_strings = Strings.of([case_id.encode() for case_id in self._ids])
        self._sightings, self._labels = sightings, labels
        self._remaining = RemainingCases(base, positions)
        self._descriptions = Descriptions(base.schema, self._erased_values(), self._remaining)
        # Results by the id() of their subject, which is held too so that its id is not reused.
        self._known: dict[int, tuple[Any, Any]] = {}
        self._words = self._remaining.lost_words(base.fits.values())
        self._digests = base.digests_of(self._ids | {case_id for case_id, _ in sightings})
        is_erased = self._is_erased(former := base.former.table())
        self._former_erased = former.take(np.flatnonzero(is_erased))
        self._former_kept = former.take(np.flatnonzero(~is_erased))
        self.profile_records(base)

    @classmethod
    def of_ids(cls, base: CaseBase, ids: Strings) -> Self:
        """Erases these ids, including cases that were deleted earlier but remain in feedback."""
        positions = np.unique(base.cases.find(ids))
        return cls(base, positions[positions >= 0], {*ids.texts(range(len(ids)))}, set())

    @classmethod
    def of_filter(
        cls, base: CaseBase, passes: Filter, labels: Sequence[Mapping[str, bytes]]
    ) -> Self:
        """Erases the matching cases, and any matching earlier values that are still stored."""
        sightings, former = [*_sightings_in(base)], base.former.table()
        seen = _table_of(base, sightings)
        deleted: set[str] = set()
        for table in filter(len, (seen, former)):
            is_deleted = passes(table) & (base.cases.find(table.ids) < 0)
            deleted.update(table.ids.texts(np.flatnonzero(is_deleted).tolist()))
        passing = {sightings[row] for row in np.flatnonzero(passes(seen))} if sightings else set()
        return cls(base, base.cases.matching(passes), deleted, passing, passes, labels)

    def profile_records(self, base: CaseBase) -> list[Record]:
        profiles = list(base.profiles.values())
        changes = [record for profile in profiles for record in self._clean_models(base, profile)]
        for profile in profiles:
            # An item is useless without the values that the user saw, so the whole item is deleted.
            if items := [i.id for i in paced(profile.feedback) if self._shows_erased(i)]:
                changes += profile_records.forgotten(base, profile, items)
        return changes

    def case_records(self, base: CaseBase) -> list[Record]:
        """Returns the records that erase the cases. It runs under the write lock."""
        fitting.check_same_fit(self._base, base)
        later = base.former.since(self._base.former)
        if later is None or self._is_erased(later).any():
            raise Outdated
        changes = [records.erased(base, self.live_ids, self._words, self._digests)]
        if len(self._former_erased):
            changes.append(records.former_cases_kept(base, [], [self._former_kept, later]))
        return changes

    def _is_erased(self, former: Table) -> Bools:
        by_id = self._id_strings.find_all(former.ids) >= 0
        return by_id | self._passes(former) if self._passes and len(former) else by_id

    def _once(self, subject: Any, work: Callable[[Any], _T]) -> _T:
        if id(subject) not in self._known:
            self._known[id(subject)] = subject, work(subject)
        return self._known[id(subject)][1]  # type: ignore[no-any-return]

    def _clean_version(self, version: Version) -> Version:
        model = version.model.without_erased(self._remaining)
        return version if model is version.model else replace(version, model=model)

    def _clean_models(self, base: CaseBase, profile: Profile) -> Iterator[Record]:
        clean = {n: self._once(v, self._clean_version) for n, v in profile.versions.items()}
        # Even if no kept version names an erased label, a pruned version in the log may. A
        # checkpoint of the profile removes that version from the disk.
        may_have_pruned = base.schema.solution and len(clean) >= VERSIONS_KEPT
        if may_have_pruned or any(v is not profile.versions[n] for n, v in clean.items()):
            yield profile_records.whole_profile(base, replace(profile, versions=clean))

    def _shows_erased(self, item: Item) -> bool:
        if any(map(self._is_of_erased, item.seen_by_id.items())):
            return True
        return item.anchor is None and self._once(
            item.seen[0],
            lambda _: self._is_about_erased(item.query[0]),
        )

    def _is_about_erased(self, query: dict[str, Any]) -> bool:
        own = _labels_in(query, self._base.schema).items() if self._labels else {}.items()
        if any(labels.items() <= own for labels in self._labels):
            return True
        return next(self._descriptions.described_by(query), None) is not None

    def _is_of_erased(self, sighting: _Sighting) -> bool:
        return sighting[0] in self._ids or sighting in self._sightings

    def _erased_values(self) -> Iterator[dict[str, Any]]:
        """The erased cases as they are, as they were, and as any feedback saw them."""
        base = self._base
        yield from rows_of(base.cases.select(self._positions).table(), base.schema)
        yield from rows_of(self._former_erased, base.schema)
        yield from (json.loads(s[1]) for s in _sightings_in(base) if self._is_of_erased(s))


def labels_named(where: Mapping[str, Any], schema: Schema) -> list[dict[str, bytes]]:
    """The labels that a filter such as {"customer": "acme"} names, if it tests nothing else."""
    each = ((values, _labels_in(values, schema)) for values in named_values(where, partly=True))
    return [labels for values, labels in each if len(labels) == len(values)]


def _labels_in(values: Mapping[str, Any], schema: Schema) -> dict[str, bytes]:
    valid = valid_values(schema, values).items()
    return {n: schema.types[n].compared(v) for n, v in valid if schema.types[n].is_label}


def _sightings_in(base: CaseBase) -> set[_Sighting]:
    items = (item for profile in base.profiles.values() for item in profile.feedback)
    return {sighting for item in paced(items) for sighting in item.seen_by_id.items()}


def _table_of(base: CaseBase, sightings: list[_Sighting]) -> Table:
    """Makes a table of the sightings. A value that a sighting lacks is taken from the case now."""
    schema, ids = base.schema, Strings.of([case_id.encode() for case_id, _ in sightings])
    rows = [
        {schema.id_column: None, **valid_values(schema, json.loads(values))}
        for _, values in paced(sightings)
    ]
    table = replace(encode(schema, [batch_of(rows)], merge=True), ids=ids)
    table.tags[(table.tags == OMITTED) & (base.cases.find(ids) < 0)] = MISSING
    return base.cases.completed(table)
