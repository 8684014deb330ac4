"""The commands that teach, and that show what was learned."""

import io
import json
import os
import pty
import subprocess
import sys
import termios
from datetime import UTC, date, datetime

import pytest

from likewise import Pair, Pick, Ranking, Triplet
from support.processes import LIKEWISE
from support.simulated_feedback import simulated_triplets, table


@pytest.fixture
def teach(run, monkeypatch):
    def teach(line, keys):
        monkeypatch.setattr(sys, "stdin", io.StringIO(keys))
        monkeypatch.setenv("LINES", "24")
        return run(f"teach {line}")

    return teach


@pytest.mark.parametrize("keys", ["lrskq", "l\nr\nS\nk\n", "left right same skip quit left"])
def test_each_key_stores_its_answer(teach, cars, keys):
    printed = teach(f"{cars.name} --source ann --profile shop --json", keys)
    *asked, _, end = map(json.loads, printed.splitlines())
    one, two, three, four = ((q["anchor"], q["left"], q["right"]) for q in asked)
    stored = cars.profile("shop").list_feedback()
    assert stored == [
        Triplet(*one, source="ann"),
        Triplet(two[0], two[2], two[1], source="ann"),
        Triplet(*three, "same", source="ann"),
        Triplet(*four, "skip", source="ann"),
    ]
    assert end["ids"] == [item.id for item in stored]


def test_undo_deletes_the_answer_and_shows_its_question_again(teach, cars):
    shown = list(map(json.loads, teach(f"{cars.name} --json", "ulluur").splitlines()))
    first = shown[0]
    assert (shown[1], shown[4], shown[5]) == (first, shown[2], first)
    assert cars.list_feedback() == [Triplet(first["anchor"], first["right"], first["left"])]


def test_teach_ends_when_no_question_is_left(teach, cars):
    printed = teach(f"{cars.name} --where 'year<2020'", "l" * 9)
    assert "No new question is left.\nStored 3 answers." in printed


def test_a_piped_word_that_is_no_answer_is_not_read_as_keys(cars):
    command = [*LIKEWISE, "teach", cars.name]
    done = subprocess.run(command, input="closer", capture_output=True, text=True)
    assert '"closer" is not an answer' in done.stderr
    assert cars.list_feedback() == []


def test_every_one_of_80_attributes_can_be_read_on_80_by_24(teach, client, name):
    names = [f"attribute_number_{n}" for n in range(80)]
    rows = [{a: f"値\x1b{n % (row + 2)}" * 9 for n, a in enumerate(names)} for row in range(7)]
    client.create(name, rows, {"attributes": dict.fromkeys(names, "category")})
    printed = teach(name, "l" + "m" * 7).partition("\n\nStored")[0]
    screens = printed.split("\n\nQuestion")[1:]
    assert max(screen.count("\n") + 1 for screen in screens) < 24
    assert max(len(line) + line.count("値") for line in printed.splitlines()) <= 80
    assert set(names) <= {word for one in screens for word in one.partition("unlike")[0].split()}
    assert "\x1b" not in printed
    assert all(word in screens[0] for word in ("change", "90% interval", "Settled"))


def test_values_unlike_the_anchors_are_marked(teach, client, name):
    client.create(name, [{"ink": "red", "width": width} for width in (11, 22, 44)])
    rows = [line.split() for line in teach(name, "q").splitlines()[3:5]]
    assert rows[0] == ["ink", "red", "red", "red"]
    assert [word == "*" for word in rows[1]] == [False, True, False, False, True, False]


def test_a_terminal_needs_no_enter_and_is_restored(cars):
    keyboard, terminal = pty.openpty()
    settings = termios.tcgetattr(terminal)
    command = [*LIKEWISE, "teach", cars.name, "--json"]
    with subprocess.Popen(command, stdin=terminal, stdout=subprocess.PIPE) as process:
        question = json.loads(process.stdout.readline())
        os.write(keyboard, b"\x1bOS\x1b[Cq")  # F4, which is no "s", and the right arrow
        process.communicate()
    assert termios.tcgetattr(terminal) == settings
    os.close(keyboard)
    os.close(terminal)
    assert cars.list_feedback() == [
        Triplet(question["anchor"], question["right"], question["left"])
    ]


