"""The client commands, against a real server."""

import json
import os
import pty
import subprocess
import sys
from datetime import UTC, date, datetime

import pytest
import yaml

from support.cars import CARS
from support.processes import LIKEWISE


def ids(output):
    return [hit["id"] for hit in json.loads(output)["hits"]]


def test_help_loads_nothing_heavy():
    heavy = "{'numpy', 'numba', 'faiss', 'grpc', 'pydantic'}"
    code = f"import sys, likewise_server.cli; print(sorted({heavy} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


def test_import_gives_each_column_its_type(cars):
    assert cars.get(["001"]) == [
        {
            "vin": "001",
            "make": "audi",
            "price": 9000,
            "year": 2015,
            "zip": "01234",
            "sold": True,
            "repair": "clutch",
        }
    ]


@pytest.mark.parametrize("options", ["", "--id vin --solution repair"])
def test_inspect_prints_the_schema_that_import_reads_back(run, client, name, tmp_path, options):
    (tmp_path / "cars.csv").write_text(CARS)
    printed = run(f"inspect cars.csv {options}")
    (tmp_path / "cars.yaml").write_text(printed)
    run(f"import cars.csv --name {name} --schema cars.yaml")
    as_json = json.loads(run(f"inspect cars.csv {options} --json"))
    assert yaml.safe_load(printed) == as_json
    assert client[name].schema()["attributes"] == as_json["attributes"]
    assert client[name].model().weights.keys() == as_json["measures"].keys()


def test_importing_again_merges_by_id_with_the_stored_types(run, cars, tmp_path):
    (tmp_path / "more.csv").write_text(
        "VIN;Make ;zip;price;year;sold;repair\n004;320;80331;;;;\n005;911;80331;;;;\n"
    )
    printed = run(f"import more.csv --name {cars.name} --id Vin")
    assert "Added: 1. Changed: 1. Deleted: 0." in printed
    assert [(case["make"], case["zip"]) for case in cars.scan()][3:] == [
        ("320", "80331"),
        ("911", "80331"),
    ]


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ("vin,price\n005,1\n006,12.ooo\n", "", 'more.csv, line 3: price is "12.ooo"'),
        ("vin,make\n005,audi\n,bmw\n", "", "line 3: vin is empty"),
        ("make\naudi\n", "", 'no column "vin"'),
        ("vin,prize\n005,1\n", "", 'Did you mean "price"?'),
        ("vin,make\n005,audi\n", "--solution make", "another schema"),
    ],
)
def test_a_refused_import_changes_nothing(run, cars, tmp_path, content, options, cause):
    before = list(cars.scan())
    (tmp_path / "more.csv").write_text(content)
    assert cause in run(f"import more.csv --name {cars.name} {options}", status=1)
    assert list(cars.scan()) == before


def test_query_prints_the_hits_of_the_sdk(run, cars):
    printed = json.loads(run(f"query {cars.name} price=9400 make=audi sold=true -k 2 --json"))
    hits = cars.retrieve({"price": 9400, "make": "audi", "sold": True}, k=2)
    assert [hit.id for hit in hits] == ["003", "001"]
    assert printed == {
        "model_version": hits.model_version,
        "hits": [
            {"id": hit.id, "distance": hit.distance, "similarity": hit.similarity, "case": hit.case}
            for hit in hits
        ],
    }


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("price=9000 --where 'year>=2015' --where sold=false", ["004", "002"]),
        ("price=9000 --where 'make != audi' --where 'year<2020'", ["002"]),
        ("price=9000 --where zip=01234", ["001"]),
        ("price=9000 --where vin=002", ["002"]),
        ("price=9000 --where price=", ["004"]),
        ("""price=9000 --where '{"make": {"$in": ["bmw"]}}'""", ["002"]),
        ("' PRICE=9000' --where 'Year>=2018' --where VIN=002 --boost Price=2", ["002"]),
        ("""price=9000 --where '{"$or": [{"Make": "bmw"}]}'""", ["002"]),
        ("zip=10115 --radius 0", ["002", "003"]),
        ("--like 003 --weights zip=1 -k 1", ["002"]),
        ("price=9000 year=2020 --boost year=100,price=0.5 -k 1", ["004"]),
    ],
)
def test_query_options_mean_what_they_say(run, cars, options, expected):
    assert ids(run(f"query {cars.name} {options} --json")) == expected


def test_the_environment_sets_options(run, cars, monkeypatch):
    monkeypatch.setenv("LIKEWISE_WHERE", "year >= 2015")
    monkeypatch.setenv("LIKEWISE_K", "1")
    monkeypatch.setenv("LIKEWISE_JSON", "1")
    assert ids(run(f"query {cars.name} price=9500")) == ["001"]


