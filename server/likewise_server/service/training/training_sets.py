"""From a profile's feedback to the arrays that a learner takes."""

import json
import math
import threading
import time
from collections import OrderedDict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import cycle, product
from typing import Any

import numpy as np

from likewise_server.cases.schema import Schema
from likewise_server.cases.table import Table
from likewise_server.cases.types import with_coordinates
from likewise_server.embeddings import encoders
from likewise_server.engine.feedback_items import Item, Pair
from likewise_server.engine.state import DEFAULT_PROFILE, CaseBase, Profile, Version
from likewise_server.errors import InvalidArgument, ResourceExhausted
from likewise_server.kernels.arrays import Floats
from likewise_server.learning.learner import registration_of
from likewise_server.learning.solved_cases import SolvedCases
from likewise_server.learning.supervised.tree_inputs import READ_BY_TREES
from likewise_server.learning.training_set import TrainingSet
from likewise_server.learning.validation import FEWEST_TO_JUDGE
from likewise_server.measures.declared import Measures, are_quick, attributes_of
from likewise_server.measures.local import (
    Comparable,
    asked_of,
    paired_distances,
    signs_of,
    value_of,
)
from likewise_server.models.model import Model
from likewise_server.reuse.held_out import Solved
from likewise_server.runtime import deadlines
from likewise_server.search.index.embedded import check_ready, embeddings_among
from likewise_server.service.queries import reads
from likewise_server.service.training.comparisons import Locals, comparisons_of
from likewise_server.service.training.window import STRIDE, fair_share, without_repeats
from likewise_server.service.writes import fitting

# A profile is evicted from the cache only when both of these limits are exceeded.
_PROFILES_CACHED, _ITEMS_CACHED = 32, 50_000
_ITEMS_AT_ONCE = 250
_SAMPLED_PAIRS, _SAMPLED_PAIRS_IF_SLOW = 500, 20
_SOLVED_CELLS = 400_000  # limits solved cases * measures, within the bounds below
_SOLVED_CASES = (5000, 20_000)
_MOST_FOR_TREES, _CELLS_FOR_TREES = 1_000_000, 25_000_000


@dataclass
class _CachedFeedback:
    """The cached local distances and window of one profile's feedback."""

    fit: int = 0
    local: Locals = field(default_factory=dict)
    # A key for the items that the window was chosen from (their count and last id), and the window
    # itself.
    window: tuple[tuple[int, int], Sequence[Item]] = ((0, 0), ())


