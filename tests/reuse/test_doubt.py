"""Intervals and candidates hold the truth as often as they promise, and novelty is what it says."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import likewise
from support.solved_tables import held, houses, loans


@pytest.fixture(scope="module")
def appraiser(client):
    cases = client.create("doubted-houses", houses(800), {"solution": "price"})
    cases.train("solutions")
    return cases


@pytest.mark.parametrize("model", [1, 2])
@pytest.mark.parametrize("asked", [["area", "age", "district", "number", "door"], ["age", "door"]])
def test_intervals_hold_their_share_of_new_cases(appraiser, model, asked):
    new = houses(600, seed=1)
    for coverage in (0.6, 0.9):
        found = appraiser.predict_many(new[asked], coverage=coverage, model=model)
        assert held(found, new.price) == pytest.approx(coverage, abs=0.05)


def test_intervals_hold_for_a_query_whose_twin_sold_for_another_price(client, name):
    def sold_again(table, seed):
        change = np.random.default_rng(seed).normal(0, 20_000, len(table))
        return table.assign(price=table.price + change)

    first = houses(900)
    known = [*first.to_dict("records"), *sold_again(first[:400], 1).to_dict("records")]
    cases, new = client.create(name, known, {"solution": "price"}), sold_again(first[400:], 2)
    cases.train("solutions")
    found = cases.predict_many(new.drop(columns="price"), coverage=0.9)
    assert held(found, new.price) == pytest.approx(0.9, abs=0.05)


def test_an_interval_is_wider_where_the_cases_are_far_or_disagree(client, name):
    random = np.random.default_rng(0)
    xs = random.uniform(0, 10, 600)
    rows = {"x": xs, "y": random.normal(0, np.where(xs < 5, 1, 10))}
    cases = client.create(name, rows, {"solution": "y"})
    calm, noisy, far = (np.ptp(cases.predict({"x": x}, coverage=0.9).interval) for x in (2, 8, -9))
    assert noisy > 2 * calm and far > 2 * calm


def test_an_interval_stays_above_0_if_all_solutions_do(appraiser):
    low, high = appraiser.predict({"area": 30_000}, coverage=0.99).interval
    assert 0 <= low < appraiser.predict({"area": 30_000}).value < high
    found = appraiser.predict({"number": 1e6}, coverage=0.99)
    assert 0 < found.interval[0] < found.value


@pytest.mark.parametrize("learner", ["bayes", "solutions"])
def test_candidates_hold_their_share_of_new_cases(client, name, learner):
    cases, (new, _) = client.create(name, loans(900)[0], {"solution": "outcome"}), loans(2000, 1)
    cases.train(learner)
    found = cases.predict_many(new.drop(columns="outcome"), coverage=0.9)
    holds = [truth in each.candidates for each, truth in zip(found, new.outcome, strict=True)]
    assert 0.87 < np.mean(holds) < 0.97
    assert np.mean([len(each.candidates) for each in found]) < 1.6
    assert all(each.candidates[0] == each.value and each.interval is None for each in found)


def test_a_class_that_no_hit_has_is_a_candidate_if_the_coverage_takes_it(client, name):
    random = np.random.default_rng(0)
    rows = {"x": random.random(300), "kind": random.choice(list("abcde"), 300)}
    found = client.create(name, rows, {"solution": "kind"}).predict({"x": 0.5}, k=1, coverage=0.98)
    assert sorted(found.candidates) == list("abcde")


def test_novelty_is_the_share_of_cases_that_lie_nearer_to_their_nearest(client, name):
    points = np.random.default_rng(0).random((200, 2))
    schema = {"solution": "z", "measures": {"x": {"scale": 1}, "y": {"scale": 1}}}
    cases = client.create(name, {"x": points[:, 0], "y": points[:, 1], "z": range(200)}, schema)
    nearest = np.sort(cdist(points, points, "cityblock"))[:, 1]
    for x, y in [(0.3, 0.3), (0.71, 0.2), (5, 5), points[0]]:
        expected = (nearest < cdist([(x, y)], points, "cityblock").min()).mean()
        assert cases.predict({"x": x, "y": y}, coverage=0.9).novelty == pytest.approx(expected)


def test_doubt_comes_only_when_asked_for_and_with_enough_cases(client, name):
    table = houses(60)
    cases = client.create(name, table[:8], {"solution": "price"})
    few = cases.predict({"area": 900}, coverage=0.9)
    assert few.value and (few.interval, few.candidates, few.novelty) == (None, None, None)
    cases.upsert(table[8:])
    assert cases.predict({"area": 900}, coverage=0.9).interval
    assert cases.predict({"area": 900}, coverage=0.999).interval is None
    assert cases.predict({"area": 900}).novelty is None
    for coverage in (0, 1, 90, float("nan")):
        with pytest.raises(likewise.InvalidArgument, match="between 0 and 1"):
            cases.predict({"area": 900}, coverage=coverage)


def test_intervals_follow_solutions_that_are_rewritten(client, name):
    table = houses(100).assign(id=range(100))
    cases = client.create(name, table, {"solution": "price"})
    before = cases.predict(like=1, coverage=0.9).interval
    cases.upsert(table.assign(price=table.price / 1000))
    assert cases.predict(like=1, coverage=0.9).interval == pytest.approx(np.divide(before, 1000))


@pytest.mark.parametrize("learner", ["pairwise", "kernel", "bed"])
def test_doubt_comes_under_any_model(client, name, learner):
    cases = client.create(name, houses(60), {"solution": "price"})
    cases.feedback([likewise.Triplet(1, 2, 3), likewise.Triplet(4, 5, 6)])
    cases.train(learner)
    near, far = (cases.predict({"area": area}, coverage=0.8) for area in (1500, 90_000))
    assert near.interval[0] < near.value < near.interval[1] and near.novelty < far.novelty


def test_intervals_hold_for_cheap_and_for_dear_cases(opened, name):
    def sales(count, seed):
        table, random = houses(count, seed), np.random.default_rng(seed)
        return table.assign(price=np.exp(table.price / 1e5 + random.normal(9, 0.2, count)))

    cases, new = opened.create(name, sales(1500, 0), {"solution": "price"}), sales(2500, 1)
    cases.train("solutions")
    found = np.array(cases.predict_many(new.drop(columns="price"), coverage=0.9))
    for fifth in np.split(np.argsort([each.value for each in found]), 5):
        assert held(found[fifth], new.price[fifth]) == pytest.approx(0.9, abs=0.05)


def test_intervals_hold_under_a_filter_on_noisier_cases(opened, name):
    def sales(count, seed):
        table, noise = houses(count, seed), np.random.default_rng(seed).normal(0, 25_000, count)
        by_auction = table.index % 4 == 0
        return table.assign(auction=by_auction, price=table.price + noise * by_auction)

    cases = opened.create(name, sales(1600, 0), {"solution": "price", "ignore": ["auction"]})
    cases.train("solutions")
    new = sales(2400, 1).query("auction")
    found = cases.predict_many(new.drop(columns="price"), where={"auction": True}, coverage=0.9)
    assert held(found, new.price) == pytest.approx(0.9, abs=0.05)


def test_candidates_hold_a_rare_class_as_often_as_a_common_one(opened, name):
    def claims(count, share, seed):
        random = np.random.default_rng(seed)
        is_fraud = random.random(count) < share
        x, y = random.normal(1.5 * is_fraud, 1, (2, count))
        return pd.DataFrame({"x": x, "y": y, "finding": np.where(is_fraud, "fraud", "honest")})

    cases = opened.create(name, claims(3000, 0.03, 0), {"solution": "finding"})
    new = claims(1000, 0.5, 1)
    found = cases.predict_many(new[["x", "y"]], coverage=0.9)
    holds = pd.Series(
        [truth in each.candidates for each, truth in zip(found, new.finding, strict=True)]
    )
    by_class = holds.groupby(new.finding).mean().to_dict()
    assert min(by_class.values()) > 0.84
    assert np.mean([len(each.candidates) for each in found]) < 1.7
    assert cases.evaluate(cases=new).coverage_by_class == pytest.approx(by_class)


def test_queries_with_gaps_in_different_places_hold_too(appraiser):
    new = houses(800, seed=2)
    queries = new.drop(columns="price")
    queries = queries.mask(np.random.default_rng(0).random(queries.shape) < 0.3).dropna(how="all")
    found = appraiser.predict_many(queries, coverage=0.9)
    assert held(found, new.price[queries.index]) == pytest.approx(0.9, abs=0.04)


def test_an_impossible_value_is_novel_and_gets_a_wider_interval(appraiser):
    query = houses(1, seed=3).drop(columns="price").iloc[0].to_dict()
    usual, odd = (appraiser.predict(query | {"age": age}, coverage=0.9) for age in (1, -1))
    assert usual.novelty < 0.99 <= odd.novelty and np.ptp(odd.interval) > 1.5 * np.ptp(
        usual.interval
    )
