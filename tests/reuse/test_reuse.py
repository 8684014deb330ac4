"""Prediction and clustering."""

import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import KNeighborsRegressor

import likewise

REPAIRS = [
    {"noise": 1, "repair": "belt"},
    {"noise": 2, "repair": None},
    {"noise": 3, "repair": "pump"},
    {"noise": 4, "repair": "pump"},
    {"noise": 9, "repair": "belt"},
]


@pytest.fixture
def repairs(client, name):
    return client.create(name, REPAIRS, {"solution": "repair"})


def test_a_vote_skips_unsolved_cases_and_gives_the_shares(repairs):
    found = repairs.predict({"noise": 1.9}, k=3, method="vote")
    assert (found.value, found.shares) == ("pump", pytest.approx({"pump": 2 / 3, "belt": 1 / 3}))
    assert [hit.id for hit in found.hits] == ["1", "3", "4"]


def test_a_tied_vote_goes_to_the_nearer_case(repairs):
    assert repairs.predict({"noise": 1}, k=2, method="vote").value == "belt"
    assert repairs.predict({"noise": 2.9}, k=4, method="vote").value == "pump"


def test_like_and_filters_leave_cases_out_of_a_prediction(repairs):
    assert repairs.predict(like=1, method="nearest").value == "pump"
    assert repairs.predict({"noise": 3}, k=1, where={"noise": {"$gt": 5}}).value == "belt"
    nothing = repairs.predict({"noise": 3}, where={"noise": 2})
    assert (nothing.value, nothing.hits) == (None, [])


def test_the_mean_is_scikit_learns_weighted_by_distance(client, name):
    random = np.random.default_rng(0)
    points, prices = random.random((200, 2)), random.random(200)
    schema = {"solution": "price", "measures": {"x": {"scale": 1}, "y": {"scale": 1}}}
    base = client.create(name, {"x": points[:, 0], "y": points[:, 1], "price": prices}, schema)
    reference = KNeighborsRegressor(5, weights="distance", p=1).fit(points, prices)
    for x, y in [*random.random((10, 2)), points[7]]:
        assert base.predict({"x": x, "y": y}, k=5).value == pytest.approx(
            reference.predict([[x, y]])[0]
        )


def test_the_mean_and_the_median_give_their_spread(client, name):
    base = client.create(name, [{"x": 0, "price": p} for p in (1, 2, 9)], {"solution": "price"})
    mean, median = (base.predict({"x": 1}, method=method) for method in ("mean", "median"))
    assert (mean.value, mean.spread) == pytest.approx((4, np.std([1, 2, 9])))
    assert (median.value, median.spread) == (2, 1)


def test_a_prediction_that_cannot_be_made_says_why(client, name, repairs):
    with pytest.raises(likewise.InvalidArgument, match="needs numbers"):
        repairs.predict({"noise": 1}, method="mean")
    with pytest.raises(likewise.InvalidArgument, match='Did you mean "vote"'):
        repairs.predict({"noise": 1}, method="votes")
    with pytest.raises(likewise.FailedPrecondition, match="no solution"):
        client.create(f"{name}-unsolved", [{"x": 1}]).predict({"x": 1})


def test_a_distance_learned_from_numbers_predicts_them_better(client, name):
    points = np.random.default_rng(0).random((500, 8))
    prices = points[:, 0] + 2 * points[:, 1]
    rows = {f"x{n}": column for n, column in enumerate(points.T)}
    base = client.create(name, rows | {"price": prices}, {"solution": "price"})
    before, after = (
        np.mean(
            [abs(base.predict(like=n + 1, k=5, model=version).value - prices[n]) for n in range(60)]
        )
        for version in (base.model().version, base.train("bed").version)
    )
    assert after < 0.5 * before


def test_clusters_of_100000_cases_are_the_groups_that_made_them(client, name):
    points, groups = make_blobs(
        [50_000, 30_000, 20_000], centers=[[0, 0], [12, 0], [0, 12]], random_state=0
    )
    found = client.create(name, {"x": points[:, 0], "y": points[:, 1]}).cluster(3)
    assert (
        adjusted_rand_score(groups, [found.labels[str(n + 1)] for n in range(len(groups))]) > 0.99
    )
    assert found.sizes == [50_000, 30_000, 20_000]
    assert [found.labels[medoid] for medoid in found.medoids] == [0, 1, 2]
    assert (found.typical[1]["x"], found.typical[1]["y"]) == pytest.approx((12, 0), abs=0.4)


def test_clusters_follow_the_live_model_and_the_filter(client, name):
    base = client.create(name, [{"x": x, "ink": ink} for x in (0, 1, 2, 50) for ink in "rb"])
    base.set_weights({"ink": 1})
    assert list(base.cluster(2).labels.values()) in ([0, 1] * 4, [1, 0] * 4)
    base.set_weights({"x": 1})
    found = base.cluster(2, where={"ink": "r"})
    assert (found.labels, found.medoids) == ({"1": 0, "3": 0, "5": 0, "7": 1}, ["3", "7"])


def test_a_case_with_few_values_is_not_taken_for_typical(client, name):
    rows = [{"x": 0, "y": 0}, {"x": 1, "y": 1}, {"x": 2, "y": 2}, {"x": 1}, {}]
    assert client.create(name, rows).cluster(1).medoids == ["2"]


@pytest.mark.parametrize("count", [0, 6, 201])
def test_an_impossible_number_of_clusters_is_refused(repairs, count):
    with pytest.raises(likewise.InvalidArgument, match=f"Cannot make {count} clusters of 5 cases"):
        repairs.cluster(count)