class TrainingSets:
    """Builds training sets. Each item's local distances are cached, so only new items cost time."""

    def __init__(self) -> None:
        self._cache: OrderedDict[tuple[object, str], _CachedFeedback] = OrderedDict()
        self._lock = threading.Lock()

    def of(self, base: CaseBase, profile: Profile) -> TrainingSet:
        """Returns the training set of the profile's feedback."""
        base.check_usable()
        items = self._window(base, profile)
        local = self._locals(base, profile, items)
        rows = comparisons_of(items, local, _random_pairs(base))
        ids, sources, kinds, near, far, turns, places = (
            zip(*rows, strict=True) if rows else [()] * 7
        )
        shape = (len(rows), 2, len(base.fit.measures))
        nears, fars = np.array(near, float).reshape(shape), np.array(far, float).reshape(shape)
        is_first = (np.diff(ids, prepend=-1) != 0) | (np.diff(turns, prepend=-1) != 0)
        return TrainingSet(
            nears[:, 0],
            fars[:, 0],
            signs=np.stack([nears[:, 1], fars[:, 1]], axis=1),
            kinds=np.array(kinds, np.int64),
            items=np.array(ids, np.int64),
            choices=np.cumsum(is_first),
            sources=np.array(sources, object),
            places=np.array(places, np.int64).reshape(-1, 2),
            start=_starting_model(base, profile),
            constraints=base.constraints,
        )

    def solved_for(self, base: CaseBase, profile: Profile, learner: str) -> SolvedCases | None:
        """The solved cases, if that learner is to learn from them."""
        use = registration_of(learner).solved_cases
        # Enough pairs judged by people take the place of pairs made from the solutions.
        said = [i.judgement for i in self._window(base, profile) if isinstance(i.judgement, Pair)]
        has_pairs = min(sum(p.similar == s for p in said) for s in (True, False)) >= FEWEST_TO_JUDGE
        if use is None or (use == "pairs" and has_pairs) or not base.solved_count:
            return None
        cases = solved_cases(base, solved := Solved.of(base.cases, base.starting_distance))
        return with_everyone(cases, solved) if cases and use == "base model" else cases

    def without_feedback(self, base: CaseBase) -> TrainingSet:
        return replace(self.of(base, Profile("")), start=base.fit.start)

    def prepare(self, base: CaseBase, profile: Profile, until: float) -> bool:
        """Computes local distances until the time `until`. Returns True once all are known."""
        items = self._window(base, profile)
        return len(self._locals(base, profile, items, until)) == len(items)

    def _cached(self, base: CaseBase, profile: Profile) -> _CachedFeedback:
        key = base.incarnation, profile.name
        with self._lock:
            known = self._cache[key] = self._cache.pop(key, _CachedFeedback())
            count = sum(len(each.local) or 1 for each in self._cache.values())
            while len(self._cache) > _PROFILES_CACHED and count > _ITEMS_CACHED:
                count -= len(self._cache.popitem(last=False)[1].local) or 1
            return known

    def _window(self, base: CaseBase, profile: Profile) -> list[Item]:
        feedback, known = profile.feedback, self._cached(base, profile)
        count = len(feedback) // STRIDE * STRIDE
        wanted = count, feedback[count - 1].id if count else 0
        chosen_from, items = known.window
        if chosen_from != wanted:
            known.window = wanted, (items := fair_share(feedback[:count]))
        return without_repeats([*items, *(item for item in feedback[count:] if item.is_answer)])

    def _locals(
        self, base: CaseBase, profile: Profile, items: Sequence[Item], until: float = math.inf
    ) -> Locals:
        """Returns the items' local distances, stopping early after the time `until`.

        Each batch is cached at once, so the work is not lost if the caller leaves.
        """
        known = self._cached(base, profile)
        with self._lock:
            earlier = known.local if known.fit == base.fit.number else {}
            local = {item.id: earlier[item.id] for item in items if item.id in earlier}
            known.fit, known.local = base.fit.number, local
        new = [item for item in items if item.id not in local]
        size = _ITEMS_AT_ONCE if are_quick(base.fit.measures) else 1
        for start in range(0, len(new), size):
            local |= locals_of(base.schema, base.fit.measures, new[start : start + size])
            deadlines.check()
            if time.monotonic() > until:
                break
        return local


