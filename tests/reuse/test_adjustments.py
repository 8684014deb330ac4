"""A prediction can be redone by hand from its hits."""

import math
import sys

import numpy as np
import pytest

import likewise
from support.solved_tables import PREMIUMS, houses, loans
from support.web import Api

QUERY = {"area": 1500, "age": 30, "district": "centre", "number": 7, "door": "red"}
TICKETS = [
    {"text": "reset my password", "answer": "reset"},
    {"text": "printer jams", "answer": "printer"},
    {"text": "toner empty", "answer": "printer"},
]


@pytest.fixture(scope="module")
def appraiser(client):
    table = houses(500)
    table.loc[::7, "age"] = None
    cases = client.create("adjusted-houses", table, {"solution": "price"})
    cases.train("solutions")
    return cases


@pytest.mark.parametrize("method", [None, "mean", "median", "nearest"])
def test_a_number_is_the_weighted_sum_of_its_adjusted_hits(appraiser, method):
    found = appraiser.predict(QUERY, method=method)
    assert len(found.hits) == appraiser.model().k
    assert sum(hit.weight for hit in found.hits) == pytest.approx(1)
    for hit in found.hits:
        assert hit.adjusted == pytest.approx(hit.case["price"] + sum(hit.adjustments.values()))
    assert any(hit.adjustments for hit in found.hits) == (method is None)
    assert found.value == pytest.approx(sum(hit.weight * hit.adjusted for hit in found.hits))


def test_adjustments_are_what_each_difference_is_worth(appraiser):
    hits = appraiser.predict(QUERY, k=200).hits
    by_area = [(1500 - hit.case["area"], hit.adjustments.get("area", 0)) for hit in hits]
    assert np.polyfit(*zip(*by_area, strict=True), 1)[0] == pytest.approx(100, rel=0.1)
    for hit in hits:
        premium = PREMIUMS["centre"] - PREMIUMS[hit.case["district"]]
        assert hit.adjustments.get("district", 0) == pytest.approx(premium, abs=6000)


def test_only_what_the_query_gives_and_the_case_has_is_adjusted(appraiser):
    hits = appraiser.predict({"age": 30, "district": "hill"}, k=500).hits
    assert {name for hit in hits for name in hit.adjustments} == {"age", "district"}
    for hit in hits:
        assert ("age" in hit.adjustments) == (hit.case["age"] not in (None, 30))


def test_adjustments_follow_the_trend_beyond_the_cases(appraiser):
    prices = [appraiser.predict(QUERY | {"area": 1500 * times}).value for times in (1, 2, 4, 7)]
    assert np.diff(prices) == pytest.approx([150_000, 300_000, 450_000], rel=0.15)


def test_prices_that_grow_by_factors_are_adjusted_by_amounts_too(client, name):
    random = np.random.default_rng(0)
    carat, grade = random.uniform(0.2, 3, 400), random.integers(0, 4, 400)
    price = np.exp(5 + 1.5 * carat + 0.4 * grade + random.normal(0, 0.03, 400))
    cases = client.create(name, {"carat": carat, "grade": grade, "p": price}, {"solution": "p"})
    cases.train("solutions")
    found = cases.predict({"carat": 2, "grade": 1})
    assert found.value == pytest.approx(math.exp(8.4), rel=0.03)
    for hit in found.hits:
        assert hit.adjusted == pytest.approx(hit.case["p"] + sum(hit.adjustments.values()))
    for carat in (21, 1e50):
        assert price.max() < cases.predict({"carat": carat, "grade": 3}).value < 100 * price.max()


def test_a_mistyped_value_does_not_spoil_the_predictions_near_it(client, name):
    table = houses(300)
    table.loc[0, "age"] = 9_000_000
    cases = client.create(name, table, {"solution": "price"})
    cases.train("solutions")
    assert cases.predict(like=1).value == pytest.approx(table.price[0], rel=0.3)
    assert cases.predict(QUERY).value == pytest.approx(245_000, rel=0.03)


def test_a_share_is_the_sum_of_its_hits_weights_and_is_a_probability(client, name):
    (table, _), (new, chances) = loans(1500), loans(400, seed=1)
    cases = client.create(name, table, {"solution": "outcome"})
    cases.train("solutions")
    found = cases.predict_many(new.drop(columns="outcome"))
    for each in found:
        for outcome, share in each.shares.items():
            own = [hit.weight for hit in each.hits if hit.case["outcome"] == outcome]
            assert share == pytest.approx(sum(own))
        assert each.value == max(each.shares, key=each.shares.get)
    assert "x0" in found[0].hits[0].factors and found[0].hits[0].adjusted is None
    assert np.abs([each.shares.get("late", 0) for each in found] - chances).mean() < 0.07


