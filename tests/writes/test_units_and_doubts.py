"""Units, orders that a table brings, and what a write says is doubtful."""

import warnings

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import likewise
from support.web import Api

LAPTOPS = {
    "ram": ["4GB", "16GB", "1TB"],
    "mass": ["2.9 kg", "1.31kg", None],
    "seat": ["10A", "3B", "1A"],
}
SIZES = ["S", "M", "L"]


def test_a_unit_is_kept_and_taken_in_queries_filters_and_writes(client, name):
    cases = client.create(name, LAPTOPS)
    assert cases.schema()["units"] == {"ram": "GB", "mass": "kg"}
    assert [cases.describe()[column].unit for column in LAPTOPS] == ["GB", "kg", None]
    assert [case["ram"] for case in cases.scan()] == [4, 16, 1000]
    bare = cases.retrieve({"mass": 1.3})
    assert all(cases.retrieve({"mass": mass}) == bare for mass in ("1.3kg", "1.3 KG", "1300 g"))
    assert cases.retrieve({"ram": {"$gte": "0.5TB"}})[0].id == "3"
    assert cases.count(where={"ram": {"$in": ["16GB", 4]}, "mass": {"$lt": "2kg"}}) == 1
    cases.update([{"id": 1, "ram": "512 MB"}])
    assert cases.get([1])[0]["ram"] == 0.512
    cases.upsert([{"mass": f"{mass} kg"} for mass in (1, 2, 3)])  # The type is now settled.
    with pytest.raises(likewise.InvalidArgument, match=r'"2 km", .* in "kg"'):
        cases.upsert([{"mass": "2 km"}])
    with pytest.raises(likewise.InvalidArgument, match='unit of "mass" cannot change'):
        cases.update_schema({"units": {"mass": "g"}})
    with pytest.raises(likewise.InvalidArgument, match="has a unit, but is no number"):
        cases.update_schema({"units": {"seat": "g"}})


def test_only_a_known_unit_makes_numbers_of_text(client, name):
    addresses = ["12 Broadway", "340 Broadway", "7 Broadway"]
    cases = client.create(name, {"address": addresses, "rent": ["900 EUR", "750 EUR", "80 EUR"]})
    assert cases.schema()["units"] == {"rent": "EUR"}
    cases.upsert([{"address": "5 Main Street"}])
    assert [case["address"] for case in cases.scan()] == [*addresses, "5 Main Street"]


def test_the_command_line_shows_units_and_they_survive_a_restart_and_an_export(
    start_server, command, tmp_path
):
    server = start_server()
    pd.DataFrame(LAPTOPS).to_csv("laptops.csv", index=False)
    assert "1.31 to 2.9 kg" in command(f"import laptops.csv --server {server.address}").out
    server.stop()
    at = f"--server {(server := start_server()).address}"
    printed = command(f"query laptops mass=1.3kg --where ram>8GB -k 1 {at}").out
    assert "mass (kg)" in printed and "3B" in printed
    command(f"export laptops copy.csv --save-schema copy.yaml {at}")
    command(f"import copy.csv --schema copy.yaml {at}")
    assert server.client["copy"].schema()["units"] == {"ram": "GB", "mass": "kg"}


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame({"size": pd.Categorical(["L", "S", "M"], SIZES, ordered=True)}),
        pa.table({"size": pa.DictionaryArray.from_arrays([2, 0, 1], SIZES, ordered=True)}),
        pl.DataFrame({"size": pl.Series(["L", "S", "M"], dtype=pl.Enum(SIZES))}),
    ],
    ids=["pandas", "arrow", "polars"],
)
def test_ordered_categories_keep_their_order_unless_the_schema_says_otherwise(client, name, table):
    def distances(cases):
        return {hit.case["size"]: hit.distance for hit in cases.retrieve({"size": "S"})}

    assert distances(client.create(name, table)) == {"S": 0, "M": 0.5, "L": 1}
    plain = client.create(f"{name}-plain", table, {"measures": {"size": "equal"}})
    assert distances(plain) == {"S": 0, "M": 1, "L": 1}


@pytest.mark.parametrize(
    ("what", "measure"),
    [
        ("order", {"kind": "ordinal", "order": ["S", "M"]}),
        ("table", {"kind": "table", "table": {"S": {"M": 0.5}}}),
        ("tree", {"kind": "taxonomy", "tree": {"small": ["S", "M"]}}),
    ],
)
def test_every_write_and_schema_change_names_the_values_that_a_measure_lacks(
    client, name, what, measure
):
    schema = {"measures": {"size": measure}}

    def doubting(*values):
        lacks = ", ".join(f'"{value}"' for value in values)
        return pytest.warns(likewise.DoubtWarning, match=f"the {what} of .* lacks: {lacks}. Each")

    with doubting("L") as caught:
        cases = client.create(name, {"size": [*SIZES, None]}, schema)
    assert caught[0].filename == __file__
    with doubting("XL"):
        cases.upsert([{"size": "XL"}, {"size": "S"}])
    with doubting("4"):
        cases.update([{"id": 3, "size": 4}])
    with doubting("XS"):
        cases.upsert([{"id": "x", "size": "XS"}, *({"size": "S"} for _ in range(3000))])
    cases.delete(where={"size": {"$in": ["XS", "4"]}})
    with doubting("XL"):
        cases.update_schema(schema)
    with warnings.catch_warnings(action="error"):
        cases.upsert([{"size": "M"}])


def test_the_json_api_and_the_command_line_say_so_too(server, command, name, tmp_path):
    (tmp_path / "a.csv").write_text("size\nS\nXL\n")
    (tmp_path / "a.yaml").write_text("measures: {size: {kind: ordinal, order: [S, M]}}")
    for line in ("inspect a.csv", f"import a.csv --name {name}"):
        assert 'lacks: "XL"' in command(f"{line} --schema a.yaml").err
    reply = Api(server)("POST", f"case-bases/{name}/cases", {"cases": [{"size": "L"}]})
    assert 'lacks: "L"' in reply["notes"][0]


def test_a_case_base_with_nothing_to_compare_says_so(client, name):
    with pytest.warns(likewise.DoubtWarning, match="nothing to compare"):
        client.create(name, [{"id": 1, "price": 9, "empty": None}], {"solution": "price"})


def test_an_ignored_ordinal_keeps_its_order(client, name):
    ordinal = {"kind": "ordinal", "order": SIZES}
    cases = client.create(name, {"size": SIZES, "x": [1, 2, 4]}, {"measures": {"size": ordinal}})
    cases.update_schema({"ignore": ["size"]})
    assert list(cases.model().weights) == ["x"]
    copy = client.create(f"{name}-copy", list(cases.scan()), cases.schema())
    copy.update_schema({"ignore": []})
    assert copy.schema()["measures"]["size"] == ordinal and "size" in copy.model().weights
    cases.update_schema({"measures": {"size": None}})
    assert list(cases.schema()["measures"]) == ["x"]
    with pytest.raises(likewise.InvalidArgument, match="Take it out of ignore"):
        cases.update_schema({"measures": {"size": "levenshtein"}})
