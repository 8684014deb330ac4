"""Exports as people bring them: each gives its right values, and says what is doubtful."""

import io
from datetime import UTC, date, datetime, timedelta, timezone
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
from odf.opendocument import OpenDocumentSpreadsheet
from odf.table import Table, TableCell, TableRow

from likewise_server.errors import InvalidArgument
from likewise_server.files.formats.grid_columns import LARGE_ROWS
from likewise_server.files.reading import for_more_cases, read_table
from likewise_server.files.schemas import read_schema, write_schema
from likewise_server.files.settings import Settings
from likewise_server.files.table import BATCH_ROWS, python_values


class Read:
    def __init__(self, path, schema, settings):
        table = read_table(path, schema, settings=Settings(**settings))
        self.columns = {name: python_values(v) for name, v in table.whole_columns().items()}
        self.schema, self.notes = table.schema, "\n".join(map(str, table.source.notes))


@pytest.fixture
def read(tmp_path):
    """Takes text, bytes, a workbook's rows or an Arrow table."""

    def read(content, schema=None, name="a.csv", **settings):
        path = tmp_path / name
        if isinstance(content, list):
            book = openpyxl.Workbook()
            for row in content:
                book.active.append(row)
            book.save(path)
        elif isinstance(content, pa.Table):
            pyarrow.parquet.write_table(content, path)
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return Read(path, schema, settings)

    return read


def column(*cells, name="x"):
    return f"id\t{name}\n" + "".join(f"r{number}\t{cell}\n" for number, cell in enumerate(cells))


@pytest.mark.parametrize(("delimiter", "inner"), [",;", ";,", ",\t", "\t,", ",|"])
@pytest.mark.parametrize("lines", [1, 2, 150])
def test_quoted_cells_that_hold_other_delimiters_and_line_ends_split_nothing(
    read, delimiter, inner, lines
):
    log = "\n".join(inner.join(["day", "agent", f"step {n}"]) for n in range(lines))
    rows = [["key", "log", "last"], *([key, f'"{log}"', f'"a{inner}b{inner}c"'] for key in "xy")]
    found = read("\n".join(map(delimiter.join, rows)))
    assert list(found.columns) == rows[0] and found.columns["log"] == [log, log]


def test_a_schema_s_labels_stay_as_they_are_typed(read, tmp_path):
    (path := tmp_path / "schema.yaml").write_text(
        "ignore: [2020]\nattributes: {x: ordinal}\nmeasures:\n"
        "  x: {order: [02134, 9:30, 3.10, 1.0, 1e3, True, 0x1F, 7], weight: 0.50}\n"
        "  order: {attribute: y, scale: 1e3, weight: 010}\n"
    )
    labels = ["02134", "9:30", "3.10", "1.0", "1e3", "True", "0x1F", "7"]
    schema = read(column(*labels), read_schema(path)).schema
    assert schema["ignore"] == ["2020"]
    assert schema["measures"] == {
        "x": {"order": [*labels[:-1], 7], "weight": 0.5},
        "order": {"attribute": "y", "scale": 1000, "weight": 10},
    }
    numbers = read('{"x": 3.1}\n{"x": 1.0}', read_schema(path), name="a.jsonl").schema
    assert numbers["measures"]["x"]["order"][:4] == ["02134", "9:30", 3.1, 1]
    write_schema(path, schema | {"units": {"y": "1e3"}})
    assert read_schema(path) == schema | {"units": {"y": "1e3"}}


@pytest.mark.parametrize("stored", [12, 2.5])
def test_a_workbook_s_text_that_reads_both_ways_is_asked_about(read, stored):
    rows = [["x", "y"], ["59.222", 1.234], [stored, 2.5]]
    with pytest.raises(InvalidArgument, match=r"row 2: x is .59\.222.* --decimal"):
        read(rows)
    assert read(rows, decimal=",").columns == {"x": [59222, stored], "y": [1.234, 2.5]}
    assert read(rows, decimal=".").columns["x"] == [59.222, stored]
    assert read([*rows, ["1.5", 0]]).columns["x"] == [59.222, stored, 1.5]


