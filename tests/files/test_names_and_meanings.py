"""A column's name suggests a code, a place or a time only where people mean one."""

from datetime import date, timedelta

import pytest

from likewise_server.cases import inference
from likewise_server.cases.schema import Schema

ROWS = range(60)
REPEATING = [20_000 + 700 * (row % 30) for row in ROWS]
DISTINCT = [20_000 + 700 * row for row in ROWS]
DAYS = [date(2020, 1, 1) + timedelta(row) for row in ROWS]


def inferred(columns):
    return inference.of_rows(Schema(), [{"size": [row / 2 for row in ROWS], **columns}])[0]


@pytest.mark.parametrize("values", [REPEATING, DISTINCT], ids=["repeating", "distinct"])
@pytest.mark.parametrize(
    "name", ["price per sku", "avg_price_by_zipcode", "income_tract", "count_id", "total number"]
)
def test_a_figure_about_coded_things_is_a_quantity(name, values):
    schema = inferred({name: values})
    assert (schema.attributes[name], [*schema.ignore], schema.group) == ("number", [], None)


@pytest.mark.parametrize(
    "name", ["Kontonummer", "Kunden-Nr.", "Policennummer", "BLZ", "phone", "zpid", "postcode_1"]
)
def test_a_number_that_names_a_thing_is_a_code(name):
    assert inferred({name: REPEATING}).attributes[name] == "category"


@pytest.mark.parametrize(
    ("pair", "is_place"),
    [("lat1 lon1", True), ("lat_error lon_error", False), ("accel_lat accel_long", False)],
)
def test_only_coordinates_make_a_place(pair, is_place):
    schema = inferred({name: [row / 10 for row in ROWS] for name in pair.split()})
    assert ("place" in schema.measures) == is_place


@pytest.mark.parametrize("name", ["Geburtsdatum", "Date de naissance", "Fälligkeit", "dueDate"])
def test_a_birth_or_a_deadline_is_not_when_a_case_happened(name):
    assert inferred({name: DAYS}).time is None


def test_texts_that_only_look_like_dates_stay_texts_in_rows_too():
    assert inferred({"version": ["10.12.14", "10.11.13"] * 30}).attributes["version"] == "category"
