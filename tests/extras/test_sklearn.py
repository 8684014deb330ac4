"""The estimators keep scikit-learn's conventions, and learn from mixed tables."""

import gc
import pickle
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import DBSCAN
from sklearn.datasets import make_blobs
from sklearn.manifold import TSNE
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import cross_val_score, train_test_split
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor, NearestNeighbors
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import likewise
from likewise.sklearn import LikewiseClassifier, LikewiseRegressor, NeighborsTransformer
from support.floods import floods
from support.mixed_table import SCHEMA, mixed
from support.solved_tables import houses, loans
from support.waiting import eventually


@parametrize_with_checks([LikewiseRegressor(), LikewiseClassifier(), NeighborsTransformer()])
def test_scikit_learn_s_own_checks(estimator, check):
    check(estimator)


def test_a_regressor_takes_a_mixed_table_as_it_is_and_pickles():
    table = mixed(500).astype({"make": "category"}).set_axis(range(900, 400, -1))
    table.loc[405, table.columns[:-2]] = None
    known, new, costs, truths = train_test_split(
        table.drop(columns="cost"), table.cost, shuffle=False
    )
    regressor = LikewiseRegressor().fit(known, costs)
    predicted, is_whole = regressor.predict(new), new.notna().all(axis=1)
    assert np.abs(predicted - truths)[is_whole].mean() < 40  # the noise alone is 16
    assert predicted[new.index.get_loc(405)] == costs.median()
    importances = pd.Series(regressor.feature_importances_, regressor.feature_names_in_)
    assert importances.sum() == pytest.approx(1) and importances.idxmax() == "miles"
    assert importances["id"] == 0
    copy = pickle.loads(pickle.dumps(regressor))
    assert (copy.predict(new) == predicted).all()
    assert np.array_equal(copy.kneighbors(new), regressor.kneighbors(new))
    with pytest.raises(ValueError, match='"miles"'):
        regressor.predict(new.assign(miles="far"))


def test_a_classifier_s_probabilities_are_near_the_true_ones():
    table, chances = loans(1500)
    rows, outcomes = table.drop(columns="outcome"), table.outcome
    classifier = LikewiseClassifier().fit(rows[:1000], outcomes[:1000])
    assert list(classifier.classes_) == ["late", "paid"]
    assert np.abs(classifier.predict_proba(rows[1000:])[:, 0] - chances[1000:]).mean() < 0.1


def test_without_learning_the_neighbours_are_scikit_learn_s_on_scaled_columns():
    points = np.random.default_rng(0).normal(size=(80, 3)) * [1, 10, 100]
    gaps = np.abs(points[:, None] - points).sum(axis=(0, 1)) / (80 * 79)
    peer = NearestNeighbors(n_neighbors=4, p=1).fit(points / gaps / 3)
    ours = NeighborsTransformer(4).fit(points)
    np.testing.assert_allclose(ours.kneighbors(), peer.kneighbors(), atol=1e-9)
    expected = peer.kneighbors_graph(points / gaps / 3, 5, mode="distance")
    graph = ours.transform(points)
    assert (graph.indices == expected.indices).all()
    np.testing.assert_allclose(graph.data, expected.data, atol=1e-9)
    within = NeighborsTransformer(radius=0.4, mode="connectivity").fit_transform(points)
    assert (within != peer.radius_neighbors_graph(points / gaps / 3, 0.4)).nnz == 0


def test_the_graph_suits_dbscan_and_t_sne():
    points, blobs = make_blobs(150, centers=[[0, 0], [9, 9], [0, 18]], random_state=0)
    table = pd.DataFrame(points, columns=["a", "b"]).assign(ink=np.array(["r", "g", "b"])[blobs])
    clustering = make_pipeline(NeighborsTransformer(radius=0.2), DBSCAN(0.2, metric="precomputed"))
    assert adjusted_rand_score(blobs, clustering.fit_predict(table)) > 0.95
    drawing = TSNE(metric="precomputed", init="random", perplexity=10, max_iter=250, random_state=0)
    drawn = make_pipeline(NeighborsTransformer(31), drawing).fit_transform(table)
    assert KNeighborsClassifier().fit(drawn, blobs).score(drawn, blobs) > 0.9


def test_a_missing_value_does_not_join_two_clusters():
    points, blobs = make_blobs(100, centers=[[0, 0], [50, 0]], random_state=0)
    points[0, 0] = np.nan
    graph = NeighborsTransformer(radius=0.3).fit_transform(points)
    labels = DBSCAN(0.3, metric="precomputed").fit_predict(graph)
    assert labels[0] == -1 and adjusted_rand_score(blobs[1:], labels[1:]) > 0.9
    distances = NeighborsTransformer(99).fit_transform(points).toarray()
    np.testing.assert_allclose(distances, distances.T, atol=1e-9)


