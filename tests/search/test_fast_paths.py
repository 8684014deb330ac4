"""Each fast path is taken. Its hits are those of the slow path, so these tests count work."""

import asyncio
from unittest.mock import Mock

import numpy as np
import pytest

import likewise
from likewise import _bundles, _plans
from likewise_server.embeddings import encoders
from likewise_server.measures import postings, vector_index
from likewise_server.search import explanation
from likewise_server.search.executors import batch, keywords, probe
from likewise_server.service.admin.warming import compile_now
from likewise_server.service.admin.warmup import warm_up_search
from likewise_server.service.queries import retrieval
from support.burdens import texts
from support.embedding_models import random_texts, write_model
from support.waiting import eventually
from support.web import metric

COUNT = 20_000


@pytest.fixture(scope="module")
def client(opened):
    """The service is in this process, where a test can watch its functions."""
    compile_now(warm_up_search)  # Searches would scan while the kernels were being compiled.
    return opened


@pytest.fixture
def watch(monkeypatch):
    """Makes a function record its calls, and returns their list."""

    def watch(owner, name):
        spy = Mock(wraps=getattr(owner, name))
        monkeypatch.setattr(owner, name, lambda *given, **named: spy(*given, **named))
        return spy.call_args_list

    return watch


def points(count, seed=0):
    x, y = np.random.default_rng(seed).random((2, count))
    return {"x": x, "y": y}


@pytest.mark.parametrize("query", [{"x": 0.3, "y": 0.6}, {"x": {"$lte": 0.01}, "y": 0.6}])
def test_the_tree_rules_out_most_cases(server, connected, name, query):
    cases, scanned = (
        connected.create(name, points(COUNT)),
        f'scanned_cases_total{{case_base="{name}"}}',
    )

    def cases_read():
        before = metric(server, scanned) or 0
        cases.retrieve(query)
        return metric(server, scanned) - before

    eventually(lambda: cases_read() < COUNT / 10, 10)


def test_a_batch_takes_one_call_of_the_kernel_for_many_queries(client, name, watch):
    cases = client.create(name, points(500))
    together, alone = watch(batch, "_nearest_to_each"), watch(probe.Probe, "terms")
    assert len(cases.retrieve_many(points(200, seed=1))) == 200
    assert 1 <= len(together) <= 10 and not alone


def test_keywords_are_answered_by_the_inverted_index_alone(client, name, watch):
    notes = [text for words in range(5, 25) for text in texts(200, words, seed=words)]
    cases = client.create(name, {"text": notes}, {"measures": {"text": "bm25"}})
    looked_up, alone = watch(keywords, "best_matches"), watch(probe.Probe, "terms")
    assert len(cases.retrieve_many({"text": texts(30, 3, seed=1)})) == 30
    assert len(looked_up) == 30 and len(alone) < 5  # Many ties leave a query to the general search.


@pytest.mark.parametrize("words", [1, 30], ids=["few matches", "many matches"])
def test_words_beside_other_measures_are_scored_for_few_cases(client, name, watch, words):
    notes = texts(COUNT, 30 if words > 1 else 8)
    rows = {"text": notes, "x": points(COUNT)["x"]}
    cases = client.create(name, rows, {"measures": {"text": "bm25"}})
    cases.set_weights({"text": 100, "x": 1})
    scored = watch(postings.Index, "scores")
    # Alternatives keep the query from the executor `keywords`.
    cases.retrieve({"text": " ".join(notes[0].split()[:words]), "x": {"$in": [0.5]}}, k=1)
    assert 0 < sum(len(call.args[-1]) for call in scored) < COUNT / 10


@pytest.fixture(params=["cosine", "euclidean", "manhattan"])
def vectors(request, client, name):
    rows = {"v": np.random.default_rng(0).normal(size=(3000, 8)).tolist()}
    return client.create(name, rows, {"measures": {"v": request.param}})


def test_faiss_leaves_few_vectors_to_be_scored_exactly(vectors, watch):
    scored = watch(vector_index.Vectors, "exact")
    vectors.retrieve({"v": [1.0] * 8})
    assert 0 < sum(len(call.args[-1]) for call in scored) < 300


def test_an_approximate_query_comes_to_use_the_graph_and_not_a_pass_over_all(vectors, watch):
    passes, scored = (watch(vector_index.Vectors, each) for each in ("lower_bounds", "exact"))

    def needs_no_pass():
        del passes[:], scored[:]
        return vectors.retrieve({"v": [1.0] * 8}, exact=False) and not passes

    eventually(needs_no_pass, 20)  # The first query has the graph built in the background.
    assert 0 < sum(len(call.args[-1]) for call in scored) < 300


