"""The readers give each column the right values, or say exactly what is wrong."""

import csv
import gzip
import io
import json
from datetime import UTC, date, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from likewise_server.errors import InvalidArgument
from likewise_server.files import writing
from likewise_server.files.reading import read_table
from likewise_server.files.schemas import read_schema, write_schema
from likewise_server.files.table import BATCH_ROWS, as_list


@pytest.fixture
def read(tmp_path):
    def read(content, schema=None, name="cars.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return columns_of(read_table(path, schema))

    return read


def columns_of(table):
    return {name: as_list(values) for name, values in table.whole_columns().items()}


def one_column(cells):
    return "row,x\n" + "".join(f"r{number},{cell}\n" for number, cell in enumerate(cells))


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "-2", "+3"], [1, -2, 3]),
        (["1.5", "2", "1e3", ".5"], [1.5, 2.0, 1000.0, 0.5]),
        (["1", "NA", "", "?", "4"], [1, None, None, None, 4]),
        (["1.5", "NaN", "-"], [1.5, None, None]),
        ([" 1", "2 "], [1, 2]),
        (["9007199254740993", ""], [2**53 + 1, None]),
        (["9007199254740993", "0.5"], [2**53 + 1, 0.5]),
        (["12345678901234567890123", "1"], ["12345678901234567890123", "1"]),
        (["9999999999999999999", "1"], ["9999999999999999999", "1"]),
        (["01234", "10115"], ["01234", "10115"]),
        (["0", "0.5"], [0.0, 0.5]),
        (["DE", "NA", "None", ""], ["DE", "NA", "None", None]),
        (["true", "FALSE", "NA"], [True, False, None]),
        (["2", "3", "4", "5more", "5more"], ["2", "3", "4", "5more", "5more"]),
        (["10.0.0.1", "1.2.3"], ["10.0.0.1", "1.2.3"]),
        (["2020-12-31", "NA"], [date(2020, 12, 31), None]),
        (["2020-12-31T18:30Z"], [datetime(2020, 12, 31, 18, 30, tzinfo=UTC)]),
        (['"[1, 2]"', "[]"], [[1, 2], []]),
        (["[draft]", "[final]"], ["[draft]", "[final]"]),
        (['"a, ""b""\nc"', "'tis", "'=1+1"], ['a, "b"\nc', "'tis", "=1+1"]),
        (["", ""], [None, None]),
    ],
)
def test_a_column_is_typed_from_its_cells(read, cells, values):
    assert repr(read(one_column(cells))["x"]) == repr(values)  # repr tells 1 from 1.0 and True


@pytest.mark.parametrize(("last", "first"), [("0.5", 1.0), ("007", "1"), ("", 1)])
def test_the_last_row_counts_as_much_as_the_first(read, last, first):
    values = read(one_column(["1"] * (BATCH_ROWS + 5) + [last]))["x"]
    assert (repr(values[0]), len(values)) == (repr(first), BATCH_ROWS + 6)


def test_a_schema_wins_over_guesses(read):
    types = {"zip": "category", "code": "number", "sold": "boolean", "doors": "category"}
    table = read("zip,code,sold,doors\n10115,007,1,2\nNA,8,0,x\n", {"attributes": types})
    assert table == {
        "zip": ["10115", "NA"],
        "code": [7, 8],
        "sold": [True, False],
        "doors": ["2", "x"],
    }


@pytest.mark.parametrize("ids", [["001", "1"], ["1.1", "1.10"], ["7", "+7"], ["1", "2", "x", "NA"]])
def test_ids_keep_their_spelling(read, ids):
    assert read(one_column(ids), {"id": "x"})["x"] == ids


@pytest.mark.parametrize(
    "content",
    [
        "\ufeffmake,price\naudi,1\n",
        "make,price\r\naudi,1",
        "make,price\raudi,1\r",
        "\nmake, price\n\naudi, 1\n,\n",
    ],
)
def test_marks_line_ends_and_empty_rows_change_nothing(read, content):
    assert read(content) == {"make": ["audi"], "price": [1]}


