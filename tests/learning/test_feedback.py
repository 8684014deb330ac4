"""What each kind of feedback teaches, and how it is stored, listed and deleted."""

import random
from dataclasses import replace
from datetime import UTC, datetime

import pytest

import likewise
from likewise import Pair, Pick, Ranking, Triplet
from support.simulated_feedback import CORNERS, X_MATTERS, Y_MATTERS
from support.waiting import eventually
from support.web import Api

LEARNERS = ["bayes", "perceptron"]
EQUAL = pytest.approx(dict.fromkeys("xyz", 1 / 3))


def weights_from(base, items, learner="bayes"):
    """The weights that these items alone teach."""
    profile = base.profile(f"p{len(base.profiles())}")
    # One source's repeated pick would count only once.
    profile.feedback(
        replace(item, source=f"s{n}") if type(item) is Pick else item
        for n, item in enumerate(items)
    )
    return profile.train(learner).weights


@pytest.fixture
def base(client, name):
    return client.create(name, CORNERS)


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize(
    "items",
    [
        [X_MATTERS],
        [Triplet({"x": 0, "y": 0}, "y", "x")],
        [Pick("o", "y", ["x", "y"])],
        [Ranking("o", ["y", "x"])],
        [Pair("o", "y", similar=True), Pair("o", "x", similar=False)],
        [Pair("o", "y", similar=True)],
        [Pair("o", "x", similar=False)],
    ],
    ids=["triplet", "query", "pick", "ranking", "pairs", "similar", "dissimilar"],
)
def test_every_kind_teaches_which_measure_matters(base, items, learner):
    weights = weights_from(base, items * 10, learner)
    assert weights["x"] > 1.5 * weights["y"]


def test_a_pick_counts_against_the_hits_below_it_too(base):
    picks = [Pick("o", "y", ["x", "y", "z"]), Pick("o", "y", ["y", "x", "z"])]
    weights = weights_from(base, picks * 10)
    assert min(weights["x"], weights["z"]) > 2 * weights["y"]


def test_a_pick_of_several_or_none_is_listed_as_it_was_sent(base, server):
    picks = [Pick("o", chosen, ["x", "y", "z"]) for chosen in ("y", ["y"], ["z", "x"], [])]
    base.feedback(picks)
    assert base.list_feedback() == picks
    api, path = Api(server), f"case-bases/{base.name}/feedback"
    sent = [{"pick": item["pick"]} for item in api("GET", path)["items"]]
    assert [item["pick"]["chosen"] for item in sent] == [pick.chosen for pick in picks]
    api("POST", path, {"profile": "copy", "items": sent})
    assert base.profile("copy").list_feedback() == picks


@pytest.mark.parametrize("file", ["said.csv", "said.jsonl"])
def test_picks_of_several_or_none_go_through_a_file(base, run, file):
    picks = [Pick("o", chosen, ["x", "y", "z"]) for chosen in ("y", ["z", "x"], [])]
    base.feedback(picks)
    run(f"feedback {base.name} --export {file}")
    run(f"feedback {base.name} {file} --profile copy")
    assert base.profile("copy").list_feedback() == picks


def test_a_file_says_none_by_an_empty_list_and_not_by_an_empty_cell(base, run, tmp_path):
    (tmp_path / "said.csv").write_text('anchor,chosen,shown\no,,"[""x"", ""y""]"\n')
    assert "write []" in run(f"feedback {base.name} said.csv", status=1)


def test_what_can_be_kept_of_a_batch_with_a_deleted_case_is_kept(base):
    base.delete(["z"])
    items = [
        Pick("o", "y", ["x", "z", "y"]),
        Pick("o", "z", ["x", "z", "y"]),
        X_MATTERS,
        Pick("z", "y", ["x", "y"]),
        Pick("o", ["z", "y"], ["x", "z", "y"]),
        Ranking("o", ["y", "z", "x"]),
        Pick("o", "y", ["z", "y"]),
    ]
    with pytest.warns(likewise.LeftOutWarning, match="'z'.*: 3.*: 3") as warned:
        ids = base.feedback(items)
    assert warned[0].filename == __file__
    assert ids == [1, 0, 2, 0, 3, 4, 0]
    assert ids.left_out == [likewise.LeftOut(n, ["z"], n in (0, 4, 5)) for n in (0, 1, 3, 4, 5, 6)]
    assert base.list_feedback() == [
        Pick("o", "y", ["x", "y"]),
        X_MATTERS,
        Pick("o", ["y"], ["x", "y"]),
        Ranking("o", ["y", "x"]),
    ]


def test_picks_in_which_no_id_is_known_are_refused(base):
    with pytest.raises(likewise.NotFound, match="item 1"):
        base.feedback([Pick(1, 2, [2, 3])])


def test_a_ranking_orders_all_of_its_cases(base):
    weights = weights_from(base, [Ranking("o", ["z", "x", "y"])] * 10)
    assert weights["z"] < weights["x"] < weights["y"]


def test_about_the_same_draws_two_distances_together(base):
    weights = weights_from(base, [Triplet("o", "xy", "z", "same")] * 20)
    starting_gap = 1 / 3
    assert abs(weights["x"] + weights["y"] - weights["z"]) < starting_gap / 4


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_skip_is_stored_and_teaches_nothing(base, learner):
    base.feedback([replace(X_MATTERS, answer="skip")] * 10)
    assert base.train(learner).weights == EQUAL
    assert len(base.list_feedback()) == 10


