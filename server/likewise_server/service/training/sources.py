"""Who has given a profile feedback, and what it is worth."""

from collections import Counter
from typing import NamedTuple

from likewise_server.engine.state import CaseBase
from likewise_server.learning.screening import assess
from likewise_server.service.training.training_process import TrainingProcesses
from likewise_server.service.training.training_sets import TrainingSets


class Source(NamedTuple):
    name: str
    answers: int
    reliability: float
    discounted: bool


class Sources(NamedTuple):
    evidence: float
    each: list[Source]  # sorted by name


def sources_of(
    base: CaseBase, profile_name: str, training_sets: TrainingSets, processes: TrainingProcesses
) -> Sources:
    profile = base.profile(profile_name)
    counts = Counter(item.source for item in profile.feedback if item.is_answer)
    if not counts or not base.fit.measures:
        return Sources(0, [Source(name, count, 0, False) for name, count in sorted(counts.items())])
    with processes.timed():
        training_set = training_sets.of(base, profile)
    found = processes.run(base.name, assess, training_set)
    unknown = found.evidence / 2  # the reliability of a source with no choice that could be judged
    return Sources(
        found.evidence,
        [
            Source(name, count, found.reliabilities.get(name, unknown), name in found.discounted)
            for name, count in sorted(counts.items())
        ],
    )
