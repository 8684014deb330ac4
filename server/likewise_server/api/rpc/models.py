"""The calls on models and profiles."""

import json
import threading
from collections.abc import Iterator
from typing import Any

from likewise.v1 import models_pb2 as pb
from likewise_server.api.access import caller
from likewise_server.api.rpc import paging
from likewise_server.api.rpc.retries import identity
from likewise_server.api.values import optional, read_json, write_value
from likewise_server.cases.scalars import date_text
from likewise_server.engine.journal import Reply
from likewise_server.engine.state import DEFAULT_PROFILE, CaseBase, Version
from likewise_server.errors import Unavailable
from likewise_server.learning.learner import registrations
from likewise_server.measures.declared import Measures
from likewise_server.models.model import Model
from likewise_server.models.shapes import Shapes
from likewise_server.runtime import log
from likewise_server.runtime.deadlines import caller_waits
from likewise_server.service.service import Service
from likewise_server.service.training import exporting, importing, verdicts, versions
from likewise_server.service.writes.remaining import RemainingCases


class ModelCalls:
    def __init__(self, service: Service, draining: threading.Event) -> None:
        self._journal, self._trainer, self._draining = service.journal, service.trainer, draining
        self._comparer = service.comparer

    def Train(self, request: pb.TrainRequest) -> pb.TrainResponse:
        name, profile = request.case_base, request.profile
        reply = self._trainer.train(name, profile, request.learner, identity(request))
        return pb.TrainResponse(**self._with_model(request, reply))

    def ListLearners(self, request: pb.ListLearnersRequest) -> pb.ListLearnersResponse:
        state = self._journal.state
        state.case_base(request.case_base)
        learners = [
            pb.Learner(
                name=each.name,
                description=each.description,
                learns_from_solutions=each.solved_cases is not None,
                builds_on_solutions=each.has_base_model,
            )
            for each in registrations()
        ]
        return pb.ListLearnersResponse(learners=learners, revision=state.revision)

    def CompareLearners(self, request: pb.CompareLearnersRequest) -> pb.CompareLearnersResponse:
        state = self._journal.state
        found = self._comparer.compare(state.case_base(request.case_base), request.profile)
        response = pb.CompareLearnersResponse(
            data=found.data,
            starting_score=found.starting_score,
            recommended=found.recommended,
            metric=found.metric or None,
            starting_error=found.starting_error,
            evidence=found.evidence,
            revision=state.revision,
        )
        for learner, score, seconds, gain, error in found.standings:
            standing = response.standings.add(
                learner=learner, score=score, seconds=seconds, error=error
            )
            if gain:
                standing.gain, standing.gain_error = gain.mean, gain.error
        return response

    def GetModel(self, request: pb.GetModelRequest) -> pb.GetModelResponse:
        reply = {"version": optional(request, "version"), "revision": self._journal.state.revision}
        return pb.GetModelResponse(**self._with_model(request, reply))

    def ListModels(self, request: pb.ListModelsRequest) -> pb.ListModelsResponse:
        state, after = self._journal.state, paging.number_after(request)
        base = state.case_base(request.case_base)
        numbers = set(base.profile(request.profile).versions)
        if base.fits:
            numbers.add(base.version(request.profile).number)  # it may be the default profile's
        page, token = paging.first_page(request, sorted(n for n in numbers if n > after), int)
        models = [_described(base, request.profile, base.version(request.profile, n)) for n in page]
        return pb.ListModelsResponse(models=models, next_page_token=token, revision=state.revision)

    def ActivateModel(self, request: pb.ActivateModelRequest) -> pb.ActivateModelResponse:
        name, profile = request.case_base, request.profile
        reply = versions.activate(self._journal, name, profile, request.version, identity(request))
        return pb.ActivateModelResponse(**self._with_model(request, reply))

    def KeepModel(self, request: pb.KeepModelRequest) -> pb.KeepModelResponse:
        name, profile, kept = request.case_base, request.profile, not request.release
        reply = versions.keep(
            self._journal, name, profile, request.version, kept, identity(request)
        )
        return pb.KeepModelResponse(**self._with_model(request, reply))

    def SetWeights(self, request: pb.SetWeightsRequest) -> pb.SetWeightsResponse:
        name, profile, weights = request.case_base, request.profile, dict(request.weights)
        reply = versions.set_weights(self._journal, name, profile, weights, identity(request))
        return pb.SetWeightsResponse(**self._with_model(request, reply))

    def ExportModel(self, request: pb.ExportModelRequest) -> pb.ExportModelResponse:
        state = self._journal.state
        base = state.case_base(request.case_base)
        version = base.version(request.profile, optional(request, "version"))
        text = json.dumps(exporting.export_model(base, version), default=date_text)
        return pb.ExportModelResponse(
            exported=text, version=version.number, revision=state.revision
        )

    def ImportModel(self, request: pb.ImportModelRequest) -> pb.ImportModelResponse:
        name, given = request.case_base, read_json(request.exported, "exported")
        reply = importing.import_model(
            self._journal, name, request.profile, given, identity(request)
        )
        return pb.ImportModelResponse(**self._with_model(request, reply), notes=reply["notes"])

    def WatchModels(self, request: pb.WatchModelsRequest) -> Iterator[pb.WatchModelsResponse]:
        state, sent = self._journal.state, None
        while caller_waits.get()():
            if self._draining.is_set():
                raise Unavailable("The server is stopping.")
            base = state.case_base(request.case_base)
            live = base.version(request.profile) if base.fits else None
            if live and (base.uid, live.number) != sent:
                sent, model = (base.uid, live.number), _described(base, request.profile, live)
                yield pb.WatchModelsResponse(model=model, revision=state.revision)
            state = self._journal.wait(state.head, timeout=0.25)

    def ListProfiles(self, request: pb.ListProfilesRequest) -> pb.ListProfilesResponse:
        state = self._journal.state
        base = state.case_base(request.case_base)
        remaining = sorted(n for n in {DEFAULT_PROFILE, *base.profiles} if n > request.page_token)
        names, token = paging.first_page(request, remaining, str)
        profiles = [
            pb.Profile(
                name=profile.name,
                learner=profile.learner,
                model_version=profile.live or base.profile().live or 0,
                feedback_count=len(profile.feedback),
                answer_count=profile.answer_count,
                pinned=profile.pinned,
            )
            for profile in map(base.profile, names)
        ]
        return pb.ListProfilesResponse(
            profiles=profiles, next_page_token=token, revision=state.revision
        )

    def DeleteProfile(self, request: pb.DeleteProfileRequest) -> pb.DeleteProfileResponse:
        name, profile = request.case_base, request.profile
        reply = versions.drop_profile(self._journal, name, profile, identity(request))
        log.info("profile deleted", case_base=name, profile=profile, caller=caller.get().name)
        return pb.DeleteProfileResponse(**reply)

    def _with_model(self, request: Any, reply: Reply) -> dict[str, Any]:
        base = self._journal.state.case_base(request.case_base)
        model = _described(base, request.profile, base.version(request.profile, reply["version"]))
        return {"model": model, "revision": reply["revision"]}