def test_parquet_keeps_a_float32_s_digits_and_a_dictionary_s_order(read):
    sizes = pd.Categorical(["L", "S", None], ["S", "M", "L"], ordered=True)
    frame = pd.DataFrame({"price": pd.array([19.99, 0.1, None], "Float32"), "size": sizes})
    found = read(pa.table(frame.assign(kind=sizes.as_unordered())))
    assert found.columns["price"] == [19.99, 0.1, None]
    assert found.schema["measures"] == {"size": {"kind": "ordinal", "order": ["S", "M", "L"]}}


@pytest.mark.parametrize(
    ("cells", "values", "unit"),
    [
        (["4GB", "16gb", "NA", "4GB"], [4, 16, None, 4], "GB"),
        (["1.37 kg", "2 kg", "0"], [1.37, 2, 0], "kg"),
        (["1,37 kg", "2,5kg"], [1.37, 2.5], "kg"),
        (["74 bhp", "null bhp", "bhp", "88.5 bhp"], [74, None, None, 88.5], "bhp"),
        (["512GB", "1TB", "256GB"], [512, 1000, 256], "GB"),
        (["1.2 kg", "310 g", "3 kg"], [1.2, 0.31, 3], "kg"),
        (["1 room", "3 rooms", "4 rooms"], [1, 3, 4], "rooms"),
        (["90 mg/dL", "110 mg/dL"], [90, 110], "mg/dL"),
        (["-5 °C", "12°C"], [-5, 12], "°C"),
        (["$12", "$1,200.50"], [12, 1200.5], "$"),
    ],
)
@pytest.mark.parametrize("times", [1, LARGE_ROWS])
def test_numbers_with_one_unit_are_numbers(read, cells, values, unit, times):
    found = read(column(*cells * times))
    assert (found.columns["x"], found.schema["units"]) == (values * times, {"x": unit})


@pytest.mark.parametrize(
    "cells",
    [
        ["10A", "3B"],
        ["10A", "16A"],
        ["4G", "5G"],
        ["1980s", "1990s"],
        ["4th", "5th"],
        ["3 PM"],
        ["007 kg"],
    ],
)
def test_codes_are_no_amounts(read, cells):
    found = read(column(*cells))
    assert found.columns["x"] == cells and "units" not in found.schema


def test_a_declared_unit_takes_bare_numbers_and_refuses_other_units(read):
    schema = {"units": {"x": "kg"}}
    assert read(column("2", "500 g"), schema).columns["x"] == [2, 0.5]
    assert read('{"x": 2}\n{"x": "500 g"}', schema, name="a.jsonl").columns["x"] == [2, 0.5]
    with pytest.raises(InvalidArgument, match='line 3: x is "5 km", but the column is in "kg"'):
        read(column("2", "5 km"), schema)
    assert read(column("4GB"), {"attributes": {"x": "category"}}).columns["x"] == ["4GB"]


@pytest.mark.parametrize("row", [["", "kg", "km/h"], ["-", "[kg]", "(km/h)"]])
def test_a_row_of_units_is_no_case(read, row):
    rows = [["car", "mass", "speed"], row, ["a", 900, 150], ["b", 1200, 180]]
    for found in (read(rows), read("\n".join(",".join(map(str, each)) for each in rows))):
        assert found.columns == {"car": ["a", "b"], "mass": [900, 1200], "speed": [150, 180]}
        assert found.schema["units"] == {"mass": "kg", "speed": "km/h"} and "units" in found.notes


def test_text_that_begins_with_a_date_is_text(read):
    cells = ["14/Feb/23 6:15 PM;user;a.png", "2020-01-02 10:00 called back", "3 Apr 2020 9:00 call"]
    assert read(column(*cells)).columns["x"] == cells


def test_columns_of_one_name_are_joined(read):
    said = ["It fails on every start.", "We could not see that."]
    found = read(f"key,tag,note,tag,note\na,x,{said[0]},y,{said[1]}\nb,,,z,\nc,,,,\n")
    assert found.columns["tag"] == [["x", "y"], ["z"], None]
    assert found.columns["note"] == ["\n".join(said), None, None]
    assert "joined as a set" in found.notes and "joined as text" in found.notes


@pytest.mark.parametrize("above", ["", "#Trips\n#id, kind, price\n\n", "ID;Kind;Price\n"])
def test_the_names_can_be_given(read, above):
    found = read(f"{above}t1;Beach;900\nt2;City;450\n", columns="id, kind,price")
    assert found.columns == {"id": ["t1", "t2"], "kind": ["Beach", "City"], "price": [900, 450]}
    with pytest.raises(InvalidArgument, match="3 cells, but 2 names"):
        read(f"{above}t1;Beach;900\n", columns="id,kind")