def test_a_file_holds_every_kind_of_feedback(run, cars, tmp_path):
    (tmp_path / "said.csv").write_text(
        "anchor,query,closer,farther,answer,chosen,shown,order,a,b,similar,source,time\n"
        "001,,002,003,same,,,,,,,ann,2020-01-02T03:04Z\n"
        ',"{""year"": 2019}",,,,003,"[""002"", ""003""]",,,,,,\n'
        '001,,,,,,,"[""004"", ""002""]",,,,,\n'
        ",,,,,,,,001,004,false,,\n"
    )
    printed = run(f"feedback {cars.name} said.csv --source shop")
    assert "1 triplet, 1 pick, 1 ranking, 1 pair" in printed
    assert cars.list_feedback() == [
        Triplet("001", "002", "003", "same", source="ann"),
        Pick({"year": 2019}, "003", ["002", "003"], source="shop"),
        Ranking("001", ["004", "002"], source="shop"),
        Pair("001", "004", similar=False, source="shop"),
    ]
    assert cars.list_feedback()[0].time == datetime(2020, 1, 2, 3, 4, tzinfo=UTC)
    assert "001 and 004 are not similar" in run(f"feedback {cars.name} --list")


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"anchor": "001", "closer": "002", "farther": "009"}, 'no case "009"'),
        ({"anchor": "001", "closer": "002", "farther": "003", "answer": "left"}, "answer is"),
        ({"anchor": "001", "order": "002 003"}, "list of ids"),
        ({"anchor": "001", "order": ["002", "003"], "answer": "skip"}, "has no answer"),
        ({"a": "001", "b": "002"}, "similar is empty"),
        ({"a": "001", "b": "002", "similar": True, "seen": [1]}, "seen must"),
        ({"kind": "click", "anchor": "001"}, '"click"'),
    ],
)
def test_a_bad_row_is_refused_with_its_line(run, cars, tmp_path, row, cause):
    good = {"anchor": "001", "closer": "002", "farther": "003"}
    (tmp_path / "said.jsonl").write_text(f"{json.dumps(good)}\n\n{json.dumps(row)}\n")
    message = run(f"feedback {cars.name} said.jsonl", status=1)
    assert "said.jsonl, line 3: " in message
    assert cause in message
    assert cars.list_feedback() == []


@pytest.mark.parametrize("file", ["said.csv", "said.jsonl"])
def test_exported_feedback_is_read_back_unchanged(run, client, name, file):
    ids = ["007", "=1", '{"a": 1}', "NA"]
    rows = [{"id": id, "n": 2**53 + n, "on": date(2020, 1, n)} for n, id in enumerate(ids, 1)]
    base = client.create(name, rows)
    base.feedback(
        [
            Triplet(*ids[1:], "skip", source="=cmd"),
            Triplet(ids[2], *ids[:2]),
            Pick({"on": date(2020, 1, 9)}, "NA", ids),
            Ranking("007", ids[1:], source="12"),
            Pair("NA", "007", similar=False),
        ]
    )
    base.delete(ids[:2])
    assert "5 feedback items" in run(f"feedback {name} --export {file}")
    run(f"feedback {name} {file} --profile copy")
    original, copy = (
        [(item, item.time, item.seen) for item in profile.list_feedback()]
        for profile in (base, base.profile("copy"))
    )
    assert copy == original


def test_feedback_is_deleted_by_id_or_by_source(run, cars):
    ids = cars.feedback([Pair("001", "002", source=source) for source in "aaabb"])
    assert "Deleted 2" in run(f"feedback {cars.name} --delete {ids[0]} {ids[1]}")
    assert "Deleted 2" in run(f"feedback {cars.name} --delete-source b")
    assert "--list shows" in run(f"feedback {cars.name} --delete", status=1)
    assert [item["id"] for item in json.loads(run(f"feedback {cars.name} --list --json"))] == [
        ids[2]
    ]


def test_evaluate_says_whether_learning_helped(run, client, name):
    base = client.create(name, table(60))
    fresh = json.loads(run(f"evaluate {name} --json"))
    assert (fresh["verdict"], fresh["top_ten_moved"]) == ("untrained", 0)
    ids = base.feedback(list(simulated_triplets(table(60), 150)))
    model = base.train()
    assert "Learning helped" in run(f"evaluate {name}")
    assert "Learning helped" in run(f"models {name}")

    def top(version):
        results = base.retrieve_many(like=range(1, 61), model=version)
        return {(n, hit.id) for n, hits in enumerate(results) for hit in hits}

    moved = json.loads(run(f"evaluate {name} --json"))["top_ten_moved"]
    assert moved == pytest.approx(len(top(model.version) - top(1)) / 600)

    base.activate(model.version)
    run(f"feedback {name} --delete {ids[0]}")
    assert "is stale" in run(f"evaluate {name}")
    assert "pinned, stale" in run(f"models {name}")


def test_a_score_near_one_half_is_explained_and_few_answers_get_none(run, cars):
    both_ways = [Triplet("001", "002", "003"), Triplet("001", "003", "002")]
    cars.feedback(both_ways)
    assert "too early" in run(f"train {cars.name}")
    cars.feedback(both_ways * 20)
    assert "could well be chance" in run(f"train {cars.name}")
    cars.feedback(both_ways * 30 + both_ways[1:] * 60)
    assert "near-ties" in run(f"train {cars.name}")


def test_weights_keep_and_profiles_act_on_the_profile_named(run, cars):
    run(f"weights {cars.name} price=3 make=1 --profile shop")
    model = cars.profile("shop").model()
    assert {m: w for m, w in model.weights.items() if w} == {"price": 0.75, "make": 0.25}
    run(f"keep {cars.name} {model.version} --profile shop")
    assert "pinned, kept" in run(f"models {cars.name} --profile shop")
    assert run(f"profiles {cars.name}").split()[-5:] == ["shop", "bayes", "0", "2", "pinned"]
    run(f"profiles {cars.name} --drop shop --yes")
    assert [profile.name for profile in cars.profiles()] == ["default"]


def test_query_notes_a_category_that_no_case_has(run, client, name):
    client.create(name, [{"district": "Gilbert"}] * 500 + [{"district": "Old_Town"}])
    command = [*LIKEWISE, "query", name, "district=old_town"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert 'no case has the district "old_town". Did you mean "Old_Town"?' in done.stderr
    assert "Old_Town" in run(f"query {name} district=Old_Town")  # which notes nothing
