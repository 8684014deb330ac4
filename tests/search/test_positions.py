"""A batch under the measure `positions`, which the learner makes, has the hits of a plain scan."""

import numpy as np
import pytest

POSITIONS = {"a": -1.0, "b": 0.3, "c": 0.5, "listed only": 2.0}


def test_a_batch_under_positions_is_exact(opened, name):
    random = np.random.default_rng(0)
    kinds, xs = random.choice(["a", "b", "c", "unlisted", None], 3000), random.normal(size=3000)
    measures = {
        "kind": {"kind": "positions", "positions": POSITIONS, "least": 0.2, "missing": 0.7},
        "x": {"scale": 1},
    }
    rows = [{"id": n, "kind": kinds[n], "x": xs[n]} for n in range(3000)]
    cases = opened.create(name, rows[:2900], {"measures": measures})
    cases.upsert(rows[2900:])
    queries = [{"kind": kind, "x": 3.0} for kind in [*POSITIONS, "unlisted", "new"]]
    for query, hits in zip(queries, cases.retrieve_many(queries, k=40, explain=True), strict=True):
        gaps = [abs(POSITIONS.get(kind, 0) - POSITIONS.get(query["kind"], 0)) for kind in kinds]
        local = np.where(kinds == query["kind"], 0, 0.2 + np.array(gaps))
        local[[kind is None for kind in kinds]] = 0.7
        distances = (local + np.abs(xs - 3)) / 2
        assert [int(hit.id) for hit in hits] == distances.argsort()[:40].tolist()
        for hit in hits:
            assert hit.distance == pytest.approx(distances[int(hit.id)])
            assert sum(part.share for part in hit.explanation) == pytest.approx(hit.distance)