def solved_cases(base: CaseBase, solved: Solved | None = None) -> SolvedCases | None:
    """Returns a seeded sample of the solved cases, or None unless their solutions differ."""
    solution, fit = base.schema.solution, base.fit
    if solution is None or not base.solved_count:
        return None
    count = np.clip(_SOLVED_CELLS // max(len(fit.measures), 1), *_SOLVED_CASES)
    _, originals, split = solved or Solved.of(base.cases, base.starting_distance)
    chosen = base.cases.select(originals)
    # Sorted by id first, so that the sample does not depend on the order in which the cases came.
    by_id = np.lexsort((chosen.id_digests(), chosen.id_strings().whole_numbers()))
    ages = np.random.default_rng(0).permutation(by_id)[:count]
    check_ready(base.name, base.cases, fit.measures)
    table = base.cases.select(originals[ages]).table().composed
    runs = [
        encoders.run_of(measure.recipe, table.column(measure.attributes[0]).pool)
        for measure in embeddings_among(fit.measures.values())
    ]
    cases = SolvedCases(
        base.schema,
        fit.measures,
        fit.start,
        solution,
        table.to_arrays(),
        ages,
        split,
        base.solved_count,
        runs,
    )
    return cases if len(cases.solution_counts) > 1 else None


def with_everyone(sample: SolvedCases, solved: Solved) -> SolvedCases:
    """Adds the many more cases that trees can learn from.

    Near repeats are found by comparing all pairs, so a table that has them keeps to the sample.
    """
    schema, (cases, originals, split) = sample.schema, solved
    if len(sample) == len(originals) or split.repeating:
        return sample
    names = [n for n in attributes_of(sample.measures) if schema.attributes[n] in READ_BY_TREES]
    count = min(_MOST_FOR_TREES, _CELLS_FOR_TREES // (len(names) + 1))
    names += [sample.solution, *filter(None, [schema.time, schema.group])]
    ages = np.argsort(cases.select(originals).id_digests())[: max(count, len(sample))]
    chosen, kept = cases.select(originals[ages]), with_coordinates(names)
    columns = {name: chosen.column(name).composed() for name in sample.table.names if name in kept}
    arrays = Table.of(chosen.id_strings(), columns).to_arrays()
    return replace(sample, everyone=replace(sample, arrays=arrays, ages=ages, embeddings=()))


def built_on_base(base: CaseBase, profile: Profile) -> Model | None:
    """Returns the profile's live model on the latest fit, if its learner has a base model.

    The result is None if another profile or another learner made the live model.
    """
    live = base.version(profile.name)
    is_own = (live.learner, live.profile) == (profile.learner, profile.name)
    if is_own and registration_of(profile.learner).has_base_model:
        return fitting.on_latest_fit(base, live)
    return None


def inherited(base: CaseBase, profile: Profile) -> Version | None:
    """Returns the default profile's live version, from which other profiles start.

    The result is None for the default profile itself, and if that version is stale.
    """
    live = base.version()
    return None if profile.name == DEFAULT_PROFILE or live.stale else live


def _starting_model(base: CaseBase, profile: Profile) -> Model:
    if start := inherited(base, profile):
        model = fitting.on_latest_fit(base, start)
        if model.base_model():  # start from the whole model, so that its adjustments are kept
            return model
        return base.fit.start.with_weights(fitting.weights_for(base.fit.start, model))
    return base.fit.start


def locals_of(schema: Schema, measures: Measures, items: Sequence[Item]) -> Locals:
    def comparable(seen: Mapping[str, Any]) -> Comparable:
        """A value that the schema has since stopped taking counts as missing."""
        values: dict[str, Any] = {}
        for name, value in seen.items():
            with suppress(InvalidArgument, ResourceExhausted):
                values |= schema.comparable({name: value})
        for measure in measures.values():
            try:
                asked_of(measure, values)
            except InvalidArgument:
                values.pop(measure.attributes[0])
        return values

    known: dict[str, list[Comparable]] = {}  # parsed values, by their JSON text
    anchors, cases = [], []
    for item in items:
        if item.seen[0] not in known:
            known[item.seen[0]] = [*map(comparable, item.anchors)]
        for seen in item.seen[1:]:
            if seen not in known:
                known[seen] = [comparable(json.loads(seen))]
        for anchor, seen in product(known[item.seen[0]], item.seen[1:]):
            anchors.append(anchor)
            cases += known[seen]
    ends = np.cumsum([len(known[item.seen[0]]) * len(item.cases) for item in items])
    parts = np.split(_local(schema, measures, anchors, cases), ends[:-1])
    return {item.id: _mean(part, len(item.cases)) for item, part in zip(items, parts, strict=True)}


def _mean(local: Floats, case_count: int) -> Floats:
    """Averages the local distances over an anchor's example cases, ignoring missing values.

    A sign is kept only if all the examples agree on it.
    """
    if len(local) == case_count:
        return local
    distances, signs = np.split(local.reshape(-1, case_count, local.shape[1]), 2, axis=2)
    means = np.ma.masked_invalid(distances).mean(axis=0).filled(np.nan)
    return np.hstack([means, np.trunc(signs.mean(axis=0))])


def _local(
    schema: Schema, measures: Measures, anchors: Sequence[Comparable], cases: Sequence[Comparable]
) -> Floats:
    columns = [paired_distances(measure, schema, anchors, cases) for measure in measures.values()]
    for m in measures.values():
        sides = (
            [value_of(m, case) for case in side] if m.signed else None for side in (anchors, cases)
        )
        columns.append(np.full(len(cases), signs_of(m, *sides)))
    return np.array(columns).reshape(2 * len(measures), len(cases)).T


def _random_pairs(base: CaseBase) -> Iterator[Floats]:
    """Yields the local distances of seeded random pairs of cases, repeating them for ever."""
    positions, measures = base.cases.matching(), base.fit.measures
    local = np.repeat([[1.0, 0.0]], len(measures), axis=1)
    if len(positions) > 1:
        count = _SAMPLED_PAIRS if are_quick(measures) else _SAMPLED_PAIRS_IF_SLOW
        # No case is paired with itself.
        steps = np.random.default_rng(0).integers(1, len(positions), count + 1)
        rows = reads.as_rows(reads.whole_cases(base, positions[steps.cumsum() % len(positions)]))
        cases = [base.schema.comparable(row) for row in rows]
        local = _local(base.schema, measures, cases[:-1], cases[1:])
    yield from cycle(local)
