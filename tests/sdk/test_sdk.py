"""The SDK's calls, blocking and async, against a real server."""

import asyncio
import inspect
import subprocess
import sys
from datetime import UTC, datetime

import numpy as np
import pytest

import likewise
from likewise import Pair, Pick, Ranking, Triplet

PENS = [
    {"id": "1", "price": 1.0, "ink": "blue"},
    {"id": "2", "price": 2.0, "ink": "red"},
    {"id": "12", "price": 9.0, "ink": "blue"},
    {"id": "4", "price": 5.0, "ink": "green"},
]


@pytest.fixture
def pens(client, name):
    return client.create(name, PENS)


def ids(result):
    return [hit.id for hit in result]


def test_importing_the_sdk_loads_no_heavy_library():
    heavy = "{'numpy', 'numba', 'faiss', 'pandas', 'likewise_server'}"
    code = f"import sys, likewise; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_case_bases_are_created_listed_and_dropped(client, name):
    assert name not in client
    created = client.create(name, schema={"id": "sku", "attributes": {"price": "number"}})
    assert (created.name, created.count(), created.info().id_column) == (name, 0, "sku")
    assert created.schema()["attributes"] == {"price": "number"}
    assert name in client.list()
    with pytest.raises(likewise.AlreadyExists, match=name):
        client.create(name, PENS)
    client.drop(name)
    with pytest.raises(likewise.NotFound, match=name):
        client[name].count()


def test_an_id_may_be_a_number_and_bare_text_is_one_id(pens):
    assert pens.get([12, 12.0, np.int64(12), "12", 99]) == [PENS[2]] * 4 + [None]
    assert pens.get("12") == [PENS[2]]
    assert ids(pens.retrieve(like=1, k=1, weights={"ink": 1})) == ["12"]
    assert pens.delete("12") == 1
    assert [case["id"] for case in pens.scan()] == ["1", "2", "4"]


def test_an_empty_list_of_ids_deletes_nothing(pens):
    pens.feedback([Triplet(1, 2, 4)], source="shop")
    assert pens.delete([], where={"ink": "blue"}) == 0
    assert pens.delete_feedback([], source="shop") == 0
    for delete in (pens.delete, pens.delete_feedback):
        with pytest.raises(likewise.InvalidArgument, match="Say which"):
            delete()
    assert (pens.count(), len(pens.list_feedback())) == (4, 1)
    assert pens.delete(where={"ink": {"$in": {"blue"}}}) == 2


def test_an_update_tells_a_value_left_out_from_a_missing_one(pens):
    assert pens.update([{"id": 1, "price": None}, {"id": 2, "ink": "black"}]) == ["1", "2"]
    assert pens.get([1, 2]) == [PENS[0] | {"price": None}, PENS[1] | {"ink": "black"}]


def test_zero_and_empty_options_are_not_taken_for_unset(pens):
    assert ids(pens.retrieve({"ink": "blue"}, radius=0)) == ["1", "12"]
    assert [hit.case for hit in pens.retrieve({"price": 1}, k=2, fields=[])] == [{}, {}]
    assert pens.retrieve({"price": 1}, fields="ink")[0].case == {"ink": "blue"}
    for option in ({"k": 0}, {"weights": {}}):
        with pytest.raises(likewise.InvalidArgument):
            pens.retrieve({"price": 1}, **option)
        with pytest.raises(likewise.InvalidArgument):
            pens.retrieve_many([{"price": 1}], **option)


def test_a_hit_is_explained_only_on_request(pens):
    query = {"price": 2, "ink": "blue"}
    assert pens.retrieve(query)[0].explanation is None
    hit = pens.retrieve(query, explain=True)[0]
    assert (hit.case, hit.similarity) == (PENS[0], 1 - hit.distance)
    values = [(part.measure, part.query_value, part.case_value) for part in hit.explanation]
    assert values == [("price", 2, 1), ("ink", "blue", "blue")]
    assert sum(part.share for part in hit.explanation) == pytest.approx(hit.distance)


def test_a_batch_gives_what_its_queries_give_one_by_one(pens):
    queries = [{"price": 4}, {"ink": "pink"}, {"ink": "blue", "price": 8}]
    options = {"radius": 0.7, "explain": True}
    expected = [pens.retrieve(query, **options) for query in queries]
    assert pens.retrieve_many(queries, **options) == expected
    assert pens.retrieve_many(like=[1, 4]) == [pens.retrieve(like=1), pens.retrieve(like=4)]
    assert pens.retrieve_many([]) == []


def test_a_result_as_a_dataframe_loses_no_attribute(client, name):
    trips = client.create(name, {"distance": [100, 300]})
    frame = trips.retrieve({"distance": 300}).to_pandas()
    assert list(frame) == ["id", "distance", "similarity", "case.distance"]
    assert frame.iloc[0].tolist() == ["2", 0, 1, 300]
    assert trips.retrieve({"distance": 0}, radius=0).to_pandas().empty


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"k": "ten"}, "k cannot be 'ten'"),
        ({"k": 2**40}, "k cannot be"),
        ({"boost": {"price": "high"}}, "boost cannot be"),
        ({"weights": [1, 2]}, "weights cannot be"),
        ({"where": "price > 1"}, "where must be a dict"),
        ({"where": {"price": float("inf")}}, "finite"),
        ({"query": "1"}, "The query must be a dict"),
        ({"query": {"price": object()}}, "'price' is <object"),
        ({"query": {"ink": "\ud800"}}, "'ink' is"),
        ({"query": None, "like": True}, "An id is text or a number"),
        ({"timeout": -1}, "timeout is a number of seconds"),
    ],
)
def test_a_bad_argument_is_named(pens, options, cause):
    with pytest.raises(likewise.InvalidArgument, match=cause):
        pens.retrieve(**{"query": {"price": 1}} | options)


