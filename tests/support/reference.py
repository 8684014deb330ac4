"""What Likewise's answers mean, written plainly and slowly. It shares no code with the server.

To cover another measure, add its formula to `GAPS`, and to `SCALED` if it has a scale.
"""

import operator
from copy import copy
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np
import pytest

GAPS = {
    "linear": lambda query, value: abs(query - value),
    "equal": lambda query, value: float(query != value),
}
SCALED = {"linear"}
FARTHEST = 1e100  # the greatest local distance, so that sums stay finite
DEFAULT_KINDS = {"number": "linear", "datetime": "linear", "boolean": "equal", "category": "equal"}
ORDERINGS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}


class Measure(NamedTuple):
    attribute: str
    kind: str
    weight: float = 1
    missing: float = 1
    scale: float | str = "typical"


class Hit(NamedTuple):
    id: str
    distance: float
    local: dict


def present(case):
    """The case without its missing values, which are None and NaN."""
    return {name: value for name, value in case.items() if value is not None and value == value}


def compared(value):
    """A value as a measure sees it: numbers and times are float64."""
    if isinstance(value, datetime):
        return value.replace(tzinfo=value.tzinfo or UTC).timestamp()
    return float(value) if type(value) is int else value


def spread(measure, values):
    """The measure's named scale, from every pair of values; None if no two differ."""
    values, gap = np.array(values), GAPS[measure.kind]
    total, pairs, widest = 0.0, 0, 0.0
    for place, value in enumerate(values):
        gaps = gap(value, values[:place])
        total += float(gaps.sum())
        pairs += int(np.count_nonzero(gaps))
        widest = max(widest, float(gaps.max(initial=0)))
    if not pairs:
        return None
    return widest if measure.scale == "range" else total / pairs


def has_outgrown(count, fitted):
    """Whether an attribute's values have grown enough since the last fit to call for a new one."""
    has_doubled, has_grown = count >= max(2 * fitted, 1), count >= max(1.25 * fitted, fitted + 64)
    return has_doubled or has_grown or fitted < 20 <= count


def passes(case, where):
    return all(_clause_holds(case, key, operand) for key, operand in (where or {}).items())


def _clause_holds(case, key, operand):
    if key == "$and":
        return all(passes(case, part) for part in operand)
    if key == "$or":
        return any(passes(case, part) for part in operand)
    if key == "$not":
        return not passes(case, operand)
    tests = operand if isinstance(operand, dict) else {"$eq": operand}
    return all(_test_holds(case.get(key), test, bound) for test, bound in tests.items())


def _test_holds(value, test, bound):
    if test == "$exists":
        return (value is not None) == bound
    if value is None:
        return test in ("$ne", "$nin")
    if test in ("$eq", "$ne"):
        return (value == bound) == (test == "$eq")
    if test in ("$in", "$nin"):
        return (value in bound) == (test == "$in")
    if test == "$contains":
        return bound in value
    return ORDERINGS[test](value, bound)