@pytest.mark.parametrize("name", ["a.arff", "a.txt"])
def test_arff_is_typed_by_its_header(read, name):
    found = read(
        "% loans\n@RELATION loans\n@attribute 'the grade' {1, 2, 'no, none'}\n"
        "@attribute amount REAL\n@attribute said string\n@attribute due date yyyy-MM-dd\n@data\n"
        "2,1.500,12,2020-01-31\n'no, none', ?, \"it's\", ? % a remark\n{2 'a \\' b'}\n",
        name=name,
    )
    assert found.columns == {
        "the grade": ["2", "no, none", "1"],
        "amount": [1.5, None, 0],
        "said": ["12", "it's", "a ' b"],
        "due": [date(2020, 1, 31), None, None],
    }
    assert found.schema["attributes"]["the grade"] == "category"


def test_stray_cells_can_be_called_missing(read):
    text, missing = (
        "id,x,town\n-1,-1,-1\n2,On request,Ulm\n3,\uff19\uff15,#REF!\n4,-1.0,A\n5,#DIV/0!,B\n",
        ("-1", "on request"),
    )
    assert read(text, missing=missing).columns == {
        "id": ["-1", "2", "3", "4", "5"],
        "x": [None, None, 95, None, None],
        "town": [None, "Ulm", None, "A", "B"],
    }
    assert read('{"x": -1}\n{"x": 2}', name="a.jsonl", missing=missing).columns == {"x": [None, 2]}


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
def test_a_missing_value_can_be_named_for_one_column(read, name):
    frame = pd.DataFrame({"Net price": [5, "ask", 0], "a=b": ["ask", "x=y", "<=5"], "n": [0, 1, 2]})
    text = (
        frame.to_csv(index=False) if "csv" in name else frame.to_json(orient="records", lines=True)
    )
    with pytest.raises(InvalidArgument, match="--missing 'Net price=ask'"):
        read(text, name=name)
    found = read(text, name=name, missing=("net_price=ask", "Net price=0", "a=b=x=y", "<=5"))
    assert found.columns == {
        "Net price": [5, None, None],
        "a=b": ["ask", None, None],
        "n": [0, 1, 2],
    }
    assert not found.notes
    slip = read(text, name=name, missing=("ask", "Net prize=0"))
    assert 'no column "Net prize"' in slip.notes and 'Did you mean "Net price"?' in slip.notes


def test_a_missing_value_for_one_column_on_the_command_line(command, client, name, tmp_path):
    (tmp_path / "a.csv").write_text("price,tag,tag,note\n5,ask,none,ask\nask,b,c,none\n7,b,c,x\n")
    command(f"import a.csv --name {name} --missing price=ask --missing tag=none")
    stored = [(case["price"], case["tag"], case["note"]) for case in client[name].get([1, 2])]
    assert stored == [(5, ["ask"], "ask"), (None, ["b", "c"], "none")]


@pytest.mark.parametrize("ids", [range(4), range(50, 10, -10), range(BATCH_ROWS + 2)])
def test_an_index_that_pandas_keeps_in_the_metadata_is_a_column(read, ids):
    frame = pd.DataFrame({"size": list(ids)}, pd.RangeIndex(ids, name="id"))
    assert read(frame.to_parquet()).columns == {"id": list(ids), "size": list(ids)}
    assert list(read(frame.rename_axis(None).to_parquet()).columns) == ["size"]
    assert list(read(pa.table(frame).slice(1)).columns) == ["size"]


def excel_with_percentages(rates, number_format="0%"):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active.title, sheet = "empty", book.create_sheet("rates")
    sheet.append([])
    sheet.append([None, "id", "rate", "share"])
    for number, rate in enumerate(rates, 1):
        sheet.append([None, number, rate, 0.5])
        sheet.cell(number + 2, 3).number_format = number_format
    book.save(file)
    return file.getvalue()


