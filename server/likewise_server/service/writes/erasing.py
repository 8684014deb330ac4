"""What goes with erased cases: the feedback on them, and their words and labels in models."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

from likewise_server import deadlines
from likewise_server.arrays import Ints
from likewise_server.cases.scalars import UnfitValue, is_missing
from likewise_server.cases.words import words
from likewise_server.engine import records
from likewise_server.engine.feedback_items import Item
from likewise_server.engine.state import CaseBase, Profile, Version
from likewise_server.measures.text import OnWords
from likewise_server.pacing import paced
from likewise_server.service.queries import reads
from likewise_server.service.training.pruning import VERSIONS_KEPT
from likewise_server.service.writes.remaining import RemainingCases, texts_in
from likewise_server.store.log import Record

_CASES_AT_ONCE = 1000

_T = TypeVar("_T")
_Values = frozenset[tuple[str, Any]]  # each attribute with its value as it is stored


class Erasure:
    """Of the cases at `positions`, and of any with those `ids` that were deleted earlier.

    It remembers what it has looked at. So `records` is slow only once, outside the write lock.
    """

    def __init__(self, base: CaseBase, positions: Ints, ids: set[str]) -> None:
        self._base, self._positions, self._ids = base, positions, ids
        self._remaining = RemainingCases(base, positions)
        self._seen: dict[int, tuple[Any, Any]] = {}  # by id(), with the object that has that id

    def lost_words(self) -> dict[str, list[str]]:
        """For each attribute, the words that a fit has counted and no remaining case has."""
        fits = self._base.fits.values()
        measures = [m for fit in fits for m in fit.measures.values() if isinstance(m, OnWords)]
        lost: dict[str, set[str]] = {}
        for measure in paced(measures):
            lost.setdefault(measure.attributes[0], set()).update(measure.corpus.frequencies)
        for name, wording in {(m.attributes[0], m.wording) for m in measures}:
            lost[name] -= self._remaining.words_in(name, wording)
        return {name: sorted(words) for name, words in lost.items() if words}

    def records(self, base: CaseBase) -> list[Record]:
        """Those about the profiles."""
        profiles = list(base.profiles.values())
        changes = [record for profile in profiles for record in self._clean_models(base, profile)]
        for profile in profiles:
            # Feedback means nothing without the values that were seen, so its items go whole.
            if items := [i.id for i in paced(profile.feedback) if self._shows_one(i)]:
                changes += records.forgotten(base, profile, items)
        return changes

    def _once(self, subject: Any, work: Callable[[Any], _T]) -> _T:
        if id(subject) not in self._seen:
            self._seen[id(subject)] = subject, work(subject)
        return self._seen[id(subject)][1]  # type: ignore[no-any-return]

    def _clean_version(self, version: Version) -> Version:
        model = version.model.without_erased(self._remaining)
        return version if model is version.model else replace(version, model=model)

    def _clean_models(self, base: CaseBase, profile: Profile) -> Iterator[Record]:
        clean = {n: self._once(v, self._clean_version) for n, v in profile.versions.items()}
        # Even if they are all clean, the log may still have one that was pruned.
        may_have_pruned = base.schema.solution and len(clean) >= VERSIONS_KEPT
        if may_have_pruned or any(v is not profile.versions[n] for n, v in clean.items()):
            yield records.whole_profile(base, replace(profile, versions=clean))

    def _shows_one(self, item: Item) -> bool:
        if not self._ids.isdisjoint(item.seen_by_id):
            return True
        return item.anchor is None and self._once(
            item.seen[0], lambda _: self._describes_one(item.query[0])
        )

    def _describes_one(self, query: dict[str, Any]) -> bool:
        """Whether a word of the query, one of its texts or all of it fits erased cases alone."""
        remaining = self._remaining
        if not all(map(remaining.has_word, _words_of(query) & self._erased_words)):
            return True
        options = {name: each for name, given in query.items() if (each := _named_values(given))}
        parts = [{name: each[0] for name, each in options.items() if not each[1:]}]
        parts += [{name: v} for name, each in options.items() for v in each if type(v) is str]
        return any(self._fits_one(part) and not remaining.has_case_with(part) for part in parts)

    def _fits_one(self, values: Mapping[str, Any]) -> bool:
        wanted = self._stored(values)
        cases = self._erased_by_value.get(min(wanted), []) if wanted else []
        return len(wanted) == len(values) and any(wanted <= case for case in cases)

    @cached_property
    def _erased_by_value(self) -> dict[tuple[str, Any], list[_Values]]:
        cases: dict[tuple[str, Any], list[_Values]] = {}
        for case in map(self._stored, self._erased()):
            for value in case:
                cases.setdefault(value, []).append(case)
        return cases

    @cached_property
    def _erased_words(self) -> set[str]:
        return {word for case in self._erased() for word in _words_of(case)}

    def _erased(self) -> Iterator[dict[str, Any]]:
        """Their values now, and as any feedback saw them."""
        for start in range(0, len(self._positions), _CASES_AT_ONCE):
            deadlines.check()
            cases = self._base.cases.select(self._positions[start : start + _CASES_AT_ONCE])
            yield from reads.as_rows(cases.all_values(list(self._base.schema.attributes)))
        for profile in self._base.profiles.values():
            for item in paced(profile.feedback):
                shown = item.seen_by_id.items()
                yield from (json.loads(seen) for case_id, seen in shown if case_id in self._ids)

    def _stored(self, case: Mapping[str, Any]) -> _Values:
        types, values = self._base.schema.types, set()
        for name, value in case.items():
            if name in types and not is_missing(value):
                with suppress(UnfitValue):
                    values.add((name, types[name].compared(value)))
        return frozenset(values)


def _words_of(case: dict[str, Any]) -> set[str]:
    return {word for text in texts_in(case) for word in words(text)}


def _named_values(given: Any) -> list[Any]:
    """A query's value, its alternatives, or the ends of its range."""
    if isinstance(given, dict) and isinstance(given.get("$in"), list):
        return given["$in"]  # type: ignore[no-any-return]
    if isinstance(given, dict) and given.keys() == {"$gte", "$lte"}:
        return [given["$gte"]] if given["$gte"] == given["$lte"] else [*given.values()]
    return [] if given is None else [given]