def test_an_explanation_adds_up_to_the_distance(run, cars):
    options = "price=9400 make=bmw -k 1 --explain --fields year --json"
    [hit] = json.loads(run(f"query {cars.name} {options}"))["hits"]
    assert sum(part["share"] for part in hit["explanation"]) == pytest.approx(hit["distance"])
    assert "year" in hit["case"]
    assert "price" not in hit["case"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("query NAME prize=1", 'Did you mean "price"?'),
        ("query NAME price=9,5", "a decimal comma only if the schema says so"),
        ("query NAME 'year>=2015'", "--where"),
        ("query NAME price=1 price=2", "twice"),
        ("query NAME", "--like"),
        ("query NAME --like 999", "999"),
        ("query NAME price=1 --where year", "is not a test"),
        ("query NAME price=1 --where '{year'", "not valid JSON"),
        ("query NAME price=1 --boost price=1,5", "must be a number"),
        ("query nowhere price=1", "nowhere"),
        ("feedback NAME --anchor 001", "--closer"),
        ("feedback NAME cars.csv", 'no column "anchor"'),
        ("feedback NAME --delete 99", "no feedback has the id 99"),
        ("query NAME price=9,500", "9500 with a decimal point and 9.5 with a decimal comma"),
        ("export NAME --format parquet", "Give a FILE"),
        ("import cars.csv --name other --encoding klingon", 'no encoding "klingon"'),
        ("activate NAME 99", "99"),
        ("import absent.csv", "absent.csv: No such file"),
        ("inspect .", "directory"),
        ("export NAME cars.xlsx", "--format"),
        ("export NAME absent/cars.csv", "no folder"),
    ],
)
def test_a_mistake_gets_one_clear_message(run, cars, line, cause):
    [message] = run(line.replace("NAME", cars.name), status=1).splitlines()
    assert cause in message


def test_tables_of_wide_cases_fit_80_columns(run, client, name):
    rows = [{f"a_long_attribute_name_{n}": n * row * 1.2345 for n in range(80)} for row in range(5)]
    client.create(name, rows)
    for line in (f"query {name} --like 1 --explain", f"models {name}", "list"):
        assert max(map(len, run(line).splitlines())) <= 80
    assert "Not shown: 78 attributes" in run(f"query {name} --like 1")
    every_one = run(f"query {name} --like 1 --fields {','.join(rows[0])}").split()
    assert set(rows[0]) <= set(every_one)


def test_users_text_is_neither_markup_nor_an_escape(run, client, name):
    client.create(name, [{"[b]x": "[red]a\x1b[2J:cat:"}, {"[b]x": "[/b]"}])
    printed = run(f"query {name} --like 2 --explain") + run(f"models {name}")
    assert "[red]a\\x1b[2J:cat:" in printed
    assert "[b]x" in printed
    assert "\x1b" not in printed


def test_feedback_trains_a_model_and_activate_brings_the_first_back(run, cars, tmp_path):
    first = cars.model()
    (tmp_path / "said.csv").write_text("anchor,closer,farther\n001,002,003\n002,004,003\n")
    (tmp_path / "said.jsonl").write_text(
        '{"anchor": {"year": 2019, "make": "audi"}, "closer": "004", "farther": "003"}\n'
    )
    assert "2 triplets" in run(f"feedback {cars.name} said.csv")
    assert "1 triplet" in run(f"feedback {cars.name} said.jsonl")
    trained = json.loads(run(f"train {cars.name} --learner perceptron --json"))
    assert trained["feedback_count"] == 3
    assert trained["weights"]["year"] > first.weights["year"]

    run(f"activate {cars.name} {first.version}")
    listed = json.loads(run(f"models {cars.name} --json"))
    assert [model["version"] for model in listed if model["active"]] == [first.version]
    assert "pinned" in run(f"feedback {cars.name} --anchor 001 --closer 003 --farther 004")


def test_an_empty_cell_in_feedback_is_refused_with_its_line(run, cars, tmp_path):
    (tmp_path / "said.csv").write_text("anchor,closer,farther\n001,002,003\n002,,003\n")
    assert "said.csv, line 3: closer is empty" in run(f"feedback {cars.name} said.csv", status=1)
    assert cars.info().feedback_count == 0


@pytest.mark.parametrize("file", ["out.csv", "out.jsonl", "out.csv.gz", "out.parquet"])
def test_import_reads_an_export_back_unchanged(run, client, name, file):
    rows = [
        {"key": "007", "note": "=1+1", "n": 2**53 + 1, "zip": "10115", "on": date(2020, 1, 2)},
        {"key": "-1", "note": 'a,"b"\r\nü', "n": 0.1, "zip": "80331", "tags": ["a", 1]},
        {"key": "x", "note": "", "ok": True, "on": datetime(2020, 1, 2, 3, 4, tzinfo=UTC)},
    ]
    original = client.create(name, rows, schema={"id": "key"})
    assert "3 cases" in run(f"export {name} {file} --save-schema out.yaml")
    run(f"import {file} --name {name}-copy --schema out.yaml")
    assert repr(list(client[f"{name}-copy"].scan())) == repr(list(original.scan()))
    assert client[f"{name}-copy"].schema() == original.schema()