@pytest.mark.parametrize(
    ("number_format", "stored"),
    [
        ("0%", [0.27, 0.07, 1, -0.01234, None]),
        ("0.00%", [0.27, 0.07, 1, -0.01234, None]),
        ("0.0\\ %;[Red]-0.0\\ %", [0.27, 0.07, 1, -0.01234, None]),
        ('0"%"', [27, 7, 100, -1.234, None]),
    ],
)
@pytest.mark.parametrize("decimal", [None, ","])
def test_a_workbook_s_percentages_are_read_as_shown(read, number_format, stored, decimal):
    found = read(excel_with_percentages(stored, number_format), decimal=decimal)
    assert found.columns["rate"] == [27, 7, 100, -1.234, None]
    assert found.columns["share"] == [0.5] * 5 and found.schema["units"] == {"rate": "%"}


def test_a_postcode_that_a_workbook_pads_with_zeros_keeps_them(read):
    found = read(excel_with_percentages([2134, 98101], "00000"))
    assert found.columns["rate"] == ["02134", "98101"]


def test_an_open_document_s_percentages_are_read_as_shown(read):
    def row(*cells, repeats=1):
        element = TableRow(numberrowsrepeated=repeats)
        for each in cells:
            element.addElement(TableCell(**each))
        return element

    book, sheet, file = OpenDocumentSpreadsheet(), Table(name="rates"), io.BytesIO()
    rate = {"valuetype": "percentage", "value": 0.27, "numbercolumnsrepeated": 2}
    sheet.addElement(row({}, repeats=2))
    sheet.addElement(row({}, *({"valuetype": "string", "stringvalue": name} for name in "abc")))
    sheet.addElement(row({}, rate, {"valuetype": "float", "value": 0.27}, repeats=2))
    book.spreadsheet.addElement(sheet)
    book.write(file)
    assert read(file.getvalue()).columns == {"a": [27, 27], "b": [27, 27], "c": [0.27, 0.27]}


@pytest.mark.parametrize("files", [["a.csv", "a.xlsx"], ["a.xlsx", "a.csv"]])
def test_percentages_agree_between_a_csv_file_and_a_workbook(
    command, client, name, tmp_path, files
):
    (tmp_path / "a.csv").write_text("id,rate,share\n1,27%,0.5\n2,7%,0.5\n")
    (tmp_path / "a.xlsx").write_bytes(excel_with_percentages([0.27, 0.07]))
    for file in files:
        command(f"import {file} --name {name}")
        assert [case["rate"] for case in client[name].scan()] == [27, 7]
        assert client[name].schema()["units"] == {"rate": "%"}


def test_percentages_are_refused_where_they_could_be_off_by_a_hundred_times(read):
    stored = for_more_cases({"attributes": {"rate": "number"}}, "id")
    for content in (excel_with_percentages([0.27]), "id,rate\n1,27%\n"):
        with pytest.raises(InvalidArgument, match=r"27% could be 27 or 0\.27"):
            read(content, stored)
    with pytest.raises(InvalidArgument, match=r'rate is "0\.4", but other cells have %'):
        read("id,rate\n1,27%\n2,0.4\n", {"units": {"rate": "%"}})
    mixed = read("id,rate\n1,27%\n2,40\n3,0\n", {"units": {"rate": "%"}})
    assert mixed.columns["rate"] == [27, 40, 0]
    binary = Path(__file__).with_name("percentages.xls").read_bytes()
    with pytest.raises(InvalidArgument, match=r"rate is in %.* Save it as \.xlsx"):
        read(binary, {"units": {"rate": "%"}})


def test_rows_whose_id_repeats_can_be_numbered(read):
    with pytest.raises(InvalidArgument, match="--number-rows"):
        read("id,row\n7,a\n7,b\n")
    found = read("id,row\n7,a\n7,b\n", number_rows=True)
    assert found.columns == {"row_2": [1, 2], "id": [7, 7], "row": ["a", "b"]}
    assert found.schema["id"] == "row_2"


def test_a_set_s_separator_can_be_named(read):
    text, schema = column("de!en", "fr"), {"attributes": {"x": "set"}}
    assert "--separator '!'" in read(text, schema).notes
    assert read(text, schema, separator="!").columns["x"] == [["de", "en"], ["fr"]]


def test_a_spreadsheet_s_days_are_dates_if_they_are_declared_so(read):
    text = column(43831, 43832.5, name="sale_date")
    assert "43831 is 2020-01-01. If so, set sale_date: datetime" in read(text).notes
    found = read(text, {"attributes": {"sale_date": "datetime"}})
    assert found.columns["sale_date"] == [date(2020, 1, 1), datetime(2020, 1, 2, 12)]


