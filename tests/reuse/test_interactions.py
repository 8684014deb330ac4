"""Adjustments that depend on each other, on place and on time, and that a person can check."""

from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

import likewise
from support.solved_tables import held, houses, mean_error, town

WHOLE = {"area": 150, "age": 20, "kind": "flat", "lat": 50.03, "lon": 8.04}


@pytest.fixture(scope="module")
def cases(client):
    cases = client.create("town", town(1200), {"solution": "price"})
    assert "boosted trees" in cases.train("solutions").reason
    return cases


def as_inputs(table):
    days = pd.to_datetime(table.sold).astype("int64")
    return table.drop(columns="price").assign(sold=days, kind=table.kind.astype("category"))


def test_it_beats_boosting_where_attributes_act_together(cases):
    known, new = town(1200), town(300, seed=1)
    peer = HistGradientBoostingRegressor(random_state=0).fit(as_inputs(known), np.log(known.price))
    theirs = np.abs(np.exp(peer.predict(as_inputs(new))) - new.price).mean()
    assert mean_error(cases.predict_many(new.drop(columns="price")), new.price) < theirs


def test_equal_values_get_no_amount_and_the_amounts_add_up(cases):
    found = cases.predict(WHOLE, k=40)
    assert any(hit.case["kind"] != "flat" or hit.case["age"] == 20 for hit in found.hits)
    for hit in found.hits:
        differing = {name for name in ("area", "age", "kind") if hit.case[name] != WHOLE[name]}
        assert {*hit.adjustments} <= {*differing, "place", "sold"} and "place" in hit.adjustments
        amounts, price = np.array([*hit.adjustments.values()]), hit.case["price"]
        assert hit.adjusted == pytest.approx(price + amounts.sum(), rel=1e-12)
        assert (hit.net, hit.gross) == pytest.approx(
            (amounts.sum() / price, abs(amounts).sum() / price)
        )
    assert found.value == pytest.approx(sum(hit.weight * hit.adjusted for hit in found.hits))


def test_there_and_back_again_is_no_adjustment(cases):
    """The trees' amounts sum to a difference of one function, whatever path they take."""

    def growth(start, end):
        (hit,) = cases.predict(like=end, where={"id": start}).hits
        return hit.adjusted / hit.case["price"]

    assert growth(1, 2) * growth(2, 3) * growth(3, 1) == pytest.approx(1, rel=1e-6)


def test_only_what_a_partial_query_gives_is_adjusted(cases):
    hits = cases.predict({"area": 150, "kind": {"$in": ["flat", "villa"]}}, k=30).hits
    assert {name for hit in hits for name in hit.adjustments} <= {"area", "kind", "sold"}
    assert not any("kind" in hit.adjustments for hit in hits if hit.case["kind"] != "terrace")


def test_a_trend_goes_on_beyond_the_cases(cases):
    largest, beyond = (cases.predict(WHOLE | {"area": area}).value for area in (250, 400))
    assert beyond / largest == pytest.approx(400 / 250, rel=0.1)


def test_a_query_without_a_date_is_valued_as_of_the_latest_case(cases):
    latest, found = town(1200).sold.max(), cases.predict(WHOLE)
    assert found.time.date() == latest
    assert found.value == cases.predict(WHOLE | {"sold": latest}).value
    assert [hit.days for hit in found.hits] == [(latest - h.case["sold"]).days for h in found.hits]


def test_neither_a_listing_nor_a_mistyped_year_is_the_latest_case(opened, name):
    cases = opened.create(name, town(60), {"solution": "price"})
    cases.upsert(
        [WHOLE | {"sold": date(2023, 6, 1)}, WHOLE | {"sold": date(2202, 1, 1), "price": 1e6}]
    )
    assert cases.predict(WHOLE, earlier=True).time.date() == town(60).sold.max()


def test_intervals_hold_under_trees_that_have_learned_from_every_hit(client, name):
    def noisy(table):
        noise = np.random.default_rng(len(table)).lognormal(0, 0.08, len(table))
        return table.assign(price=table.price * noise).drop(columns="sold")

    cases, new = client.create(name, noisy(town(1000)), {"solution": "price"}), noisy(town(1500, 1))
    assert "boosted trees" in cases.train("solutions").reason
    found = cases.predict_many(new.drop(columns="price"), coverage=0.9)
    assert held(found, new.price) == pytest.approx(0.9, abs=0.03)


def test_the_market_index_follows_the_market(cases):
    (first, low), *_, (last, high) = cases.model().time_index
    assert np.log(high / low) == pytest.approx(0.1 * (last - first).days / 365, abs=0.04)


