"""`max_novelty` drops the hits that lie farther away than cases do from their nearest case."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import likewise

POINTS = np.random.default_rng(0).random((700, 2)).round(6)
STORED, NEW = POINTS[:300], POINTS[300:]
PLAIN = {"measures": {name: {"kind": "linear", "scale": 10} for name in "xy"}}


def rows(points):
    return [{"x": x, "y": y} for x, y in points.tolist()]


@pytest.fixture
def cases(client, name):
    return client.create(name, [row | {"id": n} for n, row in enumerate(rows(STORED))], PLAIN)


@pytest.mark.parametrize("names", ["xy", "x"])
def test_novelty_is_the_share_of_cases_that_lie_nearer_to_another(cases, names):
    stored = STORED[:, : len(names)]
    gaps = np.sort(cdist(stored, stored, "cityblock"), axis=1)[:, 1]
    queries = [dict(zip(names, point, strict=False)) for point in NEW[:20].tolist()]
    for query, batched in zip(queries, cases.retrieve_many(queries, 3, max_novelty=1), strict=True):
        hits = cases.retrieve(query, 3, max_novelty=1)
        apart = np.sort(np.abs(stored - [*query.values()]).sum(axis=1))[:3]
        expected = pytest.approx([np.mean(gaps < each) for each in apart], abs=0.01)
        assert [hit.novelty for hit in hits] == expected == [hit.novelty for hit in batched]
        kept = [hit.id for hit in hits if hit.novelty <= 0.8]
        assert [hit.id for hit in cases.retrieve(query, 3, max_novelty=0.8)] == kept


def test_it_answers_the_same_share_of_ordinary_queries_under_any_model(client, name):
    solved = [row | {"kind": "ab"[row["x"] > 0.5]} for row in rows(STORED)]
    cases = client.create(name, solved, {"solution": "kind"})

    def answered(points):
        return np.mean([*map(bool, cases.retrieve_many(rows(points), 1, max_novelty=0.8))])

    for change in (lambda: None, cases.train, lambda: cases.set_weights({"x": 1, "y": 9})):
        change()
        assert 0.72 < answered(NEW) < 0.88
        assert answered(NEW + 2) == 0


def test_a_memory_says_no_match_from_its_first_case(client, name):
    memory = client.create(name, schema={"attributes": {"problem": "text"}})
    assert memory.retrieve({"problem": "printer"}, max_novelty=0.8) == []
    kept = memory.retain({"problem": "The printer is jammed"})
    assert [hit.id for hit in memory.retrieve({"problem": "printer"}, max_novelty=0.8)] == [kept]
    assert memory.retrieve({"problem": "VPN down"}, max_novelty=0.8) == []


def test_one_shared_word_is_no_match_for_a_lone_case(client, name):
    memory = client.create(name, schema={"attributes": {"problem": "text"}})
    memory.retain({"problem": "The printer on the second floor is jammed"})
    assert memory.retrieve({"problem": "My chair is squeaky"}, max_novelty=0.8) == []


def test_a_filter_is_judged_by_the_cases_that_pass_it(client, name):
    owned = [row | {"customer": f"c{n % 5}"} for n, row in enumerate(rows(STORED))]
    shared, alone = client.create(name, owned, PLAIN), client.create(f"{name}-", owned[::5], PLAIN)
    found = shared.retrieve_many(rows(NEW), 1, where={"customer": "c0"}, max_novelty=1)
    expected = alone.retrieve_many(rows(NEW), 1, max_novelty=1)
    assert [hits[0].novelty for hits in found] == [hits[0].novelty for hits in expected]


def test_copies_of_a_case_do_not_make_every_query_novel(client, name):
    cases = client.create(name, rows(STORED) * 3, PLAIN)
    assert np.mean([*map(bool, cases.retrieve_many(rows(NEW), 1, max_novelty=0.8))]) > 0.7


@pytest.mark.parametrize("share", [-0.1, 80, float("nan")])
def test_it_must_be_a_share(cases, share):
    with pytest.raises(likewise.InvalidArgument, match="max_novelty"):
        cases.retrieve({"x": 0}, max_novelty=share)