@pytest.mark.parametrize(
    ("content", "note"),
    [
        (column("Bonn", "BONN"), "x: {kind: equal, ignore_case: true}"),
        (column("New York", "New  York"), "Spell them alike."),
        (column(-1, 10, 45), "--missing x=-1"),
        (column(31, 9999, 58), "--missing x=9999"),
        (column(-999, -4, 12), "--missing x=-999"),
        (column("512GB", "1TB", "2GB"), "1 TB as 1000 GB"),
        (column("23 kmpl", "26 km/kg"), "units do not convert"),
        (column("2 kg", "3 kg", "heavy"), "--missing x=heavy"),
        (column("3 crates", "1 crate", "2 crates"), "x: crates under units"),
        (column("2 kg", "3 kg", "500"), "x: kg under units"),
        (column("a;b", "a", "c"), "x: set under attributes"),
        (column("Köln").encode("cp1252"), '"Köln". If that is wrong, name the encoding'),
        (
            column("Köln").encode("cp1252"),
            '"Köln". If that is wrong, name the encoding, as in --enc',
        ),
    ],
)
def test_a_doubt_names_its_remedy(read, content, note):
    assert note in read(content).notes


@pytest.mark.parametrize(
    "cells", [[-1, 0, 1], [-1, -5, 20], [9999, 9500, 8000], [43831, 45000], ["12 Oak St", "Köln"]]
)
def test_ordinary_values_raise_no_doubt(read, cells):
    assert not read(column(*cells)).notes


@pytest.mark.parametrize("delimiter", ";\t")
def test_an_inch_mark_before_a_comma_splits_nothing(read, delimiter):
    found = read('id;name, colour\n1;TV 55", black\n2;TV 65", grey\n'.replace(";", delimiter))
    assert found.columns["name, colour"] == ['TV 55", black', 'TV 65", grey']


@pytest.mark.parametrize(
    "cells",
    [
        ["100 Mb", "8 MB"],
        ["9 MBps", "9 Mbps"],
        ["5 mS", "3 ms"],
        ["3 May", "14 May"],
        ["$1.5m", "$2m"],
        ["12 Broadway", "340 Broadway", "7 Broadway"],
        ["12 Bath", "14 Bath"],
        ["2 million", "3 million"],
    ],
)
def test_what_only_looks_like_one_unit_stays_as_it_is(read, cells):
    assert read(column(*cells)).columns["x"] == cells


def test_letter_case_tells_milli_from_mega(read):
    assert read(column("2 Pa", "3 Pa", "1 mPa", "1 MPa")).columns["x"] == [2, 3, 0.001, 1e6]


def test_any_word_is_a_unit_if_the_schema_says_so(read):
    assert read(column("1 crate", "3 crates"), {"units": {"x": "crates"}}).columns["x"] == [1, 3]
    with pytest.raises(InvalidArgument, match='x is "2 million", but the column holds numbers'):
        read(column("2 million"), {"attributes": {"x": "number"}})


def test_a_column_in_one_currency_takes_no_other(read):
    assert read(column("9 €", "8"), {"units": {"x": "EUR"}}).columns["x"] == [9, 8]
    for unit in ("$", "kg"):
        with pytest.raises(InvalidArgument, match='x is "9 €", but the column is in'):
            read(column("9 €"), {"units": {"x": unit}})


def test_a_first_row_of_amounts_is_no_header(read):
    with pytest.raises(InvalidArgument, match='"8GB" looks like a value'):
        read("Dell,8GB\nHP,1TB\n")
    assert list(read("name,100m\nAda,10.5 s\n").columns) == ["name", "100m"]


def test_a_logger_s_units_are_no_case_and_stray_words_are_no_units(read):
    found = read("time,lat,temp\nUTC,degrees_north,degree_C\n2020-01-01T00:00Z,1.5,2.5\n")
    assert found.schema["units"] == {"lat": "degrees_north", "temp": "degree_C"}
    with pytest.raises(InvalidArgument, match='score is "absent"'):
        read("score,age\nabsent,unknown\n1,2\n3,4\n5,6\n")


