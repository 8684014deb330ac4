"""Neither a stray variable nor a selection that came out empty deletes anything."""

from pathlib import Path

import pytest

import likewise
from support.web import Api


@pytest.mark.parametrize("variable", ["SYNC", "REPLACE", "CLEAR_EMPTY"])
def test_the_environment_cannot_make_an_import_remove_data(run, cars, monkeypatch, variable):
    before = list(cars.scan())
    Path("prices.csv").write_text("vin,price\n001,\n")
    monkeypatch.setenv(f"LIKEWISE_{variable}", "1")
    run(f"import prices.csv --name {cars.name}")
    assert list(cars.scan()) == before


def test_the_environment_cannot_choose_what_is_deleted(run, cars, monkeypatch):
    cars.profile("shop").set_weights({"price": 1})
    cars.feedback(likewise.Triplet("001", "002", "003"), source="ann")
    monkeypatch.setenv("LIKEWISE_WHERE", "price>0")
    monkeypatch.setenv("LIKEWISE_DROP", "shop")
    monkeypatch.setenv("LIKEWISE_DELETE_SOURCE", "ann")
    assert "Say which cases" in run(f"delete {cars.name}", status=1)
    assert "Give one of" in run(f"feedback {cars.name}", status=1)
    run(f"profiles {cars.name}")
    assert "shop" in [profile.name for profile in cars.profiles()]


@pytest.mark.parametrize("where", [{}, {"$and": [{}, {}]}, {"$or": [{"price": 1}, {"$and": [{}]}]}])
def test_a_filter_that_lacks_a_test_deletes_nothing(cars, where):
    with pytest.raises(likewise.InvalidArgument, match="empty filter"):
        cars.delete(where=where)
    assert cars.delete(where={"$and": [where, {"vin": "001"}]}) == 1


def test_an_empty_list_of_ids_in_json_deletes_nothing(server, cars):
    cars.feedback(likewise.Triplet("001", "002", "003"), source="ann")
    for what, other in [("cases", {"where": {"vin": "001"}}), ("feedback", {"source": "ann"})]:
        path = f"case-bases/{cars.name}/{what}/delete"
        assert Api(server).refusal("POST", path, json={"ids": [], **other})["field"] == "ids"
    assert (cars.count(), len(cars.list_feedback())) == (4, 1)
