"""The readers give each column the right values, or say exactly what is wrong."""

import csv
import io
import json
from datetime import UTC, date, datetime

import openpyxl
import pytest

from likewise_server.errors import InvalidArgument
from likewise_server.files import writing
from likewise_server.files.reading import read_table
from likewise_server.files.schemas import read_schema, write_schema
from likewise_server.files.settings import Settings
from likewise_server.files.table import BATCH_ROWS, python_values


@pytest.fixture
def read(tmp_path):
    def read(content, schema=None, name="cars.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return columns_of(read_table(path, schema))

    return read


def columns_of(table):
    return {name: python_values(values) for name, values in table.whole_columns().items()}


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
        (["+4912345678", "+4912345679"], ["+4912345678", "+4912345679"]),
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
        (['"1,5"', '"2,25"'], [1.5, 2.25]),
        (['"2,243"', "19", '"1,000,000"'], [2243, 19, 1_000_000]),
        (["1 234.5", "1'000", '"12,34,567"'], [1234.5, 1000.0, 1234567.0]),
        (["1.234.567", "2.000"], [1234567, 2000]),
        (["$1200", "-$9", "($5)", "7"], [1200, -9, -5, 7]),
        (['"1.234,50 €"', '"3,00 €"'], [1234.5, 3.0]),
        (['"$1,200"', "$9"], [1200, 9]),
        (["1.234 €", "2.5 €"], [1.234, 2.5]),
        (["1.234", "NA"], [1.234, None]),
        (["27%", "3.5 %", "-"], [27.0, 3.5, None]),
        (["\u22124", "5-"], [-4, -5]),
        (["Yes", "NO", "n/a"], [True, False, None]),
        (["yes", "no", "maybe"], ["yes", "no", "maybe"]),
        (["audi ", " audi", '"audi\u00a0"', "  "], ["audi", "audi", "audi", None]),
        (["Ko\u0308ln", "Köln"], ["Köln", "Köln"]),
        (["03/04/2020", "13/04/2020"], [date(2020, 4, 3), date(2020, 4, 13)]),
        (["03/04/20", "4/13/20"], [date(2020, 3, 4), date(2020, 4, 13)]),
        (["03.04.2020", "2020/4/3", "3-Apr-20", '"April 3rd, 2020"'], [date(2020, 4, 3)] * 4),
        (["12/31/2020 12:05 AM"], [datetime(2020, 12, 31, 0, 5)]),
    ],
)
def test_a_column_is_typed_from_its_cells(read, cells, values):
    assert repr(read(one_column(cells))["x"]) == repr(values)  # repr tells 1 from 1.0 and True


@pytest.mark.parametrize(("last", "first"), [("0.5", 1.0), ("007", "1"), ("", 1)])
def test_the_last_row_counts_as_much_as_the_first(read, last, first):
    values = read(one_column(["1"] * (BATCH_ROWS + 5) + [last]))["x"]
    assert (repr(values[0]), len(values)) == (repr(first), BATCH_ROWS + 6)


@pytest.mark.parametrize("time", ["18:30 UTC", "20:30+0200", "1:30 pm EST", "19:30 Europe/Berlin"])
def test_a_time_keeps_its_zone(read, time):
    assert read(one_column([f"2020-12-31 {time}"]))["x"] == [
        datetime(2020, 12, 31, 18, 30, tzinfo=UTC)
    ]


def test_one_column_settles_the_marks_and_dates_of_another(read):
    assert read("a;b;c;d\n1.234;0,5;03/04/2020;13/04/2020\n") == {
        "a": [1234],
        "b": [0.5],
        "c": [date(2020, 4, 3)],
        "d": [date(2020, 4, 13)],
    }


def test_a_stored_fraction_is_never_read_as_thousands(tmp_path):
    path, book = tmp_path / "cars.xlsx", openpyxl.Workbook()
    for row in [["make", "x"], ["a", 1.234], ["b", "2,5"]]:
        book.active.append(row)
    book.save(path)
    assert columns_of(read_table(path))["x"] == [1.234, 2.5]
    assert columns_of(read_table(path, settings=Settings(decimal=",")))["x"] == [1.234, 2.5]


def test_a_point_in_an_amount_of_money_is_not_guessed(read):
    with pytest.raises(InvalidArgument, match=r"line 2: .*--decimal"):
        read("make\tprice\na\t12.500 €\nb\t900 €\n")


@pytest.mark.parametrize("label", ["Gesamtergebnis", "Total général", "Totale", "Итого"])
def test_a_row_of_sums_is_no_case_in_other_languages(read, label):
    assert read(f"make;x\na;1\nb;2\n{label};3\n") == {"make": ["a", "b"], "x": [1, 2]}


def test_json_with_names_apart_from_rows_is_refused(read):
    with pytest.raises(InvalidArgument, match='orient="records"'):
        read('{"columns": ["a", "b"], "index": [0], "data": [[1, 2]]}', name="cars.json")


def test_a_row_of_sums_within_the_table_is_pointed_out(tmp_path):
    (tmp_path / "cars.csv").write_text("make;x\na;1\nb;2\nSumme;3\nc;4\n")
    [note] = map(str, read_table(tmp_path / "cars.csv").source.notes)
    assert 'line 4 ("Summe") is read as a case' in note


def test_a_schema_vouches_for_doubtful_names(read):
    schema = {"attributes": {"t": "category", "T": "category"}}
    assert read("t,T\nt,x\ny,T\n", schema) == {"t": ["t", "y"], "T": ["x", "T"]}


