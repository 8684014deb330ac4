"""Cases that do not help move down. All the outcomes here are simulated."""

import numpy as np
import pytest

import likewise
from likewise import Outcome

ROWS = [{"id": x, "x": x, "fix": f"fix {x // 10}"} for x in range(100)]
SCHEMA = {"solution": "fix", "measures": {"x": {"kind": "linear", "scale": 100}}}
FAULTY = ["20", "50", "80"]


def successes():
    return [Outcome({"x": x + 0.1}, x, True) for x in range(100) if str(x) not in FAULTY]


def failures(case, sources, each=2):
    tries = [(n / 100, f"agent {s}") for s in range(sources) for n in range(10, 10 + each)]
    return [Outcome({"x": int(case) + off}, case, False, source=name) for off, name in tries]


def taught(client, name):
    cases = client.create(name, ROWS, SCHEMA)
    cases.feedback([*successes(), *(item for case in FAULTY for item in failures(case, 3))])
    return cases


def penalty(cases, case):
    (hit,) = cases.retrieve({"x": 0}, where={"x": int(case)}, explain=True)
    return sum(each.share for each in hit.explanation if each.measure == "$outcomes")


def test_a_case_that_does_not_help_moves_down_and_its_explanation_says_why(client, name):
    cases = taught(client, name)
    hits = cases.retrieve({"x": 50.1}, 30, explain=True)
    assert hits[0].id == "51"
    (moved,) = [hit for hit in hits if hit.id == "50"]
    assert [each.measure for each in moved.explanation] == ["x", "$outcomes"]
    assert moved.explanation[1].case_value == "helped 0 of 6"
    for hit in hits:
        assert sum(each.share for each in hit.explanation) == pytest.approx(hit.distance)
    listed = [(each.id, each.tried, each.helped) for each in cases.suspects() if each.tried]
    assert sorted(listed) == [(case, 6, 0) for case in FAULTY]


def test_every_kind_of_search_stays_exact(client, name):
    cases = taught(client, name)
    added = {case: penalty(cases, case) for case in FAULTY}
    assert min(added.values()) > 0
    queries = [{"x": x} for x in (0.3, 19.8, 50.1, 53.3, 80.4)]
    for query, batched in zip(queries, cases.retrieve_many(queries, 7), strict=True):
        distances = {str(x): abs(x - query["x"]) / 100 + added.get(str(x), 0) for x in range(100)}
        order = sorted(distances, key=distances.get)
        first = cases.retrieve(query, 7)
        assert [hit.id for hit in first] == [hit.id for hit in batched] == order[:7]
        assert [hit.distance for hit in first] == pytest.approx([distances[n] for n in order[:7]])
        assert [hit.id for hit in cases.retrieve(query, 7, after=first.cursor)] == order[7:14]
        within = cases.retrieve(query, 100, radius=0.0345)
        assert [hit.id for hit in within] == [n for n in order if distances[n] <= 0.0345]
        later = cases.retrieve(query, 7, where={"x": {"$gte": 50}})
        assert [hit.id for hit in later] == [n for n in order if int(n) >= 50][:7]


def test_one_vote_or_one_source_moves_a_case_only_a_little(client, name):
    cases = taught(client, name)
    cases.feedback([*failures("10", 1, each=1), *failures("30", 1, each=60)])
    full = penalty(cases, "50")
    assert penalty(cases, "10") <= full / 4
    assert 0 < penalty(cases, "30") <= full * 0.51


def test_a_new_solution_gets_a_fresh_start(client, name):
    cases = taught(client, name)
    cases.update([{"id": 50, "fix": "another"}, {"id": 20, "x": 20}])
    assert penalty(cases, "50") == 0 < penalty(cases, "20")
    assert "50" not in [each.id for each in cases.suspects() if each.tried]


def test_deleting_the_outcomes_undoes_them(client, name):
    cases = taught(client, name)
    for number in range(3):
        cases.delete_feedback(source=f"agent {number}")
    assert cases.retrieve({"x": 50.1})[0].id == "50"


@pytest.mark.parametrize("seed", range(3))
def test_random_outcomes_change_nothing(client, name, seed):
    cases, random = client.create(name, ROWS, SCHEMA), np.random.default_rng(seed)
    cases.feedback(
        Outcome({"x": x}, round(x), random.random() < 0.5, source=str(random.integers(9)))
        for x in random.uniform(0, 99, 800).tolist()
    )
    hits = cases.retrieve({"x": 0}, 100)
    assert [hit.distance for hit in hits] == pytest.approx(np.arange(100) / 100)


def test_a_profile_keeps_its_outcomes_to_itself(client, name):
    cases = client.create(name, ROWS, SCHEMA)
    cases.profile("ann").feedback([*successes(), *failures("50", 4)])
    assert penalty(cases, "50") == 0 < penalty(cases.profile("ann"), "50")


def test_outcomes_teach_the_weights(client, name):
    random = np.random.default_rng(0)
    points = random.random((100, 2)).tolist()
    cases = client.create(name, [{"id": n, "x": x, "y": y} for n, (x, y) in enumerate(points)])
    queries = [{"x": x, "y": y} for x, y in random.random((80, 2)).tolist()]
    cases.feedback(
        Outcome(query, hit.id, abs(hit.case["x"] - query["x"]) < 0.05)
        for query, hits in zip(queries, cases.retrieve_many(queries, 4), strict=True)
        for hit in hits
    )
    cases.train()
    weights = cases.model().weights
    assert weights["x"] > 3 * weights["y"]


def test_outcomes_are_listed_and_survive_a_restart(tmp_path):
    with likewise.open(tmp_path) as client:
        before = penalty(taught(client, "fixes"), "50")
    with likewise.open(tmp_path) as client:
        assert penalty(client["fixes"], "50") == before
        listed = client["fixes"].list_feedback("agent 0")[0]
        assert (listed.anchor, listed.case, listed.helped) == ({"x": 20.1}, "20", False)


def test_an_outcome_needs_a_case_that_exists(client, name):
    with pytest.raises(likewise.NotFound, match="777"):
        client.create(name, ROWS, SCHEMA).feedback([Outcome({"x": 1}, 777, True)])


def test_the_command_line_reports_explains_and_copies_outcomes(run, client, name):
    cases = taught(client, name)
    run(f"feedback {name} --anchor 11 --helped 12 --source ann")
    assert [(item.case, item.helped) for item in cases.list_feedback("ann")] == [("12", True)]
    assert "helped 0 of 6" in run(f"query {name} x=50 -k 20 --explain")
    assert "helped 0 of 6" in run(f"audit {name}")
    run(f"feedback {name} --export said.csv")
    copy = client.create(f"{name}-copy", ROWS, SCHEMA)
    run(f"feedback {copy.name} said.csv")
    assert penalty(copy, "50") == penalty(cases, "50")
