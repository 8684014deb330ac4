"""What a write promises: ids, values, atomicity, retries, and when scales are refitted."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime

import grpc
import pytest

import likewise
from likewise import Triplet
from likewise.v1 import cases_pb2 as pb
from likewise.v1 import feedback_pb2
from support.wire import numbers, stub_for


def ids(base):
    return [case["id"] for case in base.scan()]


def test_an_upsert_replaces_a_whole_case_which_keeps_its_place_in_ties(client, name):
    base = client.create(name, [{"id": id, "x": 1, "ink": "red"} for id in "cab"])
    assert base.upsert([{"id": "d", "x": 1}, {"id": "c", "x": 1}]) == ["d", "c"]
    assert base.get(["c"]) == [{"id": "c", "x": 1, "ink": None}]
    assert [hit.id for hit in base.retrieve({"x": 1})] == ids(base) == list("cabd")


def test_an_update_merges_values_and_none_clears_one(client, name):
    base = client.create(name, [{"x": 1, "ink": "red"}, {"x": 2, "ink": "blue"}])
    assert base.update([{"id": 2, "ink": None}, {"id": 1, "x": 5}]) == ["2", "1"]
    assert list(base.scan()) == [
        {"id": "1", "x": 5, "ink": "red"},
        {"id": "2", "x": 2, "ink": None},
    ]


def test_generated_ids_are_never_reused_and_never_replace_a_case(client, name):
    base = client.create(name)
    assert base.upsert({"x": [1, 2]}) == ["1", "2"]
    base.delete([2])
    assert base.upsert([{"x": 3}]) == ["3"]
    generated, given = base.upsert([{"x": 4}, {"id": 4, "x": 5}])
    assert given == "4"
    assert generated not in list("1234")
    base.delete([generated])
    assert base.upsert([{"x": 6}])[0] not in [*"1234", generated]


def test_a_number_and_its_text_are_one_id(client, name):
    base = client.create(name, [{"id": 17, "x": 1}, {"id": "017", "x": 0}])
    assert base.upsert([{"id": 17.0, "x": 2}]) == base.update([{"id": "17", "x": 3}]) == ["17"]
    assert [base.get([id]) for id in (17, 17.0, "17")] == [[{"id": "17", "x": 3}]] * 3
    assert ids(base) == ["17", "017"]


def test_an_absent_id_is_no_error_in_delete_or_get(client, name):
    base = client.create(name, {"x": [1, 2]})
    assert base.delete([1, 1, "nobody"]) == 1
    assert base.get([1, 2, "nobody", 2]) == [None, {"id": "2", "x": 2}] * 2


@pytest.mark.parametrize(
    "values",
    [
        [2**63 - 1, -(2**63), 2**53 + 1, 0],
        [1, 1.0, 2**53 + 1, 0.1, -0.0, 5e-324, None],
        [True, False, None],
        ["001", "", " a ", "nul\0", "青🙂", "NaN"],
        ["a", 7, 7.0, "7", 2.5],
        [datetime(1, 1, 1), datetime(9999, 12, 31, 23, 59, 59, 999_999), date(2024, 2, 29)],
        [datetime(1969, 12, 31, 23, 59, 59, 1, UTC), None],
        [[1, 2.0, "a"], [], {"a": {"b": [2**53 + 1, None]}}, [0.5, 1.5]],
    ],
    ids=["int64", "numbers", "booleans", "text", "labels", "times", "zoned", "nested"],
)
def test_values_come_back_as_they_were_written(client, name, values):
    schema = {"attributes": {"value": "category"}} if values[0] == "a" else None
    base = client.create(name, [{"x": 0, "value": value} for value in values], schema)
    base.update([{"id": 1, "x": 0}])
    hits = base.retrieve({"x": 0})
    for cases in (base.scan(), base.get(ids(base)), [hit.case for hit in hits]):
        assert repr([case["value"] for case in cases]) == repr(values)


def test_an_attribute_may_have_any_name(client, name):
    names = ["price (€)", "a.b", " ", "Price", "price", 'x"; --', "us$"]
    base = client.create(name, [dict.fromkeys(names, 1), dict.fromkeys(names, 2)])
    for attribute in names:
        assert [hit.id for hit in base.retrieve({attribute: 1}, where={attribute: 2})] == ["2"]


@pytest.mark.parametrize("count", [2, 150_000])
@pytest.mark.parametrize("last", [{"x": "many"}, {"id": 1, "x": 1}, {"y": 1}], ids=str)
def test_a_write_with_one_bad_case_stores_nothing(client, name, count, last):
    base = client.create(name, {"x": [-1]})
    with pytest.raises(likewise.InvalidArgument):
        base.upsert([*({"id": id, "x": id} for id in range(1, count)), last])
    assert list(base.scan()) == [{"id": "1", "x": -1}]
    assert len(base.models()) == 1


def test_a_retried_write_takes_effect_once(server, client, name):
    base, stub = client.create(name, {"x": [1, 2, 3]}), stub_for(server.address)
    request = pb.UpsertCasesRequest(case_base=name, columns=[numbers("x", 4)], request_id=name)
    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(stub.UpsertCases, [request] * 8))
    assert all(reply == replies[0] for reply in replies)
    assert ids(base) == list("1234")
    base.delete([4])
    assert stub.UpsertCases(request) == replies[0]
    assert ids(base) == list("123")


def test_a_retried_import_delete_or_feedback_takes_effect_once(server, client, name):
    base, stub = client.create(name, {"x": [1, 2, 3]}), stub_for(server.address)
    part = pb.ImportCasesRequest(
        case_base=name, columns=[numbers("x", 4)], last=True, request_id=f"{name} import"
    )
    assert stub.ImportCases(iter([part])) == stub.ImportCases(iter([part]))
    delete = pb.DeleteCasesRequest(case_base=name, ids=["4"], request_id=f"{name} delete")
    reply = stub.DeleteCases(delete)
    base.upsert([{"id": 4, "x": 4}])
    assert stub.DeleteCases(delete) == reply
    item = {"triplet": {"anchor": "1", "closer": "2", "farther": "3"}}
    feedback = feedback_pb2.FeedbackRequest(case_base=name, items=[item], request_id=name)
    assert stub.Feedback(feedback) == stub.Feedback(feedback)
    assert (ids(base), len(base.list_feedback())) == (list("1234"), 1)


def test_the_write_that_doubles_the_case_base_refits_it_as_a_new_version(client, name):
    base = client.create(name, {"x": [0, 1, 2]}, {"measures": {"x": {"scale": "range"}}})
    first = base.model()
    base.upsert({"x": [10, 20]})
    base.upsert([{"id": 1, "x": -10}])
    assert base.model() == first
    base.upsert({"x": [30]})
    assert (base.model().version, base.model().scales) == (first.version + 1, {"x": 40})
    assert base.retrieve({"x": 32})[0].distance == 0.05
    assert base.retrieve({"x": 32}, model=first.version)[0].distance == 1


def test_a_first_spread_or_a_request_refits(client, name):
    base = client.create(name, {"x": [5, 5, 5, 5]}, {"measures": {"x": {"scale": "range"}}})
    assert base.model().scales == {"x": 1}
    base.update([{"id": 1, "x": 9}])
    base.update([{"id": 1, "x": 105}])
    assert (base.model().version, base.model().scales) == (2, {"x": 4})
    base.refit()
    assert (base.model().version, base.model().scales) == (3, {"x": 100})


def test_replacing_the_only_value_of_an_attribute_is_no_spread(client, name):
    base = client.create(name, {"x": [0, 1, 2], "rare": [5, None, None]})
    base.update([{"id": 1, "x": 100, "rare": 6}])
    assert base.model().version == 1


def test_learned_weights_keep_their_meaning_through_a_refit(client, name):
    base = client.create(name, {"x": [0, 9, 1, 4], "y": [0, 1, 9, 6]})
    base.feedback([Triplet(1, 2, 3), Triplet(1, 2, 4)])
    learned = base.train()
    base.upsert({"x": [100, 200, 300, 400], "y": [2, 3, 4, 5]})
    refitted = base.model()
    assert refitted.scales["x"] > 10 * learned.scales["x"]
    before, after = (base.retrieve(like=1, model=model.version) for model in (learned, refitted))
    factor = after[0].distance / before[0].distance
    assert {hit.id: hit.distance for hit in after} == pytest.approx(
        {hit.id: hit.distance * factor for hit in before}
    )


def test_a_pinned_model_is_not_refitted(client, name):
    base = client.create(name, {"x": [0, 1], "y": [0, 0]})
    pinned = base.set_weights({"x": 3, "y": 1})
    base.upsert({"x": [10, 20, 30], "y": [1, 2, 3]})
    assert base.model() == pinned


def test_a_model_pinned_before_any_case_is_refitted_with_its_weights(client, name):
    base = client.create(name, schema={"attributes": {"x": "number", "y": "number"}})
    base.set_weights({"x": 3, "y": 1})
    base.upsert({"x": [0, 10], "y": [0, 2]})
    model = base.model()
    assert (model.scales, model.weights) == ({"x": 10, "y": 2}, {"x": 0.75, "y": 0.25})
    assert model.pinned


def test_a_dropped_case_base_leaves_nothing_to_its_successor(client, name):
    base = client.create(name, {"x": [1, 2, 3]})
    base.feedback([Triplet(1, 2, 3)])
    base.set_weights({"x": 1})
    client.drop(name)
    base = client.create(name, {"ink": ["red"]})
    assert list(base.scan()) == [{"id": "1", "ink": "red"}]
    assert (base.list_feedback(), [model.version for model in base.models()]) == ([], [1])


def test_a_request_id_never_acknowledges_a_write_that_it_did_not_make(server, client, name):
    def upsert(x):
        request = pb.UpsertCasesRequest(case_base=name, columns=[numbers("x", x)], request_id="a")
        stub_for(server.address).UpsertCases(request)

    base = client.create(name)
    upsert(1)
    with pytest.raises(grpc.RpcError, match="request_id was used for another write"):
        upsert(2)
    client.drop(name)
    client.create(name)
    upsert(1)
    assert [case["x"] for case in base.scan()] == [1]


def test_a_pinned_model_compares_a_column_by_its_type_once_it_has_one(client, name):
    base = client.create(name, [{"x": x, "doors": None} for x in range(4)])
    base.set_weights({"x": 1, "doors": 1})
    base.update([{"id": 1, "doors": 5}, {"id": 2, "doors": 4}])
    assert base.retrieve({"doors": 4.1})[0].distance == pytest.approx(0.1)
    assert base.model().pinned