def test_export_without_a_file_writes_to_stdout(run, cars):
    assert run(f"export {cars.name}").splitlines() == CARS.splitlines()
    lines = run(f"export {cars.name} --format jsonl --where make=bmw").splitlines()
    assert list(map(json.loads, lines)) == cars.get(["002"])


def test_drop_removes_a_case_base_from_the_list(run, cars):
    assert {info["name"]: info["case_count"] for info in json.loads(run("list --json"))}[
        cars.name
    ] == 4
    run(f"drop {cars.name} --yes")
    assert cars.name not in run("list").split()


@pytest.mark.parametrize(("answer", "kept"), [(b"n\n", True), (b"y\n", False)])
def test_drop_asks_first_on_a_terminal(client, cars, answer, kept):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, answer)
    done = subprocess.run([*LIKEWISE, "drop", cars.name], stdin=terminal, capture_output=True)
    os.close(keyboard)
    os.close(terminal)
    assert b"with 4 cases" in done.stderr
    assert (cars.name in client) == kept


def test_rows_without_ids_are_added_only_on_request(run, client, name, tmp_path):
    (tmp_path / "pens.csv").write_text("width\n1\n2\n")
    run(f"import pens.csv --name {name}")
    assert "Nothing to import" in run(f"import pens.csv --name {name}")
    (tmp_path / "pens.csv").write_text("width\n2\n1\n")
    assert "--append would add 2 new cases" in run(f"import pens.csv --name {name}", status=1)
    run(f"import pens.csv --name {name} --append")
    assert [case["id"] for case in client[name].scan()] == ["1", "2", "3", "4"]


def test_options_settle_what_a_file_leaves_open(run, client, name, tmp_path):
    (tmp_path / "a.csv").write_bytes("x:on:city\n1.500:03/04/2020:Омск\n".encode("cp1251"))
    how = "--delimiter : --decimal comma --date-order mdy --encoding cp1251"
    run(f"import a.csv --name {name} {how}")
    assert client[name].get("1") == [{"id": "1", "x": 1500, "on": date(2020, 3, 4), "city": "Омск"}]


def test_a_schema_and_options_may_spell_names_otherwise(run, client, name, tmp_path):
    (tmp_path / "cars.csv").write_text(CARS.replace("price", "List Price"))
    (tmp_path / "s.yaml").write_text("attributes: {list_price: Number}\nignore: [' ZIP']")
    run(f"import cars.csv --name {name} --schema s.yaml --id VIN --solution Repair")
    schema = client[name].schema()
    assert (schema["id"], schema["solution"], schema["ignore"]) == ("vin", "repair", ["zip"])
    assert client[name].get("001")[0]["list_price"] == 9000


def test_a_dash_reads_standard_input(client, name):
    command = [*LIKEWISE, "import", "-", "--name", name, "--server", client.address]
    done = subprocess.run(command, input=b"My pens\n\nx;y\n1,5;a\n", capture_output=True)
    assert b"standard input: the names are on line 3" in done.stderr
    assert list(client[name].scan()) == [{"id": "1", "x": 1.5, "y": "a"}]


def test_a_file_of_queries_gets_the_hits_of_each(run, cars, tmp_path):
    (tmp_path / "q.csv").write_text("Price;zip\n9400,5;10115\n\n;01234\n")
    printed = run(f"query {cars.name} --file q.csv -k 2 --json").splitlines()
    queries = [{"price": 9400.5, "zip": "10115"}, {"zip": "01234"}]
    assert [json.loads(line)["query"] for line in printed] == queries
    assert list(map(ids, printed)) == [[hit.id for hit in cars.retrieve(q, k=2)] for q in queries]
    assert "The query of line 4:" in run(f"query {cars.name} --file q.csv")
    (tmp_path / "q.csv").write_text("price,repair\n1,\n,clutch\n")
    assert "q.csv, line 3: " in run(f"query {cars.name} --file q.csv", status=1)


def test_feedback_is_exported_over_feedback_but_over_no_other_file(run, cars, tmp_path):
    (tmp_path / "said.csv").write_text("Anchor;Closer;Farther\n001;002;003\n")
    run(f"feedback {cars.name} said.csv")
    run(f"feedback {cars.name} --export said.csv")
    assert (tmp_path / "said.csv").read_text().startswith("kind,")
    assert "not a file of feedback" in run(f"feedback {cars.name} --export cars.csv", status=1)
    assert (tmp_path / "cars.csv").read_text() == CARS


def test_deleting_an_unknown_source_names_the_nearest(run, cars):
    run(f"feedback {cars.name} --anchor 001 --closer 003 --farther 004 --source ann")
    assert 'Did you mean "ann"?' in run(f"feedback {cars.name} --delete-source Ann", status=1)
    assert cars.info().feedback_count == 1