def test_the_kernel_explains_hits_on_numbers(client, name, watch):
    cases, by_numpy = client.create(name, points(100)), watch(explanation, "gaps_to")
    assert cases.retrieve({"x": 0.5, "y": 0.5}, explain=True)[0].explanation
    assert not by_numpy


def test_calls_that_wait_together_share_bundles_and_batches(server, connected, name, watch):
    connected.create(name, points(100))
    delivered = watch(_bundles.Bundle, "deliver")

    async def ask():
        async with likewise.connect_async(server.address) as client:
            await asyncio.gather(*(client[name].retrieve({"x": n / 200}) for n in range(200)))

    asyncio.run(ask())
    sizes = [len(each.places) for call in delivered for each in call.args[-1].batches]
    assert sum(sizes) > 150 and len(sizes) < 20


def test_a_query_in_process_is_not_encoded(client, name, watch):
    cases, encoded = (
        client.create(name, points(100), {"solution": "y"}),
        watch(_plans, "encode_map"),
    )
    assert cases.retrieve({"x": 0.5}) and cases.predict({"x": 0.5})
    assert not encoded


def test_stored_embeddings_are_not_computed_again(name, watch, monkeypatch, tmp_path):
    write_model(tmp_path / name)
    monkeypatch.setenv("LIKEWISE_MODELS", str(tmp_path))
    schema = {"measures": {"text": {"kind": "embedding", "model": name}}}
    with likewise.open(tmp_path / "data") as client:
        client.create(name, {"text": random_texts(1200)}, schema).wait_for_embeddings()
    monkeypatch.setattr(encoders, "_recent", {})
    embedded = watch(encoders._Encoder, "run")
    with likewise.open(tmp_path / "data") as client:
        assert client[name].retrieve({"text": "w1 w2"})
    assert [call.args[-1] for call in embedded] == ["w1 w2"]


def test_a_batch_of_places_runs_in_the_kernel_and_finds_the_nearest(client, name, watch):
    x, y = points(3000).values()
    lat, lon = np.radians(160 * x - 80), np.radians(360 * y - 180)
    cases = client.create(name, {"lat": np.degrees(lat[40:]), "lon": np.degrees(lon[40:])})
    calls = watch(batch, "_nearest_to_each")
    queries = {"lat": np.degrees(lat[:40]), "lon": np.degrees(lon[:40])}
    found = cases.retrieve_many(queries, k=1, explain=True)
    cosines = np.outer(np.cos(lat[:40]), np.cos(lat[40:])) * np.cos(lon[:40, None] - lon[40:])
    kilometres = 6371.0088 * np.arccos(np.outer(np.sin(lat[:40]), np.sin(lat[40:])) + cosines)
    assert len(calls) == 1
    assert [int(hits[0].id) for hits in found] == [*kilometres.argmin(axis=1) + 1]
    local = [hits[0].explanation[0].distance * cases.model().scales["place"] for hits in found]
    assert local == pytest.approx(kilometres.min(axis=1))


@pytest.mark.parametrize("where", [None, {"queue": "a"}])
def test_keywords_beside_a_filter_and_other_measures_have_the_hits_of_a_scan(
    client, name, watch, where
):
    notes, random = texts(3000, 12), np.random.default_rng(0)
    rows = {"text": notes, "queue": random.choice([*"abc"], 3000), "x": random.random(3000)}
    cases = client.create(name, rows, {"measures": {"text": {"kind": "bm25", "weight": 20}}})
    cases.delete([str(number) for number in range(1, 3000, 7)])
    queries = [{"text": note, "queue": "b", "x": 0.5} for note in notes[:20]]
    options = {"where": where, "within": {"x": 0.4}, "fields": []}
    everything = cases.retrieve_many(queries, 3000, **options)
    alone = watch(probe.Probe, "terms")
    assert cases.retrieve_many(queries, 3, **options) == [hits[:3] for hits in everything]
    assert len(alone) < 5


def test_calls_with_the_same_options_share_a_plan_until_a_write(client, name, watch):
    cases, planned = client.create(name, points(100)), watch(retrieval, "plan_for")

    def nearest():
        return [cases.retrieve({"x": n / 9}, 1, where={"y": {"$gt": 0.5}})[0].id for n in range(9)]

    assert "new" not in nearest() and len(planned) < 4  # Background work may make a new snapshot.
    cases.upsert([{"id": "new", "x": 0.0, "y": 0.6}])
    assert nearest()[0] == "new"
