"""Seeded random schemas, cases, queries and filters, with values that tend to break a search."""

import itertools
import random
from datetime import UTC, datetime, timedelta

NOON = datetime(2024, 2, 29, 12, tzinfo=UTC)

# Each sort of attribute: its type, and how to draw a value.
SORTS = {
    "tied": ("number", lambda rng: rng.randint(0, 3)),
    "smooth": ("number", lambda rng: rng.gauss(0, 10)),
    "skewed": ("number", lambda rng: rng.lognormvariate(0, 2)),
    "mixed": ("number", lambda rng: rng.choice([-2, -0.5, -0.0, 0, 1, 1.0, 2.5])),
    "huge": ("number", lambda rng: rng.uniform(-1, 1) * 1e150),
    "tiny": ("number", lambda rng: rng.uniform(-1, 1) * 1e-150),
    "offset": ("number", lambda rng: 1e12 + rng.randint(0, 400) / 8),
    "int64": ("number", lambda rng: 2**53 + rng.randint(-9, 9)),
    "constant": ("number", lambda rng: 7 if rng.random() < 0.97 else 9),
    "second": ("datetime", lambda rng: NOON + timedelta(seconds=rng.randint(0, 90))),
    "day": ("datetime", lambda rng: NOON - timedelta(days=rng.randint(0, 60_000))),
    "flag": ("boolean", lambda rng: rng.random() < 0.3),
    "colour": ("category", lambda rng: rng.choice(["red", "Red", "blue", "grün", "青"])),
    "town": ("category", lambda rng: f"town {rng.randint(0, 700)}"),
}


class RandomCases:
    def __init__(self, seed, sorts=None):
        self.rng = rng = random.Random(seed)
        self.attributes = sorts or rng.sample(list(SORTS), rng.randint(1, 6))
        self.missing_rates = {name: rng.choice([0, 0, 0.1, 0.6]) for name in self.attributes}
        self.ids = (f"c{rng.randint(0, 99)}-{number}" for number in itertools.count())
        self.schema = {
            "attributes": {name: SORTS[name][0] for name in self.attributes},
            "measures": {name: self._measure(name) for name in self.attributes},
        }
        if rng.random() < 0.3:
            self.schema["measures"]["again"] = {"attribute": self.attributes[0], "kind": "equal"}

    def _measure(self, name):
        rng = self.rng
        options = {"weight": rng.choice([1, 1, 0.5, 3]), "missing": rng.choice([1, 1, 0, 0.25, 2])}
        if SORTS[name][0] in ("boolean", "category"):
            return {"kind": "equal", **options}
        fixed = [4] if name in ("tied", "smooth", "mixed", "offset", "second") else []
        return {"kind": "linear", "scale": rng.choice(["typical", "range", *fixed]), **options}

    def value(self, name):
        return SORTS[name][1](self.rng)

    def some(self, items, most=None):
        items = list(items)
        return self.rng.sample(items, min(len(items), self.rng.randint(1, most or len(items))))

    def case(self, id=None):
        case = {"id": id or next(self.ids)}
        for name in self.attributes:
            if self.rng.random() >= self.missing_rates[name]:
                case[name] = self.value(name)
            elif self.rng.random() < 0.5:
                case[name] = self.rng.choice([None, float("nan")])
        return case

    def cases(self, count):
        return [self.case() for _ in range(count)]

    def change(self, id):
        names = self.some(self.attributes)
        return {"id": id} | {n: self.value(n) if self.rng.random() < 0.8 else None for n in names}

    def query(self):
        return {name: self.value(name) for name in self.some(self.attributes)}

    def wish(self, name):
        """A value, alternatives or a range."""
        forms = [
            self.value(name),
            {"$in": [self.value(name) for _ in range(self.rng.randint(1, 4))]},
        ]
        if SORTS[name][0] in ("number", "datetime"):
            low, high = sorted([self.value(name), self.value(name)])
            forms += [{"$gte": low, "$lte": high}, self.rng.choice([{"$gte": low}, {"$lte": high}])]
        return self.rng.choice(forms)

    def weights(self, factors=(0.01, 0.5, 1, 2, 30)):
        return {name: self.rng.choice(factors) for name in self.some(self.schema["measures"])}

    def filter(self, depth=2):
        rng = self.rng
        if depth and rng.random() < 0.4:
            join = rng.choice(["$and", "$or", "$not"])
            parts = [self.filter(depth - 1) for _ in range(rng.randint(1, 3))]
            return {join: parts[0] if join == "$not" else parts}
        name = rng.choice(self.attributes)
        tests = {"$eq": self.value(name), "$ne": self.value(name), "$exists": rng.random() < 0.5}
        for test in ("$in", "$nin"):
            tests[test] = [self.value(name) for _ in range(rng.randint(0, 4))]
        if SORTS[name][0] == "category":
            tests["$contains"] = self.value(name)[-2:]
        if SORTS[name][0] != "boolean":
            tests |= {test: self.value(name) for test in ("$gt", "$gte", "$lt", "$lte")}
        return {name: {test: tests[test] for test in self.some(tests, rng.choice([1, 1, 2]))}}
