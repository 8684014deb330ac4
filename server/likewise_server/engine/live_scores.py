"""How well the latest solved cases were predicted, each just before it was stored."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from likewise_server.reuse.estimates import finite

MOST_SCORES = 500
# An error is judged on all the scores, and on the latest alone so that a change shows sooner.
_LATEST, _FEWEST = 100, 30
_STANDARD_ERRORS = 3
_RUNS, _FEWEST_IN_A_RUN = 20, 10


class Score(NamedTuple):
    """One case's errors. It has neither the id nor a value, so an erasure can leave it."""

    error: float
    baseline_error: float
    held: bool | None  # whether the 90% interval or candidates held the truth, if there were any
    expected: float  # the model's error on held-out cases
    tolerated: float  # the greatest mean error that is still in keeping with that
    time: float = 0.0  # when it was scored, in seconds since 1970


@dataclass(frozen=True)
class LiveScores:
    solution: str = ""  # the attribute that was predicted, with its type
    scores: tuple[Score, ...] = ()
    fresh: int = 0  # how many of them came after the last time that they started a training

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "LiveScores":
        return cls(**{**stored, "scores": (*map(Score._make, stored.get("scores", ())),)})

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    def with_more(self, more: "LiveScores") -> "LiveScores":
        if more.solution != self.solution:
            return more
        scores = (self.scores + more.scores)[-MOST_SCORES:]
        return LiveScores(self.solution, scores, min(self.fresh + more.fresh, len(scores)))

    def mean(self, field: str) -> float | None:
        values = [value for score in self.scores if (value := getattr(score, field)) is not None]
        return finite(sum(value / len(values) for value in values)) if values else None

    def runs(self) -> list["LiveScores"]:
        """The scores cut into parts of about equal length, the oldest first."""
        total = len(self.scores)
        count = min(max(total // _FEWEST_IN_A_RUN, 1), _RUNS, total)
        ends = np.linspace(0, total, count + 1).astype(int)
        return [LiveScores(self.solution, self.scores[a:b]) for a, b in pairwise(ends)]

    @property
    def is_high(self) -> bool:
        """Whether the error is clearly above the expected one."""
        return _is_high(self.scores)

    @property
    def calls_for_training(self) -> bool:
        return _is_high(self.scores[len(self.scores) - self.fresh :])


def _is_high(scores: Sequence[Score]) -> bool:
    if len(scores) < _FEWEST:
        return False
    excess = np.array([score.error - score.tolerated for score in scores])
    excess /= np.abs(excess).max() or 1  # so that no square overflows
    return any(
        some.mean() > _STANDARD_ERRORS * some.std() / np.sqrt(len(some))
        for some in (excess, excess[-_LATEST:])
    )
