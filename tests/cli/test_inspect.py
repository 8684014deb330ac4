"""Defaults, and what is said of them."""

import json
import re
from itertools import permutations
from pathlib import Path

import pytest
import yaml

from likewise_server.files.schemas import read_schema
from support.floods import floods

ROWS = range(30)
SIZES = [row % 7 for row in ROWS]
CODES = [f"WV-{row * 37:04}" for row in ROWS]


def write(**columns):
    rows = [columns, *zip(*columns.values(), strict=True)]
    Path("t.csv").write_text("".join(",".join(map(str, row)) + "\n" for row in rows))


def cells(printed, column):
    [line] = re.findall(rf"^(?:# )?({column}  .*)", printed, re.MULTILINE)
    return re.split(r"  +", line)[1:]


def each_advised(printed):
    return [*map(yaml.safe_load, re.findall(r"^#   (.*)", printed, re.MULTILINE))]


def advised(printed):
    return yaml.safe_load("\n".join(re.findall(r"^#   (.*)", printed, re.MULTILINE)))


@pytest.mark.parametrize(
    ("column", "values", "ignored"),
    [
        ("plate", CODES, True),
        ("CustomerID", [row * 37 for row in ROWS], True),
        ("row", list(ROWS), True),
        ("dose", [row + 1 for row in ROWS], False),
        ("plate", CODES[:19], False),
        ("plate", [*CODES[1:], CODES[1]], True),
        ("plate", [*CODES[10:], *CODES[20:]], False),
        ("plate", [None, *CODES[1:]], True),
        ("CustomerID", [None, None, *range(28)], True),
        ("plate", [None] * 9 + CODES[9:], False),
        ("price", [row * 37 for row in ROWS], False),
        ("x", list(ROWS), False),
        ("day", [row + 1 for row in ROWS], False),
        ("code", [row + 0.5 for row in ROWS], False),
        ("bottle", [f"{100 + row}ml" for row in ROWS], False),
        ("key", [f"the lock sticks on day {row}" for row in ROWS], False),
    ],
)
def test_only_a_plain_identifier_is_not_compared(client, name, column, values, ignored):
    rows = [{column: value, "size": size} for value, size in zip(values, SIZES, strict=False)]
    assert (column not in client.create(name, rows).model().weights) == ignored


@pytest.mark.parametrize(
    "schema",
    [
        {"measures": {"plate": {}}},
        {"measures": {"plate": "levenshtein"}},
        {"measures": {"near": {"attribute": "plate"}}},
        {"constraints": ["plate >= size"]},
        {"solution": "size"},
    ],
)
def test_a_guess_drops_nothing_that_the_schema_needs(client, name, schema):
    cases = client.create(name, {"plate": CODES, "size": SIZES}, schema)
    assert cases.retrieve({"plate": CODES[3]}, k=1)[0].id == "4"


def test_inspect_and_import_describe_each_column(command, name):
    ink = ["red", "red", "red", "blue", ""]
    write(id="abcde", size=[1, 2, 4, 8, 16], ink=ink, fix="vwxyz")
    cases = zip([1, 2, 4, 8, 16], ink, strict=True)
    by_size = by_ink = 0
    for (size, colour), (other_size, other_colour) in permutations(cases, 2):
        weight = 0.5 if colour else 0  # a query without ink is compared by size alone
        by_size += (1 - weight) * abs(size - other_size) / 7.2  # the typical gap
        by_ink += weight * (colour != other_colour)
    share = by_ink / (by_ink + by_size)
    for line in ["inspect t.csv", f"import t.csv --name {name}"]:
        printed = command(f"{line} --solution fix").out
        assert cells(printed, "size") == ["number", "linear", "1 to 16", "0%", f"{1 - share:.0%}"]
        assert cells(printed, "ink") == ["category", "equal", "2 values", "20%", f"{share:.0%}"]
        assert cells(printed, "fix")[1] == "(solution)"


def test_the_advised_lines_mend_what_is_pointed_out(command):
    write(plate=CODES, price=[*range(100, 3000, 100), 9_000_000], size=SIZES, wheels=[4] * 30)
    printed = command("inspect t.csv").out
    assert yaml.safe_load(printed) == json.loads(command("inspect t.csv --json").out)
    assert yaml.safe_load(printed)["ignore"] == ["plate"]
    compared, ignored, scaled = each_advised(printed)
    assert compared == {"measures": {"plate": {}}}
    assert ignored == {"ignore": ["plate", "wheels"]}
    assert scaled == {"measures": {"price": {"kind": "linear", "scale": 1000}}}
    Path("s.yaml").write_text(yaml.safe_dump(ignored | scaled))
    assert advised(command("inspect t.csv --schema s.yaml").out) is None


def test_each_decision_is_shown_with_the_line_that_undoes_it(command):
    floods().to_csv("t.csv", index=False)
    printed = command("inspect t.csv --solution flooded").out
    assert "counts as stated" in printed
    undoings = {
        "Time": {"time": None},
        "Group": {"group": None},
        "Place": {"measures": {"lat": {}, "lon": {}}},
        "Codes": {"attributes": {"zip": "number"}},
        "Classes": {"attributes": {"flooded": "number"}},
        "Not compared": {"measures": {"url": {}}},
    }
    assert each_advised(printed) == [*undoings.values()]
    inferred = yaml.safe_load(printed)
    for title, undoing in undoings.items():
        assert f"# {title}: " in printed
        Path("s.yaml").write_text(yaml.safe_dump(undoing))
        again = command("inspect t.csv --solution flooded --schema s.yaml").out
        assert each_advised(again) == [each for each in undoings.values() if each != undoing]
        assert yaml.safe_load(again) != inferred
    Path("s.yaml").write_text(printed)
    again = command("inspect t.csv --schema s.yaml").out
    assert (each_advised(again), yaml.safe_load(again)) == ([], inferred)


