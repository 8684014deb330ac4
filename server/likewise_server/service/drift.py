"""How often new feedback agrees with the live model, which falls when what users mean changes."""

from likewise_server.service import fitting
from likewise_server.service.lessons import Lessons
from likewise_server.service.state import State


class Drift:
    def __init__(self, lessons: Lessons, state: State) -> None:
        self._lessons = lessons
        self._checked = {uid: base.last_item for uid, base in state.by_uid.items()}

    def check(self, state: State) -> None:
        """Counts the feedback since the last check. Call it before training on that feedback."""
        checked, self._checked = self._checked, {u: b.last_item for u, b in state.by_uid.items()}
        for uid, base in state.by_uid.items():
            since = checked.get(uid, 0)
            for profile in base.profiles.values() if base.last_item > since else ():
                if not profile.feedback or profile.feedback[-1].id <= since or base.fit.absent:
                    continue
                live, lesson = base.version(profile.name), self._lessons.of(base, profile)
                new = lesson.only((lesson.items > max(since, live.last_item)) & ~lesson.same)
                if len(new) and base.fit.measures:
                    model = fitting.on_latest_fit(base, live)
                    base.activity["checked_answers"] += len(new)
                    base.activity["agreed_answers"] += int((new.margins(model) > 0).sum())
