"""`likewise evaluate` on solved cases and on queries, and what each model learned from."""

import json
import random
from pathlib import Path

import pytest

from likewise import Triplet
from support.solved_files import faults, sales


def test_it_leads_with_the_error_and_recommends_by_it(run, client, name):
    cases = client.create(name, sales(), {"solution": "price"})
    before = run(f"evaluate {name}")
    assert before.startswith('Mean error in "price", on 200 held-out cases')
    assert "Use solutions: likewise train" in before
    assert "has learned nothing" in before
    assert not any(word in before for word in ("helped", "settled", "feedback"))

    assert "learned from 200 solved cases" in run(f"train {name} --learner solutions")
    after, report = run(f"evaluate {name}"), cases.evaluate()
    for said in (
        report.summary,
        f"{report.error:,.0f}",
        f"{report.coverage:.1%}",
        "Keep solutions",
    ):
        assert said in after
    assert after.partition("predicted\n")[2].split()[0] == report.worst[0].id
    printed = json.loads(run(f"evaluate {name} --json"))
    assert (printed["verdict"], printed["report"]["error"]) == ("better", report.error)
    assert printed.keys() >= {"top_ten_moved", "settled", "rejected", "starting_weights", "model"}


def test_it_claims_no_gain_on_shuffled_solutions(run, client, name):
    rows, chance = faults(), random.Random(0)
    client.create(
        name, [row | {"repair": chance.choice("ab")} for row in rows], {"solution": "repair"}
    )
    assert "learned nothing" in run(f"train {name} --learner solutions")
    printed = run(f"evaluate {name}")
    assert "Nothing was learned" in printed
    assert "No learner clearly beats" in printed
    assert "helped" not in printed


def test_feedback_that_harms_predictions_is_not_called_a_help(run, client, name):
    rows, chance = sales(), random.Random(0)
    cases = client.create(name, rows, {"solution": "price"})
    for_doors = []
    for _ in range(100):
        anchor, *pair = chance.sample(range(200), 3)
        pair.sort(key=lambda row: abs(rows[row]["door"] - rows[anchor]["door"]))
        for_doors.append(Triplet(anchor + 1, pair[0] + 1, pair[1] + 1))
    cases.feedback(for_doors)
    cases.train()
    printed = run(f"evaluate {name}")
    assert cases.evaluate().summary in " ".join(printed.split())
    assert ("settled" in printed, "Learning helped" in printed) == (True, False)

    trained = " ".join(run(f"train {name} --learner solutions").split())
    assert "from 200 solved cases and 100 feedback items" in trained
    [live] = [row.split() for row in run(f"models {name}").splitlines() if " live " in row]
    assert live[2:5] == ["solutions", "200", "100"]


def test_too_few_solved_cases_get_no_figure(run, cars):
    assert run(f"evaluate {cars.name}").startswith("An evaluation takes 20")


def test_queries_with_known_answers_are_scored_beside_the_starting_weights(run, client, name):
    cases = client.create(name, [{"x": 0, "y": 9}, {"x": 1, "y": 0}, {"x": 9, "y": 5}])
    cases.set_weights({"x": 1})
    Path("known.csv").write_text("x,y,Answers\n0,0,1\n9,5,3;1\n")
    printed = run(f"evaluate {name} --file known.csv --relevant answers -k 1").splitlines()
    assert printed[2].split()[2:4] == ["0.250", "0.500"]
    assert printed[3].split()[2:4] == ["0.750", "1.000"]
    line = f"evaluate {name} --file known.csv --relevant answers --json"
    assert json.loads(run(line))["report"]["recall"] == 1


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("price,answers\n1,001\n2,\n", "--relevant answers", "line 3"),
        ("price,answers\n1,nobody\n", "--relevant answers", "nobody"),
        ("price,answers\n1,001\n", "--relevant answer", 'Did you mean "answers"'),
        ("price,answers\n1,001\n", "--relevant price", "another name"),
        ("price,answers\n1,001\n", "", "--relevant"),
    ],
)
def test_a_file_that_cannot_be_scored_says_why(run, cars, text, options, cause):
    Path("known.csv").write_text(text)
    assert cause in run(f"evaluate {cars.name} --file known.csv {options}", status=1)


def test_an_underscore_stands_for_a_space_in_a_schema_and_in_options(run, client, name, tmp_path):
    rows = "".join(f"{n + 40},{'ab'[n % 2]},{n % 7},{n * 900 + 5}\n" for n in range(60))
    (tmp_path / "sales.csv").write_text(f"Living Area,City District,Door Count,price\n{rows}")
    (tmp_path / "schema.yaml").write_text("solution: price\nmonotone: {living_area: up}")
    run(f"import {tmp_path}/sales.csv --name {name} --schema {tmp_path}/schema.yaml")
    run(f"ignore {name} Door_Count")
    schema = client[name].schema()
    assert (schema["monotone"], schema["ignore"]) == ({"Living Area": "up"}, ["Door Count"])
    report = json.loads(run(f"evaluate {name} --by City_District --json"))["report"]
    assert len(report["segments"]) == 2