def test_time_and_group_are_stated_by_options(command, client, name, start_server):
    floods().to_csv("t.csv", index=False)
    options = ["--time", "area", "--group", "zip"]
    printed = command(f"inspect t.csv {' '.join(options)}").out
    assert "Time:" not in printed and "Group:" not in printed
    command(f"import t.csv --name {name} {' '.join(options)}")
    served = start_server(None, Path("t.csv").resolve(), *options).client["t"]
    for schema in (yaml.safe_load(printed), client[name].schema(), served.schema()):
        assert (schema["time"], schema["group"]) == ("area", "zip")
    assert not {"time", "group"} & {*yaml.safe_load(command("inspect t.csv --time= --group=").out)}
    assert 'Did you mean "sold"' in command("inspect t.csv --time sols", 1).err


def test_raising_one_light_weight_leaves_the_advice_on_the_others(command):
    texts = [f"the lock of door {row} sticks whenever it has rained all night" for row in ROWS]
    write(body=texts, team=["east", "west"] * 15, floor=["top", "top", "ground"] * 10)
    assert advised(command("inspect t.csv").out) == {"measures": {"team": {"weight": 1}}}
    Path("s.yaml").write_text("measures: {team: {weight: 0.5}}")
    assert advised(command("inspect t.csv --schema s.yaml").out) == {
        "measures": {"floor": {"weight": 1}}
    }


def test_the_commands_take_a_place_a_code_and_two_classes(command, client, name):
    floods().to_csv("t.csv", index=False)
    command(f"import t.csv --name {name} --solution flooded")
    first = floods().iloc[0]
    place = f"lat={first.lat} lon={first.lon}"
    found = json.loads(command(f"query {name} {place} zip={first.zip} --json").out)
    assert (found["hits"][0]["id"], found["hits"][0]["distance"]) == (
        "1",
        pytest.approx(0, abs=1e-6),
    )
    assert 'lacks "lon"' in command(f"query {name} lat=47.1", 1).err
    assert '"place" is not compared' in command(f"predict {name} lat=47.1 area=90").err
    assert not command(f"query {name} --like 1 lat=47.1").err
    assert "flooded: 1, by the weighted vote" in command(f"predict {name} lat=47.29 lon=-122.1").out
    assert "Wrong answers" in command(f"evaluate {name}").out
    assert {"lat", "lon"} <= {*command(f"next-attributes {name} area=90").out.split()}
    assert "lon" in command(f"next-attributes {name} area=90 lat=47.1").out.split()
    command(f"retain {name} {place} zip=30411 flooded=1")
    assert client[name].schema()["attributes"]["flooded"] == "category"


def test_what_is_nearly_unique_and_compared_is_pointed_out(command):
    mails = [f"{max(row, 1)}@example.org" for row in ROWS]
    write(dose=[row + 1 for row in ROWS], mail=mails, size=SIZES, wheels=[4] * 30)
    printed = command("inspect t.csv").out
    assert 'Nearly unique: "dose", "mail"' in printed
    assert advised(printed) == {"ignore": ["dose", "mail", "wheels"]}
    Path("s.yaml").write_text("{ignore: [dose, wheels], measures: {mail: levenshtein}}")
    assert advised(command("inspect t.csv --schema s.yaml").out) is None


def test_a_sample_hides_no_outlier_and_makes_no_constant(command):
    write(size=[row % 7 for row in range(30_000)] + [1e9], ink=["red"] * 30_000 + ["blue"])
    printed = command("inspect t.csv").out
    assert cells(printed, "size")[2] == "0 to 1000000000"
    assert list(advised(printed)) == ["measures"]


def test_an_identifier_is_reported_with_json_too(command, name):
    write(plate=CODES, size=SIZES)
    assert '"plate" looks like an identifier' in command(f"import t.csv --name {name} --json").err


def test_serve_describes_its_file(start_server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(plate=CODES, size=SIZES)
    printed = start_server(None, tmp_path / "t.csv").log.read_text()
    assert cells(printed, "size") == ["number", "linear", "0 to 6", "0%", "100%"]
    assert '"plate" looks like an identifier' in printed


def test_yes_and_no_in_a_schema_file_are_values(tmp_path):
    file = tmp_path / "schema.yaml"
    file.write_text("measures: {a: {kind: ordinal, order: [no, maybe, yes, NO], cyclic: true}}")
    measure = read_schema(file)["measures"]["a"]
    assert (measure["order"], measure["cyclic"]) == (["no", "maybe", "yes", "NO"], True)


def test_the_odd_cells_of_several_columns_are_reported_on_a_line_each(command):
    write(price=[*range(100, 129), "12.ooo"], area=["1o0", *range(50, 79)])
    first, second, *_ = command("inspect t.csv", 1).err.splitlines()
    assert "12.ooo" in first + second and "1o0" in first + second and "\\n" not in first
