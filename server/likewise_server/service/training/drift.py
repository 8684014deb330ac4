"""How often new feedback agrees with the live model, which falls when what users mean changes."""

from likewise_server.engine.state import State
from likewise_server.service.training.training_sets import TrainingSets
from likewise_server.service.writes import fitting


class Drift:
    def __init__(self, training_sets: TrainingSets, state: State) -> None:
        self._training_sets = training_sets
        self._checked = {uid: base.last_item for uid, base in state.by_uid.items()}

    def check(self, state: State) -> None:
        """Counts the feedback since the last check. Call it before training on that feedback."""
        checked, self._checked = self._checked, {u: b.last_item for u, b in state.by_uid.items()}
        for uid, base in state.by_uid.items():
            since = checked.get(uid, 0)
            for profile in base.profiles.values() if base.last_item > since else ():
                if not profile.feedback or profile.feedback[-1].id <= since or base.fit.absent:
                    continue
                live = base.version(profile.name)
                training_set = self._training_sets.of(base, profile)
                new = training_set.only(
                    (training_set.items > max(since, live.last_item)) & ~training_set.same
                )
                if len(new) and base.fit.measures:
                    model = fitting.on_latest_fit(base, live)
                    base.activity["checked_answers"] += len(new)
                    base.activity["agreed_answers"] += int((new.margins(model) > 0).sum())
