"""Plans that train, list and choose models and profiles."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from likewise._errors import warn_of_notes
from likewise._plans import Listing, Plan, Scope, all_pages, as_dataclass, rpc, rpc_on
from likewise._values import Values, decode, json_text
from likewise.v1 import models_pb2 as pb


@dataclass(frozen=True, slots=True)
class Model:
    """One numbered way to turn local distances into a distance.

    `weights` sum to 1. `intervals` (90%) and `scales` hold only the measures that have one.
    `score` is the share of held-out answers that the learner got right, and `starting_score` that
    of the starting weights; both are None with too little feedback. `accepted` and `reason` say
    whether it went live when it was made, and why. A `stale` model learned from feedback that
    has since been deleted. `kind` is how it combines local distances; unless it is `indexed`, every
    query scans all cases.

    It learned from `feedback_count` items and `solved_count` solved cases. A model of the kind
    "solutions" predicts from `k` cases, and may have `measures` in place of the schema's.

    `evidence` is how sure it is that the feedback is more than chance; up to 0.5 it stays near
    the starting weights. `verdict` is "untrained", "unscored", "nothing", "better", "worse" or
    "unclear", and `summary` says in a sentence what the feedback has done.

    `time_index` is the market's path as the model adjusts for it, in pairs of a time and a level.
    The live model's `training_failure` says why the latest training failed, if it did.
    """

    version: int
    weights: dict[str, float]
    intervals: dict[str, tuple[float, float]]
    scales: dict[str, float]
    active: bool
    pinned: bool
    kept: bool
    score: float | None
    starting_score: float | None
    learner: str
    feedback_count: int
    accepted: bool
    reason: str
    stale: bool
    profile: str
    created: datetime
    kind: str
    indexed: bool
    solved_count: int = 0
    k: int | None = None
    measures: dict[str, dict[str, Any]] = field(default_factory=dict)
    evidence: float | None = None
    verdict: str = ""
    summary: str = ""
    time_index: list[tuple[Any, float]] = field(default_factory=list)
    training_failure: str = ""


@dataclass(frozen=True, slots=True)
class Standing:
    """How one learner did in a comparison.

    `score` is the share of held-out comparisons that it got right. `gain` is how much its
    log-likelihood per answer exceeds the default learner's. On solutions there is no gain, and some
    learners have the `error` of their predictions.
    """

    learner: str
    score: float
    gain: float | None
    gain_error: float | None
    seconds: float
    error: float | None = None


@dataclass(frozen=True, slots=True)
class Comparison:
    """How the learners did on `data`, which is "feedback" or "solutions".

    `recommended` is None if no learner beats the starting weights. On solutions it goes by the
    errors, whose `metric` is "mae" or "error_rate". On feedback it is None unless the `evidence`
    that this is more than chance is over 0.5.
    """

    data: str
    standings: list[Standing]
    starting_score: float
    recommended: str | None
    metric: str | None = None
    starting_error: float | None = None
    evidence: float | None = None


@dataclass(frozen=True, slots=True)
class Profile:
    """One audience's learner, live model and feedback. `answer_count` does not count skips."""

    name: str
    learner: str
    model_version: int
    feedback_count: int
    pinned: bool
    answer_count: int = field(default=0, compare=False)


def weights_of(weights: Iterable[pb.MeasureWeight]) -> dict[str, float]:
    return {one.measure: one.weight for one in weights}


def intervals_of(weights: Iterable[pb.MeasureWeight]) -> dict[str, tuple[float, float]]:
    return {one.measure: (one.low, one.high) for one in weights if one.HasField("low")}


def _model(sent: pb.Model) -> Model:
    return as_dataclass(
        Model,
        sent,
        weights=weights_of(sent.weights),
        intervals=intervals_of(sent.weights),
        scales={one.measure: one.scale for one in sent.weights if one.HasField("scale")},
        time_index=[(decode(each.time), each.level) for each in sent.time_index],
        created=sent.create_time.ToDatetime(UTC),
        measures={
            one.measure: json.loads(one.learned_measure)
            for one in sent.weights
            if one.learned_measure
        },
    )