@pytest.mark.parametrize("kind", [LikewiseRegressor, LikewiseClassifier, NeighborsTransformer])
@pytest.mark.parametrize("column", ["serial", "row", "customer_id", "zip", "plate"])
def test_a_feature_is_used_whatever_its_name(kind, column):
    numbers = np.arange(60)
    values = [f"WV-{number:04}" for number in numbers] if column == "plate" else numbers
    rows = pd.DataFrame({column: values, "same": 1.5})
    fitted = kind(3, learner=None).fit(rows, numbers // 30)
    for estimator in (fitted, pickle.loads(pickle.dumps(fitted))):
        distances, places = estimator.kneighbors(rows[40:41])
        assert places[0, 0] == 40 and distances[0, 1] > 0
        assert column == "plate" or {*places[0]} == {39, 40, 41}


def test_a_regressor_of_zeros_and_ones_gives_a_mean():
    regressor = LikewiseRegressor(4, learner=None).fit([[x] for x in range(40)], [0, 1] * 20)
    assert 0.3 < regressor.predict([[10.5]])[0] < 0.7


def test_a_fitted_estimator_stays_as_it_is():
    table = floods(3000)
    rows = table.drop(columns="area")
    fitted = LikewiseRegressor(learner=None).fit(rows, table.area)
    new = rows[:20].assign(lat=47.1)
    new.loc[0, rows.columns.drop("lat")] = None
    predicted, version = fitted.predict(new), fitted.case_base_.model().version
    assert predicted[0] == table.area.median()  # half of a place is nothing to compare
    copy = pickle.loads(pickle.dumps(fitted))
    copy.case_base_.refit()  # It does at once whatever the background would find to do.
    assert (copy.predict(new) == predicted).all() and (fitted.predict(new) == predicted).all()
    assert fitted.case_base_.model().version == version


def test_a_graph_that_is_learned_from_y_sees_through_noise():
    table = houses(600)
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(600, 10))).add_prefix("n")
    rows, prices = table.drop(columns="price").join(noise), table.price
    equal, learned = (
        make_pipeline(
            NeighborsTransformer(learner=learner), KNeighborsRegressor(metric="precomputed")
        )
        .fit(rows[:400], prices[:400])
        .score(rows[400:], prices[400:])
        for learner in (None, "bed")
    )
    assert learned > equal + 0.1
    importances = LikewiseRegressor().fit(rows, prices).feature_importances_
    assert list(rows.columns[np.argsort(-importances)[:3]]) == ["area", "district", "age"]
    assert importances[3:].sum() < 0.02


def test_an_exported_model_gives_its_distances(client, name):
    base = client.create(name, table := mixed(100), SCHEMA)
    base.train("solutions")
    rows = table.drop(columns=["id", "cost"])
    transformer = NeighborsTransformer(schema=base.export_model()).fit(rows[:50])
    whole = rows.dropna().index[-1]  # A query's missing values would not count in `compare`.
    distances, places = transformer.kneighbors(rows.loc[[whole]])
    hits = [base.compare(table.id[whole], table.id[place]) for place in places[0]]
    assert list(distances[0]) == pytest.approx([hit.distance for hit in hits], abs=1e-11)


@pytest.mark.parametrize(
    "labels", [("late", "paid"), (True, False), (7, 3), ("", " NA "), ("e\u0301", "x")], ids=repr
)
def test_a_classifier_s_model_predicts_the_same_on_a_server(client, name, labels):
    table, _ = loans(300)
    table["outcome"] = table.outcome.map(dict(zip(["late", "paid"], labels, strict=True)))
    table["id"] = [f"c{number}" for number in range(300)]
    known, new = table[:280].convert_dtypes(), table[280:].drop(columns="outcome")
    classifier = LikewiseClassifier().fit(known.drop(columns="outcome"), known.outcome)
    base = client.create(name, known, classifier.model_)
    assert next(base.scan())["id"] == "c0"
    found, chances = base.predict_many(new), classifier.predict_proba(new)
    assert [each.value for each in found] == list(classifier.predict(new))
    assert [max(each.shares.values()) for each in found] == pytest.approx(chances.max(axis=1))
    assert chances.sum(axis=1) == pytest.approx(1)


def test_a_schema_s_id_is_not_compared_and_its_slips_are_refused():
    table = houses(30).assign(ref=range(30))
    rows = table.drop(columns="price")
    model = LikewiseRegressor(schema={"id": "ref"}, learner=None).fit(rows, table.price).model_
    assert (model["id"], model["solution"]) == ("ref", "price")
    assert model["measures"].keys() == {*rows} - {"ref"}
    with pytest.raises(ValueError, match="X has the solution"):
        LikewiseRegressor(schema={"solution": "price"}).fit(table, table.price)
    with pytest.raises(ValueError, match="'aera'"):
        LikewiseRegressor(schema={"attributes": {"aera": "number"}}).fit(rows, table.price)


def test_jobs_in_other_processes_give_the_same_scores():
    table = houses(150)
    scores = [
        cross_val_score(
            LikewiseRegressor(), table.drop(columns="price"), table.price, cv=2, n_jobs=n
        )
        for n in (None, 2)
    ]
    assert scores[0] == pytest.approx(scores[1]) and scores[0].min() > 0.9


def test_an_estimator_s_cases_are_freed_with_it():
    regressor = LikewiseRegressor().fit([[1, "a"], [2, "b"]], [1, 2])
    cases = regressor.case_base_
    assert cases.schema()["attributes"]["x0"] == "number"
    del regressor
    gc.collect()

    def is_gone():
        with suppress(likewise.NotFound):
            return not cases.count()
        return True

    eventually(is_gone)
