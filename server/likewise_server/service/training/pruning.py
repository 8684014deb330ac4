"""Adds a model version, and keeps the number of stored ones bounded."""

from typing import Any

from likewise_server.engine import profile_records
from likewise_server.engine.state import CaseBase, Profile, Version
from likewise_server.store.log import Record

VERSIONS_KEPT = 50  # for each profile, besides the versions that are never pruned


def with_version(base: CaseBase, profile: Profile, version: Version, **settings: Any) -> Record:
    """Returns the record that adds the version, makes it live if accepted, and prunes old ones."""
    live = (other.live for other in base.profiles.values())
    # The latest model that was set by hand or imported is kept, as training cannot recreate it.
    set_by_hand = [number for number, each in profile.versions.items() if each.origin == "set"]
    protected = {1, *profile.kept, *live, *set_by_hand[-1:]}
    older = list(profile.versions)[: -(VERSIONS_KEPT - 1)]
    if version.accepted:
        settings["live"] = version.number
    pruned = [number for number in older if number not in protected]
    return profile_records.models_changed(base, profile, version, pruned, **settings)
