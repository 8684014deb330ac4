"""A value means the same in a file, a DataFrame, JSON and a query, however people spell it."""

import io
import json
from datetime import date, datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import likewise
from support.web import Api

# For each column: its cells, their values, and its unit and notation.
COLUMNS = {
    "price": (["$345,660", "$900", "$1,200,000"], [345_660, 900, 1_200_000], "$", "point"),
    "odometer": (["5,000 mi.", "800 mi.", "12 mi."], [5000, 800, 12], "mi", "point"),
    "area": (["985", "1,646", "2,000"], [985, 1646, 2000], None, "point"),
    "mass": (["1.234,5 kg", "900 kg", "2.000 kg"], [1234.5, 900, 2000], "kg", "comma"),
    "ram": (["8GB", "16GB", "1TB"], [8, 16, 1000], "GB", None),
    "beds": (["Studio", "2 bds", "3 bds"], [0, 2, 3], "bds", None),
    "bedrooms": (["1", "Studio", "2"], [1, 0, 2], None, None),
    "wait": (["5m", "30m", "45m"], [5, 30, 45], "min", None),
    "spent": (["27:45:10", "0 days 00:00:30", "1h 30m"], [99_910, 30, 5400], "s", None),
    "sold": (
        ["3/12/2016", "13/02/2017", "1/1/2017"],
        [date(2016, 12, 3), date(2017, 2, 13), date(2017, 1, 1)],
        None,
        "dmy",
    ),
    "born": (
        ["12/31/55", "1/2/31", "6/7/01"],
        [date(1955, 12, 31), date(1931, 1, 2), date(2001, 6, 7)],
        None,
        "mdy",
    ),
    "seen": (
        ["20141013T000000", "30/Sep/21 17:20", "Mon May  2 10:00:00 2022"],
        [datetime(2014, 10, 13), datetime(2021, 9, 30, 17, 20), datetime(2022, 5, 2, 10)],
        None,
        None,
    ),
}
# Each row comes twice, so that there are enough values to settle the types.
FRAME = pd.DataFrame({name: cells * 2 for name, (cells, *_) in COLUMNS.items()})
UNITS = {name: unit for name, (_, _, unit, _) in COLUMNS.items() if unit}
NOTATIONS = {name: notation for name, (*_, notation) in COLUMNS.items() if notation}


def assert_holds_the_columns(cases):
    stored, schema = list(cases.scan()), cases.schema()
    for name, (_, values, *_) in COLUMNS.items():
        assert [case[name] for case in stored] == values * 2, name
    assert (schema["units"], schema["notations"]) == (UNITS, NOTATIONS)


@pytest.fixture
def houses(client, command, name):
    FRAME.to_csv("houses.csv", index=False)
    command(f"import houses.csv --name {name}")
    return client[name]


def test_a_file_a_data_frame_and_json_give_the_same_cases(houses, client, server, name):
    assert_holds_the_columns(houses)
    assert_holds_the_columns(client.create(f"{name}-frame", pd.read_csv("houses.csv")))
    client.create(f"{name}-json")
    Api(server)("POST", f"case-bases/{name}-json/cases", {"cases": FRAME.to_dict("records")})
    assert_holds_the_columns(client[f"{name}-json"])


@pytest.mark.parametrize("start", ["empty", "extensible", "unknown"])
def test_a_file_s_new_column_keeps_its_unit_and_notation(client, command, name, start):
    rows = [{"id": number, "x": number} for number in range(6)]
    if start == "unknown":
        rows = [row | dict.fromkeys(COLUMNS) for row in rows]
    cases = client.create(name, *([] if start == "empty" else [rows, {"extensible": True}]))
    FRAME.to_csv("more.csv", index_label="id")
    command(f"import more.csv --name {name}")
    assert_holds_the_columns(cases)
    assert "Nothing to import" in command(f"import more.csv --name {name}").out


def test_a_new_column_keeps_the_unit_from_a_row_of_units(client, command, name):
    cases = client.create(name, [{"id": 1, "x": 1}], {"extensible": True})
    Path("more.csv").write_text("id;mass;load\n;[kg];[crates]\n1;1,234;4\n2;2,5;5\n")
    assert '"crates", which is no known unit' in command(f"import more.csv --name {name}").err
    assert cases.schema()["units"] == {"mass": "kg"}
    assert [case["mass"] for case in cases.scan()] == [1.234, 2.5]


def test_queries_filters_and_writes_take_the_file_s_spelling(houses, command, name):
    for column, (cells, values, *_) in COLUMNS.items():
        for position, cell in enumerate(cells, 1):
            [hit] = houses.retrieve({column: cell}, k=1)
            assert (hit.id, hit.distance) == (str(position), 0), cell
            assert houses.count(where={column: cell}) == 2
        found = command(f"query {name} '{column}={cells[0]}' --where '{column}={cells[0]}' --json")
        assert len(json.loads(found.out)["hits"]) == 2
        houses.update([{"id": 6, column: cells[0]}])
        assert houses.get([6])[0][column] == values[0]
    assert houses.count(where={"wait": {"$lt": "1h"}}) == 6


