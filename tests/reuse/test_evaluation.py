"""Every figure of an evaluation is held out, and in the user's units."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import ndcg_score
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.neighbors import KNeighborsRegressor

import likewise
from support.solved_tables import houses, loans, mean_error


def test_the_first_model_s_errors_are_scikit_learn_s_leave_one_out(client, name):
    random = np.random.default_rng(0)
    points = random.random((80, 2))
    prices = points[:, 0] + random.normal(0, 0.1, 80)
    schema = {"solution": "price", "measures": {"x": {"scale": 1}, "y": {"scale": 1}}}
    rows = {"x": points[:, 0], "y": points[:, 1], "price": prices}
    report = client.create(name, rows, schema).evaluate()
    for k in (1, 5, 10):
        reference = KNeighborsRegressor(k, weights="distance", p=1)
        errors = np.abs(cross_val_predict(reference, points, prices, cv=LeaveOneOut()) - prices)
        assert report.by_k[k] == pytest.approx(errors.mean())
    assert (report.metric, report.count) == ("mae", 80)
    assert report.error == report.starting_error == report.by_k[10]
    assert report.baseline_error == pytest.approx(
        np.abs(prices - np.median(prices)).mean(), rel=0.1
    )
    assert [miss.id for miss in report.worst] == [str(n + 1) for n in np.argsort(-errors)[:10]]


def test_the_report_foretells_the_error_on_new_cases(client, name):
    cases, new = client.create(name, houses(600), {"solution": "price"}), houses(600, seed=1)
    cases.train("solutions")
    report, queries = cases.evaluate(), new.drop(columns="price")
    for error, model in ((report.error, 2), (report.starting_error, 1)):
        unseen = mean_error(cases.predict_many(queries, model=model), new.price)
        assert error == pytest.approx(unseen, rel=0.15)
    assert report.error < report.starting_error / 2 < report.baseline_error
    assert report.coverage == pytest.approx(0.9, abs=0.04)
    assert report.verdict == "better" and report.summary.startswith("Learning helped")
    assert cases.evaluate(model=1).error == report.starting_error


def test_classes_are_scored_by_the_share_that_is_wrong(client, name):
    table, _ = loans(800)
    cases = client.create(name, table, {"solution": "outcome"})
    cases.train("solutions")
    report = cases.evaluate()
    assert report.metric == "error_rate" and report.error < report.starting_error
    assert report.baseline_error == pytest.approx((table.outcome == "late").mean())
    assert all(miss.solution != miss.predicted for miss in report.worst)


@pytest.mark.parametrize("learner", ["solutions", "bed"])
@pytest.mark.parametrize("solution", ["number", "class"])
def test_on_shuffled_solutions_nothing_was_learned(client, name, learner, solution):
    """With many attributes and few cases, a model that was scored on its own cases would shine."""
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(120, 25))).add_prefix("x")
    table["y"] = random.normal(size=120) if solution == "number" else random.choice(["a", "b"], 120)
    cases = client.create(name, table, {"solution": "y"})
    model, report = cases.train(learner), cases.evaluate()
    assert report.verdict == "nothing" and report.summary.startswith("Nothing was learned")
    assert report.error > 0.85 * report.baseline_error
    if learner == "solutions":
        assert "Nothing was learned" in model.reason
        assert (model.weights, model.solved_count) == (cases.model(1).weights, 0)
        assert cases.compare_learners().recommended is None


def test_copies_of_a_case_do_not_flatter_it(client, name):
    table = houses(150)
    once = client.create(name, table, {"solution": "price"}).evaluate()
    copied = client.create(f"{name}-copied", pd.concat([table] * 3), {"solution": "price"})
    assert copied.evaluate().error == pytest.approx(once.error, rel=0.01)
    assert copied.train("solutions").solved_count == 150
    assert copied.evaluate().error > 2500  # the noise alone is 3,200 on average


def test_twins_do_not_flatter_a_case_even_if_their_solutions_differ_a_little(client, name):
    table, new = houses(200), houses(400, seed=1)
    relisted = pd.concat([table, table.assign(price=table.price + 100)])
    cases = client.create(name, relisted, {"solution": "price"})
    cases.train("solutions")
    found = cases.predict_many(new.drop(columns="price"), coverage=0.9)
    assert cases.evaluate().error == pytest.approx(mean_error(found, new.price), rel=0.2)
    pairs = zip(found, new.price, strict=True)
    assert np.mean([each.interval[0] < price < each.interval[1] for each, price in pairs]) > 0.84


@pytest.mark.parametrize("attributes", [["x0"], ["x0", "x1", "home"]])
def test_twins_teach_nothing_about_shuffled_classes(client, name, attributes):
    random = np.random.default_rng(0)
    table = pd.concat([loans(200)[0][attributes].assign(kind=random.random(200) < 0.5)] * 3)
    table["kind"] ^= random.random(600) < 0.05
    cases = client.create(name, table, {"solution": "kind"})
    assert "Nothing was learned" in cases.train("solutions").reason
    assert cases.evaluate().verdict == "nothing"


def test_an_edited_case_is_still_scored_by_a_model_that_never_saw_it(client, name):
    table = houses(60).assign(id=range(60))
    cases = client.create(name, table, {"solution": "price"})
    cases.activate(cases.train("solutions").version)
    before = cases.evaluate().error
    cases.upsert(table.assign(number=table.number + 1e-9))
    assert cases.evaluate().error == pytest.approx(before)


def test_twins_that_are_a_coincidence_do_count(client, name):
    random = np.random.default_rng(0)
    rows = pd.DataFrame(random.integers(3, size=(900, 2)).astype(str), columns=["deck", "sex"])
    rows["saved"] = (rows.deck == rows.sex) ^ (random.random(900) < 0.1)
    cases = client.create(name, rows, {"solution": "saved"})
    cases.train("solutions")
    assert cases.evaluate().error == pytest.approx(0.1, abs=0.03)


def test_learners_are_recommended_by_the_error_of_their_predictions(client, name):
    cases = client.create(name, houses(200), {"solution": "price"})
    found = cases.compare_learners()
    errors = {each.learner: each.error for each in found.standings if each.error is not None}
    assert (found.data, found.metric, found.recommended) == ("solutions", "mae", "solutions")
    assert errors["solutions"] < min(errors["bed"], found.starting_error)
    assert len(cases.models()) == 1


def test_queries_with_known_answers_get_recall_mrr_and_ndcg(client, name):
    cases = client.create(name, {"x": range(10), "y": [0, 9] * 5})
    cases.set_weights({"x": 1})
    queries, relevant = [{"x": 0, "y": 9}, {"x": 9}, {"x": 4.1}], [["2", "9"], [10], [1]]
    report = cases.evaluate(queries, relevant=relevant, k=3)
    assert (report.recall, report.mrr) == pytest.approx(((0.5 + 1 + 0) / 3, (0.5 + 1 + 0) / 3))
    gains = [[n + 1 in map(int, ids) for n in range(10)] for ids in relevant]
    scores = [[-abs(n - query["x"]) for n in range(10)] for query in queries]
    assert report.ndcg == pytest.approx(ndcg_score(gains, scores, k=3))
    assert report.starting_mrr == pytest.approx(2 / 3)
    assert (report.count, report.error) == (3, None)
    assert cases.evaluate(like=[1], relevant=[[2]], k=1).recall == 1


def test_an_evaluation_that_cannot_be_made_says_why(client, name):
    cases = client.create(name, houses(10), {"solution": "price"})
    for call, error, words in [
        (cases.evaluate, likewise.FailedPrecondition, "takes 20 different cases"),
        (lambda: cases.evaluate([{"age": 1}]), likewise.InvalidArgument, "relevant"),
        (lambda: cases.evaluate([{"age": 1}], [[1], [2]]), likewise.InvalidArgument, "2 lists"),
        (lambda: cases.evaluate([{"age": 1}], [[]]), likewise.InvalidArgument, "no relevant case"),
        (lambda: cases.evaluate([{"age": 1}], [[77]]), likewise.NotFound, 'no case "77"'),
        (lambda: cases.evaluate(k=3), likewise.InvalidArgument, "on queries"),
        (
            client.create(f"{name}-x", {"x": [1]}).evaluate,
            likewise.FailedPrecondition,
            "no solution",
        ),
    ]:
        with pytest.raises(error, match=words):
            call()


@pytest.mark.parametrize("seed", [9, 16, 19, 22])
def test_the_model_s_reason_and_the_report_agree_on_a_weak_signal(opened, name, seed):
    random, count = np.random.default_rng(seed), [60, 150, 400][seed % 3]
    table = pd.DataFrame(random.normal(size=(count, 3)), columns=list("abc"))
    noise = random.normal(size=count)
    rare_class = np.where(table.a + noise / 2 > 1.6, "rare", "usual")
    table["y"] = rare_class if seed % 2 else 0.7 * table.a * table.b + noise
    cases = opened.create(name, table, {"solution": "y"})
    reason, report = cases.train("solutions").reason, cases.evaluate()
    assert "Nothing was learned" not in reason or report.verdict == "nothing"
    assert "It learned from" not in reason or report.verdict != "nothing"
    assert (
        "better than always" not in report.summary
        or report.error < report.baseline_error
        or (report.verdict == "nothing")
    )
