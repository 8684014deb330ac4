"""A model that learned from solutions follows its cases, its schema and the feedback."""

import pytest

import likewise
from likewise import Triplet
from support.solved_tables import houses
from support.waiting import eventually

LEARNING = {"solution": "price", "learner": "solutions"}
QUERY = {"area": 1500, "age": 30, "district": "centre", "number": 7, "door": "red"}


def learned_from(cases, solved, answers=0):
    def live():
        model = cases.model()
        return (model.solved_count, model.feedback_count) == (solved, answers) and model

    return eventually(live)


def door_matters(table, count):
    red, others = table.index[table.door == "red"] + 1, table.index[table.door != "red"] + 1
    return [Triplet(red[n], red[n + 1], others[n]) for n in range(count)]


def test_it_learns_in_the_background_and_again_as_the_solved_cases_grow(client, name):
    table = houses(200).assign(id=range(200))
    cases = client.create(name, None, LEARNING)
    cases.upsert(table[:5])
    cases.upsert(table[5:100])
    learned_from(cases, 100)
    cases.upsert(table[100:].assign(price=None))
    cases.update(table[100:][["id", "price"]])
    assert learned_from(cases, 200).kind == "solutions"


def test_it_learns_again_when_the_solved_cases_are_rewritten(client, name):
    table = houses(100).assign(id=range(100))
    cases = client.create(name, table, LEARNING)
    first = learned_from(cases, 100)
    cases.upsert(table.assign(price=table.price / 1000))
    eventually(lambda: cases.model().version > first.version)
    assert cases.predict(QUERY).value == pytest.approx(245, rel=0.03)


def test_a_profile_s_feedback_moves_on_from_what_the_solutions_taught(client, name):
    table = houses(200)
    cases = client.create(name, table, {"solution": "price"})
    cases.train("solutions")
    (buyers := cases.profile("buyers")).feedback(door_matters(table, 3))
    assert learned_from(buyers, 200, answers=3).profile == "buyers"
    assert buyers.evaluate().error == pytest.approx(cases.evaluate().error, rel=0.15)


def test_a_schema_can_choose_the_learner_later(client, name):
    cases = client.create(name, houses(80), {"solution": "price"})
    cases.update_schema({"learner": "solutions"})
    learned_from(cases, 80)
    for changes, words in [
        ({"learner": "solution"}, "Did you mean"),
        ({"solution": None}, "needs"),
    ]:
        with pytest.raises(likewise.InvalidArgument, match=words):
            cases.update_schema(changes)


def test_in_the_background_it_says_why_it_cannot_learn(client, name):
    rows = [{"x": n, "price": f"code {n}"} for n in range(30)]
    cases = client.create(name, rows, LEARNING | {"attributes": {"price": "category"}})
    eventually(lambda: "is nearly unique" in cases.model().reason)


def test_feedback_moves_the_model_on_and_its_deletion_moves_it_back(client, name):
    table = houses(200)
    cases = client.create(name, table, {"solution": "price"})
    first = cases.train("solutions")
    assert cases.ask().weights == pytest.approx(first.weights)
    ids = cases.feedback(door_matters(table, 40))
    moved = learned_from(cases, 200, answers=40)
    assert moved.weights["door"] > 0.3 > first.weights["door"]
    assert (moved.kind, moved.k, moved.measures) == ("solutions", first.k, first.measures)
    assert moved.score > moved.starting_score
    assert cases.predict(QUERY).hits[0].adjustments and cases.evaluate().verdict == "better"
    cases.delete_feedback(ids)
    assert learned_from(cases, 200).weights == first.weights


def test_a_model_counts_no_answers_that_it_ignored(client, name):
    table = houses(100)
    cases = client.create(name, table, {"solution": "price"})
    cases.feedback(door_matters(table, 25))
    counts = [(m.solved_count, m.feedback_count) for m in map(cases.train, ["bed", "bayes"])]
    assert counts == [(100, 0), (0, 25)]


def test_new_scales_change_no_prediction(client, name):
    cases = client.create(name, houses(150), {"solution": "price"})
    version = cases.train("solutions").version
    cases.upsert([{"area": 50_000, "number": 90_000}])
    cases.refit()
    assert cases.model().scales["number"] > 2 * cases.model(1).scales["number"]
    assert cases.predict(QUERY).value == pytest.approx(cases.predict(QUERY, model=version).value)


def test_it_learns_again_for_another_solution(client, name):
    cases = client.create(name, houses(150), LEARNING)
    learned_from(cases, 150)
    cases.update_schema({"solution": "area"})
    query = {"price": 245_000, "age": 30, "district": "centre"}
    eventually(lambda: cases.predict(query).method == "learned")
    assert cases.predict(query).value == pytest.approx(1500, rel=0.05)


def test_its_predictions_survive_a_restart(start_server):
    server = start_server()
    cases = server.client.create("houses", houses(150), {"solution": "price"})
    cases.train("solutions")
    before = cases.predict(QUERY, coverage=0.9), cases.evaluate(), cases.models()
    server.kill()
    cases = start_server().client["houses"]
    assert (cases.predict(QUERY, coverage=0.9), cases.evaluate(), cases.models()) == before