@pytest.mark.parametrize(
    ("content", "line", "cause"),
    [
        (one_column(["9000", "12.ooo", "15000"]), 3, 'x is "12.ooo", but the column holds numbers'),
        (one_column(["1"] * (BATCH_ROWS + 1) + ["l"]), BATCH_ROWS + 3, 'x is "l"'),
        ('note,x\n"a\nb",1\n\nc,2\nd,oops\n', 6, 'x is "oops"'),
        (one_column(["1", "2", "inf"]), 4, 'x is "inf"'),
        (one_column(["1", "2", "1e999"]), 4, 'x is "1e999"'),
        (one_column(['"1,5"', '"2,5"']), 2, 'x is "1,5"'),
        (one_column(["$1200", "$900"]), 2, 'x is "$1200"'),
        (one_column(["03/04/2020", "05/06/2020"]), 2, "holds dates"),
        (one_column(["2020-01-01", "2020-02-30"]), 3, 'x is "2020-02-30"'),
        (one_column(["true", "false", "ture"]), 4, "holds true and false"),
        ("a,b\n1,2\n3\n", 3, 'Add the cells from "b" on'),
        ("a,b\n1,2,3\n", 2, "Column 3"),
        ("a,b,a\n1,2,3\n", 1, 'columns 1 and 3 are both named "a"'),
        (",a\n0,1\n", 1, "column 1 has no name"),
        ("id,a\n7,1\n8,1\n7,2\n", 4, "id is 7, as on line 2"),
        ('a,b\n1,"cut off\n2,x\n', 2, "quoted cell"),
        ("a;b\n1;2\n", 1, "semicolons"),
        ("a\tb\n1\t2\n", 1, "tabs"),
        ("audi,9000\nbmw,12000\n", 1, '"9000" looks like a value'),
        ("", 1, "empty"),
        ("a\nx\nKöln\n".encode("cp1252"), 3, "UTF-8"),
        ("a,b\n1,2\n".encode("utf-16"), 1, "UTF-16"),
        ("a,b\n1,2\n".encode("utf-16-le"), 1, "UTF-8"),
        (gzip.compress(b"a,b\n1,2\n", mtime=0), 1, "gzip"),
        ('{"x": 1}\n{"x": 2}\n\n{"x": "3"}\n', 4, 'x is "3", but the column holds numbers'),
        ('{"x": 1}\n{"x": 2\n', 2, "breaks at column"),
        ('{"x": 1}\n[1]\n', 2, "not an object"),
        ('{"x": 1, "x": 2}\n', 1, '"x" occurs twice'),
        ('{"x": Infinity}\n', 1, "x is infinite"),
        ('{"id": 7}\n{"id": "7"}\n', 2, "as on line 1"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_broken_file_is_refused_with_its_line_and_cause(read, content, line, cause):
    with pytest.raises(InvalidArgument) as refusal:
        read(content)
    assert f"cars.csv, line {line}: " in str(refusal.value)
    assert cause in str(refusal.value)


def test_json_lines_keep_their_types_and_may_leave_keys_out(read):
    records = [{"zip": "10115", "x": 1}] * BATCH_ROWS + [{"x": 2.5, "tags": ["a"]}]
    table = read("\n".join(map(json.dumps, records)), name="cars.jsonl")
    assert repr([values[0] for values in table.values()]) == repr(["10115", 1, None])
    assert [values[-1] for values in table.values()] == [None, 2.5, ["a"]]


TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0")) | st.text("'=+-@ \t\r\n\",;1")
VALUES = {
    "category": TEXT | st.sampled_from(["NA", "true", "007", "2020-01-01"]),
    "number": st.integers(-(2**63), 2**63 - 1) | st.floats(allow_nan=False, allow_infinity=False),
    "boolean": st.booleans(),
    "datetime": st.dates() | st.datetimes(timezones=st.sampled_from([None, UTC])),
    "json": TEXT | st.lists(st.integers(0, 9)) | st.dictionaries(TEXT, TEXT, max_size=2),
}
CASES = st.lists(
    st.fixed_dictionaries({kind: st.none() | values for kind, values in VALUES.items()}),
    min_size=1,
    max_size=4,
)


@pytest.mark.parametrize(
    ("name", "write"), [("a.csv", writing.write_csv), ("a.jsonl", writing.write_json_lines)]
)
@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(cases=CASES)
def test_what_is_written_is_read_back_unchanged(tmp_path_factory, name, write, cases):
    types = {"id": "category"} | {kind: kind for kind in VALUES}
    rows = [{"id": f"case {number}"} | case for number, case in enumerate(cases)]
    path = tmp_path_factory.getbasetemp() / name
    with path.open("w", encoding="utf-8", newline="") as file:
        write(file, types, rows)
    expected = {column: [row[column] for row in rows] for column in types}
    assert columns_of(read_table(path, {"attributes": types})) == expected


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1+1", "@SUM(A1)", "\t=1", " =1", "\r=1"])
def test_a_spreadsheet_finds_no_formula(text):
    file = io.StringIO(newline="")
    writing.write_csv(file, {text: "category", "x": "number"}, [{text: text, "x": -1}])
    file.seek(0)
    assert list(csv.reader(file)) == [["'" + text, "x"], ["'" + text, "-1"]]


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "cars.csv"
    path.write_text("old")
    with pytest.raises(InvalidArgument, match="NUL"), writing.replacing(path) as file:
        writing.write_csv(file, {"id": "category"}, [{"id": "1"}, {"id": "\0"}])
    assert [(found, found.read_text()) for found in tmp_path.iterdir()] == [(path, "old")]


@pytest.mark.parametrize("name", ["schema.yaml", "schema.json"])
def test_a_schema_is_read_back_unchanged(tmp_path, name):
    schema = {
        "attributes": {"no": "number", "2020": "number", "größe: cm": "category"},
        "ignore": ["no"],
        "measures": {"2020": {"kind": "linear", "scale": 1e-7}},
    }
    write_schema(tmp_path / name, schema)
    assert read_schema(tmp_path / name) == schema


def test_a_schema_key_is_a_name_whatever_yaml_makes_of_it(tmp_path):
    (tmp_path / "s.yaml").write_text("attributes: {on: boolean, 2020: number}")
    assert read_schema(tmp_path / "s.yaml") == {"attributes": {"on": "boolean", "2020": "number"}}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("id: a\nid: b\n", 'line 2: the key "id" occurs twice'),
        ("id: a\n  b: [\n", "line 2: this is not valid YAML"),
        ("- a\n", "must hold a mapping"),
        ("attributes: [a]\n", "must map names to types"),
        ("measures: &a {x: *a}\n", "expands"),
    ],
)
def test_a_broken_schema_file_is_refused(tmp_path, text, cause):
    (tmp_path / "s.yaml").write_text(text)
    with pytest.raises(InvalidArgument, match=cause):
        read_schema(tmp_path / "s.yaml")
