"""Feedback makes new models, which can be listed, brought back, pinned and named in a request."""

import random
from statistics import mean

import pytest

import likewise
from likewise import Triplet
from support.reference import Reference, assert_same_hits

SCHEMA = {"attributes": dict.fromkeys("abcdef", "number")}


class SimulatedUser:
    """Judges cases by weights that the server is never told."""

    def __init__(self, cases, weights):
        self.rng, self.taste = random.Random(1), Reference(SCHEMA, cases)
        self.taste.weights = weights

    def triplets(self, count):
        triplets = []
        for anchor in self.rng.choices(list(self.taste.cases), k=count):
            hits = self.taste.retrieve(like=anchor, k=100)
            near, far = sorted(self.rng.sample(range(100), 2))
            triplets.append(Triplet(anchor, hits[near].id, hits[far].id))
        return triplets

    def recall(self, base):
        def found(source, id):
            return {hit.id for hit in source.retrieve(like=id)}

        anchors = list(self.taste.cases)[:40]
        return mean(len(found(base, id) & found(self.taste, id)) / 10 for id in anchors)


@pytest.fixture
def cases():
    rng = random.Random(0)
    return [{"id": id} | {name: rng.random() for name in "abcdef"} for id in range(1, 201)]


@pytest.fixture
def base(client, name, cases):
    return client.create(name, cases, SCHEMA)


@pytest.fixture
def user(cases):
    return SimulatedUser(cases, {"a": 6, "b": 3, "c": 1})


def next_model(base, after):
    return next(model for model in base.watch_models(timeout=60) if model.version > after)


def test_feedback_alone_brings_a_model_with_higher_recall(base, user):
    before = user.recall(base)
    base.feedback(user.triplets(200))
    model = next_model(base, after=1)
    assert base.retrieve(like=1).model_version == model.version
    assert before < 0.5 < 0.75 < user.recall(base)
    assert model.feedback_count == 200
    assert model.score > model.starting_score
    assert model.weights["a"] > model.weights["b"] > model.weights["f"] >= 0
    assert sum(model.weights.values()) == pytest.approx(1)


def test_every_listed_model_answers_with_the_weights_it_reports(base, user, cases):
    base.feedback(user.triplets(30))
    base.train()
    live = base.set_weights({"d": 3, "e": 1})
    assert live.weights == dict.fromkeys("abcf", 0) | {"d": 0.75, "e": 0.25}
    models, reference = base.models(), Reference(SCHEMA, cases)
    assert [model.version for model in models] == list(range(1, live.version + 1))
    assert [model for model in models if model.active] == [live]
    for model in models:
        reference.weights = model.weights
        result = base.retrieve(like=1, model=model.version)
        assert result.model_version == model.version
        assert_same_hits(result, reference.retrieve(like="1"))


def test_an_activated_model_stays_until_train(base, user):
    first = base.retrieve(like=1)
    base.set_weights({"f": 1})
    assert base.activate(1).pinned
    with pytest.warns(likewise.PinnedWarning):
        assert base.feedback(user.triplets(50)).pinned
    # Once later feedback on another profile has been learned, this has had its turn.
    base.profile("other").feedback(user.triplets(50))
    next_model(base.profile("other"), after=2)
    assert base.retrieve(like=1) == first
    trained = base.train()
    assert (trained.active, trained.pinned, trained.feedback_count) == (True, False, 50)
    assert base.retrieve(like=1).model_version == trained.version


def test_measures_that_all_weigh_nothing_count_equally(base, cases):
    base.set_weights({"a": 1})
    query = {"b": 0.5, "c": 0.5}
    assert_same_hits(base.retrieve(query), Reference(SCHEMA, cases).retrieve(query))


def test_a_profile_follows_the_default_until_it_has_its_own_model(base):
    dealers = base.profile("dealers")
    default = base.set_weights({"a": 1})
    assert dealers.retrieve(like=1).model_version == default.version
    assert [profile.name for profile in base.profiles()] == ["default"]
    own = dealers.set_weights({"b": 1})
    assert dealers.retrieve(like=1).model_version == own.version
    assert base.retrieve(like=1).model_version == default.version


def test_feedback_keeps_its_meaning_when_its_cases_change(base, user):
    base.feedback(user.triplets(60))
    before = base.train().weights
    base.update([{"id": id, "a": 0.5} for id in range(1, 101)])
    base.delete(range(101, 201))
    assert base.train().weights == pytest.approx(before)


def test_a_kept_model_outlives_pruning(base):
    kept = base.keep(base.set_weights({"a": 1}).version)
    hits = base.retrieve(like=1)
    for weight in range(1, 80):
        base.set_weights({"b": weight, "c": 1})
    assert len(base.models()) < 80
    base.activate(kept.version)
    assert base.retrieve(like=1) == hits


def test_the_latest_weights_that_were_set_by_hand_outlive_pruning(base, user):
    by_hand = base.set_weights({"a": 1})
    with pytest.warns(likewise.PinnedWarning):
        base.feedback(user.triplets(3))
    for _ in range(55):
        base.train("perceptron")
    assert base.activate(by_hand.version).weights == by_hand.weights


def test_the_solution_and_ignored_attributes_are_never_compared(client, name):
    columns = {"x": [0, 2], "note": ["a", "b"], "fix": ["oil", "belt"]}
    base = client.create(name, columns, {"solution": "fix", "ignore": ["note"]})
    assert base.model().weights == {"x": 1}
    hits = base.retrieve({"id": 2, "x": 0, "note": "b", "fix": "belt"})
    assert [(hit.case["fix"], hit.distance) for hit in hits] == [("oil", 0), ("belt", 1)]


def test_every_listed_learner_is_described_and_is_one_that_train_knows(client, name, run):
    base = client.create(name, [{"x": n, "y": n % 3, "kind": "ab"[n % 2]} for n in range(9)])
    base.feedback([Triplet(1, 2, 9), Triplet(2, 3, 8)])
    learners = base.learners()
    assert next(iter(learners)) == base.profiles()[0].learner
    assert all(0 < len(line) < 80 for line in learners.values())
    with pytest.raises(likewise.InvalidArgument, match=", ".join(learners)):
        base.train("?")
    assert [word for word in run(f"learners {name}").split() if word == "perceptron"]