def test_feedback_comes_back_as_it_was_given(pens):
    then = datetime(2024, 5, 1, 12, tzinfo=UTC)
    items = [
        Triplet("1", "12", "2", time=then, source="shop"),
        Triplet({"price": 3.0}, "2", "4", answer="same"),
        Pick("1", "12", ["2", "12", "4"]),
        Ranking({"ink": "red"}, ["2", "1", "4"]),
        Pair("1", "4", similar=False),
    ]
    stored = pens.feedback(items)
    listed = pens.list_feedback()
    assert (listed, [item.id for item in listed], stored.pinned) == (items, stored, False)
    assert (listed[0].time, listed[0].seen["12"]["price"]) == (then, 9)
    assert pens.list_feedback(source="shop") == items[:1]
    assert pens.delete_feedback(stored[1:]) == 4


def test_a_bad_feedback_item_is_named_and_none_is_stored(pens):
    for bad in (Triplet(1, 2, 4, answer="left"), Triplet(1, None, 4), (1, 2, 4), Pair(1, 2, "no")):
        with pytest.raises(likewise.InvalidArgument, match="Feedback item 2"):
            pens.feedback([Triplet(1, 2, 4), bad])
    assert pens.list_feedback() == []


def test_feedback_on_a_pinned_model_warns_its_caller(pens):
    model = pens.set_weights({"price": 3, "ink": 1})
    assert (model.weights, model.pinned) == ({"price": 0.75, "ink": 0.25}, True)
    with pytest.warns(likewise.PinnedWarning, match="train") as caught:
        assert pens.feedback(Triplet(1, 12, 2)).pinned
    assert caught[0].filename == __file__


def test_models_are_listed_kept_watched_and_brought_back(pens):
    watch = pens.watch_models(timeout=60)
    assert next(watch) == pens.model()
    second = pens.set_weights({"ink": 1})
    assert next(watch) == second
    watch.close()
    assert pens.keep(1).kept and not pens.keep(1, keep=False).kept
    assert pens.activate(1).scales == {"price": pytest.approx(4.5)}
    assert [(model.version, model.active) for model in pens.models()] == [(1, True), (2, False)]
    assert pens.model(2).weights == second.weights


def test_a_question_makes_the_triplet_of_its_answer(pens):
    question = pens.ask()
    anchor, left, right = question.anchor, question.left, question.right
    assert list(question.cases.values()) == pens.get([anchor, left, right])
    assert question.answer("left") == Triplet(anchor, left, right)
    assert question.answer("right") == Triplet(anchor, right, left)
    pens.feedback([question.answer("same")])
    assert pens.ask().feedback_count == 1


def test_a_profile_has_its_own_models(pens):
    model = pens.profile("clerks").set_weights({"ink": 1})
    assert pens.profile("clerks").retrieve(like=1).model_version == model.version
    assert pens.retrieve(like=1).model_version == 1
    assert [profile.name for profile in pens.profiles()] == ["clerks", "default"]
    pens.drop_profile("clerks")
    assert [profile.name for profile in pens.profiles()] == ["default"]


@pytest.mark.parametrize(
    ("blocking", "twin"),
    [(likewise.Client, likewise.AsyncClient), (likewise.CaseBase, likewise.AsyncCaseBase)],
)
def test_every_call_has_an_async_twin(blocking, twin):
    def calls(kind):
        methods = inspect.getmembers(kind, inspect.isfunction)
        return {
            name: inspect.signature(call).parameters for name, call in methods if name[0] != "_"
        }

    assert calls(blocking) == calls(twin)
    assert calls(blocking)


def test_the_async_client_gives_the_same_answers(server, client, name):
    async def use():
        async with likewise.connect_async(server.address) as twin:
            pens = await twin.create(name, PENS)
            assert name in await twin.list()
            assert [case async for case in pens.scan()] == PENS
            assert await anext(pens.watch_models()) == client[name].model()
            with pytest.raises(likewise.InvalidArgument, match="price"):
                await pens.retrieve({"prize": 1})
            return await asyncio.gather(*(pens.retrieve(like=pen["id"]) for pen in PENS))

    assert asyncio.run(use()) == [client[name].retrieve(like=pen["id"]) for pen in PENS]


def test_an_async_client_may_be_made_outside_a_loop_or_awaited(server, client, pens):
    early = likewise.connect_async(server.address)

    async def counts():
        twins = [early, await likewise.connect_async(server.address)]
        found = [await twin[pens.name].count() for twin in twins]
        for twin in twins:
            await twin.close()
        return found

    assert asyncio.run(counts()) == [4, 4]
