"""The questions that the server chooses."""

import random
from concurrent.futures import ThreadPoolExecutor
from statistics import mean, median

import pytest

import likewise
from support.simulated_feedback import HIDDEN, table

LEARNERS = ["bayes", "perceptron"]


def simulated_answer(question):
    anchor = question.cases[question.anchor]

    def distance(id):
        pairs = ((weight, anchor[m], question.cases[id][m]) for m, weight in HIDDEN.items())
        return sum(weight * (0.3 if None in (a, b) else abs(a - b)) for weight, a, b in pairs)

    return question.answer(
        "left" if distance(question.left) < distance(question.right) else "right"
    )


def answer_questions(base, count):
    questions = []
    for _ in range(count):
        questions.append(base.ask())
        base.feedback(simulated_answer(questions[-1]))
    return questions


def key(question):
    return question.anchor, frozenset([question.left, question.right])


def test_a_few_dozen_answers_find_the_weights_and_settle(client, name):
    base = client.create(name, table())
    questions = answer_questions(base, 40)
    assert [question.feedback_count for question in questions] == list(range(40))
    assert len(set(map(key, questions))) == 40
    first, last = questions[0], questions[-1]
    assert last.weights == pytest.approx(dict.fromkeys(last.weights, 0) | HIDDEN, abs=0.12)
    assert mean(question.settled for question in questions[-3:]) > max(0.8, first.settled + 0.1)
    (low, high), (first_low, first_high) = last.intervals["m0"], first.intervals["m0"]
    assert high - low < (first_high - first_low) / 2


def test_the_two_cases_are_near_the_anchor(client, name):
    base = client.create(name, table(1000))
    ranks = []
    for question in (base.ask() for _ in range(10)):
        hits = [hit.id for hit in base.retrieve(like=question.anchor, k=1000, fields=[])]
        ranks += [hits.index(question.left), hits.index(question.right)]
    assert max(ranks) < 100
    assert median(ranks) < 60


def test_identical_cases_are_not_asked_about(client, name):
    base = client.create(name, table(20) * 4)
    for question in answer_questions(base, 12):
        values = {tuple(case[f"m{n}"] for n in range(5)) for case in question.cases.values()}
        assert len(values) == 3


@pytest.mark.parametrize("learner", LEARNERS)
def test_experts_who_ask_at_once_get_different_questions(client, name, learner):
    base = client.create(name, table(6))
    base.train(learner)
    with ThreadPoolExecutor(4) as experts:
        questions = list(experts.map(lambda _: base.ask(), range(20)))
    assert len(set(map(key, questions))) == 20


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_tiny_case_base_is_asked_each_question_once(client, name, learner):
    base = client.create(name, table(4))
    base.train(learner)
    assert len(set(map(key, answer_questions(base, 12)))) == 12  # four anchors, three pairs each
    with pytest.raises(likewise.FailedPrecondition, match="No new question"):
        base.ask()


def test_a_skipped_question_stays_asked_until_the_skip_is_deleted(client, name):
    base = client.create(name, table(3))
    asked = {base.feedback((q := base.ask()).answer("skip"))[0]: key(q) for _ in range(3)}
    assert len(set(asked.values())) == 3
    base.delete_feedback([min(asked)])
    assert key(base.ask()) == asked[min(asked)]


@pytest.mark.parametrize(
    ("rows", "cause"), [(table(2), "three cases"), (table(1) * 9, "too alike"), (None, "cases")]
)
def test_with_nothing_to_ask_the_error_says_why(client, name, rows, cause):
    with pytest.raises(likewise.FailedPrecondition, match=cause):
        client.create(name, rows).ask()


def test_a_filter_holds_for_all_three_cases(client, name):
    base = client.create(name, table())
    for _ in range(5):
        cases = base.ask(where={"m2": {"$lt": 0.2}}).cases.values()
        assert all(case["m2"] < 0.2 for case in cases)


def with_outlier(rows):
    return [*rows, dict.fromkeys(rows[0], 0.5) | {"m4": 1e12}]


def with_constant_columns(rows):
    return [row | {"one": 1, "kind": "same"} for row in rows]


def with_gaps(rows):
    rng = random.Random(1)
    rows = [{m: None if rng.random() < 0.15 else value for m, value in row.items()} for row in rows]
    return rows + [dict.fromkeys(rows[0])] * 10


@pytest.mark.parametrize("spoil", [with_outlier, with_constant_columns, with_gaps])
def test_awkward_tables_are_still_learned(client, name, spoil):
    base = client.create(name, spoil(table()))
    answer_questions(base, 35)
    weights = base.train().weights
    assert sum(weights.values()) == pytest.approx(1)
    assert weights["m0"] > 2 * max(weights["m2"], weights["m3"])


def test_a_hundred_measures_each_get_a_weight_and_an_interval(client, name):
    base = client.create(name, table(measures=100))
    *_, last = answer_questions(base, 10)
    assert len(last.weights) == len(last.intervals) == 100
    assert sum(last.weights.values()) == pytest.approx(1)
    assert all(0 <= low <= last.weights[m] <= high for m, (low, high) in last.intervals.items())
    assert 0 <= last.settled <= 1


def test_the_committee_takes_over_after_ten_random_questions(client, name):
    base = client.create(name, table(1000))
    base.train("perceptron")
    questions = answer_questions(base, 30)

    def rank(question):
        hits = base.retrieve(like=question.anchor, k=1000, fields=[], weights=question.weights)
        return [hit.id for hit in hits].index(question.left)

    assert median(map(rank, questions[10:])) < 50 < median(map(rank, questions[:10]))
