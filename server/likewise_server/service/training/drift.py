"""Counts how often new feedback agrees with the live model.

A fall in that share shows that what users mean by similar has changed.
"""

from likewise_server.engine.state import CaseBase, Profile, State
from likewise_server.service.training.training_sets import TrainingSets
from likewise_server.service.writes import fitting


class Drift:
    def __init__(self, training_sets: TrainingSets, state: State) -> None:
        self._training_sets = training_sets
        # The last item that was checked, by uid and profile.
        self._checked = {
            uid: dict.fromkeys(base.profiles, base.last_item) for uid, base in state.by_uid.items()
        }

    def is_due(self, base: CaseBase, profile: Profile) -> bool:
        return bool(profile.feedback) and profile.feedback[-1].id > self._since(base, profile)

    def check(self, base: CaseBase, profile: Profile) -> None:
        """Counts the feedback since the last check. Call it before training on that feedback."""
        if not self.is_due(base, profile):
            return
        live, training_set = base.version(profile.name), self._training_sets.of(base, profile)
        is_new = training_set.items > max(self._since(base, profile), live.last_item)
        self._checked.setdefault(base.uid, {})[profile.name] = base.last_item
        if len(new := training_set.only(is_new & ~training_set.same)) and base.fit.measures:
            model = fitting.on_latest_fit(base, live)
            base.activity["checked_answers"] += len(new)
            base.activity["agreed_answers"] += int((new.margins(model) > 0).sum())

    def forget(self, uid: str) -> None:
        self._checked.pop(uid, None)

    def _since(self, base: CaseBase, profile: Profile) -> int:
        return self._checked.get(base.uid, {}).get(profile.name, 0)