def train(self: Scope, learner: str | None = None, *, timeout: float | None = None) -> Plan[Model]:
    """Trains now, makes the result live and lifts any pin. `learner` becomes the profile's own."""
    return _model((yield rpc_on(self, "Train", timeout, learner=learner)).model)


def learners(self: Scope, *, timeout: float | None = None) -> Plan[dict[str, str]]:
    """Each learner that `train` takes, with a line on what it learns. The default is first."""
    reply = yield rpc_on(self, "ListLearners", timeout)
    return {one.name: one.description for one in reply.learners}


def compare_learners(self: Scope, *, timeout: float | None = None) -> Plan[Comparison]:
    """Cross-validates the learners on the feedback, or with too little of it on the solutions."""
    reply = yield rpc_on(self, "CompareLearners", timeout)
    standings = [as_dataclass(Standing, each) for each in reply.standings]
    return as_dataclass(
        Comparison, reply, standings=standings, recommended=reply.recommended or None
    )


def model(self: Scope, version: int | None = None, *, timeout: float | None = None) -> Plan[Model]:
    """The live model, or the one with this version."""
    return _model((yield rpc_on(self, "GetModel", timeout, version=version)).model)


def models(self: Scope, *, timeout: float | None = None) -> Plan[list[Model]]:
    """The stored models, oldest first."""
    return all_pages(rpc_on(self, "ListModels", timeout), lambda reply: map(_model, reply.models))


def activate(self: Scope, version: int, *, timeout: float | None = None) -> Plan[Model]:
    """Makes a stored model live, and pins it until the next `train()`."""
    return _model((yield rpc_on(self, "ActivateModel", timeout, version=version)).model)


def keep(
    self: Scope, version: int, keep: bool = True, *, timeout: float | None = None
) -> Plan[Model]:
    """Protects a model from pruning, or with `keep=False` stops protecting it."""
    call = rpc_on(self, "KeepModel", timeout, version=version, release=not keep)
    return _model((yield call).model)


def set_weights(
    self: Scope, weights: Mapping[str, float], *, timeout: float | None = None
) -> Plan[Model]:
    """Makes a weighted mean live and pins it. A measure that is left out weighs 0."""
    return _model((yield rpc_on(self, "SetWeights", timeout, weights=weights)).model)


def export_model(
    self: Scope, version: int | None = None, *, timeout: float | None = None
) -> Plan[dict[str, Any]]:
    """The live model, or that version, whole and as plain data.

    It is for `import_model`, as the schema of a new case base, and for `likewise.dask`.
    """
    return dict(json.loads((yield rpc_on(self, "ExportModel", timeout, version=version)).exported))


def import_model(self: Scope, exported: Values, *, timeout: float | None = None) -> Plan[Model]:
    """Makes what `export_model` gave live and pins it. It gives the same distances here."""
    text = json_text(exported, "exported")
    warn_of_notes(reply := (yield rpc_on(self, "ImportModel", timeout, exported=text)))
    return _model(reply.model)


def watch_models(self: Scope, *, timeout: float | None = None) -> Listing[Model]:
    """Yields the live model now and whenever it changes, also across a restart of the server."""
    call = rpc_on(self, "WatchModels", timeout)
    previous = None

    def changed(reply: pb.WatchModelsResponse) -> list[Model]:
        # After a lost connection, the server starts again with the live model.
        nonlocal previous
        before, previous = previous, _model(reply.model)
        return [] if previous == before else [previous]

    return Listing(call, changed)


def profiles(self: Scope, *, timeout: float | None = None) -> Plan[list[Profile]]:
    """The case base's profiles, by name."""
    call = rpc_on(self, "ListProfiles", timeout)
    return all_pages(call, lambda reply: [as_dataclass(Profile, each) for each in reply.profiles])


def drop_profile(self: Scope, name: str, *, timeout: float | None = None) -> Plan[None]:
    """Deletes a profile with its feedback and models."""
    yield rpc("DeleteProfile", timeout, case_base=self.name, profile=name)