def test_the_users_own_index_replaces_it(opened, name):
    cases = opened.create(name, town(200), {"solution": "price"})
    cases.train("solutions")
    cases.update_schema({"time_index": [(date(2024, 1, 1), 100), (date(2020, 1, 1), 200)]})
    assert cases.model().time_index == [(datetime(2020, 1, 1), 200), (datetime(2024, 1, 1), 100)]
    (case,) = cases.get([1])
    later = {n: v for n, v in case.items() if n != "price"} | {
        "sold": case["sold"] + timedelta(365)
    }
    (hit,) = cases.predict(later | {"area": 500}, where={"id": 1}).hits
    assert hit.adjustments["sold"] / case["price"] == pytest.approx(0.5 ** (365 / 1461) - 1)


def test_monotone_adjustments_never_go_the_other_way(opened, name):
    """In this town the oldest houses are in truth worth more again."""
    schema = {"solution": "price", "monotone": {"area": "up", "age": "down"}}
    cases = opened.create(name, town(600), schema)
    cases.train("solutions")
    new = town(60, seed=1).drop(columns="price")
    for query, found in zip(new.to_dict("records"), cases.predict_many(new), strict=True):
        for hit in found.hits:
            assert hit.adjustments.get("area", 0) * (query["area"] - hit.case["area"]) >= 0
            assert hit.adjustments.get("age", 0) * (query["age"] - hit.case["age"]) <= 0


def test_an_ordinal_can_be_monotone_too(opened, name):
    table, order = town(400), ["flat", "villa", "terrace"]
    schema = {"measures": {"kind": {"order": order}}, "attributes": {"kind": "ordinal"}}
    cases = opened.create(name, table, schema | {"solution": "price", "monotone": {"kind": "up"}})
    cases.train("solutions")
    adjusted = [cases.predict(WHOLE | {"kind": k}, where={"id": 1}).value for k in order]
    assert adjusted == sorted(adjusted)


@pytest.mark.parametrize(
    ("schema", "words"),
    [
        ({"monotone": {"aera": "up"}}, 'Did you mean "area"'),
        ({"monotone": {"price": "up"}}, "that is the solution"),
        ({"monotone": {"kind": "up"}}, "no order"),
        ({"monotone": {"area": "upwards"}}, "'up' or 'down'"),
        ({"monotone": {"area": "up"}, "solution": "kind"}, "a solution that is a number"),
        ({"time_index": {"2020-01-01": 1}}, "two times or more"),
        ({"time_index": {"2020-01-01": 1, "soon": 2}}, "soon"),
        ({"time_index": {"2020-01-01": 1, "2021-01-01": 0}}, "greater than"),
        ({"time_index": {"2020-01-01": 1, "2021-01-01": 2}, "time": None}, "needs a time"),
    ],
)
def test_a_wrong_rule_for_adjustments_is_refused(opened, name, schema, words):
    with pytest.raises(likewise.InvalidArgument, match=words):
        opened.create(name, town(30), {"solution": "price"} | schema)


@pytest.mark.parametrize("class_count", [2, 3])
def test_classes_that_turn_on_several_thresholds(opened, name, class_count):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.uniform(size=(1100, 6))).add_prefix("x")
    table["y"] = np.array([*"abc"])[((table.x0 > 0.5) * 1 + (table.x1 > 0.3)) % class_count]
    inputs, cases = table.drop(columns="y"), opened.create(name, table[:800], {"solution": "y"})
    cases.train("solutions")
    peer = HistGradientBoostingClassifier().fit(inputs[:800], table.y[:800]).predict(inputs[800:])
    ours = [found.value for found in cases.predict_many(inputs[800:])]
    assert (ours != table.y[800:]).mean() <= (peer != table.y[800:]).mean() + 0.02


def test_the_simple_model_is_kept_where_it_is_as_good_and_noise_gets_no_trees(opened, name):
    table = houses(500)
    noise = table.assign(price=np.random.default_rng(0).permutation(table.price))
    for number, rows in enumerate([table, noise]):
        cases = opened.create(f"{name}-{number}", rows, {"solution": "price"})
        assert "boosted trees" not in cases.train("solutions").reason


def test_trees_travel_with_an_exported_model_and_damaged_ones_are_refused(client, cases, name):
    exported, copy = cases.export_model(), client.create(name, town(1200), {"solution": "price"})
    copy.import_model(exported)
    assert copy.predict(WHOLE).value == pytest.approx(cases.predict(WHOLE).value)
    trees = exported["model"]["parameters"]["effects"]["trees"]
    for damage in [
        {"sizes": trees["sizes"][::-1][1:]},
        {"packed": "AAAA"},
        {"terms": trees["terms"][1:]},
    ]:
        exported["model"]["parameters"]["effects"]["trees"] = trees | damage
        with pytest.raises(likewise.InvalidArgument, match="damaged"):
            copy.import_model(exported)
    copy.import_model(cases.export_model())
    copy.delete(where={"kind": "villa"}, erase=True)
    assert "villa" not in str(copy.export_model()) and copy.predict(WHOLE).hits[0].adjustments
