"""A batch of predictions equals the same predictions made alone, with their hits or without."""

import gc
import json
import pickle
import weakref
from dataclasses import replace

import numpy as np
import pytest

import likewise
from likewise_server.search.index.segment import Segment
from support.solved_tables import houses, loans, town
from support.web import Api


@pytest.fixture(scope="module", params=["numbers", "classes"])
def learned(request, opened):
    table = town(1560) if request.param == "numbers" else loans(660)[0]
    cases = opened.create(request.param, table[60:], {"solution": table.columns[-1]})
    cases.train("solutions")
    queries = table[:60].iloc[:, :-1].astype(object)
    gaps = np.random.default_rng(0).random(queries.shape) < 0.1
    gaps[:, 0] = False
    yield cases, queries.mask(gaps, None)
    opened.drop(request.param)


@pytest.mark.parametrize(
    "options",
    [{}, {"coverage": 0.9}, {"model": 1, "k": 3}, {"method": "nearest"}, {"radius": 0.02}],
)
def test_a_batch_equals_its_predictions_alone(learned, options):
    cases, queries = learned
    alone = [cases.predict(query, **options) for query in queries.to_dict("records")]
    assert cases.predict_many(queries, **options) == alone
    without = cases.predict_many(queries, hits=False, **options)
    assert without == [replace(each, hits=[]) for each in alone]


def test_hits_that_are_read_late_are_those_of_the_time(name):
    with likewise.open() as client:
        cases = client.create(name, houses(200), {"solution": "price"})
        cases.train("solutions")
        query = {"area": 1500.0, "age": 20}
        at_once = pickle.dumps((cases.predict(query), cases.retrieve(query, explain=True)))
        late = cases.predict(query), cases.retrieve(query, explain=True)
        segments = [weakref.ref(each) for each in gc.get_objects() if type(each) is Segment]
        own = [each for each in segments if len(each()) == 200]
        query["area"] = 0.0
    del client, cases
    gc.collect()
    assert any(each() is None for each in own)  # The results keep no stored cases alive.
    assert late == pickle.loads(at_once) and late[1].cursor == pickle.loads(at_once)[1].cursor


def test_no_hits_through_a_server(server, client, name, run, tmp_path):
    table = houses(110)
    cases = client.create(name, table[10:], {"solution": "price"})
    queries = table[:10].drop(columns="price")
    expected = [replace(each, hits=[]) for each in cases.predict_many(queries, coverage=0.9)]
    assert cases.predict_many(queries, coverage=0.9, hits=False) == expected
    body = {"queries": [{"query": query} for query in queries.to_dict("records")], "hits": False}
    by_json = Api(server)("POST", f"case-bases/{name}/batch-predict", body)["predictions"]
    queries.to_csv(tmp_path / "new.csv", index=False)
    lines = run(f"predict {name} --file new.csv --json --no-hits").splitlines()
    for found in (by_json, [*map(json.loads, lines)]):
        assert [each["value"] for each in found] == pytest.approx([e.value for e in expected])
        assert all(each["hits"] == [] for each in found)


def test_a_batch_names_the_query_whose_example_is_unknown(learned):
    cases, _ = learned
    for ask in (cases.retrieve_many, cases.predict_many):
        with pytest.raises(likewise.NotFound, match=r'Query number 2: .* no case "zz"'):
            ask(like=[1, "zz"])


def test_half_a_place_is_not_made_a_query_by_the_date_that_is_filled_in(opened, name):
    cases = opened.create(name, town(300), {"solution": "price"})
    with pytest.raises(likewise.InvalidArgument, match='lacks "lon"'):
        cases.predict({"lat": 50.05}, earlier=True)
