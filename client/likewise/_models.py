"""Plans that train, list and choose models and profiles."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from likewise._errors import warn_of_doubts
from likewise._plans import Listing, Plan, Rpc, Scope, all_pages, message, write
from likewise._values import Values, json_text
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


@dataclass(frozen=True, slots=True)
class Standing:
    """A learner's share of held-out comparisons right, and its log-likelihood `gain` an answer
    over the default learner. On solutions there is no gain, and some have the `error` of their
    predictions."""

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
    """One audience's learner, live model and amount of feedback, in which skips are no answers."""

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
    return Model(
        version=sent.version,
        weights=weights_of(sent.weights),
        intervals=intervals_of(sent.weights),
        scales={one.measure: one.scale for one in sent.weights if one.HasField("scale")},
        active=sent.active,
        pinned=sent.pinned,
        kept=sent.kept,
        score=sent.score if sent.HasField("score") else None,
        starting_score=sent.starting_score if sent.HasField("starting_score") else None,
        learner=sent.learner,
        feedback_count=sent.feedback_count,
        accepted=sent.accepted,
        reason=sent.reason,
        stale=sent.stale,
        profile=sent.profile,
        created=sent.create_time.ToDatetime(UTC),
        kind=sent.kind,
        indexed=sent.indexed,
        solved_count=sent.solved_count,
        k=sent.k if sent.HasField("k") else None,
        measures={
            one.measure: json.loads(one.learned_measure)
            for one in sent.weights
            if one.learned_measure
        },
        evidence=sent.evidence if sent.HasField("evidence") else None,
        verdict=sent.verdict,
        summary=sent.summary,
    )


def _profile(sent: pb.Profile) -> Profile:
    return Profile(
        sent.name,
        sent.learner,
        sent.model_version,
        sent.feedback_count,
        sent.pinned,
        sent.answer_count,
    )


def train(self: Scope, learner: str | None = None, *, timeout: float | None = None) -> Plan[Model]:
    """Trains now, makes the result live and lifts any pin. `learner` becomes the profile's own."""
    request = write(pb.TrainRequest, case_base=self.name, profile=self._profile, learner=learner)
    return _model((yield Rpc("Train", request, timeout)).model)


def learners(self: Scope, *, timeout: float | None = None) -> Plan[dict[str, str]]:
    """Each learner that `train` takes, with a line on what it learns. The default is first."""
    reply = yield Rpc("ListLearners", message(pb.ListLearnersRequest, case_base=self.name), timeout)
    return {one.name: one.description for one in reply.learners}


def compare_learners(self: Scope, *, timeout: float | None = None) -> Plan[Comparison]:
    """Cross-validates the learners on the feedback, or with too little of it on the solutions."""
    request = message(pb.CompareLearnersRequest, case_base=self.name, profile=self._profile)
    reply = yield Rpc("CompareLearners", request, timeout)
    standings = [
        Standing(
            learner=one.learner,
            score=one.score,
            gain=one.gain if one.HasField("gain") else None,
            gain_error=one.gain_error if one.HasField("gain") else None,
            seconds=one.seconds,
            error=one.error if one.HasField("error") else None,
        )
        for one in reply.standings
    ]
    return Comparison(
        reply.data,
        standings,
        reply.starting_score,
        reply.recommended or None,
        reply.metric or None,
        reply.starting_error if reply.HasField("starting_error") else None,
        reply.evidence if reply.HasField("evidence") else None,
    )


def model(self: Scope, version: int | None = None, *, timeout: float | None = None) -> Plan[Model]:
    """The live model, or the one with this version."""
    request = message(
        pb.GetModelRequest, case_base=self.name, profile=self._profile, version=version
    )
    return _model((yield Rpc("GetModel", request, timeout)).model)


def models(self: Scope, *, timeout: float | None = None) -> Plan[list[Model]]:
    """The stored models, oldest first."""
    request = message(pb.ListModelsRequest, case_base=self.name, profile=self._profile)
    return all_pages(Rpc("ListModels", request, timeout), lambda reply: map(_model, reply.models))


def activate(self: Scope, version: int, *, timeout: float | None = None) -> Plan[Model]:
    """Makes a stored model live, and pins it until the next `train()`."""
    request = write(
        pb.ActivateModelRequest, case_base=self.name, profile=self._profile, version=version
    )
    return _model((yield Rpc("ActivateModel", request, timeout)).model)


def keep(
    self: Scope, version: int, keep: bool = True, *, timeout: float | None = None
) -> Plan[Model]:
    """Protects a model from pruning, or with `keep=False` stops protecting it."""
    request = write(
        pb.KeepModelRequest,
        case_base=self.name,
        profile=self._profile,
        version=version,
        release=not keep,
    )
    return _model((yield Rpc("KeepModel", request, timeout)).model)


def set_weights(
    self: Scope, weights: Mapping[str, float], *, timeout: float | None = None
) -> Plan[Model]:
    """Makes a weighted mean live and pins it. A measure that is left out weighs 0."""
    request = write(
        pb.SetWeightsRequest, case_base=self.name, profile=self._profile, weights=weights
    )
    return _model((yield Rpc("SetWeights", request, timeout)).model)


def export_model(
    self: Scope, version: int | None = None, *, timeout: float | None = None
) -> Plan[dict[str, Any]]:
    """The live model, or that version, whole and as plain data.

    It is for `import_model`, as the schema of a new case base, and for `likewise.dask`.
    """
    request = message(
        pb.ExportModelRequest, case_base=self.name, profile=self._profile, version=version
    )
    return dict(json.loads((yield Rpc("ExportModel", request, timeout)).exported))


def import_model(self: Scope, exported: Values, *, timeout: float | None = None) -> Plan[Model]:
    """Makes what `export_model` gave live and pins it. It gives the same distances here."""
    text = json_text(exported, "exported")
    request = write(
        pb.ImportModelRequest, case_base=self.name, profile=self._profile, exported=text
    )
    warn_of_doubts(reply := (yield Rpc("ImportModel", request, timeout)))
    return _model(reply.model)


def watch_models(self: Scope, *, timeout: float | None = None) -> Listing[Model]:
    """Yields the live model now and whenever it changes, also across a restart of the server."""
    request = message(pb.WatchModelsRequest, case_base=self.name, profile=self._profile)
    previous = None

    def changed(reply: pb.WatchModelsResponse) -> list[Model]:
        # After a lost connection, the server starts again with the live model.
        nonlocal previous
        before, previous = previous, _model(reply.model)
        return [] if previous == before else [previous]

    return Listing(Rpc("WatchModels", request, timeout), changed)


def profiles(self: Scope, *, timeout: float | None = None) -> Plan[list[Profile]]:
    """The case base's profiles, by name."""
    rpc = Rpc("ListProfiles", message(pb.ListProfilesRequest, case_base=self.name), timeout)
    return all_pages(rpc, lambda reply: map(_profile, reply.profiles))


def drop_profile(self: Scope, name: str, *, timeout: float | None = None) -> Plan[None]:
    """Deletes a profile with its feedback and models."""
    request = write(pb.DeleteProfileRequest, case_base=self.name, profile=name)
    yield Rpc("DeleteProfile", request, timeout)
