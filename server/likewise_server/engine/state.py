"""What the server holds in memory: immutable snapshots, so that readers take no lock."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import blake2b
from typing import Any, Literal, TypeVar

import numpy as np

from likewise_server.cases.retyping import retyped_attributes
from likewise_server.cases.schema import Schema
from likewise_server.cases.strings import Strings
from likewise_server.cases.types import with_coordinates
from likewise_server.embeddings.recipes import Recipe
from likewise_server.engine.feedback_items import Item, Outcome
from likewise_server.engine.former import FormerCases
from likewise_server.engine.live_scores import LiveScores
from likewise_server.engine.recent_queries import RecentQueries
from likewise_server.engine.shared_work import SharedWork
from likewise_server.errors import (
    FailedPrecondition,
    InvalidArgument,
    NotFound,
    listing,
    show,
    suggest,
)
from likewise_server.kernels.arrays import Bools, Ints
from likewise_server.learning.constraints import Constraints, parse_constraints
from likewise_server.learning.learner import DEFAULT_LEARNER
from likewise_server.measures.declared import Measures, attributes_of
from likewise_server.measures.embeddings import Embedding
from likewise_server.measures.installed import Absent
from likewise_server.measures.measure import Measure
from likewise_server.models.distance import Distance
from likewise_server.models.model import Model
from likewise_server.search.index.cases import Cases
from likewise_server.search.index.embedded import Progress, is_ready, progress_of
from likewise_server.search.request import Snapshot
from likewise_server.store.log import Head

DEFAULT_PROFILE = "default"
# Starts each random id that the server generates, so that none collides with a user's id.
RETAINED_PREFIX = "retained-"

# Tells whether an error message may mention a case base's name to the current caller, whose token
# may not cover that case base. It is set at the start of each call.
caller_sees: ContextVar[Callable[[str], bool]] = ContextVar("caller_sees", default=lambda _: True)

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,127}")
_MOST_PLANS = 16  # A plan with a filter takes a byte for each case.

_T = TypeVar("_T")


def checked_name(name: str, what: str) -> str:
    if not _NAME.fullmatch(name):
        raise InvalidArgument(
            f"{show(name)} cannot be the name of a {what}. A name has up to 128 letters, digits, "
            "_ and -, and starts with a letter or digit.",
            what.replace(" ", "_"),
        )
    return name


@dataclass(frozen=True)
class Fit:
    """The measures with their scales, fitted on `case_count` cases. Many versions share a fit."""

    number: int
    measures: Measures
    start: Model  # the schema's aggregation and weights
    case_count: int
    types: Mapping[str, str]  # the attributes' types at the time
    # How many cases had a value for each attribute. Releases before format 3 did not count them.
    value_counts: Mapping[str, int] | None
    case_writes: int = 0  # the case base's `case_writes` at the time

    @cached_property
    def absent(self) -> list[str]:
        """The kinds of the measures that need a plug-in which is not installed."""
        return [m.stored["kind"] for m in self.measures.values() if isinstance(m, Absent)]

    def without_words(self, words: Mapping[str, list[str]]) -> "Fit":
        """Returns the fit without its counts of the given words, which are listed by attribute."""
        measures = {
            name: measure.without_words(words.get(measure.attributes[0], ()))
            for name, measure in self.measures.items()
        }
        return replace(self, measures=measures) if words else self

    def suits(self, schema: Schema) -> bool:
        return not self.obstacles(schema)

    def obstacles(self, schema: Schema) -> list[str]:
        """The attributes that models on this fit use, and the schema no longer lets them use so."""
        used = [*attributes_of(self.measures), schema.solution]
        found = [name for name in retyped_attributes(self.types, schema.attributes) if name in used]
        for measure in self.measures.values():
            is_accepted = measure.accepts([*map(schema.attributes.get, measure.attributes)])
            if not is_accepted or schema.forbidden.intersection(measure.attributes):
                found += measure.attributes
        return found


@dataclass(frozen=True)
class Version:
    """A numbered model, and where it came from."""

    number: int
    profile: str
    fit: int
    model: Model
    origin: Literal["schema", "learned", "set"]
    created: float
    reason: str
    accepted: bool = True
    learner: str = ""
    feedback_count: int = 0
    last_item: int = 0
    # If the model started from a model of the default profile, that model's `last_item`.
    inherited_item: int = 0
    intervals: list[list[float]] | None = None
    score: float | None = None
    starting_score: float | None = None
    stale: bool = False
    solved_count: int = 0  # the number of solved cases that the model learned from
    evidence: float | None = None  # the probability that the feedback was not random
    # The fields of a `Gain`: how much better than the starting weights the model predicts held-out
    # answers.
    gain: list[Any] | None = None


@dataclass(frozen=True)
class Profile:
    name: str
    learner: str = DEFAULT_LEARNER
    feedback: tuple[Item, ...] = ()
    versions: Mapping[int, Version] = field(default_factory=dict)
    live: int | None = None  # the live version; None means that of the default profile
    pinned: bool = False
    kept: list[int] = field(default_factory=list)
    changes: int = 0  # counts the changes that call for training
    trained_changes: int = 0  # what `changes` was when the latest training began
    # Learning from solutions is due again once the case base's `solved_writes` reaches this.
    relearn_at: int = 0
    overrides: int = 0  # counts the manual changes, each of which cancels a training under way
    failure: str = ""  # why the latest training failed, if it did

    @cached_property
    def answer_count(self) -> int:
        """The number of the profile's feedback items, not counting skipped questions."""
        return sum(item.is_answer for item in self.feedback)

    @cached_property
    def outcomes(self) -> list[Item]:
        return [item for item in self.feedback if type(item.judgement) is Outcome]

    @cached_property
    def derived(self) -> dict[Hashable, Any]:
        """What has been worked out from this profile's feedback, and goes when that changes."""
        return {}

    @cached_property
    def has_query_anchors(self) -> bool:
        return any(item.anchor is None for item in self.feedback)


