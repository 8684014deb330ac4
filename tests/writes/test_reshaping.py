"""A live case base takes a new schema, and keeps its cases and feedback."""

import pytest

import likewise
from likewise import Triplet
from support.waiting import eventually

CARS = [
    {"make": "audi", "price": 10, "shape": [1, 0]},
    {"make": "bmw", "price": 50, "shape": [1, 1]},
    {"make": "honda", "price": 11, "shape": [0, 1]},
]
MAKES = {"kind": "taxonomy", "tree": {"german": ["audi", "bmw"], "japanese": ["honda"]}}


def distances(base, query, **options):
    return {hit.id: hit.distance for hit in base.retrieve(query, **options)}


def test_a_new_measure_serves_at_once_and_the_old_version_stays(client, name):
    cars = client.create(name, CARS)
    cars.update_schema({"measures": {"make": MAKES}})
    assert distances(cars, {"make": "audi"}) == {"1": 0, "2": 0.5, "3": 1}
    assert distances(cars, {"make": "audi"}, model=1) == {"1": 0, "2": 1, "3": 1}
    cars.update_schema({"measures": {"make": None}})
    assert distances(cars, {"make": "audi"}) == {"1": 0, "2": 1, "3": 1}


def test_a_pinned_model_stays_for_as_long_as_the_schema_supports_it(client, name):
    cars = client.create(name, CARS)
    pinned = cars.set_weights({"make": 1, "price": 1}).version
    cars.update_schema({"measures": {"make": MAKES}})
    assert cars.model().version == pinned
    cars.update_schema({"ignore": ["price"]})
    assert cars.model().weights == {"make": 1, "shape": 0}


def test_a_new_attribute_is_missing_from_the_old_cases(client, name):
    cars, here = client.create(name, CARS), {"lat": 50, "lon": 8}
    cars.update_schema({"attributes": {"at": "location", "tags": "set", "look": "vector"}})
    query = {"at": here, "tags": ["red"], "look": [1, 2, 3]}
    assert distances(cars, query) == {"1": 1, "2": 1, "3": 1}
    cars.update([{"id": 2, **query}])
    assert distances(cars, query) == {"2": 0, "1": 1, "3": 1}
    assert cars.get([2]) == [{"id": "2", **CARS[1], **query}]


def test_a_category_can_become_an_ordinal(client, name):
    cars, order = client.create(name, CARS), ["honda", "audi", "bmw"]
    cars.update_schema({"attributes": {"make": "ordinal"}, "measures": {"make": {"order": order}}})
    assert distances(cars, {"make": "honda"}) == {"3": 0, "1": 0.5, "2": 1}


def test_feedback_is_kept_and_learned_from_again(client, name):
    cars = client.create(name, CARS, {"ignore": ["shape"]})
    cars.feedback([Triplet(1, 2, 3), Triplet(2, 1, 3)] * 5)
    before, feedback = cars.train().weights["make"], cars.list_feedback()
    cars.update_schema({"measures": {"make": MAKES | {"default": 2}}})
    eventually(lambda: cars.model().weights["make"] != pytest.approx(before), seconds=30)
    assert cars.retrieve(like=1)[0].id == "2"
    assert cars.list_feedback() == feedback


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"attributes": {"price": "set"}}, "cannot change"),
        ({"attributes": {"make": "number"}}, 'which has "\\w+", cannot change'),
        ({"attributes": {"price": None}}, "Add it to ignore"),
        ({"id": "vin"}, "cannot change"),
        ({"lengths": {"shape": 3}}, "cannot change"),
        ({"measures": {"prize": None}}, 'Did you mean "price"'),
        ({"measures": {"price": "jaccard"}}, "cannot compare"),
        ({"measures": ["price"]}, "measures"),
        ({"aggregation": "median"}, "no kind"),
        ({"solution": "cost"}, "no such attribute"),
    ],
)
def test_a_refused_change_changes_nothing(client, name, changes, complaint):
    cars = client.create(name, CARS)
    before = cars.info()
    with pytest.raises(likewise.InvalidArgument, match=complaint):
        cars.update_schema(changes)
    assert cars.info() == before
