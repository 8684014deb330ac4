"""Clicks teach a taste, and noise teaches nothing. All users are simulated."""

import random

import pytest

import likewise
from likewise import Pair, Pick
from support.simulated_feedback import (
    distance,
    recall,
    reversed_answers,
    simulated_picks,
    simulated_triplets,
    table,
    top_ten,
)
from support.waiting import eventually
from support.web import metric

ROWS = table()
EQUAL = dict.fromkeys(ROWS[0], 1)
HABITS = {
    "at random": lambda rng, best, shown: rng.choice(shown),
    "by position": lambda rng, best, shown: rng.choices(shown, [1 / n for n in range(1, 11)])[0],
    "one of the top three": lambda rng, best, shown: rng.choice(shown[:3]),
    "always the second": lambda rng, best, shown: shown[1],
    "some at random, or none": lambda rng, best, shown: rng.sample(shown, rng.randrange(4)),
}


@pytest.fixture
def base(client, name):
    return client.create(name, ROWS)


def hits(base, **options):
    return [[hit.id for hit in found] for found in base.retrieve_many(like=range(1, 21), **options)]


@pytest.mark.parametrize("habit", HABITS)
def test_picks_that_mean_nothing_leave_the_ranking_as_it_was(base, habit):
    base.feedback(list(simulated_picks(ROWS, 60, HABITS[habit])))
    model = base.train()
    assert model.evidence < 0.5 and model.verdict == "nothing"
    assert hits(base) == hits(base, model=1)


@pytest.mark.parametrize(
    "learner", ["perceptron", "shapes", "interaction", "power", "auto", "kernel", "pairwise", "bed"]
)
def test_no_learner_moves_on_noise(base, learner):
    base.feedback(list(simulated_picks(ROWS, 40, HABITS["by position"])))
    assert base.train(learner).evidence < 0.5
    pairs = zip(hits(base), hits(base, model=1), strict=True)
    assert sum(len({*now} & {*before}) for now, before in pairs) >= 0.95 * 200


@pytest.mark.parametrize(
    "choose",
    [
        lambda rng, best, shown: best[0],
        lambda rng, best, shown: best[:2],
        lambda rng, best, shown: shown[0] if rng.random() < 0.5 else best[0],
    ],
    ids=["the best", "the best two", "the best, or lazily the first"],
)
def test_picks_by_a_taste_teach_it(base, choose):
    base.feedback(list(simulated_picks(ROWS, 60, choose)))
    model = base.train()
    assert model.evidence > 0.99 and model.verdict == "better"
    assert recall(ROWS, model.weights) > 0.8 > 0.4 > recall(ROWS, EQUAL)


def test_none_of_these_teaches_what_the_hits_lacked(base):
    """The user is shown one hit, and takes it if it is near by m0."""
    picks = []
    for anchor in range(1, 81):
        hit = top_ten(ROWS, anchor, EQUAL)[5]
        is_near = distance(ROWS[anchor - 1], ROWS[hit - 1], {"m0": 1}) < 0.1
        picks.append(Pick(anchor, [hit] if is_near else [], [hit]))
    base.feedback(picks)
    assert base.train().weights["m0"] > 0.6


def test_random_answers_read_neither_as_settled_nor_as_a_gain(base, server):
    base.feedback(reversed_answers(simulated_triplets(ROWS, 80), share=0.5))
    eventually(lambda: base.model().feedback_count)
    report, comparison = base.evaluate(), base.compare_learners()
    assert (report.verdict, comparison.recommended, base.ask().settled) == ("nothing", None, 0)
    assert "chance" in report.summary
    exported = metric(server, f'model_evidence{{case_base="{base.name}"}}')
    assert report.evidence == comparison.evidence == exported == base.model().evidence < 0.5


@pytest.mark.parametrize("similar", [0, 0.05, 0.5, 0.95, 1])
def test_pairs_that_are_labelled_at_random_teach_nothing(client, name, similar):
    rng = random.Random(0)
    base = client.create(name, [row | {"street": f"s{rng.randrange(15)}"} for row in ROWS])
    base.feedback([Pair(*rng.sample(range(1, 301), 2), rng.random() < similar) for _ in range(200)])
    assert base.train().verdict == "nothing"


def test_a_profile_that_is_given_noise_keeps_the_defaults_curves(base):
    base.feedback(list(simulated_triplets(ROWS, 100)))
    base.train("shapes")
    team = base.profile("team")
    team.feedback(list(simulated_picks(ROWS, 40, HABITS["at random"])))
    team.train("kernel")
    assert hits(team) == hits(base)


def test_settled_stays_the_same_while_nothing_is_answered(base):
    base.feedback(list(simulated_triplets(ROWS, 30)))
    (settled,) = {base.ask().settled for _ in range(5)}
    assert 0.5 < settled < 1


@pytest.mark.parametrize("learner", ["bayes", "shapes", "interaction", "kernel"])
def test_a_profile_learns_a_taste_that_is_nothing_like_the_defaults(base, learner):
    base.feedback(list(simulated_triplets(ROWS, 150)))
    assert base.train().weights["m3"] < 0.02
    taste, team = {"m3": 0.6, "m4": 0.4}, base.profile("team")
    team.feedback(list(simulated_triplets(ROWS, 30, taste)))
    model = team.train(learner)
    assert model.weights["m3"] + model.weights["m4"] > 0.7
    assert model.score > model.starting_score + 0.15


def test_a_few_weights_are_found_among_hundreds(client, name):
    rows, rng = table(measures=200), random.Random(0)
    taste = {f"m{n}": rng.uniform(0.5, 1) for n in rng.sample(range(200), 3)}
    base = client.create(name, rows)
    base.feedback(list(simulated_triplets(rows, 150, taste)))
    assert recall(rows, base.train().weights, taste) > 0.7


def test_a_model_without_feedback_has_no_evidence(base):
    assert (base.model().evidence, base.model().verdict, base.sources()) == (0, "untrained", [])
    with pytest.raises(likewise.FailedPrecondition, match="solution"):
        base.evaluate()