def test_a_batch_gives_what_single_predictions_give(appraiser):
    queries = [QUERY, {"area": 900}, {"district": "docks", "age": 3}]
    options = {"coverage": 0.8, "explain": True, "where": {"door": "red"}}
    assert appraiser.predict_many(queries, **options) == [
        appraiser.predict(query, **options) for query in queries
    ]
    assert appraiser.predict_many(like=[4, 9]) == [appraiser.predict(like=n) for n in (4, 9)]
    assert appraiser.predict_many([]) == []
    with pytest.raises(likewise.InvalidArgument, match="Query number 2"):
        appraiser.predict_many([QUERY, {"area": "large"}])


def test_json_has_what_the_sdk_has(appraiser, server):
    found, path = appraiser.predict(QUERY, coverage=0.9), f"case-bases/{appraiser.name}"
    body = {"queries": [{"query": QUERY}], "coverage": 0.9}
    (reply,) = Api(server)("POST", f"{path}/batch-predict", body)["predictions"]
    assert (reply["value"], reply["novelty"]) == (found.value, found.novelty)
    assert (reply["interval"]["low"], reply["interval"]["high"]) == found.interval
    assert [(h["weight"], h["adjusted"], h["adjustments"]) for h in reply["hits"]] == [
        (hit.weight, hit.adjusted, hit.adjustments) for hit in found.hits
    ]
    assert Api(server)("POST", f"{path}/evaluate", {})["error"] == appraiser.evaluate().error


def test_weights_of_the_caller_s_own_replace_the_model_whole(appraiser):
    own, first = (appraiser.predict(QUERY, weights={"area": 1}, model=m) for m in (None, 1))
    assert (own.method, own.value, own.hits) == ("mean", first.value, first.hits)
    with pytest.raises(likewise.FailedPrecondition, match="learner solutions"):
        appraiser.predict(QUERY, method="learned", model=1)


def test_an_exact_match_decides_a_vote_alone(client, name):
    tickets = client.create(name, TICKETS, {"solution": "answer", "attributes": {"text": "text"}})
    assert tickets.predict({"text": "reset my password"}).shares == {"reset": 1}


def test_a_hit_with_nothing_in_common_has_no_weighted_vote(client, name):
    tickets = client.create(name, TICKETS, {"solution": "answer", "attributes": {"text": "text"}})
    found = tickets.predict({"text": "password please"}, method="weighted_vote")
    assert (found.shares, [hit.weight for hit in found.hits]) == ({"reset": 1}, [1, 0, 0])
    lost = tickets.predict({"text": "coffee machine"}, method="weighted_vote", coverage=0.9)
    assert (lost.value, lost.shares, lost.candidates) == (None, {}, None)


def test_a_weighted_vote_goes_by_inverse_distance_however_far_the_numbers(client, name):
    rows = [{"x": 10, "kind": "a"}, {"x": 40, "kind": "b"}, {"x": 40, "kind": "b"}]
    cases = client.create(name, rows, {"solution": "kind", "measures": {"x": {"scale": 1}}})
    shares = cases.predict({"x": 0}, method="weighted_vote").shares
    assert shares == pytest.approx({"a": 2 / 3, "b": 1 / 3})


@pytest.mark.parametrize("sign", [1, -1])
def test_solutions_near_the_greatest_float_give_finite_answers(client, name, sign):
    xs = np.arange(60.0)
    solutions = sys.float_info.max * (0.5 + xs / 120) * np.where(xs < 30, sign, 1)
    cases = client.create(name, {"x": xs, "y": solutions}, {"solution": "y"})
    for learner in ("bayes", "solutions"):
        cases.train(learner)
        for method in (None, "mean", "median"):
            found = cases.predict({"x": 29.6}, method=method, coverage=0.9)
            assert np.isfinite([found.value, found.spread, *found.interval]).all()
        assert cases.predict({"x": 50.5}).value == pytest.approx(solutions[50], rel=0.02)
        assert cases.evaluate().error < cases.evaluate().baseline_error < math.inf