def test_german_money_is_taken_as_the_file_spelt_it(client, command, name):
    Path("a.csv").write_text("id;rent\n1;1.234,5 €\n2;2.000 €\n")
    command(f"import a.csv --name {name}")
    for rent, case_id in [("1.234,5 €", "1"), ("2.000", "2"), ("2.000 EUR", "2"), ("1234.5", "1")]:
        found = command(f"query {name} 'rent={rent}' --where 'rent={rent}' --json")
        assert [hit["id"] for hit in json.loads(found.out)["hits"]] == [case_id]


def test_an_export_with_its_schema_is_read_back_under_any_notation(client, command, name):
    Path("a.csv").write_text("id;mass\n1;1,234\n2;2,5\n")
    command(f"import a.csv --name {name}")
    command(f"export {name} copy.csv --save-schema copy.yaml")
    command(f"import copy.csv --schema copy.yaml --name {name}-copy")
    assert [case["mass"] for case in client[f"{name}-copy"].scan()] == [1.234, 2.5]


def test_the_stored_notation_settles_a_later_file(houses, command, name):
    Path("later.csv").write_text("id;sold;mass\n1;3/4/2020;1.500\n")
    command(f"import later.csv --name {name}")
    [case] = houses.get([1])
    assert (case["sold"], case["mass"]) == (date(2020, 4, 3), 1500)
    Path("later.csv").write_text("id,mass\n1,1.500\n")
    assert "--decimal" in command(f"import later.csv --name {name}", 1).err


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ({"mass": "1,500 kg"}, "1500 with a decimal point and 1.5 with a decimal comma"),
        ({"size": "2,3"}, "a decimal comma only if"),
        ({"size": "3 kg"}, "which takes numbers"),
        ({"day": "3/4/2020"}, "the day or the month may come first"),
    ],
)
def test_a_text_with_two_readings_is_refused_without_a_notation(client, name, query, cause):
    cases = client.create(name, [{"mass": "2 kg", "size": 1, "day": date(2020, 1, 1)}])
    with pytest.raises(likewise.InvalidArgument, match=cause):
        cases.retrieve(query)


@pytest.mark.parametrize(
    "texts",
    [
        ["10115", "80331"],
        ["3.10", "3.1"],
        ["yes", "no"],
        ["3/4/2020", "5/6/2020"],
        ["13/4/2020", "4/13/2020"],
        ["1.234 €", "2.500 €"],
        ["1,5 kg", "2.5 kg"],
        ["$5", "5 €"],
        ["2 TB", "512"],
        ["5m", "30m"],
        ["9:30", "10:15"],
    ],
    ids=str,
)
def test_texts_stay_as_they_are_unless_one_reading_is_certain(client, name, texts):
    assert [case["x"] for case in client.create(name, {"x": texts}).scan()] == texts


def test_a_stated_notation_settles_what_the_texts_leave_open(client, name):
    cases = client.create(name, {"x": ["3/4/2020"]}, {"notations": {"x": "mdy"}})
    assert cases.get([1])[0]["x"] == date(2020, 3, 4)


def test_a_no_break_space_equals_a_plain_one(client, name):
    cases = client.create(name, {"town": ["New\xa0York", "Ulm", "Ulm"]})
    [hit] = cases.retrieve({"town": "New York"}, where={"town": "New York"})
    assert (hit.distance, hit.case["town"]) == (0, "New\xa0York")


def test_an_empty_text_beside_numbers_or_dates_is_missing(client, name):
    cases = client.create(name, {"x": [1, "", 3], "day": ["", "1 May 2020", "2 May 2020"]})
    assert [(case["x"], case["day"]) for case in cases.scan()][:2] == [
        (1, None),
        (None, date(2020, 5, 1)),
    ]


def test_a_date_as_an_upper_bound_takes_in_its_whole_day(client, name):
    times = [datetime(2024, 5, 30), datetime(2024, 5, 31, 10), datetime(2024, 6, 1)]
    cases = client.create(name, {"at": times}, {"measures": {"at": {"scale": 864_000}}})
    for day in ("2024-05-31", date(2024, 5, 31), "31 May 2024"):
        counts = [cases.count(where={"at": {test: day}}) for test in ("$lte", "$gt", "$lt", "$gte")]
        assert counts == [2, 1, 1, 2]
        distances = [hit.distance for hit in cases.retrieve({"at": {"$lte": day}})]
        assert distances == pytest.approx([0, 0, 0.1])
    assert cases.count(where={"at": {"$lte": "2024-05-31T00:00"}}) == 1


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame({"p": np.float32([19.99, 5])}),
        pd.DataFrame({"p": pd.array([19.99, None], "Float32")}),
        pd.DataFrame({"p": pd.array([19.99, None], "float32[pyarrow]")}),
        pl.DataFrame({"p": pl.Series([19.99, None], dtype=pl.Float32)}),
        pa.table({"p": pa.array([19.99, None], pa.float32())}),
        [{"p": np.float32(19.99)}],
    ],
    ids=["pandas", "nullable", "pandas on arrow", "polars", "arrow", "scalar"],
)
def test_a_float32_has_its_shortest_spelling(client, name, table):
    cases = client.create(name, table)
    assert cases.count(where={"p": 19.99}) == cases.count(where={"p": np.float32(19.99)}) == 1


