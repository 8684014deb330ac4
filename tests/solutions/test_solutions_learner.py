"""What the learner `solutions` learns, and from what."""

import random

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine

import likewise
from support.formulas import local_distance
from support.random_measures import SAMPLES, prose, schema_of, values_of
from support.solved_tables import houses, mean_error

PRICED = {"solution": "price"}


@pytest.fixture(scope="module")
def appraiser(client):
    table = houses(1500)
    table["price"] += 300 * table.age * table.district.isin(["hill", "ridge"])
    table["price"] += 40 * (table.age < 10) * table.area
    table.loc[::11, "area"] = None
    cases = client.create("learned-houses", table, PRICED)
    cases.train("solutions")
    return cases


def test_the_weight_goes_to_what_matters(appraiser):
    model = appraiser.model()
    assert (model.kind, model.learner, model.indexed) == ("solutions", "solutions", True)
    assert (model.solved_count, model.feedback_count) == (1500, 0)
    assert "1,500 solved cases" in model.reason
    assert model.weights["number"] + model.weights["door"] < 0.1


def test_categories_with_like_solutions_lie_close(appraiser):
    hits = appraiser.retrieve({"district": "hill"}, k=1500, fields=["district"])
    distances = {hit.case["district"]: hit.distance for hit in hits}
    assert distances["hill"] == 0 < distances["ridge"] < distances["docks"] / 2


def test_its_hits_are_those_of_a_scan_under_the_measures_that_it_reports(appraiser):
    model, cases = appraiser.model(), list(appraiser.scan())
    declared = {
        name: {k: v for k, v in (model.measures.get(name) or measure).items() if k != "attributes"}
        | ({"scale": model.scales[name]} if name in model.scales else {})
        for name, measure in appraiser.schema()["measures"].items()
    }
    assert {"piecewise", "positions"} <= {measure["kind"] for measure in declared.values()}
    for query in houses(8, seed=3).drop(columns="price").to_dict("records"):
        local = [[local_distance(declared[a], query[a], case[a]) for a in query] for case in cases]
        expected = np.sort(np.array(local) @ [model.weights[name] for name in query])[:10]
        hits = appraiser.retrieve(query, explain=True)
        assert [hit.distance for hit in hits] == pytest.approx(expected, abs=1e-9)
        assert sum(part.share for part in hits[0].explanation) == pytest.approx(hits[0].distance)


def test_on_real_classes_it_is_not_misled_by_columns_of_noise(client, name):
    table, kinds = load_wine(return_X_y=True, as_frame=True)
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(len(table), 100))).add_prefix("n")
    cases = client.create(
        name, table.join(noise).assign(kind=kinds.astype(str)), {"solution": "kind"}
    )
    cases.train("solutions")
    report = cases.evaluate()
    assert report.error < min(0.06, report.starting_error)


@pytest.mark.parametrize(
    "telling", ["jaccard_words", "cosine", "great_circle", "dtw", "best_match"]
)
def test_it_finds_the_measure_that_tells_among_every_kind(client, name, telling):
    chance = random.Random(0)
    names = [*{telling, "linear", "edit", "dice", "decay", "ordinal", "graph_size", "periodic"}]
    names.sort()
    values = list({str(v): v for v in (SAMPLES[telling].draw(chance) for _ in range(5))}.values())
    rows = []
    for _ in range(150):
        kind = chance.randrange(len(values))
        rows.append(values_of(names, chance, 0.1) | {telling: values[kind], "kind": str(kind)})
    schema = schema_of(names, chance)
    schema["measures"][telling]["weight"] = 0.5
    schema["attributes"]["kind"] = "category"
    cases = client.create(name, rows, schema | {"solution": "kind", "time": None})
    weights = cases.train("solutions").weights
    assert max(weights, key=weights.get) == telling
    assert cases.evaluate().error < 0.05


def test_it_keeps_to_the_constraints(client, name):
    schema = PRICED | {"constraints": ["door >= 2 * area", "number >= 0.2"]}
    model = client.create(name, houses(300), schema).train("solutions")
    assert model.kind == "solutions" and "does not keep" not in model.reason
    assert model.weights["door"] >= 2 * model.weights["area"] - 1e-9
    assert model.weights["number"] >= 0.2 - 1e-9


def test_it_says_why_it_cannot_learn(client, name):
    chance = random.Random(0)
    rows = [
        {"x": n, "fix": f"{prose(chance)} step {n}", "code": f"c{n}", "one": 1} for n in range(40)
    ]
    cases = client.create(name, rows, {"attributes": {"fix": "text", "code": "category"}})
    for solution, words in [
        (None, "needs a solution attribute"),
        ("one", "cases have different solutions"),
        ("fix", '"fix" is prose: 40 of 40'),
        ("code", '"code" is nearly unique'),
    ]:
        cases.update_schema({"solution": solution, "ignore": ["fix", "code", "one"]})
        with pytest.raises(likewise.FailedPrecondition, match=words):
            cases.train("solutions")
    assert cases.profiles()[0].learner == "bayes"


@pytest.mark.parametrize("count", [2, 19])
def test_with_few_cases_it_keeps_the_starting_weights(client, name, count):
    cases = client.create(name, houses(count), PRICED)
    model = cases.train("solutions")
    assert "takes 20 solved cases" in model.reason and model.weights == cases.model(1).weights


def test_it_keeps_a_starting_model_that_cannot_be_bettered(client, name):
    rows = [{"x": n % 2 * 100 + n / 10, "kind": "ab"[n % 2]} for n in range(60)]
    model = client.create(name, rows, {"solution": "kind"}).train("solutions")
    assert model.kind == "mean" and "no better" in model.reason


def test_odd_columns_do_no_harm(client, name):
    table, new = houses(200), houses(50, seed=1)
    odd = {
        "constant": 1.0,
        "empty": None,
        "lonely": [1.0] + [None] * 199,
        "huge": np.linspace(-1, 1, 200) * 1e308,
        "tiny": np.linspace(0, 1e-310, 200),
        "serial": [f"s{n}" for n in range(200)],
        "sold": pd.date_range("2020-01-01", periods=200),
        "flag": [True, False] * 100,
        "code": [7, 8, 9.5, None] * 50,
    }
    schema = PRICED | {"attributes": {"serial": "category", "code": "category"}}
    cases = client.create(name, table.assign(**odd), schema | {"measures": {"serial": "equal"}})
    cases.upsert([{"price": 1.0}, {"area": 5}])
    assert cases.train("solutions").kind == "solutions"
    queries = new.drop(columns="price").assign(sold="2020-03-01", code=7, flag=True, huge=1e308)
    assert mean_error(cases.predict_many(queries, coverage=0.9), new.price) < 8000
