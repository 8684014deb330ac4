"""A write that says what it saw is refused if that has changed."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import date

import pytest

import likewise
from support.web import Api

CARS = [
    {"id": 1, "price": 8, "make": "audi", "sold": date(2024, 5, 31), "tags": ["b", "a"]},
    {"id": 2, "price": 9.5, "make": None, "sold": None, "tags": []},
]
WRITES = {
    "upsert": lambda cars, **how: cars.upsert([{"id": 2, "price": 1}], **how),
    "large upsert": lambda cars, **how: cars.upsert({"id": range(2, 40_000)}, **how),
    "update": lambda cars, **how: cars.update([{"id": 2, "price": 1}], **how),
    "delete": lambda cars, **how: cars.delete([2], **how),
    "erase": lambda cars, **how: cars.delete(where={"price": 9.5}, erase=True, **how),
}


@pytest.fixture
def cars(client, name):
    return client.create(name, CARS)


@pytest.mark.parametrize("write", WRITES)
def test_a_write_is_refused_unless_each_case_is_as_expected(cars, write):
    before = list(cars.scan())
    for seen, cause in [
        ({"id": 1, "price": 7}, '"price" is now 8, but 7 was expected'),
        ({"id": 1, "make": None}, 'is now "audi", but empty'),
        ({"id": 2, "make": "kia"}, "is now empty"),
        ({"id": 3}, 'no case "3"'),
    ]:
        with pytest.raises(likewise.FailedPrecondition, match=cause):
            WRITES[write](cars, expected=[seen])
    assert list(cars.scan()) == before
    WRITES[write](cars, expected=before)
    assert list(cars.scan()) != before


def test_a_value_may_be_expected_in_any_of_its_spellings(cars):
    seen = {"id": "1", "price": 8.0, "sold": "2024-05-31", "tags": ["b", "a"]}
    assert cars.delete([2], expected=[seen]) == 1


@pytest.mark.parametrize("expected", [[{"price": 8}], [{"id": 1, "prize": 8}], {"id": 1}, [7]])
def test_what_is_no_list_of_cases_with_ids_is_refused(cars, expected):
    with pytest.raises(likewise.InvalidArgument, match=r"[Ee]xpected"):
        cars.delete([2], expected=expected)
    assert cars.count() == 2


def test_of_two_who_each_keep_another_twin_one_is_refused(cars):
    def keep(kept):
        with suppress(likewise.FailedPrecondition):
            cars.delete([3 - kept], expected=[{"id": kept}])

    with ThreadPoolExecutor(2) as pool:
        for _ in range(10):
            cars.upsert(CARS)
            list(pool.map(keep, [1, 2]))
            assert cars.count() == 1


def test_no_increment_is_lost(cars):
    def increment(_):
        while True:
            seen = {"id": 1, "price": cars.get([1])[0]["price"]}
            with suppress(likewise.FailedPrecondition):
                return cars.update([seen | {"price": seen["price"] + 1}], expected=[seen])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(increment, range(20)))
    assert cars.get([1])[0]["price"] == 28


def test_a_change_of_the_schema_may_say_what_it_saw(cars):
    cars.update_schema({"ignore": ["sold"]}, expected={"ignore": None})
    with pytest.raises(likewise.FailedPrecondition, match='"ignore" is now'):
        cars.update_schema({"ignore": ["tags"]}, expected={"ignore": []})
    with pytest.raises(likewise.InvalidArgument, match='Did you mean "ignore"'):
        cars.update_schema({"ignore": ["tags"]}, expected={"ignroe": None})
    assert cars.schema()["ignore"] == ["sold"]


def test_json_and_the_command_line_take_it_too(server, run, cars):
    api, path = Api(server), f"case-bases/{cars.name}/cases"
    change = {"cases": [{"id": 1, "price": 9}], "expected": [{"id": 1, "price": 8}]}
    retried = change | {"request_id": "once"}
    assert api("PATCH", path, retried) == api("PATCH", path, retried)
    refusal = api.refusal("PATCH", path, change)
    assert (refusal["status"], refusal["field"]) == ("FAILED_PRECONDITION", "expected")
    line = f"""delete {cars.name} 2 --expected '[{{"id": 1, "price": %d}}]'"""
    assert "is now 9" in run(line % 8, 1)
    assert "Deleted 1 case" in run(line % 9)
