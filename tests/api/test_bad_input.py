"""Bad input gets the right status and a message that names the cause, and stores nothing."""

from math import inf, nan

import grpc
import pytest

from likewise import AlreadyExists, InvalidArgument, NotFound, Triplet
from likewise.v1 import cases_pb2, feedback_pb2, retrieval_pb2
from support.wire import numbers, stub_for

GOOD_CASE = {"id": 1, "price": 5}
GOOD_TRIPLET = Triplet(1, 2, 3)


@pytest.fixture
def cars(client, name):
    """A case base that the test must leave as it is."""
    columns = {"price": [1, 2, 4], "make": ["a", "b", "a"], "new": [True, False, True]}
    cars = client.create(name, columns | {"sold": ["2024-01-01"] * 3})

    def stored():
        return (
            list(cars.scan()),
            cars.models(),
            cars.list_feedback(),
            cars.profiles(),
            client.list(),
        )

    before = stored()
    yield cars
    assert stored() == before


def assert_refused(error, words, call, *arguments, **options):
    with pytest.raises(error) as refusal:
        call(*arguments, **options)
    for word in words.split():
        assert word in str(refusal.value)


BAD_VALUES = [
    ({"prize": 1}, "prize price"),
    ({"price": "cheap"}, "price cheap"),
    ({"price": True}, "price true"),
    ({"price": [1]}, "price [1"),
    ({"price": inf}, "price finite"),
    ({"price": -inf}, "price finite"),
    ({"new": "yes"}, "new yes"),
    ({"sold": "2024-02-30"}, "sold 2024-02-30"),
    ({"make": {"a": 1}}, "make"),
]


@pytest.mark.parametrize(("values", "words"), BAD_VALUES, ids=str)
def test_a_bad_value_is_refused_wherever_it_is_sent(cars, values, words):
    for write in (cars.upsert, cars.update):
        assert_refused(InvalidArgument, words, write, [GOOD_CASE, {"id": 2, **values}])
    assert_refused(InvalidArgument, words, cars.retrieve, values)
    assert_refused(InvalidArgument, words, cars.retrieve_many, [{"price": 1}, values])
    assert_refused(InvalidArgument, words, cars.feedback, [GOOD_TRIPLET, Triplet(values, 2, 3)])


def test_a_refusal_names_the_case(cars):
    assert_refused(InvalidArgument, "beetle", cars.upsert, [{"id": "beetle", "price": "low"}])
    assert_refused(InvalidArgument, "17", cars.upsert, [{"id": 17}, {"id": "17"}])
    assert_refused(NotFound, "beetle", cars.update, [GOOD_CASE, {"id": "beetle", "price": 1}])
    assert_refused(InvalidArgument, "id", cars.update, [GOOD_CASE, {"price": 1}])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"k": 0}, "k 0"),
        ({"k": -3}, "k -3"),
        ({"radius": -1}, "radius -1"),
        ({"radius": nan}, "radius"),
        ({"fields": ["prize"]}, "prize price"),
        ({"boost": {"prize": 2}}, "prize price"),
        ({"boost": {"price": -2}}, "price -2"),
        ({"weights": {"make": 1}}, "weigh"),
        ({"like": 1, "unlike": 1}, "like unlike"),
        ({"query": {}}, "query"),
        ({"query": {"price": None}}, "query"),
        ({"query": {"id": 1}}, "query"),
    ],
    ids=str,
)
def test_a_bad_retrieval_is_refused(cars, options, words):
    assert_refused(InvalidArgument, words, cars.retrieve, **{"query": {"price": 1}, **options})


@pytest.mark.parametrize(
    ("weights", "words"),
    [
        ({"price": -1, "make": 2}, "price -1"),
        ({"price": 0, "make": 0}, "0"),
        ({}, "weigh"),
        ({"price": inf}, "price"),
        ({"price": nan}, "price"),
        ({"prize": 1}, "prize price"),
    ],
    ids=str,
)
def test_bad_weights_are_refused(cars, weights, words):
    assert_refused(InvalidArgument, words, cars.retrieve, like=1, weights=weights)
    assert_refused(InvalidArgument, words, cars.profile("dealers").set_weights, weights)


@pytest.mark.parametrize(
    ("where", "words"),
    [
        ({"prize": 1}, "prize price"),
        ({"price": {"$gtee": 1}}, "$gtee $gte"),
        ({"price": {"$gt": "low"}}, "price low"),
        ({"price": {"$in": 1}}, "$in list"),
        ({"price": {"$contains": 1}}, "$contains price"),
        ({"price": {"$exists": "no"}}, "$exists"),
        ({"$or": {"price": 1}}, "$or list"),
    ],
    ids=str,
)
def test_a_bad_filter_is_refused(cars, where, words):
    assert_refused(InvalidArgument, words, cars.retrieve, like=1, where=where)
    assert_refused(InvalidArgument, words, cars.delete, where=where)


def test_a_delete_that_names_nothing_deletes_nothing(cars):
    assert_refused(InvalidArgument, "filter", cars.delete, where={})
    assert cars.delete([]) == cars.delete([], where={"make": "a"}) == 0


