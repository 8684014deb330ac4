"""Audiences teach models of their own over the same cases."""

import pytest

import likewise
from support.simulated_feedback import CORNERS, X_MATTERS, Y_MATTERS
from support.waiting import eventually


@pytest.fixture
def base(client, name):
    return client.create(name, CORNERS)


def nearer(base):
    return base.retrieve(like="o", where={"id": {"$in": ["x", "y"]}})[0].id


def test_each_profile_learns_from_its_own_feedback_alone(base):
    dealers, buyers = base.profile("dealers"), base.profile("buyers")
    dealers.feedback([X_MATTERS] * 10)
    buyers.feedback([Y_MATTERS] * 11)
    eventually(lambda: dealers.model().feedback_count and buyers.model().feedback_count)
    assert (nearer(dealers), nearer(buyers), base.model().version) == ("y", "x", 1)
    assert dealers.list_feedback() == [X_MATTERS] * 10
    assert (dealers.ask().feedback_count, base.ask().feedback_count) == (10, 0)
    assert [(one.name, one.feedback_count, one.model_version) for one in base.profiles()] == [
        ("buyers", 11, buyers.model().version),
        ("dealers", 10, dealers.model().version),
        ("default", 0, 1),
    ]


def test_profiles_share_the_cases(base):
    dealers = base.profile("dealers")
    dealers.set_weights({"x": 1})
    base.upsert([{"id": "new", "x": 9, "y": 0, "z": 0}])
    assert dealers.retrieve({"x": 9}, k=1)[0].id == "new"


def test_reading_creates_no_profile(base):
    visitor = base.profile("visitor")
    visitor.retrieve(like="o")
    visitor.ask()
    assert (visitor.models(), visitor.list_feedback()) == ([base.model()], [])
    assert visitor.delete_feedback(source="nobody") == 0
    assert [profile.name for profile in base.profiles()] == ["default"]


def test_a_new_profile_starts_from_the_default_profiles_model(base):
    default = base.set_weights({"x": 8, "y": 1, "z": 1})
    dealers = base.profile("dealers")
    assert not dealers.feedback([X_MATTERS]).pinned
    eventually(lambda: dealers.model().profile == "dealers")
    assert dealers.model().weights == pytest.approx(default.weights, abs=0.1)


def test_a_learner_and_a_pin_belong_to_one_profile(base):
    base.profile("dealers").train("perceptron")
    base.profile("buyers").set_weights({"x": 1})
    assert [(one.learner, one.pinned) for one in base.profiles()] == [
        ("bayes", True),
        ("perceptron", False),
        ("bayes", False),
    ]


def test_a_profile_cannot_touch_anothers_feedback_or_models(base):
    dealers, buyers = base.profile("dealers"), base.profile("buyers")
    ids = dealers.feedback([X_MATTERS])
    assert buyers.delete_feedback(ids) == 0
    with pytest.raises(likewise.NotFound):
        buyers.activate(dealers.train().version)


def test_a_dropped_profile_leaves_nothing_behind(base):
    dealers = base.profile("dealers")
    dealers.feedback([X_MATTERS] * 10)
    dealers.train()
    base.drop_profile("dealers")
    assert (dealers.list_feedback(), dealers.model().version) == ([], 1)
    dealers.feedback([Y_MATTERS] * 5)
    eventually(lambda: dealers.model().feedback_count == 5)
    assert nearer(dealers) == "x"


@pytest.mark.parametrize(("profile", "cause"), [("default", "cannot"), ("dealer", '"dealers"')])
def test_dropping_the_default_or_an_unknown_profile_is_refused(base, profile, cause):
    base.profile("dealers").set_weights({"x": 1})
    with pytest.raises(likewise.Error, match=cause):
        base.drop_profile(profile)


def test_feedback_deleted_from_the_default_profile_leaves_the_others_too(client, name):
    cases = client.create(name, [{"a": n % 7, "b": n % 11} for n in range(77)])
    wrong = [likewise.Triplet({"a": 0, "b": 0}, 7 * n + 1, 11 * (n % 6 + 1) + 1) for n in range(11)]
    cases.feedback(wrong * 3, source="slip")
    cases.train()
    team = cases.profile("team")
    team.feedback([likewise.Triplet({"a": 0, "b": 0}, 2, 77)])  # true under any weights
    assert team.train().weights["a"] > 0.7
    cases.delete_feedback(source="slip")
    model = next(model for model in team.watch_models() if not model.stale)
    assert model.weights["a"] == pytest.approx(0.5, abs=0.1)


def test_a_profile_whose_feedback_is_undone_follows_the_default_one_again(client, name):
    cases = client.create(name, [{"a": n % 7, "b": n % 11} for n in range(77)])
    team = cases.profile("team")
    ids = team.feedback([likewise.Triplet(1, 2, 3)])
    team.train()
    team.delete_feedback(ids)
    assert next(model for model in team.watch_models() if not model.stale).profile == "default"


def test_one_long_ranking_does_not_outvote_many_answers(client, name):
    cases = client.create(name, [{"a": (37 * n) % 200, "b": n} for n in range(200)])
    by_a = [str(n + 1) for n in sorted(range(200), key=lambda n: (37 * n) % 200)]
    anchor = {"a": 0, "b": 0}
    cases.feedback([likewise.Triplet(anchor, *by_a[n : n + 31 : 30]) for n in range(100)])
    cases.feedback([likewise.Ranking(anchor, [str(n + 1) for n in range(200)])])
    assert cases.train().weights["a"] > 0.25  # what the triplets need; the ranking alone says 0


def test_a_schema_change_through_a_profile_warns_that_all_share_it(base):
    with pytest.warns(likewise.SharedSchemaWarning, match="every profile") as warned:
        base.profile("dealers").update_schema({"aggregation": "maximum"})
    assert warned[0].filename == __file__
    assert base.model().kind == "maximum"
