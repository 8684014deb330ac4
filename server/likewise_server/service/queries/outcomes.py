"""The cases that a profile's outcomes speak against, and how far each moves down in a search."""

import json
from typing import Any, NamedTuple

import numpy as np

from likewise_server.cases.strings import Strings
from likewise_server.engine.feedback_items import Item, query_text
from likewise_server.engine.state import CaseBase, Version
from likewise_server.learning.outcomes import doubts_of
from likewise_server.search.penalties import Penalties
from likewise_server.search.request import Options
from likewise_server.service.queries import reads
from likewise_server.service.queries.spacing import Spacing

_MOST_OUTCOMES = 20_000  # Only the latest count, which bounds the time that the next query waits.


class Unhelpful(NamedTuple):
    id: str
    tried: int
    helped: int
    chance: float  # that the case is faulty
    strength: float
    solution: str  # the one that was tried, as JSON


def unhelpful(base: CaseBase, profile_name: str) -> dict[int, Unhelpful]:
    """By position, the doubted cases that still have the solution that was tried.

    A profile goes by its own outcomes and the default profile's.
    """
    default = base.profile()
    profile = base.profiles.get(profile_name) or default
    if not profile.outcomes and not default.outcomes:
        return {}
    key = "outcomes", default.changes, base.schema.solution
    if (found := profile.derived.get(key)) is None:
        items = profile.outcomes if profile is default else [*default.outcomes, *profile.outcomes]
        profile.derived.clear()
        found = profile.derived[key] = _doubted(items[-_MOST_OUTCOMES:], base.schema.solution)
    positions = base.cases.find(Strings.of([each.id.encode() for each in found]))
    live = [each for each, position in zip(found, positions, strict=True) if position >= 0]
    names = [base.schema.solution] if base.schema.solution else [*base.schema.attributes]
    cases = reads.as_rows(base.cases.select(positions[positions >= 0]).all_values(names))
    return {
        position: each
        for position, each, case in zip(
            positions[positions >= 0].tolist(), live, cases, strict=True
        )
        if _solution_in(query_text(case, {}), base.schema.solution) == each.solution
    }


def penalties_for(base: CaseBase, version: Version, options: Options) -> Penalties | None:
    doubted = sorted(unhelpful(base, options.profile).items())
    if not doubted or not (version.model.has_distance or options.weights):
        return None
    full = Spacing.of(base, version, options).full_penalty()
    amounts = np.array([round(full * each.strength, 12) for _, each in doubted])
    notes = [f"helped {each.helped} of {each.tried}" for _, each in doubted]
    return Penalties(np.array([position for position, _ in doubted]), amounts, notes)


def _doubted(items: list[Item], solution: str | None) -> list[Unhelpful]:
    said: list[Any] = [item.judgement for item in items]
    failed = {each.case for each in said if not each.helped}
    # A case counts anew with each solution. That matters only if it has failed, so the values of
    # the others need not be parsed.
    seen = {item.seen[1] for item, each in zip(items, said, strict=True) if each.case in failed}
    solutions, numbers, sources = (
        {text: _solution_in(text, solution) for text in seen},
        dict[Any, int](),
        dict[str, int](),
    )
    cases = np.array(
        [
            numbers.setdefault((each.case, solutions.get(item.seen[1], "")), len(numbers))
            for item, each in zip(items, said, strict=True)
        ]
    )
    helped = np.array([each.helped for each in said])
    chances, strengths = doubts_of(
        cases,
        np.array([sources.setdefault(item.source, len(sources)) for item in items]),
        np.array([each.distance for each in said]),
        helped,
    )
    tried, successes, keys = np.bincount(cases), np.bincount(cases, helped), [*numbers]
    return [
        Unhelpful(
            keys[n][0],
            int(tried[n]),
            int(successes[n]),
            float(chances[n]),
            float(strengths[n]),
            keys[n][1],
        )
        for n in np.flatnonzero(strengths).tolist()
    ]


def _solution_in(seen: str, solution: str | None) -> str:
    """Without a solution in the schema, the whole case stands for it."""
    values = json.loads(seen, parse_int=float)
    return json.dumps(values.get(solution) if solution else values, sort_keys=True)