def test_what_does_not_exist_is_not_found(client, cars):
    assert_refused(NotFound, "99", cars.retrieve, like=99)
    assert_refused(NotFound, "99", cars.retrieve, like=1, model=99)
    assert_refused(NotFound, "99", cars.activate, 99)
    assert_refused(NotFound, "nowhere", client["nowhere"].upsert, [GOOD_CASE])
    for triplet in (Triplet(99, 2, 3), Triplet(1, 99, 3), Triplet(1, 2, 99)):
        assert_refused(NotFound, "99", cars.profile("dealers").feedback, [GOOD_TRIPLET, triplet])


def test_feedback_that_says_nothing_is_refused(cars):
    assert_refused(InvalidArgument, "2", cars.feedback, [GOOD_TRIPLET, Triplet(1, 2, "2")])
    assert_refused(InvalidArgument, "anchor", cars.feedback, [GOOD_TRIPLET, Triplet({}, 2, 3)])
    assert_refused(InvalidArgument, "perceptorn perceptron", cars.train, "perceptorn")


@pytest.mark.parametrize("bad", ["-cars", "my cars", "cars/2", "autós", "cars\n"])
def test_a_bad_name_is_refused(client, cars, bad):
    assert_refused(InvalidArgument, "name", client.create, bad)
    assert_refused(InvalidArgument, "name", cars.profile(bad).feedback, [GOOD_TRIPLET])


def test_a_name_that_is_taken_is_refused(client, name, cars):
    assert_refused(AlreadyExists, name, client.create, name, [GOOD_CASE])


@pytest.mark.parametrize(
    ("schema", "words"),
    [
        ({"atributes": {}}, "atributes attributes"),
        ({"attributes": {"price": "numbr"}}, "numbr number"),
        ({"attributes": {"price": "boolean"}}, "price 5"),
        ({"attributes": {"$price": "number"}}, "$price"),
        ({"measures": {"price": {"kind": "linaer"}}}, "linaer linear"),
        ({"measures": {"price": {"scale": 0}}}, "price scale"),
        ({"measures": {"price": {"weight": -1}}}, "price weight"),
        ({"measures": {"price": {"weight": 0}}}, "weigh"),
        ({"measures": {"price": {"missing": -1}}}, "price missing"),
        ({"measures": {"prize": {"weight": 2}}}, "prize price"),
    ],
    ids=str,
)
def test_a_bad_schema_creates_nothing(client, name, schema, words):
    assert_refused(InvalidArgument, words, client.create, name, [GOOD_CASE], schema)
    assert name not in client


@pytest.mark.parametrize(
    ("method", "fields"),
    [
        ("UpsertCases", {"columns": [numbers("price", 1, inf)]}),
        ("UpsertCases", {"columns": [numbers("price", 1), numbers("id", 1, 2)]}),
        ("UpsertCases", {"columns": [numbers("price", 1), numbers("price", 2)]}),
        ("UpsertCases", {"columns": [{"name": "price", "numbers": [1], "missing": [7]}]}),
        ("UpsertCases", {"cases": [{"values": {"sold": {"datetime": "soon"}}}]}),
        ("UpsertCases", {"cases": [{"values": {"make": {"json": "{"}}}]}),
        ("ListCases", {"page_token": "nonsense"}),
        ("ListCases", {"page_size": -1}),
        ("DeleteCases", {"where": "price > 1"}),
        ("Retrieve", {}),
        ("Retrieve", {"like": "1", "where": '{"price": Infinity}'}),
        ("Feedback", {"items": [{}]}),
    ],
)
def test_a_malformed_message_is_an_invalid_argument(server, client, name, cars, method, fields):
    module = {"Retrieve": retrieval_pb2, "Feedback": feedback_pb2}.get(method, cases_pb2)
    request = getattr(module, f"{method}Request")(case_base=name, **fields)
    with pytest.raises(grpc.RpcError) as refusal:
        getattr(stub_for(server.address), method)(request)
    assert refusal.value.code() == grpc.StatusCode.INVALID_ARGUMENT


def test_a_very_long_bad_value_keeps_its_status(cars):
    assert_refused(InvalidArgument, "price", cars.upsert, [{"price": "青" * 100_000}])


def test_a_boost_that_leaves_no_weight_is_refused(client, name):
    cases = client.create(name, [{"x": 1, "y": 2}, {"x": 2, "y": 5}])
    with pytest.raises(InvalidArgument, match="boost"):
        cases.retrieve({"x": 1, "y": 1}, weights={"x": 1}, boost={"x": 0})


def test_half_a_character_is_refused_inside_json(client, name):
    with pytest.raises(InvalidArgument):
        client.create(name, [{"x": 1, "note": {"text": "\ud83d"}}])
    assert name not in client


def test_a_misspelt_attribute_in_a_schema_is_refused(client, name):
    with pytest.raises(InvalidArgument, match='Did you mean "price"'):
        client.create(name, [{"price": 1}], {"attributes": {"prize": "number"}})


def test_a_query_of_only_the_solution_says_that_it_is_not_compared(client, name):
    cases = client.create(name, [{"x": 1, "price": 2}], {"solution": "price"})
    with pytest.raises(InvalidArgument, match='"price" is the solution'):
        cases.retrieve({"price": 2})