def test_items_are_listed_as_they_were_sent_with_source_and_time(base):
    then, began = datetime(2020, 1, 2, 3, 4, 5, tzinfo=UTC), datetime.now(UTC)
    items = [
        Triplet({"x": 0.5}, "x", "y", "same", source="shop", time=then),
        Pick("o", "y", ["x", "y"], source="shop"),
        Ranking("o", ["z", "x"], source="desk"),
        Pair("o", "x", similar=False),
    ]
    ids = base.feedback(items)
    listed = base.list_feedback()
    assert listed == items
    assert [item.id for item in listed] == ids
    assert listed[0].time == then
    assert began <= listed[1].time <= datetime.now(UTC)
    assert base.list_feedback("shop") == items[:2]


def test_seen_values_outlive_edits_and_deletion(base):
    base.feedback([X_MATTERS] * 10)
    learned = base.train().weights
    base.update([{"id": "x", "x": 0, "y": 1}])
    base.delete(["y"])
    listed = base.list_feedback()
    assert listed[0].seen["x"] == {"x": 1, "y": 0, "z": 0}
    assert base.train().weights == pytest.approx(learned)

    base.delete_feedback([item.id for item in listed])
    base.feedback(listed)  # although "y" is gone
    assert base.train().weights == pytest.approx(learned)


@pytest.mark.parametrize("by", ["ids", "source"])
def test_deleted_feedback_is_unlearned_without_a_request(base, by):
    base.feedback([X_MATTERS] * 10)
    ids = base.feedback([Y_MATTERS] * 40, source="prank")
    misled = base.train()
    assert misled.weights["y"] > misled.weights["x"]
    assert base.delete_feedback(**{by: ids if by == "ids" else "prank"}) == 40
    eventually(lambda: base.model().feedback_count == 10)
    assert base.model().weights["x"] > base.model().weights["y"]
    assert base.model(misled.version).stale
    assert not base.model().stale


def test_deleting_all_feedback_brings_the_starting_weights_back(base):
    ids = base.feedback([X_MATTERS] * 10)
    base.train()
    base.delete_feedback(ids)
    eventually(lambda: base.model().weights == EQUAL)
    assert base.list_feedback() == []


def test_a_pinned_model_is_flagged_when_its_feedback_is_deleted(base):
    ids = base.feedback([X_MATTERS] * 10)
    pinned = base.activate(base.train().version)
    with pytest.warns(likewise.PinnedWarning):
        assert base.feedback([Y_MATTERS]).pinned
    assert not base.model().stale
    with pytest.warns(likewise.PinnedWarning):
        base.delete_feedback(ids[:1])
    assert (base.model().version, base.model().stale) == (pinned.version, True)


@pytest.mark.parametrize(
    ("item", "cause"),
    [
        (Triplet("o", "x", "nowhere"), "nowhere"),
        (Triplet("o", "x", "x"), "the same case"),
        (Triplet({"w": 1}, "x", "y"), '"w"'),
        (Pick("o", "z", ["x", "y"]), "not among those shown"),
        (Pick("o", ["x", "x"], ["x", "y"]), "chosen twice"),
        (Pick("o", [], []), "that were shown"),
        (Ranking("o", ["x"]), "at least two"),
        (Ranking("o", ["x", "y", "x"]), "twice"),
        (Pair("x", "x"), "two different"),
    ],
)
def test_one_bad_item_stores_none(base, item, cause):
    with pytest.raises(likewise.Error, match=f"item 2: .*{cause}"):
        base.feedback([X_MATTERS, item])
    assert base.list_feedback() == []


@pytest.mark.parametrize("learner", LEARNERS)
def test_constraints_hold_against_the_feedback(client, name, learner):
    base = client.create(name, CORNERS, {"constraints": ["y >= 2 * x", "z <= 0.2"]})
    base.feedback([X_MATTERS, Triplet("o", "y", "z")] * 15)
    base.train(learner)
    for weights in [base.ask().weights, *(model.weights for model in base.models()[1:])]:
        assert weights["y"] >= 2 * weights["x"] - 1e-9
        assert weights["z"] <= 0.2 + 1e-9


def test_contradictory_constraints_are_refused_by_name(client, name):
    with pytest.raises(likewise.InvalidArgument, match="contradict") as refusal:
        client.create(name, CORNERS, {"constraints": ["x >= 2 * y", "z <= 0.9", "y >= x"]})
    assert '"x >= 2 * y", "y >= x"' in str(refusal.value)
    assert name not in client


def test_wrong_answers_are_allowed_for_and_intervals_narrow(base):
    rng = random.Random(0)
    answers = [Y_MATTERS if rng.random() < 0.15 else X_MATTERS for _ in range(60)]
    base.feedback(answers[:1])
    early = base.train()
    base.feedback(answers[1:])
    late = base.train()
    assert late.weights["x"] > late.weights["y"]
    assert all(low <= late.weights[name] <= high for name, (low, high) in late.intervals.items())
    assert late.intervals["y"][1] < early.intervals["y"][1]


def test_training_is_bounded_to_the_latest_feedback(base):
    base.set_weights({"x": 1})  # so that nothing is trained in the background
    with pytest.warns(likewise.PinnedWarning):
        base.feedback([Y_MATTERS] * 11_000 + [X_MATTERS] * 10_000)
    model = base.train("perceptron")
    assert model.feedback_count == 21_000
    assert model.weights["x"] > 0.99
