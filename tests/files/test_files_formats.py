"""One table, saved in every way, reads the same."""

import gzip
import io
import json
import zipfile
from datetime import date
from unicodedata import normalize

import openpyxl
import pandas as pd
import pytest
import yaml

from likewise_server.errors import InvalidArgument
from likewise_server.files.reading import read_table
from likewise_server.files.settings import Settings

CASES = [
    {"id": "001", "city": "Köln", "price": 1200.5, "doors": 4, "new": True, "on": date(2020, 4, 3)},
    {"id": "002", "city": "NA", "price": 900.0, "doors": 2, "new": False, "on": date(2021, 5, 13)},
]
CSV = (
    "id,city,price,doors,new,on\n001,Köln,1200.5,4,true,2020-04-03\n002,NA,900,2,false,2021-05-13\n"
)
LINES = "".join(json.dumps(case, default=str) + "\n" for case in CASES)
LIST = json.dumps(CASES, default=str, indent=2)
GERMAN = (
    "id;city;price;doors;new;on\n001;Köln;1.200,50 €;4;YES;03.04.2020\n"
    "002;NA;900,00 €;2;No;13.05.2021\n"
)


def saved(write, **options):
    file = io.BytesIO()
    getattr(pd.DataFrame(CASES), write)(file, **options)
    return file.getvalue()