@pytest.mark.parametrize(
    ("declared", "text", "value"),
    [
        ("MM.dd.yyyy", "01.02.2020", date(2020, 1, 2)),
        ("yy-MM-dd", "20-02-13", date(2020, 2, 13)),
        ("yyyyMMdd", "20200213", date(2020, 2, 13)),
        ("dd/MM/yyyy'T'HH:mm", "01/02/2020T18:30", datetime(2020, 2, 1, 18, 30)),
    ],
)
def test_arff_dates_are_read_as_the_header_says(read, declared, text, value):
    arff = f'@relation r\n@attribute d date "{declared}"\n@attribute x real\n@data\n{text},1\n?,2'
    assert read(arff, name="a.arff").columns["d"] == [value, None]


def test_a_parquet_column_of_amounts_is_inspected_and_imported(command, client, name, tmp_path):
    pyarrow.parquet.write_table(pa.table({"ram": ["8GB", "16GB", None]}), tmp_path / "a.parquet")
    assert "8 to 16" in command("inspect a.parquet").out
    command(f"import a.parquet --name {name}")
    assert [case["ram"] for case in client[name].scan()] == [8, 16, None]


EDT = timezone(timedelta(hours=-4))


@pytest.mark.parametrize(
    ("name", "cells", "values", "note"),
    [
        ("x", ["t", "f", "\\N"], [True, False, None], ""),
        ("x", ["WAHR", "FALSCH"], [True, False], ""),
        ("x", ["m", "f", "\\N"], ["m", "f", None], ""),
        ("x", ['{a,"b c",NULL}', "{d}", "{}"], [["a", "b c"], ["d"], []], ""),
        ("x", ["['a', \"b's\"]", "[]"], [["a", "b's"], []], ""),
        ("x", ["{3F25-04E0}", "{9A0C-0305}"], ["{3F25-04E0}", "{9A0C-0305}"], ""),
        ("x", [*"12412412", "1B"], [*"12412412", "1B"], 'cells such as "1B"'),
        ("Fix Version", ["3.10", "3.1"], ["3.10", "3.1"], ""),
        ("x", ["1,200 sq. ft.", "900.5 sq ft"], [1200, 900.5], ""),
        ("beds", ["1", "2", "Studio", "3"], [1, 2, 0, 3], '"Studio", which is read as 0'),
        ("beds", ["1", "Studio", "Studio", "3"], [1, 0, 0, 3], "which is read as 0"),
        ("room type", ["Studio", "Studio"], ["Studio", "Studio"], ""),
        ("x", ["2 bds"] * 10 + ["Loft"], [2] * 10 + [None], '"Loft" as missing'),
        ("x", ["5m", "30m", "1h"], [5, 30, 60], "1 h as 60 min"),
        ("x", ["5m", "30m"], ["5m", "30m"], "metres, minutes or millions"),
        ("height", ["5m", "30m"], [5, 30], ""),
        ("x", ["1 day 02:00:00", "-1 days +23:00:00", "PT1M"], [93_600, -3600, 60], ""),
        ("x", ["12 Broadway", "7 Broadway"], ["12 Broadway", "7 Broadway"], ""),
        ("x", ["12 Main", "7 Oak", "9 Elm"], ["12 Main", "7 Oak", "9 Elm"], ""),
        ("x", ["a", "NA", "b"], ["a", "NA", "b"], "--missing x=NA"),
        ("x", ["Mon May 02 00:00:00 EDT 2022"], [datetime(2022, 5, 2, tzinfo=EDT)], ""),
        (
            "x",
            ["Mon May 02 2022 00:00:00 GMT-0400 (Eastern Daylight Time)"],
            [datetime(2022, 5, 2, tzinfo=EDT)],
            "",
        ),
        ("x", ["15. März 2023", "15-mars-23", "15 de marzo de 2023"], [date(2023, 3, 15)] * 3, ""),
        ("x", ["12/31/55", "12/31/49"], [date(1955, 12, 31), date(2049, 12, 31)], ""),
        ("expires", ["12/31/55"], [date(2055, 12, 31)], ""),
        ("x", [0, 870, 900, 940, 1100, 1150], [0, 870, 900, 940, 1100, 1150], "--missing x=0"),
        ("x", ["CHF 300.-", "CHF 1'200.\u2013", "CHF -4.50"], [300, 1200, -4.5], ""),
        ("x", ["300,- €", "1.200,-- €", "-   €", "4,50 €"], [300, 1200, 0, 4.5], ""),
        ("x", [" $1,200.00 ", " $-   ", " $  (3.00)", "-"], [1200, 0, -3, None], ""),
        ("x", ["1.200.-", "1.300.-"], ["1.200.-", "1.300.-"], ""),
        ("x", ["+ 12,50", "- 3,00", "4,00-"], [12.5, -3, -4], ""),
        ("x", ["+33 612 345 678", "+33 612 345 679"], ["+33 612 345 678", "+33 612 345 679"], ""),
        ("x", ["10.100.200.123"], ["10.100.200.123"], ""),
        ("x", ['="01234"', '=""', "=A1"], ["01234", None, "=A1"], ""),
        ("x", ["2024-03-12", "0000-00-00"], [date(2024, 3, 12), None], ""),
        ("firmware", ["10.12.14", "10.11.13"], ["10.12.14", "10.11.13"], ""),
        ("Sort Code", ["20-11-12", "30-10-09"], ["20-11-12", "30-10-09"], ""),
        ("version date", ["31.12.14"], [date(2014, 12, 31)], "with the year last"),
        ("sold", [20240312, 20231231], [20240312, 20231231], "20231231 is 2023-12-31"),
        ("created", [1710258300], [1710258300], "1710258300 is 2024-03-12 15:45"),
        ("x", [0, 50, 100, 150, 200, 250], [0, 50, 100, 150, 200, 250], ""),
    ],
    ids=str,
)
def test_what_programs_and_people_write_is_read_as_they_meant_it(read, name, cells, values, note):
    found = read(column(*cells, name=name))
    assert found.columns[name] == values
    assert note in found.notes if note else not found.notes


