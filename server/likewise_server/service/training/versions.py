"""Choosing a profile's live model by hand, and dropping profiles."""

import time
from collections.abc import Mapping

import numpy as np

from likewise_server.engine import profile_records, records
from likewise_server.engine.journal import Change, Journal, Reply, Request
from likewise_server.engine.state import DEFAULT_PROFILE, State, Version
from likewise_server.errors import InvalidArgument, NotFound, show, suggest
from likewise_server.models.distance import Distance
from likewise_server.service.training.pruning import with_version


def activate(
    journal: Journal, name: str, profile_name: str, number: int, request: Request | None = None
) -> Reply:
    def decide(state: State) -> Change:
        base = state.case_base(name)
        profile = base.profile(profile_name)
        # Refuses a model that no longer suits the schema.
        base.distance(base.version(profile_name, number))
        settings = {"live": number, "pinned": True, "overrides": profile.overrides + 1}
        record = profile_records.models_changed(base, profile, None, (), **settings)
        return Change([record], {"version": number})

    return journal.commit(name, request, decide)


def set_weights(
    journal: Journal,
    name: str,
    profile_name: str,
    weights: Mapping[str, float],
    request: Request | None = None,
) -> Reply:
    def decide(state: State) -> Change:
        base = state.case_base(name)
        profile, fit = base.profile(profile_name), base.fit
        chosen = Distance(base.schema, fit.measures, fit.start).with_weights(weights).model
        model, number = fit.start.with_weights(np.array(chosen.weights)), base.last_version + 1
        reason = "Weights set by hand."
        version = Version(number, profile.name, fit.number, model, "set", time.time(), reason)
        record = with_version(base, profile, version, pinned=True, overrides=profile.overrides + 1)
        return Change([record], {"version": number})

    return journal.commit(name, request, decide)


def keep(
    journal: Journal,
    name: str,
    profile_name: str,
    number: int,
    kept: bool,
    request: Request | None = None,
) -> Reply:
    def decide(state: State) -> Change:
        base = state.case_base(name)
        owner = base.profile(base.version(profile_name, number).profile)
        numbers = {*owner.kept, number} if kept else set(owner.kept) - {number}
        record = profile_records.models_changed(base, owner, kept=sorted(numbers))
        return Change([record], {"version": number})

    return journal.commit(name, request, decide)


def drop_profile(
    journal: Journal, name: str, profile_name: str, request: Request | None = None
) -> Reply:
    def decide(state: State) -> Change:
        base = state.case_base(name)
        if profile_name in ("", DEFAULT_PROFILE):
            raise InvalidArgument("The default profile cannot be deleted.", "profile")
        if profile_name not in base.profiles:
            raise NotFound(
                f"Case base {show(name)} has no profile {show(profile_name)}."
                + suggest(profile_name, base.profiles),
                "profile",
            )
        return Change([records.dropped(base, profile_name)])

    return journal.commit(name, request, decide)