def test_a_data_frame_and_its_parquet_file_give_the_same_cases(client, command, name):
    frame = pd.DataFrame(
        {
            "took": pd.to_timedelta([90, None, -1.5], "s"),
            "month": pd.period_range("2024-01", periods=3, freq="M"),
            "week": pd.period_range("2024-01-03", periods=3, freq="W"),
            "class": pd.Categorical([3, 1, 2]),
            "grade": pd.Categorical([10, 9, 8], ordered=True),
        },
        pd.RangeIndex(3, name="id"),
    )
    frame.to_parquet("a.parquet")
    command(f"import a.parquet --name {name}")
    first = {"id": "0", "took": 90, "month": date(2024, 1, 1), "week": date(2024, 1, 1)}
    for cases in (client[name], client.create(f"{name}-frame", frame)):
        assert cases.get([0]) == [first | {"class": "3", "grade": "10"}]
        assert [case["took"] for case in cases.scan()] == [90, None, -1.5]
        assert cases.schema()["units"] == {"took": "s"}
        assert cases.schema()["measures"]["grade"]["order"] == ["8", "9", "10"]
        assert cases.count(where={"took": {"$gt": timedelta(minutes=1)}}) == 1


SALES = "id,sold,zip,price\n7,20140101T000000,98178.0,5\n7,20150101T000000,,6\n8,{},98125.0,7\n"


def test_ids_that_repeat_at_other_times_name_what_the_cases_are_about(client, command, name):
    Path("sales.csv").write_text(text := SALES.format("20150101T000000"))
    assert "numbered from 1" in command(f"import sales.csv --name {name}").err
    stored = list(client[name].scan())
    assert [(case["row"], case["id"]) for case in stored] == [("1", 7), ("2", 7), ("3", 8)]
    assert stored == list(client.create(f"{name}-frame", pd.read_csv(io.StringIO(text))).scan())
    assert "Nothing to import" in command(f"import sales.csv --name {name}").out
    client.create(f"{name}-empty")
    command(f"import sales.csv --name {name}-empty")
    assert list(client[f"{name}-empty"].scan()) == stored


def test_other_repeated_ids_are_refused(command, name):
    Path("sales.csv").write_text(SALES.format("20150101T000000"))
    assert "id of its own" in command(f"import sales.csv --id id --name {name}", 1).err
    Path("sales.csv").write_text(SALES.replace("8,{}", "7,20150101T000000"))
    assert "id of its own" in command(f"import sales.csv --name {name}", 1).err


def test_a_listing_site_s_download_is_imported_with_no_option(client, command, name):
    link = "URL (SEE https://homes.example/comparative-market-analysis FOR INFO ON PRICING)"
    Path("homes.csv").write_text(
        f"SALE TYPE,SOLD DATE,ZIP OR POSTAL CODE,PRICE,$/SQUARE FEET,HOA/MONTH,{link},MLS#\n"
        '"In accordance with local MLS rules, some MLS listings are not included in the download"\n'
        "PAST SALE,March-15-2024,98103,500000,556,,https://homes.example/1,2201\n"
        "PAST SALE,,98103-1234,700000,583,,https://homes.example/2,NW22\n"
        "PAST SALE,May-1-2024,98107,710000,590,,https://homes.example/3,2203\n"
    )
    assert "line 2" in command(f"import homes.csv --name {name}").err
    stored = list(client[name].scan(where={"$/SQUARE FEET": {"$lt": 585}}))
    assert [(case["SOLD DATE"], case["MLS#"]) for case in stored] == [
        (date(2024, 3, 15), "2201"),
        (None, "NW22"),
    ]
    found = command(f"query {name} $/squarefeet=590 --where $/squarefeet>560 --json")
    assert [hit["id"] for hit in json.loads(found.out)["hits"]] == ["3", "2"]


def test_an_upload_keeps_a_new_column_s_unit(client, server, name):
    cases = client.create(name, [{"id": 1, "x": 1}], {"extensible": True})
    upload = {"file": ("more.csv", "id;rent\n1;1.234,5 €\n2;900 €\n".encode())}
    Api(server)("POST", f"case-bases/{name}/cases/import", files=upload, data={"mode": "upsert"})
    assert (cases.schema()["units"], cases.get([1])[0]["rent"]) == ({"rent": "€"}, 1234.5)
