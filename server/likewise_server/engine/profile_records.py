"""The log's records about one profile: how each is made, and what it does to the profile.

The names and bodies of the records are the store's format, so they must not change.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from likewise_server.engine.feedback_items import Item, items_from_json, items_to_json
from likewise_server.engine.state import DEFAULT_PROFILE, CaseBase, Profile, Version
from likewise_server.models.model import Model
from likewise_server.store.log import Record, Stream

# The stored key of each of a profile's settings.
_STORED_KEYS = {
    "learner": "learner",
    "live": "live",
    "pinned": "pinned",
    "kept": "kept",
    "changes": "taught",
    "trained_changes": "trained",
    "relearn_at": "relearn_at",
    "overrides": "directed",
    "failure": "failure",
}


def _settings_from_json(stored: Mapping[str, Any]) -> dict[str, Any]:
    return {name: stored[key] for name, key in _STORED_KEYS.items() if key in stored}


def whole_profile(base: CaseBase, profile: Profile) -> Record:
    body = {
        "settings": {key: getattr(profile, name) for name, key in _STORED_KEYS.items()},
        "versions": [_version_json(version) for version in profile.versions.values()],
        "feedback": items_to_json(profile.feedback),
        **counters(base),
    }
    return Record(Stream(base.uid, profile.name), "profile", body)


def _restore_profile(profile: Profile, body: Mapping[str, Any]) -> Profile:
    versions = {v.number: v for v in map(_version_from_json, body["versions"])}
    feedback = items_from_json(body["feedback"])
    return Profile(
        profile.name, versions=versions, feedback=feedback, **_settings_from_json(body["settings"])
    )


def feedback_added(base: CaseBase, profile: Profile, items: list[Item]) -> Record:
    body = {**items_to_json(items), "last_item": items[-1].id}
    return Record(Stream(base.uid, profile.name), "feedback", body)


def _add_feedback(profile: Profile, body: Mapping[str, Any]) -> Profile:
    feedback = profile.feedback + items_from_json(body)
    return replace(profile, feedback=feedback, changes=profile.changes + 1)


def forgotten(base: CaseBase, profile: Profile, ids: list[int]) -> list[Record]:
    """The records that delete these feedback items.

    If they are the default profile's, other profiles' models that started from a model that learned
    from those items are marked stale too.
    """
    changes = [Record(Stream(base.uid, profile.name), "forget", {"ids": ids})]
    for other in base.profiles.values() if profile.name == DEFAULT_PROFILE else ():
        if stale := [n for n, v in other.versions.items() if v.inherited_item >= min(ids)]:
            changes.append(Record(Stream(base.uid, other.name), "stale", {"versions": stale}))
    return changes


def _mark_stale(profile: Profile, body: Mapping[str, Any]) -> Profile:
    stale = {number: replace(profile.versions[number], stale=True) for number in body["versions"]}
    return replace(profile, versions={**profile.versions, **stale})


def _forget(profile: Profile, body: Mapping[str, Any]) -> Profile:
    ids, first = set(body["ids"]), min(body["ids"])
    stale = [number for number, version in profile.versions.items() if version.last_item >= first]
    feedback = tuple(item for item in profile.feedback if item.id not in ids)
    profile = replace(profile, feedback=feedback, changes=profile.changes + 1)
    return _mark_stale(profile, {"versions": stale})


def models_changed(
    base: CaseBase,
    profile: Profile,
    added: Version | None = None,
    pruned: Iterable[int] = (),
    **settings: Any,
) -> Record:
    stored = {_STORED_KEYS[name]: value for name, value in settings.items()}
    body: dict[str, Any] = {"settings": stored, "pruned": list(pruned)}
    if added:
        body |= {"added": _version_json(added), "last_version": added.number}
    return Record(Stream(base.uid, profile.name), "models", body)


def _change_models(profile: Profile, body: Mapping[str, Any]) -> Profile:
    versions = {n: version for n, version in profile.versions.items() if n not in body["pruned"]}
    if "added" in body:
        versions[body["last_version"]] = _version_from_json(body["added"])
    return replace(profile, versions=versions, **_settings_from_json(body["settings"]))


APPLIERS: dict[str, Callable[[Profile, Mapping[str, Any]], Profile]] = {
    "profile": _restore_profile,
    "feedback": _add_feedback,
    "forget": _forget,
    "stale": _mark_stale,
    "models": _change_models,
}


def counters(base: CaseBase) -> dict[str, Any]:
    return {"last_version": base.last_version, "last_item": base.last_item}


def _version_json(version: Version) -> dict[str, Any]:
    return {**vars(version), "model": version.model.to_json()}


def _version_from_json(stored: Mapping[str, Any]) -> Version:
    return Version(**{**stored, "model": Model.from_json(stored["model"])})
