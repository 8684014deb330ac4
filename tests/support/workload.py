"""A seeded mix of writes, feedback and training, and a record of what was acknowledged."""

import random
import warnings

import likewise

SCHEMA = {
    "attributes": {"x": "number", "y": "number", "ink": "category"},
    "measures": {"x": {"scale": 10}, "y": {"scale": 10}},
}
_IDS = 3000


class Workload:
    """One client. `pending` is what would hold if the call that has no reply yet took effect."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.state = self.pending = {"cases": {}, "feedback": [], "pinned": None}

    def step(self, base):
        """A pin is known by its weights, since a call without a reply has no version."""
        chance, cases, feedback = self.random, self.state["cases"], self.state["feedback"]
        ids, action = list(cases), chance.random()
        if action < 0.5 or len(ids) < 10:
            size = chance.choice([1, 1, 1, 20, 1500])
            rows = {str(i): self.row(i) for i in chance.sample(range(_IDS), size)}
            self._do(lambda: base.upsert(list(rows.values())), cases=cases | rows)
        elif action < 0.6:
            gone = set(chance.sample(ids, 5))
            self._do(
                lambda: base.delete(list(gone)),
                cases={i: c for i, c in cases.items() if i not in gone},
            )
        elif action < 0.85:
            said = [tuple(chance.sample(ids, 3)) for _ in range(3)]
            self._do(
                lambda: base.feedback([likewise.Triplet(*t) for t in said]),
                feedback=feedback + said,
            )
        elif action < 0.88 and len(feedback) > 60:
            stored = [item.id for item in base.list_feedback()]
            self._do(lambda: base.delete_feedback(stored[:-30]), feedback=feedback[-30:])
        elif action < 0.93:
            weights = {"x": (share := chance.randrange(1, 64) / 64), "y": 1 - share, "ink": 0}
            self._do(lambda: base.set_weights(weights), pinned=weights)
        elif action < 0.97:
            model = chance.choice(base.models()[-10:])
            self._do(lambda: base.activate(model.version), pinned=model.weights)
        else:
            self._do(base.train, pinned=None)

    def row(self, number):
        chance = self.random
        return {
            "id": str(number),
            "x": chance.randrange(100),
            "y": chance.random() * 100,
            "ink": chance.choice("rgb"),
        }

    def _do(self, call, **changes):
        self.pending = self.state | changes
        with warnings.catch_warnings(action="ignore", category=likewise.PinnedWarning):
            call()
        self.state = self.pending

    def check(self, base):
        """All that was acknowledged is there, and the last call whole or not at all."""
        live = base.model()
        found = {
            "cases": {case["id"]: case for case in base.scan()},
            "feedback": [(i.anchor, i.closer, i.farther) for i in base.list_feedback()],
            "pinned": live.weights if live.pinned else None,
        }
        assert found in (self.state, self.pending)
        self.state = self.pending = found

    def check_a_query(self, base):
        query = self.row(0)
        hits = base.retrieve(query)
        weights = base.model(hits.model_version).weights

        def distance(case):
            gaps = sum(weights[name] * abs(case[name] - query[name]) / 10 for name in "xy")
            return gaps + weights["ink"] * (case["ink"] != query["ink"])

        nearest = sorted(map(distance, self.state["cases"].values()))[:10]
        for hit, expected in zip(hits, nearest, strict=True):
            assert hit.case == self.state["cases"][hit.id]
            assert abs(hit.distance - expected) < 1e-9 and abs(distance(hit.case) - expected) < 1e-9


def answers(base):
    queries = [{"x": x, "y": 50, "ink": "r"} for x in range(0, 100, 10)]
    return base.retrieve_many(queries), list(base.scan()), base.list_feedback(), base.models()
