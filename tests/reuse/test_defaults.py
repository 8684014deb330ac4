"""With default settings, a prediction is right on ties, outliers, prose and feedback."""

import numpy as np
import pandas as pd
import pytest

from likewise import Pick, Triplet
from support.solved_tables import houses, mean_error


def test_cases_that_tie_with_the_last_hit_all_count(opened, name):
    table = pd.DataFrame({"rooms": [4] * 400 + [1, 9], "price": np.arange(1000.0, 1402)})
    for number, rows in enumerate([table, table[::-1]]):
        found = opened.create(f"{name}-{number}", rows, {"solution": "price"}).predict({"rooms": 4})
        assert (found.value, found.tied) == (pytest.approx(1199.5), 400)
        assert sum(hit.weight * hit.adjusted for hit in found.hits) == pytest.approx(found.value)


def test_a_tie_behind_nearer_hits_counts_as_the_last_hit_does(client, name):
    rows = {"x": [1, 2, 2, -2, 5], "y": [10, 11, 12, 13, 14]}
    cases = client.create(name, rows, {"solution": "y"})
    found = cases.predict({"x": 0}, k=2)
    assert [hit.weight for hit in found.hits] == pytest.approx([0.4, 0.2, 0.2, 0.2])
    assert (found.tied, cases.predict({"x": 0}, k=1).tied) == (3, 1)
    assert len(cases.retrieve({"x": 0}, k=2)) == 2


def test_a_large_tie_is_sampled_by_id_however_the_cases_arrived(opened, name):
    table = pd.DataFrame({"id": range(3000), "x": np.arange(3000) % 2, "y": np.arange(5e3, 8e3)})
    whole = opened.create(name, table, {"solution": "y"})
    piecemeal = opened.create(f"{name}-pieces", table[2000:], {"solution": "y"})
    piecemeal.upsert(table[:2000][::-1])
    first, second = (cases.predict_many([{"x": 1}, {"x": 0}])[0] for cases in (whole, piecemeal))
    assert (first.tied, len(first.hits)) == (1500, 500)
    assert first.value == pytest.approx(second.value) == pytest.approx(6500, abs=100)


def test_votes_are_weighted(opened, name):
    cases = opened.create(
        name, {"x": [1, 8, 9], "fix": ["belt", "pump", "pump"]}, {"solution": "fix"}
    )
    found = cases.predict({"x": 0})
    assert found.shares["belt"] == pytest.approx(1 / (1 + 1 / 8 + 1 / 9))


def test_prose_comes_from_the_nearest_case(client, name, command):
    rows = {
        "problem": ["printer jams on tray two", "printer is offline", "printer needs toner"],
        "fix": ["Clean the roller of the tray."] + ["Turn it off and then on again."] * 2,
    }
    schema = {"solution": "fix", "attributes": {"problem": "text", "fix": "text"}}
    found = client.create(name, rows, schema).predict({"problem": "printer jams"})
    assert (found.value, [hit.id for hit in found.hits if hit.weight]) == (rows["fix"][0], ["1"])
    assert 'case "1"' in command(f"predict {name} 'problem=printer jams'").out


@pytest.mark.parametrize("nominal", [0, 1])
@pytest.mark.parametrize("learns", [False, True])
def test_sales_for_nothing_count_little_and_are_named(opened, name, nominal, learns):
    table, new = houses(400), houses(200, seed=1)
    clean = opened.create(f"{name}-clean", table[table.index % 7 > 1], {"solution": "price"})
    table.loc[table.index % 7 <= 1, "price"] = nominal
    cases = opened.create(name, table, {"solution": "price"})
    for each in (cases, clean) if learns else ():
        each.train("solutions")
    found, best = (each.predict_many(new.drop(columns="price")) for each in (cases, clean))
    assert mean_error(found, new.price) < 1.3 * mean_error(best, new.price)
    for each in found:
        assert each.outliers == [hit.id for hit in each.hits if hit.case["price"] == nominal]
        assert min(hit.adjusted for hit in each.hits) >= 0
    assert f'In 115 of the cases, "price" is {nominal}' in cases.evaluate().summary