def test_one_key_settles_the_dates_of_another(read):
    assert read('{"a": "03/04/2020", "b": "13/04/2020"}\n')["a"] == [date(2020, 4, 3)]


def test_a_lone_column_may_have_decimal_commas(read):
    assert read("price\n1,5\n2\n") == {"price": [1.5, 2.0]}


def test_a_run_of_years_may_be_names(read):
    assert read("land,2019,2020\nDE,1,2\n") == {"land": ["DE"], "2019": [1], "2020": [2]}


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
    ("content", "line", "cause"),
    [
        (one_column(["9000", "12.ooo", "15000"]), 3, 'x is "12.ooo", but the column holds numbers'),
        (one_column(["1"] * (BATCH_ROWS + 1) + ["l"]), BATCH_ROWS + 3, 'x is "l"'),
        ('note,x\n"a\nb",1\n\nc,2\nd,oops\n', 6, 'x is "oops"'),
        (one_column(["1", "2", "inf"]), 4, 'x is "inf"'),
        (one_column(["1", "2", "1e999"]), 4, 'x is "1e999"'),
        ("a;x\nb;1.234\nc;2.500\n", 2, "--decimal"),
        ("a\tx\nb\t1,234\nc\t2,500\n", 2, "--decimal"),
        ("a;x\nb;1,5\nc;2,5\nd;3.5\n", 4, 'x is "3.5"'),
        (one_column(["$1200", "€900"]), 3, "one unit"),
        (one_column(["27%", "0.34"]), 3, "one unit"),
        (one_column(["03/04/2020", "05/06/2020"]), 2, "--date-order"),
        (one_column(["13/04/2020", "14/04/2020", "04/15/2020"]), 4, 'x is "04/15/2020"'),
        (one_column(["2020-01-01 10:00 CST"]), 2, "CST names no one time zone"),
        (one_column(["yes", "no", "yse"]), 4, 'x is "yse"'),
        (one_column(["1", "2"]) + "Total,17\n", 4, "does not add up"),
        ("a,b\nx,y\na,b\n", 3, "header is repeated"),
        ("a,b\nx,y,z\nu,v,w\n", 2, "Column 3"),
        ("a,b\nx,y,z,w\nq,r,s,t\n", 2, "Column 3"),
        ("name\nSmith, J\nDoe, J\n", 2, "Column 2"),
        ("a,\nx,y\nu,v\n", 1, "column 2 has no name"),
        ("a,b,c\n1,2,3\n4,5", 3, "cut off"),
        (one_column(["2020-01-01", "2020-02-30"]), 3, 'x is "2020-02-30"'),
        (one_column(["true", "false", "ture"]), 4, "holds true and false"),
        ("a,b\n1,2\n3\n", 3, 'Add the cells from "b" on'),
        ("a,b\n1,2,3\n", 2, "Column 3"),
        ("id,b,id\n1,2,3\n", 1, 'columns 1 and 3 are both named "id"'),
        ("a,,b\n0,1,2\n", 1, "column 2 has no name"),
        ("id,a\n7,1\n8,1\n7,2\n", 4, 'id is "7", as on line 2'),
        ('a,b\n1,"cut off\n2,x\n', 2, "quoted cell"),
        ("audi,9000\nbmw,12000\n", 1, '"9000" looks like a value'),
        ("audi,red,gas\nbmw,red,oil\naudi,blue,oil\n", 1, "Add a header"),
        ("Price,price\n1,2\n", 1, 'columns 1 and 2 are both named "Price" or "price"'),
        (one_column(["900 €", "1.234 €"]), 3, "--decimal"),
        (one_column(['"1,234 €"']), 2, "--decimal"),
        ('{"x": "1.234 €"}\n', 1, "--decimal"),
        ('{"x": "1,234", "y": "0,5"}\n', 1, "--decimal"),
        ("", 1, "empty"),
        ("a,b\n1,2\n".encode("utf-16")[:-1], 1, "cut off"),
        ('{"x": 1}\n{"x": 2}\n\n{"x": "3o"}\n', 4, 'x is "3o", but the column holds numbers'),
        ('[{"x": 1},\n{"x": 2},\n{"x": true}]', 3, "x is true"),
        ('[{"x": 1},\n{"x": 2},\n{"x": ', 3, "cut off"),
        ('{"a": {"b": 1}, "a.b": 2}\n', 1, '"a.b" occurs twice'),
        ("- x: 1\n- x: 2\n- x: 3o\n", 3, 'x is "3o"'),
        ("- x: 1\n  x: 2\n", 2, '"x" occurs twice'),
        ("- x: 1\n- x: [2\n", 3, "not valid YAML"),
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


def test_json_lines_may_leave_keys_out(read):
    records = [{"zip": "01115", "x": 1}] * BATCH_ROWS + [{"x": 2.5, "tags": ["a"]}]
    table = read("\n".join(map(json.dumps, records)), name="cars.jsonl")
    assert repr([values[0] for values in table.values()]) == repr(["01115", 1, None])
    assert [values[-1] for values in table.values()] == [None, 2.5, ["a"]]


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1+1", "@SUM(A1)", "\t=1", " =1", "\r=1"])
def test_a_spreadsheet_finds_no_formula(text):
    file = io.StringIO(newline="")
    writing.write_csv(file, {text: "category", "x": "number"}, [{text: text, "x": -1}])
    file.seek(0)
    cell = "'" + text.replace("\t", "\t''").replace("\r", "\r''")  # where another cell could start
    assert list(csv.reader(file)) == [[cell, "x"], [cell, "-1"]]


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