def _described(base: CaseBase, profile_name: str, version: Version) -> pb.Model:
    active = base.version(profile_name).number == version.number
    verdict, summary = verdicts.on_feedback(base, version)
    model = pb.Model(
        version=version.number,
        profile=version.profile,
        learner=version.learner,
        active=active,
        pinned=active and base.profile(profile_name).pinned,
        kept=version.number in base.profile(version.profile).kept,
        feedback_count=version.feedback_count,
        score=version.score,
        starting_score=version.starting_score,
        accepted=version.accepted,
        reason=version.reason,
        stale=version.stale,
        kind=version.model.kind,
        indexed=version.model.indexed,
        solved_count=version.solved_count,
        k=version.model.learned_k,
        evidence=version.evidence if version.feedback_count else 0,
        verdict=verdict,
        summary=summary,
        training_failure=base.profile(profile_name).failure if active else "",
    )
    model.create_time.FromMicroseconds(int(version.created * 1e6))
    measures = base.fits[version.fit].measures
    write_weights(model.weights, base, measures, version.model, version.intervals)
    for time, level in version.model.time_index(base.schema):
        write_value(model.time_index.add(level=level).time, base.schema.time_at(time))
    return model


def write_weights(
    messages: Any, base: CaseBase, measures: Measures, model: Model, intervals: Any
) -> None:
    for place, (name, measure) in enumerate(model.own_measures(measures).items()):
        low, high = (None, None) if intervals is None else intervals[place]
        weight = model.weights[place]
        message = messages.add(measure=name, weight=weight, low=low, high=high, scale=measure.unit)
        if measure is not measures[name]:
            declaration = measure.without_erased(RemainingCases(base)).declaration()
            message.learned_measure = json.dumps({"kind": measure.kind, **declaration})
        if isinstance(model, Shapes):
            for gap, height in zip(model.gaps[place], model.heights[place], strict=True):
                message.curve.add(gap=gap, height=height)