def test_errors_on_sales_for_nothing_do_not_deny_what_was_learned(opened, name):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.uniform(100, 200, (60, 4)), columns=["area", "a", "b", "c"])
    table["price"] = (400_000 + 300 * table.area + random.normal(0, 2000, 60)) * (
        table.index % 3 > 0
    )
    cases = opened.create(name, table, {"solution": "price"})
    assert "It learned from" in cases.train("solutions").reason
    assert cases.evaluate().summary.startswith("On these cases, model 2 predicts")


def test_zeros_that_follow_from_the_attributes_are_predicted(opened, name):
    table, new = (t.assign(price=t.price * (t.age < 55)) for t in (houses(500), houses(200, 1)))
    cases = opened.create(name, table, {"solution": "price"})
    cases.train("solutions")
    old = cases.predict_many(new[new.age > 62].drop(columns="price"))
    assert np.median([each.value for each in old]) < 10_000


def test_a_mistyped_solution_counts_little(client, name, command):
    rows = {"x": range(12), "y": [100, 103, 99, 1020, 101, 98, 102, 97, 100, 104, 96, 101]}
    found = client.create(name, rows, {"solution": "y"}).predict({"x": 3.4})
    assert found.outliers == ["4"] and found.value == pytest.approx(100, abs=2)
    assert 'counting little: case "4"' in command(f"predict {name} x=3.4").out


@pytest.mark.parametrize("shape", ["zeros", "heavy tail", "normal"])
def test_the_default_is_not_clearly_worse_than_the_median(opened, name, shape):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(1600, 3)), columns=list("abc"))
    table["y"] = {
        "zeros": random.lognormal(7, 1, 1600) * (random.random(1600) < 0.2),
        "heavy tail": random.lognormal(5, 2, 1600),
        "normal": random.normal(size=1600),
    }[shape]
    cases, new = opened.create(name, table[:800], {"solution": "y"}), table[800:]
    baseline = (new.y - table.y[:800].median()).abs().mean()
    assert mean_error(cases.predict_many(new[list("abc")]), new.y) < 1.1 * baseline
    cases.train("solutions")
    assert mean_error(cases.predict_many(new[list("abc")]), new.y) < 1.03 * baseline


def test_no_hit_is_adjusted_below_0_if_no_solution_is(opened, name):
    x = np.linspace(0, 100, 200)
    cases = opened.create(name, {"x": x, "y": 3 * x + np.arange(200) % 2}, {"solution": "y"})
    cases.train("solutions")
    found = cases.predict({"x": -50})
    assert found.value == 0
    for hit in found.hits:
        assert hit.case["y"] + sum(hit.adjustments.values()) == pytest.approx(
            hit.adjusted, abs=1e-9
        )


def test_a_repeated_click_counts_once(opened, name):
    cases = opened.create(name, houses(50).drop(columns="price"))
    cases.feedback([Pick("1", "5", ["2", "3", "4", "5"])])
    once = cases.train()
    cases.feedback([Pick("1", "5", ["2", "3", "4", "5"]), Pick("1", "5", ["5", "2", "3", "4"])] * 2)
    again = cases.train()
    assert (again.weights, again.evidence) == (once.weights, once.evidence)


@pytest.mark.parametrize("learner", ["solutions", "bayes"])
def test_feedback_that_would_harm_predictions_changes_only_the_ranking(opened, name, learner):
    table, new = houses(300), houses(200, seed=1)
    table, new = (
        t.assign(price=t.price + 5e4 * np.sin(t.area / 300) * np.cos(t.age / 12))
        for t in (table, new)
    )
    cases, queries = opened.create(name, table, {"solution": "price"}), new.drop(columns="price")
    before, values = cases.train(learner), [each.value for each in cases.predict_many(queries)]
    triples = np.random.default_rng(0).permutation(300).reshape(-1, 3)
    gap = lambda a, b: abs(table.number[a] - table.number[b])  # noqa: E731
    cases.feedback(
        Triplet(int(a) + 1, *(int(n) + 1 for n in sorted((b, c), key=lambda n: gap(a, n))))
        for a, b, c in triples
    )
    after = cases.train(learner)
    assert (
        after.weights["number"] > 2 * before.weights["number"]
        and "only the ranking" in after.reason
    )
    assert [each.value for each in cases.predict_many(queries)] == pytest.approx(values)
    copy = opened.create(f"{name}-copy", table, cases.export_model())
    assert [each.value for each in copy.predict_many(queries)] == pytest.approx(values)