def test_one_error_names_all_the_odd_cells(read):
    odd = {3: "x,1 May 2020", 5: "12.ooo,1 May 2020", 7: "7,soon"}
    rows = [odd.get(number, "1,1 May 2020") for number in range(20)]
    with pytest.raises(InvalidArgument) as error:
        read("\n".join(["size,{day}", *rows]))
    first, second = str(error.value).splitlines()
    assert 'line 5: size is "x"' in first and '"12.ooo" (line 7)' in first
    assert 'line 9: {day} is "soon"' in second and "--missing '{day}=soon'" in second


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp932", ["東京都港区", "中古マンション", "大阪市北区の新築戸建て"]),
        ("gb18030", ["北京市朝阳区", "二手房的价格", "上海市浦东新区的新房"]),
        ("cp949", ["서울특별시 강남구", "아파트 매매 가격", "부산광역시 해운대구"]),
    ],
)
def test_east_asian_encodings_are_detected(read, encoding, words):
    found = read(column(*words).encode(encoding))
    assert found.columns["x"] == words and "not Unicode" in found.notes


@pytest.mark.parametrize("index", [(0, 1, 4, 9), (9, 4, 0, 1), (0, 1, 2, 0)])
def test_the_index_of_a_filtered_data_frame_is_left_out(read, index):
    found = read(pd.DataFrame({"id": [*"abcd"], "x": 1}, index).to_csv())
    assert found.columns == {"id": [*"abcd"], "x": [1] * 4}


def test_ids_that_pandas_wrote_as_floats_are_whole(read):
    assert read("id,x\n1.0,a\n,b\n20.0,c\n").columns["id"] == ["1", None, "20"]
    assert read("id,x\n1.0,a\n1.1,b\n").columns["id"] == ["1.0", "1.1"]


def test_a_name_that_starts_like_an_operator_is_renamed(read):
    found = read("$city,$/sqft\nBonn,5\n")
    assert list(found.columns) == ["city", "$/sqft"] and '"$city"' in found.notes


@pytest.mark.parametrize("padding", ["", ",,"])
def test_a_report_s_disclaimer_and_closing_lines_are_no_cases(read, padding):
    above = f"Some of the listings are not included in this download{padding}"
    below = [f"{line}{padding}" for line in ("", "Deals", "Do not pass this on", "Acme")]
    found = read("\n".join(["a,b,c", above, "x,1,2", "y,3,4", *below]))
    assert found.columns == {"a": ["x", "y"], "b": [1, 3], "c": [2, 4]}
    assert "line 2" in found.notes and "line 6" in found.notes