def workbook(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


ROWS = [list(CASES[0]), *(list(case.values()) for case in CASES)]
FILES = {
    "clean.csv": CSV,
    "tabs.tsv": CSV.replace(",", "\t"),
    "bars.txt": CSV.replace(",", "|"),
    "german.csv": GERMAN.encode("cp1252"),
    "sep line.csv": "sep=:\r\n" + CSV.replace(",", ":"),
    "mark.csv": CSV.encode("utf-8-sig"),
    "utf-16.csv": CSV.encode("utf-16"),
    "utf-16 with no mark.csv": CSV.encode("utf-16-be"),
    "decomposed.csv": normalize("NFD", CSV),
    "crlf.csv": CSV.replace("\n", "\r\n").rstrip(),
    "cr.csv": CSV.replace("\n", "\r"),
    "title.csv": "Cars, used\nExported:,2021-06-01\n\n" + CSV,
    "padded title.csv": "Cars,,,,,\n,,,,,\n" + CSV,
    "comment.csv": "# a, b, c, d, e, f\n" + CSV,
    "empty rows.csv": "\n" + CSV.replace("\n", "\n,,,,,\n  \n"),
    "empty columns.csv": "," + CSV.replace(",", ",,").replace("\n", ",\n,"),
    "spaces.csv": CSV.replace(",", " , ").replace("Köln", '"Köln"'),
    "total.csv": CSV + "Total,,2100.5,6,,\n",
    "remark.csv": CSV + "\nSource: our shop\n",
    "index.csv": saved("to_csv"),
    "packed.csv.gz": gzip.compress(CSV.encode()),
    "lines.jsonl": LINES,
    "quoted.jsonl": LINES.replace("1200.5", '"1200.5"').replace("900.0", '"900"'),
    "spaces.jsonl": LINES.replace('"NA"', '" NA "').replace('"city"', '"city "'),
    "lines.jsonl.gz": gzip.compress(LINES.encode()),
    "list.json": LIST,
    "list with no suffix": LIST,
    "wrapped.json": f'{{"cars": {LIST}}}',
    "by id.json": json.dumps({case["id"]: case for case in CASES}, default=str),
    "columns.json": json.dumps(pd.DataFrame(CASES).to_dict("list"), default=str),
    "list.yaml": yaml.safe_dump(CASES, sort_keys=False).replace("'", ""),
    "documents.yml": yaml.safe_dump_all(CASES, sort_keys=False),
    "book.xlsx": saved("to_excel", index=False),
    "book.ods": saved("to_excel", index=False, engine="odf"),
    "margins.xlsx": workbook(
        about=[["Read me"]], cars=[["Cars"], [], *([None, *row] for row in ROWS)]
    ),
    "table.parquet": saved("to_parquet"),
}


@pytest.fixture
def read(tmp_path):
    def read(name, content, schema=None, **settings):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return [row for _, row in read_table(path, schema, settings=Settings(**settings)).rows()]

    return read


@pytest.mark.parametrize("name", FILES)
def test_every_way_of_saving_gives_the_same_cases(read, name):
    assert repr(read(name, FILES[name])) == repr(CASES)


@pytest.mark.parametrize("name", ["packed.csv.gz", "book.xlsx", "book.ods", "table.parquet"])
def test_a_cut_off_archive_is_refused(read, name):
    with pytest.raises(InvalidArgument, match="cut off"):
        read(name, FILES[name][:-30])


def test_several_tables_need_a_choice_of_sheet(read):
    book = workbook(old=[["x", "y"], [1, 2]], Cars=ROWS)
    with pytest.raises(InvalidArgument, match=r'"old", "Cars". Choose one with --sheet'):
        read("a.xlsx", book)
    with pytest.raises(InvalidArgument, match='no sheet "vans"'):
        read("a.xlsx", book, sheet="vans")
    assert read("a.xlsx", book, sheet="cars") == read("a.xlsx", book, sheet="3") == CASES


def test_a_fault_in_a_workbook_names_the_row_of_the_sheet(read):
    with pytest.raises(InvalidArgument, match='row 5: x is "3o"'):
        read("a.xlsx", workbook(a=[[], ["x"], [1], [2], ["3o"]]))


def test_nested_records_get_dotted_names_but_places_graphs_and_typed_values_stay(read):
    whole = {"at": {"lat": 1, "lon": 2}, "bonds": {"nodes": {"1": "C"}}, "raw": {"a": 1}}
    cases = [{"engine": {"fuel": {"kind": "gas"}}} | whole, {"engine": None, "raw": {}}]
    expected = [{"engine.fuel.kind": "gas"} | whole, {"raw": {}}]
    schema = {"attributes": {"raw": "json"}}
    assert read("a.json", json.dumps(cases), schema) == expected
    assert read("a.yaml", yaml.safe_dump(cases), schema) == expected


def test_yaml_keeps_norway_codes_and_times_as_they_are(read):
    text = "- &a {land: NO, zip: 010, lap: 1:30}\n- {<<: *a, land: SE}\n"
    assert read("a.yaml", text) == [
        {"land": land, "zip": "010", "lap": "1:30"} for land in ("NO", "SE")
    ]


def test_a_case_named_total_is_kept(read):
    assert len(read("a.csv", "firm,land,x\nShell,UK,1\nTotal,FR,1\n")) == 2


@pytest.mark.parametrize(
    ("content", "note"),
    [
        ("a,b\naudi,1\nAudi,2\n", 'a has both "audi" and "Audi"'),
        ("a,b\n12 kg,1\n13 km,2\n", "a is read as categories"),
        ("a,b\nx,1\nTotal,1\ny,2\n", 'line 3 ("Total") is read as a case'),
        (FILES["total.csv"].replace("NA", "Ulm"), 'line 4 ("Total") is no case'),
        ("a,b,c\nx,1,5\ny,2,6\n,3,11\n", "line 4 holds the sums"),
        ("a,b\nx,1\nSource: our shop,\n", 'line 3 ("Source: our shop") looks like a remark'),
        ("a,b\nx,1\n# checked,\ny,2\n", 'line 3 ("# checked") looks like a remark'),
        ("a,b\nx,1204\ny,12E3\n", '"12E3", which is read as the number 12000'),
        ("a,b\nx,120\ny,130\nz,0140\n", 'not numbers, because of cells such as "0140"'),
        ("a\n1\n1\n1\n1\nfew\nmany\n", 'not numbers, because of cells such as "few"'),
        ('{"a": 1}\n{"a": 2}\n{"a": "03"}\n', 'not numbers, because of cells such as "03"'),
        ("a,b\nx,20/04/03\ny,21/05/06\n", "--date-order ymd"),
        ("audi,red\nbmw,red\n", "If line 1 is a case, add a header"),
    ],
)
def test_a_doubtful_reading_gets_a_note(tmp_path, content, note):
    (tmp_path / "a.csv").write_text(content, encoding="utf-8")
    [said] = map(str, read_table(tmp_path / "a.csv").source.notes)
    assert note in said


@pytest.mark.parametrize(
    "content", [CSV.replace("NA", "Ulm"), "a,b\n1,1.5e3\n2,2e-3\n3,4\n", "a\n20/04/99\n"]
)
def test_a_plain_reading_gets_no_note(tmp_path, content):
    (tmp_path / "a.csv").write_text(content, encoding="utf-8")
    assert read_table(tmp_path / "a.csv").source.notes == []


def test_an_error_cell_is_missing_with_a_note(tmp_path):
    (tmp_path / "a.xlsx").write_bytes(workbook(a=[["a", "x"], ["p", 1], ["q", "#DIV/0!"]]))
    table = read_table(tmp_path / "a.xlsx")
    assert [row for _, row in table.rows()] == [{"a": "p", "x": 1}, {"a": "q"}]
    [note] = map(str, table.source.notes)
    assert "#DIV/0! in 1 of its cells" in note


def expanding_zip():
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("xl/sharedStrings.xml", bytes(101_000_000))
    return file.getvalue()


EXPANDING = {
    "a.csv.gz": lambda: gzip.compress(b"1\n" * 500_000) * 1000,
    "a.xlsx": expanding_zip,
    "far.xlsx": lambda: workbook(a=[["x"], *[[]] * 5000, {"XFD": 1}]),
    "a.yaml": lambda: (
        "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
    ),
}


@pytest.mark.parametrize("name", EXPANDING)
def test_a_file_that_expands_past_the_limit_is_refused(read, name):
    with pytest.raises(InvalidArgument, match="the limit of"):
        read(name, EXPANDING[name]())
