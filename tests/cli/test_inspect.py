"""Defaults, and what is said of them."""

import json
import re
from itertools import permutations
from pathlib import Path

import pytest
import yaml

from likewise_server.files.schemas import read_schema

ROWS = range(30)
SIZES = [row % 7 for row in ROWS]
CODES = [f"WV-{row * 37:04}" for row in ROWS]


def write(**columns):
    rows = [columns, *zip(*columns.values(), strict=True)]
    Path("t.csv").write_text("".join(",".join(map(str, row)) + "\n" for row in rows))


def cells(printed, column):
    [line] = re.findall(rf"^(?:# )?({column}  .*)", printed, re.MULTILINE)
    return re.split(r"  +", line)[1:]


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
        ("plate", [*CODES[1:], CODES[1]], False),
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
        {"attributes": {"plate": "category"}},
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
    advice = advised(printed)
    assert advice == {
        "attributes": {"plate": "category"},
        "ignore": ["plate", "wheels"],
        "measures": {"price": {"kind": "linear", "scale": 1000}},
    }
    Path("s.yaml").write_text(yaml.safe_dump(advice))
    assert advised(command("inspect t.csv --schema s.yaml").out) is None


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