@dataclass(frozen=True)
class CaseBase:
    uid: str
    name: str = ""  # empty while a replay has read only the records of its profiles
    origin: str = ""
    stated: Schema = field(default_factory=Schema)  # the part of the schema that the user gave
    schema: Schema = field(default_factory=Schema)  # the whole schema, once there is a fit
    cases: Cases = field(default_factory=Cases)
    fits: Mapping[int, Fit] = field(default_factory=dict)
    profiles: Mapping[str, Profile] = field(default_factory=dict)
    next_id: int = 1
    # Whether an earlier release fitted the measures, so that they must be checked at the start.
    awaits_upgrade: bool = False
    # Whether the user has given any case an id. If so, the server generates random ids and not
    # numbers, which could collide with the user's.
    has_own_ids: bool = False
    retained: frozenset[str] = frozenset()  # the ids that the user gave to retained cases
    former: FormerCases = field(default_factory=FormerCases)
    # The digests of the erased ids, from `digests_of`.
    erased_ids: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    case_writes: int = 0  # counts the cases that were written, whether new or not
    # Counts the solved cases that were written, and all that were deleted. Models and calibrations
    # are renewed by it, so a high live error adds to it as if every case had been rewritten.
    solved_writes: int = 0
    scores: LiveScores = field(default_factory=LiveScores)
    last_version: int = 0
    last_item: int = 0
    # The revision of the latest erasure. Anything derived before it may hold erased values.
    erased_at: int = 0
    # A cache key that is new each time the case base is loaded. Version and item numbers alone
    # would not do, since a restored store may reuse them.
    incarnation: object = field(default_factory=object)
    # Unlike the other fields, the rest are mutable, and all snapshots share them.
    # Counts for the metrics, since the load.
    activity: Counter[str] = field(default_factory=Counter)
    shared: SharedWork = field(default_factory=SharedWork)  # calibrations and evaluations
    shared_by_filter: SharedWork = field(default_factory=SharedWork)

    recent_queries: RecentQueries = field(default_factory=RecentQueries)

    @property
    def fit(self) -> Fit:
        """The latest fit, on which new models are built."""
        if not self.fits:
            raise FailedPrecondition(
                f"Case base {show(self.name)} has no schema yet. Write some cases first."
            )
        return self.fits[max(self.fits)]

    def fits_in_use(self) -> dict[int, Fit]:
        """Returns the latest fit, and every fit that a stored model is built on."""
        used = {v.fit for profile in self.profiles.values() for v in profile.versions.values()}
        return {n: fit for n, fit in self.fits.items() if n in used or fit is self.fit}

    def measures_in_use(self) -> list[Measure]:
        return [measure for fit in self.fits_in_use().values() for measure in fit.measures.values()]

    def live_measures(self) -> list[tuple[str, Measure]]:
        """The measures of the latest fit and of each live model, which any query may need."""
        measures = [*self.fit.measures.items()] if self.fits else []
        for profile in self.profiles.values():
            if (live := profile.versions.get(profile.live or 0)) and live.fit in self.fits:
                measures += live.model.own_measures(self.fits[live.fit].measures).items()
        return [*{id(measure): (name, measure) for name, measure in measures}.values()]

    @cached_property
    def live_embeddings(self) -> dict[str, Embedding]:
        """The live embedding measures, one for each column and recipe.

        If two have the same name, the key of the one from an earlier fit also has its embedding
        model's revision.
        """
        found: dict[str, Embedding] = {}
        for name, measure in self.live_measures():
            if isinstance(measure, Embedding) and not any(map(measure.replaces, found.values())):
                found[f"{name}@{measure.recipe.revision}" if name in found else name] = measure
        return found

    @cached_property
    def embedding_progress(self) -> dict[str, tuple[Recipe, Progress]]:
        embeddings = self.live_embeddings.items()
        return {name: (each.recipe, progress_of(self.cases, each)) for name, each in embeddings}

    @property
    def has_enough_embeddings(self) -> bool:
        """Whether so few embeddings are missing that a call can compute them as it goes."""
        return all(is_ready(self.cases, measure) for measure in self.live_embeddings.values())

    @property
    def embedded(self) -> Progress:
        """The progress of embedding, summed over all the live embedding measures."""
        each = [progress for _, progress in self.embedding_progress.values()]
        return Progress(sum(one.done for one in each), sum(one.total for one in each))

    @property
    def compared(self) -> set[str]:
        return with_coordinates(attributes_of(self.fit.measures) if self.fits else ())

    @cached_property
    def solved_count(self) -> int:
        return len(self.cases.solved(self.schema.solution)) if self.schema.solution else 0

    @property
    def predicted(self) -> str:
        """The solution with its type. Errors can be compared only while this stays the same."""
        return f"{self.schema.solution} {self.schema.attributes.get(self.schema.solution or '')}"

    @property
    def live(self) -> LiveScores:
        return self.scores if self.scores.solution == self.predicted else LiveScores()

    def has_own_ids_with(self, ids: Strings) -> bool:
        """What `has_own_ids` becomes once `ids` are written.

        It becomes true if any of the ids was not generated by the server.
        """
        if self.has_own_ids or not ids.data:
            return self.has_own_ids
        numbers = ids.whole_numbers()
        is_ours = ((numbers > 0) & (numbers < self.next_id)) | (np.diff(ids.offsets) == 0)
        return not (is_ours | ids.starting_with(RETAINED_PREFIX.encode())).all()

    def are_retained(self, ids: Strings) -> Bools:
        """Whether each case was added on the server, and so has no copy in the user's source."""
        named = Strings.of([case_id.encode() for case_id in self.retained])
        return ids.starting_with(RETAINED_PREFIX.encode()) | (named.find_all(ids) >= 0)

    def digests_of(self, ids: Iterable[str]) -> Ints:
        """An id may be personal, so only its digest is kept to say that it was erased."""
        key = self.uid.encode()
        digests = (blake2b(case_id.encode(), digest_size=8, key=key).digest() for case_id in ids)
        return np.frombuffer(b"".join(digests), "<i8")

    @property
    def has_query_anchors(self) -> bool:
        """Whether any feedback is on a query, which may describe a case."""
        return any(profile.has_query_anchors for profile in self.profiles.values())

    def check_usable(self, fit: Fit | None = None) -> None:
        if self.fits and (absent := (fit or self.fit).absent):
            raise FailedPrecondition(
                f"Case base {show(self.name)} uses the measure {listing(absent)}, but no installed "
                "plug-in provides it. Install it and restart the server; nothing is lost."
            )

    @cached_property
    def constraints(self) -> Constraints:
        return parse_constraints(self.schema.constraints, list(self.fit.measures))

    def profile(self, name: str = "") -> Profile:
        """Returns the named profile. An unknown name gives an empty profile, not yet stored."""
        name = name or DEFAULT_PROFILE
        return self.profiles.get(name) or Profile(checked_name(name, "profile"))

    def version(self, profile_name: str = "", number: int | None = None) -> Version:
        """Returns the model version with that number, or else the profile's live version.

        The version may belong to the profile itself or to the default profile.
        """
        profile, default = self.profile(profile_name), self.profile()
        if number is None:
            number = profile.live or default.live or self.fit.number
        version = profile.versions.get(number) or default.versions.get(number)
        if version is None:
            known = ", ".join(map(str, list(profile.versions or default.versions)[-20:]))
            raise NotFound(
                f"Profile {show(profile.name)} of case base {show(self.name)} has no model "
                f"{number}. Its latest are: {known or 'none'}.",
                "model",
            )
        return version

    def snapshot(self, version: Version) -> Snapshot:
        return Snapshot(self.name, self.cases, self.distance(version))

    def distance(self, version: Version) -> Distance:
        key = version.number, version.model.prediction_weights  # `predicting` keeps the number
        known = self._distances.get(key)
        if known is None:
            known = self._distances[key] = self._distance(version)
        return known

    def predicting(self, version: Version) -> Version:
        """The version with the model that makes its predictions."""
        if not (weights := version.model.prediction_weights):
            return version
        start = self.fits[version.fit].start.model_copy(update={"weights": weights})
        return replace(version, model=version.model.base_model() or start)

    @cached_property
    def starting_version(self) -> Version:
        """The schema's own model on the latest fit. Its number is 0, as it may not be stored."""
        return Version(0, DEFAULT_PROFILE, self.fit.number, self.fit.start, "schema", 0, "")

    @property
    def starting_distance(self) -> Distance:
        return self.distance(self.starting_version)

    def planned(self, key: Hashable, plan: Callable[[], _T]) -> _T:
        """What `plan` gives, which is kept for this snapshot and must not refer to it."""
        if (found := self._plans.get(key)) is None:
            if len(self._plans) >= _MOST_PLANS:
                self._plans.clear()
            found = self._plans[key] = plan()
        return found

    @cached_property
    def _plans(self) -> dict[Hashable, Any]:
        return {}

    @cached_property
    def _distances(self) -> dict[tuple[int, tuple[float, ...]], Distance]:
        return {}

    def _distance(self, version: Version) -> Distance:
        fit = self.fits[version.fit]
        self.check_usable(fit)
        if fit is not self.fit and not fit.suits(self.schema):
            raise FailedPrecondition(
                f"Model {version.number} uses {listing(dict.fromkeys(fit.obstacles(self.schema)))} "
                "in a way that the schema no longer allows, since a type or a role has changed."
            )
        return Distance(self.schema, fit.measures, version.model)


@dataclass(frozen=True)
class State:
    head: Head = field(default_factory=Head)
    by_uid: Mapping[str, CaseBase] = field(default_factory=dict)
    # By name; a state reuses the previous state's mapping.
    uids: Mapping[str, str] = field(default_factory=dict)

    @property
    def revision(self) -> int:
        return self.head.revision

    @cached_property
    def by_name(self) -> dict[str, CaseBase]:
        return {base.name: base for base in self.by_uid.values()}

    def find(self, name: str) -> CaseBase | None:
        return self.by_uid.get(self.uids.get(name, ""))

    def case_base(self, name: str) -> CaseBase:
        if (base := self.find(name)) is None:
            hint = suggest(name, filter(caller_sees.get(), self.uids))
            raise NotFound(f"There is no case base {show(name)}.{hint}", "case_base")
        return base