def test_a_workbook_s_texts_share_a_decimal_mark_that_its_numbers_do_not(read):
    found = read([["area", "price", "rate"], ["77,5", "215.000", 1.234], [54.25, "99.500", 2]])
    assert found.columns == {"area": [77.5, 54.25], "price": [215_000, 99_500], "rate": [1.234, 2]}


@pytest.mark.parametrize("name", ["a.xlsx", "a.ods"])
def test_a_merged_cell_is_the_value_of_each_of_its_rows(read, tmp_path, name):
    frame = pd.DataFrame({"town": ["Bonn", "Bonn", "Ulm"], "street": [*"abc"], "x": [1, 2, 3]})
    frame.set_index(["town", "street"]).to_excel(tmp_path / name)
    found = read((tmp_path / name).read_bytes(), name=name)
    assert found.columns == frame.to_dict("list") and "merged" in found.notes


def test_a_formula_without_its_result_is_refused(read):
    with pytest.raises(InvalidArgument, match="cell B2 has a formula"):
        read([["x", "double"], [1, "=A2*2"]])


@pytest.mark.parametrize(
    "cell",
    [
        "Mar 2, 2024, 3:45\u202fPM",
        "Mar  2 2024  3:45PM",
        "02-MAR-24 03.45.00.000000 PM",
        "02MAR2024:15:45:00",
        "Samstag, 2. März 2024 15:45 Uhr",
        "samedi 2 mars 2024 15:45",
        "2024年3月2日 15:45",
    ],
)
def test_times_as_databases_and_spreadsheets_write_them(read, cell):
    assert read(column(cell)).columns["x"] == [datetime(2024, 3, 2, 15, 45)]


def test_a_date_in_one_number_is_read_if_it_is_declared(read):
    declared = {"attributes": {"x": "datetime"}}
    moment = datetime(2024, 3, 12, 15, 45, tzinfo=UTC)
    found = read(column(20240312, 1710258300), declared)
    assert found.columns["x"] == [date(2024, 3, 12), moment]
    assert read('{"x": 1710258300000}', declared, "a.jsonl").columns["x"] == [moment]


@pytest.mark.parametrize("delimiter", ",\t")
def test_a_point_is_not_assumed_beside_dotted_dates(read, delimiter):
    text = "price day\n215.000 13.03.2024\n950 14.03.2024\n".replace(" ", delimiter)
    with pytest.raises(InvalidArgument, match="215000 with a decimal comma"):
        read(text)
    assert read(text.replace("950", "9.5")).columns["price"] == [215, 9.5]


@pytest.mark.parametrize(
    "text",
    [
        " id | name | n \n----+------+---\n  1 | Ann  | 3\n  2 | Bob  | 4\n(2 rows)\n\n",
        "id,name,n\n--,----,-\n1,Ann,3\n2,Bob,4\n\n(2 rows affected)\n",
        "| id | name | n |\n|---|---|--:|\n| 1 | Ann | 3 |\n| 2 | Bob | 4 |\n",
        '"name"\t"n"\n"1"\t"Ann"\t3\n"5"\t"Bob"\t4\n',
    ],
    ids=["psql", "sqlcmd", "markdown", "write.table"],
)
def test_a_table_as_a_program_prints_it(read, text):
    found = read(text).columns
    assert [*found] == ["id", "name", "n"]
    assert (found["name"], found["n"]) == (["Ann", "Bob"], [3, 4])


def test_a_header_that_lacks_its_last_name_shifts_no_column(read):
    with pytest.raises(InvalidArgument, match="the number of cells is 3"):
        read("key\tname\n1\tAnn\t3\n5\tBob\t4\n")


@pytest.mark.parametrize("is_padded", [False, True])
def test_a_bank_s_preamble_of_uneven_rows_is_left_out(read, is_padded):
    above = ["Bank;Nord", "Zeitraum;März", "Saldo;12,50;EUR", "", "Alle Umsätze", ""]
    above = [row + ";" * (5 - row.count(";")) * is_padded for row in above]
    found = read("\n".join([*above, "Tag;Wer;Was;Art;Ort;Betrag", *["1.3.2024;a;b;c;d;-1,50"] * 6]))
    assert found.columns["Betrag"] == [-1.5] * 6