class Reference:
    """A case base whose schema types every attribute, and whose cases have their ids under "id"."""

    def __init__(self, schema, cases=()):
        declared = {
            name: {"attribute": name, **options}
            for name, options in schema.get("measures", {}).items()
        }
        skipped = {options["attribute"] for options in declared.values()}
        skipped |= {schema.get("solution"), *schema.get("ignore", ())}
        for name in schema["attributes"]:
            if name not in skipped:
                declared[name] = {"attribute": name}
        self.measures = {
            name: Measure(**{"kind": DEFAULT_KINDS[schema["attributes"][o["attribute"]]], **o})
            for name, o in declared.items()
        }
        self.weights = {name: measure.weight for name, measure in self.measures.items()}
        self.attributes = schema["attributes"]
        self.cases = {}  # in order of creation
        self.refit()
        self.upsert(cases)

    def upsert(self, cases):
        for case in cases:
            self.cases[str(case["id"])] = present(case) | {"id": str(case["id"])}
        self.written += len(cases)
        has_grown = any(map(has_outgrown, self.value_counts(), self.fitted_counts))
        if self.written >= max(64, self.fitted_count / 2):
            now, self.written = copy(self), 0
            now.refit()
            has_grown |= now.without_spread != self.without_spread or any(
                not 1 / 1.5 < now.scales[name] / scale < 1.5 for name, scale in self.scales.items()
            )
        if has_grown or any(len(set(self._values(name))) > 1 for name in self.without_spread):
            self.refit()

    def value_counts(self):
        return [sum(name in case for case in self.cases.values()) for name in self.attributes]

    def update(self, cases):
        self.upsert([self.cases[str(case["id"])] | case for case in cases])

    def delete(self, ids=None, where=None):
        doomed = [id for id in self.matching(where) if ids is None or id in ids]
        for id in doomed:
            del self.cases[id]
        return len(doomed)

    def matching(self, where):
        return [id for id, case in self.cases.items() if passes(case, where)]

    def refit(self):
        scales = {
            name: spread(m, self._values(name)) if isinstance(m.scale, str) else m.scale
            for name, m in self.measures.items()
            if m.kind in SCALED
        }
        self.without_spread = [name for name, scale in scales.items() if scale is None]
        self.scales = {name: scale or 1.0 for name, scale in scales.items()}
        self.fitted_counts, self.fitted_count, self.written = (
            self.value_counts(),
            len(self.cases),
            0,
        )

    def _values(self, name):
        attribute = self.measures[name].attribute
        return [compared(case[attribute]) for case in self.cases.values() if attribute in case]

    def weights_for(self, query, weights=None, boost=None):
        """The weights of the measures that the query uses; None if that is an error."""
        used = [name for name, m in self.measures.items() if m.attribute in present(query)]
        chosen = {name: (weights or self.weights).get(name, 0) for name in used}
        if not any(chosen.values()) and weights is None:
            chosen = dict.fromkeys(used, 1)
        chosen = {name: weight * (boost or {}).get(name, 1) for name, weight in chosen.items()}
        total = sum(chosen.values())
        return {name: weight / total for name, weight in chosen.items()} if total else None

    def local_distance(self, name, query, case):
        measure = self.measures[name]
        if measure.attribute not in case:
            return measure.missing
        asked, value = query[measure.attribute], compared(case[measure.attribute])
        if not isinstance(asked, dict):
            wanted = [compared(asked)]
        elif "$in" in asked:
            wanted = map(compared, asked["$in"])
        else:
            low, high = compared(asked.get("$gte", -np.inf)), compared(asked.get("$lte", np.inf))
            wanted = [min(max(value, low), high)]
        gap = min(GAPS[measure.kind](one, value) for one in wanted)
        return min(gap / self.scales.get(name, 1), FARTHEST)

    def anchors(self, query, like):
        return [self.cases[id] | (query or {}) for id in listed(like)] or [query]

    def hit(self, anchors, id, **weighing):
        total = 0
        for anchor in anchors:
            weights = self.weights_for(anchor, **weighing)
            local = {name: self.local_distance(name, anchor, self.cases[id]) for name in weights}
            for name, weight in weights.items():
                total += weight / len(anchors) * local[name]
        return Hit(id, round(total, 12), local)

    def retrieve(
        self, query=None, k=None, *, like=None, unlike=None, radius=None, where=None,
        distinct=None, diversity=None, **weighing,
    ):  # fmt: skip
        def from_nearest(anchors, id):
            return min(self.hit([anchor], id, **weighing).distance for anchor in anchors)

        anchors, examples = self.anchors(query, like), [*listed(like), *listed(unlike)]
        ids = [id for id in self.matching(where) if id not in examples]
        if unlike:
            others = self.anchors(None, unlike)
            ids = [id for id in ids if from_nearest(anchors, id) <= from_nearest(others, id)]
        hits = [self.hit(anchors, id, **weighing) for id in ids]
        hits = [hit for hit in hits if radius is None or hit.distance <= radius]
        hits.sort(key=lambda hit: hit.distance)  # stable, so a tie goes to the first created
        if distinct:
            firsts = {}
            for hit in hits:
                firsts.setdefault(self.cases[hit.id].get(distinct), hit)
            hits = list(firsts.values())
        k = k or (10 if radius is None else None)
        if not diversity:
            return hits[:k]
        chosen, pool = hits[:1], hits[1 : max(100, 5 * k)]
        while pool and len(chosen) < k:
            cases = [self.cases[hit.id] for hit in chosen]
            costs = [
                round((1 - diversity) * hit.distance - diversity * from_nearest(cases, hit.id), 12)
                for hit in pool
            ]
            chosen.append(pool.pop(costs.index(min(costs))))
        return chosen


def listed(ids):
    return [] if ids is None else ids if isinstance(ids, list) else [ids]


def close_to(expected):
    return pytest.approx(expected, rel=1e-12, abs=2e-12)


def assert_same_hits(hits, expected):
    ids, right = ([hit.id for hit in side] for side in (hits, expected))
    assert ids == right, (ids, right)
    distances, right = ([hit.distance for hit in side] for side in (hits, expected))
    assert distances == close_to(right), (distances, right)
