"""`likewise predict` and `likewise cluster`."""

import csv
import json
import re
from pathlib import Path

import pytest

from support.solved_files import faults, sales, write


@pytest.fixture(scope="module")
def houses(client):
    cases = client.create("predicted-houses", sales(400, extras=8), {"solution": "price"})
    cases.train("solutions")
    return cases


def numbers(text):
    return [float(word.replace(",", "")) for word in re.findall(r"[-+]?\d[\d,.]*\d|\d", text)]


def test_a_person_can_redo_a_prediction_from_what_is_printed(run, houses):
    printed = run(f"predict {houses.name} --like 1")
    assert max(map(len, printed.splitlines())) <= 80
    answer, grid, listed = (part.splitlines() for part in printed.split("\n\n"))
    found = houses.predict(like=1, coverage=0.9)
    assert answer[0].startswith(f"price: {found.value:,.0f}, by the weighted mean of")
    assert answer[1] == "90% interval: {:,.0f} to {:,.0f}.".format(*found.interval)

    assert re.match(r"\(\d more\)", grid[-3])
    for _, price, *cells, adjusted, _ in zip(*(row.split("|")[1:] for row in grid), strict=True):
        amounts = numbers(" ".join(re.findall(r"[-+][\d,]+", " ".join(cells))))
        assert numbers(price)[0] + sum(amounts) == pytest.approx(numbers(adjusted)[0], abs=5)
    *products, total = (numbers(row)[-1] for row in listed[1:-1])
    assert sum(products) == pytest.approx(total, abs=6)
    assert total == round(found.value)


def test_all_shows_every_case_in_full(run, houses):
    printed = run(f"predict {houses.name} --like 1 -k 15 --all --coverage 0")
    assert (printed.count("| case"), "more)" in printed, "interval" in printed) == (15, 0, 0)


def test_a_query_unlike_all_cases_is_warned_of(run, houses):
    assert "Warning" in run(f"predict {houses.name} area=5000")
    assert "Warning" not in run(f"predict {houses.name} area=150")


def test_a_learned_vote_shows_its_shares_candidates_and_factors(run, client, name):
    client.create(name, faults(), {"solution": "repair"}).train("solutions")
    printed = run(f"predict {name} heat=70 noise=45 --coverage 0.8")
    assert printed.startswith("repair: pump, by the weighted vote of")
    assert "80% candidates: pump" in printed
    assert re.search(r"^heat +70 +\| [\d.]+ +x\d", printed, re.MULTILINE)


def test_it_says_when_exact_matches_decided_and_when_it_cannot_tell(run, client, name):
    rows = [{"ask": ask, "team": team} for ask, team in ("aA", "bB", "cB")]
    client.create(name, rows, {"solution": "team"})
    printed = run(f"predict {name} ask=a")
    assert printed.startswith("team: A, by the vote of 1 case that matches exactly")
    assert "too few solved cases to tell" in printed
    assert run(f"predict {name} --like 1 --method weighted_vote").startswith("No answer")
    assert run(f"predict {name} ask=a --where team=C") == "No case that has a team matches.\n"


def test_a_file_is_answered_as_a_table_as_json_lines_and_as_csv(run, houses):
    queries = [{"id": "=1+1", "area": 100}, {"id": "far", "area": 5000}]
    write("new.csv", queries)
    expected = houses.predict_many(queries, coverage=0.9)
    line = f"predict {houses.name} --file new.csv"

    _, near, far, *_ = run(line).splitlines()
    assert near.split()[:2] == ["2", f"{expected[0].value:,.0f}"]
    assert ("!" in near, "!" in far) == (False, True)

    answers = [json.loads(each) for each in run(f"{line} --json").splitlines()]
    assert [(a["line"], a["value"]) for a in answers] == [
        (2, expected[0].value),
        (3, expected[1].value),
    ]

    assert "2 predictions" in run(f"{line} --output out.csv")
    first, _ = csv.DictReader(Path("out.csv").read_text().splitlines())
    assert first["id"] == "'=1+1"
    assert float(first["price_predicted"]) == expected[0].value
    assert (float(first["price_low"]), float(first["price_high"])) == expected[0].interval


def test_a_bad_row_is_named_by_its_line_and_nothing_is_written(run, houses):
    Path("new.csv").write_text("id,area\na,100\nb,\n")
    assert "line 3" in run(f"predict {houses.name} --file new.csv --output out.csv", status=1)
    assert not Path("out.csv").exists()
    assert ".csv" in run(f"predict {houses.name} --file new.csv --output out.xlsx", status=1)


def test_the_answers_never_replace_the_queries(run, houses):
    Path("new.csv").write_text("id,area\na,100\n")
    assert "another file" in run(
        f"predict {houses.name} --file new.csv --output ./new.csv", status=1
    )
    assert Path("new.csv").read_text() == "id,area\na,100\n"


def test_the_commands_predict_and_cluster_under_the_starting_weights(run, client, name):
    rows = [{"x": n % 2 * 10 + n % 3, "y": n % 7, "kind": "ab"[n % 2]} for n in range(60)]
    client.create(name, rows, {"solution": "kind"})

    assert run(f"predict {name} x=11").startswith("kind: b, by the vote of 10 cases")
    assert json.loads(run(f"predict {name} x=0 --json"))["shares"] == [{"value": "a", "share": 1}]
    assert len(json.loads(run(f"cluster {name} 2 --json"))["labels"]) == 60
    assert run(f"cluster {name} 2").startswith("cluster  cases  spread  typical  kind")
